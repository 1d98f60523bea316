//! Replacing parts of a text, and leaving the rest as its author wrote it.

use std::ops::Range;

/// A text, and the replacements in it so far. They must come in order, and not overlap.
pub struct Edits<'a> {
    source: &'a str,
    written: Option<String>,
    copied: usize,
}

impl<'a> Edits<'a> {
    pub fn new(source: &'a str) -> Self {
        Self {
            source,
            written: None,
            copied: 0,
        }
    }

    /// With `None`, that part stays as it is.
    pub fn replace(&mut self, range: Range<usize>, with: Option<String>) {
        if let Some(with) = with {
            let written = self.written.get_or_insert_default();
            written.extend([&self.source[self.copied..range.start], &with]);
            self.copied = range.end;
        }
    }

    /// `None` if nothing was replaced.
    pub fn changed(self) -> Option<String> {
        Some(self.written? + &self.source[self.copied..])
    }

    pub fn finish(self) -> String {
        self.written.unwrap_or_default() + &self.source[self.copied..]
    }
}
