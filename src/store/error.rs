//! Why the store failed, and what is worth trying next.

use std::fmt::Display;

/// A failure of the store. Its text never holds a password or a message's body.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct StoreError {
    message: String,
    pub(super) cause: Cause,
}

pub(super) type Result<T> = std::result::Result<T, StoreError>;

/// What the writer does about an error follows from its cause.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Cause {
    /// Nothing was committed, and a second try may well work: a deadlock, or a connection that had
    /// died.
    Transient,
    /// Nothing was committed, because the database cannot hold some value. Other writes would work.
    Data,
    /// A row holds what psigw never writes. Work that does not read it can go on.
    Damaged,
    /// Anything else.
    Lasting,
}

impl StoreError {
    /// The same write would fail again.
    pub fn is_about_the_data(&self) -> bool {
        self.cause == Cause::Data
    }

    pub(super) fn new(message: impl Display) -> Self {
        Self::of(Cause::Lasting, message)
    }

    pub(super) fn of(cause: Cause, message: impl Display) -> Self {
        Self {
            message: message.to_string(),
            cause,
        }
    }

    /// The same error, said of `place`.
    pub(super) fn at(self, place: impl Display) -> Self {
        Self::of(self.cause, format!("in {place}, {self}"))
    }
}
