//! A user's own SELECT: checked when the config is read, and run under a time limit.

use std::time::{Duration, Instant};

use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use rusqlite::types::{FromSql, FromSqlResult, ValueRef};
use rusqlite::{Connection, ErrorCode, Statement, params_from_iter};

use super::field::rounded;
use super::tables::column_type;
use super::{RecordsError, Tables};
use crate::body::rowset::FieldType;

/// How long one statement may run.
pub(super) const TIME_LIMIT: Duration = Duration::from_secs(3);
/// How many of SQLite's instructions run between two looks at the clock.
const CLOCK_INTERVAL: i32 = 100;

const NOT_READ_ONLY: &str = "only one SELECT, which changes nothing, is allowed";

thread_local! {
    /// Set while this thread has a [`Deadline`].
    static DEADLINE: std::cell::Cell<Option<Instant>> = const { std::cell::Cell::new(None) };
}

/// Until it is dropped, this thread's statements are stopped at the time limit.
pub(super) struct Deadline;

/// What a statement takes and gives.
pub struct Signature {
    /// As they were written, such as `:1`, in the order in which they are bound.
    pub parameters: Vec<String>,
    /// Each as it was written, with the type of the field that it shows. An expression has none.
    pub columns: Vec<(String, Option<FieldType>)>,
}

/// A value that a statement gave.
pub enum Cell {
    Text(String),
    Number(String),
    Null,
}

impl Tables<'_> {
    /// Calls `each` for the first `max_rows` rows. `sql` must have passed `Records::inspect`.
    pub fn query<E: From<RecordsError>>(
        &self,
        sql: &str,
        arguments: &[String],
        max_rows: usize,
        mut each: impl FnMut(Vec<Cell>) -> Result<(), E>,
    ) -> Result<(), E> {
        let _deadline = Deadline::start();
        // It writes nothing but temporary files.
        let failure = |error: rusqlite::Error| match error.into() {
            RecordsError::DatabaseFull => RecordsError::LargeSort,
            error => error,
        };

        let mut statement = self.connection.prepare_cached(sql).map_err(failure)?;
        let width = statement.column_count();
        let rows = statement.query_map(params_from_iter(arguments), |row| {
            (0..width).map(|index| row.get(index)).collect()
        });
        for row in rows.map_err(failure)?.take(max_rows) {
            each(row.map_err(failure)?)?;
        }
        Ok(())
    }
}

impl Deadline {
    pub fn start() -> Self {
        DEADLINE.set(Some(Instant::now() + TIME_LIMIT));
        Self
    }
}

impl Drop for Deadline {
    fn drop(&mut self) {
        DEADLINE.set(None);
    }
}

impl Signature {
    /// Uses up the connection, which may only read from then on.
    pub(super) fn inspect(mut connection: Connection, sql: &str) -> Result<Self, String> {
        let explain = |error: rusqlite::Error| match error.sqlite_error_code() {
            Some(ErrorCode::AuthorizationForStatementDenied) => NOT_READ_ONLY.into(),
            _ if matches!(error, rusqlite::Error::MultipleStatement) => NOT_READ_ONLY.into(),
            _ => RecordsError::from(error).to_string(),
        };

        // Some statements, such as PRAGMA, act as soon as they are prepared.
        connection
            .authorizer(Some(allow_reading))
            .map_err(explain)?;
        let statement = connection.prepare(sql).map_err(explain)?;
        if !statement.readonly() || statement.column_count() == 0 || statement.is_explain() != 0 {
            return Err(NOT_READ_ONLY.into());
        }
        Ok(Self::of(&statement))
    }

    fn of(statement: &Statement) -> Self {
        let parameters = (1..=statement.parameter_count()).map(|number| {
            let name = statement.parameter_name(number);
            name.map_or_else(|| format!("?{number}"), String::from)
        });
        let columns = statement.columns().map(|column| {
            let is_declared = |kind: &&FieldType| column.decl_type() == Some(column_type(**kind));
            let kind = FieldType::ALL.iter().find(is_declared);
            (column.name().to_owned(), kind.copied())
        });

        Self {
            parameters: parameters.collect(),
            columns: columns.collect(),
        }
    }
}

/// Has a connection stop a statement at its [`Deadline`].
pub(super) fn watch_the_clock(connection: &mut Connection) -> rusqlite::Result<()> {
    let is_due = || DEADLINE.get().is_some_and(|it| Instant::now() > it);
    connection.progress_handler(CLOCK_INTERVAL, Some(is_due))
}

fn allow_reading(context: AuthContext) -> Authorization {
    match context.action {
        AuthAction::Select
        | AuthAction::Read { .. }
        | AuthAction::Function { .. }
        | AuthAction::Recursive => Authorization::Allow,
        _ => Authorization::Deny,
    }
}

impl Cell {
    pub fn text(&self) -> &str {
        match self {
            Self::Text(text) | Self::Number(text) => text,
            Self::Null => "",
        }
    }

    pub fn into_text(self) -> String {
        match self {
            Self::Text(text) | Self::Number(text) => text,
            Self::Null => String::new(),
        }
    }
}

impl FromSql for Cell {
    fn column_result(value: ValueRef) -> FromSqlResult<Self> {
        Ok(match value {
            ValueRef::Null => Self::Null,
            ValueRef::Integer(number) => Self::Number(number.to_string()),
            ValueRef::Real(number) if number.is_finite() => Self::Number(rounded(number)),
            ValueRef::Real(number) => Self::Text(number.to_string()),
            ValueRef::Text(bytes) | ValueRef::Blob(bytes) => {
                Self::Text(String::from_utf8_lossy(bytes).into())
            }
        })
    }
}
