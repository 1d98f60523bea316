//! The SQL of messages, contracts and logs, written once for SQLite and PostgreSQL. Each method of
//! [`Store`] is one atomic operation, but for archiving and purging, which go in batches.
//!
//! One rule keeps several processes apart: whoever changes anything in a queue first locks that
//! queue's row.
//!
//! An operation runs on a thread of `worker`, against a `Database`. One that writes gets a `Tx`,
//! which keeps the lanes and the counts in step with the PeopleSoft rows.

// The operations.
mod accept;
mod actions;
mod alerts;
mod archive;
mod archive_counts;
mod audit;
mod backlog;
mod backlog_limit;
mod claim;
mod content;
mod copy;
mod definitions;
mod dispatch;
mod domain;
mod pause;
mod query;
mod replay;
mod scan;
mod search;
mod space;
mod sync_log;

// What they share.
mod destination;
mod error;
mod filter;
mod history;
mod lane;
mod location;
mod migrate;
mod tables;
mod transaction;
mod types;
mod worker;
mod writer;

// The databases.
mod database;
mod postgres;
mod sqlite;
mod value;

#[cfg(test)]
mod tests;

use std::sync::Arc;

pub use accept::{Accepted, NewMessage};
pub use actions::{Change, Edit, EditOutcome};
pub use archive::Removed;
pub use audit::{ActionFilter, Bulk};
pub use backlog::{Attempts, Waiting};
pub use backlog_limit::{BacklogFull, BacklogLimits};
pub use claim::{Assignment, Claim, DAMAGED_LANE_DELAY};
pub use content::{Content, Revision, StoredSegment};
pub use copy::copy;
pub use destination::TargetId;
pub use dispatch::{DispatchBatch, Finish, IN_PROGRESS};
pub use error::StoreError;
pub use filter::Filter;
pub use location::Location;
pub use replay::Sent;
pub use scan::StoredBody;
pub use types::*;

use crate::body::Payload;
use crate::model::MemoryBudget;
use backlog_limit::BacklogGauge;
use database::Database;
use error::Result;
use migrate::{LATEST_FORMAT, migrate};
use postgres::Postgres;
use sqlite::Sqlite;
use worker::Reader;
use writer::{Signals, Writer};

/// What may wait for the writer, compressed.
const MAX_WAITING_BYTES: usize = 256 << 20;

/// The messages, their contracts and all that happened to them, in one database.
pub struct Store {
    // Readers come first, so that the writer closes last and SQLite folds its log into the file.
    /// For the monitor, whose scans must not hold up deliveries.
    monitor: Option<Reader>,
    deliveries: Option<Reader>,
    writer: Writer,
    signals: Arc<Signals>,
    /// Bounds what waits for the writer.
    waiting: MemoryBudget,
    /// Senders wait here while it is measured.
    backlog: tokio::sync::Mutex<Option<BacklogGauge>>,
    location: Location,
}

impl Store {
    /// Opens the store, and creates or migrates its tables.
    pub async fn open(location: &Location) -> Result<Self> {
        let location = location.clone();
        tokio::task::spawn_blocking(|| Self::open_blocking(location))
            .await
            .map_err(StoreError::new)?
    }

    pub fn location(&self) -> &Location {
        &self.location
    }

    /// Other processes may be using it too.
    pub fn is_shared(&self) -> bool {
        matches!(self.location, Location::Postgres(_))
    }

    /// Why the last write failed, until one succeeds.
    pub fn last_error(&self) -> Option<String> {
        self.signals.last_error.lock().clone()
    }

    /// Returns when there may be new work. It is a hint: poll as well.
    pub async fn work_hinted(&self) {
        self.signals.work.notified().await;
    }

    /// Passes on other processes' hints, for as long as it is polled.
    pub async fn relay_hints(&self) {
        if let Location::Postgres(url) = &self.location {
            postgres::listen(url, &self.signals.work).await;
        }
    }

    fn open_blocking(location: Location) -> Result<Self> {
        let mut database: Box<dyn Database> = match &location {
            Location::Memory => Box::new(Sqlite::in_memory()?),
            Location::File(path) => Box::new(Sqlite::writer(path)?),
            Location::Postgres(url) => Box::new(Postgres::new(url)?),
        };
        let format = migrate(database.as_mut()).map_err(|error| {
            StoreError::new(format!("the store {location} cannot be used: {error}"))
        })?;
        match format {
            _ if location == Location::Memory => {}
            LATEST_FORMAT => {}
            0 => tracing::info!("created the store {location}, which is empty"),
            _ => tracing::info!(
                "migrated the store {location} from format {format} to {LATEST_FORMAT}, which an \
                 older psigw cannot open"
            ),
        }

        let signals = Arc::new(Signals::default());
        Ok(Self {
            monitor: start_reader(&location)?,
            deliveries: start_reader(&location)?,
            writer: Writer::start(database, signals.clone())?,
            signals,
            waiting: MemoryBudget::new(MAX_WAITING_BYTES),
            backlog: None.into(),
            location,
        })
    }

    /// Runs `query` on one state of the store, and again if the connection had died.
    async fn read<T: Send + 'static>(
        &self,
        reader: &Option<Reader>,
        mut query: impl FnMut(&mut dyn Database) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        match reader {
            Some(reader) => reader.run(query).await,
            None => {
                let job = self.writer.run(Vec::new(), move |tx| query(tx.database));
                job.await
            }
        }
    }
}

/// `None` for a database in memory, which has only the writer's connection.
fn start_reader(location: &Location) -> Result<Option<Reader>> {
    let database: Box<dyn Database> = match location {
        Location::Memory => return Ok(None),
        Location::File(path) => Box::new(Sqlite::reader(path)?),
        Location::Postgres(url) => Box::new(Postgres::new(url)?),
    };
    Reader::start(database).map(Some)
}

/// The memory that a write with these bodies holds while it waits.
fn waiting_bytes<'a>(bodies: impl IntoIterator<Item = &'a Payload>) -> usize {
    const OTHER_FIELDS_BYTES: usize = 1024;
    let bodies: usize = bodies.into_iter().map(Payload::footprint).sum();
    bodies + OTHER_FIELDS_BYTES
}
