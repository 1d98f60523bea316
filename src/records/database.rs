//! One SQLite database in memory, which several threads can read at once.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::{Mutex, RwLock};
use rusqlite::Connection;
use rusqlite::backup::Backup;
use rusqlite::config::DbConfig;
use rusqlite::limits::Limit;

use super::statement::watch_the_clock;
use super::{RecordsError, Tables};

const MAX_IDLE_CONNECTIONS: usize = 8;
/// Of one row, and of a text that a query computes.
pub(super) const MAX_VALUE_BYTES: i32 = 16 << 20;
/// One match cannot be interrupted, and may take the pattern's length times the value's.
pub(super) const MAX_PATTERN_BYTES: i32 = 1000;
/// SQLite's limit on a table.
pub const MAX_FIELDS: usize = 2000;

/// LIKE minds the case, as in PeopleSoft's databases. A result column is named as it was written,
/// A.EMPLID. The pages are in memory already, so a connection needs few of its own.
const SETTINGS: &str = "PRAGMA case_sensitive_like = ON; PRAGMA short_column_names = OFF; \
                        PRAGMA cache_size = 64";

pub(super) struct Database {
    uri: String,
    /// The database lives for as long as some connection to it is open.
    _anchor: Mutex<Connection>,
    idle: Mutex<Vec<Connection>>,
    /// SQLite would refuse a writer while there are readers. With this, it waits.
    turns: RwLock<()>,
}

impl Database {
    pub fn new() -> Result<Self, RecordsError> {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        let uri = format!("file:/records-{}?vfs=memdb", COUNT.fetch_add(1, Relaxed));

        Ok(Self {
            _anchor: Connection::open(&uri)?.into(),
            uri,
            idle: Mutex::default(),
            turns: RwLock::default(),
        })
    }

    pub fn copy(&self) -> Result<Self, RecordsError> {
        let copy = Self::new()?;
        let mut destination = copy.connection()?;
        self.read(|tables| {
            Backup::new(tables.connection, &mut destination)?.step(-1)?;
            Ok::<_, RecordsError>(())
        })?;
        Ok(copy)
    }

    pub fn read<T, E: From<RecordsError>>(
        &self,
        work: impl FnOnce(&Tables) -> Result<T, E>,
    ) -> Result<T, E> {
        let _turn = self.turns.read();
        self.with_connection(|connection| work(&Tables { connection }))
    }

    /// If `work` fails, nothing has changed.
    pub fn write<T, E: From<RecordsError>>(
        &self,
        work: impl FnOnce(&Tables) -> Result<T, E>,
    ) -> Result<T, E> {
        let _turn = self.turns.write();
        self.with_connection(|connection| {
            let transaction = connection.unchecked_transaction();
            let transaction = transaction.map_err(RecordsError::from)?;
            let result = work(&Tables { connection })?;
            transaction.commit().map_err(RecordsError::from)?;
            Ok(result)
        })
    }

    fn with_connection<T, E: From<RecordsError>>(
        &self,
        work: impl FnOnce(&Connection) -> Result<T, E>,
    ) -> Result<T, E> {
        let connection = self.connection()?;
        let result = work(&connection);

        let mut idle = self.idle.lock();
        if idle.len() < MAX_IDLE_CONNECTIONS {
            idle.push(connection);
        }
        result
    }

    pub fn connection(&self) -> Result<Connection, RecordsError> {
        if let Some(connection) = self.idle.lock().pop() {
            return Ok(connection);
        }

        let mut connection = Connection::open(&self.uri)?;
        watch_the_clock(&mut connection)?;
        connection.execute_batch(SETTINGS)?;
        // Or a misspelt column in double quotes would be a text.
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_DQS_DML, false)?;
        connection.set_limit(Limit::SQLITE_LIMIT_LENGTH, MAX_VALUE_BYTES)?;
        connection.set_limit(Limit::SQLITE_LIMIT_LIKE_PATTERN_LENGTH, MAX_PATTERN_BYTES)?;
        Ok(connection)
    }
}
