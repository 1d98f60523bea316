//! Telling webhooks when a problem begins, and when it ends.
//!
//! Of the gateways on one store, one has the duty, on a lease. It saves its ledger there, so that
//! a restart or a successor neither repeats an alert nor loses its end. Trouble with the store
//! itself cannot be saved, and has a ledger in the memory of the gateway that had the duty last.

mod ledger;
mod problems;
mod webhook;

use std::time::Duration;

use jiff::Timestamp;
use ledger::{Account, Ledger};
use problems::{Problem, Subject, Trouble};
use webhook::{Setbacks, key_of};

use super::Monitor;
use super::backlog::Backlog;
use super::health::store_trouble;
use crate::config::Webhook;
use crate::store::{Store, StoreError};

const MAX_INTERVAL: Duration = Duration::from_secs(1);
const MIN_INTERVAL: Duration = Duration::from_millis(100);
/// A store that takes longer than this has trouble.
const STORE_TIMEOUT: Duration = Duration::from_secs(30);

/// One gateway's part in sending alerts.
struct Alerter<'a> {
    monitor: &'a Monitor,
    /// This gateway's APPSERVER_PATH.
    path: &'a str,
    /// `None` unless this gateway had the duty when it last reached the store.
    ledger: Option<Ledger>,
    /// As it is in the store.
    saved: Ledger,
    store_ledger: Ledger,
    /// The other gateways, and this one, that have refused a changed config.
    refused_reloads: Vec<String>,
    setbacks: Setbacks,
}

impl Monitor {
    pub async fn send_alerts(&self, path: &str) {
        let mut alerter = Alerter {
            monitor: self,
            path,
            ledger: None,
            saved: Ledger::new(),
            store_ledger: Ledger::new(),
            refused_reloads: Vec::new(),
            setbacks: Setbacks::default(),
        };

        loop {
            let webhooks = self.broker.snapshot().config.settings.webhooks.clone();
            if !webhooks.is_empty() {
                alerter.look(&webhooks).await;
                alerter.send(&webhooks).await;
            }
            alerter.report_setbacks(&webhooks);

            let soonest = webhooks.iter().map(|webhook| webhook.after.0).min();
            let interval = soonest.unwrap_or(MAX_INTERVAL);
            tokio::time::sleep(interval.clamp(MIN_INTERVAL, MAX_INTERVAL)).await;
        }
    }
}

impl Alerter<'_> {
    /// Brings the ledgers up to date.
    async fn look(&mut self, webhooks: &[Webhook]) {
        let read = tokio::time::timeout(STORE_TIMEOUT, self.read_store()).await;
        let read = match read {
            Ok(read) => read.map_err(|error| error.to_string()),
            Err(_) => Err("it does not answer".into()),
        };

        let mut troubles = self.monitor.delivery_troubles();
        if let Err(cause) = &read
            && troubles.is_empty()
        {
            troubles.push(store_trouble(cause));
        }
        let is_following = self.store_ledger.values().any(|it| it.has_open_problems());
        let is_told_here = self.ledger.is_some() || is_following;
        let in_store = (is_told_here && !troubles.is_empty()).then(|| Problem {
            subject: Subject::of_gateway(Trouble::Store),
            text: troubles.join(" "),
        });

        let snapshot = self.monitor.broker.snapshot();
        let hub = snapshot.config.catalog.local_node();
        let now = Timestamp::now();
        for webhook in webhooks {
            let account = self.store_ledger.entry(key_of(webhook)).or_default();
            account.observe(in_store.as_slice(), webhook.after.0, now, hub);
            drop_excess(account, webhook);

            // While the store cannot be read, nothing is known to have begun or ended there.
            if let (Some(ledger), Ok(backlog)) = (&mut self.ledger, &read) {
                let mut problems = Vec::from_iter(problems::refused_reload(&self.refused_reloads));
                if let Some(backlog) = backlog {
                    problems.extend(problems::in_backlog(backlog, webhook.backlog_age.0, now));
                }
                let account = ledger.entry(key_of(webhook)).or_default();
                account.observe(&problems, webhook.after.0, now, hub);
                drop_excess(account, webhook);
            }
        }

        for ledger in self.ledger.iter_mut().chain([&mut self.store_ledger]) {
            ledger.retain(|key, _| webhooks.iter().any(|webhook| key_of(webhook) == *key));
        }
    }

    /// `None` with no store, or if another gateway has the duty.
    async fn read_store(&mut self) -> Result<Option<Backlog>, StoreError> {
        self.keep_duty().await?;
        match self.monitor.broker.store() {
            Some(store) if self.ledger.is_some() => {
                self.monitor.read_backlog(store).await.map(Some)
            }
            _ => Ok(None),
        }
    }

    /// Takes or renews the duty if it can be had, and saves what has changed.
    async fn keep_duty(&mut self) -> Result<(), StoreError> {
        let has_refused_reload = self.monitor.has_refused_reload();
        let store = self.monitor.broker.store();
        if let Some(store) = store.filter(|store| store.is_shared()) {
            return self.take_turn(store, has_refused_reload).await;
        }

        // Alone, a gateway writes only what has changed, and goes on from memory on a full disk.
        let saved = match store {
            Some(store) if self.ledger.as_ref() != Some(&self.saved) => {
                self.take_turn(store, has_refused_reload).await
            }
            _ => Ok(()),
        };
        if saved.is_err() || store.is_none() {
            self.ledger.get_or_insert_default();
        }
        self.refused_reloads = Vec::from_iter(has_refused_reload.then(|| self.path.into()));
        Ok(())
    }

    async fn take_turn(
        &mut self,
        store: &Store,
        has_refused_reload: bool,
    ) -> Result<(), StoreError> {
        let changed = self.ledger.as_ref().filter(|ledger| **ledger != self.saved);
        let json = changed.map(|it| serde_json::to_string(it).expect("a ledger is plain JSON"));
        // It must outlast one POST, in which it is not renewed.
        let lease = self
            .monitor
            .broker
            .snapshot()
            .config
            .settings
            .delivery
            .lease
            .0
            + webhook::TIMEOUT;

        let turn = store.alert_turn(self.path.into(), has_refused_reload, json, lease);
        let Some(turn) = turn.await? else {
            self.ledger = None;
            return Ok(());
        };

        self.saved = serde_json::from_str(&turn.ledger).unwrap_or_default();
        if turn.is_taken_over || self.ledger.is_none() {
            self.ledger = Some(self.saved.clone());
        }
        self.refused_reloads = turn.refused_reloads;
        Ok(())
    }

    async fn send(&mut self, webhooks: &[Webhook]) {
        for webhook in webhooks {
            let mut ledger = std::mem::take(&mut self.store_ledger);
            while self.send_next(webhook, &mut ledger).await {}
            self.store_ledger = ledger;

            while self.has_something_due(webhook) && self.is_sure_of_duty().await {
                let Some(mut ledger) = self.ledger.take() else {
                    break;
                };
                self.send_next(webhook, &mut ledger).await;
                self.ledger = Some(ledger);
            }
        }

        if self
            .ledger
            .as_ref()
            .is_some_and(|ledger| *ledger != self.saved)
        {
            self.is_sure_of_duty().await;
        }
    }

    fn has_something_due(&self, webhook: &Webhook) -> bool {
        let has_any = |ledger| has_unsent(ledger, &key_of(webhook));
        self.setbacks.is_due(webhook) && self.ledger.as_ref().is_some_and(has_any)
    }

    /// A gateway that has lost a shared store may have lost the duty too.
    async fn is_sure_of_duty(&mut self) -> bool {
        let kept = tokio::time::timeout(STORE_TIMEOUT, self.keep_duty()).await;
        matches!(kept, Ok(Ok(()))) && self.ledger.is_some()
    }

    /// Returns whether a notice went out.
    async fn send_next(&mut self, webhook: &Webhook, ledger: &mut Ledger) -> bool {
        let unsent = &mut ledger.entry(key_of(webhook)).or_default().unsent;
        let Some(notice) = unsent.front().filter(|_| self.setbacks.is_due(webhook)) else {
            return false;
        };

        let snapshot = self.monitor.broker.snapshot();
        let result = webhook::post(snapshot.targets.clients(), webhook, notice).await;
        let is_sent = result.is_ok();
        if is_sent {
            tracing::info!("alert {}: {}", notice.state, notice.text);
            unsent.pop_front();
        }
        self.setbacks.note(webhook, result);
        is_sent
    }

    fn report_setbacks(&mut self, webhooks: &[Webhook]) {
        let ledgers = || self.ledger.iter().chain([&self.store_ledger]);
        let is_waiting =
            |key: &str| !webhooks.is_empty() && ledgers().any(|it| has_unsent(it, key));
        *self.monitor.webhook_failures.lock() = self.setbacks.explain(is_waiting);
    }
}

/// The log is then the only place that has them.
fn drop_excess(account: &mut Account, webhook: &Webhook) {
    let host = webhook.url.host().unwrap_or_default();
    for notice in account.take_excess() {
        tracing::warn!(
            "too many alerts wait for the webhook at {host}, so the oldest is dropped: {}",
            notice.text
        );
    }
}

fn has_unsent(ledger: &Ledger, key: &str) -> bool {
    ledger
        .get(key)
        .is_some_and(|account| !account.unsent.is_empty())
}
