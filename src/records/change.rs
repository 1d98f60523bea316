//! Rows with their collections, and changes to them.

use std::collections::HashMap;

use indexmap::IndexMap;

use super::{InputRow, Key, Record, RecordsError, Row, Selection, Tables, charge, check_keys};
use crate::model::MemoryReservation;

/// A row, with the rows of all the records below it.
#[derive(Clone, PartialEq)]
pub struct RowTree {
    pub values: Row,
    /// One for each of the record's children.
    pub collections: Vec<IndexMap<Key, RowTree>>,
}

/// What happens to one row and its collections. An added row has no `before`, and a deleted one no
/// `after`.
pub struct Change {
    pub before: Option<RowTree>,
    pub after: Option<RowTree>,
}

impl RowTree {
    /// A row whose collections are empty.
    pub fn new(record: &Record, values: Row) -> Self {
        Self {
            values,
            collections: vec![IndexMap::new(); record.children.len()],
        }
    }
}

impl Change {
    /// The changes after which `record` has just these rows. A row that stays keeps its
    /// collections, and one that goes takes them along.
    pub fn to_reach(
        tables: &Tables,
        record: &Record,
        wanted: Vec<InputRow>,
        memory: &mut MemoryReservation,
    ) -> Result<Vec<Self>, RecordsError> {
        let has_parent = |key: &[String]| matches!(tables.has_parent(record, key), Ok(true));
        check_keys(record, &wanted, has_parent).map_err(RecordsError::Rows)?;

        let mut positions: HashMap<Key, usize> = HashMap::new();
        for (position, row) in wanted.iter().enumerate() {
            positions.insert(record.key_of(&row.values), position);
        }
        let mut unmatched: Vec<_> = wanted.into_iter().map(|row| Some(row.values)).collect();

        let mut changes = Vec::new();
        tables.select(record, &Selection::default(), |row| {
            let position = positions.get(&record.key_of(&row));
            let values = position.and_then(|position| unmatched[*position].take());
            if values.as_ref() != Some(&row) {
                charge(memory, record.row_size(&row))?;
                let before = tables.with_collections(record, row, memory)?;
                let after = values.map(|values| RowTree {
                    values,
                    collections: before.collections.clone(),
                });
                changes.push(Self {
                    before: Some(before),
                    after,
                });
            }
            Ok::<_, RecordsError>(())
        })?;

        let added = unmatched.into_iter().flatten().map(|values| Self {
            before: None,
            after: Some(RowTree::new(record, values)),
        });
        changes.extend(added);
        Ok(changes)
    }

    pub(super) fn reversed(self) -> Self {
        Self {
            before: self.after,
            after: self.before,
        }
    }
}
