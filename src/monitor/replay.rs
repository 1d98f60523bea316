//! Sending one node again what it was sent in a period.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::choice::in_words;
use super::plans::{Plan, plan_of_another_action};
use super::{Monitor, MonitorError};
use crate::model::{Destination, Kind, OperationName, RoutingType, Status, TransactionId};
use crate::store::{Bulk, Filter, Sent};

const PAGE_CONTRACTS: usize = 500;
/// Each is copied with its body, so few share a commit.
const BATCH_CONTRACTS: usize = 50;

/// What to send again. The period is that of the deliveries.
pub struct Replay {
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

/// What is kept of a contract until all are sorted.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    created: Timestamp,
    sequence: i64,
    id: TransactionId,
    original: TransactionId,
    /// An index into the names that were found.
    name: usize,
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

    async fn find_sent(&self, replay: &Replay) -> Result<ReplayPlan, MonitorError> {
        let catalog = self.broker.catalog();
        let node = replay.node.as_str();
        if let Some(problem) = catalog.check_names(replay.operation.as_deref(), Some(node)) {
            return Err(MonitorError::NotFound(problem));
        }

        let mut queues = BTreeSet::new();
        let mut names = indexmap::IndexSet::new();
        let mut places = Vec::new();
        self.each_sent(replay, |Sent { contract, original }| {
            // An asynchronous reply answers one request, and is not sent twice.
            if matches!(contract.destination(&catalog), Some(Destination::Node(_))) {
                queues.insert(contract.queue);
                places.push(Place {
                    created: contract.created,
                    sequence: contract.sequence,
                    id: contract.id,
                    original,
                    name: names.insert_full((contract.operation, contract.version)).0,
                });
            }
        })
        .await?;

        // A message that was replayed before is still one message.
        let mut seen = HashSet::new();
        places.sort();
        places.retain(|place| seen.insert(place.original));

        let mut operations = BTreeMap::new();
        for (index, (operation, version)) in names.iter().enumerate() {
            let name = OperationName::new(operation, version);
            let routing = catalog.routing_to(node, name, RoutingType::OutboundAsync);
            routing.map_err(|refusal| {
                MonitorError::Refused(format!("nothing was replayed. {}", refusal.explanation))
            })?;

            let count = places.iter().filter(|place| place.name == index).count();
            operations.insert(name.to_string(), count);
        }

        Ok(ReplayPlan {
            subject: in_words(&Filter {
                since: Some(replay.since),
                until: replay.until,
                ..replay.filter()
            }),
            queues,
            contracts: places.iter().map(|place| place.id).collect(),
            summary: Replayed {
                count: places.len(),
                operations,
                warnings: self.newer_data(replay, !places.is_empty()).await?,
                plan: None,
            },
        })
    }

    /// The archive comes last, so that a message that moves there meanwhile is not missed.
    async fn each_sent(
        &self,
        replay: &Replay,
        mut each: impl FnMut(Sent),
    ) -> Result<(), MonitorError> {
        let store = self.needed_store()?;
        for archived in [false, true] {
            let mut page = Filter {
                archived,
                oldest_first: true,
                limit: PAGE_CONTRACTS,
                ..replay.filter()
            };
            loop {
                let sent = store.sent(page.clone(), replay.since, replay.until).await?;
                let is_last = sent.len() < page.limit;
                page.after = sent.last().map(|sent| sent.contract.id);
                sent.into_iter().for_each(&mut each);
                if is_last {
                    break;
                }
            }
        }
        Ok(())
    }

    /// Warnings of messages that are newer than the replay's, and reach the node before them.
    async fn newer_data(
        &self,
        replay: &Replay,
        has_any: bool,
    ) -> Result<Vec<String>, MonitorError> {
        let store = self.needed_store()?;
        let node = &replay.node;
        let mut warnings = Vec::new();
        if !has_any {
            return Ok(warnings);
        }

        let unfinished = Filter {
            kind: Some(Kind::Publication),
            statuses: Status::ALL
                .iter()
                .copied()
                .filter(|it| !it.is_finished())
                .collect(),
            ..replay.filter()
        };
        let waiting = store.total(unfinished).await?.count;
        if waiting > 0 {
            warnings.push(format!(
                "{node} has unfinished messages ({waiting}). The replay goes out behind them, so \
                 older data may replace newer."
            ));
        }

        let Some(until) = replay.until else {
            return Ok(warnings);
        };
        for archived in [false, true] {
            let any = Filter {
                archived,
                limit: 1,
                ..replay.filter()
            };
            if !store.sent(any, until, None).await?.is_empty() {
                warnings.push(format!(
                    "{node} was sent more after this period, so older data may replace newer. To \
                     end with the newest, leave the period's end out."
                ));
                break;
            }
        }
        Ok(warnings)
    }
}

impl Replay {
    /// All but the period.
    fn filter(&self) -> Filter {
        Filter {
            target: Some(self.node.clone()),
            operation: self.operation.clone(),
            version: self.version.clone(),
            ..Filter::default()
        }
    }
}
