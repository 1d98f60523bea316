//! One request from its bytes to its reply: the broker's steps, with the harness around them.

mod log;
mod metrics;
mod pages;
mod proxy;
mod report;
mod steps;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Instant;

use bytes::Bytes;
use http::request::Parts;
use http::{Response, StatusCode};
use jiff::Timestamp;
pub use metrics::Metrics;

use crate::body::Payload;
use crate::broker::{Broker, ConfigSnapshot};
use crate::connector::{self, Connector, Head, Outcome, Request};
use crate::harness::{Harness, InjectedFault, Learner, Recorder, Space, split_space};
use crate::model::{MemoryReservation, Refusal, Routing, TransactionId};
use crate::net::{HeaderCase, Reply};

/// The senders' side of a gateway.
pub struct RequestHandler {
    pub broker: Arc<Broker>,
    pub harness: Arc<Harness>,
    pub metrics: Metrics,
    pub learner: Option<Learner>,
    pub recorder: Option<Recorder>,
    is_loopback: bool,
    header_case: HeaderCase,
    refusals: log::RefusalLog,
}

/// A request, as the network hands it over.
pub struct RawRequest<'a> {
    pub head: &'a Parts,
    pub body: Result<Bytes, Refusal>,
    /// Charged for the body.
    pub reservation: MemoryReservation,
    pub peer: Option<SocketAddr>,
    pub certificate: Option<&'a [u8]>,
    pub is_tls: bool,
    pub started: Instant,
}

/// What is known of a request so far.
struct Visit<'a> {
    handler: &'a RequestHandler,
    setup: &'a Arc<ConfigSnapshot>,
    head: &'a Parts,
    /// The head without its secrets, until the journal takes it.
    kept: Head,
    peer: Option<SocketAddr>,
    started: Instant,
    at: Timestamp,
    id: TransactionId,
    /// `None` if the request named a space that cannot be had.
    space: Option<Arc<Space>>,
    request: Request,
    transaction: Option<Arc<Routing>>,
    variables: crate::model::Pairs,
    bodies: Option<Vec<Payload>>,
    lacks_subqueue: bool,
    strike: InjectedFault,
    /// Its number in the journal, once it is there.
    number: Option<u64>,
    slot: Option<tokio::sync::OwnedSemaphorePermit>,
    /// A real gateway's reply, while recording.
    relayed: Option<Response<Bytes>>,
}

impl RequestHandler {
    pub async fn new(
        broker: Arc<Broker>,
        harness: Arc<Harness>,
        learner: Option<Learner>,
        recorder: Option<Recorder>,
        is_loopback: bool,
    ) -> Self {
        let header_case = HeaderCase::of(["TransactionID"]).await;
        Self {
            broker,
            harness,
            metrics: Metrics::default(),
            learner,
            recorder,
            is_loopback,
            header_case,
            refusals: log::RefusalLog::default(),
        }
    }

    pub async fn handle(&self, setup: &Arc<ConfigSnapshot>, arrival: RawRequest<'_>) -> Reply {
        let RawRequest {
            head,
            body,
            reservation,
            peer,
            certificate,
            is_tls,
            started,
        } = arrival;
        let (space, path) = split_space(head.uri.path(), &head.headers);
        let Some((connector, tail)) = Connector::locate(path) else {
            let explanation = Connector::explain_unknown(path);
            self.refusals.write(|| {
                format!(
                    "404 for {} {}: {explanation}",
                    head.method,
                    crate::model::clip(&connector::without_stray_password(path), 200)
                )
            });
            return Reply::Whole(connector::explained(StatusCode::NOT_FOUND, &explanation));
        };
        if let Some(page) = pages::page(setup, head, connector, tail, is_tls) {
            return Reply::Whole(page);
        }
        let space = self.harness.space(space);
        let mut visit = Visit {
            handler: self,
            setup,
            head,
            kept: Head::new(&head.method, &head.uri, &head.headers),
            peer,
            started,
            at: Timestamp::now(),
            id: TransactionId::generate(),
            space: space.as_ref().ok().cloned(),
            request: Request::new(connector),
            transaction: None,
            variables: Vec::new(),
            bodies: None,
            lacks_subqueue: false,
            strike: InjectedFault::default(),
            number: None,
            slot: None,
            relayed: None,
        };
        let outcome = visit
            .run(tail, space.and(body), reservation, certificate)
            .await
            .unwrap_or_else(Outcome::Refused);
        let (response, outcome) = visit.render(outcome).await;
        let (reply, delay) = visit.conclude(response, outcome);
        if !delay.is_zero() {
            // The handler stays taken meanwhile.
            Box::pin(tokio::time::sleep(delay)).await;
        }
        reply
    }
}
