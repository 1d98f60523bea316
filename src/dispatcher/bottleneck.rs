//! Whether a target's workers spend their time waiting for it, or for psigw.
//!
//! A crowd of senders makes every attempt look slower than it is. So a target that may be quick is
//! now and then given a short trial, in which senders wait and its real speed shows.

use std::collections::HashMap;
use std::time::Duration;

use tokio::time::Instant;

use crate::store::TargetId;

/// An attempt is quick if it takes no more than this many times the store's work for one result of
/// each of its target's busy workers. It has psigw's own work on their requests in it too.
const MAX_ATTEMPT_TO_STORE: f64 = 4.0;
/// However slow the store is.
const MAX_QUICK_ATTEMPT: Duration = Duration::from_millis(10);
/// A target that takes this long is slow however busy psigw is, and gets no trial.
const SLOW_ATTEMPT: Duration = Duration::from_millis(40);
/// A trial ends after so many turns in a row without a quick attempt.
const MAX_MISSES: u32 = 6;
/// The next trial comes after this many times as long as those attempts took.
const REST_FACTOR: u32 = 30;
/// How much a turn still counts after each later one.
const DECAY: f64 = 0.95;

#[derive(Default)]
pub(super) struct Bottleneck {
    /// The store's time in recent turns, and the results that it recorded in them.
    store_time: Duration,
    results: f64,
    /// Each target's quickest attempt since the last turn.
    quickest: HashMap<TargetId, Duration>,
    standings: HashMap<TargetId, Standing>,
}

#[derive(Clone, Copy)]
enum Standing {
    Quick { misses: u32, lost: Duration },
    Slow { until: Instant },
}

impl Bottleneck {
    pub fn note_attempt(&mut self, target: TargetId, took: Duration) {
        let quickest = self.quickest.entry(target).or_insert(took);
        *quickest = took.min(*quickest);
    }

    /// A failure counts as slow, since a target that fails gains nothing if senders wait.
    pub fn note_failure(&mut self, target: TargetId) {
        self.note_attempt(target, SLOW_ATTEMPT);
    }

    /// `busy_workers` tells how many of a target's are at work now.
    pub fn note_turn(
        &mut self,
        took: Duration,
        results: usize,
        busy_workers: impl Fn(&TargetId) -> usize,
        now: Instant,
    ) {
        if results == 0 {
            return;
        }
        self.store_time = self.store_time.mul_f64(DECAY) + took;
        self.results = self.results * DECAY + results as f64;
        let for_one_worker = self.store_time.mul_f64(MAX_ATTEMPT_TO_STORE / self.results);

        for (target, attempt) in self.quickest.drain() {
            let workers = busy_workers(&target).max(1) as u32;
            let limit = MAX_QUICK_ATTEMPT.min(for_one_worker * workers);
            let standing = self.standings.entry(target);
            let standing = standing.or_insert(Standing::Slow { until: now });
            *standing = standing.after(attempt, limit, now);
        }
    }

    /// Whether the target would get more if psigw had more time. One of its attempts has been
    /// `running` for so long.
    pub fn is_waiting_for_psigw(&self, target: &TargetId, running: Duration) -> bool {
        let is_quick = matches!(self.standings.get(target), Some(Standing::Quick { .. }));
        is_quick && running < SLOW_ATTEMPT
    }
}

impl Standing {
    const FRESH: Self = Self::Quick {
        misses: 0,
        lost: Duration::ZERO,
    };

    fn after(self, attempt: Duration, limit: Duration, now: Instant) -> Self {
        let is_slow = attempt >= SLOW_ATTEMPT;
        match self {
            Self::Slow { until } if is_slow || now < until => self,
            Self::Slow { .. } => Self::FRESH,
            Self::Quick { .. } if attempt <= limit => Self::FRESH,
            Self::Quick { misses, lost } if is_slow || misses + 1 == MAX_MISSES => Self::Slow {
                until: now + (lost + attempt.min(SLOW_ATTEMPT)) * REST_FACTOR,
            },
            Self::Quick { misses, lost } => Self::Quick {
                misses: misses + 1,
                lost: lost + attempt,
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// After how many of 1,000 attempts the senders are told to wait.
    fn held_of_a_thousand(
        workers: usize,
        turn_micros: u64,
        attempt_micros: impl Fn(usize) -> u64,
    ) -> usize {
        let turn = Duration::from_micros(turn_micros);
        let node = TargetId::Node("BADGES".into());
        let mut bottleneck = Bottleneck::default();
        let mut now = Instant::now();

        let holds = |number: &usize| {
            let attempt = Duration::from_micros(attempt_micros(*number));
            now += attempt + turn;
            bottleneck.note_attempt(node.clone(), attempt);
            bottleneck.note_turn(turn, 1, |_| workers, now);
            bottleneck.is_waiting_for_psigw(&node, Duration::ZERO)
        };
        (0..1000).filter(holds).count()
    }

    #[test]
    fn senders_wait_for_a_target_that_is_as_quick_as_the_store() {
        assert_eq!(held_of_a_thousand(1, 300, |_| 300), 1000);
    }

    #[test]
    fn an_attempt_among_many_at_once_may_take_longer() {
        assert_eq!(held_of_a_thousand(8, 300, |_| 5_000), 1000);
    }

    #[test]
    fn a_few_attempts_that_senders_have_delayed_change_nothing() {
        let attempt = |number| if number % 10 < 7 { 300 } else { 15_000 };
        assert_eq!(held_of_a_thousand(1, 300, attempt), 1000);
    }

    #[test]
    fn a_slower_target_holds_senders_only_in_its_trials() {
        assert_eq!(held_of_a_thousand(1, 300, |_| 10_000), 36);
    }

    #[test]
    fn a_quick_target_that_starts_to_fail_holds_senders_no_more() {
        let node = TargetId::Node("BADGES".into());
        let mut bottleneck = Bottleneck::default();
        bottleneck.note_attempt(node.clone(), Duration::ZERO);
        bottleneck.note_turn(Duration::ZERO, 1, |_| 1, Instant::now());
        assert!(bottleneck.is_waiting_for_psigw(&node, Duration::ZERO));

        bottleneck.note_failure(node.clone());
        bottleneck.note_turn(Duration::ZERO, 1, |_| 1, Instant::now());
        assert!(!bottleneck.is_waiting_for_psigw(&node, Duration::ZERO));
    }

    #[test]
    fn a_slow_target_never_holds_senders_however_slow_the_store() {
        assert_eq!(held_of_a_thousand(8, 50_000, |_| 40_000), 0);
    }
}
