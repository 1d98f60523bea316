//! Health and counters.

use std::collections::BTreeMap;
use std::fmt::Write;

use axum::Extension;
use axum::extract::State;
use axum::response::IntoResponse;
use http::header::CONTENT_TYPE;
use serde_json::json;

use super::http::{Answer, answer};
use super::{AdminState, Role};
use crate::model::{Kind, Status};

pub(super) const OPENAPI: &str = include_str!("../../schemas/admin.openapi.json");

/// Always 200, so that a load balancer keeps sending the calls that need no store.
pub(super) async fn health(
    State(app): State<AdminState>,
    Extension(role): Extension<Role>,
) -> Answer {
    match role {
        Role::Unauthenticated => answer(json!({ "ready": true })),
        _ => answer(app.monitor.health().await).map(|mut health| {
            health.0["ready"] = true.into();
            health
        }),
    }
}

pub(super) async fn session(
    State(app): State<AdminState>,
    Extension(role): Extension<Role>,
) -> Answer {
    let (broker, setup) = (&app.broker, app.broker.snapshot());
    answer(json!({
        "role": role,
        "has_token": setup.config.settings.access.token.is_some(),
        "version": env!("CARGO_PKG_VERSION"),
        "local_node": setup.config.catalog.local_node(),
        "gateway_url": app.gateway_url,
        "store": broker.store().map_or("none".into(), |store| store.location().to_string()),
    }))
}

pub(super) async fn openapi() -> impl IntoResponse {
    ([(CONTENT_TYPE, "application/json")], OPENAPI)
}

/// `None` with no store, or while it is away.
async fn items(app: &AdminState) -> Option<BTreeMap<(Kind, Status), i64>> {
    let store = app
        .broker
        .store()
        .filter(|store| !store.is_shared() || store.last_error().is_none())?;
    let mut items: BTreeMap<_, _> = Kind::ALL
        .iter()
        .flat_map(|kind| Status::ALL.iter().map(|status| ((*kind, *status), 0)))
        .collect();
    store
        .overview()
        .await
        .ok()?
        .counts
        .iter()
        .for_each(|count| *items.entry((count.kind, count.status)).or_default() += count.count);
    Some(items)
}

pub(super) async fn stats(State(app): State<AdminState>) -> Answer {
    let (metrics, mut accepted, mut refused) = (&app.handler.metrics, 0, BTreeMap::new());
    for (_, reason, count) in metrics.requests().filter(|(.., count)| *count > 0) {
        *reason.map_or(&mut accepted, |reason| {
            refused.entry(reason.word()).or_default()
        }) += count;
    }
    let backlog = items(&app).await.map(|items| {
        items
            .iter()
            .filter(|((_, status), _)| !status.is_finished())
            .map(|(_, count)| count)
            .sum::<i64>()
    });
    let durations: Vec<_> = metrics
        .durations()
        .map(|(bound, count)| json!({ "seconds": bound, "count": count }))
        .collect();
    answer(
        json!({ "at": jiff::Timestamp::now(), "accepted": accepted, "refused": refused, "durations": durations, "backlog": backlog }),
    )
}

pub(super) async fn metrics(State(app): State<AdminState>) -> impl IntoResponse {
    let (metrics, broker) = (&app.handler.metrics, &app.broker);
    let mut text = String::new();
    let mut family = |name: &str, kind: &str, help: &str, samples: Vec<(String, String)>| {
        let _ = writeln!(
            text,
            "# HELP psigw_{name} {help}\n# TYPE psigw_{name} {kind}"
        );
        samples
            .into_iter()
            .for_each(|(labels, value)| text += &format!("psigw_{name}{labels} {value}\n"));
    };
    let requests = metrics
        .requests()
        .filter(|(_, reason, count)| reason.is_none() || *count > 0)
        .map(|(connector, reason, count)| {
            (
                format!(
                    "{{connector=\"{connector}\",outcome=\"{}\"}}",
                    reason.map_or("accepted", |reason| reason.word())
                ),
                count.to_string(),
            )
        });
    family(
        "requests_total",
        "counter",
        "Requests from senders, by connector and by reason of refusal.",
        requests.collect(),
    );
    let bucket = |(bound, count): (Option<f64>, u64)| {
        (
            format!(
                "_bucket{{le=\"{}\"}}",
                bound.map_or("+Inf".into(), |bound| bound.to_string())
            ),
            count.to_string(),
        )
    };
    let mut durations: Vec<_> = metrics.durations().map(bucket).collect();
    let count = durations
        .last()
        .map(|(_, count)| count.clone())
        .unwrap_or_default();
    durations.extend([
        ("_sum".into(), metrics.total_seconds().to_string()),
        ("_count".into(), count),
    ]);
    family(
        "request_duration_seconds",
        "histogram",
        "From a request's head to its reply.",
        durations,
    );
    family(
        "body_memory_bytes",
        "gauge",
        "The part of limits.memory that is in use.",
        vec![(String::new(), broker.memory().used().to_string())],
    );
    if let Some(store) = broker.store() {
        family(
            "store_up",
            "gauge",
            "1 while the store can be written.",
            vec![(
                String::new(),
                u8::from(store.last_error().is_none()).to_string(),
            )],
        );
        let items = items(&app).await.unwrap_or_default().into_iter();
        let items = items.map(|((kind, status), count)| {
            (
                format!("{{kind=\"{kind}\",status=\"{status}\"}}"),
                count.to_string(),
            )
        });
        family(
            "items",
            "gauge",
            "Instances and contracts in the live tables.",
            items.collect(),
        );
    }
    (
        [(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")],
        text,
    )
}
