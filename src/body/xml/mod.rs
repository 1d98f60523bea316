//! Well-formedness, and the little reading and writing of XML that the other rooms need.

mod costly;
mod lanes;
mod prefixes;
mod read;
mod scan;
mod write;
mod xpath;

#[cfg(test)]
mod tests;

pub use costly::tree_size;
use costly::{MAX_NAMESPACE_BYTES, MAX_ATTRIBUTES, MAX_NAMESPACES, refuse_costly_tags};
pub(super) use read::each_value;
pub use read::{
    Element, Event, Name, checked_root, events, first_values, non_xml_text, root_name, walk,
};
use uppsala::{PullEvent, PullParser, XmlError as ParserError};
pub use write::{
    cdata, escape, escape_attribute, with_namespaces, without_declaration, wrap_non_xml,
};
pub use xpath::{MAX_TREE_BYTES, Tree, XPath};

use crate::model::{Reason, Refusal};

/// Why a text is not XML that psigw takes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum XmlError {
    TooDeep(u32),
    TooManyAttributes,
    TooManyNamespaces,
    LongNamespace,
    Doctype,
    Malformed {
        line: usize,
        column: usize,
        cause: String,
    },
}

/// Checks that `text` is one well-formed document with no DOCTYPE. White space may come first.
pub fn check(text: &str, max_depth: u32) -> Result<(), XmlError> {
    if scan::certainly_well_formed(text.trim_ascii_start(), max_depth) {
        return Ok(());
    }
    check_with_parser(text, max_depth)
}

pub fn check_with_parser(text: &str, max_depth: u32) -> Result<(), XmlError> {
    parse(text, max_depth, |_| {})
}

/// Runs the conforming parser. Byte offsets in its events count from after the leading white space.
pub fn parse<'a>(
    text: &'a str,
    max_depth: u32,
    mut each: impl FnMut(PullEvent<'a>),
) -> Result<(), XmlError> {
    let document = text.trim_ascii_start();
    refuse_costly_tags(document)?;
    let mut parser = PullParser::new(document)
        .with_max_depth(max_depth.saturating_add(2))
        .with_forbid_dtd(true);
    let mut namespaces = 0;
    while let Some(event) = parser
        .next_event()
        .map_err(|error| XmlError::of(error, text))?
    {
        match event {
            PullEvent::StartElement { depth, .. } if depth >= max_depth => {
                return Err(XmlError::TooDeep(max_depth));
            }
            PullEvent::StartNamespace { .. } if namespaces == MAX_NAMESPACES => {
                return Err(XmlError::TooManyNamespaces);
            }
            PullEvent::StartNamespace { .. } => namespaces += 1,
            PullEvent::EndNamespace => namespaces -= 1,
            PullEvent::StartElement { byte_start, .. } if has_bad_name(&event) => {
                let (line, column) = end_of(
                    &text[..text.floor_char_boundary(text.len() - document.len() + byte_start)],
                );
                let cause = "a name in this tag is not of the form prefix:name".into();
                return Err(XmlError::Malformed {
                    line,
                    column,
                    cause,
                });
            }
            _ => {}
        }
        each(event);
    }
    Ok(())
}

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
    let own = std::iter::once(name)
        .chain(attributes.iter().map(|attribute| &attribute.name))
        .map(|name| &name.local_name);
    let prefixes = namespace_declarations
        .iter()
        .map(|(prefix, _)| prefix)
        .filter(|prefix| !prefix.is_empty());
    name.prefix.as_deref() == Some("xmlns") || !own.chain(prefixes).all(|name| is_local_name(name))
}

/// The parser checks a name as a whole, and not the part after its prefix.
fn is_local_name(name: &str) -> bool {
    !name.is_empty() && !name.starts_with(is_only_inside_names) && !name.as_bytes().contains(&b':')
}

/// A name may hold these, and not start with them.
fn is_only_inside_names(c: char) -> bool {
    matches!(c, '0'..='9' | '-' | '.' | '\u{B7}' | '\u{300}'..='\u{36F}' | '\u{203F}' | '\u{2040}')
}

/// The line and the column that follow `text`.
fn end_of(text: &str) -> (usize, usize) {
    (
        text.split('\n').count(),
        text.rsplit('\n').next().unwrap_or("").chars().count() + 1,
    )
}

impl XmlError {
    fn of(error: ParserError, text: &str) -> Self {
        let (line, column, cause) = match error {
            ParserError::WellFormedness(error) => (error.line, error.column, error.message),
            ParserError::Namespace(error) => (error.line, error.column, error.message),
            ParserError::Parse(error) => (error.line, error.column, error.message),
            _ => {
                let (line, column) = end_of(text);
                return Self::Malformed {
                    line,
                    column,
                    cause: "the document ends before it is complete".into(),
                };
            }
        };
        if cause.contains("DOCTYPE") {
            return Self::Doctype;
        }
        let (first_line, indent) = end_of(&text[..text.len() - text.trim_ascii_start().len()]);
        let (line, column) = (line.max(1), column.max(1));
        Self::Malformed {
            line: line + first_line - 1,
            column: if line == 1 {
                column + indent - 1
            } else {
                column
            },
            cause: super::redact::without_words_of_passwords(&cause, text),
        }
    }

    /// The refusal for a body that is bound for PeopleSoft.
    pub fn in_body(self, text: &str) -> Refusal {
        let fix = match text.trim_start().starts_with('<') {
            true => "Correct it there; in text, write & as &amp; and < as &lt;.",
            false => "Text that is not XML goes in CDATA inside <data PsNonXml=\"Yes\">.",
        };
        let place = match &self {
            Self::Malformed { line, column, .. } => format!("at line {line}, column {column}:"),
            _ => "in the prolog:".into(),
        };
        match &self {
            Self::Malformed { cause, .. } => {
                let explanation = format!(
                    "A body for PeopleSoft must be well-formed XML, and this one {self}. {fix}"
                );
                Refusal::new(Reason::BadXml, explanation).with_parameters([&place, cause])
            }
            Self::Doctype => Refusal::new(Reason::BadXml, format!("The body {self}."))
                .with_parameters([&place, "a DOCTYPE is not allowed"]),
            _ => Refusal::new(Reason::TooLarge, format!("The body {self}.")),
        }
    }

    /// The refusal for a wrapper, such as "The SOAP envelope".
    pub fn in_envelope(self, envelope: &str) -> Refusal {
        let past_a_limit = !matches!(self, Self::Doctype | Self::Malformed { .. });
        Refusal::new(
            if past_a_limit {
                Reason::TooLarge
            } else {
                Reason::BadEnvelope
            },
            format!("{envelope} {self}."),
        )
    }
}

/// Completes a sentence whose subject is the document.
impl std::fmt::Display for XmlError {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::TooDeep(depth) => {
                write!(out, "nests elements deeper than {depth} (limits.xml_depth)")
            }
            Self::TooManyAttributes => {
                write!(
                    out,
                    "has a tag with more than the limit of {MAX_ATTRIBUTES} attributes"
                )
            }
            Self::TooManyNamespaces => write!(
                out,
                "has more than the limit of {MAX_NAMESPACES} namespaces in scope"
            ),
            Self::LongNamespace => write!(
                out,
                "has a namespace longer than the limit of {MAX_NAMESPACE_BYTES} bytes"
            ),
            Self::Doctype => {
                write!(
                    out,
                    "has a DOCTYPE, which is refused because it can make a parser open files. Remove it"
                )
            }
            Self::Malformed {
                line,
                column,
                cause,
            } => write!(out, "breaks at line {line}, column {column}: {cause}"),
        }
    }
}
