//! What PostgreSQL's errors mean for the store, and what to do about them.

use tokio_postgres::Error;
use tokio_postgres::error::SqlState;

use crate::net::tls::with_advice;
use crate::net::with_causes;
use crate::store::error::{Cause, StoreError};

/// The server gave up the transaction or the connection, and would take another.
const TRANSIENT: [SqlState; 5] = [
    SqlState::T_R_DEADLOCK_DETECTED,
    SqlState::ADMIN_SHUTDOWN,
    SqlState::CRASH_SHUTDOWN,
    SqlState::IDLE_IN_TRANSACTION_SESSION_TIMEOUT,
    SqlState::IDLE_SESSION_TIMEOUT,
];
/// The classes of bad values and of broken constraints.
const DATA_CLASSES: [&str; 2] = ["22", "23"];

impl From<Error> for StoreError {
    fn from(error: Error) -> Self {
        // Without an answer from the server, it is the connection that failed.
        let Some(answer) = error.as_db_error() else {
            return Self::of(Cause::Transient, with_advice(with_causes(&error)));
        };

        // The error's detail may quote a row, and is left out.
        let message = answer.message();
        let cause = cause_of(answer.code(), message);
        match advice_for(answer.code()) {
            Some(advice) => Self::of(cause, format!("{message}. {advice}")),
            None => Self::of(cause, message),
        }
    }
}

fn cause_of(code: &SqlState, message: &str) -> Cause {
    let is_bad_value = DATA_CLASSES
        .iter()
        .any(|class| code.code().starts_with(class));
    // The limits on a row, an index entry or a value share their code with that on transaction ids.
    let is_too_large = *code == SqlState::PROGRAM_LIMIT_EXCEEDED && !message.contains("wraparound");

    if TRANSIENT.contains(code) {
        Cause::Transient
    } else if is_bad_value || is_too_large {
        Cause::Data
    } else {
        Cause::Lasting
    }
}

fn advice_for(code: &SqlState) -> Option<&'static str> {
    match *code {
        SqlState::INSUFFICIENT_PRIVILEGE | SqlState::INVALID_SCHEMA_NAME => Some(
            "psigw needs a schema that its role owns: run CREATE SCHEMA AUTHORIZATION ROLE, or \
             name one in the URL with options=-csearch_path%3DSCHEMA",
        ),
        SqlState::INVALID_SQL_STATEMENT_NAME | SqlState::DUPLICATE_PSTATEMENT => Some(
            "A pooler such as PgBouncer is sharing this connection. Connect directly, or set its \
             pool_mode to session",
        ),
        SqlState::LOCK_NOT_AVAILABLE => Some(
            "Another session holds a lock that psigw needs, or waits for a synchronous standby. \
             pg_stat_activity shows which",
        ),
        _ => None,
    }
}
