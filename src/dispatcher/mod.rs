//! Takes contracts from the store, delivers them, and records what came of it.
//!
//! PeopleSoft's three dispatchers share one loop here, so that a delivery's result and the next
//! claim share one commit.

mod bodies;
mod bookmarks;
mod bottleneck;
mod deliver;
mod handle;
mod retry;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use bottleneck::Bottleneck;
pub use deliver::preview;
use deliver::{Delivered, Deliverer, DeliveryResult};
pub use handle::DispatcherHandle;
use retry::Outages;
use tokio::task::{self, JoinError, JoinSet};
use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::sync::CancellationToken;

use crate::broker::{Broker, ConfigSnapshot};
use crate::catalog::Catalog;
use crate::config::DeliverySettings;
use crate::model::{Reason, Refusal, Status};
use crate::store::{
    Assignment, Claim, Count, DAMAGED_LANE_DELAY, DispatchBatch, Finish, Store, TargetId,
};
use crate::target::DeliveryError;

/// Finds what no hint announces: other processes' retries, and claims that ran out.
const POLL_INTERVAL: Duration = Duration::from_millis(500);
const CONTENTION_DELAY: Duration = Duration::from_millis(15);
/// Working is written only for a delivery that lasts this long, which spares most a commit.
const TIME_UNTIL_WORKING: Duration = Duration::from_millis(100);
/// At shutdown, the time that deliveries in progress get. The others are repeated later.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(5);

/// Dispatches until `stop`, and then lets the deliveries in progress end.
pub async fn run(broker: Arc<Broker>, handle: DispatcherHandle, stop: CancellationToken) {
    let start = || {
        let dispatcher = Dispatcher::new(broker.clone(), handle.clone());
        dispatcher.run(stop.clone())
    };
    handle.supervise(start, &stop).await;
}

/// The state of the loop.
struct Dispatcher {
    broker: Arc<Broker>,
    handle: DispatcherHandle,
    deliverer: Arc<Deliverer>,
    /// The config that the last batch went by.
    snapshot: Arc<ConfigSnapshot>,
    workers: JoinSet<Ended>,
    in_flight: HashMap<task::Id, InFlight>,
    /// Results that the store does not have yet.
    finished: Vec<Finish>,
    outages: Outages,
    bottleneck: Bottleneck,
    /// When the retries that this process scheduled are due.
    retries_due: BTreeSet<Instant>,
    last_turn_failed: bool,
}

/// A claim that a worker is delivering.
struct InFlight {
    claim: Claim,
    target: TargetId,
    started: Instant,
    renew_at: Instant,
}

/// What a worker gives back, and when it was done.
type Ended = (DeliveryResult, Instant);

impl Dispatcher {
    fn new(broker: Arc<Broker>, handle: DispatcherHandle) -> Self {
        Self {
            deliverer: Arc::new(Deliverer::new(broker.clone())),
            snapshot: broker.snapshot(),
            broker,
            handle,
            workers: JoinSet::new(),
            in_flight: HashMap::new(),
            finished: Vec::new(),
            outages: Outages::default(),
            bottleneck: Bottleneck::default(),
            retries_due: BTreeSet::new(),
            last_turn_failed: false,
        }
    }

    async fn run(mut self, stop: CancellationToken) {
        let broker = self.broker.clone();
        let Some(store) = broker.store() else { return };

        // The config may have been corrected while no gateway ran.
        self.retry_waiting(store, |_| true).await;

        let mut deadline = None;
        loop {
            self.follow_config(store).await;
            let Some(pause) = self.dispatch(store, deadline.is_some()).await else {
                if stop
                    .run_until_cancelled(sleep(POLL_INTERVAL))
                    .await
                    .is_none()
                {
                    return;
                }
                self.conclude_ended();
                continue;
            };
            if deadline
                .is_some_and(|deadline| self.workers.is_empty() || Instant::now() >= deadline)
            {
                return;
            }

            let wake_at = self.next_alarm(pause);
            tokio::select! {
                Some(ended) = self.workers.join_next_with_id() => self.conclude(ended),
                () = store.work_hinted() => {}
                () = self.handle.retry_requested() => {}
                () = sleep_until(wake_at) => {}
                () = stop.cancelled(), if deadline.is_none() => deadline = Some(Instant::now() + SHUTDOWN_GRACE),
            }
            self.conclude_ended();
        }
    }

    fn settings(&self) -> &DeliverySettings {
        &self.snapshot.config.settings.delivery
    }

    /// After a reload, a target whose settings changed is tried at once.
    async fn follow_config(&mut self, store: &Store) {
        let new = self.broker.snapshot();
        let old = std::mem::replace(&mut self.snapshot, new.clone());
        if !Arc::ptr_eq(&old, &new) {
            let has_changed =
                |target: &_| has_changed(target, &old.config.catalog, &new.config.catalog);
            self.retry_waiting(store, has_changed).await;
        }
    }

    async fn retry_waiting(&self, store: &Store, is_meant: impl Fn(&TargetId) -> bool) {
        let counts = store.overview().await.unwrap_or_default().counts;
        let in_retry = counts.iter().filter(|count| count.status == Status::Retry);
        // An outage outlasts the contracts that met it.
        let waiting = in_retry
            .map(Count::target_id)
            .chain(self.outages.targets().cloned());
        for target in waiting.filter(is_meant) {
            self.handle.retry_now(target);
        }
    }

    /// One exchange with the store. Returns how long to rest, or `None` if the store failed.
    async fn dispatch(&mut self, store: &Store, is_stopping: bool) -> Option<Duration> {
        let batch = Arc::new(self.next_batch(is_stopping));
        let turn = store.dispatch(batch.clone()).await;
        self.last_turn_failed = turn.is_err();
        let Ok(claims) = turn else {
            self.broker.back_pressure.release_senders();
            self.put_back(&batch);
            return None;
        };
        self.handle.note_progress();
        if let Some(damage) = &claims.damage {
            let cause = format!("A lane waits until a row is repaired: {damage}.");
            self.handle.note_setback(cause, DAMAGED_LANE_DELAY);
        }

        let now = Instant::now();
        let retried = batch
            .finished
            .iter()
            .filter(|finish| finish.status == Status::Retry);
        self.retries_due
            .extend(retried.map(|finish| now + finish.wait));
        for assignment in claims.assignments {
            self.start(assignment, now);
        }

        self.update_back_pressure(claims.took, batch.finished.len(), now);
        Some(if claims.was_contended {
            CONTENTION_DELAY
        } else {
            POLL_INTERVAL
        })
    }

    /// Tells senders whether to wait for the deliveries, after a turn that `took` so long.
    fn update_back_pressure(&mut self, took: Duration, delivered: usize, now: Instant) {
        let in_flight = self.in_flight.values();
        let busy_workers =
            |target: &TargetId| in_flight.clone().filter(|it| it.target == *target).count();
        (self.bottleneck).note_turn(took, delivered, busy_workers, now);

        let waiting_for_psigw: HashSet<_> = self
            .in_flight
            .values()
            .filter(|work| {
                self.bottleneck
                    .is_waiting_for_psigw(&work.target, now - work.started)
            })
            .map(|work| &work.target)
            .collect();

        match waiting_for_psigw.len() {
            0 => self.broker.back_pressure.release_senders(),
            targets => self
                .broker
                .back_pressure
                .note_deliveries(delivered, targets),
        }
    }

    fn next_batch(&mut self, is_stopping: bool) -> DispatchBatch {
        let now = Instant::now();
        let lease = self.settings().lease.0;
        let workers = if is_stopping {
            0
        } else {
            self.settings().workers
        };
        self.retries_due = self.retries_due.split_off(&now);

        let retry_now = self.handle.take_retry_requests();
        for target in &retry_now {
            self.outages.probe_now(target, now);
        }

        let mut capacity: HashMap<_, _> = self.outages.capacities(now).collect();
        let mut renewed = Vec::new();
        for work in self.in_flight.values_mut() {
            let left = capacity.entry(work.target.clone()).or_insert(workers);
            *left = left.saturating_sub(1);
            if work.renew_at <= now {
                work.renew_at = now + lease / 3;
                renewed.push(work.claim.clone());
            }
        }

        DispatchBatch {
            finished: std::mem::take(&mut self.finished),
            renewed,
            lease,
            capacity,
            default_capacity: workers,
            retry_now,
            // One body that cannot be read must not fail every turn.
            reads_contents: !self.last_turn_failed,
        }
    }

    /// Recording a result twice is harmless, because the first time ends the claim.
    fn put_back(&mut self, batch: &DispatchBatch) {
        self.finished.clone_from(&batch.finished);
        for in_flight in self.in_flight.values_mut() {
            in_flight.renew_at = Instant::now();
        }
        for target in &batch.retry_now {
            self.handle.retry_now(target.clone());
        }
    }

    fn next_alarm(&self, pause: Duration) -> Instant {
        let renewals = self.in_flight.values().map(|in_flight| in_flight.renew_at);
        let alarms = renewals.chain(self.retries_due.first().copied());
        alarms.fold(Instant::now() + pause, Instant::min)
    }

    fn start(&mut self, Assignment { claim, content }: Assignment, now: Instant) {
        let deliverer = self.deliverer.clone();
        let item = claim.item.clone();
        let worker = self.workers.spawn(async move {
            let result = deliverer.deliver(&item, content).await;
            (result, Instant::now())
        });

        let work = InFlight {
            target: claim.item.target_id(),
            claim,
            started: now,
            renew_at: now + TIME_UNTIL_WORKING,
        };
        self.in_flight.insert(worker.id(), work);
    }

    fn conclude_ended(&mut self) {
        while let Some(ended) = self.workers.try_join_next_with_id() {
            self.conclude(ended);
        }
    }

    fn conclude(&mut self, ended: Result<(task::Id, Ended), JoinError>) {
        let (worker, (result, ended_at)) =
            ended.unwrap_or_else(|panic| (panic.id(), (Err(crashed(&panic)), Instant::now())));
        let Some(work) = self.in_flight.remove(&worker) else {
            return;
        };

        match result {
            Ok(_) => (self.bottleneck).note_attempt(work.target, ended_at - work.started),
            Err(_) => self.bottleneck.note_failure(work.target),
        }
        let finish = self.decide(work.claim, result);
        self.finished.push(finish);
    }

    /// What an attempt's result makes of its contract.
    fn decide(&mut self, claim: Claim, result: DeliveryResult) -> Finish {
        let item = &claim.item;
        let settings = &self.snapshot.config.settings.delivery;
        let error = result.as_ref().err();
        // Each piece of a split has retries of its own.
        let bookmarks = &self.deliverer.bookmarks;
        let has_moved = error.is_some() && bookmarks.take_moved(item.id);
        let next = self.outages.conclude(
            item.target_id(),
            if has_moved { 0 } else { item.retries },
            error,
            settings,
            Instant::now(),
        );

        if let Some(DeliveryError::Internal(refusal)) = error {
            let cause = format!("Deliveries are put off: {}", refusal.full_explanation());
            self.handle.note_setback(cause, next.wait);
        }
        if matches!(next.status, Status::Done | Status::Error) {
            bookmarks.remove(item.id);
        }

        let (delivered, error) = match result {
            Ok(delivered) => (delivered, None),
            Err(error) => (Delivered::default(), Some(error.into_refusal())),
        };
        if let Some(error) = error.as_ref().filter(|_| next.status.is_blocked()) {
            let status = next.status.label();
            let cause = error.full_explanation();
            tracing::warn!(
                "the {} contract {} is in {status}: {cause}",
                item.kind,
                item.id
            );
        }

        Finish {
            claim,
            status: next.status,
            retries: next.retries,
            wait: next.wait,
            error,
            reply: delivered.reply,
            filtered: delivered.filtered,
        }
    }
}

fn crashed(panic: &JoinError) -> DeliveryError {
    let explanation = format!("psigw failed while delivering: {panic}.");
    DeliveryError::Permanent(Refusal::new(Reason::HandlerError, explanation))
}

/// Whether a target is reached in another way under the new catalog.
fn has_changed(target: &TargetId, old: &Catalog, new: &Catalog) -> bool {
    match target {
        TargetId::Node(name) => {
            let [old, new] = [old, new].map(|catalog| {
                catalog
                    .node(name)
                    .map(|node| (&node.target, &node.reply_to))
            });
            old != new
        }
        TargetId::Handler { operation, name } => {
            let [old, new] =
                [old, new].map(|catalog| catalog.operation(operation)?.handlers.get(name));
            old != new
        }
    }
}
