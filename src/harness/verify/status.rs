//! Whether the messages that arrived have reached a status in the store.

use std::collections::HashSet;

use super::judge::VerifyFailure;
use super::matcher::Seen;
use crate::model::{Status, TransactionId, list};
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
        let instance = monitor
            .item(seen.entry.message())
            .await
            .map_err(no_status)?;
        let message = monitor.message_of(&instance).await.map_err(no_status)?;

        let mut statuses: Vec<_> = message
            .contracts
            .iter()
            .map(|contract| contract.item.status)
            .collect();
        if statuses.is_empty() {
            statuses.push(message.instance.item.status);
        }
        let has_reached = match wanted {
            Status::Done => statuses.iter().all(|status| *status == wanted),
            _ => statuses.contains(&wanted),
        };
        if has_reached {
            return Ok(());
        }

        let findings = monitor
            .why(&message.instance.item, &message)
            .await
            .unwrap_or_default();
        let why: Vec<_> = findings
            .into_iter()
            .map(|finding| finding.explanation)
            .collect();
        let actual = list(statuses.iter().map(|status| status.label()));
        Err(format!(
            "Expected {label} to be {}, and it is {actual}. {}",
            wanted.label(),
            why.join(" ")
        ))
    }
}
