//! Sending, publishing, pinging and decoding.

use std::sync::Arc;

use crate::config::friendlier;
use axum::Extension;
use axum::extract::State;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::AdminState;
use super::actions::By;
use super::http::{Answer, Input, answer, shown};
use crate::body::{Payload, rowset};
use crate::connector::{RequestSpec, bodies_in, read_reply};
use crate::cpu_pool;
use crate::harness::Space;
use crate::net::Reply;
use crate::request_handler::RawRequest;

const SHOWN: usize = 4 << 20;
const MOST_ROWS: usize = 10_000;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Publication {
    operation: String,
    to: Option<String>,
    body: Option<String>,
    /// With no body: how many Transactions to invent.
    rows: Option<usize>,
    #[serde(default)]
    by: By,
}

pub(super) async fn publish(
    State(app): State<AdminState>,
    Input(publication): Input<Publication>,
) -> Answer {
    let (broker, rows) = (&app.broker, publication.rows.unwrap_or(1));
    if !(1..=MOST_ROWS).contains(&rows) {
        return Err(format!("rows is a number from 1 to {MOST_ROWS}").into());
    }
    let body = publication.body.unwrap_or_else(|| {
        let (setup, name) = (broker.snapshot(), &publication.operation);
        let seed = fastrand::u64(..);
        setup
            .config
            .catalog
            .example(name, rows, seed)
            .unwrap_or_else(|| rowset::Definition::sample(name).generate(rows, seed))
    });
    let published = broker
        .publish(
            &publication.operation,
            publication.to.as_deref(),
            body,
            &publication.by.name()?,
        )
        .await?;
    answer(
        json!({ "transaction_id": published.id, "targets": published.targets, "reply": published.reply.map(|reply| reply.text()) }),
    )
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Ping {
    node: String,
}

pub(super) async fn ping(State(app): State<AdminState>, Input(ping): Input<Ping>) -> Answer {
    let ping = app.monitor.ping(&ping.node).await?;
    answer(json!({ "ok": ping.ok, "explanation": ping.explanation }))
}

/// Takes the same way as a sender's request, credentials and all.
pub(super) async fn send(
    State(app): State<AdminState>,
    Extension(space): Extension<Arc<Space>>,
    Input(mut message): Input<Map<String, Value>>,
) -> Answer {
    let mistake = |error: serde_json::Error| {
        friendlier(&error.to_string().replace("one of `", "one of `body`, `"))
    };
    let body: String = message
        .remove("body")
        .map(serde_json::from_value)
        .transpose()
        .map_err(mistake)?
        .unwrap_or_default();
    let request_spec: RequestSpec = serde_json::from_value(message.into()).map_err(mistake)?;
    let prefix = if space.name.is_empty() {
        String::new()
    } else {
        format!("/s/{}", space.name)
    };
    let (head, body) = request_spec
        .address(&format!("http://localhost{prefix}"))?
        .request(&[Payload::from_text(body, None)])
        .into_parts();
    let (setup, reservation) = (app.broker.snapshot(), app.broker.memory().reservation());
    let limits = setup.config.settings.limits.for_bodies();
    let arrival = RawRequest {
        head: &head,
        body: Ok(body),
        reservation,
        peer: None,
        certificate: None,
        is_tls: false,
        started: std::time::Instant::now(),
    };
    let Reply::Whole(reply) = app.handler.handle(&setup, arrival).await else {
        return answer(
            json!({ "ok": false, "explanation": "A fault broke the connection on purpose." }),
        );
    };
    let header = |name: &str| {
        reply
            .headers()
            .get(name)
            .map(|value| percent_encoding::percent_decode(value.as_bytes()).decode_utf8_lossy())
    };
    answer(json!({
        "ok": read_reply(&reply, limits).is_ok() && reply.status().is_success(),
        "http_status": reply.status().as_u16(),
        "transaction_id": header("transactionid"),
        "reason": header("x-psigw-reason"),
        "explanation": header("x-psigw-explanation"),
        "reply": shown(&Payload::from_text(String::from_utf8_lossy(reply.body()), None), SHOWN)["text"],
    }))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Pasted {
    text: String,
    max_body: Option<usize>,
}

pub(super) async fn decode(State(app): State<AdminState>, Input(pasted): Input<Pasted>) -> Answer {
    let broker = &app.broker;
    let (limits, mut reservation) = (
        broker.snapshot().config.settings.limits.for_bodies(),
        broker.memory().reservation(),
    );
    let decode = move || {
        let found = bodies_in(pasted.text.as_bytes(), limits, &mut reservation).into_iter();
        let described = found.map(|body| {
            body.map_or_else(
                |refusal| json!({ "error": refusal.explanation }),
                |body| shown(&body, pasted.max_body.unwrap_or(SHOWN)),
            )
        });
        json!({ "bodies": described.collect::<Vec<_>>() })
    };
    Ok(axum::Json(cpu_pool::run(decode).await))
}
