//! The result of a run. Doc comments here become the JSON Schema's descriptions.

use std::fmt;

use serde::Serialize;

use super::{Pace, Schedule};
use crate::model::list;

/// Past this, neighbouring points are merged.
const MOST_POINTS: usize = 600;
pub(super) const BREACHED: &str = "BREACHED";

#[derive(Default, Serialize)]
#[cfg_attr(
    test,
    derive(schemars::JsonSchema),
    schemars(title = "psigw load report")
)]
pub struct LoadReport {
    /// Without its query.
    pub url: String,
    /// In UTC.
    pub started: String,
    /// The pace, in words.
    pub plan: String,
    pub connections: usize,
    pub seconds: f64,
    /// The requests that ended in any way: accepted, refused and failed together.
    pub sent: u64,
    pub accepted: u64,
    /// Answered with one of PeopleSoft's errors, under any HTTP status.
    pub refused: u64,
    /// No reply, or an HTTP error that is not the gateway's.
    pub failed: u64,
    /// Scheduled, and still waiting for a connection at the end.
    pub unsent: u64,
    pub accepted_per_second: f64,
    pub bytes_sent: u64,
    /// At a set rate, counted from the scheduled start.
    pub latency_ms: Latency,
    /// The figures of each operation in the mix.
    pub operations: Vec<Share>,
    /// By catalogue number, the most frequent first.
    pub refusals: Vec<Cause>,
    pub failures: Vec<Cause>,
    /// Set if the figures say more about the generator than about the server.
    pub bottleneck: Option<String>,
    /// Set if the generator was the receiver too.
    pub delivery: Option<DeliveryReport>,
    /// The thresholds that were passed. Any makes the exit status 1.
    pub breaches: Vec<String>,
    pub interrupted: bool,
    pub timeline: Vec<Point>,
}

#[derive(Clone, Copy, Default, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Latency {
    pub min: f64,
    pub mean: f64,
    pub p50: f64,
    pub p90: f64,
    pub p99: f64,
    pub p999: f64,
    pub max: f64,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Share {
    pub operation: String,
    pub accepted: u64,
    pub refused: u64,
    pub failed: u64,
    pub latency_ms: Latency,
}

#[derive(Clone, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Cause {
    pub cause: String,
    pub count: u64,
    /// The text of the first such refusal.
    pub example: String,
}

#[derive(Clone, Copy, Default, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct DeliveryReport {
    pub delivered: u64,
    /// Acknowledged, and not delivered before the wait ran out.
    pub lost: u64,
    pub repeated: u64,
    /// Delivered after a later message of the same connection.
    pub out_of_order: u64,
    /// Deliveries that were not of this run.
    pub unknown: u64,
    /// From the scheduled start to the first delivery.
    pub latency_ms: Latency,
}

/// A stretch of the run, in seconds. In a long run it holds the worst percentiles of its half seconds.
#[derive(Clone, Copy, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Point {
    #[serde(rename = "start_seconds")]
    pub start: f64,
    #[serde(rename = "end_seconds")]
    pub end: f64,
    pub accepted: u64,
    pub refused: u64,
    pub failed: u64,
    pub p50_ms: f64,
    pub p99_ms: f64,
}

impl Point {
    pub fn per_second(&self, count: u64) -> f64 {
        count as f64 / (self.end - self.start).max(1e-6)
    }

    fn joined(self, later: Self) -> Self {
        let (accepted, refused, failed) = (
            self.accepted + later.accepted,
            self.refused + later.refused,
            self.failed + later.failed,
        );
        Self {
            start: self.start,
            end: later.end,
            accepted,
            refused,
            failed,
            p50_ms: self.p50_ms.max(later.p50_ms),
            p99_ms: self.p99_ms.max(later.p99_ms),
        }
    }
}

impl LoadReport {
    pub(super) fn new(url: &http::Uri, connections: usize, schedule: &Schedule) -> Self {
        let plan = match schedule.pace {
            Pace::FlatOut => "flat out".into(),
            Pace::Rate { first, last } if first == last => format!("{first} a second"),
            Pace::Rate { first, last } => format!("from {first} to {last} a second"),
        };
        Self {
            url: url.to_string().split('?').next().unwrap_or_default().into(),
            started: format!("{:.0}", jiff::Timestamp::now()),
            plan,
            connections,
            ..Self::default()
        }
    }

    pub(super) fn add(&mut self, point: Point) {
        (self.accepted, self.refused, self.failed) = (
            self.accepted + point.accepted,
            self.refused + point.refused,
            self.failed + point.failed,
        );
        (self.sent, self.seconds) = (self.accepted + self.refused + self.failed, point.end);
        self.accepted_per_second =
            (self.accepted as f64 / point.end.max(1e-6) * 10.0).round() / 10.0;
        let width = self
            .timeline
            .first()
            .map_or(0.0, |first| first.end - first.start);
        match self.timeline.last_mut() {
            Some(last) if point.end - last.start < width * 1.25 => *last = last.joined(point),
            _ => self.timeline.push(point),
        }
        if self.timeline.len() > MOST_POINTS {
            self.timeline = self
                .timeline
                .chunks(2)
                .filter_map(|pair| pair.iter().copied().reduce(Point::joined))
                .collect();
        }
    }

    /// Each figure's label and value, for the terminal and the page.
    pub fn facts(&self) -> Vec<(&'static str, String)> {
        let cut_short = if self.interrupted {
            ", interrupted"
        } else {
            ""
        };
        let causes = |label, causes: &[Cause]| {
            causes
                .iter()
                .map(|cause| {
                    (
                        label,
                        format!("{} x {}  {}", cause.count, cause.cause, cause.example),
                    )
                })
                .collect::<Vec<_>>()
        };
        let mut facts = vec![
            (
                "Target",
                format!(
                    "{} at {}",
                    list(self.operations.iter().map(|share| &share.operation)),
                    self.url
                ),
            ),
            ("Started", self.started.clone()),
            (
                "Plan",
                format!(
                    "{}, {} connections, {:.1} s{cut_short}",
                    self.plan, self.connections, self.seconds
                ),
            ),
            (
                "Sent",
                format!("{} ({})", self.sent, bytesize::ByteSize(self.bytes_sent)),
            ),
            (
                "Accepted",
                format!("{} ({} a second)", self.accepted, self.accepted_per_second),
            ),
            ("Refused", self.refused.to_string()),
        ];
        facts.extend(causes("", &self.refusals));
        facts.push(("Failed", self.failed.to_string()));
        facts.extend(causes("", &self.failures));
        facts.extend((self.unsent > 0).then(|| ("Unsent", self.unsent.to_string())));
        facts.push(("Latency", self.latency_ms.to_string()));
        facts.extend(self.operations.iter().filter(|_| self.operations.len() > 1).map(
            |Share { operation, accepted, refused, failed, latency_ms }| {
                ("", format!("{operation}: {accepted} accepted, {refused} refused, {failed} failed; {latency_ms}"))
            },
        ));
        if let Some(DeliveryReport {
            delivered,
            lost,
            repeated,
            out_of_order,
            unknown,
            latency_ms,
        }) = self.delivery
        {
            facts.push(("Delivered", format!("{delivered}; {lost} lost, {repeated} repeated, {out_of_order} out of order, {unknown} of another run")));
            facts.extend((delivered > 0).then(|| ("End to end", latency_ms.to_string())));
        }
        facts.extend(self.bottleneck.iter().map(|note| ("Note", note.clone())));
        facts.extend(
            self.breaches
                .iter()
                .map(|breach| (BREACHED, breach.clone())),
        );
        facts
    }
}

impl fmt::Display for Latency {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            out,
            "p50 {:.2} ms, p90 {:.2}, p99 {:.2}, p99.9 {:.2}, max {:.2}",
            self.p50, self.p90, self.p99, self.p999, self.max
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_day_long_run_keeps_every_count_in_a_bounded_timeline() {
        let mut report = LoadReport::default();
        for tick in 0..172_800 {
            report.add(Point {
                start: f64::from(tick) / 2.0,
                end: f64::from(tick + 1) / 2.0,
                accepted: 3,
                refused: 0,
                failed: 0,
                p50_ms: 1.0,
                p99_ms: 2.0,
            });
        }
        assert!((MOST_POINTS / 3..=MOST_POINTS).contains(&report.timeline.len()));
        assert_eq!(
            report
                .timeline
                .iter()
                .map(|point| point.accepted)
                .sum::<u64>(),
            518_400
        );
    }

    #[test]
    fn the_schema_file_is_current() {
        crate::config::tests::assert_schema_is_current::<LoadReport>("load-report.schema.json");
    }
}
