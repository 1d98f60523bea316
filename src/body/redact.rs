//! Keeping passwords out of what is shown or kept.

use std::borrow::Cow;
use std::collections::HashSet;
use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::Regex;

/// These bound the work of cleaning one message.
const MAX_PASSWORDS: usize = 16;
const MAX_WORDS_PER_PASSWORD: usize = 256;

/// In each alternative, one group holds the label, and the password follows it.
static PASSWORD: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = concat!(
        r"(?s-u)",
        // An element, up to its end tag.
        r"(<(?:[\w.-]+:)?NAME(?:\s[^<>]*[^/<>])?\s*>)",
        r"(?:<!\[CDATA\[.*?(?:\]\]>|$)|[^<]|<[^/])+",
        // An element of a document that stands escaped in another.
        r"|(&lt;(?:[\w.-]+:)?NAME(?:&gt;|>))(?:[^&<]|&(?:amp|gt|quot|apos|#\w+);)+",
        // An attribute in double quotes, or a JSON member.
        r#"|(\sNAME="|"NAME"\s*:\s*")(?:[^"\\]|\\.)+"#,
        // An attribute in single quotes.
        r"|(\sNAME=')[^']+",
        // A parameter of a form or a query, or the same in a line of a log.
        r"|((?:^|[?&;])NAME=)[^&\s]+",
        r#"|(\sNAME=)[^&\s"'<][^&\s<]*"#,
        // A field of a multipart form, behind the other headers of its part. With no bound on
        // those, each such label could start a search to the end of the text.
        r#"|(;\s*name="?NAME"?(?:\r?\n[^\r\n]+){0,16}\r?\n\r?\n)[^\r\n]+"#,
    );
    let name = "(?i:(?:(?:node|user|external_?user)_?)?password)";
    Regex::new(&pattern.replace("NAME", name)).expect("the pattern is valid")
});

/// Where the passwords stand, in text of any character set that extends ASCII.
pub fn find_passwords(text: &[u8]) -> impl Iterator<Item = Range<usize>> {
    PASSWORD.captures_iter(text).filter_map(|found| {
        let label = found.iter().skip(1).flatten().next()?;
        Some(label.end()..found.get(0)?.end())
    })
}

/// Stars out the passwords of an envelope or form that is being shown as a body, because it was
/// refused or only passed through.
pub fn redact(text: &str) -> Cow<'_, str> {
    // Every alternative has this word. Most queries do not, and need no regex built or run.
    let mut words = text.as_bytes().windows("password".len());
    if !words.any(|word| word.eq_ignore_ascii_case(b"password")) {
        return text.into();
    }

    match PASSWORD.replace_all(text.as_bytes(), b"${1}${2}${3}${4}${5}${6}${7}***") {
        Cow::Borrowed(_) => text.into(),
        Cow::Owned(bytes) => String::from_utf8_lossy(&bytes).into_owned().into(),
    }
}

/// Cleans a parser's message about `text`. An unescaped `&` or `<` in a password would have it
/// quote the rest.
pub(super) fn without_words_of_passwords(message: &str, text: &str) -> String {
    let is_break = |c: char| !c.is_alphanumeric();

    let mut secret_words = HashSet::new();
    for place in find_passwords(text.as_bytes()).take(MAX_PASSWORDS) {
        let password = text.get(place).unwrap_or_default();
        secret_words.extend(password.split(is_break).take(MAX_WORDS_PER_PASSWORD));
    }
    secret_words.remove("");

    let mut cleaned = String::new();
    for piece in message.split_inclusive(is_break) {
        let word = piece.trim_end_matches(is_break);
        let is_secret = secret_words.contains(word);
        cleaned += if is_secret { "***" } else { word };
        cleaned += &piece[word.len()..];
    }
    cleaned
}

#[cfg(test)]
mod tests {
    use super::redact;

    #[test]
    fn a_password_element_becomes_stars() {
        assert_eq!(
            redact("<w:Password Type='t'>p&amp;w</w:Password>"),
            "<w:Password Type='t'>***</w:Password>"
        );
        assert_eq!(
            redact("<NodePassword><![CDATA[a<b]]></NodePassword>"),
            "<NodePassword>***</NodePassword>"
        );
    }

    #[test]
    fn a_password_in_quotes_becomes_stars() {
        assert_eq!(
            redact(r#"<from password="a" /> {"Password": "b\"c", "n": 1}"#),
            r#"<from password="***" /> {"Password": "***", "n": 1}"#
        );
    }

    #[test]
    fn a_password_in_a_form_becomes_stars() {
        assert_eq!(
            redact("From=A&password=p@ss&x=1"),
            "From=A&password=***&x=1"
        );
        assert_eq!(redact("PASSWORD=p"), "PASSWORD=***");
    }

    #[test]
    fn a_password_in_a_multipart_form_becomes_stars() {
        let head = "--B\r\nContent-Disposition: form-data; name=\"Password\"\r\n";
        for more in ["\r\n", "Content-Type: text/plain\r\n\r\n"] {
            assert_eq!(
                redact(&format!("{head}{more}p w\r\n--B--")),
                format!("{head}{more}***\r\n--B--")
            );
        }
    }

    #[test]
    fn a_password_becomes_stars_under_each_of_its_names_and_in_any_case() {
        for text in [
            "<PASSWORD>s3cret</PASSWORD>",
            "<a:password>s3cret</a:password>",
            "<USER_PASSWORD>s3cret</USER_PASSWORD>",
            "&lt;NodePassword&gt;s3cret&lt;/NodePassword&gt;",
            "From=A&NodePassword=s3cret&To=B",
            "sent with NodePassword=s3cret today",
            r#"{"nodePassword": "s3cret"}"#,
        ] {
            assert_eq!(redact(text), text.replace("s3cret", "***"));
        }
    }

    /// Otherwise each unfinished tag would be a search to the end of the text.
    #[test]
    fn a_tags_attributes_end_at_the_next_tag() {
        assert_eq!(
            redact("<Password  &password=x <Password  &password=y >z"),
            "<Password  &password=*** <Password  &password=y >***"
        );
    }

    #[test]
    fn other_elements_are_left_alone() {
        let text = "<Password/> <PasswordHint>x</PasswordHint>";
        assert_eq!(redact(text), text);
    }

    #[test]
    fn passwords_are_found_among_very_many_parts_whose_headers_never_end() {
        let text = ";name=password\nx&password=a\n".repeat(50_000);
        assert_eq!(redact(&text), text.replace("=a", "=***"));
    }
}
