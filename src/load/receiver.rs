//! The far end of a hub, so that a run can tell what became of each message.
//!
//! A mark in each body holds the run, the connection, its count on that connection, and when it was
//! due. One connection's messages are acknowledged one after another, so their order is known.

use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use http::{Request, Response};
use hyper::body::Incoming;
use memchr::memmem;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::number_set::NumberSet;
use super::report::DeliveryReport;
use super::tally::{Latencies, ReplyClass};
use crate::body::DecodeLimits;
use crate::connector::bodies_in;
use crate::model::MemoryBudget;
use crate::net::{self, Peer, ReadLimits, Reply, Rules, Service};

const READ_TIMEOUT: Duration = Duration::from_secs(60);
const DRAIN_POLL_INTERVAL: Duration = Duration::from_millis(50);

/// An HTTP server that accepts every delivery, and matches it with the message that was sent.
pub(super) struct Receiver {
    /// Starts each of this run's marks.
    prefix: String,
    /// The times in marks count from here.
    epoch: Instant,
    ledger: Mutex<Ledger>,
}

/// What has been sent and delivered so far.
#[derive(Default)]
struct Ledger {
    connections: Vec<ConnectionLedger>,
    latencies: Latencies,
    counts: DeliveryReport,
    /// The step of a search that is under way.
    step: Option<StepLedger>,
}

/// What tells a step's deliveries from those of the whole run.
struct StepLedger {
    before: DeliveryReport,
    latencies: Latencies,
}

/// The messages of one of the generator's connections, by number.
#[derive(Clone, Default)]
struct ConnectionLedger {
    next: u64,
    accepted: NumberSet,
    delivered: NumberSet,
}

/// What a body says about the message that it belongs to.
struct Mark {
    connection: usize,
    number: u64,
    /// Since the receiver's epoch.
    due: Duration,
}

impl Receiver {
    pub async fn start(address: &str, connections: usize) -> Result<Arc<Self>, String> {
        let listener = net::bind(address).await.map_err(|error| {
            format!("cannot listen on {address}: {error}. Give --receive another host:port.")
        })?;

        let ledger = Ledger {
            connections: vec![ConnectionLedger::default(); connections],
            ..Ledger::default()
        };
        let receiver = Arc::new(Self {
            prefix: format!("psigw_load_{:x}_", fastrand::u32(..)),
            epoch: Instant::now(),
            ledger: Mutex::new(ledger),
        });

        let never = CancellationToken::new();
        tokio::spawn(net::serve(listener, receiver.clone(), never));
        Ok(receiver)
    }

    /// The mark for a connection's next message.
    pub fn mark(&self, connection: usize, due: Instant) -> String {
        let number = self.ledger.lock().connections[connection].next;
        let micros = (due - self.epoch).as_micros();
        format!("{}{connection}_{number}_{micros}_", self.prefix)
    }

    pub fn note_sent(&self, connection: usize, class: &ReplyClass) {
        let sent = &mut self.ledger.lock().connections[connection];
        match class {
            // A call that was answered and has not come here never will. Its number is used again.
            ReplyClass::Accepted { is_awaited: false }
                if sent.delivered.highest() < Some(sent.next) => {}
            ReplyClass::Accepted { .. } => {
                sent.accepted.insert(sent.next);
                sent.next += 1;
            }
            // It may arrive or not, and neither is a fault.
            ReplyClass::Failed { .. } => sent.next += 1,
            // Its number is used again.
            ReplyClass::Refused { .. } => {}
        }
    }

    /// Returns when everything has arrived, or nothing new has for `timeout`.
    pub async fn drain(&self, timeout: Duration) {
        let mut missing = u64::MAX;
        let mut last_arrival = Instant::now();
        while missing > 0 && last_arrival.elapsed() < timeout {
            tokio::time::sleep(DRAIN_POLL_INTERVAL).await;

            let still_missing = self.backlog();
            if still_missing != missing {
                missing = still_missing;
                last_arrival = Instant::now();
            }
        }
    }

    pub fn report(&self) -> DeliveryReport {
        self.ledger.lock().report()
    }

    pub fn begin_step(&self) {
        let mut ledger = self.ledger.lock();
        ledger.step = Some(StepLedger {
            before: ledger.report(),
            latencies: Latencies::default(),
        });
    }

    /// How many acknowledged messages have not been delivered.
    pub fn backlog(&self) -> u64 {
        self.ledger.lock().count_missing()
    }

    /// What has been delivered since the step began.
    pub fn end_step(&self) -> Option<DeliveryReport> {
        let mut ledger = self.ledger.lock();
        let StepLedger { before, latencies } = ledger.step.take()?;
        let now = ledger.report();

        Some(DeliveryReport {
            delivered: now.delivered - before.delivered,
            lost: now.lost.saturating_sub(before.lost),
            repeated: now.repeated - before.repeated,
            out_of_order: now.out_of_order - before.out_of_order,
            unknown: now.unknown - before.unknown,
            latency_ms: latencies.summary(),
        })
    }

    fn note_delivered(&self, body: &[u8]) {
        let mark = self.find_mark(body).or_else(|| self.find_packed_mark(body));

        let mut ledger = self.ledger.lock();
        match mark {
            Some(mark) if ledger.has_sent(&mark) => ledger.record(&mark, self.epoch.elapsed()),
            _ => ledger.counts.unknown += 1,
        }
    }

    fn find_mark(&self, body: &[u8]) -> Option<Mark> {
        let start = memmem::find(body, self.prefix.as_bytes())? + self.prefix.len();
        let mut fields = body[start..].split(|byte| *byte == b'_');
        let mut next_number = || str::from_utf8(fields.next()?).ok()?.parse::<u64>().ok();

        Some(Mark {
            connection: next_number()? as usize,
            number: next_number()?,
            due: Duration::from_micros(next_number()?),
        })
    }

    /// Looks inside a body that the hub compressed, or sent as MIME.
    fn find_packed_mark(&self, body: &[u8]) -> Option<Mark> {
        let mut memory = MemoryBudget::unlimited().reservation();
        bodies_in(body, DecodeLimits::GENEROUS, &mut memory)
            .into_iter()
            .flatten()
            .find_map(|unpacked| self.find_mark(&unpacked.bytes()?))
    }
}

impl Service for Receiver {
    fn rules(&self) -> Rules {
        Rules {
            connections: 10_000,
            idle: READ_TIMEOUT,
            head_bytes: 64 * 1024,
            tls: None,
        }
    }

    async fn call(self: Arc<Self>, request: Request<Incoming>, _: &Peer) -> Reply {
        let (head, body) = request.into_parts();
        let limits = ReadLimits {
            body: DecodeLimits::GENEROUS.wire.whole,
            timeout: READ_TIMEOUT,
        };
        let mut memory = MemoryBudget::unlimited().reservation();
        let Ok(body) = net::read_body(&head, body, Ok(()), limits, &mut memory).await else {
            return Reply::Close;
        };

        self.note_delivered(&body);
        Reply::Whole(Response::new(Bytes::new()))
    }
}

impl Ledger {
    /// A message may arrive before its acknowledgement does, while its number is still `next`.
    fn has_sent(&self, mark: &Mark) -> bool {
        self.connections
            .get(mark.connection)
            .is_some_and(|sent| mark.number <= sent.next)
    }

    fn record(&mut self, mark: &Mark, arrived: Duration) {
        let delivered = &mut self.connections[mark.connection].delivered;
        let is_overtaken = delivered.highest() > Some(mark.number);
        if !delivered.insert(mark.number) {
            self.counts.repeated += 1;
            return;
        }

        self.counts.delivered += 1;
        if is_overtaken {
            self.counts.out_of_order += 1;
        }

        let latency = arrived.saturating_sub(mark.due);
        self.latencies.record(latency);
        if let Some(step) = &mut self.step {
            step.latencies.record(latency);
        }
    }

    fn report(&self) -> DeliveryReport {
        DeliveryReport {
            lost: self.count_missing(),
            latency_ms: self.latencies.summary(),
            ..self.counts
        }
    }

    fn count_missing(&self) -> u64 {
        self.connections
            .iter()
            .map(|sent| sent.accepted.count_missing_from(&sent.delivered))
            .sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Sends messages that end as `classes` say, and then delivers those at `deliveries`.
    async fn report_after(classes: &[ReplyClass], deliveries: &[usize]) -> DeliveryReport {
        let receiver = Receiver::start("127.0.0.1:0", 1).await.unwrap();
        let mut marks = Vec::new();
        for class in classes {
            marks.push(receiver.mark(0, Instant::now()));
            receiver.note_sent(0, class);
        }

        for &index in deliveries {
            receiver.note_delivered(marks[index].as_bytes());
        }
        receiver.report()
    }

    const ACCEPTED: ReplyClass = ReplyClass::Accepted { is_awaited: true };
    const THREE_ACCEPTED: [ReplyClass; 3] = [ACCEPTED; 3];

    #[tokio::test]
    async fn an_accepted_message_that_does_not_arrive_is_lost() {
        let report = report_after(&THREE_ACCEPTED, &[0, 2]).await;
        assert_eq!((report.delivered, report.lost), (2, 1));
        assert_eq!(report.out_of_order, 0);
    }

    #[tokio::test]
    async fn a_failed_message_that_does_not_arrive_is_not_lost() {
        let failed = ReplyClass::Failed {
            cause: "reset".into(),
        };
        let report = report_after(&[failed, ACCEPTED], &[1]).await;
        assert_eq!((report.delivered, report.lost), (1, 0));
    }

    #[tokio::test]
    async fn an_answered_call_that_came_here_does_not_hide_the_loss_of_the_next_message() {
        let receiver = Receiver::start("127.0.0.1:0", 1).await.unwrap();
        receiver.note_delivered(receiver.mark(0, Instant::now()).as_bytes());
        receiver.note_sent(0, &ReplyClass::Accepted { is_awaited: false });
        receiver.note_sent(0, &ACCEPTED);

        assert_eq!(receiver.report().lost, 1);
    }

    #[tokio::test]
    async fn a_second_delivery_is_only_a_repeat() {
        let report = report_after(&THREE_ACCEPTED, &[0, 1, 0, 2]).await;
        assert_eq!((report.delivered, report.repeated), (3, 1));
        assert_eq!(report.out_of_order, 0);
    }

    #[tokio::test]
    async fn an_overtaken_message_is_out_of_order() {
        let report = report_after(&THREE_ACCEPTED, &[1, 0, 2]).await;
        assert_eq!((report.delivered, report.out_of_order), (3, 1));
    }

    #[tokio::test]
    async fn a_body_with_no_mark_of_this_run_is_unknown() {
        let receiver = Receiver::start("127.0.0.1:0", 1).await.unwrap();
        receiver.note_delivered(b"another run's");

        let report = receiver.report();
        assert_eq!((report.delivered, report.unknown), (0, 1));
    }
}
