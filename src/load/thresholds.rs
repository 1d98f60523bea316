//! What makes a run fail.

use clap::Args;
use serde::Deserialize;

use super::report::{Check, Figures, millis, share};
use super::{Allowance, Percent, Rate};
use crate::model::HumanDuration;

/// The limits that a run must keep to, from flags or from a scenario's `[thresholds]`.
#[derive(Args, Clone, Copy, Default, Deserialize, PartialEq)]
#[serde(default, deny_unknown_fields)]
pub struct Thresholds {
    /// Exit 1 if p99 is above this
    #[arg(long, value_name = "DURATION", help_heading = "Thresholds")]
    pub max_p99: Option<HumanDuration>,
    /// Exit 1 if more than this are refused or fail: a count, or a share such as 0.5%
    #[arg(long, value_name = "N", help_heading = "Thresholds")]
    pub max_errors: Option<Allowance>,
    /// Exit 1 if fewer than this are accepted a second, or --find-max finds a lower rate
    #[arg(long, value_name = "N", help_heading = "Thresholds")]
    pub min_rate: Option<Rate>,
    /// Exit 1 if more than this many acknowledged messages are not delivered
    #[arg(long, value_name = "N", help_heading = "Thresholds")]
    pub max_lost: Option<u64>,
    /// Exit 1 if a rate or a p99 is worse than the baseline's by more than this, such as 10%
    #[arg(long, value_name = "PERCENT", help_heading = "Thresholds")]
    pub max_regression: Option<Percent>,
}

impl Thresholds {
    /// Takes from `other` each limit that this has not.
    pub fn or(self, other: Self) -> Self {
        Self {
            max_p99: self.max_p99.or(other.max_p99),
            max_errors: self.max_errors.or(other.max_errors),
            min_rate: self.min_rate.or(other.min_rate),
            max_lost: self.max_lost.or(other.max_lost),
            max_regression: self.max_regression.or(other.max_regression),
        }
    }

    /// The verdict on each limit but the baseline's.
    pub(super) fn check(&self, figures: &Figures) -> Vec<Check> {
        let mut checks = self.check_replies(figures);

        if let Some(Rate(min)) = self.min_rate {
            let rate = figures.accepted_per_second;
            let check = Check::new("Accepted a second", format!("at least {min}"), rate);
            checks.push(check.broken_if(
                rate < min,
                format!("{rate} a second were accepted, below --min-rate {min}"),
            ));
        }

        if let Some(max) = self.max_lost {
            let lost = figures.delivery.map_or(0, |delivery| delivery.lost);
            let check = Check::new("Lost messages", format!("at most {max}"), lost);
            checks.push(check.broken_if(
                lost > max,
                format!("{lost} were lost, above --max-lost {max}"),
            ));

            // A reply that is taken for an answer is not waited for, and so cannot be lost.
            let has_none = figures
                .delivery
                .is_some_and(|it| it.delivered + it.lost == 0);
            if has_none && figures.accepted > max {
                let check = Check::new("Delivered messages", "at least 1", 0);
                checks
                    .push(check.broken_if(true, "nothing was delivered, though --max-lost is set"));
            }
        }

        // Refusals are quick and none of them is lost, so they would pass the other limits.
        let has_limits = *self != Self::default();
        if has_limits && self.max_errors.is_none() && figures.accepted == 0 {
            checks.push(nothing_accepted());
        }
        checks
    }

    /// The verdict on the limits that hold for any stretch of a run, whatever its rate.
    pub(super) fn check_replies(&self, figures: &Figures) -> Vec<Check> {
        let mut checks = Vec::new();

        if let Some(max) = self.max_p99 {
            let p99 = figures.latency_ms.p99;
            let max_ms = max.0.as_secs_f64() * 1000.0;
            let check = Check::new(Check::P99, format!("at most {max_ms} ms"), millis(p99));
            let breach = format!("p99 is {p99} ms, above --max-p99 {max}");

            // To fail quickly is not to meet it.
            if figures.accepted > 0 || p99 > max_ms {
                checks.push(check.broken_if(p99 > max_ms, breach));
            }
        }

        if let Some(max) = self.max_errors {
            let (errors, sent) = (figures.errors(), figures.sent);
            let measured = format!("{errors} of {sent} ({})", share(errors, sent));
            let check = Check::new(Check::ERRORS, format!("at most {max}"), measured);
            checks.push(check.broken_if(
                max.is_exceeded(errors, sent),
                format!("{errors} of {sent} were refused or failed, above --max-errors {max}"),
            ));
        }
        checks
    }
}

pub(super) fn nothing_accepted() -> Check {
    Check::new("Accepted", "at least 1", 0).broken_if(true, "nothing was accepted")
}

/// A sentence for each limit that was not kept to.
pub(super) fn breaches(checks: &[Check]) -> Vec<String> {
    let breaches = checks.iter().filter_map(|check| check.breach.clone());
    breaches.collect()
}
