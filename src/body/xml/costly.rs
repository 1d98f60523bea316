//! What a small document could make the conforming parser spend.

use memchr::{memchr2_iter, memmem};
use quick_xml::Reader;
use quick_xml::events::Event;

use super::XmlError;

/// The parser compares each attribute of a tag with all the others.
pub(super) const MOST_ATTRIBUTES: usize = 256;
/// It searches those in scope for every name.
pub(super) const MOST_NAMESPACES: usize = 512;
/// It may copy a namespace for every name in it.
pub(super) const LONGEST_NAMESPACE: usize = 512;

/// About the most memory that `text` takes as a tree.
pub fn tree_size(text: &str) -> usize {
    const NODE: usize = 240;
    text.len() * 2
        + memchr2_iter(b'<', b'=', text.as_bytes()).count()
            * (NODE + longest_namespace(text).min(LONGEST_NAMESPACE))
}

/// Never too low. Text that only looks like a declaration counts too.
fn longest_namespace(text: &str) -> usize {
    let length_at = |at: usize| {
        let near = &text.as_bytes()[at..text.len().min(at + 2 * LONGEST_NAMESPACE)];
        let mut quotes = memchr2_iter(b'"', b'\'', near);
        let start = quotes.next()?;
        Some(quotes.find(|end| near[*end] == near[start])? - start - 1)
    };
    memmem::find_iter(text.as_bytes(), "xmlns")
        .map(|at| length_at(at).unwrap_or(usize::MAX))
        .max()
        .unwrap_or(0)
}

/// One such tag could take minutes or gigabytes before the parser reports it, so this comes first.
pub(super) fn refuse_costly_tags(document: &str) -> Result<(), XmlError> {
    let mut signs = 0;
    let may_be_crowded = memchr2_iter(b'<', b'=', document.as_bytes()).any(|at| {
        signs = if document.as_bytes()[at] == b'=' {
            signs + 1
        } else {
            0
        };
        signs > MOST_ATTRIBUTES
    });
    if !may_be_crowded && longest_namespace(document) <= LONGEST_NAMESPACE {
        return Ok(());
    }
    let mut reader = Reader::from_str(document);
    loop {
        match reader.read_event() {
            Ok(Event::Start(tag) | Event::Empty(tag)) => {
                for (count, attribute) in tag.attributes().with_checks(false).enumerate() {
                    if count == MOST_ATTRIBUTES {
                        return Err(XmlError::TooManyAttributes);
                    } else if attribute.is_ok_and(|given| {
                        given.key.as_namespace_binding().is_some()
                            && given.value.len() > LONGEST_NAMESPACE
                    }) {
                        return Err(XmlError::LongNamespace);
                    }
                }
            }
            Ok(Event::Eof) => return Ok(()),
            Ok(_) => {}
            // A tag that never ends is as costly as one that does.
            Err(_) => {
                let rest = document
                    .as_bytes()
                    .get(reader.error_position() as usize..)
                    .unwrap_or_default();
                let is_crowded = ["=\"", "='"].iter().any(|start| {
                    memmem::find_iter(rest, start)
                        .nth(MOST_ATTRIBUTES * 16)
                        .is_some()
                });
                return if is_crowded {
                    Err(XmlError::TooManyAttributes)
                } else {
                    Ok(())
                };
            }
        }
    }
}
