//! Latency against rate, and the knee at which it turns upwards.

use super::text::rounded;
use super::{LoadReport, Point, StageReport};

/// A ramp's rates are put in this many bands.
const BANDS: f64 = 25.0;
/// Latency has turned upwards once p99 is this many times its lowest, and this much above it.
const KNEE_FACTOR: f64 = 2.0;
const KNEE_MIN_RISE_MS: f64 = 5.0;

/// The latency at one rate.
#[derive(Clone, Copy)]
pub struct CurvePoint {
    pub rate: f64,
    pub p50_ms: f64,
    pub p99_ms: f64,
    /// Replies were too slow. A search cuts such a step short, which keeps its latency down.
    is_overloaded: bool,
}

impl LoadReport {
    /// By rising rate. Empty unless the run had several rates.
    pub(in crate::load) fn curve(&self) -> Vec<CurvePoint> {
        let has_ramp = self.stages.iter().any(|stage| stage.ramp_to.is_some());
        let mut curve = match &self.search {
            // Of two steps at one rate, the later one counted.
            Some(search) => of_stages(search.steps.iter().rev()),
            None if self.stages.is_empty() || has_ramp => of_timeline(&self.timeline),
            None => of_stages(self.stages.iter()),
        };

        curve.sort_by(|one, other| one.rate.total_cmp(&other.rate));
        curve.dedup_by_key(|point| point.rate);
        if curve.len() < 2 {
            curve.clear();
        }
        curve
    }
}

/// The last point at which latency was still flat. `None` if it stayed so.
pub(super) fn knee(curve: &[CurvePoint]) -> Option<CurvePoint> {
    let lowest = curve.iter().map(|it| it.p99_ms).fold(f64::MAX, f64::min);
    let flat_up_to = (lowest * KNEE_FACTOR).max(lowest + KNEE_MIN_RISE_MS);

    let is_flat = |point: &CurvePoint| point.p99_ms <= flat_up_to && !point.is_overloaded;
    let index = curve.iter().rposition(is_flat)?;
    (index + 1 < curve.len()).then_some(curve[index])
}

fn of_stages<'a>(stages: impl Iterator<Item = &'a StageReport>) -> Vec<CurvePoint> {
    let stages = stages.filter(|stage| stage.figures.sent > 0);
    let points = stages.map(|stage| CurvePoint {
        rate: stage.rate,
        p50_ms: stage.figures.latency_ms.p50,
        p99_ms: stage.figures.latency_ms.p99,
        is_overloaded: stage.has_slow_replies(),
    });
    points.collect()
}

/// The mean of the timeline's points in each band of rates.
fn of_timeline(timeline: &[Point]) -> Vec<CurvePoint> {
    let rate = |point: &Point| point.rate.unwrap_or_default();
    let is_paced = |point: &&Point| point.has_replies() && rate(point) > 0.0;
    let mut points: Vec<&Point> = timeline.iter().filter(is_paced).collect();

    // The last may reach past the schedule's end, which lowers its mean rate.
    points.pop();
    points.sort_by(|one, other| rate(one).total_cmp(&rate(other)));

    let highest = points.last().map_or(1.0, |point| rate(point));
    let band = |point: &Point| (rate(point) / highest * BANDS).round();
    let bands = points.chunk_by(|one, other| band(one) == band(other));
    let means = bands.map(|points| {
        let mean = |value: &dyn Fn(&Point) -> f64| {
            points.iter().map(|point| value(point)).sum::<f64>() / points.len() as f64
        };
        CurvePoint {
            rate: rounded(mean(&rate)),
            p50_ms: mean(&|point| point.p50_ms),
            p99_ms: mean(&|point| point.p99_ms),
            is_overloaded: false,
        }
    });
    means.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The rates are 1, 2, 3 and so on, and those above `max_rate` broke a threshold.
    fn knee_of(p99s: &[f64], max_rate: u8) -> Option<f64> {
        let points = p99s.iter().zip(1..).map(|(&p99_ms, rate)| CurvePoint {
            rate: f64::from(rate),
            p50_ms: 0.0,
            p99_ms,
            is_overloaded: rate > max_rate,
        });
        knee(&points.collect::<Vec<_>>()).map(|point| point.rate)
    }

    #[test]
    fn a_step_that_was_too_slow_is_past_the_knee() {
        assert_eq!(knee_of(&[20.0, 21.0, 35.0, 32.0, 90.0], 2), Some(2.0));
    }

    #[test]
    fn the_knee_is_the_last_rate_before_latency_rises_for_good() {
        assert_eq!(
            knee_of(&[20.0, 90.0, 22.0, 25.0, 80.0, 400.0], 6),
            Some(4.0)
        );
    }

    #[test]
    fn a_flat_curve_has_no_knee_even_if_it_is_tiny_and_doubles() {
        assert_eq!(knee_of(&[0.4, 0.5, 1.9], 3), None);
    }
}
