//! What an administrator does to messages, queues and the archive.

use axum::extract::State;
use axum::{Extension, Json};
use serde::Serialize;

use super::error::ApiResult;
use super::extract::{Caller, Id, Input, Parameters};
use super::reply::{Listing, Rows};
use super::selection::{next_after, page_rows, parse_time};
use super::{AdminState, ApiError, Identity, api};
use crate::catalog::Catalog;
use crate::model::{Action, TransactionId};
use crate::monitor::{Ages, MonitorError, NewBody, Period, Replay};
use crate::store::{ActionFilter, Pause};

impl Rows for api::Actions {
    const COLUMNS: &[&str] = &["id", "at", "by", "action", "subject", "items", "detail"];

    fn rows(&self) -> &[impl Serialize] {
        &self.actions
    }
}

pub(super) async fn act(
    State(state): State<AdminState>,
    Extension(caller): Caller,
    Input(request): Input<api::ActionRequest>,
) -> ApiResult<api::Acted> {
    let api::ActionRequest {
        action, dry_run, ..
    } = request;
    let by = state.actor(&caller, &request.by)?;
    let monitor = state.monitor;
    if action == Action::Edit {
        return Err(ApiError::bad_request(
            "an edit needs a body: post it to /api/messages/ID/edit",
        ));
    }

    let selection = match (request.ids, request.filter, request.plan) {
        (None, None, Some(plan)) if !dry_run => {
            return to_the_end(async move { monitor.carry_out(plan, action, by).await }).await;
        }
        (Some(ids), None, None) if dry_run => return Ok(Json(monitor.plan(&ids, action).await?)),
        (Some(ids), None, None) => {
            return to_the_end(async move { monitor.act(&ids, action, by).await }).await;
        }
        (None, Some(selection), None) => selection,
        (None, None, None) if request.all => api::Selection::default(),
        _ => {
            return Err(ApiError::bad_request(
                "give either ids, a filter or all, or after a dry run its plan",
            ));
        }
    };
    if selection.is_search() {
        return Err(ApiError::bad_request(
            "search and contains are only for lists. Act on the ids that they find",
        ));
    }
    if selection.is_everything() && !request.all {
        return Err(ApiError::bad_request(
            "the filter is empty. To act on everything, add \"all\": true",
        ));
    }

    let filter = selection.into_filter(&state.broker.catalog())?;
    if dry_run {
        return Ok(Json(monitor.plan_on_all(filter, action).await?));
    }
    to_the_end(async move { monitor.act_on_all(filter, action, by).await }).await
}

pub(super) async fn edit(
    State(state): State<AdminState>,
    Extension(caller): Caller,
    Id(id): Id<TransactionId>,
    Input(edit): Input<api::EditRequest>,
) -> ApiResult<api::Acted> {
    let body = NewBody {
        segment: edit.segment.unwrap_or(1),
        text: edit.body,
        earlier_edits: edit.edits,
        by: state.actor(&caller, &edit.by)?,
    };
    Ok(Json(state.monitor.edit(id, body, edit.dry_run).await?))
}

pub(super) async fn replay(
    State(state): State<AdminState>,
    Extension(caller): Caller,
    Input(request): Input<api::ReplayRequest>,
) -> ApiResult<api::Replayed> {
    let by = state.actor(&caller, &request.by)?;
    let monitor = state.monitor;
    let dry_run = request.dry_run;

    let replay = match (&request.ids, &request.node, &request.since, request.plan) {
        (None, None, None, Some(plan)) if !dry_run => {
            return to_the_end(async move { monitor.replay_as_planned(plan, by).await }).await;
        }
        (None, Some(node), Some(since), None) => {
            Replay::Period(period(node, since, &request, &state.broker.catalog())?)
        }
        (Some(ids), node, None, None)
            if !ids.is_empty() && request.operation.is_none() && request.until.is_none() =>
        {
            Replay::Ids {
                ids: ids.clone(),
                node: node.clone(),
            }
        }
        _ => {
            return Err(ApiError::bad_request(
                "give either ids, or node and since, or after a dry run its plan",
            ));
        }
    };

    if dry_run {
        return Ok(Json(monitor.plan_replay(replay).await?));
    }
    to_the_end(async move { monitor.replay(replay, by).await }).await
}

fn period(
    node: &str,
    since: &str,
    request: &api::ReplayRequest,
    catalog: &Catalog,
) -> Result<Period, String> {
    let since = parse_time(since)?;
    let until = request.until.as_deref().map(parse_time).transpose()?;
    if until.is_some_and(|until| until <= since) {
        return Err("the period ends before it begins".into());
    }

    let name = request.operation.as_deref();
    let name = name.map(|name| catalog.parse_name(name));
    Ok(Period {
        node: node.into(),
        operation: name.map(|name| name.operation.into()),
        version: name.and_then(|name| name.version).map(Into::into),
        since,
        until,
    })
}

pub(super) async fn reindex(
    State(state): State<AdminState>,
    Extension(caller): Caller,
    Input(request): Input<api::ReindexRequest>,
) -> ApiResult<api::Reindexed> {
    let by = state.actor(&caller, &request.by)?;
    let selection = api::Selection {
        operation: request.operation,
        after: request.after,
        ..api::Selection::default()
    };
    let filter = selection.into_filter(&state.broker.catalog())?;
    to_the_end(async move { state.monitor.reindex(filter, by).await }).await
}

pub(super) async fn list(
    State(state): State<AdminState>,
    Parameters(query): Parameters<api::ActionsQuery>,
) -> Result<Listing<api::Actions>, ApiError> {
    let store = state.monitor.needed_store()?;
    let filter = ActionFilter {
        is_grouped: query.grouped,
        bulk: query.bulk,
        action: query.action.map(|action| action.to_lowercase()),
        text: query.search,
        since: query.since.as_deref().map(parse_time).transpose()?,
        until: query.until.as_deref().map(parse_time).transpose()?,
        after: query.after,
        oldest_first: query.oldest_first,
        limit: page_rows(query.limit),
    };

    let records = store.actions(filter.clone()).await?;
    let mut page = api::Actions {
        next: next_after(&records, filter.limit, |record| record.id),
        actions: records.into_iter().map(Into::into).collect(),
        total: None,
    };
    if query.count {
        page.total = Some(store.total_actions(filter).await?.into());
    }
    Ok(Listing(page, query.format))
}

pub(super) async fn pause(
    State(state): State<AdminState>,
    Extension(caller): Caller,
    Input(request): Input<api::PauseRequest>,
) -> ApiResult<api::Switched> {
    set_paused(&state, &caller, request, true).await
}

pub(super) async fn resume(
    State(state): State<AdminState>,
    Extension(caller): Caller,
    Input(request): Input<api::PauseRequest>,
) -> ApiResult<api::Switched> {
    set_paused(&state, &caller, request, false).await
}

pub(super) async fn archive(
    State(state): State<AdminState>,
    Extension(caller): Caller,
    Input(request): Input<api::ArchiveRequest>,
) -> ApiResult<api::Archived> {
    let ages = Ages {
        archive: request.after,
        purge: request.purge_after,
        calls: request.log_retention,
        as_of: request.as_of,
    };
    if request.dry_run {
        return Ok(Json(state.monitor.plan_archive(ages).await?));
    }

    let by = state.actor(&caller, &request.by)?;
    to_the_end(async move { state.monitor.archive(ages, &by).await }).await
}

async fn set_paused(
    state: &AdminState,
    caller: &Identity,
    request: api::PauseRequest,
    is_paused: bool,
) -> ApiResult<api::Switched> {
    let by = state.actor(caller, &request.by)?;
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

/// Runs work that must not stop halfway because its caller has hung up.
async fn to_the_end<T: Send + 'static>(
    work: impl Future<Output = Result<T, MonitorError>> + Send + 'static,
) -> ApiResult<T> {
    match tokio::spawn(work).await {
        Ok(result) => Ok(Json(result?)),
        Err(error) => Err(MonitorError::Refused(format!("it stopped halfway: {error}")).into()),
    }
}
