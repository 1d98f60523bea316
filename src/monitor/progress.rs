//! How far a stored message has come, and waiting for its delivery.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::{Monitor, MonitorError};
use crate::model::{Status, TransactionId, list};
use crate::store::Message;

const POLL_INTERVAL: Duration = Duration::from_millis(20);

/// A message as it is now.
pub struct Progress {
    /// Of its contracts, or while it has none of its instance.
    pub statuses: Vec<Status>,
    message: Message,
}

impl Progress {
    pub fn is_done(&self) -> bool {
        self.statuses.iter().all(|status| *status == Status::Done)
    }

    /// Whether it would take a person to get it to Done.
    fn has_failed(&self) -> bool {
        let has_failed = |status: &Status| status.is_blocked() || *status == Status::Cancelled;
        self.statuses.iter().any(has_failed)
    }
}

impl Monitor {
    pub async fn progress(&self, id: TransactionId) -> Result<Progress, MonitorError> {
        let message = self.message_of(&self.item(id).await?).await?;

        let contracts = message.contracts.iter();
        let mut statuses: Vec<_> = contracts.map(|contract| contract.item.status).collect();
        if statuses.is_empty() {
            statuses.push(message.instance.item.status);
        }
        Ok(Progress { statuses, message })
    }

    /// Its statuses and why it has them, to follow the words "it is".
    pub async fn explain_progress(&self, progress: &Progress) -> String {
        let Progress { statuses, message } = progress;
        let findings = self.why(&message.instance.item, message).await;
        let findings = findings.unwrap_or_default().into_iter();
        let why: Vec<_> = findings.map(|finding| finding.explanation).collect();

        let labels = list(statuses.iter().map(|status| status.label()));
        format!("{labels}. {}", why.join(" "))
    }

    /// Waits until all are Done, or one cannot be. Returns why the first that is not Done is not.
    pub async fn wait_for_delivery(
        &self,
        ids: &[TransactionId],
        within: Duration,
    ) -> Result<Option<String>, MonitorError> {
        let deadline = Instant::now() + within;
        for id in ids {
            loop {
                let progress = self.progress(*id).await?;
                if progress.is_done() {
                    break;
                }
                if progress.has_failed() || Instant::now() >= deadline {
                    let state = self.explain_progress(&progress).await;
                    return Ok(Some(format!("The message {id} is {state}")));
                }
                sleep(POLL_INTERVAL).await;
            }
        }
        Ok(None)
    }
}
