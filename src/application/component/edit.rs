//! A row as a request gives it, and what it does to the row that is stored.

use std::collections::BTreeSet;

use indexmap::IndexMap;

use super::fault;
use super::shape::{child_named, field_named};
use crate::application::request::Element;
use crate::application::{failure, unknown};
use crate::model::{MemoryReservation, Refusal, keywords};
use crate::records::{Key, Record, RowTree, charge};

/// A row that is saved is held by the call, by its change, and by the message that announces it.
const SAVED_COPIES: usize = 3;

keywords! {
    /// What a collection's row asks for. With none it is changed if it exists, and else inserted.
    enum NodeAction {
        Insert = "insert",
        Update = "update",
        Delete = "delete",
    }
}

/// The properties and collections of one element of a request.
pub(super) struct Edit {
    /// For each field of the record, its text if it was sent.
    pub texts: Vec<Option<String>>,
    /// The fields that were sent as `xsi:nil`.
    nil_fields: Vec<usize>,
    /// The rows of collections, each with its index into the record's children.
    rows: Vec<(usize, Edit)>,
    action: Option<NodeAction>,
}

impl Edit {
    /// An element whose name is `ignored` is passed over, and any other unknown one is an error.
    pub fn read(
        element: Element,
        record: &Record,
        ignored: &BTreeSet<String>,
        memory: &mut MemoryReservation,
    ) -> Result<Self, Refusal> {
        charge(memory, record.row_size(&[]))?;
        let mut edit = Self {
            texts: vec![None; record.fields.len()],
            nil_fields: Vec::new(),
            rows: Vec::new(),
            action: action_of(element)?,
        };

        for inner in element.children() {
            let name = inner.name();
            let is_property = inner.children().next().is_none();
            if is_property && let Some(index) = field_named(record, name) {
                if edit.texts[index].replace(inner.text()).is_some() {
                    return Err(failure(format!("The property {name} is given twice.")));
                }
                edit.nil_fields.extend(inner.is_nil().then_some(index));
            } else if let Some(index) = child_named(record, name) {
                if is_property && !inner.text().is_empty() {
                    return Err(failure(format!(
                        "{name} is a collection, so it holds elements and no text."
                    )));
                }
                let row = Self::read(inner, &record.children[index], ignored, memory)?;
                edit.rows.extend((!row.is_blank()).then_some((index, row)));
            } else if !ignored.iter().any(|it| it.eq_ignore_ascii_case(name)) {
                return Err(unknown_member(record, name, is_property));
            }
        }
        Ok(edit)
    }

    /// The stored spelling of a field's value, unless the value is absent or empty.
    pub fn value(&self, record: &Record, index: usize) -> Result<Option<String>, Refusal> {
        let Some(text) = self.texts[index].as_ref().filter(|text| !text.is_empty()) else {
            return Ok(None);
        };

        let field = &record.fields[index];
        let value = field.read(text);
        let wrong = |cause| failure(format!("In {}.{}, {cause}.", record.name, field.name));
        value.map(Some).map_err(wrong)
    }

    /// A key field must be sent, though it may be empty.
    pub fn key_value(&self, record: &Record, index: usize) -> Result<String, Refusal> {
        let field = &record.fields[index];
        if self.texts[index].is_none() {
            return Err(fault::absent_key(&field.name));
        }
        Ok(self.value(record, index)?.unwrap_or_else(|| field.blank()))
    }

    /// Its whole key, of which `inherited` is the start.
    pub fn key(&self, record: &Record, inherited: &[String]) -> Result<Key, Refusal> {
        let (parents, own) = record.keys.split_at(inherited.len());
        for (index, expected) in parents.iter().zip(inherited) {
            let is_next = self.texts[*index].as_deref() == Some("NEXT");
            if !is_next
                && self
                    .value(record, *index)?
                    .is_some_and(|it| it != *expected)
            {
                let (name, parent) = (&record.name, record.describe(inherited));
                return Err(failure(format!(
                    "A row of {name} has other keys than the row that it stands in, {parent}."
                )));
            }
        }

        let mut key = inherited.to_vec();
        for index in own {
            key.push(self.key_value(record, *index)?);
        }
        Ok(key)
    }

    /// What was not sent, or was sent empty, stays as it is, and what was sent as nil is cleared.
    pub fn apply(
        &self,
        component: &str,
        record: &Record,
        row: &mut RowTree,
        memory: &mut MemoryReservation,
    ) -> Result<(), Refusal> {
        for index in (0..record.fields.len()).filter(|index| !record.keys.contains(index)) {
            if let Some(value) = self.value(record, index)? {
                row.values[index] = value;
            } else if self.nil_fields.contains(&index) {
                row.values[index] = record.fields[index].blank();
            }
        }

        let key = record.key_of(&row.values);
        for (index, edit) in &self.rows {
            let (child, collection) = (&record.children[*index], &mut row.collections[*index]);
            // However little of it was sent, a row has every field, and its parent's key.
            charge(memory, SAVED_COPIES * child.row_size(&key))?;
            edit.apply_in(component, child, edit.key(child, &key)?, collection, memory)?;
        }
        Ok(())
    }

    fn apply_in(
        &self,
        component: &str,
        record: &Record,
        key: Key,
        collection: &mut IndexMap<Key, RowTree>,
        memory: &mut MemoryReservation,
    ) -> Result<(), Refusal> {
        match (self.action, collection.contains_key(&key)) {
            (Some(NodeAction::Insert), true) => Err(fault::row_exists(component, record, &key)),
            (Some(NodeAction::Update | NodeAction::Delete), false) => {
                Err(fault::no_row(component, record, &key))
            }
            (Some(NodeAction::Delete), true) => {
                collection.swap_remove(&key);
                Ok(())
            }
            _ => {
                let blank = |key: &Key| RowTree::new(record, record.blank_row(key));
                let row = collection.entry(key).or_insert_with_key(blank);
                self.apply(component, record, row, memory)
            }
        }
    }

    /// As the rows that a client's template has before anybody fills them in.
    fn is_blank(&self) -> bool {
        let has_text = self.texts.iter().flatten().any(|text| !text.is_empty());
        !has_text && self.rows.is_empty() && self.action.is_none()
    }
}

fn action_of(element: Element) -> Result<Option<NodeAction>, Refusal> {
    let word = (element.attribute("CINodeAction")).or_else(|| element.attribute("action"));
    let action = word.filter(|word| !word.is_empty()).map(str::parse);
    (action.transpose()).map_err(|cause| failure(format!("The CINodeAction {cause}.")))
}

fn unknown_member(record: &Record, name: &str, is_property: bool) -> Refusal {
    let owner = format!("The record {}", record.name);
    let collections = record.children.iter().map(|child| child.name.as_str());
    if !is_property {
        return unknown(&owner, "collection", name, collections);
    }

    let known: Vec<_> = record.field_names().chain(collections).collect();
    unknown(&owner, "property", name, known.into_iter())
}
