//! `--mask`: stand-ins for personal data. Which stands for which is known only in memory.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::RangeInclusive;

use super::stand_in;
use crate::body::fields::{self, Field};

/// A value of this size is also replaced where it has no masked name. A shorter one, such as a
/// code, would be found everywhere.
const RECOGNISED_BYTES: RangeInclusive<usize> = 4..=200;
/// A short value has few stand-ins, so the search for an unused one must end.
const MAX_TRIES: usize = 50;

/// Replaces the values of the named fields, and the same value always in the same way.
#[derive(Default)]
pub struct Mask {
    names: Vec<String>,
    found_names: HashSet<String>,
    /// By the original, without the marks at its ends.
    stand_ins: HashMap<String, String>,
    taken: HashSet<String>,
    /// Of the originals that are recognised anywhere.
    lengths: BTreeSet<usize>,
    random: fastrand::Rng,
}

impl Mask {
    pub fn new(names: &[String]) -> Self {
        let names = names.iter().map(|name| name.trim().to_owned());
        Self {
            names: names.filter(|name| !name.is_empty()).collect(),
            ..Self::default()
        }
    }

    pub fn is_empty(&self) -> bool {
        self.names.is_empty()
    }

    pub fn has(&self, name: &str) -> bool {
        self.names.iter().any(|own| own.eq_ignore_ascii_case(name))
    }

    /// The names that nothing has had so far, which may be misspelt.
    pub fn unused_names(&self) -> impl Iterator<Item = &String> {
        let names = self.names.iter();
        names.filter(|name| !self.found_names.contains(*name))
    }

    /// A body with its stand-ins.
    pub fn body<'a>(&mut self, text: &'a str) -> Cow<'a, str> {
        self.body_and_names(text).0
    }

    /// Also gives the names of the fields that no longer hold what was sent, or `None` if one of
    /// them has no name.
    pub fn body_and_names<'a>(&mut self, text: &'a str) -> (Cow<'a, str>, Option<Vec<String>>) {
        if self.is_empty() {
            return (text.into(), Some(Vec::new()));
        }

        let mut changed_names = BTreeSet::new();
        let masked = fields::rewrite(text, &self.names.clone(), &mut |field| {
            let changed = self.field(field);
            if changed.is_some() || field.sought.is_some() {
                changed_names.insert(field.sought.or(field.name).cloned());
            }
            changed
        });
        (masked, changed_names.into_iter().collect())
    }

    /// The value of a header, a query parameter or a path's variable.
    pub fn value<'a>(&mut self, name: &str, value: &'a str) -> Cow<'a, str> {
        let mut names = self.names.iter();
        let Some(sought) = names.find(|it| it.eq_ignore_ascii_case(name)).cloned() else {
            return self.body(value);
        };

        let field = Field {
            name: None,
            sought: Some(&sought),
            value,
            is_unread: false,
        };
        self.field(&field).map_or(value.into(), Cow::Owned)
    }

    fn field(&mut self, field: &Field) -> Option<String> {
        if field.is_unread {
            return Some(String::new());
        }
        let Some(name) = field.sought else {
            return self.without_known(field.value);
        };
        self.found_names.insert(name.clone());

        let core = field.value.trim_matches(|c: char| !c.is_alphanumeric());
        (!core.is_empty()).then(|| field.value.replacen(core, self.stand_in(core), 1))
    }

    fn stand_in(&mut self, original: &str) -> &str {
        if !self.stand_ins.contains_key(original) {
            let invented = self.unused_stand_in(original);
            self.taken.insert(invented.clone());
            self.stand_ins.insert(original.into(), invented);
            if RECOGNISED_BYTES.contains(&original.len()) {
                self.lengths.insert(original.len());
            }
        }
        &self.stand_ins[original]
    }

    fn unused_stand_in(&mut self, original: &str) -> String {
        let mut invented = String::new();
        for _ in 0..MAX_TRIES {
            invented = stand_in::invent(original, &mut self.random);
            // Of a few values, as Y and N are, "never itself" would give the original away.
            let is_real = original.len() >= *RECOGNISED_BYTES.start()
                && original.parse::<bool>().is_err()
                && (invented == original || self.stand_ins.contains_key(&invented));
            if !is_real && !self.taken.contains(&invented) {
                break;
            }
        }
        invented
    }

    /// `text` with stand-ins for the originals that stand in it as whole words, if any do.
    fn without_known(&self, text: &str) -> Option<String> {
        let mut replaced = String::new();
        let mut copied = 0;
        for (start, _) in text.match_indices(char::is_alphanumeric) {
            if start < copied || text[..start].ends_with(char::is_alphanumeric) {
                continue;
            }
            if let Some((length, stand_in)) = self.known_at_start(&text[start..]) {
                replaced.extend([&text[copied..start], stand_in]);
                copied = start + length;
            }
        }
        (copied > 0).then(|| replaced + &text[copied..])
    }

    fn known_at_start(&self, text: &str) -> Option<(usize, &str)> {
        self.lengths.range(..=text.len()).rev().find_map(|length| {
            let (word, rest) = text.split_at_checked(*length)?;
            if rest.starts_with(char::is_alphanumeric) || word.parse::<bool>().is_ok() {
                return None;
            }
            Some((*length, self.stand_ins.get(word)?.as_str()))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::body::pack;

    fn masked(text: &str) -> String {
        Mask::new(&["SSN".into()]).body(text).into()
    }

    #[test]
    fn no_depth_of_documents_inside_strings_keeps_a_value() {
        let mut text = r#"{"SSN": "123456789"}"#.to_owned();
        for _ in 0..12 {
            text = serde_json::json!({ "a": text }).to_string();
            assert!(!masked(&text).contains("123456789"), "{text}");
        }
    }

    #[test]
    fn a_compressed_value_that_is_not_text_is_emptied() {
        let packed = pack(b"\0\xFF<SSN>123456789</SSN>");
        assert_eq!(masked(&format!("<a>{}</a>", packed.trim_end())), "<a></a>");
    }

    #[test]
    fn plain_text_is_not_taken_for_documents_inside_documents() {
        for text in [
            "<a>====================</a>",
            "<a>CN=ann,OU=a,OU=b,OU=c,OU=d,OU=e,OU=f,DC=ad,DC=example,DC=edu</a>",
            "<a>\"Two\nlines</a>",
        ] {
            assert_eq!(masked(text), text);
        }
    }
}
