//! The config in force.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::config::Config;
use crate::model::{MemoryBudget, Reason, Refusal};
use crate::target::{HttpClients, LocalTargets, Targets};

/// One config, with what is built from it. A request keeps the one that it began with.
pub struct ConfigSnapshot {
    pub config: Config,
    pub targets: Targets,
    /// One permit for each of `limits.handlers`, if that is set.
    handlers: Option<Arc<Semaphore>>,
}

impl ConfigSnapshot {
    pub(super) async fn new(
        config: Config,
        memory: &MemoryBudget,
        local_targets: LocalTargets,
    ) -> Self {
        let limits = &config.settings.limits;
        let timeout = config.settings.delivery.timeout.0;
        let clients = HttpClients::new(timeout, limits.for_bodies(), memory.clone()).await;
        let handlers = limits
            .handlers
            .map(|count| Semaphore::new(count.min(Semaphore::MAX_PERMITS)).into());

        Self {
            targets: Targets::new(config.catalog.clone(), clients, local_targets),
            handlers,
            config,
        }
    }

    /// Waits for one of the handlers that synchronous calls share.
    pub(super) async fn free_handler(&self) -> Result<Option<OwnedSemaphorePermit>, Refusal> {
        let Some(handlers) = self.handlers.clone() else {
            return Ok(None);
        };

        let limits = &self.config.settings.limits;
        let wait = limits.handler_wait;
        if let Ok(permit) = tokio::time::timeout(wait.0, handlers.acquire_owned()).await {
            return Ok(permit.ok());
        }

        let count = limits.handlers.unwrap_or_default();
        let explanation = format!(
            "All {count} handlers (limits.handlers) stayed busy for {wait}. Send again later."
        );
        Err(Refusal::new(Reason::Busy, explanation))
    }
}
