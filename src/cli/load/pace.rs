//! How fast a load test sends, and for how long.

use std::time::Duration;

use clap::Args;
use serde::Deserialize;

use crate::cli::output::Failure;
use crate::load::{Pace, Rate, Schedule, Search, Stages, Workload};
use crate::model::HumanDuration;

const DEFAULT_DURATION: HumanDuration = HumanDuration::seconds(10);
const DEFAULT_CONNECTIONS: usize = 32;
const MAX_CONNECTIONS: usize = 60_000;
const MIN_RATE: f64 = 0.001;
const DEFAULT_FIRST_STEP: Rate = Rate(20.0);
const MIN_STEP: Duration = Duration::from_millis(100);

/// From flags, or from a scenario's `[pace]`.
#[derive(Args, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct PaceFlags {
    /// Requests a second [default: flat out, or 20 for the first step of --find-max]
    #[arg(long, value_name = "N", help_heading = "Pace")]
    rate: Option<Rate>,
    /// Change evenly from --rate, or from 0, to this rate
    #[arg(long, value_name = "N", help_heading = "Pace")]
    ramp_to: Option<Rate>,
    /// Rates and their durations, each with its own figures: 50:1m,50-200:30s,200:5m
    #[arg(long, value_name = "LIST", help_heading = "Pace")]
    stages: Option<Stages>,
    /// Find the highest rate that meets every threshold, in steps of --duration
    #[arg(long, help_heading = "Pace")]
    find_max: bool,
    /// The highest rate that --find-max may try
    #[arg(long, value_name = "N", help_heading = "Pace")]
    ceiling: Option<Rate>,
    /// How long to run [default: 10s, unless --count is given]
    #[arg(long, help_heading = "Pace")]
    duration: Option<HumanDuration>,
    /// Stop after this many requests
    #[arg(long, value_name = "N", help_heading = "Pace")]
    count: Option<u64>,
    /// How many connections to keep open [default: 32, or what a step of --find-max needs]
    #[arg(long, value_name = "N", help_heading = "Pace")]
    connections: Option<usize>,
}

impl PaceFlags {
    /// A flag that names a rate or a kind of run replaces the scenario's. The limits stay.
    pub fn fill_from(&mut self, file: Self) {
        let has_rate = self.rate.is_some() || self.ramp_to.is_some();
        if !has_rate && self.stages.is_none() && !self.find_max {
            (self.rate, self.ramp_to) = (file.rate, file.ramp_to);
            (self.stages, self.find_max) = (file.stages, file.find_max);
            self.count = self.count.or(file.count);
            self.duration = self.duration.or(file.duration);
        } else if self.stages.is_none() {
            self.count = self.count.or(file.count.filter(|_| !self.find_max));
            self.duration = self.duration.or(file.duration);
        }

        if self.find_max {
            self.ceiling = self.ceiling.or(file.ceiling);
        }
        self.connections = self.connections.or(file.connections);
    }

    pub fn workload(&self) -> Result<Workload, Failure> {
        self.check().map_err(Failure::Usage)?;
        if self.find_max {
            return self.search().map(Workload::Search);
        }

        let schedule = match &self.stages {
            Some(stages) => Schedule::of_stages(stages.clone()),
            None => self.schedule()?,
        };
        Ok(Workload::Scheduled {
            schedule,
            connections: self.connections.unwrap_or(DEFAULT_CONNECTIONS),
        })
    }

    /// The parser cannot check these, since a scenario may give either side.
    pub fn check(&self) -> Result<(), String> {
        let ramp_to = ("--ramp-to", self.ramp_to.is_some());
        let count = ("--count", self.count.is_some());
        let rate = ("--rate", self.rate.is_some());
        let duration = ("--duration", self.duration.is_some());
        let stages = ("--stages", self.stages.is_some());

        let (kind, excluded) = match (self.find_max, &self.stages) {
            (true, _) => ("--find-max", vec![ramp_to, count, stages]),
            (_, Some(_)) => ("--stages", vec![ramp_to, count, rate, duration]),
            _ => ("", Vec::new()),
        };
        if let Some((flag, _)) = excluded.iter().find(|(_, is_given)| *is_given) {
            return Err(format!("{flag} cannot be used with {kind}"));
        }

        if self.ceiling.is_some() && !self.find_max {
            return Err("--ceiling needs --find-max".into());
        }
        if self.duration.is_some_and(|duration| duration.0.is_zero()) {
            return Err("--duration must be more than zero".into());
        }
        if !(1..=MAX_CONNECTIONS).contains(&self.connections.unwrap_or(1)) {
            return Err(format!("--connections is from 1 to {MAX_CONNECTIONS}"));
        }
        Ok(())
    }

    fn search(&self) -> Result<Search, Failure> {
        let step = self.duration.unwrap_or(DEFAULT_DURATION).0;
        if step < MIN_STEP {
            let shortest = HumanDuration(MIN_STEP);
            return Err(Failure::usage(format!(
                "a step of --find-max lasts at least {shortest}. Raise --duration."
            )));
        }

        let Rate(start) = self.rate.unwrap_or(DEFAULT_FIRST_STEP);
        let ceiling = self.ceiling.map(|Rate(ceiling)| ceiling);
        if start.min(ceiling.unwrap_or(start)) * step.as_secs_f64() < 1.0 {
            return Err(Failure::usage(
                "the first step would send nothing. Raise --rate, --ceiling or --duration.",
            ));
        }
        Ok(Search {
            start,
            ceiling,
            step,
            connections: self.connections,
        })
    }

    fn schedule(&self) -> Result<Schedule, Failure> {
        let needs_duration = self.count.is_none() || self.ramp_to.is_some();
        let duration = self.duration.or(needs_duration.then_some(DEFAULT_DURATION));

        let Rate(first) = self.rate.unwrap_or(Rate(0.0));
        let pace = match self.ramp_to.or(self.rate) {
            None => Pace::FlatOut,
            Some(Rate(last)) if first.max(last) >= MIN_RATE => Pace::Rate { first, last },
            Some(_) => {
                return Err(Failure::usage(format!(
                    "the rate must be at least {MIN_RATE}. For flat out, leave --rate out."
                )));
            }
        };
        Ok(Schedule {
            pace,
            duration: duration.map(|duration| duration.0),
            count: self.count,
        })
    }
}
