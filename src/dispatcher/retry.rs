//! What an attempt's outcome means for its contract, and for its target's other contracts.

use std::collections::HashMap;
use std::time::Duration;

use tokio::time::Instant;

use crate::config::DeliverySettings;
use crate::model::{Refusal, Status};
use crate::store::TargetId;
use crate::target::DeliveryError;

/// Unless `delivery.retry_delay` itself is longer.
const MAX_BACKOFF: Duration = Duration::from_secs(60);

/// Where a contract stands after an attempt.
#[derive(Debug, PartialEq)]
pub(super) struct Conclusion {
    pub status: Status,
    pub retries: u32,
    /// Until a Retry is due.
    pub wait: Duration,
}

/// The targets that cannot be reached. One lane probes for all of a target's lanes.
#[derive(Default)]
pub(super) struct Outages(HashMap<TargetId, Outage>);

struct Outage {
    failures: u32,
    next_probe: Instant,
}

impl Outages {
    /// `retries` are those that the contract had used before this attempt.
    pub fn conclude(
        &mut self,
        target: TargetId,
        retries: u32,
        error: Option<&DeliveryError>,
        settings: &DeliverySettings,
        now: Instant,
    ) -> Conclusion {
        let was_reached = !matches!(
            error,
            Some(DeliveryError::Unreachable(_) | DeliveryError::Internal(_))
        );
        if was_reached && self.0.remove(&target).is_some() {
            tracing::info!("{} can be reached again", target.name());
        }

        let ended = |status| Conclusion {
            status,
            retries,
            wait: Duration::ZERO,
        };
        let retry = |retries, wait| Conclusion {
            status: Status::Retry,
            retries,
            wait,
        };
        match error {
            None => ended(Status::Done),
            Some(DeliveryError::Unreachable(refusal)) => {
                retry(retries, self.prolong(target, refusal, settings, now))
            }
            Some(DeliveryError::Internal(_)) => retry(retries, settings.retry_delay.0),
            Some(DeliveryError::Transient(..)) if retries >= settings.max_retries => {
                ended(Status::Timeout)
            }
            Some(DeliveryError::Transient(_, retry_after)) => {
                let wait = backoff(retries, settings).max(retry_after.unwrap_or_default());
                retry(retries + 1, wait)
            }
            Some(DeliveryError::Permanent(_) | DeliveryError::Declined(_)) => ended(Status::Error),
        }
    }

    /// How many deliveries each target that is down may have at once: one probe, if that is due.
    pub fn capacities(&self, now: Instant) -> impl Iterator<Item = (TargetId, usize)> {
        self.0
            .iter()
            .map(move |(target, outage)| (target.clone(), usize::from(outage.next_probe <= now)))
    }

    pub fn targets(&self) -> impl Iterator<Item = &TargetId> {
        self.0.keys()
    }

    /// Starts a target's back-off again.
    pub fn probe_now(&mut self, target: &TargetId, now: Instant) {
        if let Some(outage) = self.0.get_mut(target) {
            *outage = Outage {
                failures: 0,
                next_probe: now,
            };
        }
    }

    /// Returns the time until the next probe.
    fn prolong(
        &mut self,
        target: TargetId,
        refusal: &Refusal,
        settings: &DeliverySettings,
        now: Instant,
    ) -> Duration {
        let outage = self.0.entry(target).or_insert_with(|| {
            let cause = refusal.full_explanation();
            tracing::warn!("{cause} Its messages wait, and are tried again until it is back.");
            Outage {
                failures: 0,
                next_probe: now,
            }
        });

        // Deliveries that were under way together count as one failure.
        if outage.next_probe <= now {
            outage.next_probe = now + backoff(outage.failures, settings);
            outage.failures += 1;
        }
        outage.next_probe - now
    }
}

fn backoff(failures: u32, settings: &DeliverySettings) -> Duration {
    let first = settings.retry_delay.0;
    let doubled = first.saturating_mul(1 << failures.min(20));
    doubled.min(MAX_BACKOFF.max(first))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Reason;

    /// The default settings: the first retry after a second, and five in all.
    struct Fixture {
        outages: Outages,
        start: Instant,
    }

    impl Fixture {
        fn new() -> Self {
            Self {
                outages: Outages::default(),
                start: Instant::now(),
            }
        }

        fn at(&self, seconds: u64) -> Instant {
            self.start + Duration::from_secs(seconds)
        }

        /// The status, the retries and the seconds to wait.
        fn conclude(
            &mut self,
            second: u64,
            retries: u32,
            error: Option<DeliveryError>,
        ) -> (Status, u32, u64) {
            let settings = DeliverySettings::default();
            let next = self.outages.conclude(
                target(),
                retries,
                error.as_ref(),
                &settings,
                self.at(second),
            );
            (next.status, next.retries, next.wait.as_secs())
        }

        fn capacity(&self, second: u64) -> Option<usize> {
            let mut capacities = self.outages.capacities(self.at(second));
            capacities.next().map(|(_, capacity)| capacity)
        }
    }

    fn target() -> TargetId {
        TargetId::Node("BADGES".into())
    }

    fn refusal() -> Refusal {
        Refusal::new(Reason::TargetError, "")
    }

    fn unreachable() -> Option<DeliveryError> {
        Some(DeliveryError::Unreachable(refusal()))
    }

    fn transient(retry_after: Option<u64>) -> Option<DeliveryError> {
        Some(DeliveryError::Transient(
            refusal(),
            retry_after.map(Duration::from_secs),
        ))
    }

    #[test]
    fn each_outcome_has_its_status_its_count_and_its_wait() {
        let cases = [
            (2, None, (Status::Done, 2, 0)),
            (
                2,
                Some(DeliveryError::Permanent(refusal())),
                (Status::Error, 2, 0),
            ),
            (
                2,
                Some(DeliveryError::Declined(refusal())),
                (Status::Error, 2, 0),
            ),
            (0, transient(None), (Status::Retry, 1, 1)),
            (3, transient(None), (Status::Retry, 4, 8)),
            (5, transient(None), (Status::Timeout, 5, 0)),
            (0, transient(Some(120)), (Status::Retry, 1, 120)),
            (3, transient(Some(2)), (Status::Retry, 4, 8)),
            (5, unreachable(), (Status::Retry, 5, 1)),
            (
                5,
                Some(DeliveryError::Internal(refusal())),
                (Status::Retry, 5, 1),
            ),
        ];

        for (retries, error, expected) in cases {
            let case = format!("{error:?} after {retries} retries");
            assert_eq!(
                Fixture::new().conclude(0, retries, error),
                expected,
                "{case}"
            );
        }
    }

    #[test]
    fn an_outage_backs_off_up_to_a_minute() {
        let mut fixture = Fixture::new();
        let waits: Vec<_> = (0..8)
            .map(|probe| fixture.conclude(probe * 100, 0, unreachable()).2)
            .collect();

        assert_eq!(waits, [1, 2, 4, 8, 16, 32, 60, 60]);
    }

    #[test]
    fn deliveries_that_fail_together_do_not_lengthen_the_wait() {
        let mut fixture = Fixture::new();
        fixture.conclude(0, 0, unreachable());

        assert_eq!(fixture.conclude(0, 0, unreachable()), (Status::Retry, 0, 1));
    }

    #[test]
    fn a_target_that_is_down_gets_one_probe_when_that_is_due() {
        let mut fixture = Fixture::new();
        fixture.conclude(0, 0, unreachable());

        assert_eq!(
            [fixture.capacity(0), fixture.capacity(1)],
            [Some(0), Some(1)]
        );
    }

    #[test]
    fn any_reply_ends_an_outage_and_trouble_in_the_store_does_not() {
        let mut fixture = Fixture::new();
        fixture.conclude(0, 0, unreachable());

        fixture.conclude(1, 0, Some(DeliveryError::Internal(refusal())));
        assert_eq!(fixture.capacity(1), Some(1));

        fixture.conclude(1, 0, transient(None));
        assert_eq!(fixture.capacity(1), None);
    }

    #[test]
    fn a_probe_can_be_asked_for() {
        let mut fixture = Fixture::new();
        fixture.conclude(0, 0, unreachable());

        fixture.outages.probe_now(&target(), fixture.start);
        assert_eq!(fixture.capacity(0), Some(1));
    }
}
