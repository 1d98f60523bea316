//! Stored messages, and logged synchronous calls.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{ActionRecord, Body, Format, Pause};
use crate::model::{Action, Kind, Status, TransactionId};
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
    /// Only for items.
    pub queue: Option<String>,
    /// A timestamp, a date in UTC, or a duration before now.
    pub since: Option<String>,
    /// Written as `since` is.
    pub until: Option<String>,
    /// The `next` of the page before.
    pub after: Option<TransactionId>,
    pub oldest_first: bool,
    /// Lists the items of the archive.
    pub archived: bool,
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
}

/// An item with all that happened to it.
#[derive(Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct History {
    #[serde(flatten)]
    pub item: Item,
    pub errors: Vec<ErrorRecord>,
    pub actions: Vec<ActionRecord>,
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

/// One page of logged calls.
#[derive(Default, Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Calls {
    pub calls: Vec<Call>,
    /// The `after` for the next page, if there may be one.
    pub next: Option<TransactionId>,
}

/// A synchronous call in the log.
#[derive(Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Call {
    pub id: TransactionId,
    pub operation: String,
    pub version: String,
    #[serde(rename = "type")]
    #[cfg_attr(test, schemars(with = "crate::model::RoutingType"))]
    pub routing_type: String,
    pub sender: String,
    pub target: String,
    #[cfg_attr(test, schemars(with = "super::DateTime"))]
    pub started: Timestamp,
    #[cfg_attr(test, schemars(with = "super::DateTime"))]
    pub ended: Timestamp,
    pub status: Status,
}

/// A logged call. It has bodies if it was logged in detail, and the token may see them.
#[derive(Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct CallDetail {
    pub call: Call,
    pub errors: Vec<ErrorRecord>,
    pub request: Option<Body>,
    pub response: Option<Body>,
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
        }
    }
}

impl From<store::ItemHistory> for History {
    fn from(history: store::ItemHistory) -> Self {
        Self {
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
            reason: error.reason.to_string(),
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

impl From<store::LoggedCall> for Call {
    fn from(call: store::LoggedCall) -> Self {
        Self {
            id: call.id,
            operation: call.operation,
            version: call.version,
            routing_type: call.kind.to_string(),
            sender: call.sender,
            target: call.target,
            started: call.started,
            ended: call.ended,
            status: call.status,
        }
    }
}
