//! Whether the messages that arrived have reached a status in the store.

use std::collections::HashSet;

use super::judge::VerifyFailure;
use super::matcher::Seen;
use crate::model::{Status, TransactionId};
use crate::monitor::Monitor;

/// Remembers which messages have had the status, since they may move on while others catch up.
pub(super) struct StatusWatch<'a> {
    monitor: &'a Monitor,
    wanted: Status,
    reached: HashSet<TransactionId>,
}

impl<'a> StatusWatch<'a> {
    pub fn new(monitor: &'a Monitor, wanted: Status) -> Self {
        Self {
            monitor,
            wanted,
            reached: HashSet::new(),
        }
    }

    pub async fn check_all(&mut self, counted: &[&Seen]) -> Result<(), VerifyFailure> {
        for seen in counted {
            if !self.reached.contains(&seen.entry.message()) {
                self.check(seen).await.map_err(VerifyFailure::so_far)?;
                self.reached.insert(seen.entry.message());
            }
        }
        Ok(())
    }

    /// Done means all of a message's contracts. Any other status means one of them, or the
    /// instance.
    async fn check(&self, seen: &Seen) -> Result<(), String> {
        let Self {
            monitor, wanted, ..
        } = *self;
        let label = seen.label();
        let no_status = |error| {
            format!("{label} has no status, as only stored asynchronous messages do: {error}.")
        };
        let progress = monitor.progress(seen.entry.message()).await;
        let progress = progress.map_err(no_status)?;

        let has_reached = match wanted {
            Status::Done => progress.is_done(),
            _ => progress.statuses.contains(&wanted),
        };
        if has_reached {
            return Ok(());
        }

        let state = monitor.explain_progress(&progress).await;
        let wanted = wanted.label();
        Err(format!(
            "Expected {label} to be {wanted}, and it is {state}"
        ))
    }
}
