//! What runs on a schedule: archiving, purging, and showing this gateway in PSAPMSGDOMSTAT.

use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde::Serialize;

use super::{Monitor, MonitorError};
use crate::model::HumanDuration;

/// So that a reloaded schedule applies at once.
const SCHEDULE_CHECK: Duration = Duration::from_secs(1);
/// The longest wait for the first run, so that a gateway that is restarted often still archives.
const FIRST_RUN: Duration = Duration::from_secs(60);
const SCHEDULE: &str = "schedule";

#[derive(Default, PartialEq, Serialize)]
pub struct Archived {
    /// Moved to the archive, or deleted where the queue has archiving off.
    pub archived: usize,
    pub purged: usize,
    pub calls_purged: usize,
}

/// Ages that take the place of the config's.
#[derive(Clone, Copy, Default)]
pub struct Ages {
    pub archive: Option<HumanDuration>,
    pub purge: Option<HumanDuration>,
    pub calls: Option<HumanDuration>,
}

impl Monitor {
    pub async fn archive(&self, ages: Ages, by: &str) -> Result<Archived, MonitorError> {
        let (store, setup, now) = (
            self.needed_store()?,
            self.broker.snapshot(),
            Timestamp::now(),
        );
        let (settings, catalog) = (&setup.config.settings.archive, setup.config.catalog.clone());
        let archived = store
            .archive(
                now - ages.archive.unwrap_or(settings.after).0,
                Arc::new(move |queue| catalog.queue(queue).archive),
            )
            .await?;
        let purged = match ages.purge.or(settings.purge_after) {
            Some(age) => store.purge(now - age.0).await?,
            None => 0,
        };
        let calls_purged = store
            .purge_calls(now - ages.calls.unwrap_or(settings.log_retention).0)
            .await?;
        let done = Archived {
            archived,
            purged,
            calls_purged,
        };
        if done != Archived::default() || by != SCHEDULE {
            let detail =
                format!("{archived} archived, {purged} purged, {calls_purged} logged calls purged");
            store
                .note_action("APPMSGARCH".into(), by.into(), "archive", detail)
                .await?;
        }
        Ok(done)
    }

    pub async fn archive_on_schedule(&self) {
        let (started, mut last) = (Instant::now(), None::<Instant>);
        while self.broker.store().is_some() {
            let every = self.broker.snapshot().config.settings.archive.every.0;
            tokio::time::sleep(every.min(SCHEDULE_CHECK)).await;
            if last.map_or(started.elapsed() >= every.min(FIRST_RUN), |last| {
                last.elapsed() >= every
            }) {
                last = Some(Instant::now());
                if let Err(error) = self.archive(Ages::default(), SCHEDULE).await {
                    tracing::warn!("archiving failed, and will be tried again: {error}");
                }
            }
        }
    }

    /// Keeps this gateway's row fresh, and the definition tables equal to its catalog after a reload.
    pub async fn stay_checked_in(&self, path: &str) {
        let Some(store) = self.broker.store() else {
            return;
        };
        let mut mirrored = self.broker.snapshot().config.catalog.clone();
        loop {
            let lease = self.broker.snapshot().config.settings.delivery.lease.0;
            tokio::time::sleep((lease / 3).min(Duration::from_secs(1))).await;
            let catalog = self.broker.snapshot().config.catalog.clone();
            if !Arc::ptr_eq(&catalog, &mirrored) && store.mirror(catalog.clone()).await.is_ok() {
                mirrored = catalog;
            }
            // Alone, it writes only to learn whether a failed store is back. The store logs its own trouble.
            if store.is_shared() || store.last_error().is_some() {
                let _ = store.check_in(path.into(), lease).await;
            }
        }
    }
}
