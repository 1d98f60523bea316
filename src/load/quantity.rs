//! Rates and shares, as flags and scenario files give them.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, de};

/// Requests a second.
#[derive(Clone, Copy, PartialEq)]
pub struct Rate(pub f64);

/// A share of something, written with its sign.
#[derive(Clone, Copy, PartialEq)]
pub struct Percent(pub f64);

/// How many requests may be refused or fail.
#[derive(Clone, Copy, PartialEq)]
pub enum Allowance {
    Count(u64),
    Share(Percent),
}

impl Allowance {
    pub(super) fn is_exceeded(self, errors: u64, sent: u64) -> bool {
        match self {
            Self::Count(count) => errors > count,
            Self::Share(percent) => errors as f64 * 100.0 > percent.0 * sent as f64,
        }
    }
}

impl FromStr for Rate {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let rate = not_negative(text).map(Self);
        rate.ok_or("write a plain number, such as 500")
    }
}

impl FromStr for Percent {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let percent = text.strip_suffix('%').and_then(not_negative).map(Self);
        percent.ok_or("write a share, such as 10%")
    }
}

impl FromStr for Allowance {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let allowance = match text.parse::<Percent>() {
            Ok(percent) => (percent.0 <= 100.0).then_some(Self::Share(percent)),
            Err(_) => text.parse().ok().map(Self::Count),
        };
        allowance.ok_or("write a count such as 5, or a share such as 0.5%")
    }
}

impl fmt::Display for Percent {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}%", self.0)
    }
}

impl fmt::Display for Allowance {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Count(count) => count.fmt(out),
            Self::Share(percent) => percent.fmt(out),
        }
    }
}

impl<'de> Deserialize<'de> for Rate {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        parse_as_flag(input)
    }
}

impl<'de> Deserialize<'de> for Percent {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        parse_as_flag(input)
    }
}

impl<'de> Deserialize<'de> for Allowance {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        parse_as_flag(input)
    }
}

/// Reads a TOML number or string as the flag of the same name would be read.
fn parse_as_flag<'de, D, T>(input: D) -> Result<T, D::Error>
where
    D: Deserializer<'de>,
    T: FromStr<Err = &'static str>,
{
    let text = match toml::Value::deserialize(input)? {
        toml::Value::String(text) => text,
        other => other.to_string(),
    };
    text.parse().map_err(de::Error::custom)
}

fn not_negative(text: &str) -> Option<f64> {
    let number = text.parse().ok()?;
    (0.0..=1e9).contains(&number).then_some(number)
}
