//! Cancelling what a test has left undelivered, so that the next test's subscriber does not get it.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::actions::{BATCH_ITEMS, allows};
use super::{Monitor, MonitorError};
use crate::model::Action;

/// For deliveries that are under way, and may come back for a retry.
const MAX_WAIT: Duration = Duration::from_secs(2);
const POLL_INTERVAL: Duration = Duration::from_millis(20);

impl Monitor {
    /// Leaves the empty scope alone, because real traffic runs there.
    pub async fn cancel_scope(&self, scope: &str, by: &str) -> Result<(), MonitorError> {
        let Some(store) = self.readable_store().filter(|_| !scope.is_empty()) else {
            return Ok(());
        };

        let deadline = Instant::now() + MAX_WAIT;
        loop {
            let mut items = store.unfinished_in(scope, BATCH_ITEMS).await?;
            let is_any_left = !items.is_empty();
            items.retain(|item| allows(item.status, Action::Cancel));

            if !items.is_empty() {
                let ids: Vec<_> = items.iter().map(|item| item.id).collect();
                self.act(&ids, Action::Cancel, by.into()).await?;
                // The next test should not wait out an outage that this one met.
                for item in &items {
                    self.dispatcher.retry_now(item.target_id());
                }
            } else if is_any_left && Instant::now() < deadline {
                sleep(POLL_INTERVAL).await;
            } else {
                return Ok(());
            }
        }
    }
}
