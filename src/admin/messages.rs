//! The Service Operations Monitor's views: stored messages, and the synchronous log.

use axum::extract::State;
use axum::{Extension, Json};
use serde::Serialize;

use super::error::ApiResult;
use super::extract::{Id, Parameters};
use super::reply::{Listing, Rows};
use super::{AdminState, ApiError, Role, api};
use crate::body::Payload;
use crate::cpu_pool;
use crate::model::TransactionId;

impl Rows for api::Items {
    const COLUMNS: &[&str] = &[
        "id",
        "kind",
        "instance",
        "operation",
        "version",
        "sender",
        "target",
        "queue",
        "subqueue",
        "sequence",
        "status",
        "retries",
        "created",
        "updated",
    ];

    fn rows(&self) -> &[impl Serialize] {
        &self.items
    }
}

impl Rows for api::Calls {
    const COLUMNS: &[&str] = &[
        "id",
        "operation",
        "version",
        "type",
        "sender",
        "target",
        "started",
        "ended",
        "status",
    ];

    fn rows(&self) -> &[impl Serialize] {
        &self.calls
    }
}

pub(super) async fn list(
    State(state): State<AdminState>,
    Parameters(selection): Parameters<api::Selection>,
) -> Result<Listing<api::Items>, ApiError> {
    let format = selection.format;
    let filter = selection.into_filter(&state.broker.snapshot().config.catalog)?;
    let limit = filter.limit;

    let items = state.monitor.needed_store()?.list(filter).await?;
    let page = api::Items {
        next: last_of_full_page(&items, limit).map(|item| item.id),
        items: items.into_iter().map(Into::into).collect(),
    };
    Ok(Listing(page, format))
}

pub(super) async fn show(
    State(state): State<AdminState>,
    Id(id): Id<TransactionId>,
) -> ApiResult<api::Message> {
    let item = state.monitor.item(id).await?;
    let message = state.monitor.message_of(&item).await?;
    let why = state.monitor.why(&item, &message).await?;

    Ok(Json(api::Message {
        id,
        turned_away: message.header.plan.screening.turned_away.clone(),
        header: message.header.into(),
        segments_present: message.segments_present,
        instance: message.instance.into(),
        contracts: message.contracts.into_iter().map(Into::into).collect(),
        why: why.into_iter().map(Into::into).collect(),
    }))
}

pub(super) async fn body(
    State(state): State<AdminState>,
    Extension(role): Extension<Role>,
    Id(id): Id<TransactionId>,
    Parameters(query): Parameters<api::BodyQuery>,
) -> ApiResult<api::Body> {
    role.check_sees_bodies()?;
    let item = state.monitor.item(id).await?;
    let number = query.segment.unwrap_or(1);
    let with_edits = !query.original;
    let body = state.monitor.segment(&item, number, with_edits).await?;

    let max_bytes = query.max_body.unwrap_or(usize::MAX);
    let shown_bytes = body.size().min(max_bytes);
    let mut reservation = state.broker.memory().reservation();
    reservation.grow(shown_bytes)?;

    let show = move || api::Body::start_of(&body, max_bytes);
    Ok(Json(cpu_pool::run_if_large(shown_bytes, show).await))
}

pub(super) async fn calls(
    State(state): State<AdminState>,
    Parameters(selection): Parameters<api::Selection>,
) -> Result<Listing<api::Calls>, ApiError> {
    let format = selection.format;
    let filter = selection.into_filter(&state.broker.snapshot().config.catalog)?;
    let limit = filter.limit;
    let is_for_items = filter.kind.is_some() || filter.queue.is_some() || filter.archived;
    if is_for_items || filter.statuses.len() > 1 {
        return Err(ApiError::bad_request(
            "synchronous calls are chosen by one status, operation, node, since and until",
        ));
    }

    let calls = state.monitor.needed_store()?.calls(filter).await?;
    let page = api::Calls {
        next: last_of_full_page(&calls, limit).map(|call| call.id),
        calls: calls.into_iter().map(Into::into).collect(),
    };
    Ok(Listing(page, format))
}

pub(super) async fn call(
    State(state): State<AdminState>,
    Extension(role): Extension<Role>,
    Id(id): Id<TransactionId>,
    Parameters(limit): Parameters<api::BodyLimit>,
) -> ApiResult<api::CallDetail> {
    let Some(logged) = state.monitor.needed_store()?.call(id).await? else {
        return Err(ApiError::not_found(format!(
            "no logged call has the id {id}"
        )));
    };

    let max_bytes = limit.max_body.unwrap_or(usize::MAX);
    let shown = move |body: Payload| {
        role.sees_bodies()
            .then(|| api::Body::start_of(&body, max_bytes))
    };
    let detail = cpu_pool::run(move || api::CallDetail {
        call: logged.call.into(),
        errors: logged.errors.into_iter().map(Into::into).collect(),
        request: logged.request.and_then(shown),
        response: logged.response.and_then(shown),
    });
    Ok(Json(detail.await))
}

/// Only a full page can have another after it.
fn last_of_full_page<T>(rows: &[T], limit: usize) -> Option<&T> {
    rows.last().filter(|_| rows.len() == limit)
}
