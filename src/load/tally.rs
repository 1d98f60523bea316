//! Counts and histograms, in memory that does not grow with the run.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::Duration;

use hdrhistogram::Histogram;

use super::report::{Cause, Latency, LoadReport, OperationReport, Point};

/// Further causes are counted together, as "other".
const MAX_CAUSES: usize = 100;
/// A start this far behind its schedule counts as late.
const LATE_AFTER: Duration = Duration::from_millis(10);
/// The share of their time above which the generator's threads are the bottleneck.
const SATURATED: f64 = 0.9;
const MAX_LATENCY_MICROS: u64 = 3_600_000_000;

/// How a request ended.
pub(super) enum ReplyClass {
    Accepted,
    /// The gateway answered with an error, which has this catalogue number.
    Refused {
        number: String,
        text: String,
    },
    /// There was no reply, or an HTTP error that is not the gateway's.
    Failed {
        cause: String,
    },
}

/// The measurements of one request. Its times count from when it was due.
pub(super) struct Sample {
    /// Its index in the mix.
    pub operation: usize,
    pub class: ReplyClass,
    pub start_delay: Duration,
    /// No connection was free when it became due.
    pub had_to_queue: bool,
    pub latency: Duration,
    pub bytes: usize,
}

/// The running totals of all connections.
#[derive(Default)]
pub(super) struct Tally {
    /// The latencies of the intervals that are closed.
    whole: Latencies,
    operations: Vec<(String, Figures)>,
    interval: Figures,
    interval_start: Duration,
    bytes: u64,
    refusals: Causes,
    failures: Causes,
    late_with_a_free_connection: u64,
    late_for_want_of_a_connection: u64,
}

/// A histogram in microseconds, up to an hour.
pub(super) struct Latencies(Histogram<u64>);

/// The counts and latencies of one operation, or of one interval.
#[derive(Default)]
struct Figures {
    accepted: u64,
    refused: u64,
    failed: u64,
    latencies: Latencies,
}

/// How often each cause of a refusal, or of a failure, was met.
#[derive(Default)]
struct Causes(BTreeMap<String, Cause>);

impl ReplyClass {
    pub fn failed(cause: impl Into<String>) -> Self {
        Self::Failed {
            cause: cause.into(),
        }
    }
}

impl Tally {
    pub fn new<'a>(operations: impl Iterator<Item = &'a str>) -> Self {
        Self {
            operations: operations
                .map(|name| (name.into(), Figures::default()))
                .collect(),
            ..Self::default()
        }
    }

    pub fn record(&mut self, sample: Sample) {
        let (_, operation) = &mut self.operations[sample.operation];
        operation.record(&sample);
        self.interval.record(&sample);
        self.bytes += sample.bytes as u64;

        if sample.start_delay > LATE_AFTER {
            if sample.had_to_queue {
                self.late_for_want_of_a_connection += 1;
            } else {
                self.late_with_a_free_connection += 1;
            }
        }

        match sample.class {
            ReplyClass::Accepted => {}
            ReplyClass::Refused { number, text } => self.refusals.record(number, text),
            ReplyClass::Failed { cause } => self.failures.record(cause, String::new()),
        }
    }

    /// Adds what was recorded since the last call to the report's timeline.
    pub fn close_interval(&mut self, elapsed: Duration, report: &mut LoadReport) -> Point {
        let latency = self.interval.latencies.summary();
        let point = Point {
            start: self.interval_start.as_secs_f64(),
            end: elapsed.as_secs_f64(),
            accepted: self.interval.accepted,
            refused: self.interval.refused,
            failed: self.interval.failed,
            p50_ms: latency.p50,
            p99_ms: latency.p99,
        };
        report.add(point);

        self.whole.0 += &self.interval.latencies.0;
        self.interval.reset();
        self.interval_start = elapsed;
        point
    }

    /// Closes the last interval, and gives the report the figures of the whole run.
    pub fn conclude(&mut self, elapsed: Duration, utilisation: f64, report: &mut LoadReport) {
        self.close_interval(elapsed, report);

        report.bytes_sent = self.bytes;
        report.latency_ms = self.whole.summary();
        report.refusals = self.refusals.most_frequent_first();
        report.failures = self.failures.most_frequent_first();
        for (operation, figures) in &self.operations {
            report.operations.push(OperationReport {
                operation: operation.clone(),
                accepted: figures.accepted,
                refused: figures.refused,
                failed: figures.failed,
                latency_ms: figures.latencies.summary(),
            });
        }
        report.bottleneck = self.bottleneck(utilisation, report);
    }

    /// Says so if the figures are the generator's, and not the server's.
    fn bottleneck(&self, utilisation: f64, report: &LoadReport) -> Option<String> {
        if utilisation > SATURATED {
            let busy = utilisation.min(1.0) * 100.0;
            return Some(format!(
                "The generator was the bottleneck: its threads were busy {busy:.0}% of the time. \
                 Give it more cores, or run several."
            ));
        }

        let percent = |count: u64| count * 100 / report.sent.max(1);
        let queued = percent(self.late_for_want_of_a_connection);
        if queued > 1 || report.unsent > 0 {
            return Some(format!(
                "The generator could not keep the rate: {queued}% of the requests waited for a \
                 free connection. That wait is in the latency. Raise --connections, unless the \
                 server is saturated."
            ));
        }

        let late = percent(self.late_with_a_free_connection);
        if late > 1 {
            return Some(format!(
                "The generator was the bottleneck: it started {late}% of the requests late, \
                 with a connection free."
            ));
        }
        None
    }
}

impl Latencies {
    pub fn record(&mut self, latency: Duration) {
        self.0.saturating_record(latency.as_micros() as u64);
    }

    pub fn summary(&self) -> Latency {
        let millis_at = |quantile| self.0.value_at_quantile(quantile) as f64 / 1000.0;
        Latency {
            min: millis_at(0.0),
            mean: self.0.mean().round() / 1000.0,
            p50: millis_at(0.5),
            p90: millis_at(0.9),
            p99: millis_at(0.99),
            p999: millis_at(0.999),
            max: millis_at(1.0),
        }
    }
}

impl Default for Latencies {
    fn default() -> Self {
        let significant_digits = 3;
        let histogram = Histogram::new_with_bounds(1, MAX_LATENCY_MICROS, significant_digits);
        Self(histogram.expect("the bounds are valid"))
    }
}

impl Figures {
    fn record(&mut self, sample: &Sample) {
        match sample.class {
            ReplyClass::Accepted => self.accepted += 1,
            ReplyClass::Refused { .. } => self.refused += 1,
            ReplyClass::Failed { .. } => self.failed += 1,
        }
        self.latencies.record(sample.latency);
    }

    /// Keeps the histogram's memory.
    fn reset(&mut self) {
        self.accepted = 0;
        self.refused = 0;
        self.failed = 0;
        self.latencies.0.reset();
    }
}

impl Causes {
    fn record(&mut self, mut name: String, example: String) {
        if self.0.len() >= MAX_CAUSES && !self.0.contains_key(&name) {
            name = "other".into();
        }

        let cause = self.0.entry(name).or_insert_with_key(|name| Cause {
            cause: name.clone(),
            count: 0,
            example,
        });
        cause.count += 1;
    }

    fn most_frequent_first(&self) -> Vec<Cause> {
        let mut causes: Vec<Cause> = self.0.values().cloned().collect();
        causes.sort_by_key(|cause| Reverse(cause.count));
        causes
    }
}
