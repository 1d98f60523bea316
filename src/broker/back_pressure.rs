//! Makes senders wait for deliveries, while psigw itself is what keeps those slow.
//!
//! One commit takes every waiting sender, and at most `delivery.workers` results of a target. So
//! without this, senders would get nearly all of a busy gateway's time.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;

/// Senders start to wait when they are this many messages ahead of the deliveries, and go on when
/// they are back at the second figure. So they come in groups that share one sync, and the workers
/// never run dry.
const MAX_LEAD: usize = 64;
const RESUME_LEAD: usize = 16;
const MAX_WAIT: Duration = Duration::from_millis(100);

#[derive(Default)]
pub struct BackPressure {
    state: Mutex<State>,
    resumed: Notify,
}

#[derive(Default)]
struct State {
    /// How many targets are waiting for psigw. With none, it is not the bottleneck.
    targets: usize,
    /// Deliveries to those that were asked for and not yet made.
    lead: usize,
    is_holding: bool,
}

impl BackPressure {
    /// Waits, if it must, before a message with so many deliveries is stored.
    pub(super) async fn throttle(&self, deliveries: usize) {
        let resumed = self.resumed.notified();
        if deliveries > 0 && self.state.lock().is_holding {
            // The dispatcher says nothing while all of its workers hang.
            if tokio::time::timeout(MAX_WAIT, resumed).await.is_err() {
                self.release_senders();
            }
        }

        let state = &mut *self.state.lock();
        state.lead += deliveries.min(state.targets);
        state.is_holding |= state.lead >= MAX_LEAD;
    }

    /// The dispatcher has made these deliveries, and so many targets are waiting for it.
    pub fn note_deliveries(&self, delivered: usize, targets: usize) {
        let mut state = self.state.lock();
        state.targets = targets;
        state.lead = state.lead.saturating_sub(delivered);

        if state.is_holding && state.lead <= RESUME_LEAD {
            state.is_holding = false;
            self.resumed.notify_waiters();
        }
    }

    /// The dispatcher is idle, or it is waiting for its targets.
    pub fn release_senders(&self) {
        *self.state.lock() = State::default();
        self.resumed.notify_waiters();
    }
}

#[cfg(test)]
mod tests {
    use std::pin::pin;

    use futures_util::FutureExt;

    use super::*;

    async fn with_senders_ahead() -> BackPressure {
        let pressure = BackPressure::default();
        pressure.note_deliveries(0, 1);
        for _ in 0..MAX_LEAD {
            pressure.throttle(1).await;
        }
        pressure
    }

    #[tokio::test]
    async fn nobody_waits_while_psigw_is_not_the_bottleneck() {
        let pressure = BackPressure::default();
        pressure.throttle(10 * MAX_LEAD).await;

        assert!(pressure.throttle(1).now_or_never().is_some());
    }

    #[tokio::test]
    async fn a_sender_waits_until_deliveries_have_caught_up() {
        let pressure = with_senders_ahead().await;
        let mut sender = pin!(pressure.throttle(1));

        pressure.note_deliveries(MAX_LEAD - RESUME_LEAD - 1, 1);
        assert!(sender.as_mut().now_or_never().is_none());
        pressure.note_deliveries(1, 1);
        assert!(sender.now_or_never().is_some());
    }

    #[tokio::test]
    async fn a_sender_goes_on_when_the_targets_turn_slow() {
        let pressure = with_senders_ahead().await;
        let mut sender = pin!(pressure.throttle(1));
        assert!(sender.as_mut().now_or_never().is_none());

        pressure.release_senders();
        assert!(sender.now_or_never().is_some());
    }

    #[tokio::test]
    async fn deliveries_to_slow_targets_add_nothing_to_the_lead() {
        let pressure = BackPressure::default();
        pressure.note_deliveries(0, 1);
        pressure.throttle(10 * MAX_LEAD).await;

        assert!(pressure.throttle(1).now_or_never().is_some());
    }

    #[tokio::test]
    async fn a_message_that_goes_nowhere_does_not_wait() {
        let pressure = with_senders_ahead().await;

        assert!(pressure.throttle(0).now_or_never().is_some());
    }
}
