//! The names of nodes, operations and the other entries.

use crate::catalog::Named;
use crate::config::diagnostics::Diagnostics;
use crate::config::file::At;
use crate::model::{MAX_NAME_BYTES, is_valid_name};

/// The name without its padding.
pub(super) fn name(given: &At<String>, report: &mut Diagnostics) -> String {
    let name = given.trim();
    if !is_valid_name(name) {
        let message = format!(
            "a name has 1 to {MAX_NAME_BYTES} characters, none of them | or a control character."
        );
        report.error(given.span(), message);
    }
    name.to_owned()
}

pub(super) fn optional_name(
    given: &Option<At<String>>,
    report: &mut Diagnostics,
) -> Option<String> {
    given.as_ref().map(|given| name(given, report))
}

/// The entries of one kind, whose names must differ.
pub(super) struct UniqueEntries<T> {
    kind: &'static str,
    entries: Named<T>,
}

impl<T> UniqueEntries<T> {
    /// `kind` is what messages call an entry, such as "node".
    pub fn new(kind: &'static str) -> Self {
        Self {
            kind,
            entries: Named::default(),
        }
    }

    pub fn add(&mut self, given: &At<String>, entry: T, report: &mut Diagnostics) {
        // An entry whose name is a mistake must not be offered as the fix for another.
        let name = name(given, report);
        if is_valid_name(&name) {
            self.add_as(name, given, entry, report);
        }
    }

    /// For an entry whose `name` is not spelled as it was `given`.
    pub fn add_as(&mut self, name: String, given: &At<String>, entry: T, report: &mut Diagnostics) {
        if self.entries.insert(name, entry).is_some() {
            let message = format!("the {} {given} is defined twice. Remove one.", self.kind);
            report.error(given.span(), message);
        }
    }

    pub fn finish(self) -> Named<T> {
        self.entries
    }
}
