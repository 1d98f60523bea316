//! The load generator: a schedule, connections that keep to it, and a report.

mod connection;
mod html;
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
use parking_lot::Mutex;
use receiver::Receiver;
pub use report::{LoadReport, Point};
pub use schedule::{Pace, Schedule};
use sender::Shared;
pub use source::{Bodies, MessageSource};
use tally::Tally;
pub use thresholds::{Allowance, Thresholds};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

const TICK: Duration = Duration::from_millis(500);

pub struct LoadPlan {
    pub sources: Vec<MessageSource>,
    pub schedule: Schedule,
    pub connections: usize,
    pub timeout: Duration,
    pub tls: rustls::ClientConfig,
    /// Where to listen as the receiver, and how long to wait for a delivery after the last send.
    pub receive: Option<(String, Duration)>,
    pub thresholds: Thresholds,
}

/// Runs until the schedule ends or `stop`, and reports either way. `progress` is called twice a second.
pub async fn run(
    plan: LoadPlan,
    stop: CancellationToken,
    mut progress: impl FnMut(&Point, &LoadReport),
) -> Result<LoadReport, String> {
    let LoadPlan {
        sources,
        schedule,
        connections,
        timeout,
        tls,
        receive,
        thresholds,
    } = plan;
    let (tls, url) = (
        Arc::new(tls),
        sources
            .first()
            .ok_or("name at least one operation")?
            .url()
            .clone(),
    );
    let receiver = match &receive {
        Some((address, _)) => Some(Receiver::start(address, connections).await?),
        None => None,
    };
    // Connecting is no part of the first requests' latency. One that fails here is tried again, and counted, later.
    let connect = async |_| {
        tokio::time::timeout(timeout, Http1Connection::connect(&url, &tls))
            .await
            .ok()?
            .ok()
    };
    let lines = stop
        .run_until_cancelled(futures_util::future::join_all(
            (0..connections).map(connect),
        ))
        .await
        .unwrap_or_default();

    let (runtime, started) = (tokio::runtime::Handle::current().metrics(), Instant::now());
    let busy = || {
        (0..runtime.num_workers())
            .map(|worker| runtime.worker_total_busy_duration(worker))
            .sum::<Duration>()
    };
    let (busy_before, tickets) = (busy(), schedule.start(started));
    let tally = Mutex::new(Tally::new(sources.iter().map(MessageSource::operation)));
    let shared = Arc::new(Shared {
        sources,
        tickets,
        tally,
        tls,
        timeout,
        receiver,
    });
    let mut senders = JoinSet::new();
    lines
        .into_iter()
        .enumerate()
        .for_each(|(lane, line)| drop(senders.spawn(sender::send(shared.clone(), lane, line))));

    let mut report = LoadReport::new(&url, connections, &schedule);
    let mut ticks = tokio::time::interval_at((started + TICK).into(), TICK);
    while !senders.is_empty() {
        tokio::select! {
            Some(ended) = senders.join_next() => ended.map_err(|error| error.to_string())??,
            _ = ticks.tick() => {
                let point = shared.tally.lock().close_interval(started.elapsed(), &mut report);
                progress(&point, &report);
            }
            () = stop.cancelled() => senders.shutdown().await,
        }
    }
    let elapsed = started.elapsed();
    let utilisation = (busy() - busy_before).as_secs_f64()
        / (elapsed.as_secs_f64() * runtime.num_workers() as f64);
    shared.tally.lock().conclude(
        elapsed,
        utilisation,
        if stop.is_cancelled() {
            0
        } else {
            shared.tickets.unsent()
        },
        &mut report,
    );
    shared.tickets.close();
    if let Some((receiver, (_, timeout))) = shared.receiver.as_ref().zip(receive) {
        stop.run_until_cancelled(receiver.drain(timeout)).await;
        report.delivery = Some(receiver.report());
    }
    report.interrupted = stop.is_cancelled();
    report.breaches = thresholds.breaches(&report);
    Ok(report)
}
