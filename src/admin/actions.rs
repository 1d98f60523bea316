//! What an administrator does to messages, queues and the archive.

use axum::Json;
use axum::extract::State;

use super::error::ApiResult;
use super::extract::{Id, Input, Parameters};
use super::selection::page_rows;
use super::{AdminState, ApiError, api};
use crate::model::{Action, TransactionId};
use crate::monitor::Ages;
use crate::store::{Change, Pause};

pub(super) async fn act(
    State(state): State<AdminState>,
    Input(request): Input<api::ActionRequest>,
) -> ApiResult<api::Acted> {
    let change = Change {
        action: request.action,
        by: request.by.name()?,
        body: None,
    };
    if request.action == Action::Edit {
        return Err(ApiError::bad_request(
            "an edit needs a body: post it to /api/messages/ID/edit",
        ));
    }

    let selection = match (request.ids, request.filter) {
        (Some(ids), None) => return Ok(Json(state.monitor.act(&ids, change).await?)),
        (None, Some(selection)) => selection,
        (None, None) if request.all => api::Selection::default(),
        _ => return Err(ApiError::bad_request("give either ids, a filter or all")),
    };
    if selection.is_everything() && !request.all {
        return Err(ApiError::bad_request(
            "the filter is empty. To act on everything, add \"all\": true",
        ));
    }

    let filter = selection.into_filter(&state.broker.snapshot().config.catalog)?;
    Ok(Json(state.monitor.act_on_all(filter, change).await?))
}

pub(super) async fn edit(
    State(state): State<AdminState>,
    Id(id): Id<TransactionId>,
    Input(edit): Input<api::EditRequest>,
) -> ApiResult<api::Acted> {
    let segment = edit.segment.unwrap_or(1);
    let by = edit.by.name()?;
    Ok(Json(state.monitor.edit(id, segment, edit.body, by).await?))
}

pub(super) async fn list(
    State(state): State<AdminState>,
    Parameters(query): Parameters<api::ActionsQuery>,
) -> ApiResult<api::Actions> {
    let store = state.monitor.needed_store()?;
    let records = store.actions(page_rows(query.limit)).await?;
    Ok(Json(api::Actions {
        actions: records.into_iter().map(Into::into).collect(),
    }))
}

pub(super) async fn pause(
    State(state): State<AdminState>,
    Input(request): Input<api::PauseRequest>,
) -> ApiResult<api::Switched> {
    set_paused(&state, request, true).await
}

pub(super) async fn resume(
    State(state): State<AdminState>,
    Input(request): Input<api::PauseRequest>,
) -> ApiResult<api::Switched> {
    set_paused(&state, request, false).await
}

pub(super) async fn archive(
    State(state): State<AdminState>,
    Input(request): Input<api::ArchiveRequest>,
) -> ApiResult<api::Archived> {
    let ages = Ages {
        archive: request.after,
        purge: request.purge_after,
        calls: request.log_retention,
    };
    let by = request.by.name()?;
    Ok(Json(state.monitor.archive(ages, &by).await?))
}

async fn set_paused(
    state: &AdminState,
    request: api::PauseRequest,
    is_paused: bool,
) -> ApiResult<api::Switched> {
    let by = request.by.name()?;
    let pause = Pause {
        scope: request.scope,
        name: request.name,
    };

    let switched = state.monitor.set_paused(pause, is_paused, by).await?;
    Ok(Json(api::Switched {
        pause: switched.pause.into(),
        changed: switched.changed,
    }))
}
