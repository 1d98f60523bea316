//! A profile of rates, as `--stages` takes it.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use serde::{Deserialize, Deserializer, de};

use super::Rate;
use crate::model::HumanDuration;

/// Each stage keeps a histogram for each operation.
const MAX_STAGES: usize = 100;

/// Stages that follow each other without a break. There is at least one.
#[derive(Clone, Debug, PartialEq)]
pub struct Stages(pub(super) Vec<Stage>);

/// A rate that is held, or changes evenly from `first` to `last`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Stage {
    pub first: f64,
    pub last: f64,
    pub duration: Duration,
}

impl Stage {
    /// The area under its rate.
    pub fn requests(&self) -> u64 {
        (self.duration.as_secs_f64() * self.first.midpoint(self.last)).round() as u64
    }

    /// Reads `RATE:DURATION` or `FROM-TO:DURATION`.
    fn parse(text: &str) -> Option<Self> {
        let (rates, duration) = text.split_once(':')?;
        let (first, last) = rates.split_once('-').unwrap_or((rates, rates));
        let rate = |text: &str| text.trim().parse::<Rate>().ok();
        let duration = duration.parse::<HumanDuration>().ok()?.0;

        (!duration.is_zero()).then_some(Self {
            first: rate(first)?.0,
            last: rate(last)?.0,
            duration,
        })
    }
}

impl FromStr for Stages {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parse = |text: &str| {
            Stage::parse(text).ok_or_else(|| {
                format!(
                    "\"{}\" is not a stage. Write a rate and a duration such as 50:1m, or a ramp \
                     such as 50-200:1m",
                    text.trim()
                )
            })
        };
        let stages: Vec<Stage> = text.split(',').map(parse).collect::<Result<_, _>>()?;

        if stages.len() > MAX_STAGES {
            return Err(format!("there can be at most {MAX_STAGES} stages"));
        }
        if stages.iter().all(|stage| stage.requests() == 0) {
            return Err("no stage sends a request. Raise a rate or a duration".into());
        }
        Ok(Self(stages))
    }
}

impl<'de> Deserialize<'de> for Stages {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let stages = Vec::<String>::deserialize(input)
            .map_err(|_| de::Error::custom("write the stages as [\"50:1m\", \"200:5m\"]"))?;
        stages.join(",").parse().map_err(de::Error::custom)
    }
}

impl fmt::Display for Stages {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let stages = self.0.iter().map(|stage| {
            let duration = HumanDuration(stage.duration);
            match (stage.first, stage.last) {
                (first, last) if first == last => format!("{first}:{duration}"),
                (first, last) => format!("{first}-{last}:{duration}"),
            }
        });
        out.write_str(&stages.collect::<Vec<_>>().join(","))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn holds_ramps_and_pauses_are_read() {
        let stages: Stages = "50:1m, 50-200:10s ,0:500ms".parse().unwrap();

        let requests: Vec<u64> = stages.0.iter().map(Stage::requests).collect();
        assert_eq!(requests, [3000, 1250, 0]);
        assert_eq!(stages.to_string(), "50:1m,50-200:10s,0:500ms");
    }

    #[test]
    fn a_mistake_names_its_stage() {
        for wrong in ["50", "1m:50", "50:0s", "-5:1s", "NaN:1s", "1-2-3:1s", ""] {
            let error = format!("5:1s,{wrong}").parse::<Stages>().unwrap_err();
            assert!(error.starts_with(&format!("\"{wrong}\" is not")), "{error}");
        }
    }

    #[test]
    fn any_text_is_refused_or_reads_back_the_same() {
        let pieces = [
            "5", "0", "1.5", "9e9", ":", ":2s", ":1m", "-", ",", " ", "é",
        ];
        let mut random = fastrand::Rng::with_seed(1);
        let mut read = 0;

        for _ in 0..20_000 {
            let text: String = (0..random.usize(..7))
                .map(|_| random.choice(pieces).unwrap())
                .collect();
            if let Ok(stages) = text.parse::<Stages>() {
                assert_eq!(stages.to_string().parse(), Ok(stages), "{text}");
                read += 1;
            }
        }
        assert!(read > 100);
    }
}
