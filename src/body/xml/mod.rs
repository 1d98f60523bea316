//! Well-formedness, XPath, and the little reading and writing of XML that other modules need.
//!
//! The parser's own types do not leave `body`.

mod costly;
mod cut;
mod error;
mod prefixes;
mod read;
mod scan;
mod simd;
mod write;
mod xpath;

#[cfg(test)]
mod tests;

pub use costly::tree_size;
pub use cut::Cuts;
pub use error::XmlError;
pub use read::{Element, Event, Name, checked_root, events, non_xml_text, root_name, walk};
pub(super) use read::{each_value, first_values};
pub use write::{
    cdata, escape, escape_attribute, is_forbidden, safe_name, with_namespaces, without_declaration,
    wrap_non_xml,
};
pub use xpath::{Counted, MAX_TREE_BYTES, StepLimit, Tree, TreeError, XPath};

use costly::{MAX_NAMESPACES, refuse_costly_tags};
use uppsala::{PullEvent, PullParser};

/// Checks that `text` is one well-formed document with no DOCTYPE. White space may come first.
pub fn check(text: &str, max_depth: u32) -> Result<(), XmlError> {
    if scan::certainly_well_formed(text.trim_ascii_start(), max_depth) {
        return Ok(());
    }
    check_with_parser(text, max_depth)
}

/// As [`check`], without the scanner's shortcut.
pub fn check_with_parser(text: &str, max_depth: u32) -> Result<(), XmlError> {
    parse(text, max_depth, |_| {})
}

/// Runs the conforming parser. Byte offsets in its events count from after the leading white space.
fn parse<'a>(
    text: &'a str,
    max_depth: u32,
    mut each: impl FnMut(PullEvent<'a>),
) -> Result<(), XmlError> {
    let document = text.trim_ascii_start();
    refuse_costly_tags(document)?;

    // Its own limit on depth is set past ours, so that ours is the one reported.
    let mut parser = PullParser::new(document)
        .with_max_depth(max_depth.saturating_add(2))
        .with_forbid_dtd(true);
    let mut namespaces = 0;

    while let Some(event) = parser
        .next_event()
        .map_err(|error| XmlError::from_parser(error, text))?
    {
        match event {
            PullEvent::StartElement { depth, .. } if depth >= max_depth => {
                return Err(XmlError::TooDeep(max_depth));
            }
            PullEvent::StartElement { byte_start, .. } if has_bad_name(&event) => {
                let offset = text.len() - document.len() + byte_start;
                let cause = "a name in this tag is not of the form prefix:name";
                return Err(XmlError::malformed_at(text, offset, cause));
            }
            PullEvent::StartNamespace { .. } if namespaces == MAX_NAMESPACES => {
                return Err(XmlError::TooManyNamespaces);
            }
            PullEvent::StartNamespace { .. } => namespaces += 1,
            PullEvent::EndNamespace => namespaces -= 1,
            _ => {}
        }
        each(event);
    }
    Ok(())
}

/// The parser checks a name as a whole, and not the parts on each side of its colon.
fn has_bad_name(event: &PullEvent) -> bool {
    let PullEvent::StartElement {
        name,
        attributes,
        namespace_declarations,
        ..
    } = event
    else {
        return false;
    };

    let mut attribute_names = attributes.iter().map(|each| &each.name.local_name);
    let mut prefixes = namespace_declarations.iter().map(|(prefix, _)| prefix);
    name.prefix.as_deref() == Some("xmlns")
        || !is_local_name(&name.local_name)
        || attribute_names.any(|name| !is_local_name(name))
        || prefixes.any(|prefix| !prefix.is_empty() && !is_local_name(prefix))
}

fn is_local_name(name: &str) -> bool {
    !name.is_empty() && !name.starts_with(is_only_inside_names) && !name.as_bytes().contains(&b':')
}

/// A name may hold these, and not start with them.
fn is_only_inside_names(c: char) -> bool {
    matches!(
        c,
        '0'..='9' | '-' | '.' | '\u{B7}' | '\u{300}'..='\u{36F}' | '\u{203F}' | '\u{2040}'
    )
}
