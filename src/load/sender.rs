//! One connection's loop: take a ticket, send a request, classify its reply.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use http::{HeaderName, Response, Uri, header};
use parking_lot::Mutex;

use super::MessageSource;
use super::connection::Http1Connection;
use super::receiver::Receiver;
use super::schedule::Tickets;
use super::tally::{ReplyClass, Sample, Tally};
use crate::body::DecodeLimits;
use crate::connector::{is_acknowledgement, read_reply};
use crate::model::{clip, printable};
use crate::net::tls::with_advice;

/// A server that is down must not be met with a spin.
const RECONNECT_DELAY: Duration = Duration::from_millis(10);
/// Servers close a connection that has been idle for some seconds.
const STALE_AFTER: Duration = Duration::from_secs(1);
const MAX_EXAMPLE_LENGTH: usize = 400;

/// What all the connections of a run have in common.
pub(super) struct Shared {
    pub sources: Vec<MessageSource>,
    pub tally: Mutex<Tally>,
    pub tls: Arc<rustls::ClientConfig>,
    pub timeout: Duration,
    pub receiver: Option<Arc<Receiver>>,
}

impl Shared {
    pub fn new(
        sources: Vec<MessageSource>,
        tls: rustls::ClientConfig,
        timeout: Duration,
        receiver: Option<Arc<Receiver>>,
    ) -> Self {
        Self {
            tally: Mutex::new(Tally::new(&sources)),
            sources,
            tls: Arc::new(tls),
            timeout,
            receiver,
        }
    }
}

/// Sends until the tickets run out. The error is a mistake in a template, which ends the run.
pub(super) async fn run(
    shared: Arc<Shared>,
    tickets: Arc<Tickets>,
    index: usize,
    mut connection: Option<Http1Connection>,
) -> Result<(), String> {
    let weights: Vec<u64> = shared.sources.iter().map(MessageSource::weight).collect();
    let mut last_used = Instant::now();

    while let Some(ticket) = tickets.next().await {
        let (operation, turn) = choose_operation(&weights, ticket.number);
        let source = &shared.sources[operation];
        let receiver = shared.receiver.as_deref().filter(|_| source.is_marked());
        let mark = receiver.map(|receiver| receiver.mark(index, ticket.due));
        let request = source.request(turn, mark.as_deref())?;

        let began = Instant::now();
        let may_be_stale = began - last_used > STALE_AFTER;
        let url = source.url();
        let attempt = exchange(&mut connection, may_be_stale, url, &shared.tls, &request);
        let class = match tokio::time::timeout(shared.timeout, attempt).await {
            Ok(Ok(reply)) => classify(&reply, mark.is_some()),
            Ok(Err(error)) => ReplyClass::failed(with_advice(error.to_string())),
            Err(_) => ReplyClass::failed("no reply within the timeout"),
        };
        last_used = Instant::now();
        let has_lost_server = connection.is_none() && matches!(class, ReplyClass::Failed { .. });

        if let Some(receiver) = receiver {
            receiver.note_sent(index, &class);
        }
        shared.tally.lock().record(Sample {
            operation,
            stage: ticket.stage,
            class,
            ended: last_used,
            start_delay: began - ticket.due,
            had_to_queue: ticket.had_to_queue,
            latency: last_used - ticket.due,
            bytes: request.len(),
        });

        if has_lost_server {
            tokio::time::sleep(RECONNECT_DELAY).await;
        }
    }
    Ok(())
}

/// Returns the index of a request's operation, and how many of that operation came before it.
///
/// The mix is exact: of every so many requests as the weights add up to, each operation gets its
/// weight. They are spread evenly, so that a short stretch of the run has the same mix.
fn choose_operation(weights: &[u64], mut number: u64) -> (usize, u64) {
    let last = weights.len() - 1;
    let mut remaining_weight: u64 = weights.iter().sum();

    // Each operation takes its share of the requests that those before it have left.
    for (index, &weight) in weights[..last].iter().enumerate() {
        let share_of = |requests: u64| {
            let weighted = u128::from(requests) * u128::from(weight);
            weighted.div_ceil(remaining_weight.into()) as u64
        };
        let turn = share_of(number);
        if share_of(number + 1) > turn {
            return (index, turn);
        }
        number -= turn;
        remaining_weight -= weight;
    }
    (last, number)
}

/// Sends on the connection in `slot`, or on a new one, and leaves it there only if it can carry
/// another request. A stale connection that fails before any reply is replaced, once.
async fn exchange(
    slot: &mut Option<Http1Connection>,
    mut may_be_stale: bool,
    url: &Uri,
    tls: &Arc<rustls::ClientConfig>,
    request: &[u8],
) -> io::Result<Response<Bytes>> {
    loop {
        let mut connection = match slot.take() {
            Some(connection) => connection,
            None => {
                may_be_stale = false;
                // A TLS handshake is a large future, which every request would otherwise carry.
                Box::pin(Http1Connection::connect(url, tls)).await?
            }
        };

        let result = connection.send(request, needed_header).await;
        if result.is_err() && may_be_stale && !connection.has_reply_started() {
            continue;
        }

        if result.is_ok() && connection.is_reusable() {
            *slot = Some(connection);
        }
        return result;
    }
}

/// Keeps what `read_reply` needs. The usual reply has none of it, and so allocates no header map.
fn needed_header(name: &str, value: &[u8]) -> Option<HeaderName> {
    if name.eq_ignore_ascii_case("content-type") {
        let is_plain_utf8 = value.starts_with(b"text/") && value.ends_with(b"charset=UTF-8");
        (!is_plain_utf8).then_some(header::CONTENT_TYPE)
    } else if name.eq_ignore_ascii_case("content-encoding") {
        Some(header::CONTENT_ENCODING)
    } else if name.eq_ignore_ascii_case("x-psigw-explanation") {
        Some(HeaderName::from_static("x-psigw-explanation"))
    } else {
        None
    }
}

fn classify(reply: &Response<Bytes>, is_marked: bool) -> ReplyClass {
    let status = reply.status();
    match read_reply(reply, DecodeLimits::GENEROUS) {
        Ok(body) if status.is_success() => ReplyClass::Accepted {
            is_awaited: is_marked && is_acknowledgement(reply, &body),
        },
        Ok(_) => ReplyClass::failed(format!("HTTP {status}")),
        Err(error) => ReplyClass::Refused {
            number: error
                .catalogue_number()
                .unwrap_or_else(|| format!("HTTP {}", status.as_u16())),
            text: printable(&clip(&error.to_string(), MAX_EXAMPLE_LENGTH)).into(),
        },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mix_is_exact_and_evenly_spread_and_skips_no_turn() {
        let weights = [70, 5, 25];
        let mut turns = [0; 3];

        for number in 0..300 {
            let (operation, turn) = choose_operation(&weights, number);
            assert_eq!(turn, turns[operation]);
            turns[operation] += 1;

            let exact_share = (number + 1) * weights[operation] / 100;
            assert!(turns[operation].abs_diff(exact_share) <= 1, "{number}");
        }
        assert_eq!(turns, [210, 15, 75]);
    }
}
