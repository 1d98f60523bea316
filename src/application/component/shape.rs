//! Which field or child record stands behind each element of a message.

use std::collections::BTreeSet;

use crate::body::schema::Outline;
use crate::records::{Field, Record};

/// What some sites put before the names of properties and collections.
const PREFIXES: [&str; 3] = ["KEYPROP_", "PROP_", "COLL_"];

/// The element of a row, with its members in schema order.
pub(super) struct Shape {
    pub element: String,
    pub members: Vec<Member>,
}

pub(super) enum Member {
    Property {
        element: String,
        /// Into the record's fields.
        index: usize,
        field: Field,
    },
    Collection {
        /// Into the record's children.
        index: usize,
        rows: Shape,
    },
    /// The schema requires it, and the record has nothing for it.
    Empty { element: String },
}

impl Shape {
    /// Adds the names that nothing stands behind to `unbacked`.
    pub fn of(outline: Outline, record: &Record, unbacked: &mut BTreeSet<String>) -> Self {
        let mut members = Vec::new();
        for inner in outline.children {
            let is_property = inner.children.is_empty();
            if is_property && let Some(index) = field_named(record, &inner.name) {
                members.push(Member::Property {
                    element: inner.name,
                    index,
                    field: record.fields[index].clone(),
                });
            } else if let Some(index) = child_named(record, &inner.name) {
                let rows = Self::of(inner, &record.children[index], unbacked);
                members.push(Member::Collection { index, rows });
            } else {
                unbacked.insert(inner.name.clone());
                if is_property && inner.is_required {
                    let element = inner.name;
                    members.push(Member::Empty { element });
                }
            }
        }

        Self {
            element: outline.name,
            members,
        }
    }

    /// The element that holds a field.
    pub fn element_of(&self, field: usize) -> Option<&str> {
        self.members.iter().find_map(|member| match member {
            Member::Property { element, index, .. } if *index == field => Some(element.as_str()),
            _ => None,
        })
    }
}

pub(super) fn field_named(record: &Record, element: &str) -> Option<usize> {
    with_or_without_prefix(element, |name| record.find(name))
}

pub(super) fn child_named(record: &Record, element: &str) -> Option<usize> {
    with_or_without_prefix(element, |name| {
        record.children.iter().position(|child| child.name == name)
    })
}

fn with_or_without_prefix(element: &str, find: impl Fn(&str) -> Option<usize>) -> Option<usize> {
    let upper = element.to_uppercase();
    let bare = PREFIXES.iter().find_map(|it| upper.strip_prefix(it));
    find(&upper).or_else(|| find(bare?))
}
