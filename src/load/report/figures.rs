//! The counts and latencies of a run, or of a part of it.

use serde::{Deserialize, Serialize};

/// What was sent in a stretch of time, and how it was answered.
#[derive(Default, Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Figures {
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
    /// At a set rate, counted from the scheduled start.
    pub latency_ms: Latency,
    /// The figures of each operation in the mix.
    pub operations: Vec<OperationReport>,
    /// Set if the generator was the receiver too, but not for a stage.
    pub delivery: Option<DeliveryReport>,
}

/// A summary of latencies, in milliseconds.
#[derive(Clone, Copy, Default, Deserialize, Serialize)]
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
#[derive(Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct OperationReport {
    pub operation: String,
    /// What the report calls it, if that is not its name.
    pub label: Option<String>,
    pub accepted: u64,
    pub refused: u64,
    pub failed: u64,
    pub latency_ms: Latency,
}

/// One cause of refusals or of failures.
#[derive(Clone, Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Cause {
    pub cause: String,
    pub count: u64,
    /// The text of the first such refusal.
    pub example: String,
}

/// What the hub delivered back to the generator.
#[derive(Clone, Copy, Default, Deserialize, Serialize)]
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

impl Figures {
    pub fn errors(&self) -> u64 {
        self.refused + self.failed
    }

    /// Adds requests to the totals, which are then those of this many `seconds`.
    pub fn add(&mut self, accepted: u64, refused: u64, failed: u64, seconds: f64) {
        self.accepted += accepted;
        self.refused += refused;
        self.failed += failed;
        self.sent = self.accepted + self.errors();
        self.seconds = seconds;

        let rate = self.accepted as f64 / seconds.max(1e-6);
        self.accepted_per_second = (rate * 10.0).round() / 10.0;
    }
}

impl OperationReport {
    /// No other operation of the mix has the same.
    pub fn name(&self) -> &str {
        self.label.as_ref().unwrap_or(&self.operation)
    }

    pub fn errors(&self) -> u64 {
        self.refused + self.failed
    }

    pub fn sent(&self) -> u64 {
        self.accepted + self.errors()
    }

    pub fn error_share(&self) -> f64 {
        self.errors() as f64 / self.sent().max(1) as f64
    }
}
