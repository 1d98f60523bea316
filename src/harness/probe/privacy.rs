//! Keeping a site's hosts, names and passwords out of what a probe prints.

use std::collections::HashSet;

use super::request::INVENTED;
use crate::connector::ErrorReply;
use crate::model::{MessageNumber, Phrase, Placeholder};

const STARS: &str = "***";

/// Turns the errors that one request got into phrases that can be shown to anybody.
pub(super) struct Redactor<'a> {
    /// What the request said of itself.
    values: Vec<(Placeholder, &'a str)>,
    /// The words of psigw's own error, which give nothing away.
    public: HashSet<&'a str>,
    secrets: &'a [String],
}

/// An error's words, with placeholders for what was sent and stars for what is the site's.
#[derive(Clone, PartialEq)]
pub(super) struct Redacted {
    /// Without its number.
    pub text: Phrase,
    pub parameters: Vec<Phrase>,
}

impl<'a> Redactor<'a> {
    pub fn new(
        values: Vec<(Placeholder, &'a str)>,
        psigws: Option<&'a ErrorReply>,
        secrets: &'a [String],
    ) -> Self {
        let texts = psigws
            .into_iter()
            .flat_map(|it| it.parameters.iter().chain([&it.text]));
        let words = texts.flat_map(|text| text.split(is_break).map(bare));
        Self {
            public: words
                .chain(values.iter().map(|(_, value)| *value))
                .collect(),
            values,
            secrets,
        }
    }

    pub fn redact(&self, error: &ErrorReply) -> Redacted {
        // A parameter is a value that the gateway put into its text, such as its default user.
        let inserted: Vec<_> = error.parameters.iter().map(|value| bare(value)).collect();
        let phrase = |text: &str| {
            // These cannot be found word by word.
            let secrets = self.secrets.iter().filter(|it| it.contains(is_break));
            let text = secrets.fold(text.to_owned(), |text, secret| text.replace(secret, STARS));

            let pieces = text.split_inclusive(is_break);
            let starred: String = pieces.map(|piece| self.starred(piece, &inserted)).collect();
            Phrase::behind(&starred, &self.values)
        };

        Redacted {
            text: phrase(error.text_before_number()),
            parameters: error.parameters.iter().map(|value| phrase(value)).collect(),
        }
    }

    /// The same error, fit to be shown.
    pub fn shown(&self, error: &ErrorReply) -> ErrorReply {
        let Redacted { text, parameters } = self.redact(error);
        let text = text.to_string();
        ErrorReply {
            text: MessageNumber::split_off(&error.text)
                .map_or(text.clone(), |(_, number)| number.after(&text)),
            parameters: parameters.iter().map(Phrase::to_string).collect(),
            ..error.clone()
        }
    }

    /// `piece` is a word with its punctuation and the space after it.
    fn starred(&self, piece: &str, inserted: &[&str]) -> String {
        let word = bare(piece);
        if word.is_empty() || self.public.contains(word) || word.parse::<MessageNumber>().is_ok() {
            return piece.into();
        }

        let is_secret = self
            .secrets
            .iter()
            .any(|secret| has_word(piece.trim_end_matches(is_break), secret));
        let is_ours = word.starts_with(INVENTED) && !word.contains(['/', '@', ':']);
        if is_secret || (!is_ours && (inserted.contains(&word) || looks_private(word))) {
            return piece.replacen(word, STARS, 1);
        }
        piece.into()
    }
}

/// Thai, Chinese, Japanese and Korean put no space around a name.
fn is_break(c: char) -> bool {
    c.is_whitespace() || matches!(c, '\u{E00}'..='\u{E7F}' | '\u{2E80}'..)
}

fn bare(word: &str) -> &str {
    word.trim_matches(|c: char| !c.is_alphanumeric() || is_break(c))
}

fn has_word(text: &str, word: &str) -> bool {
    let (text, word) = (text.to_lowercase(), word.to_lowercase());
    text.match_indices(&word).any(|(start, _)| {
        !text[..start].ends_with(char::is_alphanumeric)
            && !text[start + word.len()..].starts_with(char::is_alphanumeric)
    })
}

/// A host, an address, a path, an id, or a name such as PSFT_HR or HRPRD92.
fn looks_private(word: &str) -> bool {
    let has_digit = word.contains(|c: char| c.is_ascii_digit());
    let has_letter = word.contains(char::is_alphabetic);
    word.contains(['.', '/', '\\', '@', ':', '_', '='])
        || (has_digit && (has_letter || word.len() > 5))
}
