//! An action on all the items that a filter matches.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use super::actions::{BATCH_ITEMS, Skipped, allows, scope_of};
use super::{Acted, Monitor, MonitorError};
use crate::model::{Action, Kind, Status, list};
use crate::store::{Change, Filter, Item, Store};

/// So many of the changed items are listed, and so many of each skipped status are counted.
const MAX_LISTED_ITEMS: usize = 1000;

/// The statuses of an item that a worker has claimed.
const IN_FLIGHT: [Status; 2] = [Status::Started, Status::Working];
/// How long after an attempt's timeout its result may take to be stored.
const RECORDING_TIME: Duration = Duration::from_secs(2);
const MAX_WAIT: Duration = Duration::from_secs(60);
const POLL_INTERVAL: Duration = Duration::from_millis(25);

/// One bulk action, while it runs.
struct BulkAction<'a> {
    monitor: &'a Monitor,
    store: &'a Store,
    filter: Filter,
    change: Change,
    /// The statuses that the filter asks for, and that allow the action.
    wanted: Vec<Status>,
    /// Items that a worker has, and may give back in a wanted status.
    in_flight: Vec<Item>,
    skipped: BTreeMap<Status, usize>,
    acted: Acted,
}

impl Monitor {
    /// Acts on all that match and allow the action, oldest first, up to those that exist now.
    ///
    /// A node that is down always has a few contracts out as probes. So an action on what waits
    /// also waits for the attempts in progress, and takes the items that they give back.
    pub async fn act_on_all(&self, filter: Filter, change: Change) -> Result<Acted, MonitorError> {
        let wanted = wanted_statuses(&filter, change.action);
        if wanted.is_empty() {
            return Err(MonitorError::Refused(scope_of(change.action)));
        }
        self.check_names(&filter).await?;

        let mut bulk = BulkAction {
            monitor: self,
            store: self.needed_store()?,
            filter: Filter {
                after: None,
                oldest_first: true,
                archived: false,
                ..filter
            },
            change,
            wanted,
            in_flight: Vec::new(),
            skipped: BTreeMap::new(),
            acted: Acted::default(),
        };
        bulk.count_other_statuses().await?;
        bulk.sweep().await?;
        bulk.wait_for_attempts().await?;
        Ok(bulk.finish())
    }

    /// A misspelt name must not look like a job done. One that only the store still knows is good.
    async fn check_names(&self, filter: &Filter) -> Result<(), MonitorError> {
        let counts = self.needed_store()?.overview().await?.counts;
        let snapshot = self.broker.snapshot();
        let catalog = &snapshot.config.catalog;

        let mut operation = filter.operation.as_deref();
        let mut node = filter.node.as_deref();
        let mut queues = BTreeSet::from_iter(catalog.queue_names());
        for count in &counts {
            operation.take_if(|name| *name == count.operation);
            node.take_if(|name| *name == count.sender || *name == count.target);
            queues.insert(&count.queue);
        }

        if let Some(problem) = catalog.check_names(operation, node) {
            return Err(MonitorError::NotFound(problem));
        }
        if let Some(queue) = filter.queue.as_deref()
            && !queues.contains(queue)
        {
            let problem = format!("there is no queue {queue}. There are: {}.", list(&queues));
            return Err(MonitorError::NotFound(problem));
        }
        Ok(())
    }
}

impl BulkAction<'_> {
    /// The statuses of the items that it changes, or waits for.
    fn swept_statuses(&self) -> Vec<Status> {
        let mut statuses = self.wanted.clone();
        if self.wanted.contains(&Status::Retry) {
            statuses.extend(IN_FLIGHT);
        }
        statuses
    }

    /// Runs before anything is changed, so that what the action changes is not counted.
    async fn count_other_statuses(&mut self) -> Result<(), MonitorError> {
        let swept = self.swept_statuses();
        for &status in Status::ALL {
            let asked = &self.filter.statuses;
            if swept.contains(&status) || !(asked.is_empty() || asked.contains(&status)) {
                continue;
            }

            let filter = Filter {
                statuses: vec![status],
                limit: MAX_LISTED_ITEMS,
                ..self.filter.clone()
            };
            let count = self.store.list(filter).await?.len();
            if count > 0 {
                self.skipped.insert(status, count);
            }
        }
        Ok(())
    }

    async fn sweep(&mut self) -> Result<(), MonitorError> {
        let only_newest = Filter {
            limit: 1,
            ..Filter::default()
        };
        let newest = self
            .store
            .list(only_newest)
            .await?
            .pop()
            .map(|item| item.id);

        let mut page = Filter {
            statuses: self.swept_statuses(),
            limit: BATCH_ITEMS,
            ..self.filter.clone()
        };
        loop {
            let mut items = self.store.list(page.clone()).await?;
            items.retain(|item| Some(item.id) <= newest);
            let Some(last) = items.last() else {
                return Ok(());
            };
            page.after = Some(last.id);
            self.act_on(items).await?;
        }
    }

    async fn wait_for_attempts(&mut self) -> Result<(), MonitorError> {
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

            let mut items = Vec::new();
            for item in std::mem::take(&mut self.in_flight) {
                items.extend(self.store.find(item.id).await?);
            }
            self.act_on(items).await?;
        }
        Ok(())
    }

    async fn act_on(&mut self, items: Vec<Item>) -> Result<(), MonitorError> {
        let mut ready = Vec::new();
        for item in items {
            if self.wanted.contains(&item.status) && !self.would_send_a_part(&item).await? {
                ready.push(item);
            } else {
                self.set_aside(item);
            }
        }

        // A worker may have claimed some since they were read.
        let unchanged = self.monitor.apply(ready, &self.change, &mut self.acted);
        for item in unchanged.await? {
            self.set_aside(item);
        }
        self.acted.changed.truncate(MAX_LISTED_ITEMS);
        Ok(())
    }

    /// Only a release by id sends a message that lacks segments.
    async fn would_send_a_part(&self, item: &Item) -> Result<bool, MonitorError> {
        if self.change.action != Action::Release || item.kind != Kind::Instance {
            return Ok(false);
        }
        Ok(!self.monitor.message_of(item).await?.is_whole())
    }

    fn set_aside(&mut self, item: Item) {
        if IN_FLIGHT.contains(&item.status) && allows(Status::Retry, self.change.action) {
            self.in_flight.push(item);
        } else {
            *self.skipped.entry(item.status).or_default() += 1;
        }
    }

    fn finish(mut self) -> Acted {
        let action = self.change.action;
        for item in self.in_flight {
            let explanation = format!(
                "{} is still {}. When that attempt has ended, {action} it again",
                item.id,
                item.status.label()
            );
            self.acted.refuse(item.id, explanation);
        }

        for (status, count) in self.skipped {
            let count = count.min(MAX_LISTED_ITEMS);
            self.acted.skipped.push(Skipped {
                status,
                count,
                explanation: why_skipped(count, status, action),
            });
        }
        self.acted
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

/// Such as "1 is Done, and cannot be resubmitted".
fn why_skipped(count: usize, status: Status, action: Action) -> String {
    let subject = match count {
        1 => "1 is".into(),
        MAX_LISTED_ITEMS => format!("{count} or more are"),
        _ => format!("{count} are"),
    };
    let done = match action {
        Action::Resubmit => "resubmitted",
        Action::Cancel => "cancelled",
        Action::Hold => "held",
        Action::Release => "released",
        Action::Edit => "edited",
    };

    let label = status.label();
    match (status, action) {
        (Status::Cancelled, Action::Cancel) | (Status::Hold, Action::Hold) => {
            format!("{subject} {done} already")
        }
        (Status::Hold, Action::Release) => {
            format!("{subject} on Hold for missing segments, and can be released only by id")
        }
        _ if allows(status, action) => {
            format!("{subject} {label}, and can be {done} only by id or with --status {label}")
        }
        _ => format!("{subject} {label}, and cannot be {done}"),
    }
}
