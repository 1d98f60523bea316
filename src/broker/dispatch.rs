//! The three dispatchers. They share one loop, so that a delivery's result and the next claim share one commit.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use tokio::task::{self, JoinError, JoinSet};
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;

use super::Broker;
use super::deliver::Delivery;
use crate::config;
use crate::model::{Kind, Reason, Refusal, Status};
use crate::store::{Claim, DispatchBatch, Finish};
use crate::target::DeliveryError;

/// Finds what no hint announces: other processes' retries, and claims that ran out.
const POLL: Duration = Duration::from_millis(500);
const AFTER_CONTENTION: Duration = Duration::from_millis(15);
/// Working is written only for a delivery that lasts this long, which spares most of them a commit.
const UNTIL_WORKING: Duration = Duration::from_millis(100);
const LONGEST_WAIT: Duration = Duration::from_secs(60);
/// At shutdown, the time that deliveries in progress get. The others are repeated later.
const GRACE: Duration = Duration::from_secs(5);

type Target = (Kind, String);

#[derive(Default)]
struct Dispatcher {
    workers: JoinSet<Delivery>,
    /// Each claim, with the time of its next renewal.
    claims: HashMap<task::Id, (Claim, Instant)>,
    finished: Vec<Finish>,
    /// Targets that cannot be reached. One lane probes for all of them.
    outages: HashMap<Target, Outage>,
    alarms: BTreeSet<Instant>,
}

struct Outage {
    failures: u32,
    until: Instant,
}

impl Broker {
    pub async fn dispatch(self: Arc<Self>, stop: CancellationToken) {
        let Some(store) = &self.store else { return };
        let mut dispatcher = Dispatcher::default();
        let mut deadline = None;
        loop {
            let settings = self.setup().config.settings.delivery.clone();
            let turn = Arc::new(dispatcher.next_turn(&settings, deadline.is_some()));
            let pause = match store.dispatch(turn.clone()).await {
                Ok(handout) => {
                    let now = Instant::now();
                    dispatcher.alarms.extend(
                        turn.finished
                            .iter()
                            .filter(|finish| finish.status == Status::Retry)
                            .map(|finish| now + finish.wait),
                    );
                    handout
                        .claims
                        .into_iter()
                        .for_each(|claim| dispatcher.start(&self, claim));
                    if handout.was_contended {
                        AFTER_CONTENTION
                    } else {
                        POLL
                    }
                }
                Err(_) => {
                    // Recording a result twice is harmless, because the first time ends the claim.
                    dispatcher.finished.clone_from(&turn.finished);
                    dispatcher
                        .claims
                        .values_mut()
                        .for_each(|(_, renewal)| *renewal = Instant::now());
                    stop.run_until_cancelled(tokio::time::sleep(POLL)).await;
                    if stop.is_cancelled() {
                        return;
                    }
                    Duration::ZERO
                }
            };
            if deadline
                .is_some_and(|deadline| dispatcher.workers.is_empty() || Instant::now() >= deadline)
            {
                return;
            }
            tokio::select! {
                Some(ended) = dispatcher.workers.join_next_with_id() => dispatcher.conclude(ended, &settings),
                () = store.work_hinted() => {}
                () = sleep_until(Dispatcher::next_alarm(&dispatcher.alarms, &dispatcher.claims, pause)) => {}
                () = stop.cancelled(), if deadline.is_none() => deadline = Some(Instant::now() + GRACE),
            }
            while let Some(ended) = dispatcher.workers.try_join_next_with_id() {
                dispatcher.conclude(ended, &settings);
            }
        }
    }
}

impl Dispatcher {
    fn next_turn(
        &mut self,
        settings: &config::DeliverySettings,
        is_stopping: bool,
    ) -> DispatchBatch {
        let now = Instant::now();
        self.alarms = self.alarms.split_off(&now);
        let workers = if is_stopping { 0 } else { settings.workers };
        let probes = |outage: &Outage| usize::from(outage.until <= now).min(workers);
        let mut capacity: HashMap<_, _> = self
            .outages
            .iter()
            .map(|(target, outage)| (target.clone(), probes(outage)))
            .collect();
        let mut renewed = Vec::new();
        for (claim, renewal) in self.claims.values_mut() {
            let left = capacity
                .entry((claim.item.kind, claim.item.target.clone()))
                .or_insert(workers);
            *left = left.saturating_sub(1);
            if *renewal <= now {
                *renewal = now + settings.lease.0 / 3;
                renewed.push(claim.clone());
            }
        }
        DispatchBatch {
            finished: std::mem::take(&mut self.finished),
            renewed,
            lease: settings.lease.0,
            capacity,
            default_capacity: workers,
        }
    }

    fn next_alarm(
        alarms: &BTreeSet<Instant>,
        claims: &HashMap<task::Id, (Claim, Instant)>,
        pause: Duration,
    ) -> Instant {
        let renewals = claims.values().map(|(_, renewal)| *renewal);
        renewals
            .chain(alarms.first().copied())
            .fold(Instant::now() + pause, Instant::min)
    }

    fn start(&mut self, broker: &Arc<Broker>, claim: Claim) {
        let (broker, item) = (broker.clone(), claim.item.clone());
        let worker = self.workers.spawn(async move {
            let store = broker
                .store
                .as_ref()
                .expect("only a broker with a store dispatches");
            broker.deliver(store, &item).await
        });
        self.claims
            .insert(worker.id(), (claim, Instant::now() + UNTIL_WORKING));
    }

    /// Decides what an attempt's outcome means for its contract.
    fn conclude(
        &mut self,
        ended: Result<(task::Id, Delivery), JoinError>,
        settings: &config::DeliverySettings,
    ) {
        let crashed = |error: JoinError| {
            (
                error.id(),
                Err(DeliveryError::Permanent(Refusal::new(
                    Reason::HandlerError,
                    format!("psigw failed while delivering: {error}."),
                ))),
            )
        };
        let (worker, delivery) = ended.unwrap_or_else(crashed);
        let Some((claim, _)) = self.claims.remove(&worker) else {
            return;
        };
        let (item, now) = (&claim.item, Instant::now());
        let target = (item.kind, item.target.clone());
        let backoff = |failures: u32| {
            settings
                .retry_delay
                .0
                .saturating_mul(1 << failures.min(20))
                .min(LONGEST_WAIT.max(settings.retry_delay.0))
        };
        if !matches!(delivery, Err(DeliveryError::Unreachable(_)))
            && self.outages.remove(&target).is_some()
        {
            tracing::info!("{} can be reached again", item.target);
        }
        let (status, retries, wait) = match &delivery {
            Ok(_) => (Status::Done, item.retries, Duration::ZERO),
            Err(DeliveryError::Unreachable(refusal)) => {
                let outage = self.outages.entry(target).or_insert_with(|| {
                    tracing::warn!(
                        "{} Its messages wait, and are tried again until it is back.",
                        refusal.full_explanation()
                    );
                    Outage {
                        failures: 0,
                        until: now,
                    }
                });
                if outage.until <= now {
                    *outage = Outage {
                        failures: outage.failures + 1,
                        until: now + backoff(outage.failures),
                    };
                }
                (Status::Retry, item.retries, outage.until - now)
            }
            Err(DeliveryError::Transient(_)) if item.retries < settings.max_retries => {
                (Status::Retry, item.retries + 1, backoff(item.retries))
            }
            Err(DeliveryError::Transient(_)) => (Status::Timeout, item.retries, Duration::ZERO),
            Err(DeliveryError::Permanent(_)) => (Status::Error, item.retries, Duration::ZERO),
        };
        let (reply, error) = delivery.map_or_else(
            |setback| (None, Some(setback.into_refusal())),
            |reply| (reply, None),
        );
        if let Some(error) = error.as_ref().filter(|_| status.is_blocked()) {
            tracing::warn!(
                "the {} contract {} is in {}: {}",
                item.kind,
                item.id,
                status.label(),
                error.full_explanation()
            );
        }
        self.finished.push(Finish {
            claim,
            status,
            retries,
            wait,
            error,
            reply,
        });
    }
}
