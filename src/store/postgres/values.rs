//! Values on PostgreSQL's wire.

use std::error::Error;
use std::fmt::Write;
use std::time::SystemTime;

use bytes::{Bytes, BytesMut};
use jiff::Timestamp;
use tokio_postgres::types::{Format, FromSql, IsNull, ToSql, Type, to_sql_checked};

use crate::store::value::Value;

type Conversion<T> = Result<T, Box<dyn Error + Sync + Send>>;

/// Numbers and times go as text, which the server reads as whatever type the column has.
impl ToSql for Value<'_> {
    fn to_sql(&self, _: &Type, out: &mut BytesMut) -> Conversion<IsNull> {
        match self {
            Value::Null => return Ok(IsNull::Yes),
            Value::Int(number) => write!(out, "{number}")?,
            Value::Real(number) => write!(out, "{number}")?,
            Value::Text(text) => out.extend_from_slice(text.as_bytes()),
            Value::Blob(bytes) => out.extend_from_slice(bytes),
        }
        Ok(IsNull::No)
    }

    fn encode_format(&self, _: &Type) -> Format {
        match self {
            Value::Blob(_) => Format::Binary,
            _ => Format::Text,
        }
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    to_sql_checked!();
}

impl FromSql<'_> for Value<'static> {
    fn from_sql(kind: &Type, raw: &[u8]) -> Conversion<Self> {
        Ok(match *kind {
            Type::INT8 => Value::Int(i64::from_sql(kind, raw)?),
            Type::INT4 => Value::Int(i32::from_sql(kind, raw)?.into()),
            Type::BYTEA => Value::Blob(Bytes::copy_from_slice(raw)),
            Type::TIMESTAMP => Timestamp::try_from(SystemTime::from_sql(kind, raw)?)?.into(),
            _ if <String as FromSql>::accepts(kind) => {
                Value::Text(String::from_sql(kind, raw)?.into())
            }
            _ => return Err(format!("psigw writes no values of the type {kind}").into()),
        })
    }

    fn from_sql_null(_: &Type) -> Conversion<Self> {
        Ok(Value::Null)
    }

    fn accepts(_: &Type) -> bool {
        true
    }
}
