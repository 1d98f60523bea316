//! SQLite behind the [`Database`] interface. One process owns the file, so queues need no locks.

mod file;
mod space;

use std::fs::File;
use std::path::Path;
use std::time::Duration;

use bytes::Bytes;
use jiff::Timestamp;
use rusqlite::config::DbConfig;
use rusqlite::types::{Assign, ValueRef};
use rusqlite::{Connection, ErrorCode, OpenFlags, ToSql, params_from_iter};

use super::database::{Database, insert_into};
use super::error::{Cause, Result, StoreError};
use super::migrate::FORMAT_TABLE;
use super::value::{Row, Value, read_all, values};

/// How long an administrator's own write may hold psigw up.
const BUSY_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_CACHED_STATEMENTS: usize = 200;

/// With fullfsync, macOS too waits for the disk. The log is cut back after a large message.
const WRITER_SETTINGS: &str = "
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = FULL;
    PRAGMA fullfsync = ON;
    PRAGMA cache_size = -8000;
    PRAGMA wal_autocheckpoint = 4000;
    PRAGMA journal_size_limit = 33554432;";

/// One connection to a SQLite store.
pub(super) struct Sqlite {
    connection: Connection,
    /// The writer of a file holds this while the file is open.
    lock: Option<File>,
    growth: space::Growth,
    is_synced: bool,
}

impl Sqlite {
    pub fn in_memory() -> Result<Self> {
        Self::new(Connection::open_in_memory()?)
    }

    /// Opens or creates the file as its only writer. A file that is not psigw's is left untouched.
    pub fn writer(path: &Path) -> Result<Self> {
        Self::open_writer(path).map_err(|error| {
            let path = path.display();
            StoreError::new(format!("the store {path} cannot be used: {error}"))
        })
    }

    pub fn reader(path: &Path) -> Result<Self> {
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        Self::new(Connection::open_with_flags(path, flags)?)
    }

    /// Reads rows one at a time, for a result that may not fit in memory.
    pub fn for_each_row(
        &self,
        sql: &str,
        mut each: impl FnMut(Vec<Value<'static>>) -> Result<()>,
    ) -> Result<()> {
        let mut statement = self.connection.prepare(sql)?;
        for row in statement.query_map([], values_of)? {
            each(row?)?;
        }
        Ok(())
    }

    fn new(connection: Connection) -> Result<Self> {
        connection.busy_timeout(BUSY_TIMEOUT)?;
        connection.set_prepared_statement_cache_capacity(MAX_CACHED_STATEMENTS);
        // Or else a statement with a parameter in its LIMIT is compiled again at every run.
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
        Ok(Self {
            connection,
            lock: None,
            growth: space::Growth::default(),
            is_synced: true,
        })
    }

    fn begin_writing(&mut self, is_synced: bool) -> Result<()> {
        if is_synced != self.is_synced {
            // With a log, NORMAL still syncs around each checkpoint, so the file stays sound.
            let level = if is_synced { "FULL" } else { "NORMAL" };
            self.connection.pragma_update(None, "synchronous", level)?;
            self.is_synced = is_synced;
        }

        self.write("BEGIN IMMEDIATE", &[])
    }

    fn open_writer(path: &Path) -> Result<Self> {
        file::prepare(path)?;
        // Two links to one file must meet at one lock.
        let path = path.canonicalize().map_err(StoreError::new)?;
        let mut database = Self::new(Connection::open(&path)?)?;

        let tables = database.tables_for_migration()?;
        if !tables.is_empty() && !tables.iter().any(|table| table == FORMAT_TABLE) {
            return Err(StoreError::new(
                "it is another program's SQLite database, not psigw's. Give --store another path.",
            ));
        }

        database.lock = Some(file::lock(&path)?);
        if tables.is_empty() {
            database.connection.execute_batch(space::ALLOW_SHRINKING)?;
        }
        database.connection.execute_batch(WRITER_SETTINGS)?;
        Ok(database)
    }
}

impl Database for Sqlite {
    fn begin(&mut self) -> Result<()> {
        self.growth.settle(&self.connection)?;
        self.begin_writing(true)
    }

    fn begin_unsynced(&mut self) -> Result<()> {
        self.begin_writing(false)
    }

    fn begin_snapshot(&mut self) -> Result<()> {
        self.write("BEGIN", &[])
    }

    fn commit(&mut self) -> Result<()> {
        self.write("COMMIT", &[])
    }

    fn rollback(&mut self) {
        // After some errors SQLite has already rolled back.
        let _ = self.write("ROLLBACK", &[]);
    }

    fn write(&mut self, sql: &str, parameters: &[Value]) -> Result<()> {
        let mut statement = self.connection.prepare_cached(sql)?;
        statement.execute(params_from_iter(parameters))?;
        Ok(())
    }

    fn insert(&mut self, table: &str, row: &[(&str, Value)]) -> Result<()> {
        let mut sql = insert_into(table, row) + "(?";
        sql.extend(row.iter().skip(1).map(|_| ", ?"));
        sql.push(')');

        let mut statement = self.connection.prepare_cached(&sql)?;
        statement.execute(params_from_iter(row.iter().map(|(_, value)| value)))?;
        Ok(())
    }

    fn read(&mut self, sql: &str, parameters: &[Value]) -> Result<Vec<Row>> {
        let mut statement = self.connection.prepare_cached(sql)?;
        let rows = statement.query_map(params_from_iter(parameters), values_of)?;
        rows.map(|values| Ok(Row::new(values?))).collect()
    }

    fn script(&mut self, sql: &str) -> Result<()> {
        let sql = sql.replace("/* WITHOUT ROWID */", "WITHOUT ROWID");
        Ok(self.connection.execute_batch(&sql)?)
    }

    fn tables_for_migration(&mut self) -> Result<Vec<String>> {
        let sql = "SELECT upper(name) FROM sqlite_schema WHERE type = 'table'";
        read_all(self.read(sql, &[])?, Row::text)
    }

    fn columns_of(&mut self, table: &str) -> Result<Vec<String>> {
        let sql = "SELECT upper(name) FROM pragma_table_info(?1) ORDER BY cid";
        read_all(self.read(sql, values![table])?, Row::text)
    }

    fn now(&mut self) -> Result<Timestamp> {
        Ok(Timestamp::now())
    }

    fn lock_queue(&mut self, queue: &str) -> Result<i64> {
        let sql = "SELECT LASTSEQID FROM PSIGW_QUEUE WHERE QUEUENAME = ?1";
        match self.read_one(sql, values![queue])? {
            Some(mut row) => row.int(),
            None => Ok(0),
        }
    }

    fn checkpoint(&mut self) -> Result<()> {
        Ok(space::checkpoint(&self.connection)?)
    }

    fn shrink(&mut self) -> Result<bool> {
        let is_file = self.lock.is_some();
        Ok(is_file && space::shrink(&self.connection)?)
    }
}

impl From<rusqlite::Error> for StoreError {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(ErrorCode::TooBig | ErrorCode::ConstraintViolation) => {
                Self::of(Cause::Data, error)
            }
            Some(ErrorCode::NotADatabase) => {
                Self::new(format!("{error}. Give --store another path."))
            }
            // The old log may be in the file by now, so removing only the log is not enough.
            Some(ErrorCode::DatabaseCorrupt) => Self::new(format!(
                "{error}. The file is damaged, as when a backup is restored beside an old -wal \
                 file. With psigw stopped, move the file and its -wal and -shm files away, and put \
                 a fresh copy of the backup in its place."
            )),
            _ => Self::new(error),
        }
    }
}

impl ToSql for Value<'_> {
    fn to_sql(&self, parameter: Assign) -> rusqlite::Result<()> {
        match self {
            Value::Null => parameter.assign_null(),
            Value::Int(number) => parameter.assign_int(*number),
            Value::Real(number) => parameter.assign_real(*number),
            Value::Text(text) => parameter.assign_transient_text(text),
            Value::Blob(bytes) => parameter.assign_transient_blob(bytes),
        }
    }
}

fn values_of(row: &rusqlite::Row) -> rusqlite::Result<Vec<Value<'static>>> {
    let count = row.as_ref().column_count();
    let mut values = Vec::with_capacity(count);
    for index in 0..count {
        values.push(match row.get_ref(index)? {
            ValueRef::Null => Value::Null,
            ValueRef::Integer(number) => Value::Int(number),
            ValueRef::Real(number) => Value::Real(number),
            ValueRef::Text(text) => Value::Text(String::from_utf8_lossy(text).into_owned().into()),
            ValueRef::Blob(bytes) => Value::Blob(Bytes::copy_from_slice(bytes)),
        });
    }
    Ok(values)
}
