//! The dispatcher as others see it, and its restart after a panic.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use crate::store::TargetId;

const RESTART_DELAY: Duration = Duration::from_secs(1);
/// The time that the next try gets, before a setback counts as over.
const SETBACK_MARGIN: Duration = Duration::from_secs(2);

/// What the rest of the gateway can ask of the dispatcher, and learn about it.
#[derive(Clone, Default)]
pub struct DispatcherHandle(Arc<Shared>);

#[derive(Default)]
struct Shared {
    retry_requests: Mutex<HashSet<TargetId>>,
    retry_requested: Notify,
    failure: Mutex<Option<String>>,
    /// With the time at which it counts as over, unless it has come again.
    setback: Mutex<Option<(String, Instant)>>,
}

impl DispatcherHandle {
    /// Ends the waits of a target's contracts in Retry.
    pub fn retry_now(&self, target: TargetId) {
        self.0.retry_requests.lock().insert(target);
        self.0.retry_requested.notify_one();
    }

    /// Why the dispatcher stopped, until it is at work again.
    pub fn failure(&self) -> Option<String> {
        self.0.failure.lock().clone()
    }

    /// A trouble of psigw's own that holds up some deliveries, and uses up none of their retries.
    pub fn setback(&self) -> Option<String> {
        let (cause, until) = self.0.setback.lock().clone()?;
        (Instant::now() < until).then_some(cause)
    }

    /// `wait` is the time until what failed is tried again.
    pub(super) fn note_setback(&self, cause: String, wait: Duration) {
        if self.setback().is_none() {
            tracing::warn!("{cause}");
        }
        *self.0.setback.lock() = Some((cause, Instant::now() + wait + SETBACK_MARGIN));
    }

    pub(super) async fn retry_requested(&self) {
        self.0.retry_requested.notified().await;
    }

    pub(super) fn take_retry_requests(&self) -> Vec<TargetId> {
        self.0.retry_requests.lock().drain().collect()
    }

    pub(super) fn note_progress(&self) {
        *self.0.failure.lock() = None;
    }

    /// Runs what `start` makes, and again whenever that panics. The claims of a dispatcher that
    /// panicked run out, and the next one takes them over.
    pub(super) async fn supervise<F>(&self, start: impl Fn() -> F, stop: &CancellationToken)
    where
        F: Future<Output = ()> + Send + 'static,
    {
        while let Err(error) = tokio::spawn(start()).await {
            if !error.is_panic() {
                return;
            }

            tracing::error!("the dispatcher failed, and is started again: {error}");
            *self.0.failure.lock() = Some(error.to_string());
            if stop
                .run_until_cancelled(tokio::time::sleep(RESTART_DELAY))
                .await
                .is_none()
            {
                return;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_dispatcher_that_panics_is_reported_and_started_again() {
        let handle = DispatcherHandle::default();
        let seen_at_start = Mutex::new(Vec::new());
        let start = || {
            let mut seen = seen_at_start.lock();
            seen.push(handle.failure());
            let is_first = seen.len() == 1;
            async move { assert!(!is_first, "the first run fails") }
        };

        handle.supervise(start, &CancellationToken::new()).await;

        let [None, Some(failure)] = &seen_at_start.lock()[..] else {
            panic!("it should have started twice, the second time after a failure");
        };
        assert!(failure.contains("the first run fails"), "{failure}");
    }
}
