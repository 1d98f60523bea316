//! Counts requests and their durations, with three atomic additions and no lock.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use crate::connector::Connector;
use crate::model::Reason;

/// The upper bounds of the duration buckets.
const BOUNDS_MICROS: [u64; 17] = [
    50, 100, 250, 500, 1_000, 2_500, 5_000, 10_000, 25_000, 50_000, 100_000, 250_000, 500_000,
    1_000_000, 2_500_000, 10_000_000, 60_000_000,
];

/// Counters since the process started.
#[derive(Default)]
pub struct Metrics {
    by_connector: [Outcomes; Connector::ALL.len()],
    /// The last bucket counts what is past every bound.
    durations: [AtomicU64; BOUNDS_MICROS.len() + 1],
    total_micros: AtomicU64,
}

/// How many requests to one connector ended in one way.
pub struct RequestCount {
    pub connector: Connector,
    /// `None` for those that were accepted.
    pub refusal: Option<Reason>,
    pub count: u64,
}

/// The counters of one connector.
#[derive(Default)]
struct Outcomes {
    accepted: AtomicU64,
    refused: [AtomicU64; Reason::ALL.len()],
}

impl Metrics {
    /// Each connector's accepted requests, and its refusals of each reason that has been given.
    pub fn requests(&self) -> Vec<RequestCount> {
        let mut counts = Vec::new();
        for &connector in Connector::ALL {
            let refusals = Reason::ALL.iter().copied().map(Some);
            for refusal in refusals.chain([None]) {
                let count = self.counter(connector, refusal).load(Relaxed);
                if refusal.is_none() || count > 0 {
                    counts.push(RequestCount {
                        connector,
                        refusal,
                        count,
                    });
                }
            }
        }
        counts
    }

    /// Each bucket's bound in seconds, and its own count. The last bound is infinite.
    pub fn durations(&self) -> Vec<(f64, u64)> {
        let bounds = BOUNDS_MICROS.iter().map(|micros| *micros as f64 / 1e6);
        let counts = self.durations.iter().map(|count| count.load(Relaxed));
        bounds.chain([f64::INFINITY]).zip(counts).collect()
    }

    pub fn total_seconds(&self) -> f64 {
        self.total_micros.load(Relaxed) as f64 / 1e6
    }

    pub(super) fn count(&self, connector: Connector, refusal: Option<Reason>, took: Duration) {
        self.counter(connector, refusal).fetch_add(1, Relaxed);

        let micros = took.as_micros() as u64;
        let bucket = BOUNDS_MICROS.partition_point(|bound| *bound < micros);
        self.durations[bucket].fetch_add(1, Relaxed);
        self.total_micros.fetch_add(micros, Relaxed);
    }

    fn counter(&self, connector: Connector, refusal: Option<Reason>) -> &AtomicU64 {
        let outcomes = &self.by_connector[connector as usize];
        match refusal {
            Some(reason) => &outcomes.refused[reason as usize],
            None => &outcomes.accepted,
        }
    }
}
