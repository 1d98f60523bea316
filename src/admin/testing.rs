//! The routes that a test suite uses.

use std::sync::Arc;

use axum::extract::State;
use axum::{Extension, Json};
use http::StatusCode;
use serde_json::{Value, json};

use super::http::{Answer, ApiError, Id, Input, answer};
use super::{AdminState, Role};
use crate::harness::{Expectation, Space};
use crate::stub::{FaultSpec, StubSpec};

type InSpace = Extension<Arc<Space>>;

pub(super) async fn stubs(
    State(app): State<AdminState>,
    Extension(role): Extension<Role>,
    Extension(space): InSpace,
) -> Answer {
    role.sees_bodies()?;
    let (stubs, state) = app.harness.stubs(&space);
    answer(json!({ "stubs": stubs, "state": state }))
}

pub(super) async fn add_stub(
    State(app): State<AdminState>,
    Extension(space): InSpace,
    Input(spec): Input<StubSpec>,
) -> Answer<(StatusCode, Json<Value>)> {
    let warning = check_names(&app, Some(&spec.operation), spec.when.node.as_deref());
    let spec = spec.with_version_apart(&app.broker.snapshot().config.catalog);
    Ok(created(app.harness.add_stub(&space, spec)?, warning))
}

pub(super) async fn remove_stub(
    State(app): State<AdminState>,
    Extension(space): InSpace,
    Id(id): Id<u64>,
) -> Answer {
    removed(app.harness.remove_stub(&space, id), "stub", id)
}

pub(super) async fn faults(State(app): State<AdminState>, Extension(space): InSpace) -> Answer {
    answer(json!({ "faults": app.harness.faults(&space) }))
}

pub(super) async fn add_fault(
    State(app): State<AdminState>,
    Extension(space): InSpace,
    Input(spec): Input<FaultSpec>,
) -> Answer<(StatusCode, Json<Value>)> {
    let warning = check_names(&app, spec.operation.as_deref(), spec.node.as_deref());
    Ok(created(app.harness.add_fault(&space, spec)?, warning))
}

pub(super) async fn remove_fault(
    State(app): State<AdminState>,
    Extension(space): InSpace,
    Id(id): Id<u64>,
) -> Answer {
    removed(app.harness.remove_fault(&space, id), "fault", id)
}

pub(super) async fn verify(
    State(app): State<AdminState>,
    Extension(space): InSpace,
    Input(expected): Input<Expectation>,
) -> Answer {
    let warning = expected
        .check_names(&app.broker.snapshot().config.catalog)
        .filter(|_| app.handler.learner.is_none());
    let mut verdict = app.harness.verify(&space, &app.monitor, expected).await?;
    verdict.warning = warning.or(verdict.warning);
    answer(verdict)
}

pub(super) async fn reset(State(app): State<AdminState>, Extension(space): InSpace) -> Answer {
    app.harness.reset(&space);
    answer(json!({}))
}

pub(super) async fn spaces(State(app): State<AdminState>) -> Answer {
    answer(json!({ "spaces": app.harness.space_names() }))
}

pub(super) async fn remove_space(
    State(app): State<AdminState>,
    Extension(space): InSpace,
) -> Answer {
    app.harness.remove_space(&space);
    answer(json!({}))
}

pub(super) async fn learned(State(app): State<AdminState>) -> Answer {
    let learner = app.handler.learner.as_ref().ok_or_else(|| {
        ApiError::new(
            StatusCode::CONFLICT,
            "this gateway was started without --learn",
        )
    })?;
    answer(json!({ "config": learner.draft().to_toml() }))
}

/// It is no error, because a reload may bring the operation.
fn check_names(app: &AdminState, operation: Option<&str>, node: Option<&str>) -> Option<String> {
    app.broker
        .snapshot()
        .config
        .catalog
        .check_names(operation, node)
        .filter(|_| app.handler.learner.is_none())
}

fn created(id: u64, warning: Option<String>) -> (StatusCode, Json<Value>) {
    (
        StatusCode::CREATED,
        Json(json!({ "id": id, "warning": warning })),
    )
}

fn removed(was_there: bool, what: &str, id: u64) -> Answer {
    if was_there {
        answer(json!({}))
    } else {
        Err(ApiError::not_found(format!(
            "no {what} {id} was added to this space through the API"
        )))
    }
}
