//! A backlog that grows, or that has reached its bound.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use jiff::Timestamp;

use super::{Finding, Monitor};
use crate::broker::backlog_limits;
use crate::model::{HumanDuration, Kind, Status};
use crate::store::{Filter, Overview, Store, StoreError};

const SAMPLE_INTERVAL: Duration = Duration::from_secs(2);
/// A backlog is compared with what it was this many samples ago.
const SAMPLES: usize = 3;
/// Less than this comes and goes on a healthy gateway.
const MIN_ITEMS: i64 = 100;
const MIN_AGE: Duration = Duration::from_secs(2);

/// How many contracts wait for each target, without those that a pause or an outage explains.
type Sample = BTreeMap<(Kind, String), i64>;

/// The latest samples, oldest first.
#[derive(Default)]
pub(super) struct Samples(VecDeque<Sample>);

impl Monitor {
    pub async fn sample_backlog(&self) {
        loop {
            tokio::time::sleep(SAMPLE_INTERVAL).await;
            let Some(store) = self.readable_store() else {
                continue;
            };

            if let Ok(overview) = store.overview().await {
                let samples = &mut self.backlog_samples.lock().0;
                samples.push_back(sample(&overview));
                if samples.len() > SAMPLES {
                    samples.pop_front();
                }
            }
        }
    }

    pub(super) async fn backlog_problems(&self, overview: &Overview) -> Vec<Finding> {
        let Some(store) = self.readable_store() else {
            return Vec::new();
        };

        let mut problems = Vec::new();
        let limits = backlog_limits(&self.broker.snapshot().config);
        if let Ok(Some(full)) = store.backlog_full(limits).await {
            problems.push(Finding::new(format!(
                "The backlog has reached {full}. Senders get busy until some of it is delivered or \
                 cancelled."
            )));
        }

        let earlier = self.backlog_samples.lock().0.front().cloned();
        for (target, count) in sample(overview) {
            let before = earlier
                .as_ref()
                .map_or(count, |earlier| earlier.get(&target).copied().unwrap_or(0));
            if count >= MIN_ITEMS && count > before {
                problems.extend(
                    growing(store, target, before, count)
                        .await
                        .unwrap_or_default(),
                );
            }
        }
        problems
    }
}

fn sample(overview: &Overview) -> Sample {
    let mut sample = Sample::new();
    for count in &overview.counts {
        let is_paused = overview
            .pause_of(count.kind, &count.queue, &count.target)
            .is_some();
        let is_down = overview.is_down(count.kind, &count.target);

        if count.kind != Kind::Instance && count.status == Status::New && !is_paused && !is_down {
            *sample
                .entry((count.kind, count.target.clone()))
                .or_default() += count.count;
        }
    }
    sample
}

async fn growing(
    store: &Store,
    (kind, target): (Kind, String),
    before: i64,
    count: i64,
) -> Result<Option<Finding>, StoreError> {
    let filter = Filter {
        kind: Some(kind),
        statuses: vec![Status::New],
        target: Some(target.clone()),
        oldest_first: true,
        limit: 1,
        ..Filter::default()
    };
    let oldest = store.list(filter).await?.pop();
    let seconds = oldest.map_or(0, |item| {
        Timestamp::now().duration_since(item.created).as_secs()
    });
    let age = HumanDuration::seconds(seconds.max(0) as u64);
    if age.0 < MIN_AGE {
        return Ok(None);
    }

    let explanation = format!(
        "The backlog for {target} is growing: {count} items wait, where {before} did a few seconds \
         ago. The oldest has waited {age}. Unless this is a burst or a blocked lane, raise \
         delivery.workers, or give the queue more lanes with partition_by."
    );
    Ok(Some(Finding::about_target(kind, target, explanation)))
}
