//! Archiving and purging, on a schedule or when somebody asks.

use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Monitor, MonitorError};
use crate::model::HumanDuration;
use crate::store::Removed;

/// So that a reloaded config applies at once.
const MAX_SLEEP: Duration = Duration::from_secs(1);
/// The longest wait for the first run, so that a gateway that is restarted often still archives.
const MAX_FIRST_WAIT: Duration = Duration::from_secs(60);

/// What one run of archiving did, or in a dry run would.
#[derive(Default, PartialEq, Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Archived {
    /// Moved to the archive, or deleted where the queue has archiving off.
    pub archived: usize,
    /// How many of `archived` were deleted so.
    #[serde(default)]
    pub deleted: usize,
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
    /// The time from which the ages are counted back. By default now.
    pub as_of: Option<Timestamp>,
}

/// What was created before these times goes.
struct Deadlines {
    archive: Timestamp,
    purge: Option<Timestamp>,
    calls: Timestamp,
}

impl Monitor {
    /// Archives finished messages, and purges old archived ones and logged calls.
    pub async fn archive(&self, ages: Ages, by: &str) -> Result<Archived, MonitorError> {
        let done = self.sweep(ages).await?;
        self.record_archiving(&done, by).await?;
        Ok(done)
    }

    /// A run that nobody asked for is recorded only if it did something.
    async fn archive_unasked(&self) -> Result<(), MonitorError> {
        let done = self.sweep(Ages::default()).await?;
        if done != Archived::default() {
            self.record_archiving(&done, "schedule").await?;
        }
        Ok(())
    }

    async fn sweep(&self, ages: Ages) -> Result<Archived, MonitorError> {
        let store = self.needed_store()?;
        let deadlines = self.deadlines(ages);

        let catalog = self.broker.catalog();
        let keeps_archive = Arc::new(move |queue: &str| catalog.queue(queue).archive);
        let removed = store.archive(deadlines.archive, keeps_archive).await;

        // On a full disk archiving fails, and it is purging that makes room.
        let purged = match deadlines.purge {
            Some(deadline) => store.purge(deadline).await,
            None => Ok(0),
        };
        let calls_purged = store.purge_calls(deadlines.calls).await;

        let Removed {
            to_archive,
            deleted,
        } = removed?;
        Ok(Archived {
            archived: to_archive + deleted,
            deleted,
            purged: purged?,
            calls_purged: calls_purged?,
        })
    }

    async fn record_archiving(&self, done: &Archived, by: &str) -> Result<(), MonitorError> {
        let detail = format!(
            "{} archived, {} deleted, {} purged, {} logged calls purged",
            done.archived - done.deleted,
            done.deleted,
            done.purged,
            done.calls_purged
        );

        let store = self.needed_store()?;
        Ok(store
            .note_action("APPMSGARCH".into(), by.into(), "archive", detail)
            .await?)
    }

    /// What [`Self::archive`] would do.
    pub async fn plan_archive(&self, ages: Ages) -> Result<Archived, MonitorError> {
        let store = self.needed_store()?;
        let deadlines = self.deadlines(ages);
        let catalog = self.broker.catalog();
        let mut planned = Archived {
            calls_purged: store.count_calls(deadlines.calls).await?,
            ..Archived::default()
        };

        for (queue, count) in store.count_finished(deadlines.archive).await? {
            planned.archived += count;
            planned.deleted += if catalog.queue(&queue).archive {
                0
            } else {
                count
            };
        }

        // Purging also takes what the same run has just archived.
        if let Some(deadline) = deadlines.purge {
            let passing = store
                .count_finished(deadline.min(deadlines.archive))
                .await?;
            let kept = passing
                .iter()
                .filter(|(queue, _)| catalog.queue(queue).archive);
            planned.purged = kept.map(|(_, count)| count).sum();
            planned.purged += store.count_archived(deadline).await?;
        }
        Ok(planned)
    }

    fn deadlines(&self, ages: Ages) -> Deadlines {
        let snapshot = self.broker.snapshot();
        let settings = &snapshot.config.settings.archive;
        let now = Timestamp::now();
        let as_of = ages
            .as_of
            .map_or(now, |time| time.clamp(Timestamp::UNIX_EPOCH, now));

        Deadlines {
            archive: as_of - ages.archive.unwrap_or(settings.after).0,
            purge: ages.purge.or(settings.purge_after).map(|age| as_of - age.0),
            calls: as_of - ages.calls.unwrap_or(settings.log_retention).0,
        }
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
            if let Err(error) = self.archive_unasked().await {
                tracing::warn!("archiving failed, and will be tried again: {error}");
            }
        }
    }
}
