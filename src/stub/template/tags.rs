//! The code in a template's tags. The engine has no stable way to show it.

use std::sync::LazyLock;

use regex::bytes::{Match, Regex};

/// A comment, a raw block, or else what opens a tag.
static OPENING: LazyLock<Regex> = LazyLock::new(|| {
    regex(concat!(
        r"\{#.*?(?:#\}|\z)",
        r"|\{%[-+]?\s*raw\s*[-+]?%\}.*?(?:\{%[-+]?\s*endraw\s*[-+]?%\}|\z)",
        r"|\{[{%][-+]?",
    ))
});

/// What stands in each tag, without its delimiters.
pub(super) fn codes(source: &str) -> Vec<&[u8]> {
    let mut codes = Vec::new();
    let mut rest = source.as_bytes();
    while let Some(opening) = OPENING.find(rest) {
        rest = &rest[opening.end()..];
        if matches!(opening.as_bytes(), [_, b'{' | b'%'] | [_, b'{' | b'%', _]) {
            let (code, after) = rest.split_at(length_of_code(rest));
            let code = code.strip_suffix(b"%").unwrap_or(code);
            codes.push(code.strip_suffix(b"-").unwrap_or(code));
            rest = after;
        }
    }
    codes
}

/// Each string, number, word and sign.
pub(super) fn tokens(code: &[u8]) -> impl Iterator<Item = Match<'_>> {
    static TOKEN: LazyLock<Regex> =
        LazyLock::new(|| regex(r#""(?:[^"\\]|\\.)*"?|'(?:[^'\\]|\\.)*'?|\d+|\w+|\S"#));
    TOKEN.find_iter(code)
}

pub(super) fn regex(pattern: &str) -> Regex {
    Regex::new(&format!("(?s-u){pattern}")).expect("the pattern is valid")
}

/// Up to the first brace that closes no map.
fn length_of_code(text: &[u8]) -> usize {
    let mut open_maps = 0;
    for token in tokens(text) {
        match token.as_bytes() {
            b"{" => open_maps += 1,
            b"}" if open_maps == 0 => return token.start(),
            b"}" => open_maps -= 1,
            _ => {}
        }
    }
    text.len()
}
