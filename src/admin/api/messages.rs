//! Stored messages.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{ActionRecord, Format, Pause};
use crate::model::{Action, Kind, Status, TransactionId};
pub use crate::monitor::Scanned;
use crate::monitor::{self, Side};
use crate::store;
use crate::transform::TurnedAway;

/// Which items or logged calls are meant. Every part that is given must hold.
#[derive(Default, Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Selection {
    /// Only for items.
    pub kind: Option<Kind>,
    /// One, or for items several, separated by commas.
    pub status: Option<String>,
    /// NAME or NAME.version.
    pub operation: Option<String>,
    /// The sender or the target.
    pub node: Option<String>,
    /// The sender.
    pub from: Option<String>,
    /// The target: a node or a handler. An instance has none.
    pub to: Option<String>,
    /// Only for items.
    pub queue: Option<String>,
    /// Takes a name in any letter case for the one that the config has.
    pub any_case: bool,
    /// Only for listing items, archived ones too: an id, an ExternalMessageID, a subqueue, or a
    /// value of a `search_by` field.
    pub search: Option<String>,
    /// Only for listing items, archived ones too: any text of a body, in any case. A page may be
    /// short or empty and still have a `next`, since a scan stops after two seconds.
    pub contains: Option<String>,
    /// A timestamp, a date in UTC, or a duration before now.
    pub since: Option<String>,
    /// Written as `since` is.
    pub until: Option<String>,
    /// Leaves out what came after this id, such as the `newest` of a list.
    pub through: Option<TransactionId>,
    /// The `next` of the page before.
    pub after: Option<TransactionId>,
    pub oldest_first: bool,
    /// Lists the items of the archive.
    pub archived: bool,
    /// Adds `total` to the reply, and for items `newest`. A search has neither.
    pub count: bool,
    /// Adds `messages` to a reply with items.
    pub with_messages: bool,
    /// 100 by default, and at most 10000.
    pub limit: Option<usize>,
    pub format: Format,
}

/// One page of instances and contracts.
#[derive(Default, Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Items {
    pub items: Vec<Item>,
    /// The `after` for the next page, if there may be one.
    pub next: Option<TransactionId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub total: Option<Total>,
    /// The id of the store's newest item.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub newest: Option<TransactionId>,
    /// With `contains`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scanned: Option<Scanned>,
    /// The message of each item, once, with its way to each target and without its `why`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub messages: Vec<Message>,
}

/// How many rows match, on all pages.
#[derive(Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Total {
    pub count: usize,
    /// If not, there are at least so many.
    pub exact: bool,
}

/// An instance, a publication contract or a subscription contract.
#[derive(Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Item {
    pub id: TransactionId,
    pub kind: Kind,
    /// Its own id, for an instance.
    pub instance: TransactionId,
    pub operation: String,
    pub version: String,
    pub sender: String,
    /// A node or a handler. Empty for an instance.
    pub target: String,
    pub routing: String,
    pub queue: String,
    pub subqueue: String,
    pub sequence: i64,
    pub status: Status,
    pub retries: u32,
    #[cfg_attr(test, schemars(with = "super::DateTime"))]
    pub created: Timestamp,
    #[cfg_attr(test, schemars(with = "super::DateTime"))]
    pub updated: Timestamp,
    pub machine: String,
    pub archived: bool,
    /// What can be done to it now.
    pub allowed: Vec<Action>,
}

/// An instance with its contracts, as seen from one of them.
#[derive(Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Message {
    /// The item that was asked for.
    pub id: TransactionId,
    pub header: Header,
    /// How many of its segments have come.
    pub segments_present: u32,
    pub instance: History,
    pub contracts: Vec<History>,
    /// The routings that did not take it, and so have no contract.
    #[serde(default)]
    pub turned_away: Vec<TurnedAway>,
    /// Why that item is where it is.
    pub why: Vec<Finding>,
}

/// What an instance knows besides what every item does.
#[derive(Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Header {
    pub external_name: String,
    pub external_message_id: String,
    pub original_node: String,
    pub destination: String,
    pub publisher: String,
    /// The nodes that it has been at, separated by `|`.
    pub trail: String,
    pub segments: u32,
    /// The instance that this one is a replay of.
    pub replay_of: Option<TransactionId>,
}

/// An item with all that happened to it.
#[derive(Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct History {
    #[serde(flatten)]
    pub item: Item,
    pub errors: Vec<ErrorRecord>,
    pub actions: Vec<ActionRecord>,
    /// How often its body was edited.
    #[serde(default)]
    pub edits: usize,
    /// What a contract did not send, and by what that was filtered out.
    pub filtered: Option<String>,
}

/// One failure, with its place in PeopleSoft's message catalogue.
#[derive(Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ErrorRecord {
    #[cfg_attr(test, schemars(with = "super::DateTime"))]
    pub at: Timestamp,
    pub set: u32,
    pub number: u32,
    #[cfg_attr(test, schemars(with = "crate::model::Reason"))]
    pub reason: String,
    pub explanation: String,
}

/// One cause of a wait or a failure, and what ends it.
#[derive(Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Finding {
    /// The item that it is about.
    pub id: Option<TransactionId>,
    pub status: Option<Status>,
    pub operation: Option<String>,
    pub node: Option<String>,
    #[cfg_attr(test, schemars(with = "Option<super::DateTime>"))]
    pub since: Option<Timestamp>,
    pub explanation: String,
    /// Where the fault lies: with the target, or with a handler, the data or the config.
    pub side: Option<Side>,
    pub fix: Option<Fix>,
    /// The fix, as a command.
    pub command: Option<String>,
}

/// What frees an item.
#[derive(Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(untagged)]
pub enum Fix {
    Act { action: Action, id: TransactionId },
    Resume { resume: Pause },
}

/// Which part of an item's body to show.
#[derive(Default, Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct BodyQuery {
    /// From 1.
    pub segment: Option<u32>,
    /// Without any edit.
    pub original: bool,
    /// Cuts the body to this many bytes.
    pub max_body: Option<usize>,
}

impl From<store::Item> for Item {
    fn from(item: store::Item) -> Self {
        let allowed = if item.archived {
            Vec::new()
        } else {
            item.status.actions()
        };
        Self {
            id: item.id,
            kind: item.kind,
            instance: item.instance,
            operation: item.operation,
            version: item.version,
            sender: item.sender,
            target: item.target,
            routing: item.routing,
            queue: item.queue,
            subqueue: item.subqueue,
            sequence: item.sequence,
            status: item.status,
            retries: item.retries,
            created: item.created,
            updated: item.updated,
            machine: item.machine,
            archived: item.archived,
            allowed,
        }
    }
}

impl From<store::Total> for Total {
    fn from(total: store::Total) -> Self {
        Self {
            count: total.count,
            exact: total.is_exact,
        }
    }
}

impl From<store::Header> for Header {
    fn from(header: store::Header) -> Self {
        Self {
            external_name: header.external_name,
            external_message_id: header.external_message_id,
            original_node: header.original_node,
            destination: header.destination,
            publisher: header.publisher,
            trail: header.trail,
            segments: header.segments,
            replay_of: header.plan.replay_of,
        }
    }
}

impl From<store::ItemHistory> for History {
    fn from(history: store::ItemHistory) -> Self {
        Self {
            edits: history.edits(),
            item: history.item.into(),
            errors: history.errors.into_iter().map(Into::into).collect(),
            actions: history.actions.into_iter().map(Into::into).collect(),
            filtered: history.filtered,
        }
    }
}

impl From<store::ErrorRecord> for ErrorRecord {
    fn from(error: store::ErrorRecord) -> Self {
        Self {
            at: error.at,
            set: error.set,
            number: error.number,
            reason: error.reason,
            explanation: error.explanation,
        }
    }
}

impl From<monitor::Finding> for Finding {
    fn from(finding: monitor::Finding) -> Self {
        let item = finding.item.as_ref();
        Self {
            id: item.map(|item| item.id),
            status: item.map(|item| item.status),
            operation: item.map(|item| item.operation.clone()),
            node: finding.node,
            since: item.map(|item| item.updated),
            explanation: finding.explanation,
            side: finding.side,
            command: finding.fix.as_ref().map(monitor::Fix::command),
            fix: finding.fix.map(Into::into),
        }
    }
}

impl From<monitor::Fix> for Fix {
    fn from(fix: monitor::Fix) -> Self {
        match fix {
            monitor::Fix::Act(action, id) => Self::Act { action, id },
            monitor::Fix::Resume(pause) => Self::Resume {
                resume: pause.into(),
            },
        }
    }
}
