//! The definition of a record.

use std::sync::Arc;

use super::{Field, without_alias};
use crate::body::sheet::Notation;
use crate::model::{clip, did_you_mean, list};

/// What a row takes in memory besides its values: its lists, and its place in a map.
const ROW_OVERHEAD: usize = 160;
/// What a value takes besides its text, even if it is empty.
const VALUE_OVERHEAD: usize = 40;

/// A value for each field of a record, in its stored spelling.
pub type Row = Vec<String>;

/// The values of a record's key fields, in the order of its keys.
pub type Key = Vec<String>;

/// A PeopleSoft table.
#[derive(Clone)]
pub struct Record {
    pub name: String,
    pub fields: Vec<Field>,
    /// For each field, how the record's own file writes it.
    pub notations: Vec<Notation>,
    /// Indexes into `fields`. A child's begin with those of its parent.
    pub keys: Vec<usize>,
    pub parent: Option<Parent>,
    pub children: Vec<Arc<Record>>,
}

/// The record that another is a collection of.
#[derive(Clone)]
pub struct Parent {
    pub name: String,
    pub key_count: usize,
}

impl Record {
    pub fn field_names(&self) -> impl Iterator<Item = &str> {
        self.fields.iter().map(|field| field.name.as_str())
    }

    /// A field's name without the alias that a query's export gives it, unless another would then
    /// have the same.
    pub fn plain_name(&self, index: usize) -> &str {
        let name = &self.fields[index].name;
        let plain = without_alias(name);
        let is_plain_enough = plain.starts_with(char::is_alphabetic);
        let namesakes = || self.field_names().filter(|it| without_alias(it) == plain);

        if plain != name && is_plain_enough && namesakes().count() == 1 {
            plain
        } else {
            name
        }
    }

    /// The index of the field that has this name, or this plain name.
    pub fn find(&self, name: &str) -> Option<usize> {
        let exact = self.field_names().position(|field| field == name);
        exact.or_else(|| (0..self.fields.len()).find(|index| self.plain_name(*index) == name))
    }

    /// As [`Self::find`]. The error has the near misses.
    pub fn position(&self, name: &str) -> Result<usize, String> {
        self.find(name).ok_or_else(|| {
            let fix = did_you_mean(name, self.field_names())
                .unwrap_or_else(|| format!("It has {}.", list(self.field_names())));
            format!("{} has no field {}. {fix}", self.name, clip(name, 60))
        })
    }

    /// How many of its keys are its parent's.
    pub fn inherited_keys(&self) -> usize {
        self.parent.as_ref().map_or(0, |parent| parent.key_count)
    }

    pub fn key_of(&self, row: &Row) -> Key {
        self.keys.iter().map(|index| row[*index].clone()).collect()
    }

    /// A row that has this key, and no other values.
    pub fn blank_row(&self, key: &[String]) -> Row {
        let mut row: Row = self.fields.iter().map(Field::blank).collect();
        for (index, value) in self.keys.iter().zip(key) {
            row[*index].clone_from(value);
        }
        row
    }

    /// About the memory of a row that has these values and no others, and of a copy as its key.
    pub fn row_size(&self, values: &[String]) -> usize {
        let text: usize = values.iter().map(String::len).sum();
        ROW_OVERHEAD + self.fields.len() * VALUE_OVERHEAD + 2 * text
    }

    /// A key, or the start of one, for a person: EMPLID "0042", PHONE_TYPE "HOME".
    pub fn describe(&self, key: &[String]) -> String {
        list(
            self.keys.iter().zip(key).map(|(index, value)| {
                format!("{} \"{}\"", self.fields[*index].name, clip(value, 60))
            }),
        )
    }

    /// Itself, and then the records below it at any depth.
    pub fn family(&self) -> Vec<&Self> {
        let below = self.children.iter().flat_map(|child| child.family());
        [self].into_iter().chain(below).collect()
    }
}
