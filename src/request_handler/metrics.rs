use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use crate::connector::Connector;
use crate::model::Reason;

/// Counters since the process started.
#[derive(Default)]
pub struct Metrics {
    /// By connector, then by reason. The last place counts the accepted.
    requests: [[AtomicU64; Reason::ALL.len() + 1]; Connector::ALL.len()],
    /// The last place counts what is past every bound.
    durations: [AtomicU64; Self::BOUNDS.len() + 1],
    total_micros: AtomicU64,
}

impl Metrics {
    /// The upper bounds of the duration buckets, in microseconds.
    const BOUNDS: [u64; 17] = [
        50, 100, 250, 500, 1_000, 2_500, 5_000, 10_000, 25_000, 50_000, 100_000, 250_000, 500_000,
        1_000_000, 2_500_000, 10_000_000, 60_000_000,
    ];

    pub(super) fn count(&self, connector: Connector, reason: Option<Reason>, took: Duration) {
        let micros = took.as_micros() as u64;
        self.requests[connector as usize]
            [reason.map_or(Reason::ALL.len(), |reason| reason as usize)]
        .fetch_add(1, Relaxed);
        self.durations[Self::BOUNDS.partition_point(|bound| *bound < micros)].fetch_add(1, Relaxed);
        self.total_micros.fetch_add(micros, Relaxed);
    }

    /// A reason of `None` stands for accepted.
    pub fn requests(&self) -> impl Iterator<Item = (Connector, Option<Reason>, u64)> {
        Connector::ALL
            .iter()
            .zip(&self.requests)
            .flat_map(|(connector, counts)| {
                counts.iter().enumerate().map(|(place, count)| {
                    (
                        *connector,
                        Reason::ALL.get(place).copied(),
                        count.load(Relaxed),
                    )
                })
            })
    }

    /// Each bound in seconds, or `None` for the last, with the number of requests that took no longer.
    pub fn durations(&self) -> impl Iterator<Item = (Option<f64>, u64)> {
        self.durations
            .iter()
            .enumerate()
            .scan(0, |sum, (place, count)| {
                *sum += count.load(Relaxed);
                Some((
                    Self::BOUNDS.get(place).map(|micros| *micros as f64 / 1e6),
                    *sum,
                ))
            })
    }

    pub fn total_seconds(&self) -> f64 {
        self.total_micros.load(Relaxed) as f64 / 1e6
    }
}
