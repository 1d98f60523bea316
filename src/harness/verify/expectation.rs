//! What a test expects, and whether the requests seen so far meet it.

use std::time::Duration;

use indexmap::{IndexMap, IndexSet};
use serde::Deserialize;

use super::matcher::{Matcher, Seen};
use crate::harness::journal::Evictions;
use crate::model::{HumanDuration, Status};

const LONGEST_WAIT: Duration = Duration::from_secs(600);

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Expectation {
    pub operation: Option<String>,
    pub(super) node: Option<String>,
    pub(super) version: Option<String>,
    pub(super) xpath: Option<String>,
    pub(super) json: IndexMap<String, serde_json::Value>,
    pub(super) headers: IndexMap<String, String>,
    pub(super) path: IndexMap<String, String>,
    pub(super) query: IndexMap<String, String>,
    /// Exactly this many requests. By default at least one.
    pub(super) count: Option<usize>,
    /// Exactly this many different messages: a repeat with the same ExternalMessageID is the same one.
    pub(super) messages: Option<usize>,
    /// Every matching message has reached this status.
    pub(super) status: Option<Status>,
    /// Requests that match these came in this order, whatever came between.
    pub(super) order: Vec<Expectation>,
    pub(super) no_refusals: bool,
    pub(super) within: Option<HumanDuration>,
}

/// Why an expectation does not hold.
pub(super) struct VerifyFailure {
    pub problem: String,
    /// Waiting could change it.
    pub may_change: bool,
    /// The step of the order that it is about, or else 0.
    pub step: usize,
}

impl VerifyFailure {
    pub fn so_far(problem: String) -> Self {
        Self {
            problem,
            may_change: true,
            step: 0,
        }
    }

    fn for_good(problem: String) -> Self {
        Self {
            may_change: false,
            ..Self::so_far(problem)
        }
    }
}

impl Expectation {
    pub(super) fn check(&self, wait: Duration, lacks_store: bool) -> Result<(), String> {
        let only_matches = |step: &Self| {
            step.count.or(step.messages).is_none()
                && step.status.is_none()
                && step.within.is_none()
                && step.order.is_empty()
                && !step.no_refusals
        };
        let problem = match () {
            () if self.operation.is_none() && self.order.is_empty() && !self.no_refusals => {
                "say what to verify: operation, order or no_refusals"
            }
            () if !self.order.iter().all(only_matches) => {
                "a step of order takes only operation, node, version, xpath, json, headers, path and query"
            }
            () if wait > LONGEST_WAIT => "within is at most 10 minutes",
            () if lacks_store => "status needs a store, and this gateway runs with --store none",
            () => return Ok(()),
        };
        Err(problem.into())
    }

    pub(super) fn wants_requests(&self) -> bool {
        self.operation.is_some() || !self.order.is_empty() || self.count.or(self.messages).is_some()
    }

    pub(super) fn judge(
        &self,
        counted: &[&Seen],
        seen: &[Seen],
        matcher: &Matcher,
        lost: &Evictions,
    ) -> Result<(), VerifyFailure> {
        let subject = self
            .operation
            .as_ref()
            .map(|operation| format!(" of {operation}"))
            .unwrap_or_default();
        let is_lost = |name: &String| {
            self.operation
                .as_ref()
                .is_none_or(|wanted| wanted == name || wanted.starts_with(&format!("{name}.")))
        };
        let was_clipped = matcher.reads_body()
            && seen
                .iter()
                .any(|seen| seen.entry.is_clipped && matcher.names(&seen.entry));
        let unread = seen.iter().find_map(|seen| {
            Some(format!(
                "The body of {} was not read. {}",
                seen.label(),
                seen.shortage.as_ref()?.explanation
            ))
        });
        let has_gaps = lost.operations.iter().any(is_lost) || was_clipped || unread.is_some();
        let gaps = unread.unwrap_or(format!(
            "The journal is full (limits.journal): {} entries were evicted, or a body was too large to keep, and this verify needs them. Raise the limit, or reset between tests.",
            lost.count));
        let needs_all = self.count.or(self.messages).is_some() || self.status.is_some();
        if (has_gaps && needs_all) || (self.no_refusals && lost.refused > 0) {
            return Err(VerifyFailure::for_good(gaps));
        }
        let too_few = |problem: String| {
            VerifyFailure::so_far(if has_gaps {
                format!("{problem} {gaps}")
            } else {
                problem
            })
        };
        if let Some(first) = seen
            .iter()
            .find(|seen| self.no_refusals && seen.entry.refusal().is_some())
        {
            return Err(VerifyFailure::for_good(format!(
                "Expected no refusals, and {} was refused.",
                first.label()
            )));
        }
        let messages = counted
            .iter()
            .map(|seen| seen.entry.message())
            .collect::<IndexSet<_>>()
            .len();
        for (wanted, found, noun) in [
            (self.count, counted.len(), "accepted request"),
            (self.messages, messages, "different message"),
        ] {
            let problem = |wanted| {
                format!(
                    "Expected exactly {wanted} {noun}{}{subject}, and found {found}.",
                    if wanted == 1 { "" } else { "s" }
                )
            };
            match wanted {
                Some(wanted) if found < wanted => return Err(too_few(problem(wanted))),
                Some(wanted) if found > wanted => {
                    return Err(VerifyFailure::for_good(problem(wanted)));
                }
                _ => {}
            }
        }
        if self.operation.is_some() && self.count.or(self.messages).is_none() && counted.is_empty()
        {
            return Err(too_few(format!(
                "Expected at least one accepted request{subject} that matches, and found none."
            )));
        }
        if let Some(open) = seen.iter().find(|seen| {
            (self.no_refusals || (needs_all && seen.matches[0]))
                && seen.entry.ending.get().is_none()
        }) {
            return Err(VerifyFailure::so_far(format!(
                "{} is still with its handler, and may yet be accepted or refused.",
                open.label()
            )));
        }
        let mut accepted = seen.iter().filter(|seen| seen.entry.is_accepted());
        let Some(step) =
            (1..=self.order.len()).find(|step| !accepted.any(|seen| seen.matches[*step]))
        else {
            return Ok(());
        };
        let name = self.order[step - 1]
            .operation
            .as_ref()
            .map(|name| format!(" ({name})"))
            .unwrap_or_default();
        let earlier = if step > 1 {
            format!(" after one that matches step {}", step - 1)
        } else {
            String::new()
        };
        Err(VerifyFailure {
            step,
            ..too_few(format!(
                "No accepted request matches step {step} of the order{name}{earlier}."
            ))
        })
    }

    /// The operations and the nodes that it names.
    pub fn names(&self) -> impl Iterator<Item = (Option<&str>, Option<&str>)> {
        self.order
            .iter()
            .chain([self])
            .map(|part| (part.operation.as_deref(), part.node.as_deref()))
    }
}
