//! Sends schedules, and keeps the run's timeline going in and between them.

use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::runtime::RuntimeMetrics;
use tokio::task::JoinSet;
use tokio::time::{Interval, MissedTickBehavior};
use tokio_util::sync::CancellationToken;

use super::connection::Http1Connection;
use super::receiver::Receiver;
use super::report::{LoadReport, Point, StageReport};
use super::schedule::{Schedule, Tickets};
use super::search::StepWatch;
use super::sender::{self, Shared};
use super::starts::Starts;

/// How often a point is added to the timeline, and progress is shown.
const TICK: Duration = Duration::from_millis(500);

/// A run in progress.
pub(super) struct Generator<'a> {
    shared: Arc<Shared>,
    report: LoadReport,
    drain: Duration,
    stop: CancellationToken,
    progress: &'a mut dyn FnMut(&Point, &LoadReport),
    started: Instant,
    /// `None` once the timeline has ended.
    ticks: Option<Interval>,
    /// The schedules that have been started, in order.
    schedules: Vec<Arc<Tickets>>,
}

/// How the sending of one schedule went.
pub(super) struct Sent {
    /// Empty unless the schedule has stages.
    pub stages: Vec<StageReport>,
    pub unsent: u64,
    pub starts: Starts,
    /// The share of the generator's threads' time that they spent working, from 0 to about 1.
    pub utilisation: f64,
}

impl<'a> Generator<'a> {
    pub fn new(
        shared: Shared,
        report: LoadReport,
        drain: Duration,
        stop: CancellationToken,
        progress: &'a mut dyn FnMut(&Point, &LoadReport),
    ) -> Self {
        Self {
            shared: Arc::new(shared),
            report,
            drain,
            stop,
            progress,
            started: Instant::now(),
            ticks: None,
            schedules: Vec::new(),
        }
    }

    /// Begins the timeline.
    pub fn start_clock(&mut self) {
        self.started = Instant::now();
        let mut ticks = tokio::time::interval_at((self.started + TICK).into(), TICK);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Skip);
        self.ticks = Some(ticks);
    }

    pub fn is_stopped(&self) -> bool {
        self.stop.is_cancelled()
    }

    pub fn receiver(&self) -> Option<&Receiver> {
        self.shared.receiver.as_deref()
    }

    /// Connects ahead of a schedule, so that it is no part of the first requests' latency.
    /// A connection that fails here is tried again, and counted, by its sender.
    pub async fn connect(&mut self, count: usize) -> Vec<Option<Http1Connection>> {
        let shared = self.shared.clone();
        let connect = async |_| {
            let connecting = Http1Connection::connect(shared.sources[0].url(), &shared.tls);
            let attempt = tokio::time::timeout(shared.timeout, connecting);
            attempt.await.ok()?.ok()
        };

        let all = futures_util::future::join_all((0..count).map(connect));
        self.wait_for(all).await.unwrap_or_default()
    }

    /// Returns when every request has ended. A `watch` may cut the schedule short.
    pub async fn send(
        &mut self,
        schedule: &Schedule,
        connections: Vec<Option<Http1Connection>>,
        mut watch: Option<&mut StepWatch<'_>>,
    ) -> Result<Sent, String> {
        let shared = self.shared.clone();
        let first_number = self.schedules.last().map_or(0, |last| last.next_number());
        shared.tally.lock().begin(schedule.stages().len());

        let clock = BusyClock::start();
        let tickets = schedule.start(clock.started, first_number);
        self.schedules.push(tickets.clone());
        let mut senders = JoinSet::new();
        for (index, connection) in connections.into_iter().enumerate() {
            senders.spawn(sender::run(
                shared.clone(),
                tickets.clone(),
                index,
                connection,
            ));
        }

        let watching = async {
            if let Some(watch) = &mut watch {
                watch.run(&shared, &tickets).await;
            }
            std::future::pending().await
        };
        let sending = async {
            tokio::select! {
                ended = join_all(&mut senders) => ended,
                never = watching => never,
            }
        };
        let ended = self.wait_for(sending).await;
        if ended.is_none() {
            tickets.give_up();
        }
        tickets.close();
        senders.shutdown().await;
        ended.transpose()?;

        let unsent = tickets.unsent();
        self.report.figures.unsent += unsent;
        Ok(Sent {
            stages: self.stage_reports(schedule, &tickets),
            unsent,
            starts: shared.tally.lock().starts(),
            utilisation: clock.utilisation(),
        })
    }

    /// Waits for the deliveries that are still to come.
    pub async fn drain(&mut self) {
        if let Some(receiver) = self.shared.receiver.clone() {
            self.wait_for(receiver.drain(self.drain)).await;
        }
    }

    /// Sends nothing for a while, so that the target can finish work that it has fallen behind on.
    pub async fn rest(&mut self, time: Duration) {
        let rest = tokio::time::sleep(time.min(self.drain));
        self.wait_for(rest).await;
    }

    /// Ends the timeline, and gives the report the figures of all replies.
    pub fn conclude(&mut self) {
        self.close_interval();
        self.ticks = None;
        self.shared.tally.lock().conclude(&mut self.report);
    }

    pub fn into_report(mut self) -> LoadReport {
        self.report.figures.delivery = self.receiver().map(Receiver::report);
        self.report.interrupted = self.is_stopped();
        self.report
    }

    /// `None` if the run is stopped first.
    async fn wait_for<T>(&mut self, work: impl Future<Output = T>) -> Option<T> {
        let mut work = pin!(work);
        loop {
            let tick = async { Some(self.ticks.as_mut()?.tick().await) };
            tokio::select! {
                biased;
                () = self.stop.cancelled() => return None,
                Some(_) = tick => {}
                result = &mut work => return Some(result),
            }

            let point = self.close_interval();
            (self.progress)(&point, &self.report);
        }
    }

    fn close_interval(&mut self) -> Point {
        let elapsed = self.started.elapsed();
        let mut point = self.shared.tally.lock().close_interval(elapsed);

        let middle = self.started + Duration::from_secs_f64(point.start.midpoint(point.end));
        let rates = self.schedules.iter().filter_map(|it| it.rate_at(middle));
        point.rate = rates.reduce(f64::max);
        self.report.add(&point);
        point
    }

    fn stage_reports(&self, schedule: &Schedule, tickets: &Tickets) -> Vec<StageReport> {
        let tally = self.shared.tally.lock();
        let mut reports = Vec::new();
        let mut start = tickets.started();

        for (index, stage) in schedule.stages().iter().enumerate() {
            let planned_end = start + stage.duration;
            let end = planned_end.min(tickets.given_up().unwrap_or(planned_end));
            let mut figures = tally.stage_figures(index, start..end);
            if tickets.given_up().is_none() {
                figures.unsent = stage.requests() - figures.sent;
            }

            reports.push(StageReport {
                rate: stage.first,
                ramp_to: (stage.last != stage.first).then_some(stage.last),
                start_seconds: (start - self.started).as_secs_f64(),
                figures,
                checks: Vec::new(),
            });
            start = planned_end;
        }
        reports
    }
}

/// The error is the first sender's that has one.
async fn join_all(senders: &mut JoinSet<Result<(), String>>) -> Result<(), String> {
    while let Some(ended) = senders.join_next().await {
        ended.map_err(|error| error.to_string())??;
    }
    Ok(())
}

/// Measures how busy the generator's own threads are.
struct BusyClock {
    started: Instant,
    runtime: RuntimeMetrics,
    busy_before: Duration,
}

impl BusyClock {
    fn start() -> Self {
        let runtime = tokio::runtime::Handle::current().metrics();
        Self {
            started: Instant::now(),
            busy_before: busy_time(&runtime),
            runtime,
        }
    }

    fn utilisation(&self) -> f64 {
        let busy = busy_time(&self.runtime) - self.busy_before;
        let available = self.started.elapsed().as_secs_f64() * self.runtime.num_workers() as f64;
        busy.as_secs_f64() / available
    }
}

fn busy_time(runtime: &RuntimeMetrics) -> Duration {
    (0..runtime.num_workers())
        .map(|worker| runtime.worker_total_busy_duration(worker))
        .sum()
}
