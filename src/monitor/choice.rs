//! The filter of a bulk action: whether its names exist, and what it took and left, in words.

use std::collections::BTreeSet;

use super::actions::allows;
use super::{Monitor, MonitorError};
use crate::model::{Action, Status, list, printable};
use crate::store::Filter;

/// So many of the changed items are listed, and so many of each skipped status are counted.
pub(super) const MAX_LISTED_ITEMS: usize = 1000;
/// In the audit trail, in place of a filter.
pub(super) const CHOSEN_BY_ID: &str = "chosen by id";

impl Monitor {
    /// A misspelt name must not look like a job done. One that only the store still knows is good.
    pub(super) async fn check_names(&self, filter: &Filter) -> Result<(), MonitorError> {
        let counts = self.needed_store()?.overview().await?.counts;
        let catalog = &self.broker.catalog();

        let mut operation = filter.operation.as_deref();
        let mut nodes = [&filter.node, &filter.sender, &filter.target].map(Option::as_deref);
        let mut queues = BTreeSet::from_iter(catalog.queue_names());
        for count in &counts {
            operation.take_if(|name| *name == count.operation);
            for node in &mut nodes {
                node.take_if(|name| *name == count.sender || *name == count.target);
            }
            queues.insert(&count.queue);
        }

        if let Some(problem) = nodes
            .iter()
            .find_map(|node| catalog.check_names(operation, *node))
        {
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

/// For the audit trail. Such as "kind publication, status Error, to BADGES".
pub(super) fn in_words(filter: &Filter) -> String {
    let statuses: Vec<_> = filter.statuses.iter().map(|it| it.label()).collect();
    let parts = [
        ("kind", filter.kind.map(|kind| kind.to_string())),
        (
            "status",
            (!statuses.is_empty()).then(|| statuses.join(" or ")),
        ),
        ("operation", filter.operation.clone()),
        ("version", filter.version.clone()),
        ("from or to", filter.node.clone()),
        ("from", filter.sender.clone()),
        ("to", filter.target.clone()),
        ("queue", filter.queue.clone()),
        ("since", filter.since.map(|time| format!("{time:.0}"))),
        ("until", filter.until.map(|time| format!("{time:.0}"))),
    ];

    let given = parts
        .iter()
        .filter_map(|(label, value)| Some(format!("{label} {}", value.as_ref()?)));
    match given.collect::<Vec<_>>().join(", ").as_str() {
        "" => "all".into(),
        words => printable(words).into(),
    }
}

/// Such as "1 is Done, and cannot be resubmitted".
pub(super) fn why_skipped(count: usize, status: Status, action: Action) -> String {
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
        Action::Retry => "tried now",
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
