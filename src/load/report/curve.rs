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
    /// Replies never came this fast. A ramp passes such a rate before its queue shows.
    is_unreached: bool,
}

impl LoadReport {
    /// By rising rate. Empty unless the run had several rates.
    pub(in crate::load) fn curve(&self) -> Vec<CurvePoint> {
        let mut curve = match &self.search {
            // Of two steps at one rate, the later one counted.
            Some(search) => of_stages(search.steps.iter().rev()),
            None => {
                let held = self.stages.iter().filter(|stage| stage.ramp_to.is_none());
                [of_stages(held), self.curve_of_ramps()].concat()
            }
        };

        curve.sort_by(|one, other| one.rate.total_cmp(&other.rate));
        curve.dedup_by_key(|point| point.rate);
        if curve.len() < 2 {
            curve.clear();
        }
        curve
    }

    /// The mean of the timeline's points in each band of rates, outside the stages that hold one.
    fn curve_of_ramps(&self) -> Vec<CurvePoint> {
        let rate = |point: &Point| point.rate.unwrap_or_default();
        let reply_rate = |it: &Point| it.per_second(it.accepted + it.refused + it.failed);

        // The last may be very short, or reach past the schedule's end.
        let timeline = &self.timeline[..self.timeline.len().saturating_sub(1)];
        let most_replies = timeline.iter().map(reply_rate).fold(0.0, f64::max);

        let counts = |it: &&Point| it.has_replies() && rate(it) > 0.0 && !self.is_held(it);
        let mut points: Vec<&Point> = timeline.iter().filter(counts).collect();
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
                is_unreached: mean(&rate) > most_replies,
            }
        });
        means.collect()
    }

    fn is_held(&self, point: &Point) -> bool {
        let middle = point.start.midpoint(point.end);
        let stage = self.stages.iter().rfind(|it| it.start_seconds <= middle);
        stage.is_some_and(|stage| stage.ramp_to.is_none())
    }
}

/// The last point at which latency was still flat. `None` if it stayed so.
pub(super) fn knee(curve: &[CurvePoint]) -> Option<CurvePoint> {
    let lowest = curve.iter().map(|it| it.p99_ms).fold(f64::MAX, f64::min);
    let flat_up_to = (lowest * KNEE_FACTOR).max(lowest + KNEE_MIN_RISE_MS);

    let is_flat = |point: &CurvePoint| point.p99_ms <= flat_up_to && !point.is_overloaded;
    if is_flat(curve.last()?) {
        return None;
    }
    let knee = curve.iter().rfind(|it| is_flat(it) && !it.is_unreached);
    knee.copied()
}

fn of_stages<'a>(stages: impl Iterator<Item = &'a StageReport>) -> Vec<CurvePoint> {
    let stages = stages.filter(|stage| stage.figures.sent > 0);
    let points = stages.map(|stage| CurvePoint {
        rate: stage.rate,
        p50_ms: stage.figures.latency_ms.p50,
        p99_ms: stage.figures.latency_ms.p99,
        is_overloaded: stage.has_slow_replies(),
        is_unreached: false,
    });
    points.collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::load::report::Figures;

    /// The rates are 1, 2, 3 and so on, and those above `max_rate` broke a threshold.
    fn knee_of(p99s: &[f64], max_rate: u8) -> Option<f64> {
        let points = p99s.iter().zip(1..).map(|(&p99_ms, rate)| CurvePoint {
            rate: f64::from(rate),
            p50_ms: 0.0,
            p99_ms,
            is_overloaded: rate > max_rate,
            is_unreached: false,
        });
        knee(&points.collect::<Vec<_>>()).map(|point| point.rate)
    }

    /// A ramp of three seconds, and then 130 a second, against a target that takes 107.
    fn ramp_and_hold() -> Vec<CurvePoint> {
        let stage = |rate, ramp_to, start_seconds| {
            let mut figures = Figures::default();
            figures.add(300, 0, 0, 3.0);
            figures.latency_ms.p99 = 997.0;
            StageReport {
                rate,
                ramp_to,
                start_seconds,
                figures,
                checks: Vec::new(),
            }
        };
        let seconds = [
            (60.0, 60, 140.0),
            (100.0, 100, 140.0),
            (121.0, 107, 165.0),
            (130.0, 107, 300.0),
            (130.0, 107, 600.0),
            (130.0, 107, 997.0),
        ];
        let points = seconds
            .into_iter()
            .zip(0..)
            .map(|((rate, accepted, p99_ms), second)| Point {
                start: f64::from(second),
                end: f64::from(second + 1),
                rate: Some(rate),
                accepted,
                p99_ms,
                ..Point::default()
            });

        let report = LoadReport {
            stages: vec![stage(40.0, Some(130.0), 0.0), stage(130.0, None, 3.0)],
            timeline: points.collect(),
            ..LoadReport::default()
        };
        report.curve()
    }

    #[test]
    fn a_rate_that_is_held_has_the_p99_of_its_stage() {
        let curve = ramp_and_hold();
        let p99s: Vec<f64> = curve.iter().map(|point| point.p99_ms).collect();
        assert_eq!(p99s, [140.0, 140.0, 165.0, 997.0]);
    }

    #[test]
    fn the_knee_of_a_ramp_is_a_rate_that_replies_reached() {
        assert_eq!(knee(&ramp_and_hold()).unwrap().rate, 100.0);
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
