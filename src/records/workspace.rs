//! The rows as one space sees them.

use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use super::database::Database;
use super::{Change, InputRow, Record, Records, RecordsError, Tables, grow};
use crate::model::MemoryReservation;

/// What a copy takes besides its pages: its connections, with their caches.
const COPY_OVERHEAD: usize = 256 << 10;

/// Reads the files' rows until its first write, and from then on a copy of its own.
pub struct Workspace {
    records: Arc<Records>,
    copy: OnceLock<Database>,
    /// Held from a write until its last message is out, so that messages keep the writes' order.
    writer: Mutex<Charge>,
}

/// What a copy has taken of `limits.records`.
struct Charge {
    reservation: MemoryReservation,
    bytes: usize,
}

impl Workspace {
    pub fn new(records: Arc<Records>) -> Self {
        let charge = Charge {
            reservation: records.budget.reservation(),
            bytes: 0,
        };
        Self {
            records,
            copy: OnceLock::new(),
            writer: charge.into(),
        }
    }

    /// Whether it has rows of its own.
    pub fn is_written(&self) -> bool {
        self.copy.get().is_some()
    }

    pub fn read<T, E: From<RecordsError>>(
        &self,
        work: impl FnOnce(&Tables) -> Result<T, E>,
    ) -> Result<T, E> {
        match self.copy.get() {
            Some(copy) => copy.read(work),
            None => self.records.original()?.read(work),
        }
    }

    /// As [`Self::read`], for work that publishes. Writers wait for it, and other readers do not.
    pub fn read_in_turn<T, E: From<RecordsError>>(
        &self,
        work: impl FnOnce(&Tables) -> Result<T, E>,
    ) -> Result<T, E> {
        let _turn = self.writer.lock();
        self.read(work)
    }

    /// Makes the changes that `plan` gives, all or none, and then calls `publish` for each.
    ///
    /// They are made first, because a subscriber may ask for the new row at once. If `publish`
    /// fails, that change and the later ones are undone.
    pub fn write<E: From<RecordsError>>(
        &self,
        record: &Record,
        plan: impl FnOnce(&Tables) -> Result<Vec<Change>, E>,
        mut publish: impl FnMut(&Change) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut charge = self.writer.lock();
        let copy = self.own_copy(&mut charge)?;

        let mut changes = copy.write(|tables| {
            let changes = plan(tables)?;
            apply(tables, record, &changes)?;
            charge.raise_to(tables.size()?)?;
            Ok::<_, E>(changes)
        })?;

        for position in 0..changes.len() {
            if let Err(error) = publish(&changes[position]) {
                let undoing: Vec<_> = changes.drain(position..).map(Change::reversed).collect();
                copy.write(|tables| apply(tables, record, &undoing))?;
                return Err(error);
            }
        }
        Ok(())
    }

    /// Gives a record just these rows, and calls `publish` for each change that this takes.
    pub fn replace<E: From<RecordsError>>(
        &self,
        record: &Record,
        rows: Vec<InputRow>,
        memory: &mut MemoryReservation,
        publish: impl FnMut(&Change) -> Result<(), E>,
    ) -> Result<(), E> {
        let plan = |tables: &Tables| Ok(Change::to_reach(tables, record, rows, memory)?);
        self.write(record, plan, publish)
    }

    fn own_copy(&self, charge: &mut Charge) -> Result<&Database, RecordsError> {
        if let Some(copy) = self.copy.get() {
            return Ok(copy);
        }

        let original = self.records.original()?;
        charge.raise_to(original.read(|tables| tables.size())?)?;
        let copy = original.copy()?;
        Ok(self.copy.get_or_init(|| copy))
    }
}

impl Charge {
    /// A database never gives memory back, so neither does its charge.
    fn raise_to(&mut self, pages_size: usize) -> Result<(), RecordsError> {
        let more = (pages_size + COPY_OVERHEAD).saturating_sub(self.bytes);
        grow(&mut self.reservation, more)?;
        self.bytes += more;
        Ok(())
    }
}

fn apply(tables: &Tables, record: &Record, changes: &[Change]) -> Result<(), RecordsError> {
    changes
        .iter()
        .try_for_each(|change| tables.apply(record, change))
}
