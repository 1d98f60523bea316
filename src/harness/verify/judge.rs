//! Whether the requests seen so far meet an expectation.

use std::collections::HashSet;

use super::Expectation;
use super::matcher::{Matchers, Seen};
use crate::harness::journal::Evictions;

/// Why an expectation does not hold.
pub(super) struct VerifyFailure {
    pub problem: String,
    /// Waiting could change it.
    pub may_change: bool,
    /// The index of the step of the order that it is about, if it is about one.
    pub step: Option<usize>,
}

/// What there is to judge an expectation by.
pub(super) struct Evidence<'a> {
    pub expected: &'a Expectation,
    pub matchers: &'a Matchers,
    pub seen: &'a [Seen],
    /// What the journal lost before it could be seen.
    pub lost: &'a Evictions,
}

impl VerifyFailure {
    pub fn so_far(problem: String) -> Self {
        Self {
            problem,
            may_change: true,
            step: None,
        }
    }

    fn for_good(problem: String) -> Self {
        Self {
            may_change: false,
            ..Self::so_far(problem)
        }
    }
}

impl Evidence<'_> {
    /// The accepted requests that match.
    pub fn counted(&self) -> impl Iterator<Item = &Seen> {
        self.seen
            .iter()
            .filter(|seen| seen.is_match && seen.entry.is_accepted())
    }

    pub fn judge(&self) -> Result<(), VerifyFailure> {
        if let Some(gap) = self.gap().filter(|_| self.needs_all()) {
            return Err(VerifyFailure::for_good(gap));
        }

        self.check_refusals()?;
        self.check_counts()?;
        self.check_pending()?;
        self.check_order()
    }

    /// One request that was missed could make it false.
    fn needs_all(&self) -> bool {
        self.expected.is_exact() || self.expected.status.is_some()
    }

    /// Why a request that matches may have been missed.
    fn gap(&self) -> Option<String> {
        for seen in self.seen {
            if let Some(shortage) = &seen.shortage {
                return Some(format!(
                    "The body of {} was not read. {}",
                    seen.label(),
                    shortage.explanation
                ));
            }
        }

        let matcher = &self.matchers.own;
        let is_clipped = |seen: &Seen| seen.entry.is_clipped && matcher.names(&seen.entry);
        let was_clipped = matcher.reads_body() && self.seen.iter().any(is_clipped);
        let was_evicted = self.lost.has_accepted(self.expected.operation.as_deref());
        (was_clipped || was_evicted).then(|| self.journal_is_full())
    }

    fn journal_is_full(&self) -> String {
        format!(
            "The journal is full (limits.journal): {} entries were evicted, or a body was too \
             large to keep, and this verify needs them. Raise the limit, or reset between tests.",
            self.lost.count
        )
    }

    fn too_few(&self, problem: String) -> VerifyFailure {
        VerifyFailure::so_far(match self.gap() {
            Some(gap) => format!("{problem} {gap}"),
            None => problem,
        })
    }

    fn check_refusals(&self) -> Result<(), VerifyFailure> {
        if !self.expected.no_refusals {
            return Ok(());
        }
        if self.lost.refused > 0 {
            return Err(VerifyFailure::for_good(self.journal_is_full()));
        }

        match self.seen.iter().find(|seen| seen.entry.refusal().is_some()) {
            None => Ok(()),
            Some(first) => Err(VerifyFailure::for_good(format!(
                "Expected no refusals, and {} was refused.",
                first.label()
            ))),
        }
    }

    fn check_counts(&self) -> Result<(), VerifyFailure> {
        let expected = self.expected;
        let requests = self.counted().count();
        let messages: HashSet<_> = self.counted().map(|seen| seen.entry.message()).collect();
        self.check_count(expected.count, requests, "accepted request")?;
        self.check_count(expected.messages, messages.len(), "different message")?;

        match &expected.operation {
            Some(operation) if requests == 0 && !expected.is_exact() => Err(self.too_few(format!(
                "Expected at least one accepted request of {operation} that matches, and found \
                 none."
            ))),
            _ => Ok(()),
        }
    }

    fn check_count(
        &self,
        wanted: Option<usize>,
        found: usize,
        noun: &str,
    ) -> Result<(), VerifyFailure> {
        let Some(wanted) = wanted.filter(|wanted| *wanted != found) else {
            return Ok(());
        };

        let plural = if wanted == 1 { "" } else { "s" };
        let subject = self
            .expected
            .operation
            .as_ref()
            .map(|name| format!(" of {name}"))
            .unwrap_or_default();
        let problem =
            format!("Expected exactly {wanted} {noun}{plural}{subject}, and found {found}.");
        Err(if found < wanted {
            self.too_few(problem)
        } else {
            VerifyFailure::for_good(problem)
        })
    }

    fn check_pending(&self) -> Result<(), VerifyFailure> {
        let matters =
            |seen: &Seen| self.expected.no_refusals || (self.needs_all() && seen.is_match);
        match self
            .seen
            .iter()
            .find(|seen| seen.entry.is_pending() && matters(seen))
        {
            None => Ok(()),
            Some(pending) => Err(VerifyFailure::so_far(format!(
                "{} is still with its handler, and may yet be accepted or refused.",
                pending.label()
            ))),
        }
    }

    fn check_order(&self) -> Result<(), VerifyFailure> {
        // Each step looks on from where the one before it matched.
        let mut accepted = self.seen.iter().filter(|seen| seen.entry.is_accepted());
        for (index, step) in self.expected.order.iter().enumerate() {
            if accepted.any(|seen| seen.matches_step[index]) {
                continue;
            }

            let name = step
                .operation
                .as_ref()
                .map(|name| format!(" ({name})"))
                .unwrap_or_default();
            let mut problem = format!(
                "No accepted request matches step {} of the order{name}",
                index + 1
            );
            if index > 0 {
                problem += &format!(" after one that matches step {index}");
            }
            return Err(VerifyFailure {
                step: Some(index),
                ..self.too_few(problem + ".")
            });
        }
        Ok(())
    }
}
