//! The far end of a hub, so that a run can tell what became of each message.
//!
//! A mark in each body holds the run, the connection, its count on that connection, and when it was due. One
//! connection's messages are acknowledged one after another, so their order is known.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use http::{Request, Response};
use hyper::body::Incoming;
use memchr::memmem;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::report::DeliveryReport;
use super::tally::{Latencies, ReplyClass};
use crate::body::DecodeLimits;
use crate::connector::bodies_in;
use crate::model::MemoryBudget;
use crate::net::{self, Peer, ReadLimits, Reply, Rules, Service};

const PATIENCE: Duration = Duration::from_secs(60);

pub(super) struct Receiver {
    prefix: String,
    epoch: Instant,
    ledger: Mutex<Ledger>,
}

#[derive(Default)]
struct Ledger {
    lanes: Vec<Lane>,
    latencies: Latencies,
    delivery: DeliveryReport,
}

#[derive(Clone, Default)]
struct Lane {
    next: u64,
    accepted: Ranges,
    delivered: Ranges,
}

/// A set of numbers whose size grows only with its gaps. Each start maps to its end.
#[derive(Clone, Default)]
struct Ranges(BTreeMap<u64, u64>);

impl Ranges {
    /// False if it was there.
    fn insert(&mut self, number: u64) -> bool {
        let before = self
            .0
            .range(..=number)
            .next_back()
            .map(|(start, end)| (*start, *end));
        if before.is_some_and(|(_, end)| number < end) {
            return false;
        }
        let end = self.0.remove(&(number + 1)).unwrap_or(number + 1);
        self.0.insert(
            before
                .filter(|(_, end)| *end == number)
                .map_or(number, |(start, _)| start),
            end,
        );
        true
    }

    fn missing_from(&self, other: &Self) -> u64 {
        let overlap = |start: u64, end: u64| -> u64 {
            let touching = other
                .0
                .range(..end)
                .rev()
                .take_while(|(_, other_end)| **other_end > start);
            touching
                .map(|(other_start, other_end)| end.min(*other_end) - start.max(*other_start))
                .sum()
        };
        self.0
            .iter()
            .map(|(start, end)| end - start - overlap(*start, *end))
            .sum()
    }
}

impl Receiver {
    pub async fn start(address: &str, lanes: usize) -> Result<Arc<Self>, String> {
        let listener = net::bind(address).await.map_err(|error| {
            format!("cannot listen on {address}: {error}. Give --receive another host:port.")
        })?;
        let ledger = Ledger {
            lanes: vec![Lane::default(); lanes],
            ..Ledger::default()
        }
        .into();
        let receiver = Arc::new(Self {
            prefix: format!("psigw_load_{:x}_", fastrand::u32(..)),
            epoch: Instant::now(),
            ledger,
        });
        tokio::spawn(net::serve(
            listener,
            receiver.clone(),
            CancellationToken::new(),
        ));
        Ok(receiver)
    }

    pub fn mark(&self, lane: usize, due: Instant) -> String {
        format!(
            "{}{lane}_{}_{}_",
            self.prefix,
            self.ledger.lock().lanes[lane].next,
            (due - self.epoch).as_micros()
        )
    }

    /// A refused message's number is used again. One that failed may arrive or not, and neither is a fault.
    pub fn note_sent(&self, lane: usize, verdict: &ReplyClass) {
        let lane = &mut self.ledger.lock().lanes[lane];
        if matches!(verdict, ReplyClass::Accepted) {
            lane.accepted.insert(lane.next);
        }
        lane.next += u64::from(!matches!(verdict, ReplyClass::Refused(..)));
    }

    /// Returns when all has arrived, or nothing new has for `timeout`.
    pub async fn drain(&self, timeout: Duration) {
        let (mut missing, mut changed) = (u64::MAX, Instant::now());
        while missing > 0 && changed.elapsed() < timeout {
            tokio::time::sleep(Duration::from_millis(50)).await;
            if std::mem::replace(&mut missing, self.report().lost) != missing {
                changed = Instant::now();
            }
        }
    }

    pub fn report(&self) -> DeliveryReport {
        let ledger = self.ledger.lock();
        let lost = ledger
            .lanes
            .iter()
            .map(|lane| lane.accepted.missing_from(&lane.delivered))
            .sum();
        DeliveryReport {
            lost,
            latency_ms: ledger.latencies.summary(),
            ..ledger.delivery
        }
    }

    fn find_mark(&self, body: &[u8]) -> Option<[u64; 3]> {
        let mut numbers = body[memmem::find(body, self.prefix.as_bytes())? + self.prefix.len()..]
            .split(|byte| *byte == b'_');
        let mut next = || std::str::from_utf8(numbers.next()?).ok()?.parse().ok();
        Some([next()?, next()?, next()?])
    }

    fn take(&self, body: &[u8]) {
        let unpacked = || {
            bodies_in(
                body,
                DecodeLimits::GENEROUS,
                &mut MemoryBudget::unlimited().reservation(),
            )
            .into_iter()
            .find_map(|body| self.find_mark(&body.ok()?.bytes()?))
        };
        let mark = self.find_mark(body).or_else(unpacked);
        let Ledger {
            lanes,
            latencies,
            delivery,
        } = &mut *self.ledger.lock();
        let Some((lane, [_, number, due])) = mark.and_then(|mark| {
            Some((
                lanes
                    .get_mut(mark[0] as usize)
                    .filter(|lane| mark[1] <= lane.next)?,
                mark,
            ))
        }) else {
            return delivery.unknown += 1;
        };
        let is_behind = lane
            .delivered
            .0
            .last_key_value()
            .is_some_and(|(_, end)| number < *end);
        if lane.delivered.insert(number) {
            (delivery.delivered, delivery.out_of_order) = (
                delivery.delivered + 1,
                delivery.out_of_order + u64::from(is_behind),
            );
            latencies.record(
                self.epoch
                    .elapsed()
                    .saturating_sub(Duration::from_micros(due)),
            );
        } else {
            delivery.repeated += 1;
        }
    }
}

impl Service for Receiver {
    fn rules(&self) -> Rules {
        Rules {
            connections: 10_000,
            idle: PATIENCE,
            head_bytes: 64 * 1024,
            tls: None,
        }
    }

    async fn call(self: Arc<Self>, request: Request<Incoming>, _: &Peer) -> Reply {
        let ((head, body), limits) = (
            request.into_parts(),
            ReadLimits {
                body: DecodeLimits::GENEROUS.wire.whole,
                timeout: PATIENCE,
            },
        );
        match net::read_body(
            &head,
            body,
            Ok(()),
            limits,
            &mut MemoryBudget::unlimited().reservation(),
        )
        .await
        {
            Ok(body) => self.take(&body),
            Err(_) => return Reply::Close,
        }
        Reply::Whole(Response::new(Bytes::new()))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn ranges_behave_as_sets_do() {
        let mut random = fastrand::Rng::with_seed(3);
        let (mut ranges, mut sets) = (
            [Ranges::default(), Ranges::default()],
            [BTreeSet::new(), BTreeSet::new()],
        );
        for _ in 0..2000 {
            let (side, number) = (random.usize(..2), random.u64(..300));
            assert_eq!(ranges[side].insert(number), sets[side].insert(number));
            assert_eq!(
                ranges[0].missing_from(&ranges[1]),
                sets[0].difference(&sets[1]).count() as u64
            );
        }
    }

    #[tokio::test]
    async fn lost_repeated_and_overtaken_messages_are_told_apart() {
        let receiver = Receiver::start("127.0.0.1:0", 1).await.unwrap();
        let send = |verdict| {
            (
                receiver.mark(0, Instant::now()),
                receiver.note_sent(0, &verdict),
            )
                .0
        };
        let marks = [
            ReplyClass::Accepted,
            ReplyClass::Accepted,
            ReplyClass::Failed("reset".into()),
            ReplyClass::Accepted,
            ReplyClass::Accepted,
        ]
        .map(send);
        [&marks[1], &marks[0], &marks[1], &marks[4], "another run's"]
            .iter()
            .for_each(|mark| receiver.take(mark.as_bytes()));
        let DeliveryReport {
            delivered,
            lost,
            repeated,
            out_of_order,
            unknown,
            ..
        } = receiver.report();
        assert_eq!(
            [delivered, lost, repeated, out_of_order, unknown],
            [3, 1, 1, 1, 1]
        );
    }
}
