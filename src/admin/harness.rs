//! The routes that a test suite uses.

use axum::extract::State;
use axum::{Extension, Json};
use http::StatusCode;

use super::error::ApiResult;
use super::extract::{Caller, Id, InSpace, Input, Parameters};
use super::reply::Created;
use super::{AdminState, ApiError, Identity, Role, api};
use crate::catalog::Catalog;
use crate::harness::Space;

pub(super) async fn stubs(
    State(state): State<AdminState>,
    Extension(role): Extension<Role>,
    Extension(space): InSpace,
) -> ApiResult<api::Stubs> {
    role.check_sees_bodies()?;
    let (stubs, state) = state.harness.stubs(&space);
    Ok(Json(api::Stubs { stubs, state }))
}

pub(super) async fn add_stub(
    State(state): State<AdminState>,
    Extension(space): InSpace,
    Input(spec): Input<api::StubSpec>,
) -> Result<Created<api::Added>, ApiError> {
    let warning = name_warning(&state, |catalog| {
        catalog.check_names(Some(&spec.operation), spec.when.node.as_deref())
    });

    let spec = spec.with_version_apart(&state.broker.catalog());
    let id = state.harness.add_stub(&space, spec)?;
    Ok(Created(api::Added { id, warning }))
}

pub(super) async fn remove_stub(
    State(state): State<AdminState>,
    Extension(space): InSpace,
    Id(id): Id<u64>,
) -> ApiResult<api::Empty> {
    if !state.harness.remove_stub(&space, id) {
        return Err(never_added("stub", id));
    }
    Ok(Json(api::Empty {}))
}

pub(super) async fn faults(
    State(state): State<AdminState>,
    Extension(space): InSpace,
) -> Json<api::Faults> {
    let faults = state.harness.faults(&space);
    Json(api::Faults { faults })
}

pub(super) async fn add_fault(
    State(state): State<AdminState>,
    Extension(space): InSpace,
    Input(spec): Input<api::FaultSpec>,
) -> Result<Created<api::Added>, ApiError> {
    let warning = name_warning(&state, |catalog| {
        catalog.check_names(spec.operation.as_deref(), spec.node.as_deref())
    });

    let id = state.harness.add_fault(&space, spec)?;
    Ok(Created(api::Added { id, warning }))
}

pub(super) async fn remove_fault(
    State(state): State<AdminState>,
    Extension(space): InSpace,
    Id(id): Id<u64>,
) -> ApiResult<api::Empty> {
    if !state.harness.remove_fault(&space, id) {
        return Err(never_added("fault", id));
    }
    Ok(Json(api::Empty {}))
}

pub(super) async fn verify(
    State(state): State<AdminState>,
    Extension(space): InSpace,
    Input(expected): Input<api::Expectation>,
) -> ApiResult<api::Verdict> {
    let warning = name_warning(&state, |catalog| expected.check_names(catalog));

    let verdict = state
        .harness
        .verify(&space, &state.monitor, expected)
        .await?;
    Ok(Json(api::Verdict {
        warning: warning.or(verdict.warning),
        ..verdict
    }))
}

pub(super) async fn reset(
    State(state): State<AdminState>,
    Extension(caller): Caller,
    Extension(space): InSpace,
    Parameters(query): Parameters<api::ResetQuery>,
) -> ApiResult<api::Empty> {
    if query.cancel {
        cancel_messages(&state, &caller, &space).await?;
    }
    state.harness.reset(&space);
    Ok(Json(api::Empty {}))
}

pub(super) async fn spaces(State(state): State<AdminState>) -> Json<api::Spaces> {
    let spaces = state.harness.space_names();
    Json(api::Spaces { spaces })
}

pub(super) async fn remove_space(
    State(state): State<AdminState>,
    Extension(caller): Caller,
    Extension(space): InSpace,
    Parameters(query): Parameters<api::ResetQuery>,
) -> ApiResult<api::Empty> {
    if query.cancel {
        cancel_messages(&state, &caller, &space).await?;
    }
    state.harness.remove_space(&space);
    Ok(Json(api::Empty {}))
}

pub(super) async fn learned(State(state): State<AdminState>) -> ApiResult<api::Learned> {
    let Some(learner) = &state.handler.learner else {
        let message = "this gateway was started without --learn";
        return Err(ApiError::new(StatusCode::CONFLICT, message));
    };

    let config = learner.draft().to_toml();
    Ok(Json(api::Learned { config }))
}

async fn cancel_messages(
    state: &AdminState,
    caller: &Identity,
    space: &Space,
) -> Result<(), ApiError> {
    let by = state.actor(caller, &api::Actor::default())?;
    Ok(state.monitor.cancel_scope(&space.scope(), &by).await?)
}

/// A name that the catalog lacks is no error, because a reload may bring it. A gateway that learns
/// takes any name.
fn name_warning(
    state: &AdminState,
    check: impl FnOnce(&Catalog) -> Option<String>,
) -> Option<String> {
    if state.handler.learner.is_some() {
        return None;
    }
    check(&state.broker.catalog())
}

fn never_added(what: &str, id: u64) -> ApiError {
    ApiError::not_found(format!(
        "no {what} {id} was added to this space through the API"
    ))
}
