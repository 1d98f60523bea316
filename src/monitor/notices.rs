//! What holds up deliveries or soon will, and needs nobody yet.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;

use super::backlog::failing;
use super::finding::{pause_in_words, target_in_words};
use super::{Finding, Fix, Monitor};
use crate::model::Kind;
use crate::store::{Attempts, Overview};

/// An attempt that has lasted this long may well hang.
const SLOW_ATTEMPT: Duration = Duration::from_secs(5);

impl Monitor {
    /// It leaves out what `problems` tell of.
    pub(super) async fn notices(&self, overview: &Overview, problems: &[Finding]) -> Vec<Finding> {
        let attempts = match self.readable_store() {
            Some(store) => store.attempts().await.unwrap_or_default(),
            None => Vec::new(),
        };

        let mut notices = idle_pauses(overview, problems);
        for ((kind, target), explanation) in troubled_targets(overview, &attempts) {
            notices.push(Finding::about_target(kind, target, explanation));
        }
        notices
    }
}

fn idle_pauses(overview: &Overview, problems: &[Finding]) -> Vec<Finding> {
    let mut notices = Vec::new();
    for pause in &overview.pauses {
        let is_about_it = |it: &Finding| matches!(&it.fix, Some(Fix::Resume(own)) if own == pause);
        if problems.iter().any(is_about_it) {
            continue;
        }

        let explanation = format!("Nothing waits for it yet, but {}.", pause_in_words(pause));
        notices.push(Finding::about_pause(pause, explanation));
    }
    notices
}

/// The targets that can be reached, but answer with errors that are retried, or not at all.
fn troubled_targets(
    overview: &Overview,
    attempts: &[Attempts],
) -> BTreeMap<(Kind, String), String> {
    let now = Timestamp::now();
    let mut troubled = BTreeMap::new();

    for slow in attempts.iter().filter(|it| it.oldest + SLOW_ATTEMPT < now) {
        let explanation = format!(
            "A delivery to {} has had no answer since {:.0}.",
            target_in_words(slow.kind, &slow.target),
            slow.oldest
        );
        troubled.insert((slow.kind, slow.target.clone()), explanation);
    }

    for (kind, target) in failing(overview, attempts) {
        let own = overview
            .counts
            .iter()
            .filter(|it| it.kind == kind && it.target == target);
        let moving = own.filter(|it| !it.status.is_finished() && !it.status.is_blocked());
        let explanation = format!(
            "Deliveries to {} fail, and are tried again by themselves. Waiting for it: {}.",
            target_in_words(kind, &target),
            moving.map(|count| count.count).sum::<i64>()
        );
        troubled.insert((kind, target), explanation);
    }

    troubled.retain(|(kind, target), _| !overview.is_down(*kind, target));
    troubled
}
