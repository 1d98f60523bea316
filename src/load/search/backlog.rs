//! Whether a target keeps up with a rate, or only queues what it is sent.

use std::ops::RangeInclusive;

use crate::load::report::Check;

/// The two stretches of a step that are compared. The first leaves time for the backlog to fill.
const EARLY: RangeInclusive<f64> = 0.2..=0.4;
const LATE: RangeInclusive<f64> = 0.8..=1.0;
/// The share of the requests between them that may be added to the backlog.
const TOLERANCE: f64 = 0.05;

/// The least that was waiting early in a step, and late in it. A short stall raises neither.
#[derive(Default)]
pub(super) struct Backlog {
    early: Option<u64>,
    late: Option<u64>,
}

impl Backlog {
    /// `progress` goes from 0 to 1 through the step.
    pub fn record(&mut self, progress: f64, waiting: u64) {
        for (stretch, least) in [(EARLY, &mut self.early), (LATE, &mut self.late)] {
            if stretch.contains(&progress) {
                *least = Some(least.map_or(waiting, |least| least.min(waiting)));
            }
        }
    }

    /// The verdict on a step of this many `requests`, unless it ended too early to tell.
    ///
    /// `under_way` is how many even a target with no queue would hold, because each takes time.
    pub fn check(&self, name: &str, requests: f64, under_way: f64) -> Option<Check> {
        let early = (self.early? as f64).max(under_way);
        let growth = (self.late? as f64 - early).max(0.0).round();

        // What is under way varies by chance, by about its square root.
        let between = requests * (LATE.start() - EARLY.start());
        let allowed = (between * TOLERANCE + early.sqrt()).ceil();

        let limit = format!("grows by at most {allowed}");
        let check = Check::new(name, limit, format!("grew by {growth}"));
        Some(check.broken_if(
            growth > allowed,
            format!("the {} grew by {growth}", name.to_lowercase()),
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Judges a step of 10 seconds at 100 a second, given what waits at each second.
    fn keeps_up(under_way: f64, waiting: impl Fn(f64) -> f64) -> bool {
        let mut backlog = Backlog::default();
        for progress in (0..=50).map(|sample| f64::from(sample) / 50.0) {
            backlog.record(progress, waiting(progress * 10.0) as u64);
        }
        let check = backlog.check(Check::REPLIES, 1000.0, under_way);
        check.unwrap().is_met()
    }

    #[test]
    fn a_target_that_takes_a_tenth_less_than_it_is_sent_falls_behind() {
        assert!(!keeps_up(2.0, |second| 2.0 + 10.0 * second));
    }

    #[test]
    fn a_slow_target_with_no_queue_keeps_up() {
        assert!(keeps_up(500.0, |second| 100.0 * second.min(5.0)));
    }

    #[test]
    fn a_stall_near_the_end_is_not_falling_behind() {
        assert!(keeps_up(2.0, |second| 2.0 + 100.0 * (second - 9.0).max(0.0)));
    }

    #[test]
    fn the_limit_says_how_much_growth_is_allowed() {
        let backlog = Backlog {
            early: Some(25),
            late: Some(35),
        };
        let check = backlog.check(Check::REPLIES, 990.0, 0.0).unwrap();
        assert_eq!(check.limit, "grows by at most 35");
    }

    #[test]
    fn a_step_that_was_cut_short_has_no_verdict() {
        let mut backlog = Backlog::default();
        backlog.record(0.3, 900);
        assert!(backlog.check(Check::REPLIES, 1000.0, 0.0).is_none());
    }
}
