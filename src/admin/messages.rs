//! The Service Operations Monitor's views: stored messages, and the synchronous log.

use axum::Extension;
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use serde::Deserialize;
use serde_json::{Value, json};

use super::csv::{Format, csv_reply};
use super::http::{Answer, ApiError, Id, Parameters, answer, shown};
use super::journal::Extent;
use super::selection::Selection;
use super::{AdminState, Role};
use crate::cpu_pool;
use crate::model::TransactionId;
use crate::store::Item;

const ITEM_COLUMNS: [&str; 14] = [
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
const CALL_COLUMNS: [&str; 9] = [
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

fn with_actions(item: &Item, mut value: Value) -> Value {
    value["allowed"] = json!(if item.archived {
        Vec::new()
    } else {
        item.status.actions()
    });
    value
}

fn page(key: &str, rows: Vec<Value>, limit: usize, format: Format, columns: &[&str]) -> Response {
    let next = rows
        .last()
        .filter(|_| rows.len() == limit)
        .map(|last| last["id"].clone());
    match format {
        Format::Csv => csv_reply(&rows, columns),
        Format::Json => axum::Json(json!({ key: rows, "next": next })).into_response(),
    }
}

pub(super) async fn list(
    State(app): State<AdminState>,
    Parameters(selection): Parameters<Selection>,
) -> Answer<Response> {
    let (format, filter) = (
        selection.format,
        selection.filter(&app.broker.snapshot().config.catalog)?,
    );
    let items = app.monitor.needed_store()?.list(filter.clone()).await?;
    Ok(page(
        "items",
        items
            .iter()
            .map(|item| with_actions(item, json!(item)))
            .collect(),
        filter.limit,
        format,
        &ITEM_COLUMNS,
    ))
}

pub(super) async fn show(State(app): State<AdminState>, Id(id): Id<TransactionId>) -> Answer {
    let item = app.monitor.item(id).await?;
    let message = app.monitor.message_of(&item).await?;
    let history = |history: &crate::store::ItemHistory| with_actions(&history.item, json!(history));
    answer(json!({
        "id": id,
        "header": message.header,
        "segments_present": message.segments_present,
        "instance": history(&message.instance),
        "contracts": message.contracts.iter().map(history).collect::<Vec<_>>(),
        "why": app.monitor.why(&item, &message).await?,
    }))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Part {
    segment: Option<u32>,
    #[serde(default)]
    original: bool,
    max_body: Option<usize>,
}

pub(super) async fn body(
    State(app): State<AdminState>,
    Extension(role): Extension<Role>,
    Id(id): Id<TransactionId>,
    Parameters(part): Parameters<Part>,
) -> Answer {
    role.sees_bodies()?;
    let (broker, segment, most) = (
        &app.broker,
        part.segment.unwrap_or(1),
        part.max_body.unwrap_or(usize::MAX),
    );
    let body = app
        .monitor
        .needed_store()?
        .segment(&app.monitor.item(id).await?, segment, !part.original)
        .await?;
    let body = body.ok_or_else(|| ApiError::not_found(format!("{id} has no segment {segment}")))?;
    let mut reservation = broker.memory().reservation();
    reservation.grow(body.size().min(most))?;
    Ok(axum::Json(
        cpu_pool::run_if_large(body.size().min(most), move || shown(&body, most)).await,
    ))
}

pub(super) async fn calls(
    State(app): State<AdminState>,
    Parameters(selection): Parameters<Selection>,
) -> Answer<Response> {
    let (format, filter) = (
        selection.format,
        selection.filter(&app.broker.snapshot().config.catalog)?,
    );
    if filter.statuses.len() > 1
        || filter.kind.is_some()
        || filter.queue.is_some()
        || filter.archived
    {
        return Err(
            "synchronous calls are chosen by one status, operation, node, since and until"
                .to_owned()
                .into(),
        );
    }
    let calls = app.monitor.needed_store()?.calls(filter.clone()).await?;
    Ok(page(
        "calls",
        calls.iter().map(|call| json!(call)).collect(),
        filter.limit,
        format,
        &CALL_COLUMNS,
    ))
}

pub(super) async fn call(
    State(app): State<AdminState>,
    Extension(role): Extension<Role>,
    Id(id): Id<TransactionId>,
    Parameters(extent): Parameters<Extent>,
) -> Answer {
    let detail = app
        .monitor
        .needed_store()?
        .call(id)
        .await?
        .ok_or_else(|| ApiError::not_found(format!("no logged call has the id {id}")))?;
    let format = move || {
        let body = |body: Option<_>| {
            body.filter(|_| role == Role::Administrator)
                .map(|body| shown(&body, extent.max_body.unwrap_or(usize::MAX)))
        };
        json!({ "call": detail.call, "errors": detail.errors, "request": body(detail.request), "response": body(detail.response) })
    };
    Ok(axum::Json(cpu_pool::run(format).await))
}
