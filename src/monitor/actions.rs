//! Actions on items by their ids, and what all actions share.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};

use super::choice::CHOSEN_BY_ID;
use super::finding::is_in_outage;
use super::plans::{Plan, plan_of_another_action};
use super::{Monitor, MonitorError};
use crate::model::{Action, Kind, Status, TransactionId, list};
use crate::store::{Bulk, Change, Item};

/// How many items one commit changes.
pub(super) const BATCH_ITEMS: usize = 250;

/// What became of an action, or in a dry run what would.
#[derive(Default, Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Acted {
    /// How many items were changed.
    pub count: usize,
    /// By filter, only the first 1000.
    pub changed: Vec<Changed>,
    pub refused: Vec<Refused>,
    /// By filter: the items that match, but were left because of their status.
    #[serde(default)]
    pub skipped: Vec<Skipped>,
    /// How many of `count` are contracts for each node or handler.
    #[serde(default)]
    pub targets: BTreeMap<String, usize>,
    /// What may not be meant, such as a delivery out of order.
    #[serde(default)]
    pub warnings: Vec<String>,
    /// In a dry run: items that are being delivered, and are taken too if that attempt fails.
    #[serde(default)]
    pub in_flight: usize,
    /// From a dry run. Send it back within 15 minutes to act on just the items that were counted.
    #[serde(default)]
    pub plan: Option<TransactionId>,
}

/// An item, and the status that the action gave it.
#[derive(Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Changed {
    pub id: TransactionId,
    pub status: Status,
}

/// An item that should have been changed, and why it was not.
#[derive(Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Refused {
    pub id: TransactionId,
    pub explanation: String,
}

/// The items of one status that an action left alone.
#[derive(Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Skipped {
    pub status: Status,
    /// Counting stops at 1000.
    pub count: usize,
    pub explanation: String,
}

/// Counts the cancelled items that later ones of their lanes have passed.
#[derive(Default)]
pub(super) struct OrderCheck {
    /// By kind, target, queue and lane: the sequence number of the newest item that is Done.
    newest_done: HashMap<(Kind, String, String, String), Option<i64>>,
    overtaken: usize,
}

impl Acted {
    pub(super) fn refuse(&mut self, id: TransactionId, explanation: String) {
        self.refused.push(Refused { id, explanation });
    }

    pub(super) fn add(&mut self, item: &Item, status: Status) {
        let id = item.id;
        self.count += 1;
        self.changed.push(Changed { id, status });
        if item.kind != Kind::Instance {
            *self.targets.entry(item.target.clone()).or_default() += 1;
        }
    }
}

impl OrderCheck {
    /// Within a lane, `items` come oldest first.
    pub async fn add(
        &mut self,
        monitor: &Monitor,
        items: &[Item],
        action: Action,
    ) -> Result<(), MonitorError> {
        let is_revived =
            |item: &&Item| action == Action::Resubmit && item.status == Status::Cancelled;
        for item in items.iter().filter(is_revived) {
            let lane = (
                item.kind,
                item.target.clone(),
                item.queue.clone(),
                item.lane.clone(),
            );
            let newest = match self.newest_done.get(&lane) {
                Some(known) => *known,
                None => monitor.overtaken_by(item).await?,
            };
            self.newest_done.insert(lane, newest);
            self.overtaken += usize::from(newest > Some(item.sequence));
        }
        Ok(())
    }

    pub fn warning(&self) -> Option<String> {
        let subject = match self.overtaken {
            0 => return None,
            1 => "1 item is out of order: later ones of its lane".into(),
            count => format!("{count} items are out of order: later ones of their lanes"),
        };
        Some(format!(
            "{subject} were delivered already, so older data may replace newer at the target."
        ))
    }
}

impl Monitor {
    /// Acts on each id by itself: one that is refused does not stop the others.
    pub async fn act(
        &self,
        ids: &[TransactionId],
        action: Action,
        by: String,
    ) -> Result<Acted, MonitorError> {
        let (items, mut acted) = self.examine_ids(ids, action).await?;
        let bulk = (items.len() > 1).then(|| Bulk::new(CHOSEN_BY_ID.into()));
        let change = Change { action, by, bulk };

        for batch in items.chunks(BATCH_ITEMS) {
            for item in self.apply(batch.to_vec(), &change, &mut acted).await? {
                acted.refuse(item.id, self.why_not(&item, action).await);
            }
        }
        Ok(acted)
    }

    /// What [`Self::act`] would do.
    pub async fn plan(&self, ids: &[TransactionId], action: Action) -> Result<Acted, MonitorError> {
        let (items, mut acted) = self.examine_ids(ids, action).await?;
        for item in &items {
            acted.add(item, item.status.after(action).unwrap_or(item.status));
        }

        let ids = items.iter().map(|item| item.id).collect();
        acted.plan = Some(self.plans.keep(Plan::ById(action, ids)));
        Ok(acted)
    }

    /// Does what a dry run of `action` has counted.
    pub async fn carry_out(
        &self,
        plan: TransactionId,
        action: Action,
        by: String,
    ) -> Result<Acted, MonitorError> {
        match self.plans.take(plan)? {
            Plan::ById(planned, ids) if planned == action => self.act(&ids, action, by).await,
            Plan::ByFilter(plan) if plan.action == action => self.act_as_planned(plan, by).await,
            _ => Err(plan_of_another_action()),
        }
    }

    /// Changes items in one commit. Returns those that did not allow it, with their status now.
    pub(super) async fn apply(
        &self,
        items: Vec<Item>,
        change: &Change,
        acted: &mut Acted,
    ) -> Result<Vec<Item>, MonitorError> {
        if items.is_empty() {
            return Ok(items);
        }
        let store = self.needed_store()?;
        let results = store.change(items.clone(), change.clone()).await?;
        if change.action == Action::Retry {
            self.probe_targets_that_are_down(&items).await?;
        }

        let mut unchanged = Vec::new();
        for (item, result) in items.into_iter().zip(results) {
            match result {
                Ok(status) => acted.add(&item, status),
                Err(status) => unchanged.push(Item { status, ..item }),
            }
        }
        Ok(unchanged)
    }

    /// The sequence number of the newest item that is Done in an ordered lane, if it is a later one.
    pub(super) async fn overtaken_by(&self, item: &Item) -> Result<Option<i64>, MonitorError> {
        if !self.broker.catalog().queue(&item.queue).ordered {
            return Ok(None);
        }
        Ok(self.needed_store()?.overtaken_by(item).await?)
    }

    /// All lanes of a target that is down wait for one probe, whenever each of them is due.
    async fn probe_targets_that_are_down(&self, items: &[Item]) -> Result<(), MonitorError> {
        let one_for_each: HashMap<_, _> = items.iter().map(|it| (it.target_id(), it)).collect();
        for (target, item) in one_for_each {
            if let Some(message) = self.needed_store()?.message(item).await?
                && is_in_outage(message.history_of(item.id))
            {
                self.dispatcher.retry_now(target);
            }
        }
        Ok(())
    }

    /// The items that allow the action, beside the refusals of the others and any warning.
    async fn examine_ids(
        &self,
        ids: &[TransactionId],
        action: Action,
    ) -> Result<(Vec<Item>, Acted), MonitorError> {
        let mut acted = Acted::default();
        let mut items = Vec::new();
        for item in self.live_items(ids, action, &mut acted).await? {
            if allows(item.status, action) {
                items.push(item);
            } else {
                acted.refuse(item.id, self.why_not(&item, action).await);
            }
        }

        let mut oldest_first = items.clone();
        oldest_first.sort_by_key(|item| item.sequence);
        let mut order = OrderCheck::default();
        order.add(self, &oldest_first, action).await?;
        acted.warnings.extend(order.warning());
        Ok((items, acted))
    }

    /// Looks the ids up, and refuses those that are unknown or archived.
    async fn live_items(
        &self,
        ids: &[TransactionId],
        action: Action,
        acted: &mut Acted,
    ) -> Result<Vec<Item>, MonitorError> {
        let mut items = Vec::new();
        for &id in ids {
            match self.item(id).await {
                Ok(item) if item.archived => {
                    let advice = advice_for(&item, action);
                    acted.refuse(id, format!("{id} is archived, and stays as it is{advice}"));
                }
                Ok(item) => items.push(item),
                Err(MonitorError::NotFound(explanation)) => acted.refuse(id, explanation),
                Err(error) => return Err(error),
            }
        }
        Ok(items)
    }

    pub(super) async fn why_not(&self, item: &Item, action: Action) -> String {
        let status = item.status.label();
        let explanation = format!("{} is {status}, and {}", item.id, scope_of(action));

        if item.kind == Kind::Instance
            && let Ok(message) = self.message_of(item).await
        {
            let contracts = message.contracts.iter().map(|history| &history.item);
            let meant = contracts
                .filter(|contract| allows(contract.status, action))
                .map(|contract| format!("{} ({})", contract.id, contract.target));
            let meant = list(meant);
            if !meant.is_empty() {
                return format!(
                    "{explanation}. It is an instance: you may mean its contract {meant}"
                );
            }
        }
        explanation + &advice_for(item, action)
    }
}

pub(super) fn allows(status: Status, action: Action) -> bool {
    status.after(action).is_some()
}

/// Such as "hold applies only to New, Retry".
pub(super) fn scope_of(action: Action) -> String {
    let statuses = Status::ALL.iter().filter(|status| allows(**status, action));
    let labels = list(statuses.map(|status| status.label()));
    format!("{action} applies only to {labels}")
}

/// The verb for somebody who wants an item of this status to run, and has picked the wrong one.
pub(super) fn verb_in_place_of(action: Action, status: Status) -> Option<&'static str> {
    const RUNNING: [Action; 3] = [Action::Resubmit, Action::Retry, Action::Release];
    if !RUNNING.contains(&action) || allows(status, action) {
        return None;
    }

    match status {
        Status::Done => (action != Action::Release).then_some("replay"),
        _ => RUNNING
            .into_iter()
            .find(|other| allows(status, *other))
            .map(Action::word),
    }
}

/// A sentence to follow a refusal, with the command that was probably meant. Empty with none.
fn advice_for(item: &Item, action: Action) -> String {
    let Some(verb) = verb_in_place_of(action, item.status) else {
        return String::new();
    };

    let command = format!("psigw monitor {verb} {}", item.id);
    match (item.status, item.kind) {
        (Status::Done, Kind::Instance) => format!(". To send it again: {command} --node NODE"),
        (Status::Done, Kind::Publication) => format!(". To send it again: {command}"),
        (Status::Done, Kind::Subscription) => String::new(),
        _ if item.archived => String::new(),
        _ => format!(". To run it: {command}"),
    }
}
