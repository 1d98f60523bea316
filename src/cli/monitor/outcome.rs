//! What an action did, or in a dry run would, as a person reads it.

use super::show::{NOTHING_MATCHES, cells};
use crate::admin::api;
use crate::cli::output::indented_table;
use crate::model::{Action, Status, printable};

/// An action on more items than this is summed up in one line.
const MAX_LISTED_CHANGES: usize = 20;

pub(super) fn acted(acted: &api::Acted, action: Action) -> String {
    if acted.count + acted.in_flight == 0 && acted.refused.is_empty() && acted.skipped.is_empty() {
        return NOTHING_MATCHES.into();
    }

    let outcome = |status: Status, verb: &str| match (acted.plan, action) {
        (Some(_), Action::Retry) => "would be tried now".into(),
        (Some(_), _) => format!("would be {}", status.label()),
        (None, Action::Retry) => format!("{verb} due now"),
        (None, _) => format!("{verb} now {}", status.label()),
    };

    let mut text = String::new();
    if acted.changed.len() > MAX_LISTED_CHANGES {
        text += &format!(
            "{} items {}\n",
            acted.count,
            outcome(acted.changed[0].status, "are")
        );
    } else {
        for item in &acted.changed {
            text += &format!("{} {}\n", item.id, outcome(item.status, "is"));
        }
    }

    // `--node` also takes what that node sent to others.
    if acted.targets.len() > 1 || (acted.plan.is_some() && !acted.targets.is_empty()) {
        let each = acted
            .targets
            .iter()
            .map(|(target, count)| format!("{count} to {}", printable(target)));
        text += &format!("Contracts: {}\n", each.collect::<Vec<_>>().join(", "));
    }
    if acted.in_flight > 0 {
        text += &format!(
            "Being delivered, and taken too if that fails: {}\n",
            acted.in_flight
        );
    }
    for skipped in &acted.skipped {
        text += &format!("{}\n", printable(&skipped.explanation));
    }
    text
}

pub(super) fn replayed(replayed: &api::Replayed) -> String {
    let node = printable(&replayed.node);
    let mut text = match (replayed.count, replayed.plan) {
        (0, _) => format!("Nothing that matches was delivered to {node} in that period.\n"),
        (1, Some(_)) => format!("1 message would be sent to {node} again\n"),
        (1, None) => format!("1 message is queued for {node} again\n"),
        (count, Some(_)) => format!("{count} messages would be sent to {node} again\n"),
        (count, None) => format!("{count} messages are queued for {node} again\n"),
    };
    let rows = replayed
        .operations
        .iter()
        .map(|(name, count)| cells(&[name, count]));
    text += &indented_table(rows);
    text
}

pub(super) fn archived(done: &api::Archived, is_dry_run: bool) -> String {
    let preface = if is_dry_run {
        "Nothing was changed. A run would have these counts.\n"
    } else {
        ""
    };
    format!(
        "{preface}messages archived: {}\n\
         deleted, as their queue has archive = false: {}\n\
         purged from the archive: {}\n\
         logged calls purged: {}\n",
        done.archived - done.deleted,
        done.deleted,
        done.purged,
        done.calls_purged
    )
}
