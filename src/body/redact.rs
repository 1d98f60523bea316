use std::borrow::Cow;
use std::collections::HashSet;
use std::sync::LazyLock;

use regex::bytes::Regex;

static PASSWORD: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(concat!(
            r"(?s-u)(<(?:[\w.-]+:)?(?:Node|ExternalUser)?Password(?:\s[^<>]*[^/<>])?\s*>)(?:<!\[CDATA\[.*?(?:\]\]>|$)|[^<]|<[^/])+",
            r#"|(\s(?i:password)="|"(?i:password)"\s*:\s*")(?:[^"\\]|\\.)+|(\s(?i:password)=')[^']+"#,
            r"|((?:^|[?&;])(?i:password)=)[^&\s]+",
        ))
        .expect("the pattern is valid")
});

/// Stars out the passwords of an envelope or form that is being shown as a body, because it was refused or only passed through.
pub fn redact(text: &str) -> Cow<'_, str> {
    // Every branch of the pattern has this word, and the pairs of most queries do not: they need no regex built or run.
    if !text
        .as_bytes()
        .windows(8)
        .any(|word| word.eq_ignore_ascii_case(b"password"))
    {
        return text.into();
    }
    match PASSWORD.replace_all(text.as_bytes(), b"${1}${2}${3}${4}***") {
        Cow::Borrowed(_) => text.into(),
        Cow::Owned(bytes) => String::from_utf8_lossy(&bytes).into_owned().into(),
    }
}

/// A parser's message about `text`. An unescaped `&` or `<` in a password would have it quote the rest.
pub(super) fn without_words_of_passwords(message: &str, text: &str) -> String {
    let is_break = |c: char| !c.is_alphanumeric();
    let passwords = PASSWORD
        .captures_iter(text.as_bytes())
        .take(16)
        .filter_map(|found| {
            let (whole, label) = (found.get(0)?, found.iter().skip(1).flatten().next()?);
            text.get(label.end()..whole.end())
        });
    let secret: HashSet<_> = passwords
        .flat_map(|password| password.split(is_break).take(256))
        .filter(|word| !word.is_empty())
        .collect();
    let hide = |piece: &str| {
        let word = piece.trim_end_matches(is_break);
        if secret.contains(word) {
            piece.replacen(word, "***", 1)
        } else {
            piece.into()
        }
    };
    message.split_inclusive(is_break).map(hide).collect()
}

#[cfg(test)]
mod tests {
    use super::redact;

    #[test]
    fn passwords_in_envelopes_and_forms_become_stars() {
        assert_eq!(
            redact("<w:Password Type='t'>p&amp;w</w:Password>"),
            "<w:Password Type='t'>***</w:Password>"
        );
        assert_eq!(
            redact("<NodePassword><![CDATA[a<b]]></NodePassword>"),
            "<NodePassword>***</NodePassword>"
        );
        assert_eq!(
            redact(r#"<from password="a" /> {"Password": "b\"c", "n": 1}"#),
            r#"<from password="***" /> {"Password": "***", "n": 1}"#
        );
        assert_eq!(
            redact("From=A&password=p@ss&x=1"),
            "From=A&password=***&x=1"
        );
        assert_eq!(redact("PASSWORD=p"), "PASSWORD=***");
        // A tag's attributes end at the next `<`, or each of these would be a search to the end.
        assert_eq!(
            redact("<Password  &password=x <Password  &password=y >z"),
            "<Password  &password=*** <Password  &password=y >***"
        );
        assert_eq!(
            redact("<Password/> <PasswordHint>x</PasswordHint>"),
            "<Password/> <PasswordHint>x</PasswordHint>"
        );
    }
}
