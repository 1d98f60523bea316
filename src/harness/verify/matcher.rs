//! Which of the journal's requests an expectation is about, and how near the others came.

use std::sync::Arc;

use super::Expectation;
use crate::harness::Entry;
use crate::model::{MemoryBudget, Refusal};
use crate::stub::{Condition, State, When};

const NEAREST_SHOWN: usize = 3;

pub(super) struct Matcher {
    operation: Option<String>,
    condition: Condition,
    memory: MemoryBudget,
}

/// A journal entry, matched once however long the wait.
pub(super) struct Seen {
    pub number: u64,
    pub entry: Arc<Entry>,
    /// For the expectation itself, and then for each step of its order.
    pub matches: Vec<bool>,
    /// The limit that kept its body from being read, if one did.
    pub shortage: Option<Refusal>,
}

impl Seen {
    pub fn new(number: u64, entry: Arc<Entry>, matchers: &[Matcher]) -> Self {
        let mut shortage = None;
        let mut fits = |matcher: &Matcher| {
            matcher.names(&entry)
                && entry.calls(&matcher.memory).any(|call| {
                    let holds = matcher
                        .condition
                        .failures(&call, &State::new())
                        .next()
                        .is_none();
                    shortage = shortage.take().or(call.shortage().cloned());
                    holds
                })
        };
        let matches = matchers.iter().map(&mut fits).collect();
        Self {
            number,
            entry,
            matches,
            shortage,
        }
    }

    pub fn label(&self) -> String {
        let (operation, version) = self.entry.operation();
        let version = version
            .map(|version| format!(".{version}"))
            .unwrap_or_default();
        format!(
            "request {} ({}{version} from {})",
            self.number,
            operation.unwrap_or("no operation"),
            self.entry.node().unwrap_or("no node")
        )
    }
}

impl Matcher {
    /// A step of an order inherits the operation and the node.
    pub fn new(
        own: &Expectation,
        outer: &Expectation,
        memory: &MemoryBudget,
    ) -> Result<Self, String> {
        let Expectation {
            operation,
            node,
            version,
            xpath,
            json,
            headers,
            path,
            query,
            ..
        } = own.clone();
        let when = When {
            node: node.or(outer.node.clone()),
            version,
            xpath,
            json,
            headers,
            path,
            query,
            ..When::default()
        };
        Ok(Self {
            operation: operation.or(outer.operation.clone()),
            condition: Condition::new(&when)?,
            memory: memory.clone(),
        })
    }

    pub fn reads_body(&self) -> bool {
        self.condition.reads_body()
    }

    pub fn names(&self, entry: &Entry) -> bool {
        self.operation
            .as_ref()
            .map_or(entry.operation().0.is_some(), |wanted| entry.is_of(wanted))
    }

    /// How far an entry is from counting, and why, in words.
    fn distance(&self, entry: &Entry) -> (usize, Vec<String>) {
        let mut reasons: Vec<_> = entry
            .refusal()
            .iter()
            .map(|refusal| {
                format!(
                    "it was refused as {}: {}",
                    refusal.reason,
                    refusal.full_explanation()
                )
            })
            .collect();
        reasons.extend(
            entry
                .ending
                .get()
                .is_none()
                .then(|| "its handler has not answered yet".into()),
        );
        let name = entry.operation().0.unwrap_or_default().to_lowercase();
        let apart = self
            .operation
            .as_ref()
            .filter(|_| !self.names(entry))
            .map(|wanted| 1 + strsim::osa_distance(&name, &wanted.to_lowercase()));
        match apart {
            Some(_) => reasons.push("it is another operation".into()),
            None => reasons.extend(entry.calls(&self.memory).take(1).flat_map(|call| {
                self.condition
                    .failures(&call, &State::new())
                    .collect::<Vec<_>>()
            })),
        }
        (apart.unwrap_or(0) * 4 + reasons.len(), reasons)
    }

    /// The requests that came nearest, refused ones included. `if_matching` is said of one that does match.
    pub fn describe(&self, seen: &[Seen], if_matching: &str) -> String {
        let mut nearest: Vec<_> = seen
            .iter()
            .rev()
            .take(200)
            .map(|seen| (self.distance(&seen.entry), seen))
            .collect();
        nearest.sort_by_key(|((distance, _), seen)| {
            (*distance == 0, *distance, seen.entry.refusal().is_none())
        });
        let line = |((_, reasons), seen): &((usize, Vec<String>), &Seen)| {
            format!(
                "\n  {}: {}",
                seen.label(),
                if reasons.is_empty() {
                    if_matching.into()
                } else {
                    reasons.join("; ")
                }
            )
        };
        match nearest
            .iter()
            .take(NEAREST_SHOWN)
            .map(line)
            .collect::<String>()
        {
            lines if lines.is_empty() => NOTHING_CAME.into(),
            lines => format!("The nearest of {} requests:{lines}", seen.len()),
        }
    }
}

pub(super) const NOTHING_CAME: &str = "No request has arrived in this space. Check the sender's URL and port, and its /s/NAME prefix.";
