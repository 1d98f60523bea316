//! What an administrator does to messages, queues and the archive.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Format, Selection, Total};
use crate::model::{Action, HumanDuration, TransactionId, clip, printable};
pub use crate::monitor::{Acted, Archived, Reindexed, Replayed};
use crate::store::{self, Scope};

const MAX_NAME_LENGTH: usize = 100;

/// Who acts. It is recorded as given, unless the token is a named operator's.
#[derive(Clone, Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(inline))]
pub struct Actor(pub String);

/// An action on some ids, on all that a filter matches, or on what a dry run counted.
#[derive(Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct ActionRequest {
    /// Any but `edit`, which has its own route.
    pub action: Action,
    pub ids: Option<Vec<TransactionId>>,
    /// Its keys for paging and listing are ignored.
    pub filter: Option<Selection>,
    /// Needed to act with no filter, or an empty one, which would otherwise be taken for a slip.
    #[serde(default)]
    pub all: bool,
    /// Changes nothing. The reply says what would be done, and has a `plan`.
    #[serde(default)]
    pub dry_run: bool,
    /// In place of `ids` and `filter`. It can be used once, on the gateway that made it.
    pub plan: Option<TransactionId>,
    #[serde(default)]
    pub by: Actor,
}

/// A new body for one segment of an item.
#[derive(Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct EditRequest {
    pub body: String,
    pub by: Actor,
    /// From 1.
    pub segment: Option<u32>,
    /// The item's `edits` when its body was read. If it has more by now, nothing is saved.
    pub edits: Option<usize>,
    /// Only checks the body.
    #[serde(default)]
    pub dry_run: bool,
}

/// Sends one node again some messages, what it was sent in a period, or what a dry run counted.
#[derive(Default, Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct ReplayRequest {
    /// In place of a period: contracts that are Done, or with `node` their instances.
    pub ids: Option<Vec<TransactionId>>,
    pub node: Option<String>,
    /// NAME or NAME.version.
    pub operation: Option<String>,
    /// Delivered at or after this: a timestamp, a date in UTC, or a duration before now.
    pub since: Option<String>,
    /// Delivered before this.
    pub until: Option<String>,
    /// Queues nothing. The reply has the count, and a `plan`.
    pub dry_run: bool,
    /// In place of the ids, the node and the period. It can be used once, on the gateway that made it.
    pub plan: Option<TransactionId>,
    pub by: Actor,
}

/// Indexes stored messages by today's `search_by`, for about two seconds.
#[derive(Default, Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct ReindexRequest {
    /// NAME or NAME.version. By default all.
    pub operation: Option<String>,
    /// The `next` of the run before.
    pub after: Option<TransactionId>,
    pub by: Actor,
}

/// Which actions to list. Every part that is given must hold.
#[derive(Default, Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct ActionsQuery {
    /// Lists a bulk action as one record, and not one for each of its items.
    pub grouped: bool,
    /// Only the items of the bulk action with this id.
    pub bulk: Option<TransactionId>,
    /// Such as cancel or reload.
    pub action: Option<String>,
    /// Part of the name, the subject or the detail, in any case.
    pub search: Option<String>,
    /// A timestamp, a date in UTC, or a duration before now.
    pub since: Option<String>,
    pub until: Option<String>,
    /// The `next` of the page before.
    pub after: Option<TransactionId>,
    pub oldest_first: bool,
    /// Adds `total` to the reply.
    pub count: bool,
    /// 100 by default, and at most 10000.
    pub limit: Option<usize>,
    pub format: Format,
}

/// Who did what, newest first.
#[derive(Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Actions {
    pub actions: Vec<ActionRecord>,
    /// The `after` for the next page, if there may be one.
    pub next: Option<TransactionId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub total: Option<Total>,
}

/// One thing that was done to an item, or to the gateway.
#[derive(Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ActionRecord {
    pub id: TransactionId,
    #[cfg_attr(test, schemars(with = "super::DateTime"))]
    pub at: Timestamp,
    pub by: String,
    pub action: String,
    pub subject: String,
    pub detail: String,
    /// How many items it took, if it stands for a bulk action.
    pub items: Option<usize>,
}

/// What to pause or resume.
#[derive(Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct PauseRequest {
    pub scope: Scope,
    /// Left out for the domain.
    #[serde(default)]
    pub name: String,
    #[serde(default)]
    pub by: Actor,
}

/// The domain, a queue, a node or a dispatcher, as something that can be paused.
#[derive(Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Pause {
    pub scope: Scope,
    /// Empty for the domain.
    pub name: String,
}

/// What was paused or resumed.
#[derive(Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Switched {
    #[serde(flatten)]
    pub pause: Pause,
    /// False if it already stood so.
    pub changed: bool,
}

/// Ages that take the place of the config's, for one run.
#[derive(Default, Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct ArchiveRequest {
    /// Archives finished messages that are older than this duration, such as "5s".
    pub after: Option<HumanDuration>,
    /// Deletes archived messages that are older than this.
    pub purge_after: Option<HumanDuration>,
    /// Deletes logged calls that are older than this.
    pub log_retention: Option<HumanDuration>,
    /// Counts the ages back from this time, such as that of a dry run, and not from now.
    #[cfg_attr(test, schemars(with = "Option<super::DateTime>"))]
    pub as_of: Option<Timestamp>,
    /// Only counts.
    pub dry_run: bool,
    pub by: Actor,
}

impl Actor {
    /// The name as it is recorded.
    pub(in crate::admin) fn name(&self) -> Result<String, String> {
        let name = printable(&clip(self.0.trim(), MAX_NAME_LENGTH)).into_owned();
        if name.is_empty() {
            return Err("by is the name of who acts, and cannot be empty".into());
        }
        Ok(name)
    }
}

impl Default for Actor {
    fn default() -> Self {
        Self("api".into())
    }
}

impl fmt::Display for Pause {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.scope {
            Scope::Domain => write!(out, "{}", self.scope),
            scope => write!(out, "{scope} {}", printable(&self.name)),
        }
    }
}

impl From<store::Pause> for Pause {
    fn from(pause: store::Pause) -> Self {
        Self {
            scope: pause.scope,
            name: pause.name,
        }
    }
}

impl From<store::ActionRecord> for ActionRecord {
    fn from(record: store::ActionRecord) -> Self {
        Self {
            id: record.id,
            at: record.at,
            by: record.by,
            action: record.action,
            subject: record.subject,
            detail: record.detail,
            items: record.items,
        }
    }
}
