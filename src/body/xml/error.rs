//! Why a text is not XML, and the refusals that say so.

use uppsala::XmlError as ParserError;

use super::costly::{MAX_ATTRIBUTES, MAX_NAMESPACE_BYTES, MAX_NAMESPACES};
use crate::body::redact::without_words_of_passwords;
use crate::model::{Reason, Refusal};

/// How the parser's message for a DOCTYPE starts. Its other messages can quote that word.
const DOCTYPE_MESSAGE: &str = "DOCTYPE declarations are not allowed";

/// Why a text is not XML that psigw takes. Its text ends a sentence about the document.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum XmlError {
    #[error("nests elements deeper than the limit of {0}")]
    TooDeep(u32),
    #[error("has a tag with more than the limit of {MAX_ATTRIBUTES} attributes")]
    TooManyAttributes,
    #[error("has more than the limit of {MAX_NAMESPACES} namespaces in scope")]
    TooManyNamespaces,
    #[error("has a namespace longer than the limit of {MAX_NAMESPACE_BYTES} bytes")]
    LongNamespace,
    #[error("has a DOCTYPE, which is refused because it can make a parser open files. Remove it")]
    Doctype,
    #[error("breaks at line {line}, column {column}: {cause}")]
    Malformed {
        line: usize,
        column: usize,
        cause: String,
    },
}

impl XmlError {
    /// The parameters of PeopleSoft's "XML parser error", as they were captured.
    pub fn peoplesoft_parameters(line: usize, column: usize, cause: &str) -> [String; 2] {
        let detail = format!(
            "Fatal Error: at file Integration Server  line: {line}  column: {column}  \
             message: {cause}"
        );
        ["ParseXmlString".into(), detail]
    }

    /// Whether the document passes a limit, and may well be sound.
    pub fn is_limit(&self) -> bool {
        !matches!(self, Self::Doctype | Self::Malformed { .. })
    }

    /// Its text, where the depth that was allowed is the config's and not a fixed one.
    pub fn naming_the_setting(&self) -> String {
        match self {
            Self::TooDeep(depth) => {
                format!("nests elements deeper than {depth} (limits.xml_depth)")
            }
            _ => self.to_string(),
        }
    }

    /// The refusal for a body that is bound for PeopleSoft.
    pub fn in_body(self, text: &str) -> Refusal {
        let bad_xml = |explanation: String, (line, column), cause: &str| {
            let [function, detail] = Self::peoplesoft_parameters(line, column, cause);
            Refusal::new(Reason::BadXml, explanation).with_parameters([&function, &detail])
        };

        match &self {
            Self::Malformed {
                line,
                column,
                cause,
            } => {
                let fix = if text.trim_start().starts_with('<') {
                    "Correct it there; in text, write & as &amp; and < as &lt;."
                } else {
                    "Text that is not XML goes in CDATA inside <data PsNonXml=\"Yes\">."
                };
                let explanation = format!(
                    "A body for PeopleSoft must be well-formed XML, and this one {self}. {fix}"
                );
                bad_xml(explanation, (*line, *column), cause)
            }
            Self::Doctype => {
                let (before, _) = text.split_once("<!DOCTYPE").unwrap_or_default();
                let cause = "a DOCTYPE is not allowed";
                bad_xml(format!("The body {self}."), position_after(before), cause)
            }
            _ => self.in_envelope("The body"),
        }
    }

    /// The refusal for a wrapper, such as "The SOAP envelope".
    pub fn in_envelope(self, envelope: &str) -> Refusal {
        let reason = if self.is_limit() {
            Reason::TooLarge
        } else {
            Reason::BadEnvelope
        };
        Refusal::new(reason, format!("{envelope} {}.", self.naming_the_setting()))
    }

    pub(super) fn malformed_at(text: &str, offset: usize, cause: &str) -> Self {
        let (line, column) = position_after(&text[..text.floor_char_boundary(offset)]);
        Self::Malformed {
            line,
            column,
            cause: cause.into(),
        }
    }

    /// The parser was given `text` without its leading white space.
    pub(super) fn from_parser(error: ParserError, text: &str) -> Self {
        let (line, column, message) = match error {
            ParserError::WellFormedness(error) => (error.line, error.column, error.message),
            ParserError::Namespace(error) => (error.line, error.column, error.message),
            ParserError::Parse(error) => (error.line, error.column, error.message),
            _ => {
                let cause = "the document ends before it is complete";
                return Self::malformed_at(text, text.len(), cause);
            }
        };
        if message.starts_with(DOCTYPE_MESSAGE) {
            return Self::Doctype;
        }

        let leading_space = &text[..text.len() - text.trim_ascii_start().len()];
        let (first_line, first_column) = position_after(leading_space);
        let indent = if line <= 1 { first_column - 1 } else { 0 };
        Self::Malformed {
            line: line.max(1) + first_line - 1,
            column: column.max(1) + indent,
            cause: without_words_of_passwords(&message, text),
        }
    }
}

/// The line and the column that follow `text`.
fn position_after(text: &str) -> (usize, usize) {
    let last_line = text.rsplit('\n').next().unwrap_or_default();
    (text.split('\n').count(), last_line.chars().count() + 1)
}
