//! Shows this gateway in PSAPMSGDOMSTAT, and its catalog in the definition tables.

use std::sync::Arc;
use std::time::Duration;

use super::Monitor;

/// So that a reloaded config shows at once.
const MAX_SLEEP: Duration = Duration::from_secs(1);

impl Monitor {
    /// Keeps this gateway's row fresh, and the definition tables equal to its catalog.
    pub async fn stay_checked_in(&self, path: &str) {
        let Some(store) = self.broker.store() else {
            return;
        };

        let mut mirrored = self.broker.catalog();
        loop {
            let lease = self.broker.snapshot().config.settings.delivery.lease.0;
            tokio::time::sleep((lease / 3).min(MAX_SLEEP)).await;

            let catalog = self.broker.catalog();
            let is_reloaded = !Arc::ptr_eq(&catalog, &mirrored);
            if is_reloaded && store.mirror(catalog.clone()).await.is_ok() {
                mirrored = catalog;
            }

            // Alone on its store, a gateway writes only to learn whether a failed store is back.
            // The store logs its own trouble.
            if store.is_shared() || store.last_error().is_some() {
                let _ = store.check_in(path.into(), lease).await;
            }
        }
    }
}
