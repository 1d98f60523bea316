//! What waits for each target in each queue, since when, and which targets fail.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use tokio::sync::Mutex;

use super::Monitor;
use crate::model::{Kind, Status};
use crate::store::{Attempts, Overview, Store, StoreError, Waiting};

/// A reading of the lanes' heads serves this many times as long as it took.
const CACHE_TIME_FACTOR: u32 = 10;
/// Fewer lanes than this are read anew every time.
const MIN_CACHED_LANES: usize = 1000;

/// The unfinished work of a store.
pub struct Backlog {
    pub overview: Overview,
    /// Each channel that has live items, finished or not.
    pub channels: Vec<Channel>,
    /// The nodes and handlers that are down, or whose deliveries are being retried.
    pub failing: BTreeSet<(Kind, String)>,
}

/// The items of one kind, for one target, in one queue.
pub struct Channel {
    pub kind: Kind,
    pub target: String,
    pub queue: String,
    pub unfinished: i64,
    /// Those of them that wait for a person.
    pub blocked: i64,
    pub blocked_lanes: usize,
    /// When the oldest unfinished item was created.
    pub oldest: Option<Timestamp>,
    /// The same, among the lanes that are not blocked.
    pub oldest_in_open_lane: Option<Timestamp>,
}

/// The last reading of the lanes' heads, and until when it serves.
#[derive(Default)]
pub(super) struct WaitingCache(Mutex<Option<(Vec<Waiting>, Instant)>>);

impl Monitor {
    /// `None` with no store, or while it is away.
    pub async fn backlog(&self) -> Option<Backlog> {
        self.read_backlog(self.readable_store()?).await.ok()
    }

    pub(super) async fn read_backlog(&self, store: &Store) -> Result<Backlog, StoreError> {
        let overview = store.overview().await?;
        let waiting = self.waiting.read(store).await?;
        Ok(Backlog {
            channels: channels(&overview, waiting),
            failing: failing(&overview, &store.attempts().await?),
            overview,
        })
    }
}

impl WaitingCache {
    async fn read(&self, store: &Store) -> Result<Vec<Waiting>, StoreError> {
        let mut cached = self.0.lock().await;
        if let Some((waiting, until)) = &*cached
            && Instant::now() < *until
        {
            return Ok(waiting.clone());
        }

        let started = Instant::now();
        let waiting = store.waiting().await?;
        let lanes: usize = waiting.iter().map(|group| group.lanes).sum();
        let rest = if lanes < MIN_CACHED_LANES {
            Duration::ZERO
        } else {
            started.elapsed() * CACHE_TIME_FACTOR
        };
        *cached = Some((waiting.clone(), Instant::now() + rest));
        Ok(waiting)
    }
}

pub(super) fn failing(overview: &Overview, attempts: &[Attempts]) -> BTreeSet<(Kind, String)> {
    let down = overview
        .nodes_down
        .iter()
        .map(|node| (Kind::Publication, node));
    let in_retry = overview
        .counts
        .iter()
        .filter(|count| count.status == Status::Retry);
    let being_retried = attempts.iter().filter(|attempts| attempts.has_retries);

    down.chain(in_retry.map(|count| (count.kind, &count.target)))
        .chain(being_retried.map(|attempts| (attempts.kind, &attempts.target)))
        .map(|(kind, target)| (kind, target.clone()))
        .collect()
}

fn channels(overview: &Overview, waiting: Vec<Waiting>) -> Vec<Channel> {
    let mut channels = BTreeMap::new();
    for count in &overview.counts {
        let key = (count.kind, count.target.clone(), count.queue.clone());
        let channel = channels.entry(key).or_insert_with(|| Channel {
            kind: count.kind,
            target: count.target.clone(),
            queue: count.queue.clone(),
            unfinished: 0,
            blocked: 0,
            blocked_lanes: 0,
            oldest: None,
            oldest_in_open_lane: None,
        });
        channel.unfinished += count.count * i64::from(!count.status.is_finished());
        channel.blocked += count.count * i64::from(count.status.is_blocked());
    }

    for group in waiting {
        let channel = channels.get_mut(&(group.kind, group.target, group.queue));
        let Some(channel) = channel.filter(|channel| channel.unfinished > 0) else {
            continue;
        };

        channel.oldest = Some(
            channel
                .oldest
                .map_or(group.oldest, |it| it.min(group.oldest)),
        );
        if group.is_blocked {
            channel.blocked_lanes = group.lanes;
        } else {
            channel.oldest_in_open_lane = Some(group.oldest);
        }
    }
    channels.into_values().collect()
}
