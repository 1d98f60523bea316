use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::clip;

/// A place in PeopleSoft's message catalogue: a set and a number, as in "158,505".
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(with = "String"))]
#[serde(try_from = "String", into = "String")]
pub struct MessageNumber {
    pub set: u16,
    pub number: u32,
}

impl MessageNumber {
    /// Takes apart a text that ends in its number, as "No routing. (158,505)" does.
    pub fn split_off(text: &str) -> Option<(&str, Self)> {
        let (words, number) = text.trim_end().strip_suffix(')')?.rsplit_once('(')?;
        let words = words.strip_suffix(' ').unwrap_or(words);
        Some((words, number.parse().ok()?))
    }

    /// `text` with this number at its end, once.
    pub fn after(self, text: &str) -> String {
        match Self::split_off(text) {
            Some((_, number)) if number == self => text.into(),
            _ => format!("{text} ({self})"),
        }
    }
}

impl FromStr for MessageNumber {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parsed = text.split_once(',').and_then(|(set, number)| {
            Some(Self {
                set: set.trim().parse().ok()?,
                number: number.trim().parse().ok()?,
            })
        });
        parsed.ok_or_else(|| {
            let given = clip(text, 60);
            format!("\"{given}\" is not a message set and number. Write it like \"158,505\"")
        })
    }
}

impl fmt::Display for MessageNumber {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{},{}", self.set, self.number)
    }
}

impl TryFrom<String> for MessageNumber {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<MessageNumber> for String {
    fn from(number: MessageNumber) -> Self {
        number.to_string()
    }
}
