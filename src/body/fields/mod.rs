//! Changing the values in a body, and no other byte of it.
//!
//! These readers are lenient on purpose. A value must be found in a broken document too, because
//! what is overlooked here is not masked.

mod csv;
mod form;
mod json;
mod path;
mod xml;

use std::borrow::Cow;

use bytes::Bytes;

use super::zip::{self, Container};
use super::{Edits, base64, pack, text};
use path::Path;

/// How often a document may stand inside a value of another.
const MAX_NESTING: usize = 8;
/// Of all the compressed values in one body.
const MAX_UNPACKED_BYTES: usize = 64 << 20;

/// One value: an element's text, an attribute, a JSON scalar, a CSV cell, or a whole plain text.
pub struct Field<'a> {
    /// That of what holds it. A text that is the whole body has none.
    pub name: Option<&'a String>,
    /// The sought name that it has, or that something around it has.
    pub sought: Option<&'a String>,
    /// Unescaped and trimmed. JSON's null is empty.
    pub value: &'a str,
    /// It is a document that could not be entered, so it may hold any of the sought names.
    pub is_unread: bool,
}

/// Gives a field's new value, or `None` to leave it.
pub type Change<'a> = dyn FnMut(&Field) -> Option<String> + 'a;

/// `text` with its fields changed. It may be XML, JSON, CSV or a query, and so may any of its
/// values, plain or as BASE64 of zlib. A value that goes by one of the `sought` names, in any letter
/// case, is one field whatever it holds.
pub fn rewrite<'a>(text: &'a str, sought: &[String], change: &mut Change) -> Cow<'a, str> {
    let mut walk = Walk {
        change,
        sought,
        path: Path::default(),
        nesting: 0,
        room: MAX_UNPACKED_BYTES,
    };
    walk.value(text).map_or(text.into(), Cow::Owned)
}

/// Where a rewrite is, through all the documents that it has entered.
struct Walk<'w, 'c> {
    change: &'w mut Change<'c>,
    sought: &'w [String],
    path: Path,
    nesting: usize,
    /// How many more bytes it may unpack.
    room: usize,
}

/// The kind of document that a value is.
enum Format {
    Xml,
    Json,
    Compressed(Bytes, Container),
    Csv,
    Form,
}

impl Walk<'_, '_> {
    /// `None` if nothing in it changed. White space at its ends is kept.
    fn value(&mut self, text: &str) -> Option<String> {
        let is_padding = |c: char| c.is_whitespace() || c == '\u{FEFF}';
        let start = text.len() - text.trim_start_matches(is_padding).len();
        let value = text[start..].trim_end_matches(is_padding);

        self.nesting += 1;
        let changed = self.document_or_field(value);
        self.nesting -= 1;
        Some([&text[..start], &changed?, &text[start + value.len()..]].concat())
    }

    fn document_or_field(&mut self, value: &str) -> Option<String> {
        if self.path.found().is_some() {
            return self.field(value);
        }

        match Format::of(value) {
            None => self.field(value),
            Some(_) if self.nesting > MAX_NESTING => self.offer(value, true),
            Some(Format::Xml) => xml::rewrite(value, self),
            Some(Format::Json) => json::rewrite(value, self),
            Some(Format::Compressed(stream, container)) => {
                self.compressed(value, &stream, container)
            }
            Some(Format::Csv) => csv::rewrite(value, self),
            Some(Format::Form) => form::rewrite(value, self),
        }
    }

    /// One that is too large to be looked into is emptied.
    fn compressed(&mut self, value: &str, stream: &Bytes, container: Container) -> Option<String> {
        let plain = zip::peek(stream, container, self.room + 1);
        let Some(room) = self.room.checked_sub(plain.len()) else {
            self.room = 0;
            return Some(String::new());
        };
        self.room = room;

        let Ok(document) = text::read(&plain, None) else {
            return self.offer(value, true);
        };
        let changed = self.value(&text::declare_utf8(document))?;
        Some(pack(changed.as_bytes()).trim_end().into())
    }

    fn field(&mut self, value: &str) -> Option<String> {
        self.offer(value, false)
    }

    fn offer(&mut self, value: &str, is_unread: bool) -> Option<String> {
        let field = Field {
            name: self.path.name(),
            sought: self.path.found().map(|index| &self.sought[index]),
            value,
            is_unread,
        };
        (self.change)(&field)
    }

    fn enter(&mut self, name: &str) {
        self.path.enter(name, self.sought);
    }

    fn value_named(&mut self, name: &str, text: &str) -> Option<String> {
        self.inside(name, |walk| walk.value(text))
    }

    fn inside(
        &mut self,
        name: &str,
        visit: impl FnOnce(&mut Self) -> Option<String>,
    ) -> Option<String> {
        let outer_depth = self.path.depth();
        self.enter(name);
        let changed = visit(self);
        self.path.truncate(outer_depth);
        changed
    }
}

impl Format {
    fn of(value: &str) -> Option<Self> {
        if xml::is_xml(value) {
            Some(Self::Xml)
        } else if json::is_json(value) {
            Some(Self::Json)
        } else if let Some((stream, container)) = compressed_stream(value) {
            Some(Self::Compressed(stream, container))
        } else if csv::is_csv(value) {
            Some(Self::Csv)
        } else {
            form::is_form(value).then_some(Self::Form)
        }
    }
}

fn compressed_stream(value: &str) -> Option<(Bytes, Container)> {
    Container::of(&base64::signature(value.as_bytes())?)?;
    let stream = Bytes::from(base64::decode(value.as_bytes()).ok()?);
    let container = Container::of(&stream)?;
    // An ordinary word can be the BASE64 of a stream's first bytes.
    (!zip::peek(&stream, container, 16).is_empty() && value.len() >= 16)
        .then_some((stream, container))
}

#[cfg(test)]
mod tests;
