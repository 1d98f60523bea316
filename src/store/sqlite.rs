use std::fs::{File, OpenOptions, TryLockError};
use std::path::Path;
use std::time::Duration;

use bytes::Bytes;
use jiff::Timestamp;
use rusqlite::types::{Assign, ValueRef};
use rusqlite::{Connection, ErrorCode, OpenFlags, ToSql, params_from_iter};

use super::migrate::FORMAT_TABLE;
use super::sql::{Cause, Database, Result, Row, StoreError, Value, values};

/// How long an administrator's own write may hold psigw up.
const BUSY_TIMEOUT: Duration = Duration::from_secs(5);

pub(super) struct Sqlite {
    pub connection: Connection,
    /// Held while the file is open. It is a file of its own, because closing any handle to the database drops SQLite's locks.
    _lock: Option<File>,
}

impl From<rusqlite::Error> for StoreError {
    fn from(error: rusqlite::Error) -> Self {
        let is_data = matches!(
            error.sqlite_error_code(),
            Some(ErrorCode::TooBig | ErrorCode::ConstraintViolation)
        );
        Self::of(if is_data { Cause::Data } else { Cause::Lasting }, error)
    }
}

impl Sqlite {
    pub fn in_memory() -> Result<Self> {
        Self::over(Connection::open_in_memory()?, None)
    }

    /// Opens or creates the file as its only writer. A file that is not psigw's is left untouched.
    pub fn own(path: &Path) -> Result<Self> {
        let refuse = |cause: &dyn std::fmt::Display| {
            StoreError::new(format!(
                "the store {} cannot be used: {cause}",
                path.display()
            ))
        };
        match path.metadata().map(|about| about.len()) {
            Err(_) => drop(private_file(path).map_err(|error| refuse(&error))?),
            #[cfg(unix)]
            Ok(0) => drop(std::fs::set_permissions(
                path,
                std::os::unix::fs::PermissionsExt::from_mode(0o600),
            )),
            // SQLite would take so short a file for an empty database.
            Ok(1..100) => return Err(refuse(&"it is not a database. Give --store another path.")),
            Ok(_) => {}
        }
        let mut lock_path = path
            .canonicalize()
            .map_err(|error| refuse(&error))?
            .into_os_string();
        let mut store = Self::over(
            Connection::open(&lock_path).map_err(|error| refuse(&error))?,
            None,
        )?;
        let tables = store
            .tables_for_migration()
            .map_err(|error| refuse(&format!("{error}. Give --store another path.")))?;
        if !tables.is_empty() && !tables.iter().any(|table| table == FORMAT_TABLE) {
            return Err(refuse(
                &"it is another program's SQLite database, not psigw's. Give --store another path.",
            ));
        }
        lock_path.push(".lock");
        let lock = private_file(Path::new(&lock_path)).map_err(|error| refuse(&error))?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => refuse(&"another psigw is using it. Stop that one, or give --store another path. Several gateways can share PostgreSQL."),
            TryLockError::Error(error) => refuse(&error),
        })?;
        // With fullfsync, macOS too waits for the disk. The log is cut back after a large message.
        let settings =
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA cache_size = -8000;
                        PRAGMA wal_autocheckpoint = 4000; PRAGMA journal_size_limit = 33554432;";
        store
            .connection
            .execute_batch(settings)
            .map_err(|error| refuse(&error))?;
        Ok(Self {
            _lock: Some(lock),
            ..store
        })
    }

    pub fn reader(path: &Path) -> Result<Self> {
        Self::over(
            Connection::open_with_flags(
                path,
                OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX,
            )?,
            None,
        )
    }

    fn over(connection: Connection, lock: Option<File>) -> Result<Self> {
        connection.busy_timeout(BUSY_TIMEOUT)?;
        connection.set_prepared_statement_cache_capacity(200);
        Ok(Self {
            connection,
            _lock: lock,
        })
    }
}

/// SQLite gives its log files the database's own permissions.
fn private_file(path: &Path) -> std::io::Result<File> {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.write(true).create(true).truncate(false).open(path)
}

impl ToSql for Value<'_> {
    fn to_sql(&self, parameter: Assign) -> rusqlite::Result<()> {
        match self {
            Value::Int(number) => parameter.assign_int(*number),
            Value::Text(text) => parameter.assign_transient_text(text),
            Value::Blob(bytes) => parameter.assign_transient_blob(bytes),
        }
    }
}

pub(super) fn values_of(row: &rusqlite::Row) -> rusqlite::Result<Vec<Value<'static>>> {
    let value = |index| {
        row.get_ref(index).map(|value| match value {
            ValueRef::Integer(number) => Value::Int(number),
            ValueRef::Text(text) => Value::Text(String::from_utf8_lossy(text).into_owned().into()),
            ValueRef::Blob(bytes) => Value::Blob(Bytes::copy_from_slice(bytes)),
            ValueRef::Null | ValueRef::Real(_) => Value::Int(0),
        })
    };
    (0..row.as_ref().column_count()).map(value).collect()
}

impl Database for Sqlite {
    fn begin(&mut self) -> Result<()> {
        self.write("BEGIN IMMEDIATE", &[])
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
        self.connection
            .prepare_cached(sql)?
            .execute(params_from_iter(parameters))?;
        Ok(())
    }

    fn read(&mut self, sql: &str, parameters: &[Value]) -> Result<Vec<Row>> {
        let mut statement = self.connection.prepare_cached(sql)?;
        let rows = statement.query_map(params_from_iter(parameters), |row| {
            values_of(row).map(Row::new)
        })?;
        Ok(rows.collect::<rusqlite::Result<_>>()?)
    }

    fn script(&mut self, sql: &str) -> Result<()> {
        Ok(self
            .connection
            .execute_batch(&sql.replace("/* WITHOUT ROWID */", "WITHOUT ROWID"))?)
    }

    fn tables_for_migration(&mut self) -> Result<Vec<String>> {
        Ok(self
            .read(
                "SELECT upper(name) FROM sqlite_schema WHERE type = 'table'",
                &[],
            )?
            .iter_mut()
            .map(Row::text)
            .collect())
    }

    fn now(&mut self) -> Result<Timestamp> {
        Ok(Timestamp::now())
    }

    fn lock_queue(&mut self, queue: &str, _wait: bool) -> Result<Option<i64>> {
        let row = self.read_one(
            "SELECT LASTSEQID FROM PSIGW_QUEUE WHERE QUEUENAME = ?1",
            values![queue],
        )?;
        Ok(Some(row.map_or(0, |mut row| row.int())))
    }
}
