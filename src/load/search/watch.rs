//! Follows one step while it is sent, and judges it afterwards.

use std::time::Duration;

use super::backlog::Backlog;
use crate::load::Thresholds;
use crate::load::report::{Check, Figures, Latency};
use crate::load::schedule::Tickets;
use crate::load::sender::Shared;
use crate::load::tally::Progress;
use crate::load::thresholds::nothing_accepted;

const LOOKS_PER_STEP: u32 = 50;
const MAX_TIME_BETWEEN_LOOKS: Duration = Duration::from_millis(200);

/// One step of a search: a rate that is held for a time.
pub struct StepWatch<'a> {
    thresholds: &'a Thresholds,
    rate: f64,
    duration: Duration,
    replies: Backlog,
    deliveries: Backlog,
}

impl<'a> StepWatch<'a> {
    pub(super) fn new(thresholds: &'a Thresholds, rate: f64, duration: Duration) -> Self {
        Self {
            thresholds,
            rate,
            duration,
            replies: Backlog::default(),
            deliveries: Backlog::default(),
        }
    }

    /// Gives the schedule up as soon as it can no longer pass, to spare the target.
    pub(in crate::load) async fn run(&mut self, shared: &Shared, tickets: &Tickets) {
        let pause = (self.duration / LOOKS_PER_STEP).min(MAX_TIME_BETWEEN_LOOKS);
        let slow_above = self.thresholds.max_p99.map(|max| max.0);

        loop {
            tokio::time::sleep(pause).await;
            let so_far = shared.tally.lock().progress(0, slow_above);
            if self.has_failed(so_far, tickets.total()) {
                return tickets.give_up();
            }

            let progress = tickets.started().elapsed().div_duration_f64(self.duration);
            let due = (tickets.total() as f64 * progress) as u64;
            let unanswered = due.saturating_sub(so_far.ended);
            self.replies.record(progress, unanswered);
            if let Some(receiver) = &shared.receiver {
                self.deliveries.record(progress, receiver.backlog());
            }
        }
    }

    /// The verdict on each threshold, and on whether the target kept up.
    pub(super) fn check(&self, figures: &Figures) -> Vec<Check> {
        let mut checks = self.thresholds.check(figures);

        let requests = self.rate * self.duration.as_secs_f64();
        let under_way = |latency: Latency| self.rate * latency.min / 1000.0;
        let replies = under_way(figures.latency_ms);
        checks.extend(self.replies.check(Check::REPLIES, requests, replies));
        if let Some(delivery) = figures.delivery {
            let deliveries = under_way(delivery.latency_ms);
            checks.extend(
                self.deliveries
                    .check(Check::DELIVERIES, requests, deliveries),
            );
        }

        // Generous thresholds could let these pass.
        if checks.iter().all(Check::is_met) {
            if figures.accepted == 0 {
                checks.push(nothing_accepted());
            } else if figures.unsent > 0 {
                let unsent = figures.unsent;
                let breach = format!("{unsent} requests could not be sent in time");
                checks.push(Check::new("Unsent", "none", unsent).broken_if(true, breach));
            }
        }
        checks
    }

    /// Whether a threshold is broken even if the rest of the `total` requests go well.
    fn has_failed(&self, so_far: Progress, total: u64) -> bool {
        let max_errors = self.thresholds.max_errors;
        so_far.slow * 100 > total
            || max_errors.is_some_and(|max| max.is_exceeded(so_far.errors, total))
    }
}
