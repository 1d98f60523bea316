//! The result of a run. Doc comments on its types become the JSON Schema's descriptions.
//!
//! A report is also read back, as a baseline. So a field that an earlier release did not write
//! must have a default.

mod chart;
mod curve;
mod figures;
mod page;
mod tables;
mod text;
mod timeline;

pub use curve::CurvePoint;
pub use figures::{Cause, DeliveryReport, Figures, Latency, OperationReport};
use serde::{Deserialize, Serialize};
pub use tables::Table;
pub use text::{millis, share};
pub use timeline::Point;

use super::{MessageSource, Pace, Workload};
use crate::model::HumanDuration;

/// What a run of `psigw load` sent, and how it was answered.
#[derive(Default, Deserialize, Serialize)]
#[cfg_attr(
    test,
    derive(schemars::JsonSchema),
    schemars(title = "psigw load report")
)]
pub struct LoadReport {
    /// From `--title`, or from the scenario.
    pub title: Option<String>,
    /// That of the first operation, without its query.
    pub url: String,
    /// What the URLs of all operations have in common, for a person to read.
    #[serde(skip)]
    shown_url: String,
    /// In UTC.
    pub started: String,
    /// The pace, in words.
    pub plan: String,
    /// In a search, the most that a step used.
    pub connections: usize,
    /// Of the whole run, with all its stages or steps.
    #[serde(flatten)]
    pub figures: Figures,
    pub bytes_sent: u64,
    /// By catalogue number, the most frequent first.
    pub refusals: Vec<Cause>,
    pub failures: Vec<Cause>,
    /// Set if the figures say more about the generator than about the server.
    pub bottleneck: Option<String>,
    /// What else explains the figures.
    #[serde(default)]
    pub notes: Vec<String>,
    /// With `--find-max`, the highest rate that met every threshold, if one did.
    pub max_rate: Option<f64>,
    /// Set with `--find-max`.
    pub search: Option<SearchReport>,
    /// One for each of `--stages`.
    #[serde(default)]
    pub stages: Vec<StageReport>,
    /// Set with `--baseline`.
    pub baseline: Option<Comparison>,
    /// The verdict on each threshold. In a search they are those at `max_rate`.
    #[serde(default)]
    pub checks: Vec<Check>,
    /// The thresholds that were passed. Any makes the exit status 1.
    pub breaches: Vec<String>,
    pub interrupted: bool,
    pub timeline: Vec<Point>,
}

/// One stage of a profile, or one step of a search. It has the requests that were due in it.
#[derive(Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct StageReport {
    /// The requests a second that were asked for.
    pub rate: f64,
    /// Set if the rate changed evenly to this.
    pub ramp_to: Option<f64>,
    pub start_seconds: f64,
    #[serde(flatten)]
    pub figures: Figures,
    pub checks: Vec<Check>,
}

/// How `--find-max` came to its rate.
#[derive(Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct SearchReport {
    pub limit: Limit,
    /// How long each rate was to be held.
    #[serde(default)]
    pub step_seconds: f64,
    /// The lowest rate above `max_rate` that failed.
    pub failed_rate: Option<f64>,
    /// The thresholds that broke at `failed_rate`.
    pub breaches: Vec<String>,
    /// The operation of a mix that did worst at `failed_rate`.
    pub first_to_give_way: Option<String>,
    /// In the order in which they were tried.
    pub steps: Vec<StageReport>,
}

/// Why a search went no higher.
#[derive(Clone, Copy, PartialEq, Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Limit {
    /// The target broke a threshold.
    Target,
    /// The generator could not send faster, so the target may take more.
    Generator,
    /// The rate of `--ceiling` met every threshold.
    Ceiling,
    /// The search was stopped before it had ended.
    Interrupted,
}

/// The verdict on one threshold.
#[derive(Clone, Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Check {
    pub name: String,
    /// In words.
    pub limit: String,
    /// In words.
    pub measured: String,
    /// Null if the threshold was met.
    pub breach: Option<String>,
}

/// How the run differs from an earlier one.
#[derive(Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Comparison {
    /// When the earlier run began, in UTC.
    pub started: String,
    /// What makes the two runs less alike than they should be.
    pub notes: Vec<String>,
    pub changes: Vec<Change>,
    /// The earlier run's latency against its rate, for the page.
    #[serde(skip)]
    pub curve: Vec<CurvePoint>,
}

/// One figure in both runs.
#[derive(Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Change {
    /// With its unit.
    pub name: String,
    pub before: f64,
    pub now: f64,
    /// Above zero if the figure rose. Null if it was zero before.
    pub percent: Option<f64>,
    /// It is worse by more than `--max-regression`.
    pub regressed: bool,
}

impl LoadReport {
    /// `sources` is not empty.
    pub(super) fn new(
        title: Option<String>,
        sources: &[MessageSource],
        workload: &Workload,
    ) -> Self {
        let url = sources[0].shown_url();
        let shown_url = if sources.iter().all(|source| source.shown_url() == url) {
            url.clone()
        } else {
            url.split('/').take(3).collect::<Vec<_>>().join("/")
        };

        let (plan, connections) = match workload {
            Workload::Search(search) => {
                let step = HumanDuration(search.step);
                let plan = format!("find the highest rate in steps of {step}");
                (plan, search.max_connections())
            }
            Workload::Scheduled {
                schedule,
                connections,
            } => (pace_in_words(&schedule.pace), *connections),
        };
        Self {
            title,
            url,
            shown_url,
            started: format!("{:.0}", jiff::Timestamp::now()),
            plan,
            connections,
            ..Self::default()
        }
    }

    /// The last step of a search at this rate, which is the one that counted.
    pub(super) fn step_at(&self, rate: Option<f64>) -> Option<&StageReport> {
        let steps = &self.search.as_ref()?.steps;
        steps.iter().rfind(|step| Some(step.rate) == rate)
    }

    /// The step that a search could not pass.
    fn failed_step(&self) -> Option<&StageReport> {
        self.step_at(self.search.as_ref()?.failed_rate)
    }
}

impl StageReport {
    pub(super) fn has_passed(&self) -> bool {
        self.checks.iter().all(Check::is_met)
    }

    pub(super) fn has_broken(&self, name: &str) -> bool {
        let mut checks = self.checks.iter();
        checks.any(|check| check.name == name && !check.is_met())
    }

    pub(super) fn has_slow_replies(&self) -> bool {
        self.has_broken(Check::P99) || self.has_broken(Check::REPLIES) || self.figures.unsent > 0
    }
}

impl Check {
    pub(super) const P99: &str = "p99 latency";
    pub(super) const ERRORS: &str = "Errors";
    pub(super) const HIGHEST_RATE: &str = "Highest rate";
    pub(super) const REGRESSION: &str = "Regression";
    pub(super) const REPLIES: &str = "Backlog of replies";
    pub(super) const DELIVERIES: &str = "Backlog of deliveries";

    pub(super) fn new(name: &str, limit: impl Into<String>, measured: impl ToString) -> Self {
        Self {
            name: name.into(),
            limit: limit.into(),
            measured: measured.to_string(),
            breach: None,
        }
    }

    pub(super) fn broken_if(self, is_broken: bool, breach: impl Into<String>) -> Self {
        let breach = is_broken.then(|| breach.into());
        Self { breach, ..self }
    }

    pub(super) fn is_met(&self) -> bool {
        self.breach.is_none()
    }

    /// A stage's verdict, worded to stand among those of the whole run.
    pub(super) fn in_stage(&self, number: usize) -> Self {
        let breach = self.breach.as_ref();
        Self {
            name: format!("{} in stage {number}", self.name),
            breach: breach.map(|breach| format!("in stage {number}, {breach}")),
            ..self.clone()
        }
    }
}

fn pace_in_words(pace: &Pace) -> String {
    match pace {
        Pace::FlatOut => "flat out".into(),
        Pace::Rate { first, last } if first == last => format!("{first} a second"),
        Pace::Rate { first, last } => format!("from {first} to {last} a second"),
        Pace::Stages(stages) => format!("stages {stages}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_schema_file_is_current() {
        crate::config::tests::assert_schema_is_current::<LoadReport>("load-report.schema.json");
    }
}
