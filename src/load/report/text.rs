//! The report in words, for the terminal and for the page.

use std::fmt;

use serde::Serialize;

use super::{Cause, Check, DeliveryReport, Latency, Limit, LoadReport, OperationReport};
use crate::model::list;

/// One line of the report as a person reads it.
#[derive(Serialize)]
pub struct Fact {
    /// Empty for a detail of the line above.
    pub label: &'static str,
    pub value: String,
}

impl LoadReport {
    /// What was run.
    pub fn plan_facts(&self) -> Vec<Fact> {
        let operations = list(self.figures.operations.iter().map(OperationReport::name));
        let up_to = if self.search.is_some() { "up to " } else { "" };
        let mut plan = format!(
            "{}, {up_to}{} connections, {:.1} s",
            self.plan, self.connections, self.figures.seconds
        );
        if self.interrupted {
            plan += ", interrupted";
        }

        vec![
            Fact::new("Target", format!("{operations} at {}", self.shown_url)),
            Fact::new("Started", &self.started),
            Fact::new("Plan", plan),
        ]
    }

    /// What came back. A search's latencies are left to its steps.
    pub fn reply_facts(&self) -> Vec<Fact> {
        let figures = &self.figures;
        let sent = format!("{} ({})", figures.sent, bytesize::ByteSize(self.bytes_sent));
        let accepted = match self.search {
            Some(_) => figures.accepted.to_string(),
            None => format!(
                "{} ({} a second)",
                figures.accepted, figures.accepted_per_second
            ),
        };
        let mut facts = vec![Fact::new("Sent", sent), Fact::new("Accepted", accepted)];

        facts.push(Fact::new("Refused", figures.refused));
        facts.extend(self.refusals.iter().map(Fact::detail));
        facts.push(Fact::new("Failed", figures.failed));
        facts.extend(self.failures.iter().map(Fact::detail));
        if figures.unsent > 0 {
            facts.push(Fact::new("Unsent", figures.unsent));
        }

        if self.search.is_none() && figures.failed < figures.sent {
            facts.push(Fact::new("Latency", figures.latency_ms));
            if figures.operations.len() > 1 {
                facts.extend(figures.operations.iter().map(Fact::detail));
            }
        }
        if let Some(delivery) = figures.delivery {
            facts.push(Fact::new("Delivered", delivery));
            if delivery.delivered > 0 && self.search.is_none() {
                facts.push(Fact::new("End to end", delivery.latency_ms));
            }
        }
        facts
    }

    /// What it comes to.
    pub fn verdict_facts(&self) -> Vec<Fact> {
        let mut facts = Vec::new();
        if self.search.is_some() {
            let rate = self.max_rate.map(|rate| format!("{rate} a second"));
            facts.push(Fact::new("Max rate", rate.as_deref().unwrap_or("none")));
            let sentences = self.limit_sentences(|check| check.breach.clone());
            facts.extend(sentences.iter().map(Fact::detail));
        }
        facts.extend(self.warning_facts());
        facts
    }

    /// The notes, and the thresholds that were broken.
    pub fn warning_facts(&self) -> Vec<Fact> {
        let notes = self.notes().map(|note| Fact::new("Note", note));
        let breaches = self.breaches.iter().map(|it| Fact::new("BREACHED", it));
        notes.chain(breaches).collect()
    }

    /// What a reader must know before trusting the figures.
    pub(super) fn notes(&self) -> impl Iterator<Item = &String> {
        let of_baseline = self.baseline.iter().flat_map(|baseline| &baseline.notes);
        self.bottleneck.iter().chain(&self.notes).chain(of_baseline)
    }

    /// Why a search went no higher. `breach_of` words a threshold if it was broken.
    pub(super) fn limit_sentences(&self, breach_of: fn(&Check) -> Option<String>) -> Vec<String> {
        let Some(search) = &self.search else {
            return Vec::new();
        };

        let mut sentences = Vec::new();
        if let Some(step) = self.failed_step() {
            let breaches: Vec<String> = step.checks.iter().filter_map(breach_of).collect();
            let breaches = breaches.join("; ");
            sentences.push(format!("At {} a second, {breaches}.", step.rate));
        }
        if let Some(operation) = &search.first_to_give_way {
            sentences.push(format!(
                "The first operation to give way was \"{operation}\"."
            ));
        }

        let caveat = match search.limit {
            Limit::Target => None,
            Limit::Generator => Some("The generator was the limit"),
            Limit::Ceiling => Some("That is the ceiling of the search"),
            Limit::Interrupted => Some("The search was interrupted"),
        };
        sentences.extend(caveat.map(|it| format!("{it}, so the target may take more.")));
        if let Some(rate) = self.max_rate {
            sentences.push(format!(
                "A short step can flatter a target, so confirm {rate} a second with a long run."
            ));
        }
        sentences
    }

    /// Says why, if no message came to the receiver at `address`.
    pub(in crate::load) fn explain_no_delivery(&mut self, address: &str) {
        let Some(delivery) = self.figures.delivery.filter(|it| it.delivered == 0) else {
            return;
        };

        let note = match (delivery.lost, delivery.unknown) {
            _ if self.figures.accepted == 0 => return,
            (0, _) => {
                "No call was acknowledged as an asynchronous message, so none was waited for."
                    .into()
            }
            (_, 0) => format!(
                "Nothing reached {address}. Check that it is in the url of one of the hub's nodes. \
                 If it is, the hub may be waiting to retry, so raise --drain."
            ),
            _ => format!(
                "Nothing that reached {address} had this run's mark. The hub may still be sending \
                 older messages. If it drops comments, put {{{{ mark }}}} in a template."
            ),
        };
        self.notes.push(note);
    }
}

impl Fact {
    fn new(label: &'static str, value: impl ToString) -> Self {
        let value = value.to_string();
        Self { label, value }
    }

    fn detail(value: impl ToString) -> Self {
        Self::new("", value)
    }
}

/// A latency with its unit.
pub fn millis(latency: f64) -> String {
    format!("{} ms", rounded(latency))
}

/// `part` as a percentage of `whole`. It reads 0% only if it is nothing.
pub fn share(part: u64, whole: u64) -> String {
    match part as f64 * 100.0 / whole.max(1) as f64 {
        percent if percent > 0.0 && percent < 0.01 => "under 0.01%".into(),
        percent => format!("{}%", rounded(percent)),
    }
}

/// With about three digits, and at most two decimals.
pub(super) fn rounded(value: f64) -> f64 {
    let scale = match value.abs() {
        100.0.. => 1.0,
        10.0.. => 10.0,
        _ => 100.0,
    };
    (value * scale).round() / scale
}

impl fmt::Display for DeliveryReport {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            out,
            "{}; {} lost, {} repeated, {} out of order, {} of another run",
            self.delivered, self.lost, self.repeated, self.out_of_order, self.unknown
        )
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
            self.name(),
            self.accepted,
            self.refused,
            self.failed,
            self.latency_ms
        )
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} x {}  {}", self.count, self.cause, self.example)
    }
}
