//! What each method does with the rows.

use super::edit::Edit;
use super::{Component, Publication, fault};
use crate::application::{Publisher, failure};
use crate::body::rowset::FieldType;
use crate::model::{MemoryReservation, Refusal, list};
use crate::records::{
    Change, Comparison, Filter, Key, RowTree, Selection, Tables, Workspace, change_message,
};

/// PeopleSoft's limit.
const MAX_FOUND: usize = 300;

impl Component {
    pub(super) fn get(
        &self,
        rows: &Workspace,
        edit: &Edit,
        memory: &mut MemoryReservation,
    ) -> Result<RowTree, Refusal> {
        let key = edit.key(&self.record, &[])?;
        rows.read(|tables| self.stored(tables, &key, memory))
    }

    pub(super) fn find(
        &self,
        rows: &Workspace,
        edit: &Edit,
        memory: &mut MemoryReservation,
    ) -> Result<Vec<RowTree>, Refusal> {
        let mut selection = Selection {
            limit: Some(MAX_FOUND),
            ..Selection::default()
        };
        for field in 0..self.record.fields.len() {
            if let Some(value) = edit.value(&self.record, field)? {
                selection.filters.push(self.filter(field, value)?);
            }
        }

        let found = rows.read(|tables| tables.rows(&self.record, &selection, memory))?;
        let trees = found.into_iter().map(|row| RowTree::new(&self.record, row));
        Ok(trees.collect())
    }

    /// Returns the new row, which has the keys that were numbered.
    pub(super) fn create(
        &self,
        rows: &Workspace,
        edit: &Edit,
        memory: &mut MemoryReservation,
        publisher: Publisher,
    ) -> Result<RowTree, Refusal> {
        let record = &self.record;
        let mut created = RowTree::new(record, record.blank_row(&[]));

        self.save(rows, publisher, |tables| {
            let key = self.new_key(tables, edit)?;
            if tables.row(record, &key, memory)?.is_some() {
                return Err(fault::row_exists(&self.name, record, &key));
            }
            if !tables.has_parent(record, &key)? {
                return Err(fault::no_parent(&self.name, record, &key));
            }

            created.values = record.blank_row(&key);
            edit.apply(&self.name, record, &mut created, memory)?;
            Ok(Change {
                before: None,
                after: Some(created.clone()),
            })
        })?;
        Ok(created)
    }

    pub(super) fn update(
        &self,
        rows: &Workspace,
        edit: &Edit,
        memory: &mut MemoryReservation,
        publisher: Publisher,
    ) -> Result<(), Refusal> {
        let key = edit.key(&self.record, &[])?;
        self.save(rows, publisher, |tables| {
            let before = self.stored(tables, &key, memory)?;
            let mut after = before.clone();
            edit.apply(&self.name, &self.record, &mut after, memory)?;
            Ok(Change {
                before: Some(before),
                after: Some(after),
            })
        })
    }

    /// A save that changes nothing publishes nothing.
    fn save(
        &self,
        rows: &Workspace,
        publisher: Publisher,
        plan: impl FnOnce(&Tables) -> Result<Change, Refusal>,
    ) -> Result<(), Refusal> {
        let plan = |tables: &Tables| {
            let change = Some(plan(tables)?).filter(|change| change.before != change.after);
            Ok(Vec::from_iter(change))
        };
        rows.write(&self.record, plan, |change| match &self.publication {
            Some(Publication { operation, message }) => {
                publisher(operation, change_message(message, &self.record, change))
            }
            None => Ok(()),
        })
    }

    fn stored(
        &self,
        tables: &Tables,
        key: &[String],
        memory: &mut MemoryReservation,
    ) -> Result<RowTree, Refusal> {
        let row = tables.tree(&self.record, key, memory)?;
        row.ok_or_else(|| fault::no_row(&self.name, &self.record, key))
    }

    /// A text matches by its start, and anything else must be equal.
    fn filter(&self, field: usize, value: String) -> Result<Filter, Refusal> {
        let fields = &self.record.fields;
        if !self.find.contains(&field) {
            let (name, property) = (&self.name, &fields[field].name);
            let find_keys = list(self.find.iter().map(|index| &fields[*index].name));
            return Err(
                failure(format!("{property} is not a find key of {name}.")).with_hint(format!(
                    "Use {find_keys}, or add it to the component's find."
                )),
            );
        }

        let (comparison, value) = match fields[field].kind {
            FieldType::Char => (Comparison::Like, value + "%"),
            _ => (Comparison::Equal, value),
        };
        Ok(Filter {
            field,
            comparison,
            value,
        })
    }

    /// A key that is NEXT or empty is numbered, among the rows that share the keys before it.
    fn new_key(&self, tables: &Tables, edit: &Edit) -> Result<Key, Refusal> {
        let record = &self.record;
        let mut key = Key::new();
        for index in &record.keys {
            let text = edit.texts[*index].as_deref();
            let is_countable = matches!(
                record.fields[*index].kind,
                FieldType::Char | FieldType::Number
            );

            if is_countable && text.is_some_and(|it| it.is_empty() || it == "NEXT") {
                let highest = tables.highest_key(record, &key)?;
                key.push(successor(
                    &highest.unwrap_or_default(),
                    record.fields[*index].kind,
                ));
            } else {
                key.push(edit.key_value(record, *index)?);
            }
        }
        Ok(key)
    }
}

/// One more in the digits at its end, which keep their width: KU0100 follows KU0099.
fn successor(highest: &str, kind: FieldType) -> String {
    let highest = match kind {
        FieldType::Number if highest.starts_with('-') => "",
        FieldType::Number => highest.split('.').next().unwrap_or_default(),
        _ => highest,
    };

    let before_nines = highest.trim_end_matches('9');
    let zeros = "0".repeat(highest.len() - before_nines.len());
    match before_nines.chars().last().and_then(|c| c.to_digit(10)) {
        Some(digit) => format!(
            "{}{}{zeros}",
            &before_nines[..before_nines.len() - 1],
            digit + 1
        ),
        None => format!("{before_nines}1{zeros}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_next_key_is_one_more_and_as_wide() {
        for (highest, next) in [
            ("0100", "0101"),
            ("KU0099", "KU0100"),
            ("K99", "K100"),
            ("999", "1000"),
            ("é9", "é10"),
            ("", "1"),
        ] {
            assert_eq!(successor(highest, FieldType::Char), next);
        }
    }

    #[test]
    fn the_next_number_is_whole_and_positive() {
        assert_eq!(successor("9.5", FieldType::Number), "10");
        assert_eq!(successor("-3", FieldType::Number), "1");
    }
}
