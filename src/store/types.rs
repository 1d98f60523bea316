//! What goes into the store and comes out of it.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::destination::PlannedContract;
use crate::catalog::Route;
use crate::model::{Action, Kind, OperationName, RequestContext, Status, TransactionId, keywords};
use crate::transform::Screening;

/// An instance, a publication contract or a subscription contract.
#[derive(Clone, Debug)]
pub struct Item {
    pub id: TransactionId,
    pub kind: Kind,
    /// Its own id, for an instance.
    pub instance: TransactionId,
    pub operation: String,
    pub version: String,
    pub sender: String,
    /// The node or the handler. Empty for an instance.
    pub target: String,
    pub routing: String,
    pub queue: String,
    pub subqueue: String,
    pub sequence: i64,
    pub status: Status,
    pub retries: u32,
    pub created: Timestamp,
    pub updated: Timestamp,
    pub machine: String,
    pub archived: bool,
    /// The subqueue in an ordered queue. In an unordered one, each message has a lane to itself.
    pub lane: String,
}

impl Item {
    pub fn name(&self) -> OperationName<'_> {
        OperationName::new(&self.operation, &self.version)
    }
}

/// What an instance knows besides what every item does.
#[derive(Clone, Debug, Default)]
pub struct Header {
    pub external_name: String,
    pub external_message_id: String,
    pub original_node: String,
    pub destination: String,
    pub publisher: String,
    /// The nodes that it has been at, separated by `|`.
    pub trail: String,
    pub segments: u32,
    pub plan: Plan,
}

/// Decided when a message is accepted, and kept as JSON until its contracts are made.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Plan {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) destinations: Vec<PlannedContract>,
    /// Kept only if there is a handler to give it to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub context: Option<RequestContext>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reply: Option<ReplyPlan>,
    #[serde(skip_serializing_if = "Screening::is_empty")]
    pub screening: Screening,
    /// The instance that came from a sender, if this one is a replay of it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replay_of: Option<TransactionId>,
}

impl Plan {
    pub fn new(
        route: &Route,
        screening: Screening,
        context: Option<RequestContext>,
        reply: Option<ReplyPlan>,
    ) -> Self {
        Self {
            destinations: PlannedContract::all(&route.hops),
            context,
            reply,
            screening,
            replay_of: None,
        }
    }
}

/// How to address the reply to an asynchronous request.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ReplyPlan {
    pub relates_to: String,
    pub addressing: Option<String>,
    pub soap_12: bool,
}

/// Why an attempt or a call failed, with the error's place in PeopleSoft's message catalogue.
#[derive(Clone, Debug)]
pub struct ErrorRecord {
    pub at: Timestamp,
    pub set: u32,
    pub number: u32,
    pub reason: String,
    pub explanation: String,
}

/// Something that a person did.
#[derive(Clone, Debug)]
pub struct ActionRecord {
    pub id: TransactionId,
    pub at: Timestamp,
    pub by: String,
    pub action: String,
    pub subject: String,
    pub detail: String,
    /// How many items it took, if it stands for a bulk action.
    pub items: Option<usize>,
}

/// An item with all that happened to it.
#[derive(Clone, Debug)]
pub struct ItemHistory {
    pub item: Item,
    pub errors: Vec<ErrorRecord>,
    pub actions: Vec<ActionRecord>,
    /// What a contract did not send, and by what that was filtered out.
    pub filtered: Option<String>,
}

impl ItemHistory {
    /// How often its body was edited.
    pub fn edits(&self) -> usize {
        let is_edit = |record: &&ActionRecord| record.action == Action::Edit.word();
        self.actions.iter().filter(is_edit).count()
    }

    pub fn last_action(&self, action: Action) -> Option<&ActionRecord> {
        self.actions
            .iter()
            .rfind(|record| record.action == action.word())
    }
}

/// An instance and its contracts.
#[derive(Clone, Debug)]
pub struct Message {
    pub header: Header,
    pub instance: ItemHistory,
    pub contracts: Vec<ItemHistory>,
    /// How many of its segments have come.
    pub segments_present: u32,
}

impl Message {
    pub fn is_whole(&self) -> bool {
        self.segments_present >= self.header.segments
    }

    /// The instance, unless a contract has the id.
    pub fn history_of(&self, id: TransactionId) -> &ItemHistory {
        self.contracts
            .iter()
            .find(|contract| contract.item.id == id)
            .unwrap_or(&self.instance)
    }
}

/// Where an unfinished item's lane stands.
#[derive(Clone, Debug)]
pub struct LaneState {
    pub head: Item,
    /// When the head is tried next.
    pub due: Timestamp,
}

/// How many live items are alike in all of these.
#[derive(Clone, Debug)]
pub struct Count {
    pub kind: Kind,
    pub queue: String,
    pub operation: String,
    pub sender: String,
    pub target: String,
    pub status: Status,
    pub count: i64,
}

keywords! {
    /// What can be paused.
    pub enum Scope {
        Domain = "domain",
        Queue = "queue",
        Node = "node",
        Dispatcher = "dispatcher",
    }
}

/// A stop on deliveries, which a person has set.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pause {
    pub scope: Scope,
    /// Empty for the domain.
    pub name: String,
}

impl Pause {
    /// Whether it holds up the items of this kind, queue and target.
    pub fn stops(&self, kind: Kind, queue: &str, target: &str) -> bool {
        match self.scope {
            Scope::Domain => true,
            Scope::Queue => self.name == queue,
            Scope::Node => kind == Kind::Publication && self.name == target,
            Scope::Dispatcher => self.name == kind.dispatcher(),
        }
    }
}

impl fmt::Display for Pause {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(format!("{} {}", self.scope, self.name).trim_end())
    }
}

/// A running gateway.
#[derive(Clone, Debug)]
pub struct Domain {
    pub machine: String,
    pub path: String,
}

/// The state of the whole store, read in time that does not grow with it.
#[derive(Clone, Debug, Default)]
pub struct Overview {
    pub counts: Vec<Count>,
    pub pauses: Vec<Pause>,
    pub nodes_down: Vec<String>,
    pub domains: Vec<Domain>,
}

impl Overview {
    /// The first pause that holds up the items of this kind, queue and target.
    pub fn pause_of(&self, kind: Kind, queue: &str, target: &str) -> Option<&Pause> {
        self.pauses
            .iter()
            .find(|pause| pause.stops(kind, queue, target))
    }

    /// Only nodes are listed as down, and a handler may have a node's name.
    pub fn is_down(&self, kind: Kind, target: &str) -> bool {
        kind == Kind::Publication && self.nodes_down.iter().any(|node| node == target)
    }
}

/// How many rows match a filter.
#[derive(Clone, Copy, Debug)]
pub struct Total {
    pub count: usize,
    /// If not, counting stopped there.
    pub is_exact: bool,
}

/// A synchronous call in the log.
#[derive(Clone, Debug)]
pub struct LoggedCall {
    pub id: TransactionId,
    pub operation: String,
    pub version: String,
    pub kind: String,
    pub sender: String,
    pub target: String,
    pub started: Timestamp,
    pub ended: Timestamp,
    pub status: Status,
}
