use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// Ten years, which keeps every sum of a time and a duration in range.
const MAX_DURATION: Duration = Duration::from_secs(3653 * 86_400);

/// A duration as people write it: "200ms", "5s", "30d".
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct HumanDuration(#[cfg_attr(test, schemars(with = "String"))] pub Duration);

impl HumanDuration {
    pub const fn seconds(count: u64) -> Self {
        Self(Duration::from_secs(count))
    }
}

impl FromStr for HumanDuration {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match humantime::parse_duration(text.trim()) {
            Ok(duration) if duration <= MAX_DURATION => Ok(Self(duration)),
            _ => Err(format!(
                "\"{text}\" is not a duration of up to ten years, such as \"200ms\", \"5s\" or \
                 \"30d\""
            )),
        }
    }
}

impl fmt::Display for HumanDuration {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        humantime::format_duration(self.0).fmt(out)
    }
}

impl Serialize for HumanDuration {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for HumanDuration {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let unquoted =
            |_| serde::de::Error::custom("a duration is text with a unit, such as \"5s\"");
        String::deserialize(input)
            .map_err(unquoted)?
            .parse()
            .map_err(serde::de::Error::custom)
    }
}
