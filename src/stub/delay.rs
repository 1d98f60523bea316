//! How long a stub or a fault holds a reply back.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::model::HumanDuration;

/// "200ms", or "100ms..2s" for a random wait.
#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(with = "String"))]
#[serde(try_from = "String", into = "String")]
pub struct Delay {
    min: HumanDuration,
    max: HumanDuration,
}

impl Delay {
    pub fn pick(self, random: &mut fastrand::Rng) -> Duration {
        self.min.0 + (self.max.0 - self.min.0).mul_f64(random.f64())
    }
}

impl TryFrom<String> for Delay {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let (min, max) = text.split_once("..").unwrap_or((&text, &text));
        let delay = Self {
            min: min.parse()?,
            max: max.parse()?,
        };

        if delay.min.0 > delay.max.0 {
            return Err(format!("in \"{text}\" the shorter wait comes first"));
        }
        Ok(delay)
    }
}

impl From<Delay> for String {
    fn from(delay: Delay) -> Self {
        delay.to_string()
    }
}

impl fmt::Display for Delay {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.min == self.max {
            self.min.fmt(out)
        } else {
            write!(out, "{}..{}", self.min, self.max)
        }
    }
}
