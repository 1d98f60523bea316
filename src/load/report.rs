//! The result of a run. Doc comments here become the JSON Schema's descriptions.

use std::fmt;

use serde::Serialize;

use super::{Pace, Schedule};
use crate::model::list;

/// Past this, neighbouring points are merged.
const MAX_POINTS: usize = 600;

/// What a run of `psigw load` sent, and how it was answered.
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
    pub operations: Vec<OperationReport>,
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

/// A summary of latencies, in milliseconds.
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

/// The figures of one operation.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct OperationReport {
    pub operation: String,
    pub accepted: u64,
    pub refused: u64,
    pub failed: u64,
    pub latency_ms: Latency,
}

/// One cause of refusals or of failures.
#[derive(Clone, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Cause {
    pub cause: String,
    pub count: u64,
    /// The text of the first such refusal.
    pub example: String,
}

/// What the hub delivered back to the generator.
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

/// A stretch of the run. In a long run it holds the worst percentiles of its half seconds.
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

/// One line of the report as a person reads it, in the terminal or on the page.
#[derive(Serialize)]
pub struct Fact {
    /// Empty for a detail of the line above.
    pub label: &'static str,
    pub value: String,
    is_breach: bool,
}

impl LoadReport {
    pub(super) fn new(url: &http::Uri, connections: usize, schedule: &Schedule) -> Self {
        let plan = match schedule.pace {
            Pace::FlatOut => "flat out".into(),
            Pace::Rate { first, last } if first == last => format!("{first} a second"),
            Pace::Rate { first, last } => format!("from {first} to {last} a second"),
        };
        Self {
            // The query may hold a password.
            url: url.to_string().split('?').next().unwrap_or_default().into(),
            started: format!("{:.0}", jiff::Timestamp::now()),
            plan,
            connections,
            ..Self::default()
        }
    }

    pub fn facts(&self) -> Vec<Fact> {
        let mut facts = self.plan_facts();
        facts.extend(self.reply_facts());
        facts.extend(self.delivery.iter().flat_map(DeliveryReport::facts));

        if let Some(note) = &self.bottleneck {
            facts.push(Fact::new("Note", note));
        }
        for breach in &self.breaches {
            facts.push(Fact {
                is_breach: true,
                ..Fact::new("BREACHED", breach)
            });
        }
        facts
    }

    /// Adds an interval to the totals and the timeline.
    pub(super) fn add(&mut self, point: Point) {
        self.accepted += point.accepted;
        self.refused += point.refused;
        self.failed += point.failed;
        self.sent = self.accepted + self.refused + self.failed;
        self.seconds = point.end;

        let rate = self.accepted as f64 / self.seconds.max(1e-6);
        self.accepted_per_second = (rate * 10.0).round() / 10.0;

        self.extend_timeline(point);
    }

    fn extend_timeline(&mut self, point: Point) {
        // The last point grows until it is as wide as the first, give or take a late tick.
        let width = self.timeline.first().map_or(0.0, Point::seconds);
        match self.timeline.last_mut() {
            Some(last) if point.end - last.start < width * 1.25 => *last = last.joined(point),
            _ => self.timeline.push(point),
        }

        if self.timeline.len() > MAX_POINTS {
            self.timeline = self
                .timeline
                .chunks(2)
                .filter_map(|pair| pair.iter().copied().reduce(Point::joined))
                .collect();
        }
    }

    fn plan_facts(&self) -> Vec<Fact> {
        let operations = list(self.operations.iter().map(|one| &one.operation));
        let mut plan = format!(
            "{}, {} connections, {:.1} s",
            self.plan, self.connections, self.seconds
        );
        if self.interrupted {
            plan += ", interrupted";
        }

        vec![
            Fact::new("Target", format!("{operations} at {}", self.url)),
            Fact::new("Started", &self.started),
            Fact::new("Plan", plan),
        ]
    }

    fn reply_facts(&self) -> Vec<Fact> {
        let sent = format!("{} ({})", self.sent, bytesize::ByteSize(self.bytes_sent));
        let accepted = format!("{} ({} a second)", self.accepted, self.accepted_per_second);
        let mut facts = vec![Fact::new("Sent", sent), Fact::new("Accepted", accepted)];

        facts.push(Fact::new("Refused", self.refused));
        facts.extend(self.refusals.iter().map(Fact::detail));
        facts.push(Fact::new("Failed", self.failed));
        facts.extend(self.failures.iter().map(Fact::detail));
        if self.unsent > 0 {
            facts.push(Fact::new("Unsent", self.unsent));
        }

        facts.push(Fact::new("Latency", self.latency_ms));
        if self.operations.len() > 1 {
            facts.extend(self.operations.iter().map(Fact::detail));
        }
        facts
    }
}

impl DeliveryReport {
    fn facts(&self) -> Vec<Fact> {
        let counts = format!(
            "{}; {} lost, {} repeated, {} out of order, {} of another run",
            self.delivered, self.lost, self.repeated, self.out_of_order, self.unknown
        );

        let mut facts = vec![Fact::new("Delivered", counts)];
        if self.delivered > 0 {
            facts.push(Fact::new("End to end", self.latency_ms));
        }
        facts
    }
}

impl Point {
    pub fn per_second(&self, count: u64) -> f64 {
        count as f64 / self.seconds().max(1e-6)
    }

    fn seconds(&self) -> f64 {
        self.end - self.start
    }

    fn joined(self, later: Self) -> Self {
        Self {
            start: self.start,
            end: later.end,
            accepted: self.accepted + later.accepted,
            refused: self.refused + later.refused,
            failed: self.failed + later.failed,
            p50_ms: self.p50_ms.max(later.p50_ms),
            p99_ms: self.p99_ms.max(later.p99_ms),
        }
    }
}

impl Fact {
    fn new(label: &'static str, value: impl ToString) -> Self {
        Self {
            label,
            value: value.to_string(),
            is_breach: false,
        }
    }

    fn detail(value: impl ToString) -> Self {
        Self::new("", value)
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

impl fmt::Display for OperationReport {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            out,
            "{}: {} accepted, {} refused, {} failed; {}",
            self.operation, self.accepted, self.refused, self.failed, self.latency_ms
        )
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} x {}  {}", self.count, self.cause, self.example)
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

        let accepted: u64 = report.timeline.iter().map(|point| point.accepted).sum();
        assert_eq!(accepted, 518_400);
        assert!((MAX_POINTS / 3..=MAX_POINTS).contains(&report.timeline.len()));
    }

    #[test]
    fn the_schema_file_is_current() {
        crate::config::tests::assert_schema_is_current::<LoadReport>("load-report.schema.json");
    }
}
