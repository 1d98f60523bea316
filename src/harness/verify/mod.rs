//! Checks what arrived against what a test expects, waiting if it may.

mod expectation;
mod judge;
mod matcher;
mod status;

#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::Duration;

pub use expectation::Expectation;
use judge::{Evidence, VerifyFailure};
use matcher::{Matchers, NOTHING_CAME, Seen};
use serde::{Deserialize, Serialize};
use status::StatusWatch;
use tokio::time::{Instant, sleep_until};

use super::journal::{Evictions, Journal};
use super::{Harness, Space};
use crate::cpu_pool;
use crate::monitor::Monitor;

const POLL_INTERVAL: Duration = Duration::from_millis(10);
const MEMORY_POLL_INTERVAL: Duration = Duration::from_millis(100);

/// Whether an expectation holds.
#[derive(Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Verdict {
    pub ok: bool,
    /// How many accepted requests match.
    pub count: usize,
    /// Why it does not hold.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub explanation: Option<String>,
    pub warning: Option<String>,
}

/// Follows one space's journal, and matches each entry once.
struct Watch<'a> {
    journal: &'a Journal,
    space: &'a Arc<Space>,
    matchers: Arc<Matchers>,
    seen: Vec<Seen>,
    /// What the journal evicted before it was seen here.
    lost: Evictions,
}

impl Harness {
    /// The error is a mistake in the expectation itself.
    pub async fn verify(
        &self,
        space: &Arc<Space>,
        monitor: &Monitor,
        expected: Expectation,
    ) -> Result<Verdict, String> {
        let broker = monitor.broker();
        expected.check(broker.store().is_some())?;
        let mut watch = Watch::new(
            &self.journal,
            space,
            Matchers::new(&expected, broker.memory())?,
        );
        let mut status = expected
            .status
            .map(|wanted| StatusWatch::new(monitor, wanted));

        let deadline = Instant::now() + expected.wait();
        loop {
            let is_over = Instant::now() >= deadline;
            watch.catch_up().await;
            if !is_over && watch.forget_unread() {
                sleep_until(deadline.min(Instant::now() + MEMORY_POLL_INTERVAL)).await;
                continue;
            }

            let evidence = watch.evidence(&expected);
            let counted: Vec<_> = evidence.counted().collect();
            let mut result = evidence.judge();
            if let (Ok(()), Some(status)) = (&result, &mut status) {
                result = status.check_all(&counted).await;
            }

            let count = counted.len();
            match result {
                Ok(()) if is_over || !expected.awaits_silence() => return Ok(watch.held(count)),
                Err(failure) if is_over || !failure.may_change => {
                    return Ok(watch.failed(count, failure).await);
                }
                _ => sleep_until(deadline.min(Instant::now() + POLL_INTERVAL)).await,
            }
            space.touch();
        }
    }
}

impl<'a> Watch<'a> {
    fn new(journal: &'a Journal, space: &'a Arc<Space>, matchers: Matchers) -> Self {
        let (_, lost) = journal.read(space, u64::MAX);
        Self {
            journal,
            space,
            matchers: matchers.into(),
            seen: Vec::new(),
            lost,
        }
    }

    async fn catch_up(&mut self) {
        let last = self.seen.last().map_or(0, |seen| seen.number);
        let (fresh, evictions) = self.journal.read(self.space, last);
        // What was evicted after it was seen here is no loss.
        if self.lost.count > 0 || evictions.count > self.seen.len() as u64 {
            self.lost = evictions;
        }

        let bodies = fresh.iter().flat_map(|(_, entry)| &entry.bodies);
        let work = bodies.map(|body| body.size() + 500).sum();
        let matchers = self.matchers.clone();
        let examine = move || -> Vec<_> {
            fresh
                .into_iter()
                .map(|(number, entry)| matchers.examine(number, entry))
                .collect()
        };
        self.seen
            .extend(cpu_pool::run_if_large(work, examine).await);
    }

    /// Steps back to the first body that found no memory, if there is one, to read it again.
    fn forget_unread(&mut self) -> bool {
        let first = self.seen.iter().position(Seen::lacked_memory);
        self.seen.truncate(first.unwrap_or(self.seen.len()));
        first.is_some()
    }

    fn evidence<'e>(&'e self, expected: &'e Expectation) -> Evidence<'e> {
        Evidence {
            expected,
            matchers: &self.matchers,
            seen: &self.seen,
            lost: &self.lost,
        }
    }

    fn held(&self, count: usize) -> Verdict {
        let nothing_came = self.seen.is_empty() && self.lost.count == 0;
        Verdict {
            ok: true,
            count,
            explanation: None,
            warning: nothing_came.then(|| NOTHING_CAME.into()),
        }
    }

    async fn failed(self, count: usize, failure: VerifyFailure) -> Verdict {
        let Self { matchers, seen, .. } = self;
        let nearest = cpu_pool::run(move || matchers.describe_nearest(&seen, failure.step)).await;

        let explanation = format!("{}\n{nearest}", failure.problem);
        Verdict {
            ok: false,
            count,
            explanation: Some(explanation),
            warning: None,
        }
    }
}
