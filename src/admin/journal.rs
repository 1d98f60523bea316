//! The journal, formatted on read.

use std::sync::Arc;

use axum::extract::State;
use axum::{Extension, Json};
use bytes::Bytes;
use serde::Serialize;

use super::api::{self, Format};
use super::catalog::object_to_all;
use super::error::ApiResult;
use super::extract::{Id, InSpace, Parameters};
use super::reply::{Listing, Rows};
use super::selection::{node_names, operation_names, respell};
use super::{AdminState, ApiError, Role, resend};
use crate::body::{Payload, redact};
use crate::catalog::{Candidate, Catalog, RoutingQuery, today};
use crate::connector::Connector;
use crate::cpu_pool;
use crate::harness::{Entry, Linter};
use crate::model::Field;

/// What one reply holds of bodies. Past it, the older entries' are cut to [`MIN_BODY_BYTES`].
const MAX_BODY_BYTES: usize = 64 << 20;
const MIN_BODY_BYTES: usize = 256;
/// Formatting an entry is about as much work as this many bytes of a body.
const ENTRY_COST_BYTES: usize = 1000;

/// An entry, with its number in the journal.
type Numbered = (u64, Arc<Entry>);

impl Rows for api::Journal {
    const COLUMNS: &[&str] = &[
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
    ];

    fn rows(&self) -> &[impl Serialize] {
        &self.requests
    }
}

pub(super) async fn list(
    State(state): State<AdminState>,
    Extension(role): Extension<Role>,
    Extension(space): InSpace,
    Parameters(mut query): Parameters<api::JournalQuery>,
) -> Listing<api::Journal> {
    if query.any_case {
        let catalog = &state.broker.catalog();
        respell(&mut query.node, node_names(catalog));
        respell(&mut query.operation, operation_names(catalog));
    }

    let (entries, evictions) = state.harness.journal.read(&space, 0);
    let cost = |(_, entry): &Numbered| body_size(entry) + ENTRY_COST_BYTES;
    let work = entries.iter().map(cost).sum();

    cpu_pool::run_if_large(work, move || {
        let matching: Vec<&Numbered> = entries.iter().filter(|one| matches(&query, one)).collect();
        let shows_bodies = role.sees_bodies() && query.format == Format::Json;
        let max_body = shows_bodies.then(|| query.max_body.unwrap_or(usize::MAX));

        let journal = api::Journal {
            requests: summarize_page(page(&matching, &query), &entries, role, max_body),
            total: matching.len(),
            evicted: evictions.count,
        };
        Listing(journal, query.format)
    })
    .await
}

pub(super) async fn show(
    State(state): State<AdminState>,
    Extension(role): Extension<Role>,
    Extension(space): InSpace,
    Id(number): Id<u64>,
    Parameters(limit): Parameters<api::BodyLimit>,
) -> ApiResult<api::RequestDetail> {
    let (entries, _) = state.harness.journal.read(&space, 0);
    let entry = numbered(&entries, number)?;
    let max_body = limit.max_body.unwrap_or(MAX_BODY_BYTES);
    let max_body = role.sees_bodies().then_some(max_body);
    let snapshot = state.broker.snapshot();

    let detail = cpu_pool::run(move || {
        let shown = |bytes: &Bytes| Some(api::Body::text_of(bytes, max_body?));
        let kept =
            |bytes: &Bytes| shown(bytes).map(|(text, more)| (text, more || Entry::is_cut(bytes)));
        let (sent, sent_truncated) = entry.sent.as_ref().and_then(kept).unzip();
        let (reply, reply_truncated) = entry
            .completion
            .get()
            .and_then(|end| kept(&end.reply))
            .unzip();
        let (wire, wire_truncated) = resend::envelope(&entry)
            .and_then(|bytes| shown(&bytes.into()))
            .unzip();

        let (method, url) = entry.head.line();
        api::RequestDetail {
            request: summarize(number, &entry, &Linter::new(&entries), role, max_body),
            method: method.into(),
            url: url.into(),
            headers: entry.head.headers(),
            credentials: entry.ib_info.clone(),
            transaction: entry.routing.as_deref().cloned(),
            candidates: candidates(&entry, &snapshot.config.catalog),
            sent,
            sent_truncated: sent_truncated == Some(true),
            wire,
            wire_size: entry.wire_size,
            wire_truncated: wire_truncated
                .is_some_and(|more| more || entry.wire.len() < entry.wire_size),
            reply,
            reply_truncated: reply_truncated == Some(true),
        }
    });
    Ok(Json(detail.await))
}

pub(super) async fn resend(
    State(state): State<AdminState>,
    Extension(role): Extension<Role>,
    Extension(space): InSpace,
    Id(number): Id<u64>,
) -> ApiResult<api::Resend> {
    role.check_sees_bodies()?;
    let (entries, _) = state.harness.journal.read(&space, 0);
    let entry = numbered(&entries, number)?;
    Ok(Json(cpu_pool::run(move || resend::body_of(&entry)).await))
}

fn numbered(entries: &[Numbered], number: u64) -> Result<Arc<Entry>, ApiError> {
    match entries.iter().find(|(own, _)| *own == number) {
        Some((_, entry)) => Ok(entry.clone()),
        None => Err(ApiError::not_found(format!(
            "the request {number} is not in this space's journal, or no longer"
        ))),
    }
}

fn matches(query: &api::JournalQuery, (number, entry): &Numbered) -> bool {
    let has_outcome = |wanted: &str| match entry.refusal() {
        Some(refusal) => wanted == "refused" || wanted == refusal.reason.word(),
        None => wanted == "accepted",
    };
    let has_node = |wanted: &str| entry.node() == Some(wanted);
    let has_operation = |wanted: &str| entry.is_of(wanted);

    query.after.is_none_or(|after| *number > after)
        && query.before.is_none_or(|before| *number < before)
        && query.node.as_deref().is_none_or(has_node)
        && query.operation.as_deref().is_none_or(has_operation)
        && query.outcome.as_deref().is_none_or(has_outcome)
}

/// The newest, or with `after` the oldest, so that paging forward skips nothing.
fn page<'a, T>(matching: &'a [T], query: &api::JournalQuery) -> &'a [T] {
    let rows = query.limit.unwrap_or(usize::MAX).min(matching.len());
    match query.after {
        Some(_) => &matching[..rows],
        None => &matching[matching.len() - rows..],
    }
}

/// Lint compares a request with the `whole_journal`.
fn summarize_page(
    page: &[&Numbered],
    whole_journal: &[Numbered],
    role: Role,
    max_body: Option<usize>,
) -> Vec<api::Request> {
    if page.is_empty() {
        return Vec::new();
    }
    let linter = Linter::new(whole_journal);

    // The newest have the first claim on the room for bodies.
    let mut room = MAX_BODY_BYTES;
    let mut requests = Vec::new();
    for (number, entry) in page.iter().rev() {
        let allowed = max_body.map(|max| max.min(room.max(MIN_BODY_BYTES)));
        room = room.saturating_sub(body_size(entry).min(allowed.unwrap_or(0)));
        requests.push(summarize(*number, entry, &linter, role, allowed));
    }

    requests.reverse();
    requests
}

/// `max_body` is how much of the body may be shown, if any may.
fn summarize(
    number: u64,
    entry: &Entry,
    linter: &Linter,
    role: Role,
    max_body: Option<usize>,
) -> api::Request {
    let name = entry.name();
    let refusal = entry.refusal();
    let completion = entry.completion.get();
    let body_size = body_size(entry);
    let of_body = entry
        .warnings
        .iter()
        .map(|it| role.view_of_body_warning(it));
    let warnings = linter.warnings(number, entry).into_iter().chain(of_body);

    api::Request {
        number,
        at: entry.at,
        connector: entry.connector,
        peer: entry.peer.map(|address| address.to_string()),
        node: entry.node().map(Into::into),
        operation: name.map(|name| name.operation.into()),
        version: name.and_then(|name| name.version).map(Into::into),
        routing_type: entry.routing.as_ref().map(|routing| routing.kind),
        transaction_id: entry.message(),
        external_message_id: entry.ib_info.get(Field::ExternalMessageId).map(Into::into),
        repeat: entry.message() != entry.id,
        reason: refusal.map(|refusal| refusal.reason),
        explanation: refusal.map(|refusal| role.view_of_refusal(refusal)),
        pending: completion.is_none(),
        http_status: completion.map(|end| end.status),
        duration_ms: completion.map(|end| end.took.as_micros() as f64 / 1000.0),
        connection_fault: entry.connection_fault,
        segments: entry.bodies.len(),
        body: max_body.map(|max| joined_start(&entry.bodies, max)),
        body_size,
        body_truncated: entry.is_clipped || max_body.is_some_and(|max| max < body_size),
        lint: warnings.map(Into::into).collect(),
    }
}

fn body_size(entry: &Entry) -> usize {
    entry.bodies.iter().map(Payload::size).sum()
}

/// The start of the segments as one text, with stars for any password.
fn joined_start(segments: &[Payload], max_bytes: usize) -> String {
    let mut text = String::new();
    let mut room = max_bytes;
    for segment in segments {
        let (start, _) = segment.start(room);
        text += &start;
        room = room.saturating_sub(segment.size());
    }
    redact(&text).into_owned()
}

/// What today's catalog has under the name that the request gave.
fn candidates(entry: &Entry, catalog: &Catalog) -> Vec<Candidate> {
    let Some(query) = RoutingQuery::of(&entry.ib_info, today()) else {
        return Vec::new();
    };

    let (method, _) = entry.head.line();
    let rest_method = match entry.connector {
        Connector::Rest => method.parse().ok(),
        _ => None,
    };
    let mut candidates = catalog.candidates_of_name(RoutingQuery {
        method: rest_method.as_ref(),
        ..query
    });
    if let (None, Some(refusal)) = (&entry.routing, entry.refusal()) {
        object_to_all(&mut candidates, refusal.reason);
    }
    candidates
}
