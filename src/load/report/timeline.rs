//! A run over time, in a bounded number of points.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::LoadReport;

/// Past this, neighbouring points are merged.
const MAX_POINTS: usize = 600;

/// A stretch of the run. In a long run it holds the worst percentiles of its half seconds.
#[derive(Clone, Default, Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Point {
    #[serde(rename = "start_seconds")]
    pub start: f64,
    #[serde(rename = "end_seconds")]
    pub end: f64,
    /// The requests a second that were asked for. Null when flat out.
    pub rate: Option<f64>,
    pub accepted: u64,
    pub refused: u64,
    pub failed: u64,
    /// The refusals by catalogue number, and the failures by cause.
    #[serde(default)]
    pub errors: BTreeMap<String, u64>,
    pub p50_ms: f64,
    pub p99_ms: f64,
}

impl LoadReport {
    /// Adds an interval to the totals and the timeline.
    pub(in crate::load) fn add(&mut self, point: &Point) {
        self.figures
            .add(point.accepted, point.refused, point.failed, point.end);

        // The last point grows until it is as wide as the first, give or take a late tick.
        let width = self.timeline.first().map_or(0.0, Point::seconds);
        match self.timeline.last_mut() {
            Some(last) if point.end - last.start < width * 1.25 => last.extend(point),
            _ => self.timeline.push(point.clone()),
        }

        if self.timeline.len() > MAX_POINTS {
            self.timeline = merged(&self.timeline, 2);
        }
    }
}

/// Makes one point of every `count`.
pub(super) fn merged(points: &[Point], count: usize) -> Vec<Point> {
    let merge = |neighbours: &[Point]| {
        let mut first = neighbours[0].clone();
        for later in &neighbours[1..] {
            first.extend(later);
        }
        first
    };
    points.chunks(count.max(1)).map(merge).collect()
}

impl Point {
    pub fn per_second(&self, count: u64) -> f64 {
        count as f64 / self.seconds().max(1e-6)
    }

    pub(super) fn has_replies(&self) -> bool {
        self.accepted + self.refused + self.failed > 0
    }

    fn seconds(&self) -> f64 {
        self.end - self.start
    }

    fn extend(&mut self, later: &Self) {
        let asked_for = |point: &Self| point.rate.unwrap_or(0.0) * point.seconds();
        let mean_rate = (asked_for(self) + asked_for(later)) / (later.end - self.start).max(1e-6);
        self.rate = self.rate.or(later.rate).map(|_| mean_rate);
        self.end = later.end;

        self.accepted += later.accepted;
        self.refused += later.refused;
        self.failed += later.failed;
        for (cause, count) in &later.errors {
            *self.errors.entry(cause.clone()).or_default() += count;
        }

        self.p50_ms = self.p50_ms.max(later.p50_ms);
        self.p99_ms = self.p99_ms.max(later.p99_ms);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_day_long_run_keeps_every_count_in_a_bounded_timeline() {
        let mut report = LoadReport::default();
        for tick in 0..172_800 {
            report.add(&Point {
                start: f64::from(tick) / 2.0,
                end: f64::from(tick + 1) / 2.0,
                accepted: 3,
                refused: 1,
                errors: [("158,505".into(), 1)].into(),
                ..Point::default()
            });
        }

        let sum = |count: fn(&Point) -> u64| report.timeline.iter().map(count).sum::<u64>();
        assert_eq!(sum(|point| point.accepted), 518_400);
        assert_eq!(sum(|point| point.errors["158,505"]), 172_800);
        assert!((MAX_POINTS / 3..=MAX_POINTS).contains(&report.timeline.len()));
    }
}
