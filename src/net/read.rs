//! Reading a request within the limits.

use std::time::Duration;

use bytes::Bytes;
use bytesize::ByteSize;
use futures_util::FutureExt;
use http::header;
use http::request::Parts;
use http_body_util::BodyExt;
use hyper::body::{Body, Frame, Incoming};
use tokio::time::{Instant, sleep, timeout, timeout_at};

use crate::model::{HumanDuration, MemoryPromise, MemoryReservation, Reason, Refusal};

/// Below this rate a sender could hold a connection for days.
const MIN_BYTES_PER_SECOND: u64 = 8 * 1024;
/// A client that is still sending when the connection closes may never see its refusal.
const LINGER: Duration = Duration::from_secs(10);

/// A body that declares more than this is promised its memory before it is read.
const LARGE_BODY_BYTES: usize = 1 << 20;
/// It asks once this much has come, so that a head alone holds nothing.
const BYTES_BEFORE_PROMISE: usize = 64 * 1024;
const MAX_WAIT_FOR_PROMISE: Duration = Duration::from_secs(10);
const PROMISE_POLL: Duration = Duration::from_millis(10);
/// An upload that stalls for this long, or lags so far behind the rate below, loses its promise.
const PROMISE_GRACE: Duration = Duration::from_secs(1);
const PROMISE_BYTES_PER_SECOND: u64 = 256 * 1024;

/// How large and how slow a request's body may be.
#[derive(Clone, Copy)]
pub struct ReadLimits {
    pub body: usize,
    pub timeout: Duration,
}

/// A body on its way in.
struct Upload<'a> {
    limits: ReadLimits,
    declared: Option<usize>,
    bytes: Vec<u8>,
    reservation: &'a mut MemoryReservation,
    promise: Option<MemoryPromise>,
    /// When the sender was first waited for.
    started: Option<Instant>,
}

pub fn check_head(head: &Parts, limit: usize) -> Result<(), Refusal> {
    let url = head
        .uri
        .path_and_query()
        .map_or(0, |url| url.as_str().len());
    let lines = head
        .headers
        .iter()
        .map(|(name, value)| name.as_str().len() + value.len() + 4);
    if url + lines.sum::<usize>() <= limit {
        return Ok(());
    }

    let size = ByteSize(limit as u64);
    let explanation = format!(
        "The URL and headers are larger than {size} (limits.headers). Drop stale cookies, or \
         raise the limit."
    );
    Err(Refusal::new(Reason::TooLarge, explanation))
}

/// Reads the whole body, and charges `reservation` for bytes as they arrive. `proceed` carries an
/// earlier refusal.
pub async fn read_body(
    head: &Parts,
    mut body: Incoming,
    mut proceed: Result<(), Refusal>,
    limits: ReadLimits,
    reservation: &mut MemoryReservation,
) -> Result<Bytes, Refusal> {
    if proceed.is_ok() && body.size_hint().lower() > limits.body as u64 {
        proceed = Err(too_large(limits));
    }

    let result = match proceed {
        // Asking for the body would tell this client to send it.
        Err(refusal) if head.headers.contains_key(header::EXPECT) => return Err(refusal),
        Err(refusal) => Err(refusal),
        Ok(()) => {
            Upload::new(&body, limits, reservation)
                .read(&mut body)
                .await
        }
    };

    if result.is_err() && !body.is_end_stream() {
        let discard_the_rest = async move { while let Some(Ok(_)) = body.frame().await {} };
        tokio::spawn(timeout(LINGER.min(limits.timeout), discard_the_rest));
    }
    result
}

impl<'a> Upload<'a> {
    fn new(body: &Incoming, limits: ReadLimits, reservation: &'a mut MemoryReservation) -> Self {
        Self {
            limits,
            declared: body.size_hint().exact().map(|length| length as usize),
            bytes: Vec::new(),
            reservation,
            promise: None,
            started: None,
        }
    }

    async fn read(mut self, body: &mut Incoming) -> Result<Bytes, Refusal> {
        let mut unpromised = self.declared.filter(|length| *length > LARGE_BODY_BYTES);
        while !body.is_end_stream() {
            // Mostly the body is there already, and needs no clock.
            let frame = match body.frame().now_or_never() {
                Some(frame) => frame,
                None => Box::pin(self.wait_for_frame(body)).await?,
            };
            let Some(frame) = frame else { break };
            if let Some(data) = frame.map_err(incomplete)?.data_ref() {
                self.append(data)?;
            }

            if let Some(length) = unpromised.take_if(|_| self.bytes.len() >= BYTES_BEFORE_PROMISE) {
                Box::pin(self.wait_for_promise(length)).await?;
            }
        }

        self.bytes.shrink_to_fit();
        Ok(self.bytes.into())
    }

    async fn wait_for_frame(
        &mut self,
        body: &mut Incoming,
    ) -> Result<Option<hyper::Result<Frame<Bytes>>>, Refusal> {
        let now = Instant::now();
        let started = *self.started.get_or_insert(now);
        // The time by which a sender at this rate would have sent what has come, at most now.
        let received = self.bytes.len() as u64;
        let on_pace = |rate: u64| now.min(started + Duration::from_millis(received * 1000 / rate));

        if self.promise.is_some() {
            let deadline =
                on_pace(PROMISE_BYTES_PER_SECOND) + PROMISE_GRACE.min(self.limits.timeout);
            match timeout_at(deadline, body.frame()).await {
                Ok(frame) => return Ok(frame),
                Err(_) => self.promise = None,
            }
        }

        let deadline = on_pace(MIN_BYTES_PER_SECOND) + self.limits.timeout;
        timeout_at(deadline, body.frame())
            .await
            .map_err(|_| too_slow(self.limits))
    }

    async fn wait_for_promise(&mut self, length: usize) -> Result<(), Refusal> {
        let budget = self.reservation.budget();
        let deadline = Instant::now() + MAX_WAIT_FOR_PROMISE.min(self.limits.timeout);
        loop {
            self.promise = budget.promise(length - self.bytes.len());
            if self.promise.is_some() {
                // The wait was not the sender's fault.
                self.started = None;
                return Ok(());
            }

            if length > budget.limit() || Instant::now() >= deadline {
                return Err(budget.refusal(length));
            }
            sleep(PROMISE_POLL).await;
        }
    }

    fn append(&mut self, data: &[u8]) -> Result<(), Refusal> {
        let needed = self.bytes.len() + data.len();
        if needed > self.limits.body {
            return Err(too_large(self.limits));
        }

        self.reservation.grow(data.len())?;
        if let Some(promise) = &mut self.promise {
            promise.release(data.len());
        }

        if needed > self.bytes.capacity() {
            // The buffer grows with what has come. A declared length only caps it.
            let capacity = (needed * 2).min(self.declared.unwrap_or(self.limits.body));
            self.bytes
                .reserve_exact(capacity.max(needed) - self.bytes.len());
        }
        self.bytes.extend_from_slice(data);
        Ok(())
    }
}

fn incomplete(error: hyper::Error) -> Refusal {
    let cause = super::with_causes(&error);
    let explanation = format!(
        "The body did not arrive whole ({cause}). Check Content-Length, and send it again."
    );
    Refusal::new(Reason::BadEnvelope, explanation)
}

fn too_large(limits: ReadLimits) -> Refusal {
    let size = ByteSize(limits.body as u64);
    let explanation = format!(
        "The body is larger than {size} (limits.body). Compress it, send it in segments, or raise \
         the limit."
    );
    Refusal::new(Reason::TooLarge, explanation)
}

fn too_slow(limits: ReadLimits) -> Refusal {
    let timeout = HumanDuration(limits.timeout);
    let explanation = format!(
        "The body stalled, or lagged behind 8 KiB a second, for {timeout} (limits.slow_sender). \
         Send it faster, or raise the limit."
    );
    Refusal::new(Reason::TooLarge, explanation)
}
