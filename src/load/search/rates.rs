//! Which rate a search tries next. It knows no clock, only which rates have passed.

/// The search ends when the rate that failed is at most this many times the one that passed.
const PRECISION: f64 = 1.05;
/// It gives up below this many requests a second.
const LOWEST_RATE: f64 = 1.0;
/// How many failures may be tried a second time.
const MAX_RETRIES: usize = 2;

/// Doubles the rate until one fails, and then halves the gap.
///
/// One hiccup of the target's must not decide the result. So the failure that would end the search
/// is tried again, and if it then passes the search goes on above it.
pub(super) struct RateFinder {
    start: f64,
    ceiling: f64,
    highest_passed: Option<f64>,
    /// The rates above that which failed, the lowest last.
    failed: Vec<f64>,
    retried: Vec<f64>,
}

impl RateFinder {
    pub fn new(start: f64, ceiling: Option<f64>) -> Self {
        Self {
            start,
            ceiling: ceiling.unwrap_or(f64::INFINITY),
            highest_passed: None,
            failed: Vec::new(),
            retried: Vec::new(),
        }
    }

    /// `None` when the search is over.
    pub fn next_rate(&self) -> Option<f64> {
        match (self.highest_passed, self.lowest_failed()) {
            (None, None) => Some(self.start.min(self.ceiling)),
            (Some(passed), None) => {
                (passed < self.ceiling).then(|| (passed * 2.0).min(self.ceiling))
            }
            (None, Some(failed)) => {
                (failed > LOWEST_RATE).then(|| tidy(failed / 2.0).max(LOWEST_RATE))
            }
            (Some(passed), Some(failed)) => {
                let middle = tidy(passed.midpoint(failed));
                if failed > passed * PRECISION && passed < middle && middle < failed {
                    return Some(middle);
                }
                let may_retry = self.retried.len() < MAX_RETRIES && !self.retried.contains(&failed);
                may_retry.then_some(failed)
            }
        }
    }

    /// Takes the result of the rate that `next_rate` gave.
    pub fn record(&mut self, rate: f64, has_passed: bool) {
        if self.failed.pop_if(|failed| *failed == rate).is_some() {
            self.retried.push(rate);
        }

        if has_passed {
            self.highest_passed = Some(rate);
        } else {
            self.failed.push(rate);
        }
    }

    pub fn highest_passed(&self) -> Option<f64> {
        self.highest_passed
    }

    pub fn lowest_failed(&self) -> Option<f64> {
        self.failed.last().copied()
    }
}

/// A whole number, or for a low rate one with a tenth.
fn tidy(rate: f64) -> f64 {
    let steps_in_one = if rate < 20.0 { 10.0 } else { 1.0 };
    (rate * steps_in_one).round() / steps_in_one
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The rate that is found, and those that were tried. `passes` also gets the step's index.
    fn search(
        mut finder: RateFinder,
        mut passes: impl FnMut(f64, usize) -> bool,
    ) -> (Option<f64>, Vec<f64>) {
        let mut tried = Vec::new();
        while let Some(rate) = finder.next_rate() {
            finder.record(rate, passes(rate, tried.len()));
            tried.push(rate);
            assert!(tried.len() < 60, "{tried:?}");
        }
        (finder.highest_passed(), tried)
    }

    fn from_twenty() -> RateFinder {
        RateFinder::new(20.0, None)
    }

    #[test]
    fn it_doubles_then_halves_the_gap_then_confirms_the_failure() {
        let (found, tried) = search(from_twenty(), |rate, _| rate <= 52.0);

        assert_eq!(tried, [20, 40, 80, 60, 50, 55, 53, 52, 53].map(f64::from));
        assert_eq!(found, Some(52.0));
    }

    #[test]
    fn any_capacity_up_to_thousands_is_found_within_5_percent_in_under_20_steps() {
        for capacity in (2..5000).map(f64::from) {
            let (found, tried) = search(from_twenty(), |rate, _| rate <= capacity);

            let found = found.unwrap();
            assert!(found <= capacity && capacity <= found * 1.05, "{tried:?}");
            assert!(tried.len() < 20, "{tried:?}");
        }
    }

    #[test]
    fn one_hiccup_at_any_step_does_not_change_the_result() {
        for capacity in (100..1000).map(f64::from) {
            for hiccup in 0..15 {
                let passes = |rate, step| rate <= capacity && step != hiccup;
                let (found, tried) = search(from_twenty(), passes);

                let found = found.unwrap();
                assert!(found <= capacity && capacity <= found * 1.05, "{tried:?}");
                assert!(tried.len() < 20, "{tried:?}");
            }
        }
    }

    #[test]
    fn it_never_passes_its_ceiling() {
        let (found, tried) = search(RateFinder::new(10.0, Some(50.0)), |_, _| true);

        assert_eq!(tried, [10.0, 20.0, 40.0, 50.0]);
        assert_eq!(found, Some(50.0));
    }

    #[test]
    fn it_gives_up_at_one_a_second() {
        let (found, tried) = search(from_twenty(), |_, _| false);

        assert_eq!(tried, [20.0, 10.0, 5.0, 2.5, 1.3, 1.0]);
        assert_eq!(found, None);
    }

    #[test]
    fn it_ends_whatever_the_target_does() {
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..2000 {
            let finder = RateFinder::new(10.0, Some(5000.0));
            let (_, tried) = search(finder, |_, _| random.bool());
            assert!(tried.iter().all(|rate| (1.0..=5000.0).contains(rate)));
        }
    }
}
