//! Why rows could not be read or written.

use bytesize::ByteSize;
use rusqlite::ErrorCode;

use super::RowProblem;
use super::database::{MAX_PATTERN_BYTES, MAX_VALUE_BYTES};
use super::statement::TIME_LIMIT;
use crate::model::{Reason, Refusal};

/// SQLite has no code of its own for this.
const LONG_PATTERN: &str = "LIKE or GLOB pattern too complex";

/// Why rows could not be read or written.
#[derive(Debug, thiserror::Error)]
pub enum RecordsError {
    #[error("{}", sqlite_message(.0))]
    Sql(rusqlite::Error),
    #[error("it was stopped at the limit of {} seconds", TIME_LIMIT.as_secs())]
    TimedOut,
    #[error("a pattern of Find or LIKE is longer than the limit of {MAX_PATTERN_BYTES} bytes")]
    LongPattern,
    #[error("a value is larger than the limit of {} MiB", MAX_VALUE_BYTES >> 20)]
    LargeValue,
    #[error(
        "the row of {record} with {key} is larger than the limit of {} MiB",
        MAX_VALUE_BYTES >> 20
    )]
    LargeRow { record: String, key: String },
    #[error("the rows of all records take more than the fixed limit of 1 GiB")]
    DatabaseFull,
    #[error(
        "the rows that the query sorts or groups take more than the fixed limit of 1 GiB. Narrow \
         it, or look for a join that lacks its condition"
    )]
    LargeSort,
    #[error(
        "The spaces' own rows, polled results and process runs fill the {0} that they share \
         (limits.records). Reset or delete the spaces that are finished, or raise the limit."
    )]
    Full(ByteSize),
    #[error("{}", .0.full_explanation())]
    Memory(Refusal),
    #[error("{}", .0.iter().map(RowProblem::to_string).collect::<Vec<_>>().join("\n"))]
    Rows(Vec<RowProblem>),
}

impl From<rusqlite::Error> for RecordsError {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(ErrorCode::OperationInterrupted) => Self::TimedOut,
            Some(ErrorCode::TooBig) => Self::LargeValue,
            Some(ErrorCode::DiskFull) => Self::DatabaseFull,
            _ if sqlite_message(&error) == LONG_PATTERN => Self::LongPattern,
            _ => Self::Sql(error),
        }
    }
}

impl From<RecordsError> for Refusal {
    fn from(error: RecordsError) -> Self {
        let reason = match error {
            RecordsError::Memory(refusal) => return refusal,
            RecordsError::Full(_) => return Self::new(Reason::Busy, error.to_string()),
            RecordsError::Sql(_) | RecordsError::TimedOut | RecordsError::Rows(_) => {
                Reason::HandlerError
            }
            RecordsError::LongPattern
            | RecordsError::LargeValue
            | RecordsError::LargeRow { .. }
            | RecordsError::DatabaseFull
            | RecordsError::LargeSort => Reason::TooLarge,
        };
        Self::new(reason, format!("The SQL failed: {error}."))
    }
}

/// SQLite's own words, without the statement that the library adds.
fn sqlite_message(error: &rusqlite::Error) -> String {
    match error {
        rusqlite::Error::SqlInputError { msg, .. } => msg.clone(),
        _ => error.to_string(),
    }
}
