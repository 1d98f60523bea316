//! What a body can be found by: the values of some fields, or any of its text.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::ops::ControlFlow;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::partition::unwrapped;
use super::{base64, json, redact, xml};

/// A longer value is indexed as its digest.
const MAX_TERM_BYTES: usize = 254;

/// Values, in the form in which they are indexed.
pub type Terms = BTreeSet<String>;

/// A value as it is indexed and looked up. Letter case and padding do not count.
pub fn term(value: &str) -> String {
    let term = value.trim().to_lowercase();
    if term.len() > MAX_TERM_BYTES {
        return base64::encode(&Sha256::digest(term));
    }
    term
}

/// Adds every value of `fields` in XML, in JSON, or in JSON in PsNonXml.
pub fn collect_terms(text: &str, fields: &[String], terms: &mut Terms) {
    if fields.is_empty() {
        return;
    }

    let text = unwrapped(text.trim_start_matches('\u{FEFF}'));
    if text.trim_start().starts_with(['{', '[']) {
        json::each_value(&text, fields, |_, value| {
            match serde_json::from_str::<Vec<Value>>(value) {
                Ok(values) => terms.extend(values.iter().filter_map(term_of_scalar)),
                Err(_) => terms.extend([term(value)]),
            }
            ControlFlow::Continue(())
        });
    } else {
        xml::each_value(&text, fields, |_, value| {
            terms.insert(term(value));
            ControlFlow::Continue(())
        });
    }
    terms.remove("");
}

fn term_of_scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(term(text)),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

/// Some text to look for, in any letter case, and however XML or JSON has escaped it.
pub struct Phrase(String);

impl Phrase {
    pub fn new(text: &str) -> Self {
        Self(text.to_lowercase())
    }

    /// A password is not searched, or a search could spell it out letter by letter.
    pub fn is_in(&self, text: &str) -> bool {
        let text = redact(text);
        let has_it = |text: &str| text.to_lowercase().contains(&self.0);
        has_it(&text) || matches!(unescaped(&text), Cow::Owned(plain) if has_it(&plain))
    }
}

/// With XML's references and JSON's escapes read, wherever they stand.
fn unescaped(text: &str) -> Cow<'_, str> {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r#"(?-u)&#?\w+;|(?:\\u[0-9a-fA-F]{4}|\\["\\/nrt])+"#;
        Regex::new(pattern).expect("the pattern is valid")
    });

    ESCAPE.replace_all(text, |found: &Captures| {
        let escape = &found[0];
        let plain = if escape.starts_with('&') {
            quick_xml::escape::unescape(escape)
                .ok()
                .map(Cow::into_owned)
        } else {
            serde_json::from_str(&format!("\"{escape}\"")).ok()
        };
        plain.unwrap_or_else(|| escape.to_owned())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn terms_of(text: &str) -> Vec<String> {
        let mut terms = Terms::new();
        collect_terms(text, &["ID".into()], &mut terms);
        terms.into_iter().collect()
    }

    #[test]
    fn every_value_is_a_term_however_the_body_is_written() {
        for text in [
            "<r><ID type='CHAR'/><ID> K1 </ID><b><p:ID xmlns:p='u'>&#55;</p:ID><ID>k1</ID></b></r>",
            "\u{FEFF}{\"ID\": \"K1\", \"rows\": [{\"ID\": 7}, {\"ID\": null}]}",
            r#"[{"x": {"ID": ["K1", 7]}}]"#,
            r#"<data PsNonXml="Yes"><![CDATA[{"ID": ["K1", "7"]}]]></data>"#,
        ] {
            assert_eq!(terms_of(text), ["7", "k1"], "{text}");
        }
    }

    #[test]
    fn a_phrase_is_found_in_any_mix_of_escapes_and_case() {
        for text in [
            "O&apos;Brien &amp; M&#252;ller",
            r"O\u0027Brien & M\u00FCller",
        ] {
            assert!(Phrase::new("o'brien & MÜLLER").is_in(text), "{text}");
        }
    }

    #[test]
    fn a_long_value_is_found_by_a_short_term() {
        let value = "é".repeat(5000);

        assert_eq!(terms_of(&format!("<ID>{value}</ID>")), [term(&value)]);
        assert!(term(&value).len() <= MAX_TERM_BYTES);
    }

    #[test]
    fn a_phrase_is_found_through_escapes() {
        let phrase = Phrase::new("Muñoz & O'Neil");
        for text in [
            "MUÑOZ & O'NEIL",
            "<a>Muñoz &amp; O&apos;Neil</a>",
            "<a>Mu&#241;oz &amp; O'Neil</a>",
            "<a>Mu&#xF1;oz &amp; O'Neil</a>",
            r#"{"a": "Mu\u00f1oz & O'Neil"}"#,
        ] {
            assert!(phrase.is_in(text), "{text}");
        }
        assert!(!phrase.is_in("Munoz & O'Neil"));
    }

    #[test]
    fn a_phrase_is_not_found_in_a_password() {
        assert!(!Phrase::new("hunter").is_in("<Password>hunter2</Password>"));
    }

    #[test]
    fn any_start_of_a_body_gives_only_terms_of_the_whole() {
        let mut random = fastrand::Rng::with_seed(18);
        for _ in 0..200 {
            let ids: Vec<_> = (0..5).map(|_| format!("é{}", random.u16(..))).collect();
            let elements: String = ids.iter().map(|id| format!("<ID>{id}</ID>")).collect();
            let members: Vec<_> = ids
                .iter()
                .map(|id| serde_json::json!({ "ID": id }))
                .collect();

            for whole in [
                format!("<r>{elements}</r>"),
                Value::from(members).to_string(),
            ] {
                let start = &whole[..whole.floor_char_boundary(random.usize(..whole.len()))];
                assert!(
                    terms_of(start).iter().all(|term| ids.contains(term)),
                    "{start}"
                );
                assert!(
                    ids.iter().all(|id| terms_of(&whole).contains(id)),
                    "{whole}"
                );
            }
        }
    }
}
