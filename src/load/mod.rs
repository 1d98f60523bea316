//! The load generator: a schedule, connections that keep to it, and a report.
//!
//! A plain run sends one [`Schedule`]. A [`Search`] sends one for each rate that it tries.

mod baseline;
mod connection;
mod envelope;
mod generator;
mod number_set;
mod quantity;
mod receiver;
mod report;
mod rows;
mod schedule;
mod search;
mod sender;
mod source;
mod stages;
mod starts;
mod tally;
mod thresholds;

use std::time::Duration;

pub use baseline::Baseline;
pub use connection::take_chunks;
pub use envelope::Envelope;
use generator::Generator;
pub use quantity::{Allowance, Percent, Rate};
pub use report::{LoadReport, Point, Table};
pub use rows::Rows;
pub use schedule::{Pace, Schedule};
pub use search::Search;
pub use source::{Bodies, Call, MessageSource};
pub use stages::Stages;
pub use thresholds::Thresholds;
use tokio_util::sync::CancellationToken;

/// What a run sends, how fast, and what makes it fail.
pub struct LoadPlan {
    pub title: Option<String>,
    /// One for each operation in the mix. They all go to one server.
    pub sources: Vec<MessageSource>,
    pub workload: Workload,
    /// For one request, or one attempt to connect.
    pub timeout: Duration,
    pub tls: rustls::ClientConfig,
    /// An address at which the generator is the hub's target as well.
    pub receive: Option<String>,
    /// How long to wait for a target that shows no progress.
    pub drain: Duration,
    pub thresholds: Thresholds,
    pub baseline: Option<Baseline>,
}

/// How fast a run sends.
pub enum Workload {
    Scheduled {
        schedule: Schedule,
        connections: usize,
    },
    Search(Search),
}

/// Runs until the workload ends or `stop` is cancelled, and reports either way.
/// `progress` is called twice a second.
pub async fn run(
    plan: LoadPlan,
    stop: CancellationToken,
    progress: &mut dyn FnMut(&Point, &LoadReport),
) -> Result<LoadReport, String> {
    if plan.sources.is_empty() {
        return Err("name at least one operation".into());
    }
    let report = LoadReport::new(plan.title, &plan.sources, &plan.workload);

    let receiver = match &plan.receive {
        Some(address) => Some(receiver::Receiver::start(address, report.connections).await?),
        None => None,
    };
    let shared = sender::Shared::new(plan.sources, plan.tls, plan.timeout, receiver);
    let generator = Generator::new(shared, report, plan.drain, stop, progress);

    let mut report = match &plan.workload {
        Workload::Scheduled {
            schedule,
            connections,
        } => run_schedule(generator, schedule, *connections, &plan.thresholds).await?,
        Workload::Search(search) => search.run(generator, &plan.thresholds).await?,
    };

    if let Some(address) = &plan.receive {
        report.explain_no_delivery(address);
    }
    if let Some(baseline) = plan.baseline {
        baseline.compare(&mut report, plan.thresholds.max_regression);
    }
    report.breaches = thresholds::breaches(&report.checks);
    Ok(report)
}

async fn run_schedule(
    mut generator: Generator<'_>,
    schedule: &Schedule,
    connections: usize,
    thresholds: &Thresholds,
) -> Result<LoadReport, String> {
    let connections = generator.connect(connections).await;
    generator.start_clock();

    let sent = generator.send(schedule, connections, None).await?;
    generator.conclude();
    generator.drain().await;

    let mut report = generator.into_report();
    match sent.starts.saturation(sent.utilisation) {
        Some(note) => report.notes.push(note),
        None => report.bottleneck = sent.starts.bottleneck(sent.utilisation, sent.unsent),
    }
    report.checks = thresholds.check(&report.figures);

    // A short peak would otherwise hide among the many good requests around it.
    report.stages = sent.stages;
    for (stage, number) in report.stages.iter_mut().zip(1..) {
        stage.checks = thresholds.check_replies(&stage.figures);
        let broken = stage.checks.iter().filter(|check| !check.is_met());
        report
            .checks
            .extend(broken.map(|check| check.in_stage(number)));
    }
    Ok(report)
}
