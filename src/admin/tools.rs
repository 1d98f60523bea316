//! Sending, publishing, pinging and decoding.

use std::sync::Arc;

use crate::config::friendlier;
use axum::Extension;
use axum::extract::State;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::App;
use super::actions::By;
use super::http::{Answer, Input, answer, shown};
use crate::body::{Payload, rowset};
use crate::connector::{Letter, bodies_in, read_reply};
use crate::exchange::Arrival;
use crate::harness::Space;
use crate::net::Reply;
use crate::pool;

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
    State(app): State<App>,
    Input(publication): Input<Publication>,
) -> Answer {
    let (broker, rows) = (&app.desk.broker, publication.rows.unwrap_or(1));
    if !(1..=MOST_ROWS).contains(&rows) {
        return Err(format!("rows is a number from 1 to {MOST_ROWS}").into());
    }
    let body = publication.body.unwrap_or_else(|| {
        let (setup, name) = (broker.setup(), &publication.operation);
        let seed = fastrand::u64(..);
        setup
            .config
            .catalog
            .example(name, rows, seed)
            .unwrap_or_else(|| rowset::Definition::sample(name).invent(rows, seed))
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

pub(super) async fn ping(State(app): State<App>, Input(ping): Input<Ping>) -> Answer {
    let (ok, explanation) = app.desk.broker.ping(&ping.node).await?;
    answer(json!({ "ok": ok, "explanation": explanation }))
}

/// Takes the same way as a sender's request, credentials and all.
pub(super) async fn send(
    State(app): State<App>,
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
    let letter: Letter = serde_json::from_value(message.into()).map_err(mistake)?;
    let prefix = if space.name.is_empty() {
        String::new()
    } else {
        format!("/s/{}", space.name)
    };
    let (head, body) = letter
        .address(&format!("http://localhost{prefix}"))?
        .request(&[Payload::from_text(body, None)])
        .into_parts();
    let (setup, lease) = (app.desk.broker.setup(), app.desk.broker.memory().lease());
    let limits = setup.config.settings.limits.for_bodies();
    let arrival = Arrival {
        head: &head,
        body: Ok(body),
        lease,
        peer: None,
        certificate: None,
        is_tls: false,
        started: std::time::Instant::now(),
    };
    let Reply::Whole(reply) = app.desk.exchange(&setup, arrival).await else {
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

pub(super) async fn decode(State(app): State<App>, Input(pasted): Input<Pasted>) -> Answer {
    let broker = &app.desk.broker;
    let (limits, mut lease) = (
        broker.setup().config.settings.limits.for_bodies(),
        broker.memory().lease(),
    );
    let decode = move || {
        let found = bodies_in(pasted.text.as_bytes(), limits, &mut lease).into_iter();
        let described = found.map(|body| {
            body.map_or_else(
                |refusal| json!({ "error": refusal.explanation }),
                |body| shown(&body, pasted.max_body.unwrap_or(SHOWN)),
            )
        });
        json!({ "bodies": described.collect::<Vec<_>>() })
    };
    Ok(axum::Json(pool::run(decode).await))
}
