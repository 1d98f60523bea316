//! What an administrator can do and ask: search, actions, replay, diagnosis, health, alerts and the
//! archive.

mod actions;
mod alerts;
mod archive;
mod backlog;
mod bulk;
mod check_in;
mod choice;
mod diagnose;
mod edit;
mod finding;
mod growth;
mod health;
mod notices;
mod pause;
mod ping;
mod plans;
mod progress;
mod quotes;
mod reload;
mod remedy;
mod replay;
mod search;
mod space;

use std::sync::Arc;

pub use actions::Acted;
pub use archive::{Ages, Archived};
pub use backlog::Backlog;
pub use edit::NewBody;
pub use finding::{Finding, Fix, Side};
pub use health::Health;
use parking_lot::Mutex;
pub use ping::Pinged;
pub use quotes::{QUOTE_LEFT_OUT, without_cause_of_filtering, without_quotes};
pub use replay::{Period, Replay, Replayed};
pub use search::{Reindexed, Scanned, Search};

use crate::body::Payload;
use crate::broker::Broker;
use crate::dispatcher::DispatcherHandle;
use crate::model::TransactionId;
use crate::store::{Item, Message, Revision, Store, StoreError};

/// The administrator's view of a gateway.
pub struct Monitor {
    broker: Arc<Broker>,
    dispatcher: DispatcherHandle,
    backlog_samples: Mutex<growth::Samples>,
    /// Where the changed config has mistakes, until a good one is taken.
    refused_reload: Mutex<Option<String>>,
    plans: plans::Plans,
    waiting: backlog::WaitingCache,
    /// Why each webhook that has alerts waiting does not take them.
    webhook_failures: Mutex<Vec<String>>,
    source_troubles: Mutex<Vec<String>>,
}

/// Why the monitor cannot do what was asked.
#[derive(Debug, thiserror::Error)]
pub enum MonitorError {
    #[error("{0}")]
    NotFound(String),
    #[error("{0}")]
    Refused(String),
    #[error("the store cannot be used just now: {0}")]
    Store(#[from] StoreError),
}

impl Monitor {
    pub fn new(broker: Arc<Broker>, dispatcher: DispatcherHandle) -> Self {
        Self {
            broker,
            dispatcher,
            backlog_samples: Mutex::default(),
            refused_reload: Mutex::default(),
            plans: plans::Plans::default(),
            waiting: backlog::WaitingCache::default(),
            webhook_failures: Mutex::default(),
            source_troubles: Mutex::default(),
        }
    }

    /// Learns what is wrong with the folders that are sources, in sentences.
    pub fn note_source_troubles(&self, troubles: Vec<String>) {
        let mut known = self.source_troubles.lock();
        for new in troubles.iter().filter(|trouble| !known.contains(trouble)) {
            tracing::warn!("{new}");
        }
        *known = troubles;
    }

    pub fn broker(&self) -> &Broker {
        &self.broker
    }

    /// The store's location without its password, or "none".
    pub fn store_name(&self) -> String {
        match self.broker.store() {
            Some(store) => store.location().to_string(),
            None => "none".into(),
        }
    }

    /// The store, for something that cannot be done without one.
    pub fn needed_store(&self) -> Result<&Store, MonitorError> {
        self.broker.store().ok_or_else(|| {
            MonitorError::Refused(
                "this gateway runs with --store none, so it keeps no messages".into(),
            )
        })
    }

    pub async fn item(&self, id: TransactionId) -> Result<Item, MonitorError> {
        let found = self.needed_store()?.find(id).await?;
        found.ok_or_else(|| {
            MonitorError::NotFound(format!("no instance or contract has the id {id}"))
        })
    }

    pub async fn message_of(&self, item: &Item) -> Result<Message, MonitorError> {
        let found = self.needed_store()?.message(item).await?;
        found.ok_or_else(|| {
            MonitorError::NotFound(format!("{} has just been archived or deleted", item.id))
        })
    }

    /// One segment of an item's body. They are numbered from 1.
    pub async fn segment(
        &self,
        item: &Item,
        number: u32,
        revision: Revision,
    ) -> Result<Payload, MonitorError> {
        let store = self.needed_store()?;
        let found = store.segment(item, number, revision).await?;
        found.ok_or_else(|| MonitorError::NotFound(format!("{} has no segment {number}", item.id)))
    }
}
