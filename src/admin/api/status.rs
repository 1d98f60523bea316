//! Health, the session and the counters.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Finding, Pause};
use crate::admin::Role;
use crate::config::OperatorRole;
use crate::model::{HumanDuration, Kind, Status};
use crate::{monitor, store};

/// Whether the gateway is up, and what needs a person.
#[derive(Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Health {
    /// Left out where a token is needed, and none was given.
    #[serde(flatten)]
    pub report: Option<HealthReport>,
    pub ready: bool,
}

/// The state of the store and its work.
#[derive(Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct HealthReport {
    /// Nothing needs a person.
    pub ok: bool,
    pub local_node: String,
    pub store: String,
    /// The gateway's own troubles, then the 25 oldest and the 25 newest blockers with the oldest
    /// first, then pauses and nodes that are down.
    pub problems: Vec<Finding>,
    /// What needs nobody yet: pauses with nothing behind them, and targets that fail or hang.
    #[serde(default)]
    pub notices: Vec<Finding>,
    /// The store cannot be read, so the lists that follow are empty for want of knowing.
    #[serde(default)]
    pub store_away: bool,
    pub counts: Vec<Count>,
    pub pauses: Vec<Pause>,
    pub nodes_down: Vec<String>,
    pub domains: Vec<Domain>,
}

/// How many live items have all these values.
#[derive(Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Count {
    pub kind: Kind,
    pub queue: String,
    pub operation: String,
    pub sender: String,
    pub target: String,
    pub status: Status,
    pub count: i64,
}

/// A gateway that runs on the store.
#[derive(Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Domain {
    pub machine: String,
    pub path: String,
}

/// What a token may do, and which gateway this is.
#[derive(Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Session {
    /// An operator whose role is operate has "full" here, and `operator` tells them apart.
    pub role: Role,
    /// Null unless the token is a named operator's.
    pub operator: Option<Operator>,
    /// The gateway asks for a token.
    pub has_token: bool,
    pub version: String,
    pub local_node: String,
    /// Where senders connect.
    pub gateway_url: String,
    pub store: String,
    /// The config's `archive.after`.
    pub archive_after: HumanDuration,
}

/// Somebody with a token of their own.
#[derive(Clone, Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Operator {
    pub name: String,
    pub role: OperatorRole,
}

/// Counters since the gateway started.
#[derive(Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Stats {
    #[cfg_attr(test, schemars(with = "super::DateTime"))]
    pub at: Timestamp,
    pub accepted: u64,
    /// By reason.
    pub refused: BTreeMap<String, u64>,
    /// Cumulative buckets.
    pub durations: Vec<DurationBucket>,
    /// The items that are not finished. Null with no store, or while it is away.
    pub backlog: Option<i64>,
}

/// How many requests took no longer than a bound.
#[derive(Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct DurationBucket {
    /// Null for the last bucket, which has no bound.
    pub seconds: Option<f64>,
    pub count: u64,
}

impl From<monitor::Health> for HealthReport {
    fn from(health: monitor::Health) -> Self {
        let overview = health.overview;
        Self {
            ok: health.problems.is_empty(),
            local_node: health.local_node,
            store: health.store,
            problems: health.problems.into_iter().map(Into::into).collect(),
            notices: health.notices.into_iter().map(Into::into).collect(),
            store_away: health.is_store_away,
            counts: overview.counts.into_iter().map(Into::into).collect(),
            pauses: overview.pauses.into_iter().map(Into::into).collect(),
            nodes_down: overview.nodes_down,
            domains: overview.domains.into_iter().map(Into::into).collect(),
        }
    }
}

impl From<store::Count> for Count {
    fn from(count: store::Count) -> Self {
        Self {
            kind: count.kind,
            queue: count.queue,
            operation: count.operation,
            sender: count.sender,
            target: count.target,
            status: count.status,
            count: count.count,
        }
    }
}

impl From<store::Domain> for Domain {
    fn from(domain: store::Domain) -> Self {
        Self {
            machine: domain.machine,
            path: domain.path,
        }
    }
}
