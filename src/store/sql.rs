//! What the operations need from a database.

use std::borrow::Cow;
use std::fmt::Display;

use bytes::Bytes;
use jiff::Timestamp;
use jiff::tz::Offset;

use crate::model::{Kind, Status, TransactionId};

#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct StoreError {
    message: String,
    pub(super) cause: Cause,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Cause {
    /// Nothing was committed, and a second try may well work: a deadlock, or a connection that had died.
    Transient,
    /// Nothing was committed, because the database cannot hold some value. Other writes would work.
    Data,
    Lasting,
}

impl StoreError {
    pub(super) fn new(message: impl Display) -> Self {
        Self::of(Cause::Lasting, message)
    }

    pub(super) fn of(cause: Cause, message: impl Display) -> Self {
        Self {
            message: message.to_string(),
            cause,
        }
    }

    /// The same write would fail again.
    pub fn is_about_the_data(&self) -> bool {
        self.cause == Cause::Data
    }
}

pub(super) type Result<T> = std::result::Result<T, StoreError>;

/// Statements number their parameters `?1`, `?2` and so on.
pub(super) trait Database: Send {
    fn begin(&mut self) -> Result<()>;
    /// Begins a transaction in which every read sees the same state.
    fn begin_snapshot(&mut self) -> Result<()>;
    /// Returns once the transaction is on disk.
    fn commit(&mut self) -> Result<()>;
    fn rollback(&mut self);
    /// May be held back until the next read or the commit, which then reports its error.
    fn write(&mut self, sql: &str, parameters: &[Value]) -> Result<()>;
    fn read(&mut self, sql: &str, parameters: &[Value]) -> Result<Vec<Row>>;
    /// Runs a migration.
    fn script(&mut self, sql: &str) -> Result<()>;
    /// The names of the tables in upper case, once no other process is migrating.
    fn tables_for_migration(&mut self) -> Result<Vec<String>>;
    /// The one clock that all processes go by.
    fn now(&mut self) -> Result<Timestamp>;
    /// Locks a queue's row until the commit, and returns its last QUEUESEQID. `None` if another process has it and not `wait`.
    fn lock_queue(&mut self, queue: &str, wait: bool) -> Result<Option<i64>>;
    /// Tells other processes, at the commit, that there is work.
    fn announce_work(&mut self) -> Result<()> {
        Ok(())
    }

    /// A read that may bring many megabytes.
    fn read_bodies(&mut self, sql: &str, parameters: &[Value]) -> Result<Vec<Row>> {
        self.read(sql, parameters)
    }

    fn read_one(&mut self, sql: &str, parameters: &[Value]) -> Result<Option<Row>> {
        Ok(self.read(sql, parameters)?.into_iter().next())
    }
}

/// Times travel as text. PeopleSoft's one space stands for empty text.
#[derive(Clone, Debug)]
pub(super) enum Value<'a> {
    Int(i64),
    Text(Cow<'a, str>),
    Blob(Bytes),
}

macro_rules! values {
    ($($value:expr),* $(,)?) => { &[$($crate::store::sql::Value::from($value)),*] };
}
pub(super) use values;

impl<'a> From<&'a str> for Value<'a> {
    fn from(text: &'a str) -> Self {
        Self::Text(match text {
            "" => " ".into(),
            // PostgreSQL's text cannot hold one.
            _ if text.contains('\0') => text.replace('\0', "\u{FFFD}").into(),
            _ => text.into(),
        })
    }
}

impl<'a> From<&'a String> for Value<'a> {
    fn from(text: &'a String) -> Self {
        text.as_str().into()
    }
}

macro_rules! conversions {
    ($($kind:ty: $name:ident => $value:expr;)+) => {$(
        impl From<$kind> for Value<'_> {
            fn from($name: $kind) -> Self {
                $value
            }
        }
    )+};
}

conversions! {
    i64: number => Self::Int(number);
    u32: number => Self::Int(number.into());
    usize: number => Self::Int(number.try_into().unwrap_or(i64::MAX));
    Bytes: bytes => Self::Blob(bytes);
    Status: status => Self::Int(status.code());
    Kind: kind => Self::Int(kind as i64);
    TransactionId: id => Self::Text(id.text().into());
    Timestamp: time => Self::Text(stamp(time).into());
}

/// UTC, in the form that compares with SQLite's `datetime('now')`.
pub(super) fn stamp(time: Timestamp) -> String {
    format!("{:.6}", Offset::UTC.to_datetime(time)).replacen('T', " ", 1)
}

/// Hands out a row's values from left to right.
pub(super) struct Row(std::vec::IntoIter<Value<'static>>);

impl Row {
    pub fn new(values: Vec<Value<'static>>) -> Self {
        Self(values.into_iter())
    }

    pub fn int(&mut self) -> i64 {
        if let Some(Value::Int(number)) = self.0.next() {
            number
        } else {
            0
        }
    }

    pub fn count(&mut self) -> u32 {
        self.int().try_into().unwrap_or_default()
    }

    pub fn text(&mut self) -> String {
        match self.0.next() {
            Some(Value::Text(text)) if text != " " => text.into_owned(),
            _ => String::new(),
        }
    }

    pub fn blob(&mut self) -> Bytes {
        if let Some(Value::Blob(bytes)) = self.0.next() {
            bytes
        } else {
            Bytes::new()
        }
    }

    pub fn time(&mut self) -> Timestamp {
        (self.text() + "Z").parse().unwrap_or_default()
    }

    pub fn id(&mut self) -> Result<TransactionId> {
        self.text().parse().map_err(StoreError::new)
    }

    pub fn status(&mut self) -> Result<Status> {
        let code = self.int();
        Status::from_code(code).ok_or_else(|| {
            StoreError::new(format!(
                "a row has the status {code}, which psigw never writes"
            ))
        })
    }

    pub fn kind(&mut self) -> Kind {
        Kind::ALL[self.count() as usize % Kind::ALL.len()]
    }
}
