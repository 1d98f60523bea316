//! The log of synchronous calls.

use axum::extract::State;
use axum::{Extension, Json};
use serde::Serialize;

use super::error::ApiResult;
use super::extract::{Id, Parameters};
use super::reply::{Listing, Rows};
use super::selection::next_after;
use super::{AdminState, ApiError, Role, api};
use crate::body::Payload;
use crate::cpu_pool;
use crate::model::TransactionId;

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
) -> Result<Listing<api::Calls>, ApiError> {
    let api::Selection { format, count, .. } = selection;
    let is_search = selection.is_search();
    let filter = selection.into_filter(&state.broker.catalog())?;
    let is_for_items = filter.kind.is_some() || filter.queue.is_some() || filter.archived;
    if is_for_items || is_search || filter.statuses.len() > 1 {
        return Err(ApiError::bad_request(
            "synchronous calls are chosen by one status, operation, node, from, to, since and until",
        ));
    }

    let store = state.monitor.needed_store()?;
    let calls = store.calls(filter.clone()).await?;
    let mut page = api::Calls {
        next: next_after(&calls, filter.limit, |call| call.id),
        calls: calls.into_iter().map(Into::into).collect(),
        total: None,
    };
    if count {
        page.total = Some(store.total_calls(filter).await?.into());
    }
    Ok(Listing(page, format))
}

pub(super) async fn show(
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
        errors: role
            .view_of_errors(logged.errors)
            .into_iter()
            .map(Into::into)
            .collect(),
        request: logged.request.and_then(shown),
        response: logged.response.and_then(shown),
    });
    Ok(Json(detail.await))
}
