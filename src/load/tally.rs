//! Counts and histograms, in memory that does not grow with the run.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use hdrhistogram::Histogram;

use super::report::{Cause, Latency, LoadReport, Point, Share};
use super::schedule::Ticket;

const MOST_CAUSES: usize = 100;
/// A start this far behind its schedule counts as late.
const LATE: Duration = Duration::from_millis(10);
const SATURATED: f64 = 0.9;

pub(super) enum ReplyClass {
    Accepted,
    /// The catalogue number, and the text.
    Refused(String, String),
    Failed(String),
}

/// In microseconds, up to an hour.
pub(super) struct Latencies(Histogram<u64>);

impl Default for Latencies {
    fn default() -> Self {
        Self(Histogram::new_with_bounds(1, 3_600_000_000, 3).expect("the bounds are valid"))
    }
}

impl Latencies {
    pub fn record(&mut self, latency: Duration) {
        self.0.saturating_record(latency.as_micros() as u64);
    }

    pub fn summary(&self) -> Latency {
        let at = |quantile| self.0.value_at_quantile(quantile) as f64 / 1000.0;
        Latency {
            min: at(0.0),
            mean: self.0.mean().round() / 1000.0,
            p50: at(0.5),
            p90: at(0.9),
            p99: at(0.99),
            p999: at(0.999),
            max: at(1.0),
        }
    }
}

#[derive(Default)]
pub(super) struct Tally {
    whole: Latencies,
    /// Each with its accepted, refused and failed.
    operations: Vec<(String, [u64; 3], Latencies)>,
    interval: Latencies,
    interval_start: Duration,
    /// Accepted, refused and failed, in this interval.
    counts: [u64; 3],
    bytes: u64,
    refusals: BTreeMap<String, Cause>,
    failures: BTreeMap<String, Cause>,
    /// Late with a connection free, and late for want of one.
    late: [u64; 2],
}

impl Tally {
    pub fn new<'a>(operations: impl Iterator<Item = &'a str>) -> Self {
        Self {
            operations: operations
                .map(|name| (name.into(), [0; 3], Latencies::default()))
                .collect(),
            ..Self::default()
        }
    }

    pub fn record(
        &mut self,
        operation: usize,
        verdict: ReplyClass,
        ticket: &Ticket,
        began: Instant,
        ended: Instant,
        bytes: usize,
    ) {
        let column = match verdict {
            ReplyClass::Accepted => 0,
            ReplyClass::Refused(..) => 1,
            ReplyClass::Failed(_) => 2,
        };
        let (_, counts, latencies) = &mut self.operations[operation];
        (counts[column], self.counts[column]) = (counts[column] + 1, self.counts[column] + 1);
        latencies.record(ended - ticket.due);
        self.interval.record(ended - ticket.due);
        self.bytes += bytes as u64;
        self.late[usize::from(ticket.had_to_queue)] += u64::from(began - ticket.due > LATE);
        let (causes, name, example) = match verdict {
            ReplyClass::Accepted => return,
            ReplyClass::Refused(number, text) => (&mut self.refusals, number, text),
            ReplyClass::Failed(cause) => (&mut self.failures, cause, String::new()),
        };
        let name = if causes.len() < MOST_CAUSES || causes.contains_key(&name) {
            name
        } else {
            "other".into()
        };
        causes
            .entry(name.clone())
            .or_insert(Cause {
                cause: name,
                count: 0,
                example,
            })
            .count += 1;
    }

    pub fn close_interval(&mut self, elapsed: Duration, report: &mut LoadReport) -> Point {
        let ([accepted, refused, failed], latency) =
            (std::mem::take(&mut self.counts), self.interval.summary());
        let start = std::mem::replace(&mut self.interval_start, elapsed).as_secs_f64();
        let point = Point {
            start,
            end: elapsed.as_secs_f64(),
            accepted,
            refused,
            failed,
            p50_ms: latency.p50,
            p99_ms: latency.p99,
        };
        self.whole.0 += &self.interval.0;
        self.interval.0.reset();
        report.add(point);
        point
    }

    pub fn conclude(
        &mut self,
        elapsed: Duration,
        utilisation: f64,
        unsent: u64,
        report: &mut LoadReport,
    ) {
        self.close_interval(elapsed, report);
        let by_count = |causes: &BTreeMap<_, Cause>| {
            let mut causes: Vec<_> = causes.values().cloned().collect();
            causes.sort_by_key(|cause| std::cmp::Reverse(cause.count));
            causes
        };
        (report.refusals, report.failures, report.latency_ms) = (
            by_count(&self.refusals),
            by_count(&self.failures),
            self.whole.summary(),
        );
        let share =
            |(operation, [accepted, refused, failed], latencies): (_, [u64; 3], Latencies)| Share {
                operation,
                accepted,
                refused,
                failed,
                latency_ms: latencies.summary(),
            };
        report.operations = self.operations.drain(..).map(share).collect();
        (report.bytes_sent, report.unsent) = (self.bytes, unsent);
        let [on_its_own, for_a_connection] =
            self.late.map(|count| count * 100 / report.sent.max(1));
        report.bottleneck = if utilisation > SATURATED {
            Some(format!(
                "The generator was the bottleneck: its threads were busy {:.0}% of the time. Give it more cores, or run several.",
                utilisation.min(1.0) * 100.0
            ))
        } else if for_a_connection > 1 || unsent > 0 {
            Some(format!(
                "The generator could not keep the rate: {for_a_connection}% of the requests waited for a free connection. That wait is in the latency. Raise --connections, unless the server is saturated."
            ))
        } else {
            (on_its_own > 1).then(|| format!("The generator was the bottleneck: it started {on_its_own}% of the requests late, with a connection free."))
        };
    }
}
