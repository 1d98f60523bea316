//! What makes a run fail.

use std::fmt;
use std::str::FromStr;

use super::LoadReport;
use crate::model::HumanDuration;

/// The limits that a run must keep to, each named for its flag.
#[derive(Default, PartialEq)]
pub struct Thresholds {
    pub max_p99: Option<HumanDuration>,
    pub max_errors: Option<Allowance>,
    pub min_rate: Option<f64>,
    pub max_lost: Option<u64>,
}

/// How many requests may be refused or fail.
#[derive(Clone, Copy, PartialEq)]
pub enum Allowance {
    Count(u64),
    Percent(f64),
}

impl Thresholds {
    /// A sentence for each limit that the run did not keep to.
    pub(super) fn breaches(&self, report: &LoadReport) -> Vec<String> {
        let mut breaches = Vec::new();

        let p99 = report.latency_ms.p99;
        if let Some(max) = self.max_p99
            && p99 > max.0.as_secs_f64() * 1000.0
        {
            breaches.push(format!("p99 is {p99} ms, above --max-p99 {max}"));
        }

        let errors = report.refused + report.failed;
        let sent = report.sent;
        if let Some(max) = self.max_errors
            && max.is_exceeded(errors, sent)
        {
            breaches.push(format!(
                "{errors} of {sent} were refused or failed, above --max-errors {max}"
            ));
        }

        let rate = report.accepted_per_second;
        if let Some(min) = self.min_rate
            && rate < min
        {
            breaches.push(format!(
                "{rate} a second were accepted, below --min-rate {min}"
            ));
        }

        let lost = report.delivery.map_or(0, |delivery| delivery.lost);
        if let Some(max) = self.max_lost
            && lost > max
        {
            breaches.push(format!("{lost} were lost, above --max-lost {max}"));
        }

        // Refusals are quick and none of them is lost, so they would pass the other limits.
        let has_limits = *self != Self::default();
        if has_limits && self.max_errors.is_none() && report.accepted == 0 {
            breaches.push("nothing was accepted".into());
        }
        breaches
    }
}

impl Allowance {
    fn is_exceeded(self, errors: u64, sent: u64) -> bool {
        match self {
            Self::Count(count) => errors > count,
            Self::Percent(percent) => errors as f64 * 100.0 > percent * sent as f64,
        }
    }
}

impl FromStr for Allowance {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let allowance = match text.strip_suffix('%') {
            Some(percent) => percent
                .parse()
                .ok()
                .filter(|percent| (0.0..=100.0).contains(percent))
                .map(Self::Percent),
            None => text.parse().ok().map(Self::Count),
        };
        allowance.ok_or("write a count such as 5, or a share such as 0.5%")
    }
}

impl fmt::Display for Allowance {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Count(count) => write!(out, "{count}"),
            Self::Percent(percent) => write!(out, "{percent}%"),
        }
    }
}
