use super::{Monitor, MonitorError};
use crate::store::TargetId;

/// Whether a node answered, and what to say about it.
pub struct PingResult {
    pub ok: bool,
    pub explanation: String,
}

impl Monitor {
    /// A node that answers is sent its waiting messages at once.
    pub async fn ping(&self, name: &str) -> Result<PingResult, MonitorError> {
        let snapshot = self.broker.snapshot();
        let catalog = &snapshot.config.catalog;
        let Some(node) = catalog.node(name) else {
            let near = catalog.nearest_node(name).unwrap_or_default();
            return Err(MonitorError::NotFound(format!(
                "there is no node {name}. {near}"
            )));
        };

        Ok(match snapshot.targets.ping(node).await {
            Ok(explanation) => {
                self.dispatcher.retry_now(TargetId::Node(name.into()));
                PingResult {
                    ok: true,
                    explanation,
                }
            }
            Err(refusal) => PingResult {
                ok: false,
                explanation: refusal.full_explanation(),
            },
        })
    }
}
