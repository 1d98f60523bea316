//! The strings, numbers and literals of JSON.

use serde_json::{Number, Value};

use super::{Edits, Walk};

/// Text such as "[sic]" or "{name}" is not.
pub(super) fn is_json(text: &str) -> bool {
    let inside = text.get(1..).unwrap_or_default().trim_start();
    (text.starts_with('{') && inside.starts_with('"'))
        || (text.starts_with('[') && inside.starts_with(['"', '{', '[']))
}

pub(super) fn rewrite(text: &str, walk: &mut Walk) -> Option<String> {
    let outer_depth = walk.path.depth();
    // For each open object or array, the number of names around it.
    let mut open = Vec::new();
    let mut edits = Edits::new(text);

    let mut at = 0;
    while let Some(first) = text[at..].chars().next() {
        let token = &text[at..at + length_of_token(&text[at..], first)];
        let range = at..at + token.len();
        at = range.end;

        match first {
            '{' | '[' => open.push(walk.path.depth()),
            '}' | ']' => walk.path.truncate(open.pop().unwrap_or(outer_depth)),
            '"' if text[at..].trim_start().starts_with(':') => {
                let key = unquoted(token);
                walk.path
                    .truncate(open.last().copied().unwrap_or(outer_depth));
                // A key can be a value too, as in a map from ids to people.
                edits.replace(range, key_as_value(&key, walk));
                walk.enter(&key);
            }
            '"' => edits.replace(range, walk.value(&unquoted(token)).map(quoted)),
            _ if is_separator(first) => {}
            _ => edits.replace(range, literal(token, walk)),
        }
    }

    walk.path.truncate(outer_depth);
    edits.changed()
}

fn is_separator(c: char) -> bool {
    c.is_whitespace() || "{}[]:,".contains(c)
}

fn length_of_token(text: &str, first: char) -> usize {
    if is_separator(first) {
        return first.len_utf8();
    }
    if first != '"' {
        return text.find(is_separator).unwrap_or(text.len());
    }

    let mut is_escaped = false;
    for (at, byte) in text.bytes().enumerate().skip(1) {
        if byte == b'"' && !is_escaped {
            return at + 1;
        }
        is_escaped = byte == b'\\' && !is_escaped;
    }
    text.len()
}

/// It goes by no name, so that the keys inside a named object stay.
fn key_as_value(key: &str, walk: &mut Walk) -> Option<String> {
    let path = std::mem::take(&mut walk.path);
    let changed = walk.field(key);
    walk.path = path;
    changed.map(quoted)
}

/// A number or a boolean stays one if it can.
fn literal(token: &str, walk: &mut Walk) -> Option<String> {
    let changed = walk.field(if token == "null" { "" } else { token })?;
    let is_literal = changed.parse::<Number>().is_ok() || changed.parse::<bool>().is_ok();
    Some(if is_literal { changed } else { quoted(changed) })
}

fn unquoted(token: &str) -> String {
    serde_json::from_str(token).unwrap_or_else(|_| token.trim_matches('"').into())
}

fn quoted(text: String) -> String {
    Value::String(text).to_string()
}
