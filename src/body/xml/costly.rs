//! What a small document could make the conforming parser spend.

use std::collections::HashSet;

use memchr::{memchr2_iter, memmem};
use quick_xml::Reader;
use quick_xml::events::{BytesStart, Event};

use super::XmlError;

/// The parser compares each attribute of a tag with all the others.
pub(super) const MAX_ATTRIBUTES: usize = 256;
/// It searches those in scope for every name.
pub(super) const MAX_NAMESPACES: usize = 512;
/// It may copy a namespace for every name in it.
pub(super) const MAX_NAMESPACE_BYTES: usize = 512;

/// About the most memory that `text` takes as a tree.
pub fn tree_size(text: &str) -> usize {
    const NODE_BYTES: usize = 240;

    let tags_and_attributes = memchr2_iter(b'<', b'=', text.as_bytes()).count();
    let namespace_bytes = longest_namespace(text).min(MAX_NAMESPACE_BYTES);
    text.len() * 2 + tags_and_attributes * (NODE_BYTES + namespace_bytes) + scopes_size(text)
}

/// One such tag could take minutes or gigabytes before the parser reports it, so this comes first.
pub(super) fn refuse_costly_tags(document: &str) -> Result<(), XmlError> {
    if !may_have_crowded_tag(document) && longest_namespace(document) <= MAX_NAMESPACE_BYTES {
        return Ok(());
    }

    let mut reader = Reader::from_str(document);
    loop {
        match reader.read_event() {
            Ok(Event::Start(tag) | Event::Empty(tag)) => check_tag(&tag)?,
            Ok(Event::Eof) => return Ok(()),
            Ok(_) => {}
            Err(_) => {
                let rest = document.as_bytes().get(reader.error_position() as usize..);
                return check_unreadable_rest(rest.unwrap_or_default());
            }
        }
    }
}

/// Whether there are too many equals signs between one `<` and the next.
fn may_have_crowded_tag(document: &str) -> bool {
    let bytes = document.as_bytes();
    let mut signs = 0;
    for at in memchr2_iter(b'<', b'=', bytes) {
        signs = if bytes[at] == b'=' { signs + 1 } else { 0 };
        if signs > MAX_ATTRIBUTES {
            return true;
        }
    }
    false
}

fn check_tag(tag: &BytesStart) -> Result<(), XmlError> {
    for (count, attribute) in tag.attributes().with_checks(false).enumerate() {
        if count == MAX_ATTRIBUTES {
            return Err(XmlError::TooManyAttributes);
        }
        if let Ok(attribute) = attribute
            && attribute.key.as_namespace_binding().is_some()
            && attribute.value.len() > MAX_NAMESPACE_BYTES
        {
            return Err(XmlError::LongNamespace);
        }
    }
    Ok(())
}

/// A tag that never ends is as costly as one that does.
fn check_unreadable_rest(rest: &[u8]) -> Result<(), XmlError> {
    for value_start in ["=\"", "='"] {
        let mut values = memmem::find_iter(rest, value_start);
        if values.nth(MAX_ATTRIBUTES * 16).is_some() {
            return Err(XmlError::TooManyAttributes);
        }
    }
    Ok(())
}

/// Never too low. Text that only looks like a declaration counts too.
fn longest_namespace(text: &str) -> usize {
    let bytes = text.as_bytes();
    let length_at = |at: usize| {
        let near = &bytes[at..bytes.len().min(at + 2 * MAX_NAMESPACE_BYTES)];
        let mut quotes = memchr2_iter(b'"', b'\'', near);
        let start = quotes.next()?;
        let end = quotes.find(|end| near[*end] == near[start])?;
        Some(end - start - 1)
    };

    memmem::find_iter(bytes, "xmlns")
        .map(|at| length_at(at).unwrap_or(usize::MAX))
        .max()
        .unwrap_or(0)
}

/// For each element that declares a namespace, roxmltree lists all the prefixes in scope.
fn scopes_size(text: &str) -> usize {
    const LISTED_PREFIX_BYTES: usize = 4;

    let mut declarations = 0;
    let mut prefixes = HashSet::new();
    for after in text.split("xmlns").skip(1) {
        declarations += 1;
        if prefixes.len() < MAX_NAMESPACES {
            prefixes.insert(after.split('=').next());
        }
    }
    declarations * prefixes.len() * LISTED_PREFIX_BYTES
}
