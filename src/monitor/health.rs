//! What needs a person, the oldest blocker first.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;

use super::finding::{is_in_outage, pause_in_words};
use super::{Finding, Monitor};
use crate::model::{Kind, Status};
use crate::store::{Count, Filter, ItemHistory, Message, Overview, Store, StoreError};

/// So many of the oldest blocked items are listed, and so many of the newest, so that old failures
/// hide no new one. The counts give the whole number.
const BLOCKERS_AT_EACH_END: usize = 25;
/// Missing segments are taken to be on their way for this long.
pub(super) const SEGMENT_GRACE: Duration = Duration::from_secs(60);

/// The items that may need a person. Each group is read up to its own limit, so that a crowd in
/// one hides nothing of another.
const BLOCKER_GROUPS: [(Option<Kind>, &[Status]); 3] = [
    (None, &[Status::Error, Status::Timeout, Status::Edited]),
    (None, &[Status::Hold]),
    (Some(Kind::Subscription), &[Status::Retry]),
];

/// The state of a gateway. With no problems, nothing needs a person.
pub struct Health {
    pub local_node: String,
    pub store: String,
    pub problems: Vec<Finding>,
    /// What holds up deliveries or soon will, and needs nobody yet.
    pub notices: Vec<Finding>,
    /// Empty with no store, or while it is away.
    pub overview: Overview,
    pub is_store_away: bool,
}

impl Monitor {
    pub async fn health(&self) -> Health {
        let mut troubles = self.delivery_troubles();
        let mut overview = None;
        let mut held_up = Vec::new();
        if let Some(store) = self.readable_store() {
            match examine(store).await {
                Ok((read, findings)) => (overview, held_up) = (Some(read), findings),
                Err(_) if !troubles.is_empty() => {}
                Err(error) => troubles.push(store_trouble(&error.to_string())),
            }
        }

        let is_store_away = overview.is_none() && self.broker.store().is_some();
        let overview = overview.unwrap_or_default();

        let mut problems: Vec<Finding> = troubles.into_iter().map(Finding::new).collect();
        problems.extend(self.reload_problem());
        for sentences in [&self.webhook_failures, &self.source_troubles] {
            problems.extend(sentences.lock().iter().cloned().map(Finding::new));
        }
        problems.extend(held_up);
        problems.extend(self.backlog_problems(&overview).await);
        Health {
            local_node: self.broker.catalog().local_node().into(),
            store: self.store_name(),
            notices: self.notices(&overview, &problems).await,
            problems,
            overview,
            is_store_away,
        }
    }

    /// How many live items have each kind and status. `None` with no store, or while it is away.
    pub async fn item_counts(&self) -> Option<BTreeMap<(Kind, Status), i64>> {
        let overview = self.readable_store()?.overview().await.ok()?;

        let mut totals = BTreeMap::new();
        for &kind in Kind::ALL {
            totals.extend(Status::ALL.iter().map(|&status| ((kind, status), 0)));
        }
        for count in overview.counts {
            *totals.entry((count.kind, count.status)).or_default() += count.count;
        }
        Some(totals)
    }

    /// What keeps this gateway itself from delivering, in sentences.
    pub(super) fn delivery_troubles(&self) -> Vec<String> {
        let mut troubles = Vec::new();
        if let Some(cause) = self.dispatcher.failure() {
            troubles.push(format!(
                "The dispatcher failed, and nothing is delivered until it has started again: \
                 {cause}."
            ));
        }
        troubles.extend(self.dispatcher.setback());
        if let Some(cause) = self.broker.store().and_then(Store::last_error) {
            troubles.push(store_trouble(&cause));
        }
        troubles
    }

    /// A server that is away would keep the answer waiting. A full disk can still be read.
    pub(super) fn readable_store(&self) -> Option<&Store> {
        let store = self.broker.store()?;
        let is_away = store.is_shared() && store.last_error().is_some();
        (!is_away).then_some(store)
    }
}

pub(super) fn store_trouble(cause: &str) -> String {
    format!(
        "The store cannot be written: {cause}. Asynchronous senders get busy, and all resumes by \
         itself when it is back."
    )
}

/// Returns the store's overview, and what holds its items up.
async fn examine(store: &Store) -> Result<(Overview, Vec<Finding>), StoreError> {
    let overview = store.overview().await?;
    let mut problems = blockers(store, &overview.counts).await?;
    problems.extend(pauses_with_backlog(&overview));
    problems.extend(outages(&overview));
    Ok((overview, problems))
}

async fn blockers(store: &Store, counts: &[Count]) -> Result<Vec<Finding>, StoreError> {
    let mut findings = Vec::new();
    for (kind, statuses) in BLOCKER_GROUPS {
        if !counts.iter().any(|count| statuses.contains(&count.status)) {
            continue;
        }

        let filter = Filter {
            kind,
            statuses: statuses.into(),
            limit: BLOCKERS_AT_EACH_END,
            ..Filter::default()
        };
        let mut items = store.list(filter.clone()).await?;
        if let Some(last) = items.get(BLOCKERS_AT_EACH_END - 1).map(|item| item.id) {
            let oldest = store
                .list(Filter {
                    oldest_first: true,
                    ..filter
                })
                .await?;
            items.extend(oldest.into_iter().filter(|item| item.id < last));
        }

        for item in items {
            let Some(message) = store.message(&item).await? else {
                continue;
            };
            let history = message.history_of(item.id);
            if !mends_itself(history, &message) {
                findings.push(Finding::from_record(history, &message));
            }
        }
    }

    // Ids are in the order of time.
    findings.sort_by_key(|finding| finding.item.as_ref().map(|item| item.id));
    if findings.len() > 2 * BLOCKERS_AT_EACH_END {
        findings.drain(BLOCKERS_AT_EACH_END..findings.len() - BLOCKERS_AT_EACH_END);
    }
    Ok(findings)
}

fn mends_itself(history: &ItemHistory, message: &Message) -> bool {
    let item = &history.item;
    match item.status {
        Status::Hold => !message.is_whole() && item.created + SEGMENT_GRACE > Timestamp::now(),
        Status::Retry => !is_in_outage(history),
        // It has moved on since it was listed.
        status => !status.is_blocked(),
    }
}

fn pauses_with_backlog(overview: &Overview) -> Vec<Finding> {
    let mut findings = Vec::new();
    for pause in &overview.pauses {
        let is_stopped = |count: &Count| pause.stops(count.kind, &count.queue, &count.target);
        let waiting = count_waiting(&overview.counts, is_stopped);
        if waiting == 0 {
            continue;
        }

        let explanation = format!("{} because {}.", items_wait(waiting), pause_in_words(pause));
        findings.push(Finding::about_pause(pause, explanation));
    }
    findings
}

fn outages(overview: &Overview) -> Vec<Finding> {
    let mut findings = Vec::new();
    for node in &overview.nodes_down {
        let is_for_node = |count: &Count| count.kind == Kind::Publication && count.target == *node;
        // Its only contract may be out as a probe.
        let waiting = count_waiting(&overview.counts, is_for_node).max(1);

        let explanation = format!(
            "{} because the node {node} is down. Delivery resumes by itself when it is back.",
            items_wait(waiting)
        );
        findings.push(Finding::about_target(
            Kind::Publication,
            node.clone(),
            explanation,
        ));
    }
    findings
}

fn count_waiting(counts: &[Count], is_meant: impl Fn(&Count) -> bool) -> i64 {
    counts
        .iter()
        .filter(|count| matches!(count.status, Status::New | Status::Retry) && is_meant(count))
        .map(|count| count.count)
        .sum()
}

fn items_wait(count: i64) -> String {
    match count {
        1 => "1 item waits".into(),
        _ => format!("{count} items wait"),
    }
}
