//! Seeing whether a node answers.

use serde::{Deserialize, Serialize};

use super::{Monitor, MonitorError};
use crate::store::TargetId;

/// Whether a node answered, and what to say about it.
#[derive(Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Pinged {
    pub ok: bool,
    pub explanation: String,
}

impl Monitor {
    /// A node that answers is sent its waiting messages at once.
    pub async fn ping(&self, name: &str) -> Result<Pinged, MonitorError> {
        let snapshot = self.broker.snapshot();
        let catalog = &snapshot.config.catalog;
        let Some(node) = catalog.node(name) else {
            let near = catalog.nearest_node(name).unwrap_or_default();
            let message = format!("there is no node {name}. {near}");
            return Err(MonitorError::NotFound(message));
        };

        let result = snapshot.targets.ping(node).await;
        if result.is_ok() {
            // The store logs its own trouble, which is not the node's.
            if let Some(store) = self.readable_store() {
                let _ = store.note_node_up(name.into()).await;
            }
            self.dispatcher.retry_now(TargetId::Node(name.into()));
        }
        Ok(Pinged {
            ok: result.is_ok(),
            explanation: result.unwrap_or_else(|refusal| refusal.full_explanation()),
        })
    }
}
