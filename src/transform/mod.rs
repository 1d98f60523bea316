//! What a routing does to a message: its conditions, its split, its steps and its request.
//!
//! A config's [`RuleBook`] holds the [`Rules`] of each routing that has any. They are applied to a
//! message within a [`Job`], which carries the limits. Nothing here knows a store or a target.

mod children;
mod filter;
mod job;
mod program;
mod request;
mod screening;
mod split;
mod step;
mod stylesheet;

use std::sync::Arc;

use children::Children;
pub use filter::Filter;
pub use job::{Heading, Job, TransformLimits};
pub use program::Program;
pub use request::{RequestOverrides, RequestSpec, RequestTemplate};
pub use screening::{Screening, TurnedAway};
pub use split::{Pieces, Split};
pub use step::{Outcome, Step, Steps};
pub use stylesheet::{Stylesheet, XSLTPROC};

use crate::model::{MemoryBudget, Routing, RulesId};

/// What one routing does to its messages, in the order in which it does so.
#[derive(Default)]
pub struct Rules {
    pub filter: Option<Filter>,
    pub split: Option<Split>,
    pub steps: Steps,
    pub request: Option<RequestTemplate>,
    pub response_steps: Steps,
}

/// The rules of all the routings of one config, and the programs that run for them.
pub struct RuleBook {
    rules: Vec<Arc<Rules>>,
    limits: TransformLimits,
    children: Arc<Children>,
}

impl Rules {
    /// Whether a body can be sent in another form, or to another place, than it came for.
    pub fn changes_requests(&self) -> bool {
        self.split.is_some() || !self.steps.is_empty() || self.request.is_some()
    }

    /// Whether it starts with a step that can make XML of other text.
    pub fn converts_text(&self) -> bool {
        self.split.is_none() && self.steps.take_any_text()
    }
}

impl RuleBook {
    pub fn new(limits: TransformLimits) -> Self {
        Self {
            rules: Vec::new(),
            children: Children::new(limits.processes).into(),
            limits,
        }
    }

    pub fn add(&mut self, rules: Rules) -> RulesId {
        self.rules.push(rules.into());
        RulesId(self.rules.len() - 1)
    }

    pub fn is_empty(&self) -> bool {
        self.rules.is_empty()
    }

    /// `routing` must be of the same config.
    pub fn of(&self, routing: &Routing) -> Option<&Arc<Rules>> {
        self.rules.get(routing.rules?.0)
    }

    /// The programs that steps need, and that are not installed.
    pub fn missing_programs(&self) -> impl Iterator<Item = &Program> {
        self.rules
            .iter()
            .flat_map(|rules| {
                rules
                    .steps
                    .programs()
                    .chain(rules.response_steps.programs())
            })
            .filter(|program| program.locate().is_err())
    }

    pub fn has_processes_running(&self) -> bool {
        self.children.free_slots() < self.limits.processes
    }

    /// Starts the work on one message, whose bodies are charged to `memory`.
    pub fn job(&self, heading: Heading, memory: &MemoryBudget) -> Job {
        Job {
            heading: heading.into(),
            memory: memory.clone(),
            limits: self.limits,
            children: self.children.clone(),
        }
    }
}
