//! One request from its bytes to its reply: the broker's steps, with the harness around them.

mod exchange;
mod file;
mod metrics;
mod pages;
mod process;
mod raw_stub;
mod refusal_log;
mod relay;
mod report;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Instant;

use bytes::Bytes;
use exchange::Exchange;
pub use file::RawFile;
use http::StatusCode;
use http::request::Parts;
use jiff::Timestamp;
pub use metrics::Metrics;
use refusal_log::RefusalLog;

use crate::broker::{Broker, ConfigSnapshot};
use crate::connector::{self, Connector};
use crate::harness::{Harness, Learner, Recorder, split_space};
use crate::model::{MemoryReservation, Refusal, TransactionId, clip};
use crate::net::{HeaderCase, Reply};

/// The senders' side of a gateway.
pub struct RequestHandler {
    broker: Arc<Broker>,
    harness: Arc<Harness>,
    pub metrics: Metrics,
    pub learner: Option<Learner>,
    pub recorder: Option<Recorder>,
    /// Senders on loopback see whole explanations, unless the config says otherwise.
    is_loopback: bool,
    header_case: HeaderCase,
    refusals: RefusalLog,
}

/// A request, as the network hands it over.
pub struct RawRequest<'a> {
    pub head: &'a Parts,
    pub body: Result<Bytes, Refusal>,
    /// Charged for the body.
    pub reservation: MemoryReservation,
    /// `None` for a request from the monitor.
    pub peer: Option<SocketAddr>,
    pub certificate: Option<&'a [u8]>,
    pub is_tls: bool,
    pub started: Instant,
}

impl RequestHandler {
    pub async fn new(
        broker: Arc<Broker>,
        harness: Arc<Harness>,
        learner: Option<Learner>,
        recorder: Option<Recorder>,
        is_loopback: bool,
    ) -> Self {
        Self {
            broker,
            harness,
            metrics: Metrics::default(),
            learner,
            recorder,
            is_loopback,
            header_case: HeaderCase::of(["TransactionID"]).await,
            refusals: RefusalLog::default(),
        }
    }

    pub async fn handle(&self, snapshot: &Arc<ConfigSnapshot>, raw: RawRequest<'_>) -> Reply {
        let head = raw.head;
        let (space, path) = split_space(head.uri.path(), &head.headers);
        let Some((connector, tail)) = Connector::locate(path) else {
            return self.not_found(head, path);
        };
        if let Some(page) = pages::page(&snapshot.config.catalog, head, connector, tail, raw.is_tls)
        {
            return Reply::Whole(page);
        }

        let (space, body) = match self.harness.space(space) {
            Ok(space) => (Some(space), raw.body),
            Err(refusal) => (None, Err(refusal)),
        };
        let exchange = Exchange {
            handler: self,
            snapshot,
            head,
            peer: raw.peer,
            certificate: raw.certificate,
            space,
            id: TransactionId::generate(),
            at: Timestamp::now(),
            started: raw.started,
        };
        exchange.run(connector, tail, body, raw.reservation).await
    }

    fn not_found(&self, head: &Parts, path: &str) -> Reply {
        let explanation = Connector::explain_unknown(path);
        self.refusals.write(|| {
            let path = connector::without_stray_password(path);
            format!(
                "404 for {} {}: {explanation}",
                head.method,
                clip(&path, 200)
            )
        });
        Reply::Whole(connector::explained(StatusCode::NOT_FOUND, &explanation))
    }
}
