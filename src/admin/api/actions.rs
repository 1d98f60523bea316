//! What an administrator does to messages, queues and the archive.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Selection;
use crate::model::{Action, HumanDuration, TransactionId, clip, printable};
pub use crate::monitor::{Acted, Archived};
use crate::store::{self, Scope};

const MAX_NAME_LENGTH: usize = 100;

/// Who acts. It is recorded as given.
#[derive(Clone, Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(inline))]
pub struct Actor(pub String);

/// An action on some ids, or on all that a filter matches.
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
}

/// How many actions to list.
#[derive(Default, Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct ActionsQuery {
    /// 100 by default, and at most 10000.
    pub limit: Option<usize>,
}

/// Who did what, newest first.
#[derive(Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Actions {
    pub actions: Vec<ActionRecord>,
}

/// One thing that was done to an item, or to the gateway.
#[derive(Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ActionRecord {
    #[cfg_attr(test, schemars(with = "super::DateTime"))]
    pub at: Timestamp,
    pub by: String,
    pub action: String,
    pub subject: String,
    pub detail: String,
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
            at: record.at,
            by: record.by,
            action: record.action,
            subject: record.subject,
            detail: record.detail,
        }
    }
}
