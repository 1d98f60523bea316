//! Counts and histograms, in memory that does not grow with the run.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;
use std::time::{Duration, Instant};

use hdrhistogram::Histogram;

use super::MessageSource;
use super::report::{Cause, Figures, Latency, LoadReport, OperationReport, Point};
use super::starts::Starts;

/// Further causes are counted together, as "other".
const MAX_CAUSES: usize = 100;
const MAX_LATENCY: Duration = Duration::from_secs(3600);
const SIGNIFICANT_DIGITS: u8 = 3;

/// How a request ended.
pub(super) enum ReplyClass {
    Accepted {
        /// The receiver is to wait for it: it has a mark, and was acknowledged and not answered.
        is_awaited: bool,
    },
    /// The gateway answered with an error, which has this catalogue number.
    Refused { number: String, text: String },
    /// There was no reply, or an HTTP error that is not the gateway's.
    Failed { cause: String },
}

/// The measurements of one request. Its times count from when it was due.
pub(super) struct Sample {
    /// Its index in the mix.
    pub operation: usize,
    /// Its index in the schedule.
    pub stage: usize,
    pub class: ReplyClass,
    pub ended: Instant,
    pub start_delay: Duration,
    /// No connection was free when it became due.
    pub had_to_queue: bool,
    pub latency: Duration,
    pub bytes: usize,
}

/// The running totals of all connections.
pub(super) struct Tally {
    /// The name and the label of each operation in the mix.
    names: Vec<(String, String)>,
    whole: Mix,
    /// Of the schedule that is being sent, as `starts` is.
    stages: Vec<Mix>,
    starts: Starts,
    interval: Counts,
    interval_errors: BTreeMap<String, u64>,
    interval_start: Duration,
    bytes: u64,
    refusals: Causes,
    failures: Causes,
}

/// How the requests of a stage have ended so far.
#[derive(Clone, Copy, Default)]
pub(super) struct Progress {
    pub ended: u64,
    pub errors: u64,
    /// Those whose latency was above a limit.
    pub slow: u64,
}

/// A histogram in microseconds, up to an hour. Each operation has one in each stage, so it takes
/// no memory while it is empty, and then only what its highest value needs.
#[derive(Default)]
pub(super) struct Latencies(Option<Histogram<u64>>);

/// The counts of each operation, in the whole run or in one stage.
struct Mix {
    operations: Vec<Counts>,
    last_ended: Option<Instant>,
}

/// The counts and latencies of one operation, or of one interval.
#[derive(Default)]
struct Counts {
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
    pub fn new(sources: &[MessageSource]) -> Self {
        let names = sources
            .iter()
            .map(|source| (source.operation().into(), source.label().into()));
        Self {
            names: names.collect(),
            whole: Mix::new(sources.len()),
            stages: Vec::new(),
            starts: Starts::default(),
            interval: Counts::default(),
            interval_errors: BTreeMap::new(),
            interval_start: Duration::ZERO,
            bytes: 0,
            refusals: Causes::default(),
            failures: Causes::default(),
        }
    }

    /// Makes ready for a schedule with this many stages, which may be none.
    pub fn begin(&mut self, stages: usize) {
        self.stages = (0..stages).map(|_| Mix::new(self.names.len())).collect();
        self.starts = Starts::default();
    }

    pub fn record(&mut self, sample: Sample) {
        self.whole.record(&sample);
        if let Some(stage) = self.stages.get_mut(sample.stage) {
            stage.record(&sample);
        }
        self.starts.record(&sample);
        self.interval.record(&sample);
        self.bytes += sample.bytes as u64;

        let cause = match sample.class {
            ReplyClass::Accepted { .. } => return,
            ReplyClass::Refused { number, text } => self.refusals.record(number, text),
            ReplyClass::Failed { cause } => self.failures.record(cause, String::new()),
        };
        *self.interval_errors.entry(cause).or_default() += 1;
    }

    /// Takes what was recorded since the last call.
    pub fn close_interval(&mut self, elapsed: Duration) -> Point {
        let latency = self.interval.latencies.summary();
        let point = Point {
            start: self.interval_start.as_secs_f64(),
            end: elapsed.as_secs_f64(),
            rate: None,
            accepted: self.interval.accepted,
            refused: self.interval.refused,
            failed: self.interval.failed,
            errors: std::mem::take(&mut self.interval_errors),
            p50_ms: latency.p50,
            p99_ms: latency.p99,
        };

        self.interval = Counts::default();
        self.interval_start = elapsed;
        point
    }

    pub fn starts(&self) -> Starts {
        self.starts
    }

    pub fn progress(&self, stage: usize, slow_above: Option<Duration>) -> Progress {
        let mut progress = Progress::default();
        for counts in &self.stages[stage].operations {
            let errors = counts.refused + counts.failed;
            progress.ended += counts.accepted + errors;
            progress.errors += errors;
            progress.slow += slow_above.map_or(0, |limit| counts.latencies.count_above(limit));
        }
        progress
    }

    /// A stage lasts as long as it was `planned` to, or until its last reply if that is later.
    pub fn stage_figures(&self, stage: usize, planned: Range<Instant>) -> Figures {
        let stage = &self.stages[stage];
        let end = planned.end.max(stage.last_ended.unwrap_or(planned.end));
        let time = end.saturating_duration_since(planned.start);
        stage.figures(&self.names, time.as_secs_f64())
    }

    /// Gives the report the figures of the whole run, once its last interval is closed.
    pub fn conclude(&self, report: &mut LoadReport) {
        report.figures = Figures {
            unsent: report.figures.unsent,
            ..self.whole.figures(&self.names, report.figures.seconds)
        };
        report.bytes_sent = self.bytes;
        report.refusals = self.refusals.most_frequent_first();
        report.failures = self.failures.most_frequent_first();
    }
}

impl Mix {
    fn new(operations: usize) -> Self {
        Self {
            operations: (0..operations).map(|_| Counts::default()).collect(),
            last_ended: None,
        }
    }

    fn record(&mut self, sample: &Sample) {
        self.operations[sample.operation].record(sample);
        self.last_ended = Some(sample.ended);
    }

    fn figures(&self, names: &[(String, String)], seconds: f64) -> Figures {
        let mut figures = Figures::default();
        let mut latencies = Latencies::default();

        for (counts, (operation, label)) in self.operations.iter().zip(names) {
            figures.add(counts.accepted, counts.refused, counts.failed, seconds);
            latencies.add(&counts.latencies);
            figures.operations.push(OperationReport {
                operation: operation.clone(),
                label: (label != operation).then(|| label.clone()),
                accepted: counts.accepted,
                refused: counts.refused,
                failed: counts.failed,
                latency_ms: counts.latencies.summary(),
            });
        }
        figures.latency_ms = latencies.summary();
        figures
    }
}

impl Latencies {
    pub fn record(&mut self, latency: Duration) {
        *self.histogram() += latency.min(MAX_LATENCY).as_micros() as u64;
    }

    pub fn summary(&self) -> Latency {
        let Some(histogram) = &self.0 else {
            return Latency::default();
        };

        let millis_at = |quantile| histogram.value_at_quantile(quantile) as f64 / 1000.0;
        Latency {
            min: millis_at(0.0),
            mean: histogram.mean().round() / 1000.0,
            p50: millis_at(0.5),
            p90: millis_at(0.9),
            p99: millis_at(0.99),
            p999: millis_at(0.999),
            max: millis_at(1.0),
        }
    }

    fn add(&mut self, other: &Self) {
        if let Some(other) = &other.0 {
            *self.histogram() += other;
        }
    }

    fn count_above(&self, limit: Duration) -> u64 {
        let limit = limit.as_micros() as u64;
        let with_slower = self.0.as_ref().filter(|it| it.max() > limit);
        with_slower.map_or(0, |it| it.count_between(limit + 1, it.max()))
    }

    fn histogram(&mut self) -> &mut Histogram<u64> {
        let growing = || Histogram::new(SIGNIFICANT_DIGITS).expect("the precision is valid");
        self.0.get_or_insert_with(growing)
    }
}

impl Counts {
    fn record(&mut self, sample: &Sample) {
        match sample.class {
            ReplyClass::Accepted { .. } => self.accepted += 1,
            ReplyClass::Refused { .. } => self.refused += 1,
            ReplyClass::Failed { .. } => self.failed += 1,
        }
        self.latencies.record(sample.latency);
    }
}

impl Causes {
    /// Returns the name under which it was counted.
    fn record(&mut self, mut name: String, example: String) -> String {
        if self.0.len() >= MAX_CAUSES && !self.0.contains_key(&name) {
            name = "other".into();
        }

        let cause = self.0.entry(name).or_insert_with_key(|name| Cause {
            cause: name.clone(),
            count: 0,
            example,
        });
        cause.count += 1;
        cause.cause.clone()
    }

    fn most_frequent_first(&self) -> Vec<Cause> {
        let mut causes: Vec<Cause> = self.0.values().cloned().collect();
        causes.sort_by_key(|cause| Reverse(cause.count));
        causes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn latencies_of(latency: Duration) -> Latencies {
        let mut latencies = Latencies::default();
        latencies.record(latency);
        latencies
    }

    #[test]
    fn a_histogram_takes_only_the_memory_that_its_values_need() {
        let counters = |it: Latencies| it.0.map_or(0, |it| it.distinct_values());
        assert_eq!(counters(Latencies::default()), 0);
        assert_eq!(counters(latencies_of(Duration::from_millis(1))), 2048);
    }

    #[test]
    fn histograms_of_different_sizes_add_up() {
        let mut sum = latencies_of(Duration::from_millis(1));
        sum.add(&latencies_of(Duration::from_secs(100)));

        let Latency { min, max, .. } = sum.summary();
        assert_eq!((min, (max / 1000.0).round()), (1.0, 100.0));
    }
}
