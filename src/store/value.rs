//! Values on their way into statements, and out of rows.

use std::borrow::Cow;
use std::fmt::Display;
use std::str::FromStr;

use bytes::Bytes;
use jiff::Timestamp;
use jiff::tz::Offset;

use super::error::{Cause, Result, StoreError};
use crate::model::{Kind, Status, TransactionId};

/// PeopleSoft's one space, which stands for empty text.
const BLANK: &str = " ";

/// One parameter, or one column of a row. Times travel as text.
#[derive(Clone, Debug)]
pub(super) enum Value<'a> {
    Null,
    Int(i64),
    /// psigw writes none, but SQLite lets anyone put one in any column.
    Real(f64),
    Text(Cow<'a, str>),
    Blob(Bytes),
}

/// Hands out a row's values from left to right. One of another type is an error.
pub(super) struct Row(std::vec::IntoIter<Value<'static>>);

/// A statement's parameters.
macro_rules! values {
    ($($value:expr),* $(,)?) => {
        &[$($crate::store::value::Value::from($value)),*]
    };
}

/// A new row, as `"COLUMN" => value` pairs.
macro_rules! columns {
    ($($column:expr => $value:expr),* $(,)?) => {
        &[$(($column, $crate::store::value::Value::from($value))),*]
    };
}

pub(super) use {columns, values};

impl Value<'_> {
    pub fn to_static(&self) -> Value<'static> {
        match self {
            Self::Null => Value::Null,
            Self::Int(number) => Value::Int(*number),
            Self::Real(number) => Value::Real(*number),
            Self::Text(text) => Value::Text(text.to_string().into()),
            Self::Blob(bytes) => Value::Blob(bytes.clone()),
        }
    }

    /// Zero for anything but a blob.
    pub fn blob_bytes(&self) -> usize {
        match self {
            Self::Blob(bytes) => bytes.len(),
            _ => 0,
        }
    }
}

impl<'a> From<&'a str> for Value<'a> {
    fn from(text: &'a str) -> Self {
        Self::Text(match text {
            "" => BLANK.into(),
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
    i32: number => Self::Int(number.into());
    i64: number => Self::Int(number);
    u32: number => Self::Int(number.into());
    usize: number => Self::Int(number.try_into().unwrap_or(i64::MAX));
    Bytes: bytes => Self::Blob(bytes);
    Status: status => Self::Int(status.code());
    Kind: kind => Self::Int(kind as i64);
    TransactionId: id => Self::Text(id.text().into());
    Timestamp: time => Self::Text(time_text(time).into());
}

/// UTC, in the form that compares with SQLite's `datetime('now')`.
pub(super) fn time_text(time: Timestamp) -> String {
    format!("{:.6}", Offset::UTC.to_datetime(time)).replacen('T', " ", 1)
}

impl Row {
    pub fn new(values: Vec<Value<'static>>) -> Self {
        Self(values.into_iter())
    }

    /// A whole number that must fit `T`.
    pub fn int<T: TryFrom<i64>>(&mut self) -> Result<T> {
        match self.0.next() {
            Some(Value::Int(number)) => T::try_from(number).map_err(|_| damaged(number, "a count")),
            other => Err(wrong_type(other, "a whole number")),
        }
    }

    pub fn text(&mut self) -> Result<String> {
        match self.0.next() {
            Some(Value::Text(text)) if text == BLANK => Ok(String::new()),
            Some(Value::Text(text)) => Ok(text.into_owned()),
            other => Err(wrong_type(other, "text")),
        }
    }

    pub fn blob(&mut self) -> Result<Bytes> {
        match self.0.next() {
            Some(Value::Blob(bytes)) => Ok(bytes),
            other => Err(wrong_type(other, "bytes")),
        }
    }

    /// Text that must read as a `T`, which a message calls `expected`.
    pub fn parse<T: FromStr>(&mut self, expected: &str) -> Result<T> {
        let text = self.text()?;
        text.parse().map_err(|_| damaged("other text", expected))
    }

    pub fn id(&mut self) -> Result<TransactionId> {
        self.parse("a transaction id")
    }

    pub fn time(&mut self) -> Result<Timestamp> {
        let in_utc = self.text()? + "Z";
        in_utc.parse().map_err(|_| damaged("other text", "a time"))
    }

    pub fn status(&mut self) -> Result<Status> {
        let code = self.int()?;
        Status::from_code(code).ok_or_else(|| damaged(code, "a status"))
    }

    pub fn kind(&mut self) -> Result<Kind> {
        let code: usize = self.int()?;
        let kind = Kind::ALL.get(code).copied();
        kind.ok_or_else(|| damaged(code, "a kind of item"))
    }
}

/// Converts each row, and stops at the first error.
pub(super) fn read_all<T>(rows: Vec<Row>, read: impl Fn(&mut Row) -> Result<T>) -> Result<Vec<T>> {
    rows.into_iter().map(|mut row| read(&mut row)).collect()
}

pub(super) fn damaged(found: impl Display, expected: &str) -> StoreError {
    let message = format!("a row has {found} where psigw wrote {expected}");
    StoreError::of(Cause::Damaged, message)
}

/// The value itself is not shown, since it may be part of a message.
fn wrong_type(found: Option<Value>, expected: &str) -> StoreError {
    let found = match found {
        None => "no value",
        Some(Value::Null) => "NULL",
        Some(Value::Int(_)) => "a whole number",
        Some(Value::Real(_)) => "a fraction",
        Some(Value::Text(_)) => "text",
        Some(Value::Blob(_)) => "bytes",
    };
    damaged(found, expected)
}
