//! Reading a request within the limits.

use std::time::Duration;

use bytes::Bytes;
use bytesize::ByteSize;
use futures_util::FutureExt;
use http::header;
use http::request::Parts;
use http_body_util::BodyExt;
use hyper::body::{Body, Incoming};
use tokio::time::{Instant, timeout, timeout_at};

use crate::model::{HumanDuration, MemoryReservation, Reason, Refusal};

/// Below this rate a sender could hold a connection for days.
const LEAST_BYTES_PER_SECOND: u64 = 8 * 1024;
/// A client that is still sending when the connection closes may never see its refusal.
const LINGER: Duration = Duration::from_secs(10);

#[derive(Clone, Copy)]
pub struct ReadLimits {
    pub body: usize,
    pub timeout: Duration,
}

pub fn check_head(head: &Parts, limit: usize) -> Result<(), Refusal> {
    let url = head
        .uri
        .path_and_query()
        .map_or(0, |url| url.as_str().len());
    if url
        + head
            .headers
            .iter()
            .map(|(name, value)| name.as_str().len() + value.len() + 4)
            .sum::<usize>()
        <= limit
    {
        return Ok(());
    }
    let size = ByteSize(limit as u64);
    Err(Refusal::new(
        Reason::TooLarge,
        format!(
            "The URL and headers are larger than {size} (limits.headers). Drop stale cookies, or raise the limit."
        ),
    ))
}

/// Reads the whole body, and charges `reservation` for bytes as they arrive. `proceed` carries an earlier refusal.
pub async fn read_body(
    head: &Parts,
    mut body: Incoming,
    proceed: Result<(), Refusal>,
    limits: ReadLimits,
    reservation: &mut MemoryReservation,
) -> Result<Bytes, Refusal> {
    let declared_too_large = body.size_hint().lower() > limits.body as u64;
    let proceed = proceed.and(if declared_too_large {
        Err(too_large(limits))
    } else {
        Ok(())
    });
    // Asking for the body would tell this client to send it.
    if head.headers.contains_key(header::EXPECT) {
        proceed.clone()?;
    }
    let result = match proceed {
        Ok(()) => collect(&mut body, limits, reservation).await,
        Err(refusal) => Err(refusal),
    };
    if result.is_err() && !body.is_end_stream() {
        tokio::spawn(timeout(LINGER.min(limits.timeout), async move {
            while let Some(Ok(_)) = body.frame().await {}
        }));
    }
    result
}

async fn collect(
    body: &mut Incoming,
    limits: ReadLimits,
    reservation: &mut MemoryReservation,
) -> Result<Bytes, Refusal> {
    let (mut started, declared) = (None, body.size_hint().exact());
    let mut bytes: Vec<u8> = Vec::new();
    while !body.is_end_stream() {
        let earned = Duration::from_millis(bytes.len() as u64 * 1000 / LEAST_BYTES_PER_SECOND);
        let mut next = body.frame();
        // Mostly the body is there already, and needs no clock.
        let next = match (&mut next).now_or_never() {
            Some(frame) => Ok(frame),
            None => {
                let now = Instant::now();
                Box::pin(timeout_at(
                    now.min(*started.get_or_insert(now) + earned) + limits.timeout,
                    next,
                ))
                .await
            }
        };
        let frame = match next {
            Err(_) => return Err(too_slow(limits)),
            Ok(None) => break,
            Ok(Some(frame)) => frame.map_err(|error| {
                let cause = super::with_causes(&error);
                Refusal::new(
                    Reason::BadEnvelope,
                    format!("The body did not arrive whole ({cause}). Check Content-Length, and send it again."),
                )
            })?,
        };
        let Some(data) = frame.data_ref() else {
            continue;
        };
        let needed = bytes.len() + data.len();
        if needed > limits.body {
            return Err(too_large(limits));
        }
        reservation.grow(data.len())?;
        if needed > bytes.capacity() {
            // Room grows with what has come. A declared length only caps it.
            let room = (needed * 2).min(declared.map_or(limits.body, |declared| declared as usize));
            bytes.reserve_exact(room.max(needed) - bytes.len());
        }
        bytes.extend_from_slice(data);
    }
    bytes.shrink_to_fit();
    Ok(bytes.into())
}

fn too_large(limits: ReadLimits) -> Refusal {
    let size = ByteSize(limits.body as u64);
    Refusal::new(
        Reason::TooLarge,
        format!(
            "The body is larger than {size} (limits.body). Compress it, send it in segments, or raise the limit."
        ),
    )
}

fn too_slow(limits: ReadLimits) -> Refusal {
    let span = HumanDuration(limits.timeout);
    Refusal::new(
        Reason::TooLarge,
        format!(
            "The body stalled, or lagged behind 8 KiB a second, for {span} (limits.slow_sender). Send it faster, or raise the limit."
        ),
    )
}
