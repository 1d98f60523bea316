//! The journal, formatted on read.

use std::sync::Arc;

use axum::Extension;
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use serde::Deserialize;
use serde_json::{Value, json};

use super::csv::{Format, csv_reply};
use super::http::{Answer, ApiError, Id, Parameters, answer, shown};
use super::{AdminState, Role};
use crate::body::{Payload, redact};
use crate::catalog::{RoutingQuery, today};
use crate::cpu_pool;
use crate::harness::{Entry, Linter, Space};
use crate::model::Field;

/// What one reply holds of bodies. Past it, the older entries' are cut to [`SHORT`].
const BODY_BUDGET: usize = 64 << 20;
const SHORT: usize = 256;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Selection {
    node: Option<String>,
    operation: Option<String>,
    /// A reason, "accepted" or "refused".
    outcome: Option<String>,
    after: Option<u64>,
    before: Option<u64>,
    /// Keeps the newest, or with `after` the oldest, so that paging forward skips nothing.
    limit: Option<usize>,
    max_body: Option<usize>,
    #[serde(default)]
    format: Format,
}

impl Selection {
    fn has(&self, number: u64, entry: &Entry) -> bool {
        let reason = entry.refusal().map(|refusal| refusal.reason.word());
        let outcome = if reason.is_some() {
            "refused"
        } else {
            "accepted"
        };
        self.after.is_none_or(|after| number > after)
            && self.before.is_none_or(|before| number < before)
            && self
                .node
                .as_deref()
                .is_none_or(|node| entry.node() == Some(node))
            && self
                .operation
                .as_deref()
                .is_none_or(|wanted| entry.is_of(wanted))
            && self
                .outcome
                .as_deref()
                .is_none_or(|wanted| wanted == outcome || Some(wanted) == reason)
    }
}

pub(super) async fn list(
    State(app): State<AdminState>,
    Extension(role): Extension<Role>,
    Extension(space): Extension<Arc<Space>>,
    Parameters(selection): Parameters<Selection>,
) -> Answer<Response> {
    let (entries, evictions) = app.harness.journal.read(&space, 0);
    let work = entries
        .iter()
        .flat_map(|(_, entry)| &entry.bodies)
        .map(Payload::size)
        .sum::<usize>()
        + entries.len() * 1000;
    let format = move || {
        let chosen: Vec<_> = entries
            .iter()
            .filter(|(number, entry)| selection.has(*number, entry))
            .collect();
        let (linter, mut budget) = (
            Linter::new(if chosen.is_empty() { &[] } else { &entries }),
            BODY_BUDGET,
        );
        let limit = selection.limit.unwrap_or(usize::MAX);
        let page = if selection.after.is_some() {
            &chosen[..limit.min(chosen.len())]
        } else {
            &chosen
        };
        let newest_first = page.iter().rev().take(limit).map(|(number, entry)| {
            let most = selection
                .max_body
                .unwrap_or(usize::MAX)
                .min(budget.max(SHORT));
            budget = budget.saturating_sub(most.min(entry.bodies.iter().map(Payload::size).sum()));
            summary(
                *number,
                entry,
                &linter,
                (role == Role::Administrator && selection.format == Format::Json).then_some(most),
            )
        });
        let mut requests: Vec<_> = newest_first.collect();
        requests.reverse();
        match selection.format {
            Format::Csv => csv_reply(
                &requests,
                &[
                    "number",
                    "at",
                    "connector",
                    "node",
                    "operation",
                    "version",
                    "type",
                    "transaction_id",
                    "reason",
                    "explanation",
                ],
            ),
            Format::Json => axum::Json(
                json!({ "requests": requests, "total": chosen.len(), "evicted": evictions.count }),
            )
            .into_response(),
        }
    };
    Ok(cpu_pool::run_if_large(work, format).await)
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Extent {
    pub max_body: Option<usize>,
}

pub(super) async fn show(
    State(app): State<AdminState>,
    Extension(role): Extension<Role>,
    Extension(space): Extension<Arc<Space>>,
    Id(number): Id<u64>,
    Parameters(extent): Parameters<Extent>,
) -> Answer {
    let (entries, _) = app.harness.journal.read(&space, 0);
    let entry = entries
        .iter()
        .find(|(own, _)| *own == number)
        .map(|(_, entry)| entry.clone());
    let entry = entry.ok_or_else(|| {
        ApiError::not_found(format!(
            "the request {number} is not in this space's journal, or no longer"
        ))
    })?;
    let most = (role == Role::Administrator).then_some(extent.max_body.unwrap_or(BODY_BUDGET));
    let setup = app.broker.snapshot();
    let format = move || {
        let ib_info = &entry.ib_info;
        let bytes = |bytes: &[u8], most| {
            shown(
                &Payload::from_text(String::from_utf8_lossy(bytes), None),
                most,
            )
        };
        let (method, url) = entry.head.line();
        let rest_method = method
            .parse()
            .ok()
            .filter(|_| entry.connector == crate::connector::Connector::Rest);
        let mut all = summary(number, &entry, &Linter::new(&entries), most);
        let details = json!({
            "method": method,
            "url": url,
            "headers": entry.head.headers(),
            "credentials": ib_info,
            "transaction": entry.routing,
            "candidates": RoutingQuery::of(ib_info, today()).map(|ask| setup.config.catalog.candidates_of_name(RoutingQuery { method: rest_method.as_ref(), ..ask })).unwrap_or_default(),
            "sent": entry.sent.as_ref().zip(most).map(|(sent, most)| bytes(sent, most)["text"].take()),
            "reply": entry.completion.get().zip(most).map(|(ending, most)| bytes(&ending.reply, most)["text"].take()),
        });
        all.as_object_mut()
            .into_iter()
            .for_each(|all| all.extend(details.as_object().cloned().unwrap_or_default()));
        all
    };
    answer(cpu_pool::run(format).await)
}

/// `most` is how much of the body may be shown, if any may.
fn summary(number: u64, entry: &Entry, linter: &Linter, most: Option<usize>) -> Value {
    let name = entry.name();
    let ending = entry.completion.get();
    let size: usize = entry.bodies.iter().map(Payload::size).sum();
    let body = most.map(|mut left| {
        let starts = entry
            .bodies
            .iter()
            .map(|body| (body.start(left).0, left = left.saturating_sub(body.size())).0);
        redact(&starts.collect::<String>()).into_owned()
    });
    json!({
        "number": number,
        "at": entry.at,
        "connector": entry.connector,
        "peer": entry.peer,
        "node": entry.node(),
        "operation": name.map(|name| name.operation),
        "version": name.and_then(|name| name.version),
        "type": entry.routing.as_ref().map(|row| row.kind),
        "transaction_id": entry.message(),
        "external_message_id": entry.ib_info.get(Field::ExternalMessageId),
        "repeat": entry.message() != entry.id,
        "reason": entry.refusal().map(|refusal| refusal.reason),
        "explanation": entry.refusal().map(|refusal| refusal.full_explanation()),
        "pending": ending.is_none(),
        "http_status": ending.map(|ending| ending.status),
        "duration_ms": ending.map(|ending| ending.took.as_micros() as f64 / 1000.0),
        "break": entry.connection_fault,
        "segments": entry.bodies.len(),
        "body": body,
        "body_size": size,
        "body_truncated": entry.is_clipped || most.is_some_and(|most| most < size),
        "lint": linter.warnings(number, entry),
    })
}
