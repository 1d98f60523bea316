//! Why an item is where it is, in plain English, and what frees it.

use jiff::Timestamp;
use serde::Serialize;

use super::{Monitor, MonitorError};
use crate::catalog::today;
use crate::model::{
    Action, Destination, Kind, Mode, Reason, RoutingType, Status, TransactionId, keywords,
};
use crate::store::{Item, ItemHistory, Message, Overview, Pause, Scope};
use crate::target::DeliveryError;

keywords! {
    /// Where a fault lies.
    pub enum Side {
        /// With the target.
        Outward = "outward",
        /// With a handler, the data or the config.
        Inward = "inward",
    }
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Finding {
    /// The item that it is about.
    pub id: Option<TransactionId>,
    pub status: Option<Status>,
    pub operation: Option<String>,
    pub node: Option<String>,
    pub since: Option<Timestamp>,
    pub explanation: String,
    pub side: Option<Side>,
    pub fix: Option<Fix>,
    /// The fix, as a command.
    pub command: Option<String>,
}

#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
pub enum Fix {
    Act { action: Action, id: TransactionId },
    Resume { resume: Pause },
}

impl Finding {
    pub(super) fn about(item: &Item, explanation: String) -> Self {
        let node = Some(
            if item.kind == Kind::Publication {
                &item.target
            } else {
                &item.sender
            }
            .clone(),
        );
        Self {
            id: Some(item.id),
            status: Some(item.status),
            operation: Some(item.operation.clone()),
            node,
            since: Some(item.updated),
            explanation,
            ..Self::default()
        }
    }

    pub(super) fn fixed_by(self, fix: Fix) -> Self {
        let command = match &fix {
            Fix::Act { action, id } => format!("psigw monitor {action} {id}"),
            Fix::Resume { resume } if resume.name.contains(' ') => {
                format!("psigw monitor resume {} '{}'", resume.scope, resume.name)
            }
            Fix::Resume { resume } => format!("psigw monitor resume {resume}"),
        };
        Self {
            command: Some(command),
            fix: Some(fix),
            ..self
        }
    }
}

pub(super) fn pause_in_words(pause: &Pause) -> String {
    match pause.scope {
        Scope::Domain => "the domain is paused, so all three dispatchers are stopped".into(),
        Scope::Dispatcher => format!("the dispatcher {} is stopped", pause.name),
        scope => format!("the {scope} {} is paused", pause.name),
    }
}

fn described(item: &Item) -> String {
    match item.kind {
        Kind::Instance => format!("The instance {}", item.id),
        Kind::Publication => format!("The publication contract {} to {}", item.id, item.target),
        Kind::Subscription => format!("The subscription contract {} ({})", item.id, item.target),
    }
}

impl Monitor {
    /// For a finished instance, the findings are those of its contracts.
    pub async fn why(&self, item: &Item, message: &Message) -> Result<Vec<Finding>, MonitorError> {
        let overview = self.needed_store()?.overview().await?;
        let has_contracts = item.kind == Kind::Instance && !message.contracts.is_empty();
        let all = message.contracts.iter().chain([&message.instance]);
        let mut findings = Vec::new();
        for history in all.filter(|history| {
            if has_contracts {
                history.item.id != item.id
            } else {
                history.item.id == item.id
            }
        }) {
            findings.extend(self.findings(history, message, &overview).await?);
        }
        Ok(findings)
    }

    fn went_nowhere(&self, item: &Item) -> Finding {
        let setup = self.broker.snapshot();
        let catalog = &setup.config.catalog;
        let kind = RoutingType::OutboundAsync;
        let causes: Vec<_> = catalog
            .outbound(item.name(), kind, today())
            .filter_map(|routing| catalog.routing_to(&routing.node, item.name(), kind).err())
            .map(|refusal| refusal.explanation)
            .collect();
        let cause = if causes.is_empty() {
            "To send such messages on, add a [[transaction]] of type OA for a node that they have not been at.".into()
        } else {
            causes.join(" ")
        };
        let explanation = format!(
            "{} is Done, and the message went nowhere: when it came, it had no handler and no active outbound routing. {cause}",
            described(item)
        );
        Finding {
            side: (!causes.is_empty()).then_some(Side::Inward),
            ..Finding::about(item, explanation)
        }
    }

    async fn findings(
        &self,
        history: &ItemHistory,
        message: &Message,
        overview: &Overview,
    ) -> Result<Vec<Finding>, MonitorError> {
        let item = &history.item;
        let snapshot = self.broker.snapshot();
        let destination = item.destination(&snapshot.config.catalog);
        if destination == Some(Destination::Discard) && item.status == Status::Done {
            return Ok(vec![self.went_nowhere(item)]);
        }
        if !matches!(item.status, Status::New | Status::Retry) {
            return Ok(vec![own_state(history, message)]);
        }
        let opening = format!("{} is {}:", described(item), item.status.label());
        let pauses = overview
            .pauses
            .iter()
            .filter(|pause| pause.stops(item.kind, &item.queue, &item.target));
        let paused = |pause: &Pause| {
            let explanation = format!(
                "{opening} {}. It flows on by itself after that is resumed, with no resubmit.",
                pause_in_words(pause)
            );
            Finding::about(item, explanation).fixed_by(Fix::Resume {
                resume: pause.clone(),
            })
        };
        let mut findings: Vec<_> = pauses.map(paused).collect();
        let unroutable = destination.and_then(|destination| {
            snapshot
                .targets
                .find(&destination, item.name(), Mode::Async)
                .err()
        });
        if let Some(refusal) = unroutable.map(DeliveryError::into_refusal) {
            findings.push(Finding {
                side: Some(Side::Inward),
                ..Finding::about(
                    item,
                    format!(
                        "{opening} it will fail when its turn comes. {}",
                        refusal.explanation
                    ),
                )
            });
        }
        let lane = self.needed_store()?.lane(item).await?;
        let is_down = item.kind == Kind::Publication && overview.nodes_down.contains(&item.target);
        match lane {
            Some(lane) if lane.head.id != item.id => {
                let theirs = self.message_of(&lane.head).await?;
                let head = theirs.history_of(lane.head.id);
                let cause = own_state(head, &theirs);
                let explanation = format!(
                    "{opening} the queue {} is ordered, and an older item heads its lane. {}",
                    item.queue, cause.explanation
                );
                findings.push(Finding {
                    side: cause.side,
                    fix: cause.fix,
                    command: cause.command,
                    ..Finding::about(item, explanation)
                });
            }
            Some(lane) if item.status == Status::Retry => {
                let mut finding = own_state(history, message);
                finding.explanation += &format!(" The next try is due at {:.0}.", lane.due);
                findings.push(finding);
            }
            _ if is_down => {
                let explanation = format!(
                    "{opening} the node {} is down. It goes out by itself when the node is back.",
                    item.target
                );
                findings.push(Finding {
                    side: Some(Side::Outward),
                    ..Finding::about(item, explanation)
                });
            }
            _ if findings.is_empty() => findings.push(own_state(history, message)),
            _ => {}
        }
        Ok(findings)
    }
}

/// What can be said of an item from its own record.
pub(super) fn own_state(history: &ItemHistory, message: &Message) -> Finding {
    let item = &history.item;
    let error = history
        .errors
        .last()
        .filter(|_| matches!(item.status, Status::Error | Status::Timeout | Status::Retry));
    let reason = error.and_then(|error| error.reason.parse::<Reason>().ok());
    let is_targets = item.kind == Kind::Publication
        && matches!(
            reason,
            Some(Reason::TargetError | Reason::TargetTimeout | Reason::TargetUnreachable)
        );
    let side = error.map(|_| {
        if is_targets {
            Side::Outward
        } else {
            Side::Inward
        }
    });
    let blame = match side {
        Some(Side::Outward) => "The fault lies outward, with the target.",
        _ => "The fault lies inward, with the handler, the data or the config.",
    };
    let cause = error
        .map(|error| format!("{} {blame}", with_full_stop(&error.explanation)))
        .unwrap_or_default();
    let actor = |action: Action| {
        history
            .actions
            .iter()
            .rfind(|record| record.action == action.word())
            .map_or("somebody", |record| &record.by)
    };
    let (present, segments) = (message.segments_present, message.header.segments);
    let (state, action) = match item.status {
        Status::Error => (
            format!("is in Error. {cause} Mend that or edit the body, and resubmit; or cancel it."),
            Some(Action::Resubmit),
        ),
        Status::Timeout => (
            format!(
                "is in Timeout after {} tries. {cause} Mend that, and resubmit; or cancel it.",
                item.retries + 1
            ),
            Some(Action::Resubmit),
        ),
        Status::Edited => (
            format!(
                "was edited by {}, and waits to be resubmitted.",
                actor(Action::Edit)
            ),
            Some(Action::Resubmit),
        ),
        Status::Hold if item.kind == Kind::Instance && present < segments => (
            format!(
                "is on Hold with {present} of its {segments} segments. It goes on when {} sends the rest. If they never come, cancel it, or release it as it is.",
                item.sender
            ),
            Some(Action::Cancel),
        ),
        Status::Hold => (
            format!("was put on Hold by {}.", actor(Action::Hold)),
            Some(Action::Release),
        ),
        Status::Retry if reason == Some(Reason::TargetUnreachable) => (
            format!(
                "is in Retry, because {} is down. {cause} It is tried for as long as it takes.",
                item.target
            ),
            None,
        ),
        Status::Retry => (
            format!("is in Retry, and will be tried again by itself. {cause}")
                .trim_end()
                .into(),
            None,
        ),
        Status::New => (
            "is New and first in its lane. It starts as soon as a worker is free.".into(),
            None,
        ),
        Status::Started | Status::Working => (
            format!(
                "has been {} on {} since {:.0}.",
                item.status.label(),
                item.machine,
                item.updated
            ),
            None,
        ),
        Status::Done => (format!("is Done, since {:.0}.", item.updated), None),
        Status::Cancelled => (
            format!("was cancelled by {}.", actor(Action::Cancel)),
            (!item.archived).then_some(Action::Resubmit),
        ),
    };
    let finding = Finding {
        side,
        ..Finding::about(item, format!("{} {state}", described(item)))
    };
    action.into_iter().fold(finding, |finding, action| {
        finding.fixed_by(Fix::Act {
            action,
            id: item.id,
        })
    })
}

fn with_full_stop(text: &str) -> String {
    if text.ends_with(['.', '?', '!']) {
        text.into()
    } else {
        format!("{text}.")
    }
}
