use std::fmt;

use serde::{Deserialize, Serialize};

use super::{clip, keywords, printable};

keywords! {
    /// What a profile's text can quote.
    pub enum Placeholder {
        Node = "node",
        Operation = "operation",
        User = "user",
        Destination = "destination",
        /// What varies in psigw's own text: a handler's words, or a parser's.
        Detail = "detail",
    }
}

/// A text with placeholders, such as "Unknown node {node}." A brace itself is written twice.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(try_from = "String", into = "String")]
pub struct Phrase(Vec<Piece>);

#[derive(Clone, Debug, PartialEq)]
enum Piece {
    Character(char),
    Placeholder(Placeholder),
}

impl Phrase {
    /// The phrase that gives `text` for these values. Only a whole word is taken for a value.
    pub fn behind(text: &str, values: &[(Placeholder, &str)]) -> Self {
        let is_in_word = |c: char| c.is_ascii_alphanumeric() || c == '_';
        let text = printable(text);

        let mut pieces = Vec::new();
        let mut rest = &*text;
        while let Some(first) = rest.chars().next() {
            let starts_word = !text[..text.len() - rest.len()].ends_with(is_in_word);
            let found = values.iter().find_map(|(placeholder, value)| {
                let after = rest.strip_prefix(value).filter(|_| !value.is_empty())?;
                (starts_word && !after.starts_with(is_in_word))
                    .then_some((Piece::Placeholder(*placeholder), after))
            });

            let (piece, after) =
                found.unwrap_or((Piece::Character(first), &rest[first.len_utf8()..]));
            pieces.push(piece);
            rest = after;
        }
        Self(pieces)
    }

    pub fn fill<'a>(&self, value_of: impl Fn(Placeholder) -> &'a str) -> String {
        let mut text = String::new();
        for piece in &self.0 {
            match piece {
                Piece::Character(c) => text.push(*c),
                Piece::Placeholder(placeholder) => text += &printable(value_of(*placeholder)),
            }
        }
        text
    }
}

impl TryFrom<String> for Phrase {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let text = printable(&text);
        let mut pieces = Vec::new();
        let mut rest = &*text;
        while let Some(first) = rest.chars().next() {
            rest = &rest[first.len_utf8()..];
            if matches!(first, '{' | '}') && rest.starts_with(first) {
                rest = &rest[1..];
            } else if first == '{' {
                let (name, after) = rest.split_once('}').unwrap_or(("", ""));
                let placeholder = name.parse().map_err(|_| {
                    format!(
                        "{{{} is not a placeholder. Write {{node}}, {{operation}}, {{user}}, \
                         {{destination}} or {{detail}}, or {{{{ for a brace",
                        clip(&rest[..rest.len() - after.len()], 40)
                    )
                })?;
                pieces.push(Piece::Placeholder(placeholder));
                rest = after;
                continue;
            }
            pieces.push(Piece::Character(first));
        }
        Ok(Self(pieces))
    }
}

impl fmt::Display for Phrase {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|piece| match piece {
            Piece::Character(brace @ ('{' | '}')) => write!(out, "{brace}{brace}"),
            Piece::Character(c) => write!(out, "{c}"),
            Piece::Placeholder(placeholder) => write!(out, "{{{placeholder}}}"),
        })
    }
}

impl From<Phrase> for String {
    fn from(phrase: Phrase) -> Self {
        phrase.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_inside_a_longer_word_is_left_as_text() {
        let phrase = Phrase::behind("HR is not HR_2 or THR. {HR}", &[(Placeholder::Node, "HR")]);
        assert_eq!(phrase.to_string(), "{node} is not HR_2 or THR. {{{node}}}");
    }

    #[test]
    fn any_text_comes_back_through_its_written_phrase() {
        let mut random = fastrand::Rng::with_seed(20);
        let parts = ["{", "}", "node", "PAY", " ", "é", "."];
        for _ in 0..2000 {
            let text: String = (0..random.usize(..10))
                .map(|_| parts[random.usize(..parts.len())])
                .collect();

            let written = Phrase::behind(&text, &[(Placeholder::Node, "PAY")]).to_string();

            let read = Phrase::try_from(written).unwrap();
            assert_eq!(read.fill(|_| "PAY"), text);
        }
    }
}
