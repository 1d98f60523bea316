//! A contract's requests, made anew and not sent.

use axum::extract::State;
use axum::{Extension, Json};

use super::error::ApiResult;
use super::extract::{Id, Parameters};
use super::{AdminState, Role, api};
use crate::broker::PreviewedRequest;
use crate::model::TransactionId;
use crate::target::DeliveryError;
use crate::{cpu_pool, dispatcher};

const MAX_REQUESTS: usize = 20;
/// Unless the caller asks for another.
const DEFAULT_MAX_BODY_BYTES: usize = 1 << 20;

pub(super) async fn show(
    State(state): State<AdminState>,
    Extension(role): Extension<Role>,
    Id(id): Id<TransactionId>,
    Parameters(limit): Parameters<api::BodyLimit>,
) -> ApiResult<api::Preview> {
    role.check_sees_bodies()?;
    let item = state.monitor.item(id).await?;
    let preview = dispatcher::preview(&state.broker, &item, MAX_REQUESTS).await;
    let Some(preview) = preview.map_err(DeliveryError::into_refusal)? else {
        return Ok(Json(api::Preview::default()));
    };

    let max_bytes = limit.max_body.unwrap_or(DEFAULT_MAX_BODY_BYTES);
    let sizes = preview.requests.iter().map(|request| request.body.size());
    let shown_bytes = sizes.map(|size| size.min(max_bytes)).sum();
    let mut reservation = state.broker.memory().reservation();
    reservation.grow(shown_bytes)?;

    let shown = move |request: &PreviewedRequest| api::PreviewedRequest {
        address: request.address(),
        headers: request.headers(),
        body: api::Body::start_of(&request.body, max_bytes),
    };
    let reply = cpu_pool::run_if_large(shown_bytes, move || api::Preview {
        has_rules: true,
        requests: preview.requests.iter().map(shown).collect(),
        truncated: preview.is_cut,
        filtered: preview.filtered,
        error: preview.error.map(|refusal| refusal.full_explanation()),
    });
    Ok(Json(reply.await))
}
