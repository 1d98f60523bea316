//! Sending one node again what it was sent: some messages, or all of a period.

mod find;

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::plans::{Plan, plan_of_another_action};
use super::{Monitor, MonitorError};
use crate::model::TransactionId;
use crate::store::Bulk;

/// Each is copied with its body, so few share a commit.
const BATCH_CONTRACTS: usize = 50;

/// What to send again.
pub enum Replay {
    /// Contracts, or instances whose contracts to `node` are meant.
    Ids {
        ids: Vec<TransactionId>,
        node: Option<String>,
    },
    Period(Period),
}

/// What was delivered to one node between two times.
pub struct Period {
    pub node: String,
    pub operation: Option<String>,
    pub version: Option<String>,
    pub since: Timestamp,
    pub until: Option<Timestamp>,
}

/// What a replay has queued, or in a dry run would.
#[derive(Clone, Default, Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Replayed {
    /// The node that gets them.
    pub node: String,
    pub count: usize,
    /// How many of them are of each operation and version.
    pub operations: BTreeMap<String, usize>,
    /// Why the node may be left with older data than it should have.
    pub warnings: Vec<String>,
    /// From a dry run. Send it back within 15 minutes to replay just what was counted.
    pub plan: Option<TransactionId>,
}

/// The contracts that a replay found, in order.
pub(super) struct ReplayPlan {
    subject: String,
    queues: BTreeSet<String>,
    contracts: Vec<TransactionId>,
    summary: Replayed,
}

impl Monitor {
    pub async fn replay(&self, replay: Replay, by: String) -> Result<Replayed, MonitorError> {
        self.queue_again(self.find_sent(&replay).await?, by).await
    }

    /// What [`Self::replay`] would do.
    pub async fn plan_replay(&self, replay: Replay) -> Result<Replayed, MonitorError> {
        let plan = self.find_sent(&replay).await?;
        let summary = plan.summary.clone();
        Ok(Replayed {
            plan: Some(self.plans.keep(Plan::Replay(plan))),
            ..summary
        })
    }

    pub async fn replay_as_planned(
        &self,
        plan: TransactionId,
        by: String,
    ) -> Result<Replayed, MonitorError> {
        match self.plans.take(plan)? {
            Plan::Replay(plan) => self.queue_again(plan, by).await,
            _ => Err(plan_of_another_action()),
        }
    }

    async fn queue_again(&self, plan: ReplayPlan, by: String) -> Result<Replayed, MonitorError> {
        let store = self.needed_store()?;
        let bulk = Bulk::new(plan.subject);

        let mut count = 0;
        for batch in plan.contracts.chunks(BATCH_CONTRACTS) {
            let queues = plan.queues.iter().cloned().collect();
            let replayed = store.replay(queues, batch.to_vec(), by.clone(), bulk.clone());
            count += replayed.await.map_err(|error| {
                let total = plan.contracts.len();
                MonitorError::Refused(format!(
                    "the replay stopped after {count} of {total} messages: {error}"
                ))
            })?;
        }
        Ok(Replayed {
            count,
            ..plan.summary
        })
    }
}
