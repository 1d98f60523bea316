//! The only SQL. Each method of [`Store`] is one atomic operation, written once for SQLite and PostgreSQL.
//!
//! One rule keeps several processes apart: whoever changes anything in a queue first locks that queue's row.

mod accept;
mod actions;
mod archive;
mod content;
mod copy;
mod definitions;
mod destination;
mod dispatch;
mod migrate;
mod postgres;
mod query;
mod records;
mod sql;
mod sqlite;
mod sync_log;
mod tables;
mod transaction;
mod worker;

#[cfg(test)]
mod tests;

use std::path::PathBuf;
use std::sync::Arc;

pub use accept::{Accepted, NewMessage};
pub use actions::Change;
pub use content::{Content, StoredSegment};
pub use copy::copy;
pub use destination::TargetId;
pub use dispatch::{Claim, DispatchBatch, Finish};
use parking_lot::Mutex;
pub use records::*;
use sql::Database;
pub use sql::StoreError;
use tokio::sync::Notify;
use transaction::Tx;
use worker::{Reader, Writer};

use crate::model::MemoryBudget;

/// What may wait for the writer, compressed.
const WRITE_QUEUE: usize = 256 << 20;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Location {
    Memory,
    File(PathBuf),
    Postgres(String),
}

pub struct Store {
    // Readers come first, so that the writer closes last and SQLite folds its log into the file.
    /// For the monitor, whose scans must not hold up deliveries.
    monitor: Option<Reader>,
    deliveries: Option<Reader>,
    writer: Writer,
    signals: Arc<Signals>,
    waiting: MemoryBudget,
    location: Location,
}

/// What the writer tells the rest of the process.
#[derive(Default)]
struct Signals {
    work: Notify,
    last_error: Mutex<Option<String>>,
}

impl Location {
    /// `None` for "none".
    pub fn parse(text: &str) -> Result<Option<Self>, String> {
        Ok(Some(match text.split_once("://") {
            Some(("postgres" | "postgresql", _)) => Self::Postgres(text.into()),
            Some((scheme, _)) => {
                return Err(format!(
                    "a store is a SQLite file, memory, none or a postgres:// URL, and not {scheme}://"
                ));
            }
            None if text.eq_ignore_ascii_case("none") => return Ok(None),
            None if text.eq_ignore_ascii_case("memory") || text == ":memory:" => Self::Memory,
            None => Self::File(text.into()),
        }))
    }
}

/// Never shows a URL, which may hold a password.
impl std::fmt::Display for Location {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Memory => out.write_str("memory"),
            Self::File(path) => path.display().fmt(out),
            Self::Postgres(_) => out.write_str("PostgreSQL"),
        }
    }
}

impl Store {
    /// Opens the store, and creates or migrates its tables.
    pub async fn open(location: &Location) -> Result<Self, StoreError> {
        let location = location.clone();
        tokio::task::spawn_blocking(|| Self::open_blocking(location))
            .await
            .map_err(StoreError::new)?
    }

    fn open_blocking(location: Location) -> Result<Self, StoreError> {
        let signals = Arc::new(Signals::default());
        let mut database: Box<dyn Database> = match &location {
            Location::Memory => Box::new(sqlite::Sqlite::in_memory()?),
            Location::File(path) => Box::new(sqlite::Sqlite::own(path)?),
            Location::Postgres(url) => Box::new(postgres::Postgres::new(url)?),
        };
        migrate::migrate(database.as_mut()).map_err(|error| {
            StoreError::new(format!("the store {location} cannot be used: {error}"))
        })?;
        let reader = || -> Result<_, StoreError> {
            Ok(match &location {
                Location::Memory => None,
                Location::File(path) => {
                    Some(Reader::start(Box::new(sqlite::Sqlite::reader(path)?))?)
                }
                Location::Postgres(url) => {
                    Some(Reader::start(Box::new(postgres::Postgres::new(url)?))?)
                }
            })
        };
        let (monitor, deliveries) = (reader()?, reader()?);
        let writer = Writer::start(database, signals.clone())?;
        Ok(Self {
            monitor,
            deliveries,
            writer,
            signals,
            waiting: MemoryBudget::new(WRITE_QUEUE),
            location,
        })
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

    async fn read<T: Send + 'static>(
        &self,
        reader: &Option<Reader>,
        mut query: impl FnMut(&mut dyn Database) -> Result<T, StoreError> + Send + 'static,
    ) -> Result<T, StoreError> {
        match reader {
            Some(reader) => reader.run(query).await,
            // A database in memory has one connection.
            None => {
                self.writer
                    .run(Vec::new(), move |tx: &mut Tx| query(tx.database))
                    .await
            }
        }
    }
}
