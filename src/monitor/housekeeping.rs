//! What runs on a schedule: archiving, purging, and showing this gateway in PSAPMSGDOMSTAT.

use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Monitor, MonitorError};
use crate::model::HumanDuration;

/// The longest sleep of a chore, so that a reloaded config applies at once.
const MAX_SLEEP: Duration = Duration::from_secs(1);
/// The longest wait for the first run, so that a gateway that is restarted often still archives.
const MAX_FIRST_WAIT: Duration = Duration::from_secs(60);
/// Who acts, in the record of a run that nobody asked for.
const SCHEDULE: &str = "schedule";

/// What one run of archiving did.
#[derive(Default, PartialEq, Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Archived {
    /// Moved to the archive, or deleted where the queue has archiving off.
    pub archived: usize,
    /// Deleted from the archive.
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
    /// Archives finished messages, and purges old archived ones and logged calls.
    pub async fn archive(&self, ages: Ages, by: &str) -> Result<Archived, MonitorError> {
        let store = self.needed_store()?;
        let snapshot = self.broker.snapshot();
        let settings = &snapshot.config.settings.archive;
        let now = Timestamp::now();

        let catalog = snapshot.config.catalog.clone();
        let keeps_archive = Arc::new(move |queue: &str| catalog.queue(queue).archive);
        let archive_age = ages.archive.unwrap_or(settings.after);
        let archived = store.archive(now - archive_age.0, keeps_archive).await;

        // On a full disk archiving fails, and it is purging that makes room.
        let purged = match ages.purge.or(settings.purge_after) {
            Some(age) => store.purge(now - age.0).await,
            None => Ok(0),
        };
        let calls_age = ages.calls.unwrap_or(settings.log_retention);
        let calls_purged = store.purge_calls(now - calls_age.0).await;

        let done = Archived {
            archived: archived?,
            purged: purged?,
            calls_purged: calls_purged?,
        };
        if done != Archived::default() || by != SCHEDULE {
            let detail = format!(
                "{} archived, {} purged, {} logged calls purged",
                done.archived, done.purged, done.calls_purged
            );
            let program = "APPMSGARCH".into();
            store
                .note_action(program, by.into(), "archive", detail)
                .await?;
        }
        Ok(done)
    }

    pub async fn archive_on_schedule(&self) {
        if self.broker.store().is_none() {
            return;
        }

        let mut waiting_since = Instant::now();
        let mut max_wait = MAX_FIRST_WAIT;
        loop {
            let every = self.broker.snapshot().config.settings.archive.every.0;
            tokio::time::sleep(every.min(MAX_SLEEP)).await;
            if waiting_since.elapsed() < every.min(max_wait) {
                continue;
            }

            waiting_since = Instant::now();
            max_wait = Duration::MAX;
            if let Err(error) = self.archive(Ages::default(), SCHEDULE).await {
                tracing::warn!("archiving failed, and will be tried again: {error}");
            }
        }
    }

    /// Keeps this gateway's row fresh, and the definition tables equal to its catalog.
    pub async fn stay_checked_in(&self, path: &str) {
        let Some(store) = self.broker.store() else {
            return;
        };

        let mut mirrored = self.broker.snapshot().config.catalog.clone();
        loop {
            let lease = self.broker.snapshot().config.settings.delivery.lease.0;
            tokio::time::sleep((lease / 3).min(MAX_SLEEP)).await;

            let catalog = self.broker.snapshot().config.catalog.clone();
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
