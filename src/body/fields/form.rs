//! The values of a form, or of a URL's query.

use super::{Edits, Format, Walk};
use crate::model::form_pairs;

pub(super) fn is_form(text: &str) -> bool {
    text.contains('=') && !text.contains(char::is_whitespace)
}

pub(super) fn rewrite(text: &str, walk: &mut Walk) -> Option<String> {
    let mut edits = Edits::new(text);
    let mut at = 0;
    for part in text.split(['?', '&']) {
        let end = at + part.len();
        match (part.split_once('='), form_pairs(part.as_bytes()).next()) {
            (Some((before, written)), Some((name, value))) => {
                edits.replace(at..at + before.len(), walk.field(before));
                // A form inside a form is escaped. So CN=a,OU=b has one value.
                let has_bare_equals =
                    value == written && matches!(Format::of(written), Some(Format::Form));
                let changed = if has_bare_equals {
                    walk.inside(&name, |walk| walk.field(written))
                } else {
                    walk.value_named(&name, &value)
                };
                let encode =
                    |new: String| form_urlencoded::byte_serialize(new.as_bytes()).collect();
                edits.replace(end - written.len()..end, changed.map(encode));
            }
            _ => edits.replace(at..end, walk.field(part)),
        }
        at = end + 1;
    }
    edits.changed()
}
