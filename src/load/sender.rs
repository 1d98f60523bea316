//! One connection's loop.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use http::{HeaderName, Response, header};
use parking_lot::Mutex;

use super::MessageSource;
use super::connection::Http1Connection;
use super::receiver::Receiver;
use super::schedule::Tickets;
use super::tally::{ReplyClass, Tally};
use crate::body::DecodeLimits;
use crate::connector::read_reply;
use crate::model::{clip, printable};
use crate::net::tls::with_advice;

/// A server that is down must not be met with a spin.
const AFTER_FAILED_CONNECT: Duration = Duration::from_millis(10);
/// Servers close a connection that has been idle for some seconds.
const MAY_BE_STALE: Duration = Duration::from_secs(1);
static KEPT_HEADERS: [HeaderName; 2] = [
    header::CONTENT_ENCODING,
    HeaderName::from_static("x-psigw-explanation"),
];

pub(super) struct Shared {
    pub sources: Vec<MessageSource>,
    pub tickets: Arc<Tickets>,
    pub tally: Mutex<Tally>,
    pub tls: Arc<rustls::ClientConfig>,
    pub timeout: Duration,
    pub receiver: Option<Arc<Receiver>>,
}

/// The error is a mistake in a template, which ends the run.
pub(super) async fn send(
    shared: Arc<Shared>,
    lane: usize,
    mut line: Option<Http1Connection>,
) -> Result<(), String> {
    let mut last_used = Instant::now();
    while let Some(ticket) = shared.tickets.next().await {
        let (index, turn) = choose(&shared.sources, ticket.number);
        let source = &shared.sources[index];
        let mark = shared
            .receiver
            .as_ref()
            .map(|receiver| receiver.mark(lane, ticket.due));
        let request = source.request(turn, mark.as_deref())?;
        let began = Instant::now();
        let attempt = exchange(
            &shared,
            source,
            &mut line,
            &request,
            began - last_used > MAY_BE_STALE,
        );
        let verdict = match tokio::time::timeout(shared.timeout, attempt).await {
            Ok(Ok(reply)) => judge(&reply),
            Ok(Err(error)) => ReplyClass::Failed(with_advice(error.to_string())),
            Err(_) => ReplyClass::Failed("no reply within the timeout".into()),
        };
        last_used = Instant::now();
        let is_unconnected = line.is_none() && matches!(verdict, ReplyClass::Failed(_));
        shared
            .receiver
            .iter()
            .for_each(|receiver| receiver.note_sent(lane, &verdict));
        shared
            .tally
            .lock()
            .record(index, verdict, &ticket, began, last_used, request.len());
        if is_unconnected {
            tokio::time::sleep(AFTER_FAILED_CONNECT).await;
        }
    }
    Ok(())
}

/// The mix is exact: of every so many requests as the weights add up to, each operation gets its weight.
/// Returns its index, and how many of that operation came before.
fn choose(sources: &[MessageSource], number: u64) -> (usize, u64) {
    let whole: u64 = sources.iter().map(|source| u64::from(source.weight)).sum();
    let mut place = number % whole;
    for (index, source) in sources.iter().enumerate() {
        match place.checked_sub(source.weight.into()) {
            Some(further) => place = further,
            None => return (index, number / whole * u64::from(source.weight) + place),
        }
    }
    unreachable!("the place is below the sum of the weights")
}

/// Leaves a line in `slot` only if it can carry another request.
async fn exchange(
    shared: &Shared,
    source: &MessageSource,
    slot: &mut Option<Http1Connection>,
    request: &[u8],
    mut may_be_stale: bool,
) -> io::Result<Response<Bytes>> {
    loop {
        let mut line = match slot.take() {
            Some(line) => line,
            None => {
                may_be_stale = false;
                Box::pin(Http1Connection::connect(source.url(), &shared.tls)).await?
            }
        };
        match line.send(request, &KEPT_HEADERS).await {
            Err(_) if may_be_stale && !line.has_heard => {}
            result => {
                *slot = (result.is_ok() && !line.is_spent).then_some(line);
                return result;
            }
        }
    }
}

fn judge(reply: &Response<Bytes>) -> ReplyClass {
    match read_reply(reply, DecodeLimits::GENEROUS) {
        Ok(_) if reply.status().is_success() => ReplyClass::Accepted,
        Ok(_) => ReplyClass::Failed(format!("HTTP {}", reply.status())),
        Err(rejection) => {
            let number = rejection
                .catalogue_number()
                .unwrap_or_else(|| format!("HTTP {}", reply.status().as_u16()));
            ReplyClass::Refused(number, printable(&clip(&rejection.to_string(), 400)).into())
        }
    }
}
