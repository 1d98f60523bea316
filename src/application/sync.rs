//! Publishing a record: all of it, or what a new file changes.

use crate::body::rowset::check_name;
use crate::catalog::Catalog;
use crate::model::MemoryReservation;
use crate::records::{Change, FullSync, InputRow, Record, RecordsError, Workspace, change_message};

/// What is published of a record.
pub enum Sync {
    Full(FullSync),
    /// These become its rows, and each difference is a message.
    Changes(Vec<InputRow>),
}

impl Sync {
    /// Hands `send` one rowset after the other, each with the root element `message`.
    pub fn publish<E: From<RecordsError>>(
        self,
        message: &str,
        record: &Record,
        rows: &Workspace,
        memory: &mut MemoryReservation,
        mut send: impl FnMut(String) -> Result<(), E>,
    ) -> Result<(), E> {
        match self {
            Self::Full(full) => rows
                .read_in_turn(|tables| full.write(message, record, tables, memory.budget(), send)),
            Self::Changes(new_rows) => rows.replace(record, new_rows, memory, |change| {
                send(change_message(message, record, change))
            }),
        }
    }

    /// As [`Self::publish`], but the rows stay as they are.
    pub fn preview<E: From<RecordsError>>(
        self,
        message: &str,
        record: &Record,
        rows: &Workspace,
        memory: &mut MemoryReservation,
        mut send: impl FnMut(String) -> Result<(), E>,
    ) -> Result<(), E> {
        let Self::Changes(new_rows) = self else {
            return self.publish(message, record, rows, memory, send);
        };

        for change in rows.read(|tables| Change::to_reach(tables, record, new_rows, memory))? {
            send(change_message(message, record, &change))?;
        }
        Ok(())
    }
}

/// The root element of the rowsets that `operation`, a `NAME` or `NAME.version`, carries.
pub fn message_name(catalog: &Catalog, operation: &str) -> Result<String, String> {
    let messages = catalog.messages_named(operation);
    let name = match messages.and_then(|messages| messages.rowset.as_ref()) {
        Some(rowset) => &rowset.message,
        None if catalog.has_operation(operation) => operation,
        None => operation
            .rsplit_once('.')
            .map_or(operation, |(name, _)| name),
    };
    check_name(name).map(|()| name.into())
}
