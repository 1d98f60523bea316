//! The load generator: a schedule, connections that keep to it, and a report.

mod connection;
mod html;
mod number_set;
mod receiver;
mod report;
mod schedule;
mod sender;
mod source;
mod tally;
mod thresholds;

use std::sync::Arc;
use std::time::{Duration, Instant};

use connection::Http1Connection;
pub use connection::take_chunks;
use http::Uri;
use parking_lot::Mutex;
use receiver::Receiver;
pub use report::{LoadReport, Point};
pub use schedule::{Pace, Schedule};
use sender::Shared;
pub use source::{Bodies, MessageSource};
use tally::Tally;
pub use thresholds::{Allowance, Thresholds};
use tokio::runtime::RuntimeMetrics;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

/// How often a point is added to the timeline, and progress is shown.
const TICK: Duration = Duration::from_millis(500);

/// What a run sends, how fast, and what makes it fail.
pub struct LoadPlan {
    /// One for each operation in the mix. They all go to one server.
    pub sources: Vec<MessageSource>,
    pub schedule: Schedule,
    pub connections: usize,
    /// For one request, or one attempt to connect.
    pub timeout: Duration,
    pub tls: rustls::ClientConfig,
    pub receive: Option<ReceivePlan>,
    pub thresholds: Thresholds,
}

/// Makes the generator the hub's target as well.
pub struct ReceivePlan {
    pub address: String,
    /// How long to wait for a delivery after the last send.
    pub drain_timeout: Duration,
}

/// Runs until the schedule ends or `stop` is cancelled, and reports either way.
/// `progress` is called twice a second.
pub async fn run(
    plan: LoadPlan,
    stop: CancellationToken,
    mut progress: impl FnMut(&Point, &LoadReport),
) -> Result<LoadReport, String> {
    let first_source = plan.sources.first().ok_or("name at least one operation")?;
    let url = first_source.url().clone();
    let tls = Arc::new(plan.tls);
    let receiver = match &plan.receive {
        Some(receive) => Some(Receiver::start(&receive.address, plan.connections).await?),
        None => None,
    };

    let connecting = connect_all(&url, &tls, plan.connections, plan.timeout);
    let connections = stop.run_until_cancelled(connecting).await;

    let clock = RunClock::start();
    let tally = Tally::new(plan.sources.iter().map(MessageSource::operation));
    let shared = Arc::new(Shared {
        sources: plan.sources,
        tickets: plan.schedule.start(clock.started),
        tally: Mutex::new(tally),
        tls,
        timeout: plan.timeout,
        receiver,
    });
    let mut senders = JoinSet::new();
    for (index, connection) in connections.into_iter().flatten().enumerate() {
        senders.spawn(sender::run(shared.clone(), index, connection));
    }

    let mut report = LoadReport::new(&url, plan.connections, &plan.schedule);
    let mut ticks = tokio::time::interval_at((clock.started + TICK).into(), TICK);
    while !senders.is_empty() {
        tokio::select! {
            Some(ended) = senders.join_next() => ended.map_err(|error| error.to_string())??,
            _ = ticks.tick() => {
                let point = shared.tally.lock().close_interval(clock.elapsed(), &mut report);
                progress(&point, &report);
            }
            () = stop.cancelled() => senders.shutdown().await,
        }
    }

    if !stop.is_cancelled() {
        report.unsent = shared.tickets.unsent();
    }
    shared.tickets.close();
    shared
        .tally
        .lock()
        .conclude(clock.elapsed(), clock.utilisation(), &mut report);

    if let (Some(receiver), Some(receive)) = (&shared.receiver, &plan.receive) {
        let draining = receiver.drain(receive.drain_timeout);
        stop.run_until_cancelled(draining).await;
        report.delivery = Some(receiver.report());
    }

    report.interrupted = stop.is_cancelled();
    report.breaches = plan.thresholds.breaches(&report);
    Ok(report)
}

/// Connects before the clock starts, so that it is no part of the first requests' latency.
/// A connection that fails here is tried again, and counted, by its sender.
async fn connect_all(
    url: &Uri,
    tls: &Arc<rustls::ClientConfig>,
    count: usize,
    timeout: Duration,
) -> Vec<Option<Http1Connection>> {
    let connect = async |_| {
        let attempt = tokio::time::timeout(timeout, Http1Connection::connect(url, tls));
        attempt.await.ok()?.ok()
    };
    futures_util::future::join_all((0..count).map(connect)).await
}

/// Times a run, and how busy the generator's own threads are during it.
struct RunClock {
    started: Instant,
    runtime: RuntimeMetrics,
    busy_before: Duration,
}

impl RunClock {
    fn start() -> Self {
        let runtime = tokio::runtime::Handle::current().metrics();
        Self {
            started: Instant::now(),
            busy_before: busy_time(&runtime),
            runtime,
        }
    }

    fn elapsed(&self) -> Duration {
        self.started.elapsed()
    }

    /// The share of the threads' time that they spent working, from 0 to about 1.
    fn utilisation(&self) -> f64 {
        let busy = busy_time(&self.runtime) - self.busy_before;
        let available = self.elapsed().as_secs_f64() * self.runtime.num_workers() as f64;
        busy.as_secs_f64() / available
    }
}

fn busy_time(runtime: &RuntimeMetrics) -> Duration {
    (0..runtime.num_workers())
        .map(|worker| runtime.worker_total_busy_duration(worker))
        .sum()
}
