//! Resubmitting, cancelling, holding and releasing items by their ids.

use serde::{Deserialize, Serialize};

use super::{Monitor, MonitorError};
use crate::model::{Action, Kind, Status, TransactionId, list};
use crate::store::{Change, Item};

/// How many items one commit changes.
pub(super) const BATCH_ITEMS: usize = 250;

/// What became of an action.
#[derive(Default, Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Acted {
    /// How many items were changed.
    pub count: usize,
    /// By filter, only the first 1000.
    pub changed: Vec<Changed>,
    pub refused: Vec<Refused>,
    /// By filter: the items that match, but were left because of their status.
    #[serde(default)]
    pub skipped: Vec<Skipped>,
}

/// An item, and the status that the action gave it.
#[derive(Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Changed {
    pub id: TransactionId,
    pub status: Status,
}

/// An item that should have been changed, and why it was not.
#[derive(Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Refused {
    pub id: TransactionId,
    pub explanation: String,
}

/// The items of one status that an action left alone.
#[derive(Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Skipped {
    pub status: Status,
    /// Counting stops at 1000.
    pub count: usize,
    pub explanation: String,
}

impl Acted {
    pub(super) fn refuse(&mut self, id: TransactionId, explanation: String) {
        self.refused.push(Refused { id, explanation });
    }
}

impl Monitor {
    /// Acts on each id by itself: one that is refused does not stop the others.
    pub async fn act(&self, ids: &[TransactionId], change: Change) -> Result<Acted, MonitorError> {
        let mut acted = Acted::default();
        for batch in ids.chunks(BATCH_ITEMS) {
            let items = self.live_items(batch, &mut acted).await?;
            for item in self.apply(items, &change, &mut acted).await? {
                acted.refuse(item.id, self.why_not(&item, change.action).await);
            }
        }
        Ok(acted)
    }

    /// Changes items in one commit. Returns those that did not allow it, with their status now.
    pub(super) async fn apply(
        &self,
        items: Vec<Item>,
        change: &Change,
        acted: &mut Acted,
    ) -> Result<Vec<Item>, MonitorError> {
        if items.is_empty() {
            return Ok(items);
        }
        let store = self.needed_store()?;
        let results = store.change(items.clone(), change.clone()).await?;

        let mut unchanged = Vec::new();
        for (item, result) in items.into_iter().zip(results) {
            match result {
                Ok(status) => {
                    let id = item.id;
                    acted.count += 1;
                    acted.changed.push(Changed { id, status });
                }
                Err(status) => unchanged.push(Item { status, ..item }),
            }
        }
        Ok(unchanged)
    }

    /// Looks the ids up, and refuses those that are unknown or archived.
    async fn live_items(
        &self,
        ids: &[TransactionId],
        acted: &mut Acted,
    ) -> Result<Vec<Item>, MonitorError> {
        let mut items = Vec::new();
        for &id in ids {
            match self.item(id).await {
                Ok(item) if item.archived => {
                    acted.refuse(id, format!("{id} is archived, and stays as it is"));
                }
                Ok(item) => items.push(item),
                Err(MonitorError::NotFound(explanation)) => acted.refuse(id, explanation),
                Err(error) => return Err(error),
            }
        }
        Ok(items)
    }

    async fn why_not(&self, item: &Item, action: Action) -> String {
        let status = item.status.label();
        let mut explanation = format!("{} is {status}, and {}", item.id, scope_of(action));

        if item.kind == Kind::Instance
            && let Ok(message) = self.message_of(item).await
        {
            let contracts = message.contracts.iter().map(|history| &history.item);
            let meant = contracts
                .filter(|contract| allows(contract.status, action))
                .map(|contract| format!("{} ({})", contract.id, contract.target));
            let meant = list(meant);
            if !meant.is_empty() {
                explanation += &format!(". It is an instance: you may mean its contract {meant}");
            }
        }
        explanation
    }
}

pub(super) fn allows(status: Status, action: Action) -> bool {
    status.after(action).is_some()
}

/// Such as "hold applies only to New, Retry".
pub(super) fn scope_of(action: Action) -> String {
    let statuses = Status::ALL.iter().filter(|status| allows(**status, action));
    let labels = list(statuses.map(|status| status.label()));
    format!("{action} applies only to {labels}")
}
