//! Publishing, pinging, sending and decoding.

use std::time::Instant;

use axum::extract::State;
use axum::{Extension, Json};
use bytes::Bytes;
use http::{Request, Response};

use super::error::ApiResult;
use super::extract::{Caller, InSpace, Input};
use super::{AdminState, ApiError, api};
use crate::body::{DecodeLimits, Payload, rowset};
use crate::broker::Publication;
use crate::catalog::Catalog;
use crate::connector::{RequestSpec, bodies_in, read_reply};
use crate::cpu_pool;
use crate::harness::Space;
use crate::model::percent_decoded;
use crate::net::Reply;
use crate::request_handler::RawRequest;

const MAX_SHOWN_BYTES: usize = 4 << 20;
const MAX_GENERATED_ROWS: usize = 10_000;

pub(super) async fn publish(
    State(state): State<AdminState>,
    Extension(space): InSpace,
    Extension(caller): Caller,
    Input(request): Input<api::PublishRequest>,
) -> ApiResult<api::Published> {
    let rows = request.rows.unwrap_or(1);
    if !(1..=MAX_GENERATED_ROWS).contains(&rows) {
        let message = format!("rows is a number from 1 to {MAX_GENERATED_ROWS}");
        return Err(ApiError::bad_request(message));
    }

    let broker = &state.broker;
    let operation = &request.operation;
    let body = match request.body {
        Some(body) => body,
        None => generate_body(&broker.catalog(), operation, rows),
    };
    let publication = Publication {
        name: request.operation,
        to: request.to,
        by: state.actor(&caller, &request.by)?,
        scope: space.scope(),
        in_one_lane: false,
    };

    let published = broker.publish(&publication, body).await?;
    Ok(Json(api::Published {
        transaction_id: published.id,
        targets: published.targets,
        reply: published.reply.map(|reply| reply.text()),
    }))
}

pub(super) async fn wait(
    State(state): State<AdminState>,
    Input(request): Input<api::WaitRequest>,
) -> ApiResult<api::Waited> {
    let (ids, within) = (&request.transaction_ids, request.within.0);
    let explanation = state.monitor.wait_for_delivery(ids, within).await?;
    Ok(Json(api::Waited {
        ok: explanation.is_none(),
        explanation,
    }))
}

pub(super) async fn ping(
    State(state): State<AdminState>,
    Input(request): Input<api::PingRequest>,
) -> ApiResult<api::Pinged> {
    Ok(Json(state.monitor.ping(&request.node).await?))
}

/// Takes the same way as a sender's request, credentials and all.
pub(super) async fn send(
    State(state): State<AdminState>,
    Extension(space): InSpace,
    Input(message): Input<api::SendRequest>,
) -> ApiResult<api::Sent> {
    let (head, body) = write_request(message, &space)?.into_parts();
    let snapshot = state.broker.snapshot();
    let request = RawRequest {
        head: &head,
        body: Ok(body),
        reservation: state.broker.memory().reservation(),
        peer: None,
        certificate: None,
        is_tls: false,
        started: Instant::now(),
    };

    let sent = match state.handler.handle(&snapshot, request).await {
        Reply::Whole(reply) => describe_reply(&reply, snapshot.config.settings.limits.for_bodies()),
        _ => api::Sent {
            ok: false,
            answer: None,
            explanation: Some("A fault broke the connection on purpose.".into()),
        },
    };
    Ok(Json(sent))
}

pub(super) async fn decode(
    State(state): State<AdminState>,
    Input(request): Input<api::DecodeRequest>,
) -> Json<api::Decoded> {
    let limits = state.broker.snapshot().config.settings.limits.for_bodies();
    let mut reservation = state.broker.memory().reservation();
    let max_bytes = request.max_body.unwrap_or(MAX_SHOWN_BYTES);

    let decoded = cpu_pool::run(move || {
        let found = bodies_in(request.text.as_bytes(), limits, &mut reservation);
        let bodies = found.into_iter().map(|body| match body {
            Ok(body) => api::DecodedBody::Body(api::Body::start_of(&body, max_bytes)),
            Err(refusal) => api::DecodedBody::Error(api::Error {
                error: refusal.explanation,
            }),
        });
        api::Decoded {
            bodies: bodies.collect(),
        }
    });
    Json(decoded.await)
}

/// From the operation's own rowset or schema, or else from a sample rowset.
fn generate_body(catalog: &Catalog, operation: &str, rows: usize) -> String {
    let seed = fastrand::u64(..);
    catalog
        .example(operation, rows, seed)
        .unwrap_or_else(|| rowset::Definition::sample(operation).generate(rows, seed))
}

fn write_request(message: api::SendRequest, space: &Space) -> Result<Request<Bytes>, String> {
    let spec = RequestSpec {
        connector: message.connector,
        from: message.from,
        password: message.password,
        operation: message.operation,
        mode: message.mode,
        version: message.version,
        to: message.to,
        message_id: message.message_id,
        user: message.user,
        user_password: message.user_password,
        method: message.method,
        path: message.path,
        headers: message.headers,
        compress: message.compress,
        wrapper: message.wrapper,
    };

    // The request opens no connection, so only its path counts.
    let mut url = "http://localhost".to_owned();
    if !space.name.is_empty() {
        url += &format!("/s/{}", space.name);
    }
    let body = Payload::from_text(message.body, None);
    Ok(spec.address(&url)?.request(&[body]))
}

fn describe_reply(reply: &Response<Bytes>, limits: DecodeLimits) -> api::Sent {
    let header = |name: &str| {
        let value = reply.headers().get(name)?.to_str().ok()?;
        Some(percent_decoded(value))
    };

    let answer = api::SentAnswer {
        http_status: reply.status().as_u16(),
        transaction_id: header("transactionid"),
        reason: header("x-psigw-reason").and_then(|word| word.parse().ok()),
        reply: api::Body::text_of(reply.body(), MAX_SHOWN_BYTES).0,
    };
    api::Sent {
        ok: reply.status().is_success() && read_reply(reply, limits).is_ok(),
        answer: Some(answer),
        explanation: header("x-psigw-explanation"),
    }
}
