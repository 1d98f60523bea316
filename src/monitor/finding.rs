//! One cause of a wait or a failure, in plain English, and what ends it.

use super::remedy::remedy;
use super::{without_cause_of_filtering, without_quotes};
use crate::model::{Action, Kind, Reason, Status, TransactionId, keywords};
use crate::store::{ErrorRecord, Item, ItemHistory, Message, Pause, Scope};

keywords! {
    /// Where a fault lies.
    pub enum Side {
        /// With the target.
        Outward = "outward",
        /// With a handler, the data or the config.
        Inward = "inward",
    }
}

/// Something that `why` or `health` has to say.
#[derive(Clone, Debug, Default)]
pub struct Finding {
    /// The item that it is about, if it is about one.
    pub item: Option<Item>,
    /// The other system that is concerned.
    pub node: Option<String>,
    pub explanation: String,
    pub side: Option<Side>,
    pub fix: Option<Fix>,
    /// The part of `explanation` that may quote a body, and what can stand in its place.
    pub(super) quote: Option<(String, String)>,
}

/// What a person can do to free an item.
#[derive(Clone, Debug)]
pub enum Fix {
    Act(Action, TransactionId),
    Resume(Pause),
}

impl Fix {
    pub fn command(&self) -> String {
        match self {
            Self::Act(action, id) => format!("psigw monitor {action} {id}"),
            Self::Resume(Pause { scope, name }) if name.contains(' ') => {
                format!("psigw monitor resume {scope} '{name}'")
            }
            Self::Resume(pause) => format!("psigw monitor resume {pause}"),
        }
    }
}

impl Finding {
    /// For somebody who may see no bodies.
    pub fn hide_quotes(&mut self) {
        if let Some((quote, stand_in)) = self.quote.take() {
            self.explanation = self.explanation.replace(&quote, &stand_in);
        }
    }

    /// A finding about the gateway as a whole.
    pub(super) fn new(explanation: String) -> Self {
        Self {
            explanation,
            ..Self::default()
        }
    }

    pub(super) fn about(item: &Item, explanation: String) -> Self {
        let node = match item.kind {
            Kind::Publication => &item.target,
            Kind::Instance | Kind::Subscription => &item.sender,
        };
        Self {
            item: Some(item.clone()),
            node: Some(node.clone()),
            ..Self::new(explanation)
        }
    }

    pub(super) fn about_target(kind: Kind, target: String, explanation: String) -> Self {
        let is_node = kind == Kind::Publication;
        Self {
            node: is_node.then_some(target),
            side: Some(if is_node { Side::Outward } else { Side::Inward }),
            ..Self::new(explanation)
        }
    }

    pub(super) fn about_pause(pause: &Pause, explanation: String) -> Self {
        Self {
            node: (pause.scope == Scope::Node).then(|| pause.name.clone()),
            fix: Some(Fix::Resume(pause.clone())),
            ..Self::new(explanation)
        }
    }

    /// What can be said of an item from its own record.
    pub(super) fn from_record(history: &ItemHistory, message: &Message) -> Self {
        let item = &history.item;
        let explanation = format!("{} {}", describe(item), state_in_words(history, message));
        Self {
            side: current_error(history).map(|error| side_of(item, error)),
            fix: freeing_action(item, message).map(|action| Fix::Act(action, item.id)),
            quote: quote_in(history),
            ..Self::about(item, explanation)
        }
    }
}

/// Names an item at the start of a sentence.
pub(super) fn describe(item: &Item) -> String {
    let Item { id, target, .. } = item;
    match item.kind {
        Kind::Instance => format!("The instance {id}"),
        Kind::Publication => format!("The publication contract {id} to {target}"),
        Kind::Subscription => format!("The subscription contract {id} ({target})"),
    }
}

/// Such as "the node BADGES".
pub(super) fn target_in_words(kind: Kind, target: &str) -> String {
    match kind {
        Kind::Instance => "the broker".into(),
        Kind::Publication => format!("the node {target}"),
        Kind::Subscription => format!("the handler {target}"),
    }
}

pub(super) fn pause_in_words(pause: &Pause) -> String {
    match pause.scope {
        Scope::Domain => "the domain is paused, so all three dispatchers are stopped".into(),
        Scope::Dispatcher => format!("the dispatcher {} is stopped", pause.name),
        scope => format!("the {scope} {} is paused", pause.name),
    }
}

/// Whether the item is in Retry because its target could not be reached.
pub(super) fn is_in_outage(history: &ItemHistory) -> bool {
    let reason = current_error(history).and_then(reason_of);
    history.item.status == Status::Retry && reason == Some(Reason::TargetUnreachable)
}

fn quote_in(history: &ItemHistory) -> Option<(String, String)> {
    if let Some(error) = current_error(history) {
        let stand_in = without_quotes(reason_of(error), &error.explanation);
        return Some((as_sentence(&error.explanation), as_sentence(&stand_in)));
    }

    let filtered = history.filtered.clone()?;
    let stand_in = without_cause_of_filtering(&filtered);
    Some((filtered, stand_in))
}

fn as_sentence(text: &str) -> String {
    if text.ends_with(['.', '?', '!']) {
        text.into()
    } else {
        format!("{text}.")
    }
}

fn lacks_segments(item: &Item, message: &Message) -> bool {
    item.kind == Kind::Instance && !message.is_whole()
}

fn freeing_action(item: &Item, message: &Message) -> Option<Action> {
    match item.status {
        Status::Error | Status::Timeout | Status::Edited => Some(Action::Resubmit),
        Status::Cancelled if !item.archived => Some(Action::Resubmit),
        Status::Hold if lacks_segments(item, message) => Some(Action::Cancel),
        Status::Hold => Some(Action::Release),
        _ => None,
    }
}

/// The rest of a sentence that starts with the item's name.
fn state_in_words(history: &ItemHistory, message: &Message) -> String {
    let item = &history.item;
    let error = current_error(history);
    let explanation = error.map_or("", |error| &error.explanation);
    let cause = error.map_or(String::new(), |_| format!(" {}", as_sentence(explanation)));
    let actor = |action: Action| {
        let last = history.last_action(action);
        last.map_or("somebody", |record| &record.by)
    };

    match item.status {
        Status::New => {
            "is New and first in its lane. It starts as soon as a worker is free.".into()
        }
        Status::Started | Status::Working => format!(
            "has been {} on {} since {:.0}.",
            item.status.label(),
            item.machine,
            item.updated
        ),
        Status::Done => match &history.filtered {
            Some(filtered) => format!("is Done, since {:.0}. {filtered}", item.updated),
            None => format!("is Done, since {:.0}.", item.updated),
        },
        Status::Retry if is_in_outage(history) => format!(
            "is in Retry, because {} is down.{cause} It is tried for as long as it takes.",
            item.target
        ),
        Status::Retry => format!("is in Retry, and will be tried again by itself.{cause}"),
        Status::Error => {
            let remedy = remedy(error.and_then(reason_of), explanation);
            format!("is in Error.{cause} {remedy}, and resubmit; or cancel it.")
        }
        Status::Timeout => format!(
            "is in Timeout after {} tries, as delivery.max_retries allows no more.{cause} Mend \
             that, and resubmit; or cancel it.",
            item.retries + 1
        ),
        Status::Edited => format!(
            "was edited by {}, and waits to be resubmitted.",
            actor(Action::Edit)
        ),
        Status::Hold if lacks_segments(item, message) => format!(
            "is on Hold with {} of its {} segments. It goes on when {} sends the rest. If they \
             never come, cancel it, or release it as it is.",
            message.segments_present, message.header.segments, item.sender
        ),
        Status::Hold => format!("was put on Hold by {}.", actor(Action::Hold)),
        Status::Cancelled => format!("was cancelled by {}.", actor(Action::Cancel)),
    }
}

/// The error that gave the item its status, if one did.
fn current_error(history: &ItemHistory) -> Option<&ErrorRecord> {
    match history.item.status {
        Status::Error | Status::Timeout | Status::Retry => history.errors.last(),
        _ => None,
    }
}

fn reason_of(error: &ErrorRecord) -> Option<Reason> {
    error.reason.parse().ok()
}

fn side_of(item: &Item, error: &ErrorRecord) -> Side {
    let is_from_target = matches!(
        reason_of(error),
        Some(Reason::TargetError | Reason::TargetTimeout | Reason::TargetUnreachable)
    );
    if item.kind == Kind::Publication && is_from_target {
        Side::Outward
    } else {
        Side::Inward
    }
}
