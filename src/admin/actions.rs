//! What an administrator does to messages, queues and the archive.

use axum::extract::State;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::AdminState;
use super::http::{Answer, Id, Input, Parameters, answer};
use super::selection::{LARGEST_PAGE, Selection, USUAL_PAGE};
use crate::model::{Action, HumanDuration, TransactionId, clip, printable};
use crate::monitor::Ages;
use crate::store::{Change, Pause, Scope};

/// Who acts, as they name themselves.
#[derive(Clone, Deserialize, Serialize)]
pub(super) struct By(String);

impl Default for By {
    fn default() -> Self {
        Self("api".into())
    }
}

impl By {
    pub fn name(&self) -> Result<String, String> {
        Some(printable(&clip(self.0.trim(), 100)).into_owned())
            .filter(|name| !name.is_empty())
            .ok_or_else(|| "by is the name of who acts, and cannot be empty".into())
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Edit {
    body: String,
    by: By,
    segment: Option<u32>,
}

pub(super) async fn edit(
    State(app): State<AdminState>,
    Id(id): Id<TransactionId>,
    Input(edit): Input<Edit>,
) -> Answer {
    answer(
        app.monitor
            .edit(id, edit.segment.unwrap_or(1), edit.body, edit.by.name()?)
            .await?,
    )
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Act {
    action: Action,
    ids: Option<Vec<TransactionId>>,
    filter: Option<Selection>,
    /// Without it, a filter that leaves nothing out is taken for a slip.
    #[serde(default)]
    all: bool,
    #[serde(default)]
    by: By,
}

pub(super) async fn act(State(app): State<AdminState>, Input(act): Input<Act>) -> Answer {
    let change = Change {
        action: act.action,
        by: act.by.name()?,
        body: None,
    };
    match (act.ids, act.filter) {
        _ if act.action == Action::Edit => {
            Err("an edit needs a body: post it to /api/messages/ID/edit"
                .to_owned()
                .into())
        }
        (Some(ids), None) => answer(app.monitor.act(&ids, change).await?),
        (None, Some(selection)) if selection.is_everything() && !act.all => Err(
            "the filter is empty. To act on everything, add \"all\": true"
                .to_owned()
                .into(),
        ),
        (None, selection) if selection.is_some() || act.all => {
            let filter = selection
                .unwrap_or_default()
                .filter(&app.broker.snapshot().config.catalog)?;
            answer(app.monitor.act_on_all(filter, change).await?)
        }
        _ => Err("give either ids, a filter or all".to_owned().into()),
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Latest {
    limit: Option<usize>,
}

pub(super) async fn list(
    State(app): State<AdminState>,
    Parameters(latest): Parameters<Latest>,
) -> Answer {
    answer(
        json!({ "actions": app.monitor.needed_store()?.actions(latest.limit.unwrap_or(USUAL_PAGE).min(LARGEST_PAGE)).await? }),
    )
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Switch {
    scope: Scope,
    #[serde(default)]
    name: String,
    #[serde(default)]
    by: By,
}

pub(super) async fn pause(
    State(app): State<AdminState>,
    Input(Switch { scope, name, by }): Input<Switch>,
) -> Answer {
    answer(
        app.monitor
            .set_paused(Pause { scope, name }, true, by.name()?)
            .await?,
    )
}

pub(super) async fn resume(
    State(app): State<AdminState>,
    Input(Switch { scope, name, by }): Input<Switch>,
) -> Answer {
    answer(
        app.monitor
            .set_paused(Pause { scope, name }, false, by.name()?)
            .await?,
    )
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Archive {
    after: Option<HumanDuration>,
    purge_after: Option<HumanDuration>,
    log_retention: Option<HumanDuration>,
    by: By,
}

pub(super) async fn archive(State(app): State<AdminState>, Input(run): Input<Archive>) -> Answer {
    answer(
        app.monitor
            .archive(
                Ages {
                    archive: run.after,
                    purge: run.purge_after,
                    calls: run.log_retention,
                },
                &run.by.name()?,
            )
            .await?,
    )
}
