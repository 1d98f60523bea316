//! Taking credentials out of what is recorded.

use std::sync::LazyLock;

use regex::bytes::Regex;

use crate::body::redact;
use crate::model::{Field, IbInfo};

/// A shorter password, such as PS, is a part of many innocent words.
const MIN_DISTINCT_PASSWORD_BYTES: usize = 8;

/// A recording gets committed and shared, so it loses the request's own passwords wherever they
/// stand, and JSON's usual tokens too.
pub(super) struct Cleaner<'a> {
    passwords: [Option<&'a str>; 2],
}

impl<'a> Cleaner<'a> {
    pub fn new(ib_info: &'a IbInfo) -> Self {
        Self {
            passwords: [Field::Password, Field::UserPassword].map(|field| ib_info.get(field)),
        }
    }

    pub fn clean(&self, text: &str) -> String {
        static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"(?i-u)("[\w-]*(?:token|secret|api[_-]?key)"\s*:\s*")(?:[^"\\]|\\.)+"#)
                .expect("the pattern is valid")
        });

        let redacted = redact(text);
        let without_tokens = TOKEN.replace_all(redacted.as_bytes(), b"${1}***");
        let mut cleaned = String::from_utf8_lossy(&without_tokens).into_owned();
        for password in self.passwords.iter().flatten() {
            cleaned = without(password, &cleaned);
        }
        cleaned
    }

    pub fn is_clean(&self, text: &str) -> bool {
        self.clean(text) == text
    }
}

fn without(password: &str, text: &str) -> String {
    let mut cleaned = String::new();
    let mut copied = 0;
    for (start, _) in text.match_indices(password) {
        let end = start + password.len();
        let is_in_word = text[..start].ends_with(char::is_alphanumeric)
            || text[end..].starts_with(char::is_alphanumeric);

        if !is_in_word || password.len() >= MIN_DISTINCT_PASSWORD_BYTES {
            cleaned.extend([&text[copied..start], "***"]);
            copied = end;
        }
    }
    cleaned + &text[copied..]
}
