//! Which contracts a replay means, in their order, and what to warn of.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use indexmap::IndexSet;
use jiff::Timestamp;

use super::{Period, Replay, ReplayPlan, Replayed};
use crate::catalog::Catalog;
use crate::model::{Destination, Kind, OperationName, RoutingType, Status, TransactionId, list};
use crate::monitor::choice::{CHOSEN_BY_ID, in_words};
use crate::monitor::{Monitor, MonitorError};
use crate::store::{Filter, Item, Sent};

const PAGE_CONTRACTS: usize = 500;

/// The contracts to send again, as they are found.
#[derive(Default)]
struct Found {
    queues: BTreeSet<String>,
    /// Operations, with their versions.
    names: IndexSet<(String, String)>,
    places: Vec<Place>,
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
    pub(super) async fn find_sent(&self, replay: &Replay) -> Result<ReplayPlan, MonitorError> {
        match replay {
            Replay::Ids { ids, node } => self.find_by_id(ids, node.as_deref()).await,
            Replay::Period(period) => self.find_in_period(period).await,
        }
    }

    async fn find_by_id(
        &self,
        ids: &[TransactionId],
        node: Option<&str>,
    ) -> Result<ReplayPlan, MonitorError> {
        let catalog = self.broker.catalog();
        if let Some(problem) = catalog.check_names(None, node) {
            return Err(MonitorError::NotFound(problem));
        }

        let mut found = Found::default();
        let mut contracts = Vec::new();
        for &id in ids {
            let sent = self.sent_as(id, node).await?;
            contracts.push(sent.contract.clone());
            found.add(sent);
        }

        let nodes: BTreeSet<_> = contracts.iter().map(|it| it.target.as_str()).collect();
        let Some(node) = nodes.first().filter(|_| nodes.len() == 1) else {
            let problem = format!(
                "A replay is for one node, and these went to {}.",
                list(&nodes)
            );
            return Err(nothing_replayed(&problem));
        };

        let mut plan = found.into_plan(&catalog, node, format!("to {node}, {CHOSEN_BY_ID}"))?;
        if self.leaves_out_newer(&contracts).await? {
            plan.summary.warnings.push(format!(
                "{node} was sent later messages of the same lane, so older data may replace newer."
            ));
        }
        let to_node = Filter {
            target: Some(node.to_string()),
            ..Filter::default()
        };
        plan.summary
            .warnings
            .extend(self.waiting_ahead(node, to_node).await?);
        Ok(plan)
    }

    /// The delivery that an id stands for.
    async fn sent_as(&self, id: TransactionId, node: Option<&str>) -> Result<Sent, MonitorError> {
        let item = self.item(id).await?;
        let message = self.message_of(&item).await?;
        let catalog = self.broker.catalog();

        let contracts = message.contracts.iter().map(|history| &history.item);
        let meant = contracts.filter(|it| item.kind == Kind::Instance || it.id == id);
        let to_nodes: Vec<_> = meant.filter(|it| goes_to_a_node(it, &catalog)).collect();
        if to_nodes.is_empty() {
            let problem =
                format!("{id} went along no routing to a node, and only that is replayed.");
            return Err(nothing_replayed(&problem));
        }

        let is_chosen = |contract: &&&Item| match node {
            Some(node) => contract.target == node,
            None => contract.id == id,
        };
        let Some(&contract) = to_nodes.iter().find(is_chosen) else {
            let nodes = list(to_nodes.iter().map(|contract| &contract.target));
            let problem = format!("Name a node that {id} went to: {nodes}.");
            return Err(nothing_replayed(&problem));
        };
        if contract.status != Status::Done {
            return Err(nothing_replayed(&format!(
                "{0} is {1}, and replay applies only to Done. See psigw monitor why {0}",
                contract.id,
                contract.status.label()
            )));
        }

        Ok(Sent {
            contract: contract.clone(),
            original: message.header.plan.replay_of.unwrap_or(contract.instance),
        })
    }

    /// Whether the newest delivery in one of their lanes is none of these contracts.
    async fn leaves_out_newer(&self, contracts: &[Item]) -> Result<bool, MonitorError> {
        let chosen: HashSet<_> = contracts
            .iter()
            .map(|it| (&it.queue, it.sequence))
            .collect();
        for contract in contracts {
            if let Some(newest) = self.overtaken_by(contract).await?
                && !chosen.contains(&(&contract.queue, newest))
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    async fn find_in_period(&self, period: &Period) -> Result<ReplayPlan, MonitorError> {
        let catalog = self.broker.catalog();
        let node = period.node.as_str();
        if let Some(problem) = catalog.check_names(period.operation.as_deref(), Some(node)) {
            return Err(MonitorError::NotFound(problem));
        }

        let mut found = Found::default();
        self.each_sent(period, |sent| {
            if goes_to_a_node(&sent.contract, &catalog) {
                found.add(sent);
            }
        })
        .await?;

        let subject = in_words(&Filter {
            since: Some(period.since),
            until: period.until,
            ..period.filter()
        });
        let mut plan = found.into_plan(&catalog, node, subject)?;
        if !plan.contracts.is_empty() {
            let warnings = &mut plan.summary.warnings;
            warnings.extend(self.waiting_ahead(node, period.filter()).await?);
            warnings.extend(self.sent_after(period).await?);
        }
        Ok(plan)
    }

    /// The archive comes last, so that a message that moves there meanwhile is not missed.
    async fn each_sent(
        &self,
        period: &Period,
        mut each: impl FnMut(Sent),
    ) -> Result<(), MonitorError> {
        let store = self.needed_store()?;
        for archived in [false, true] {
            let mut page = Filter {
                archived,
                oldest_first: true,
                limit: PAGE_CONTRACTS,
                ..period.filter()
            };
            loop {
                let sent = store.sent(page.clone(), period.since, period.until).await?;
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

    /// A warning of unfinished messages that match `filter`, and reach the node before the replay.
    async fn waiting_ahead(
        &self,
        node: &str,
        filter: Filter,
    ) -> Result<Option<String>, MonitorError> {
        let statuses = Status::ALL.iter().copied();
        let unfinished = Filter {
            kind: Some(Kind::Publication),
            statuses: statuses.filter(|it| !it.is_finished()).collect(),
            ..filter
        };

        let waiting = self.needed_store()?.total(unfinished).await?.count;
        Ok((waiting > 0).then(|| {
            format!(
                "{node} has unfinished messages ({waiting}). The replay goes out behind them, so \
                 older data may replace newer."
            )
        }))
    }

    /// A warning of deliveries after the period's end.
    async fn sent_after(&self, period: &Period) -> Result<Option<String>, MonitorError> {
        let Some(until) = period.until else {
            return Ok(None);
        };

        for archived in [false, true] {
            let any = Filter {
                archived,
                limit: 1,
                ..period.filter()
            };
            if !self
                .needed_store()?
                .sent(any, until, None)
                .await?
                .is_empty()
            {
                return Ok(Some(format!(
                    "{} was sent more after this period, so older data may replace newer. To end \
                     with the newest, leave the period's end out.",
                    period.node
                )));
            }
        }
        Ok(None)
    }
}

impl Found {
    fn add(&mut self, Sent { contract, original }: Sent) {
        let (name, _) = self
            .names
            .insert_full((contract.operation, contract.version));
        self.queues.insert(contract.queue);
        self.places.push(Place {
            created: contract.created,
            sequence: contract.sequence,
            id: contract.id,
            original,
            name,
        });
    }

    /// Fails if today's config could not deliver one of them.
    fn into_plan(
        mut self,
        catalog: &Catalog,
        node: &str,
        subject: String,
    ) -> Result<ReplayPlan, MonitorError> {
        // A message that was replayed before is still one message.
        let mut seen = HashSet::new();
        self.places.sort();
        self.places.retain(|place| seen.insert(place.original));

        let mut operations = BTreeMap::new();
        for (index, (operation, version)) in self.names.iter().enumerate() {
            let name = OperationName::new(operation, version);
            let routing = catalog.routing_to(node, name, RoutingType::OutboundAsync);
            routing.map_err(|refusal| nothing_replayed(&refusal.explanation))?;

            let count = self
                .places
                .iter()
                .filter(|place| place.name == index)
                .count();
            operations.insert(name.to_string(), count);
        }

        Ok(ReplayPlan {
            subject,
            queues: self.queues,
            contracts: self.places.iter().map(|place| place.id).collect(),
            summary: Replayed {
                node: node.into(),
                count: self.places.len(),
                operations,
                ..Replayed::default()
            },
        })
    }
}

impl Period {
    /// All but the times.
    fn filter(&self) -> Filter {
        Filter {
            target: Some(self.node.clone()),
            operation: self.operation.clone(),
            version: self.version.clone(),
            ..Filter::default()
        }
    }
}

/// An asynchronous reply does not count: it answers one request, and is not sent twice.
fn goes_to_a_node(contract: &Item, catalog: &Catalog) -> bool {
    matches!(contract.destination(catalog), Some(Destination::Node(_)))
}

fn nothing_replayed(problem: &str) -> MonitorError {
    MonitorError::Refused(format!("nothing was replayed. {problem}"))
}
