//! What makes a run fail.

use std::fmt;
use std::str::FromStr;

use super::LoadReport;
use crate::model::HumanDuration;

#[derive(Default, PartialEq)]
pub struct Thresholds {
    pub p99: Option<HumanDuration>,
    pub errors: Option<Allowance>,
    pub rate: Option<f64>,
    pub lost: Option<u64>,
}

/// How many requests may be refused or fail.
#[derive(Clone, Copy, PartialEq)]
pub enum Allowance {
    Count(u64),
    Percent(f64),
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

impl Thresholds {
    pub(super) fn breaches(&self, report: &LoadReport) -> Vec<String> {
        let (errors, sent) = (report.refused + report.failed, report.sent);
        let is_passed = |most: &Allowance| match *most {
            Allowance::Count(count) => errors > count,
            Allowance::Percent(percent) => errors as f64 * 100.0 > percent * sent as f64,
        };
        let (p99, rate, lost) = (
            report.latency_ms.p99,
            report.accepted_per_second,
            report.delivery.map_or(0, |delivery| delivery.lost),
        );
        let breaches = [
            self.p99
                .filter(|most| p99 > most.0.as_secs_f64() * 1000.0)
                .map(|most| format!("p99 is {p99} ms, above --max-p99 {most}")),
            self.errors.filter(is_passed).map(|most| {
                format!("{errors} of {sent} were refused or failed, above --max-errors {most}")
            }),
            self.rate
                .filter(|least| rate < *least)
                .map(|least| format!("{rate} a second were accepted, below --min-rate {least}")),
            self.lost
                .filter(|most| lost > *most)
                .map(|most| format!("{lost} were lost, above --max-lost {most}")),
            // Refusals are quick, and none of them is lost.
            (report.accepted == 0 && self.errors.is_none() && *self != Self::default())
                .then(|| "nothing was accepted".into()),
        ];
        breaches.into_iter().flatten().collect()
    }
}
