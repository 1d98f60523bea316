//! `--baseline`: how a run differs from an earlier one.

use std::path::Path;

use super::report::{Change, Check, Comparison, Figures, Latency, Limit, LoadReport};
use super::{Percent, Workload};
use crate::config::read_text;
use crate::model::list;

/// A smaller rise in latency is noise, however large a share it is.
const MIN_RISE_MS: f64 = 1.0;
/// With fewer, a p99 is one of the ten slowest requests, and so differs from run to run by chance.
const MIN_SAMPLES: u64 = 1000;

/// An earlier run's report.
pub struct Baseline(LoadReport);

/// One figure in both runs.
struct Pair {
    name: String,
    before: f64,
    now: f64,
    rule: Rule,
}

/// Which way a figure gets worse, if `--max-regression` applies to it.
#[derive(Clone, Copy, PartialEq)]
enum Rule {
    Rate,
    Latency,
    /// A latency that is only shown, because one of the runs has too few requests to trust it.
    TooFewSamples,
    OnlyShown,
}

impl Baseline {
    /// Refuses a report that cannot be compared with what `workload` will measure.
    pub fn open(path: &Path, workload: &Workload) -> Result<Self, String> {
        let file = path.display();
        let text = read_text(path)?;
        if text.trim().is_empty() {
            return Err(format!(
                "{file} is empty. If this run's output goes there, send that to another file."
            ));
        }

        let report: LoadReport = serde_json::from_str(&text).map_err(|error| {
            format!("{file} is not a report that psigw load --json wrote: {error}")
        })?;
        let problem = match (&report.search, workload) {
            (None, Workload::Search(_)) => "is not of a run with --find-max, and this run is one",
            (Some(_), Workload::Scheduled { .. }) => "is of a run with --find-max, and this is not",
            (Some(_), _) if report.max_rate.is_none() => "has no rate that met its thresholds",
            _ if report.figures.accepted == 0 => "is of a run in which nothing was accepted",
            _ => return Ok(Self(report)),
        };
        Err(format!("{file} {problem}. Give another baseline."))
    }

    /// Adds the comparison to `report`, and a verdict if there is a `limit`.
    pub(super) fn compare(self, report: &mut LoadReport, limit: Option<Percent>) {
        let before = &self.0;
        let pairs = match report.search {
            Some(_) => pairs_of_searches(before, report),
            None => pairs_of_runs(&before.figures, &report.figures),
        };

        let mut notes = differences(before, report);
        if let Some(limit) = limit {
            report.checks.push(check(&pairs, limit));
            notes.extend(note_on_samples(&pairs));
        }
        report.baseline = Some(Comparison {
            started: before.started.clone(),
            notes,
            changes: pairs.into_iter().map(|it| it.into_change(limit)).collect(),
            curve: before.curve(),
        });
    }
}

impl Pair {
    fn new(name: impl Into<String>, before: f64, now: f64, rule: Rule) -> Self {
        let name = name.into();
        Self {
            name,
            before,
            now,
            rule,
        }
    }

    fn percent(&self) -> Option<f64> {
        let change = (self.before > 0.0).then(|| (self.now / self.before - 1.0) * 100.0)?;
        // Adding zero makes a negative zero plain.
        Some((change * 10.0).round() / 10.0 + 0.0)
    }

    /// In percent, and zero unless it has got worse.
    fn regression(&self) -> f64 {
        let percent = self.percent().unwrap_or_default();
        match self.rule {
            Rule::Rate if percent < 0.0 => -percent,
            Rule::Latency if self.now - self.before >= MIN_RISE_MS => percent,
            _ => 0.0,
        }
    }

    fn into_change(self, limit: Option<Percent>) -> Change {
        Change {
            percent: self.percent(),
            regressed: limit.is_some_and(|limit| self.regression() > limit.0),
            before: self.before,
            now: self.now,
            name: self.name,
        }
    }
}

fn pairs_of_runs(before: &Figures, now: &Figures) -> Vec<Pair> {
    let pair = |name, figure: fn(&Figures) -> f64, rule| {
        Pair::new(name, figure(before), figure(now), rule)
    };
    let error_share = |it: &Figures| it.errors() as f64 * 100.0 / it.sent.max(1) as f64;

    let mut pairs = vec![
        pair("Accepted a second", |it| it.accepted_per_second, Rule::Rate),
        pair("Errors (%)", error_share, Rule::OnlyShown),
        pair("p50 (ms)", |it| it.latency_ms.p50, Rule::OnlyShown),
    ];
    pairs.extend(p99_pairs(before, now, "", Rule::Latency));
    pairs
}

/// Latency is shown at the highest rate that both passed, since it is alike at no other.
fn pairs_of_searches(before: &LoadReport, now: &LoadReport) -> Vec<Pair> {
    let [rate_before, rate_now] = [before, now].map(|it| it.max_rate.unwrap_or_default());
    let mut pairs = vec![Pair::new("Highest rate", rate_before, rate_now, Rule::Rate)];

    let steps = now.search.iter().flat_map(|search| &search.steps);
    let shared = steps
        .filter_map(|step| Some((before.step_at(Some(step.rate))?, step)))
        .filter(|(before, now)| before.has_passed() && now.has_passed())
        .max_by(|one, other| one.1.rate.total_cmp(&other.1.rate));
    if let Some((before, now)) = shared {
        let at = format!(" at {} a second", now.rate);
        pairs.extend(p99_pairs(
            &before.figures,
            &now.figures,
            &at,
            Rule::OnlyShown,
        ));
    }
    pairs
}

/// Of all replies, of each operation that both mixes have, and of deliveries.
fn p99_pairs(before: &Figures, now: &Figures, at: &str, rule: Rule) -> Vec<Pair> {
    let pair = |of: &str, before: (Latency, u64), now: (Latency, u64)| {
        let rule = match rule {
            Rule::Latency if before.1.min(now.1) < MIN_SAMPLES => Rule::TooFewSamples,
            rule => rule,
        };
        Pair::new(format!("p99{of}{at} (ms)"), before.0.p99, now.0.p99, rule)
    };
    let [earlier, later] = [before, now].map(|it| (it.latency_ms, it.sent));
    let mut pairs = vec![pair("", earlier, later)];

    for operation in now.operations.iter().filter(|_| now.operations.len() > 1) {
        let name = operation.name();
        if let Some(earlier) = before.operations.iter().find(|it| it.name() == name) {
            let [earlier, later] = [earlier, operation].map(|it| (it.latency_ms, it.sent()));
            pairs.push(pair(&format!(" of {name}"), earlier, later));
        }
    }
    if let Some((before, now)) = before.delivery.zip(now.delivery) {
        let [earlier, later] = [before, now].map(|it| (it.latency_ms, it.delivered));
        pairs.push(pair(" of delivery", earlier, later));
    }
    pairs
}

fn note_on_samples(pairs: &[Pair]) -> Option<String> {
    let unjudged = pairs.iter().filter(|it| it.rule == Rule::TooFewSamples);
    let names = list(unjudged.map(|it| it.name.trim_end_matches(" (ms)")));
    (!names.is_empty()).then(|| {
        format!(
            "Not checked for regression: {names}. A p99 needs {MIN_SAMPLES} requests in both \
             runs, so run for longer."
        )
    })
}

/// The verdict on the figure that has got worse by most.
fn check(pairs: &[Pair], limit: Percent) -> Check {
    let check =
        |measured: &str| Check::new(Check::REGRESSION, format!("at most {limit}"), measured);
    let worse = pairs.iter().filter(|pair| pair.regression() > 0.0);
    let Some(worst) = worse.max_by(|one, other| one.regression().total_cmp(&other.regression()))
    else {
        return check("none");
    };

    let (name, regression) = (&worst.name, worst.regression());
    check(&format!("{name} is {regression}% worse")).broken_if(
        regression > limit.0,
        format!(
            "{name} went from {} to {}, which is {regression}% worse, above --max-regression {limit}",
            worst.before, worst.now
        ),
    )
}

fn differences(before: &LoadReport, now: &LoadReport) -> Vec<String> {
    let names = |report: &LoadReport| {
        let operations = report.figures.operations.iter();
        let mut names: Vec<String> = operations.map(|it| it.name().into()).collect();
        names.sort();
        names
    };

    let mut notes = Vec::new();
    if before.plan != now.plan {
        notes.push(format!("The baseline had another plan: {}.", before.plan));
    }
    if names(before) != names(now) {
        let names = names(before).join(", ");
        notes.push(format!("The baseline had other operations: {names}."));
    }
    if before.interrupted {
        notes.push("The baseline was interrupted.".into());
    } else if (before.search.as_ref()).is_some_and(|search| search.limit != Limit::Target) {
        notes.push("The baseline did not reach the target's limit.".into());
    }
    notes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_lower_rate_or_a_noticeably_higher_latency_is_a_regression() {
        for (rule, before, now, regression) in [
            (Rule::Rate, 200.0, 150.0, 25.0),
            (Rule::Rate, 200.0, 300.0, 0.0),
            (Rule::Latency, 20.0, 30.0, 50.0),
            (Rule::Latency, 20.0, 10.0, 0.0),
            (Rule::Latency, 0.3, 0.9, 0.0),
            (Rule::Latency, 0.0, 9.0, 0.0),
            (Rule::OnlyShown, 1.0, 9.0, 0.0),
        ] {
            let pair = Pair::new("", before, now, rule);
            assert_eq!(pair.regression(), regression, "{before} {now}");
        }
    }
}
