//! How a value is written into a template's output, so that it stays text.

use minijinja::value::ValueKind;
use minijinja::{AutoEscape, Environment, Error, State, Value, filters};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::csv;
use crate::body::xml;

/// All but RFC 3986's unreserved characters.
const RESERVED_IN_URLS: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~');
/// What Unix or Windows gives a meaning, and the sign that encodes them.
const RESERVED_IN_FILE_NAMES: &str = "/\\:*?\"<>|%";

/// Stands for an empty value in a path or a file's name, until that has been checked. A value
/// that holds this character has it encoded.
pub const EMPTY_VALUE: &str = "\u{1}";

/// The language of a template's output.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Escape {
    Xml,
    Json,
    /// Its quoting is completed by [`super::Template::finish`].
    Csv,
    /// A segment of a path, or a part of a query.
    Url,
    FileName,
    None,
}

impl Escape {
    pub fn for_body(source: &str, content_type: Option<&str>) -> Self {
        match content_type.map(str::to_ascii_lowercase) {
            Some(kind) if kind.contains("json") => Self::Json,
            Some(kind) if kind.contains("xml") || kind.contains("html") => Self::Xml,
            Some(_) => Self::None,
            None => match first_literal(source) {
                Some('{' | '[') => Self::Json,
                Some('<') => Self::Xml,
                _ => Self::None,
            },
        }
    }

    pub(super) fn install(self, environment: &mut Environment) {
        // The formatter does the escaping. This only marks what macros and blocks capture as
        // escaped already.
        environment.set_auto_escape_callback(|_| AutoEscape::Html);
        environment.set_formatter(move |out, _, value| Ok(out.write_str(&self.text_of(value))?));

        // The engine marks JSON as fit for any output, though it has quotes, commas and slashes.
        if matches!(self, Self::Csv | Self::Url | Self::FileName) {
            environment.add_filter("tojson", |value: &Value, indent, options| {
                filters::tojson(value, indent, options).map(|json| json.to_string())
            });
        }
        for name in ["e", "escape"] {
            environment.add_filter(name, move |state: &mut State, value: &Value| {
                self.escape_filter(state, value)
            });
        }
    }

    fn text_of(self, value: &Value) -> String {
        match self {
            _ if value.is_safe() => plain_text(value),
            Self::Url | Self::FileName if plain_text(value).is_empty() => EMPTY_VALUE.into(),
            Self::Xml => xml::escape(&plain_text(value)).into(),
            Self::Json => json_text(value),
            Self::Csv => csv::marked(&plain_text(value)),
            Self::Url => utf8_percent_encode(&plain_text(value), RESERVED_IN_URLS).to_string(),
            Self::FileName => file_name_text(&plain_text(value)),
            Self::None => plain_text(value),
        }
    }

    /// The engine's own `| e` escapes for HTML, and marks the result as fit for any output.
    fn escape_filter(self, state: &mut State, value: &Value) -> Result<Value, Error> {
        if self == Self::Xml {
            return Ok(Value::from_safe_string(self.text_of(value)));
        }

        let html = filters::escape(state, value)?;
        if self != Self::None && !value.is_safe() {
            return Ok(html.to_string().into());
        }
        Ok(html)
    }
}

fn plain_text(value: &Value) -> String {
    match value.kind() {
        ValueKind::None | ValueKind::Undefined => String::new(),
        ValueKind::Bool => value.is_true().to_string(),
        _ => value.to_string(),
    }
}

/// A string as it stands between JSON quotes, and anything else as JSON.
fn json_text(value: &Value) -> String {
    if value.is_undefined() {
        return String::new();
    }

    let json = serde_json::to_string(value).unwrap_or_default();
    match json
        .strip_prefix('"')
        .and_then(|rest| rest.strip_suffix('"'))
    {
        Some(inside) => inside.into(),
        None => json,
    }
}

/// Letters of any script stay as they are.
fn file_name_text(text: &str) -> String {
    let mut name = String::new();
    for character in text.chars() {
        if character.is_control() || RESERVED_IN_FILE_NAMES.contains(character) {
            let mut bytes = [0; 4];
            name.extend(utf8_percent_encode(
                character.encode_utf8(&mut bytes),
                NON_ALPHANUMERIC,
            ));
        } else {
            name.push(character);
        }
    }
    name
}

/// The first character that the template itself writes, past any leading tags.
fn first_literal(source: &str) -> Option<char> {
    let mut rest = source.trim_start();
    loop {
        let closing = match rest.get(..2) {
            Some("{%") => "%}",
            Some("{#") => "#}",
            Some("{{") => "}}",
            _ => return rest.chars().next(),
        };
        rest = rest.split_once(closing)?.1.trim_start();
    }
}
