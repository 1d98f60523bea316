//! `--find-max`: tries rates in steps, to find the highest that meets every threshold.

mod backlog;
mod rates;
mod watch;

use std::time::Duration;

use rates::RateFinder;
pub use watch::StepWatch;

use super::generator::Generator;
use super::receiver::Receiver;
use super::report::{Check, Figures, Limit, LoadReport, SearchReport, StageReport};
use super::stages::{Stage, Stages};
use super::starts::Starts;
use super::thresholds::breaches;
use super::{Allowance, Percent, Rate, Schedule, Thresholds};

/// Refusals are quick, so with no limit on them any rate would pass.
const DEFAULT_MAX_ERRORS: Allowance = Allowance::Share(Percent(1.0));
const MIN_CONNECTIONS: usize = 32;
const MAX_CONNECTIONS: usize = 512;
/// How slow a reply is taken to be at worst, where no threshold says.
const DEFAULT_SLOWEST_REPLY: Duration = Duration::from_secs(1);
/// After a failed step, the target gets at least this share of a step to recover.
const MIN_REST: f64 = 0.2;

/// Where a search starts, and how far it may go.
pub struct Search {
    pub start: f64,
    pub ceiling: Option<f64>,
    pub step: Duration,
    /// `None` opens as many as each step needs.
    pub connections: Option<usize>,
}

/// A step that has been sent and judged.
struct Step {
    report: StageReport,
    connections: usize,
    starts: Starts,
    utilisation: f64,
}

impl Search {
    pub(super) fn max_connections(&self) -> usize {
        self.connections.unwrap_or(MAX_CONNECTIONS)
    }

    pub(super) async fn run(
        &self,
        mut generator: Generator<'_>,
        thresholds: &Thresholds,
    ) -> Result<LoadReport, String> {
        let for_each_step = Thresholds {
            max_p99: thresholds.max_p99,
            max_errors: thresholds.max_errors.or(Some(DEFAULT_MAX_ERRORS)),
            max_lost: thresholds.max_lost.or(generator.receiver().map(|_| 0)),
            ..Thresholds::default()
        };
        let mut finder = RateFinder::new(self.start, self.ceiling);
        let mut steps: Vec<Step> = Vec::new();

        generator.start_clock();
        while let Some(rate) = finder.next_rate() {
            if let Some(last) = steps.last().filter(|last| !last.report.has_passed()) {
                let slowest = Duration::from_secs_f64(last.report.figures.latency_ms.max / 1000.0);
                let rest = slowest.max(self.step.mul_f64(MIN_REST));
                generator.rest(rest).await;
            }

            let step = self.try_rate(&mut generator, rate, &for_each_step).await?;
            if generator.is_stopped() {
                break;
            }
            finder.record(rate, step.report.has_passed());
            steps.push(step);
        }

        generator.conclude();
        let mut report = generator.into_report();
        conclude(&mut report, &finder, steps, self.step, thresholds.min_rate);
        Ok(report)
    }

    async fn try_rate(
        &self,
        generator: &mut Generator<'_>,
        rate: f64,
        thresholds: &Thresholds,
    ) -> Result<Step, String> {
        let schedule = Schedule::of_stages(Stages(vec![Stage {
            first: rate,
            last: rate,
            duration: self.step,
        }]));
        let count = self.connections_for(rate, thresholds);
        let connections = generator.connect(count).await;
        if let Some(receiver) = generator.receiver() {
            receiver.begin_step();
        }

        let mut watch = StepWatch::new(thresholds, rate, self.step);
        let sending = generator.send(&schedule, connections, Some(&mut watch));
        let mut sent = sending.await?;
        generator.drain().await;

        let mut report = sent.stages.remove(0);
        report.figures.delivery = generator.receiver().and_then(Receiver::end_step);
        report.checks = watch.check(&report.figures);
        Ok(Step {
            report,
            connections: count,
            starts: sent.starts,
            utilisation: sent.utilisation,
        })
    }

    /// Enough that they can all be in use only when replies are too slow anyway.
    fn connections_for(&self, rate: f64, thresholds: &Thresholds) -> usize {
        let slowest = thresholds
            .max_p99
            .map_or(DEFAULT_SLOWEST_REPLY, |max| max.0);
        let needed = (2.0 * rate * slowest.as_secs_f64()) as usize;
        self.connections
            .unwrap_or(needed.clamp(MIN_CONNECTIONS, MAX_CONNECTIONS))
    }
}

/// Gives the report the rate that was found, and what lay above it.
fn conclude(
    report: &mut LoadReport,
    finder: &RateFinder,
    steps: Vec<Step>,
    step_time: Duration,
    min: Option<Rate>,
) {
    let last_at = |rate: Option<f64>| steps.iter().rfind(|step| Some(step.report.rate) == rate);
    let best = last_at(finder.highest_passed());
    let broken = last_at(finder.lowest_failed());
    let at_ease = steps.iter().find(|step| step.report.has_passed());

    report.max_rate = finder.highest_passed();
    report.connections = steps.iter().map(|it| it.connections).max().unwrap_or(0);
    report.bottleneck = broken
        .zip(at_ease)
        .and_then(|(it, at_ease)| it.bottleneck(at_ease));
    report.checks = best.map_or(Vec::new(), |best| best.report.checks.clone());
    report.checks.extend(check_rate(report.max_rate, min));

    let limit = match broken {
        _ if finder.next_rate().is_some() => Limit::Interrupted,
        None => Limit::Ceiling,
        Some(_) if report.bottleneck.is_some() => Limit::Generator,
        Some(_) => Limit::Target,
    };
    let first_to_give_way = broken
        .zip(at_ease)
        .filter(|_| limit == Limit::Target)
        .and_then(|(broken, at_ease)| worst_operation(&broken.report, &at_ease.report.figures));

    report.search = Some(SearchReport {
        limit,
        step_seconds: step_time.as_secs_f64(),
        failed_rate: finder.lowest_failed(),
        breaches: broken.map_or(Vec::new(), |step| breaches(&step.report.checks)),
        first_to_give_way,
        steps: steps.into_iter().map(|step| step.report).collect(),
    });
}

fn check_rate(found: Option<f64>, min: Option<Rate>) -> Option<Check> {
    const NAME: &str = Check::HIGHEST_RATE;
    let limit = min.map_or("at least one rate passes".into(), |Rate(min)| {
        format!("at least {min} a second")
    });

    let Some(found) = found else {
        return Some(
            Check::new(NAME, limit, "none").broken_if(true, "no rate met every threshold"),
        );
    };
    let Rate(min) = min?;
    Some(
        Check::new(NAME, limit, format!("{found} a second")).broken_if(
            found < min,
            format!("the highest rate is {found} a second, below --min-rate {min}"),
        ),
    )
}

/// The operation of a mix that did worst by the threshold that broke. `None` if only deliveries
/// broke the step.
fn worst_operation(broken: &StageReport, at_ease: &Figures) -> Option<String> {
    let operations = &broken.figures.operations;
    if operations.len() < 2 {
        return None;
    }

    let scores: Vec<f64> = if broken.has_broken(Check::ERRORS) {
        let shares = operations.iter().map(|it| it.error_share());
        shares.collect()
    } else if broken.has_broken(Check::P99) {
        operations.iter().map(|it| it.latency_ms.p99).collect()
    } else if broken.has_slow_replies() {
        let pairs = operations.iter().zip(&at_ease.operations);
        let rises = pairs.map(|(now, before)| now.latency_ms.p99 - before.latency_ms.p99);
        rises.collect()
    } else {
        return None;
    };

    let scored = operations.iter().zip(scores);
    let (worst, _) = scored.max_by(|(_, one), (_, other)| one.total_cmp(other))?;
    Some(worst.name().into())
}

impl Step {
    /// Says so if the generator, and not the target, made this step fail.
    fn bottleneck(&self, at_ease: &Self) -> Option<String> {
        let is_its_fault = self.report.has_slow_replies()
            && (self.starts).is_generators_fault(self.utilisation, &at_ease.starts);

        let unsent = self.report.figures.unsent;
        let note = self.starts.bottleneck(self.utilisation, unsent);
        note.filter(|_| is_its_fault)
    }
}
