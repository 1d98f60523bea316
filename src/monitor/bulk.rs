//! An action on all the items that a filter matches.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use super::actions::{BATCH_ITEMS, OrderCheck, Skipped, allows, scope_of, verb_in_place_of};
use super::choice::{MAX_LISTED_ITEMS, in_words, why_skipped};
use super::plans::Plan;
use super::{Acted, Monitor, MonitorError};
use crate::model::{Action, Kind, Status, TransactionId};
use crate::store::{Bulk, Change, Filter, IN_PROGRESS, Item, Store};

const PAGE_ITEMS: usize = 2000;

/// How long after an attempt's timeout its result may take to be stored.
const RECORDING_TIME: Duration = Duration::from_secs(2);
const MAX_WAIT: Duration = Duration::from_secs(60);
const POLL_INTERVAL: Duration = Duration::from_millis(25);

/// The items that a filter matched at one time.
pub(super) struct BulkPlan {
    pub action: Action,
    /// The filter, in words.
    subject: String,
    /// The statuses that the filter asks for, and that allow the action.
    wanted: Vec<Status>,
    /// Oldest first. Some may be with a worker.
    items: Vec<(Kind, TransactionId)>,
}

/// One bulk action, while it is planned or carried out.
struct BulkAction<'a> {
    monitor: &'a Monitor,
    store: &'a Store,
    plan: BulkPlan,
    /// Items that a worker has, and may give back in a wanted status.
    in_flight: Vec<Item>,
    skipped: BTreeMap<Status, usize>,
    order: OrderCheck,
    acted: Acted,
}

impl Monitor {
    /// Acts on all that match and allow the action, oldest first, up to those that exist now.
    ///
    /// A node that is down always has a few contracts out as probes. So an action on what waits
    /// also waits for the attempts in progress, and takes the items that they give back.
    pub async fn act_on_all(
        &self,
        filter: Filter,
        action: Action,
        by: String,
    ) -> Result<Acted, MonitorError> {
        let planned = self.find_matching(filter, action).await?;
        let mut bulk = BulkAction::new(self, planned.plan)?;
        bulk.skipped = planned.skipped;
        bulk.carry_out(by).await
    }

    /// What [`Self::act_on_all`] would do.
    pub async fn plan_on_all(&self, filter: Filter, action: Action) -> Result<Acted, MonitorError> {
        let mut planned = self.find_matching(filter, action).await?;
        planned.acted.in_flight = std::mem::take(&mut planned.in_flight).len();

        let mut acted = planned.report();
        acted.plan = Some(self.plans.keep(Plan::ByFilter(planned.plan)));
        Ok(acted)
    }

    pub(super) async fn act_as_planned(
        &self,
        plan: BulkPlan,
        by: String,
    ) -> Result<Acted, MonitorError> {
        BulkAction::new(self, plan)?.carry_out(by).await
    }

    async fn find_matching(
        &self,
        filter: Filter,
        action: Action,
    ) -> Result<BulkAction<'_>, MonitorError> {
        let wanted = wanted_statuses(&filter, action);
        if wanted.is_empty() {
            let advice = filter.statuses.iter().map(|it| advice_for(*it, action));
            return Err(MonitorError::Refused(
                scope_of(action) + &String::from_iter(advice),
            ));
        }
        self.check_names(&filter).await?;

        let plan = BulkPlan {
            action,
            subject: in_words(&filter),
            wanted,
            items: Vec::new(),
        };
        let filter = Filter {
            after: None,
            oldest_first: true,
            archived: false,
            ..filter
        };
        let mut bulk = BulkAction::new(self, plan)?;
        bulk.count_other_statuses(&filter).await?;
        bulk.collect(filter).await?;
        Ok(bulk)
    }

    /// The id of the newest live item.
    pub async fn newest_id(&self) -> Result<Option<TransactionId>, MonitorError> {
        let only_newest = Filter {
            limit: 1,
            ..Filter::default()
        };
        let newest = self.needed_store()?.list(only_newest).await?.pop();
        Ok(newest.map(|item| item.id))
    }
}

impl<'a> BulkAction<'a> {
    fn new(monitor: &'a Monitor, plan: BulkPlan) -> Result<Self, MonitorError> {
        Ok(Self {
            monitor,
            store: monitor.needed_store()?,
            plan,
            in_flight: Vec::new(),
            skipped: BTreeMap::new(),
            order: OrderCheck::default(),
            acted: Acted::default(),
        })
    }

    /// An item that is being tried needs no "try now".
    fn waits_for_attempts(&self) -> bool {
        self.plan.action != Action::Retry && allows(Status::Retry, self.plan.action)
    }

    /// The statuses of the items that it changes, or waits for.
    fn swept_statuses(&self) -> Vec<Status> {
        let mut statuses = self.plan.wanted.clone();
        if statuses.contains(&Status::Retry) && self.waits_for_attempts() {
            statuses.extend(IN_PROGRESS);
        }
        statuses
    }

    async fn count_other_statuses(&mut self, filter: &Filter) -> Result<(), MonitorError> {
        let swept = self.swept_statuses();
        for &status in Status::ALL {
            let asked = &filter.statuses;
            if swept.contains(&status) || !(asked.is_empty() || asked.contains(&status)) {
                continue;
            }

            let filter = Filter {
                statuses: vec![status],
                limit: MAX_LISTED_ITEMS,
                ..filter.clone()
            };
            let count = self.store.list(filter).await?.len();
            if count > 0 {
                self.skipped.insert(status, count);
            }
        }
        Ok(())
    }

    /// Fills the plan, and counts what it would change.
    async fn collect(&mut self, filter: Filter) -> Result<(), MonitorError> {
        let mut page = Filter {
            statuses: self.swept_statuses(),
            through: filter.through.or(self.monitor.newest_id().await?),
            limit: PAGE_ITEMS,
            ..filter
        };
        loop {
            let items = self.store.list(page.clone()).await?;
            let Some(last) = items.last() else {
                let in_flight = self.in_flight.iter();
                self.plan
                    .items
                    .extend(in_flight.map(|item| (item.kind, item.id)));
                self.plan.items.sort_by_key(|(_, id)| *id);
                return Ok(());
            };
            page.after = Some(last.id);

            for item in self.those_ready(items).await? {
                let status = item.status.after(self.plan.action);
                self.acted.add(&item, status.unwrap_or(item.status));
                self.plan.items.push((item.kind, item.id));
            }
            self.acted.changed.truncate(MAX_LISTED_ITEMS);
        }
    }

    async fn carry_out(mut self, by: String) -> Result<Acted, MonitorError> {
        let change = Change {
            action: self.plan.action,
            by,
            bulk: Some(Bulk::new(self.plan.subject.clone())),
        };
        for batch in std::mem::take(&mut self.plan.items).chunks(BATCH_ITEMS) {
            self.act_on(batch.to_vec(), &change).await?;
        }

        let timeout = self
            .monitor
            .broker
            .snapshot()
            .config
            .settings
            .delivery
            .timeout;
        let deadline = Instant::now() + (timeout.0 + RECORDING_TIME).min(MAX_WAIT);
        while !self.in_flight.is_empty() && Instant::now() < deadline {
            tokio::time::sleep(POLL_INTERVAL).await;
            let items = self.in_flight.drain(..).map(|item| (item.kind, item.id));
            let items = items.collect();
            self.act_on(items, &change).await?;
        }
        Ok(self.report())
    }

    async fn act_on(
        &mut self,
        items: Vec<(Kind, TransactionId)>,
        change: &Change,
    ) -> Result<(), MonitorError> {
        let items = self.store.reread(items).await?;
        let ready = self.those_ready(items).await?;

        // A worker may have claimed some since they were read.
        for item in self.monitor.apply(ready, change, &mut self.acted).await? {
            self.set_aside(item);
        }
        self.acted.changed.truncate(MAX_LISTED_ITEMS);
        Ok(())
    }

    /// Sets the others aside.
    async fn those_ready(&mut self, items: Vec<Item>) -> Result<Vec<Item>, MonitorError> {
        let mut ready = Vec::new();
        for item in items {
            if self.plan.wanted.contains(&item.status) && !self.would_send_a_part(&item).await? {
                ready.push(item);
            } else {
                self.set_aside(item);
            }
        }

        self.order
            .add(self.monitor, &ready, self.plan.action)
            .await?;
        Ok(ready)
    }

    /// Only a release by id sends a message that lacks segments.
    async fn would_send_a_part(&self, item: &Item) -> Result<bool, MonitorError> {
        if self.plan.action != Action::Release || item.kind != Kind::Instance {
            return Ok(false);
        }
        Ok(!self.monitor.message_of(item).await?.is_whole())
    }

    fn set_aside(&mut self, item: Item) {
        if IN_PROGRESS.contains(&item.status) && self.waits_for_attempts() {
            self.in_flight.push(item);
        } else {
            *self.skipped.entry(item.status).or_default() += 1;
        }
    }

    fn report(&mut self) -> Acted {
        let action = self.plan.action;
        let mut acted = std::mem::take(&mut self.acted);
        acted.warnings.extend(self.order.warning());

        for item in &self.in_flight {
            let explanation = format!(
                "{} is still {}. When that attempt has ended, {action} it again",
                item.id,
                item.status.label()
            );
            acted.refuse(item.id, explanation);
        }

        for (&status, &count) in &self.skipped {
            let count = count.min(MAX_LISTED_ITEMS);
            let mut explanation = why_skipped(count, status, action);
            if acted.count == 0 {
                explanation += &advice_for(status, action);
            }
            acted.skipped.push(Skipped {
                status,
                count,
                explanation,
            });
        }
        acted
    }
}

/// A sentence to follow a refusal, with the verb that was probably meant. Empty with none.
fn advice_for(status: Status, action: Action) -> String {
    match verb_in_place_of(action, status) {
        Some(verb) => format!(". For {} there is {verb}", status.label()),
        None => String::new(),
    }
}

fn wanted_statuses(filter: &Filter, action: Action) -> Vec<Status> {
    let is_asked_for = |status: &Status| match filter.statuses.as_slice() {
        // What somebody cancelled runs again only if the filter names that status.
        [] => *status != Status::Cancelled,
        asked => asked.contains(status),
    };
    let statuses = Status::ALL.iter().copied();
    statuses
        .filter(|status| allows(*status, action) && is_asked_for(status))
        .collect()
}
