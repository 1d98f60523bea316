//! PeopleSoft's tables, held in SQLite in memory and apart from the store.
//!
//! [`Records`] has the rows that the files gave, and is never written to. Each space reads them
//! through a [`Workspace`], which makes its own copy at its first write. A write is a list of
//! [`Change`]s, and so it can be published as rowsets, or undone.

mod change;
mod database;
mod error;
mod field;
mod input;
mod record;
mod rowset;
mod statement;
mod tables;
mod workspace;

use std::sync::Arc;

use bytesize::ByteSize;
pub use change::{Change, RowTree};
use database::Database;
pub use database::MAX_FIELDS;
pub use error::RecordsError;
pub use field::{Field, field_name, without_alias};
pub use input::{InputRow, RowProblem, check_keys, rows_from_json};
pub use record::{Key, Parent, Record, Row};
pub use rowset::{FullSync, change_message};
pub use statement::{Cell, Signature};
pub use tables::{Comparison, Filter, Selection, Tables};
pub use workspace::Workspace;

use crate::catalog::Named;
use crate::model::{MemoryBudget, MemoryReservation, Reason, Refusal, clip, did_you_mean, list};

/// The records of one config, with the rows of their files.
pub struct Records {
    by_name: Named<Arc<Record>>,
    /// `None` if there are no records, so that a gateway without them pays nothing.
    original: Option<Arc<Database>>,
    /// For all that spaces keep of their own.
    budget: MemoryBudget,
}

impl Records {
    /// Each record's rows must have passed [`check_keys`].
    pub fn load(
        tables: Vec<(Arc<Record>, Vec<InputRow>)>,
        limit: usize,
    ) -> Result<Self, RecordsError> {
        let mut records = Self {
            budget: MemoryBudget::new(limit),
            ..Self::default()
        };
        if tables.is_empty() {
            return Ok(records);
        }

        let database = Database::new()?;
        database.write(|database| {
            for (record, rows) in tables {
                database.create(&record, &rows)?;
                database.insert(&record, rows.iter().map(|row| &row.values))?;
                records.by_name.insert(record.name.clone(), record);
            }
            Ok::<_, RecordsError>(())
        })?;
        records.original = Some(database.into());
        Ok(records)
    }

    pub fn all(&self) -> impl Iterator<Item = &Arc<Record>> {
        self.by_name.values()
    }

    /// A record by its name in any letter case. The error has the near misses.
    pub fn get(&self, name: &str) -> Result<&Arc<Record>, String> {
        let name = field_name(name);
        self.by_name.get(&name).ok_or_else(|| {
            let known = || self.by_name.keys().map(String::as_str);
            let fix = match did_you_mean(&name, known()) {
                Some(near) => near,
                None if self.by_name.is_empty() => "Add a [[record]] to the config.".into(),
                None => format!("There are {}.", list(known())),
            };
            format!("there is no record {}. {fix}", clip(&name, 60))
        })
    }

    /// What a statement takes and gives. The error says why it may not be run.
    pub fn inspect(&self, sql: &str) -> Result<Signature, String> {
        let original = self.original().map_err(|error| error.to_string())?;
        let connection = original.connection().map_err(|error| error.to_string())?;
        Signature::inspect(connection, sql)
    }

    /// A field's values in the first `count` rows of its file, by key.
    pub fn sample(
        &self,
        record: &Record,
        field: usize,
        count: usize,
    ) -> Result<Vec<String>, RecordsError> {
        let selection = Selection {
            limit: Some(count),
            ..Selection::default()
        };
        let mut values = Vec::new();
        self.original()?.read(|tables| {
            tables.select(record, &selection, |mut row| {
                values.push(row.swap_remove(field));
                Ok::<_, RecordsError>(())
            })
        })?;
        Ok(values)
    }

    /// Takes room for something that a space keeps.
    pub fn reserve(&self, bytes: usize) -> Result<MemoryReservation, RecordsError> {
        let mut reservation = self.budget.reservation();
        grow(&mut reservation, bytes)?;
        Ok(reservation)
    }

    /// A query needs no record: it may select constants.
    fn original(&self) -> Result<Arc<Database>, RecordsError> {
        match &self.original {
            Some(database) => Ok(database.clone()),
            None => Ok(Database::new()?.into()),
        }
    }
}

impl Default for Records {
    fn default() -> Self {
        Self {
            by_name: Named::default(),
            original: None,
            budget: MemoryBudget::unlimited(),
        }
    }
}

/// Takes room in `limits.memory` for rows, before they are built or kept.
pub fn charge(memory: &mut MemoryReservation, bytes: usize) -> Result<(), RecordsError> {
    memory.grow(bytes).map_err(|refusal| {
        // The request's own body has some of the rest, so such rows would be `busy` for ever.
        let limit = memory.budget().limit();
        if memory.held().saturating_add(bytes) <= limit / 4 * 3 {
            return RecordsError::Memory(refusal);
        }
        let explanation = format!(
            "These rows do not fit in the {} that all bodies in flight share (limits.memory). \
             Handle fewer at once, or raise the limit.",
            ByteSize(limit as u64)
        );
        RecordsError::Memory(Refusal::new(Reason::TooLarge, explanation))
    })
}

fn grow(reservation: &mut MemoryReservation, bytes: usize) -> Result<(), RecordsError> {
    let limit = ByteSize(reservation.budget().limit() as u64);
    reservation
        .grow(bytes)
        .map_err(|_| RecordsError::Full(limit))
}
