//! Stored messages: their lists, their histories and their bodies.

use std::collections::HashSet;

use axum::extract::State;
use axum::{Extension, Json};
use serde::Serialize;

use super::error::ApiResult;
use super::extract::{Id, Parameters};
use super::reply::{Listing, Rows};
use super::selection::next_after;
use super::{AdminState, ApiError, Role, api};
use crate::cpu_pool;
use crate::model::TransactionId;
use crate::monitor::Search;
use crate::store::Revision;

const MAX_SEARCH_BYTES: usize = 4096;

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

pub(super) async fn list(
    State(state): State<AdminState>,
    Extension(role): Extension<Role>,
    Parameters(selection): Parameters<api::Selection>,
) -> Result<Listing<api::Items>, ApiError> {
    let api::Selection {
        format,
        count,
        with_messages,
        ..
    } = selection;
    let search = requested_search(&selection, role)?;
    let filter = selection.into_filter(&state.broker.catalog())?;
    let monitor = &state.monitor;
    let store = monitor.needed_store()?;

    let mut page = api::Items::default();
    let items = if let Some(search) = search {
        let is_scan = search.text.is_some();
        let found = monitor.search(search, filter).await?;
        page.next = found.next;
        page.scanned = is_scan.then_some(found.scanned);
        found.items
    } else {
        if count {
            page.newest = monitor.newest_id().await?;
            page.total = Some(store.total(filter.clone()).await?.into());
        }
        let items = store.list(filter.clone()).await?;
        page.next = next_after(&items, filter.limit, |item| item.id);
        items
    };

    let mut seen = HashSet::new();
    for item in items
        .iter()
        .filter(|item| with_messages && seen.insert(item.instance))
    {
        let message = store.message(item).await?;
        page.messages
            .extend(message.map(|it| role.view_of_message(it)));
    }
    page.items = items.into_iter().map(Into::into).collect();
    Ok(Listing(page, format))
}

pub(super) async fn show(
    State(state): State<AdminState>,
    Extension(role): Extension<Role>,
    Id(id): Id<TransactionId>,
) -> ApiResult<api::Message> {
    let item = state.monitor.item(id).await?;
    let message = state.monitor.message_of(&item).await?;
    let why = role.view_of_findings(state.monitor.why(&item, &message).await?);

    Ok(Json(api::Message {
        id,
        why: why.into_iter().map(Into::into).collect(),
        ..role.view_of_message(message)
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
    let revision = if query.original {
        Revision::Original
    } else {
        Revision::Latest
    };
    let body = state.monitor.segment(&item, number, revision).await?;

    let max_bytes = query.max_body.unwrap_or(usize::MAX);
    let shown_bytes = body.size().min(max_bytes);
    let mut reservation = state.broker.memory().reservation();
    reservation.grow(shown_bytes)?;

    let show = move || api::Body::start_of(&body, max_bytes);
    Ok(Json(cpu_pool::run_if_large(shown_bytes, show).await))
}

fn requested_search(selection: &api::Selection, role: Role) -> Result<Option<Search>, ApiError> {
    for text in selection.search.iter().chain(&selection.contains) {
        if text.trim().is_empty() || text.len() > MAX_SEARCH_BYTES {
            return Err(ApiError::bad_request(format!(
                "a search takes from 1 to {MAX_SEARCH_BYTES} bytes of text"
            )));
        }
    }
    if selection.contains.is_some() {
        role.check_sees_bodies()
            .map_err(|error| error.after("a search of the text reads bodies"))?;
    }

    Ok(selection.is_search().then(|| Search {
        value: selection.search.as_deref().map(|value| value.trim().into()),
        text: selection.contains.clone(),
        // CSV has no place to say how far it got.
        is_patient: selection.format == api::Format::Csv,
    }))
}
