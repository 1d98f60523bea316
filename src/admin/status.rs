//! Health, the session and the counters.

use std::collections::BTreeMap;

use axum::extract::State;
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use http::header::CONTENT_TYPE;

use super::extract::Caller;
use super::{AdminState, Role, api};

/// `schemas/admin.openapi.json`, as a reply.
pub(super) struct OpenApiDocument;

impl IntoResponse for OpenApiDocument {
    fn into_response(self) -> Response {
        let document = include_str!("../../schemas/admin.openapi.json");
        ([(CONTENT_TYPE, "application/json")], document).into_response()
    }
}

pub(super) async fn openapi() -> OpenApiDocument {
    OpenApiDocument
}

/// Always 200, so that a load balancer keeps sending the calls that need no store.
pub(super) async fn health(
    State(state): State<AdminState>,
    Extension(role): Extension<Role>,
) -> Json<api::Health> {
    let report = match role {
        Role::Unauthenticated => None,
        Role::Reader | Role::Administrator => {
            let mut health = state.monitor.health().await;
            health.problems = role.view_of_findings(health.problems);
            Some(health.into())
        }
    };
    Json(api::Health {
        report,
        ready: true,
    })
}

pub(super) async fn session(
    State(state): State<AdminState>,
    Extension(caller): Caller,
) -> Json<api::Session> {
    let snapshot = state.broker.snapshot();
    Json(api::Session {
        role: caller.role,
        operator: caller.operator,
        has_token: snapshot.config.settings.access.needs_token(),
        archive_after: snapshot.config.settings.archive.after,
        version: env!("CARGO_PKG_VERSION").into(),
        local_node: snapshot.config.catalog.local_node().into(),
        gateway_url: state.gateway_url.to_string(),
        store: state.monitor.store_name(),
    })
}

pub(super) async fn stats(State(state): State<AdminState>) -> Json<api::Stats> {
    let metrics = &state.handler.metrics;
    let mut accepted = 0;
    let mut refused = BTreeMap::new();
    for requests in metrics.requests() {
        match requests.refusal {
            None => accepted += requests.count,
            Some(reason) => *refused.entry(reason.to_string()).or_default() += requests.count,
        }
    }

    let mut durations = Vec::new();
    let mut count = 0;
    for (bound, in_bucket) in metrics.durations() {
        count += in_bucket;
        let seconds = bound.is_finite().then_some(bound);
        durations.push(api::DurationBucket { seconds, count });
    }

    let backlog = state.monitor.item_counts().await.map(|counts| {
        let unfinished = counts
            .iter()
            .filter(|((_, status), _)| !status.is_finished());
        unfinished.map(|(_, count)| count).sum()
    });
    Json(api::Stats {
        at: jiff::Timestamp::now(),
        accepted,
        refused,
        durations,
        backlog,
    })
}
