//! Which of the journal's requests an expectation is about, and how near the others came.

use std::sync::Arc;

use super::Expectation;
use crate::harness::Entry;
use crate::model::{MemoryBudget, Reason, Refusal};
use crate::stub::{Condition, State, When};

pub(super) const NOTHING_CAME: &str = "No request has arrived in this space. Check the sender's URL and port, and its /s/NAME prefix.";
const MAX_COMPARED: usize = 200;
const MAX_SHOWN: usize = 3;

/// The matcher of an expectation, and one for each step of its order.
pub(super) struct Matchers {
    pub own: Matcher,
    steps: Vec<Matcher>,
}

/// An operation, and conditions on its requests.
pub(super) struct Matcher {
    operation: Option<String>,
    condition: Condition,
    memory: MemoryBudget,
}

/// A journal entry, matched once however long the wait.
pub(super) struct Seen {
    pub number: u64,
    pub entry: Arc<Entry>,
    pub is_match: bool,
    pub matches_step: Vec<bool>,
    /// The limit that kept its body from being read, if one did.
    pub shortage: Option<Refusal>,
}

/// How far a request is from counting, and why.
struct Miss {
    distance: usize,
    reasons: Vec<String>,
}

impl Matchers {
    pub fn new(expected: &Expectation, memory: &MemoryBudget) -> Result<Self, String> {
        let matcher = |part| Matcher::new(part, expected, memory);
        Ok(Self {
            own: matcher(expected)?,
            steps: expected
                .order
                .iter()
                .map(matcher)
                .collect::<Result<_, _>>()?,
        })
    }

    pub fn examine(&self, number: u64, entry: Arc<Entry>) -> Seen {
        let mut shortage = None;
        let is_match = self.own.matches(&entry, &mut shortage);
        let matches_step = self
            .steps
            .iter()
            .map(|step| step.matches(&entry, &mut shortage))
            .collect();
        Seen {
            number,
            entry,
            is_match,
            matches_step,
            shortage,
        }
    }

    /// The requests that came nearest to the expectation or to one of its steps, refused ones
    /// included.
    pub fn describe_nearest(&self, seen: &[Seen], step: Option<usize>) -> String {
        if seen.is_empty() {
            return NOTHING_CAME.into();
        }

        let matcher = step.map_or(&self.own, |step| &self.steps[step]);
        let latest = seen.iter().rev().take(MAX_COMPARED);
        let mut misses: Vec<_> = latest
            .map(|seen| (seen, matcher.miss(&seen.entry)))
            .collect();
        misses.sort_by_key(|(seen, miss)| {
            (
                miss.distance == 0,
                miss.distance,
                seen.entry.refusal().is_none(),
            )
        });

        let mut text = format!("The nearest of {} requests:", seen.len());
        for (seen, Miss { reasons, .. }) in misses.iter().take(MAX_SHOWN) {
            let why = match step {
                _ if !reasons.is_empty() => &reasons.join("; "),
                Some(1..) => "it matches, but came too early",
                _ => "it matches",
            };
            text += &format!("\n  {}: {why}", seen.label());
        }
        text
    }
}

impl Matcher {
    /// A step of an order inherits the operation and the node.
    fn new(own: &Expectation, outer: &Expectation, memory: &MemoryBudget) -> Result<Self, String> {
        let own = own.clone();
        let when = When {
            node: own.node.or(outer.node.clone()),
            version: own.version,
            xpath: own.xpath,
            json: own.json,
            headers: own.headers,
            path: own.path,
            query: own.query,
            ..When::default()
        };

        Ok(Self {
            operation: own.operation.or(outer.operation.clone()),
            condition: Condition::new(&when)?,
            memory: memory.clone(),
        })
    }

    pub fn reads_body(&self) -> bool {
        self.condition.reads_body()
    }

    pub fn names(&self, entry: &Entry) -> bool {
        match &self.operation {
            Some(wanted) => entry.is_of(wanted),
            None => entry.name().is_some(),
        }
    }

    /// One segment that meets the conditions is enough.
    fn matches(&self, entry: &Entry, shortage: &mut Option<Refusal>) -> bool {
        if !self.names(entry) {
            return false;
        }

        for call in entry.calls(&self.memory) {
            if self
                .condition
                .failures(&call, &State::new())
                .next()
                .is_none()
            {
                return true;
            }
            if shortage.is_none() {
                *shortage = call.shortage().cloned();
            }
        }
        false
    }

    fn miss(&self, entry: &Entry) -> Miss {
        let mut reasons = Vec::new();
        if let Some(refusal) = entry.refusal() {
            reasons.push(format!(
                "it was refused as {}: {}",
                refusal.reason,
                refusal.full_explanation()
            ));
        }
        if entry.is_pending() {
            reasons.push("its handler has not answered yet".into());
        }

        let mut name_distance = 0;
        if let Some(wanted) = self.operation.as_ref().filter(|_| !self.names(entry)) {
            let name = entry.name().map_or("", |name| name.operation);
            name_distance = 1 + strsim::osa_distance(&name.to_lowercase(), &wanted.to_lowercase());
            reasons.push("it is another operation".into());
        } else if let Some(call) = entry.calls(&self.memory).next() {
            reasons.extend(self.condition.failures(&call, &State::new()));
        }

        // A wrong name weighs more than any few conditions.
        Miss {
            distance: name_distance * 4 + reasons.len(),
            reasons,
        }
    }
}

impl Seen {
    pub fn label(&self) -> String {
        let name = self
            .entry
            .name()
            .map_or("no operation".into(), |name| name.to_string());
        let node = self.entry.node().unwrap_or("no node");
        format!("request {} ({name} from {node})", self.number)
    }

    /// Its body could be read once there is memory again.
    pub fn lacked_memory(&self) -> bool {
        self.shortage
            .as_ref()
            .is_some_and(|refusal| refusal.reason == Reason::Busy)
    }
}
