//! What the two listeners do with a request: a bounded read, and then the request handler or the
//! admin API.

use std::sync::Arc;
use std::time::Instant;

use bytes::Bytes;
use http::Request;
use http::request::Parts;
use hyper::body::{Body, Incoming};
use tokio::task::yield_now;
use tokio_rustls::TlsAcceptor;

use super::app::App;
use crate::admin::Admin;
use crate::config::{Config, Limits};
use crate::cpu_pool;
use crate::model::{MemoryBudget, MemoryReservation, Reason, Refusal};
use crate::net::{self, Peer, ReadLimits, Reply, Rules, Service};
use crate::request_handler::RawRequest;

/// The admin side has its own share, so that a crowd of senders cannot shut an administrator out.
const MAX_ADMIN_CONNECTIONS: usize = 1024;

/// The TLS of each listener that has any.
pub(super) struct Acceptors {
    senders: Option<TlsAcceptor>,
    admin: Option<TlsAcceptor>,
}

/// The listener for senders.
pub(super) struct SenderSide {
    pub app: Arc<App>,
}

/// The listener for the admin API and the web monitor.
pub(super) struct AdminSide {
    pub app: Arc<App>,
    pub admin: Arc<Admin>,
}

impl Acceptors {
    pub fn new(config: &Config) -> Result<Self, String> {
        let Some(identity) = &config.settings.tls else {
            return Ok(Self {
                senders: None,
                admin: None,
            });
        };

        // Asking makes browsers prompt, so it is done only if some node needs it.
        let mut nodes = config.catalog.definitions().nodes.values();
        let asks_for_certificates = nodes.any(|node| !node.certificates.is_empty());
        let senders = Some(net::tls::acceptor(identity, asks_for_certificates)?);
        let admin = if config.settings.access.tls {
            Some(net::tls::acceptor(identity, false)?)
        } else {
            None
        };
        Ok(Self { senders, admin })
    }
}

impl Service for SenderSide {
    fn rules(&self) -> Rules {
        rules(&self.app, self.app.acceptors.load().senders.clone())
    }

    async fn call(self: Arc<Self>, request: Request<Incoming>, peer: &Peer) -> Reply {
        let started = Instant::now();
        let snapshot = self.app.broker.snapshot();
        let mut reservation = self.app.broker.memory().reservation();
        let (head, body) = request.into_parts();
        let body = read(
            &head,
            body,
            peer,
            &snapshot.config.settings.limits,
            &mut reservation,
        )
        .await;
        let raw = RawRequest {
            head: &head,
            body,
            reservation,
            peer: Some(peer.address),
            certificate: peer.certificate(),
            is_tls: peer.is_tls,
            started,
        };

        // Under load many requests are then read, then handled, then answered, and the code of each
        // step stays in the processor's caches. That gives a third more of them a second.
        yield_now().await;
        let reply = self.app.handler.handle(&snapshot, raw).await;
        yield_now().await;
        reply
    }
}

impl Service for AdminSide {
    fn rules(&self) -> Rules {
        let tls = self.app.acceptors.load().admin.clone();
        Rules {
            connections: MAX_ADMIN_CONNECTIONS,
            ..rules(&self.app, tls)
        }
    }

    async fn call(self: Arc<Self>, request: Request<Incoming>, peer: &Peer) -> Reply {
        let snapshot = self.app.broker.snapshot();
        let (head, body) = request.into_parts();

        // Small requests go uncharged, so that senders who fill the memory can be dealt with.
        let mut reservation = match body.size_hint().upper() {
            Some(size) if size <= cpu_pool::MAX_INLINE_BYTES as u64 => {
                MemoryBudget::unlimited().reservation()
            }
            _ => self.app.broker.memory().reservation(),
        };
        let admitted = async {
            let identity = self.admin.admit(&head)?;
            let body = read(
                &head,
                body,
                peer,
                &snapshot.config.settings.limits,
                &mut reservation,
            )
            .await?;
            Ok((identity, body))
        };
        let admitted = admitted.await;

        Reply::Whole(self.admin.respond(head, admitted).await)
    }
}

fn rules(app: &App, tls: Option<TlsAcceptor>) -> Rules {
    let snapshot = app.broker.snapshot();
    let limits = &snapshot.config.settings.limits;
    Rules {
        connections: limits.connections,
        idle: limits.idle.0,
        head_bytes: Limits::bytes(limits.headers),
        tls,
    }
}

async fn read(
    head: &Parts,
    body: Incoming,
    peer: &Peer,
    limits: &Limits,
    reservation: &mut MemoryReservation,
) -> Result<Bytes, Refusal> {
    let mut proceed = net::check_head(head, Limits::bytes(limits.headers));
    if proceed.is_ok() && peer.is_past_limit {
        let explanation = "Every connection that is allowed (limits.connections) is in the middle \
                           of a request. Send again later.";
        proceed = Err(Refusal::new(Reason::Busy, explanation));
    }

    let limits = ReadLimits {
        body: Limits::bytes(limits.body),
        timeout: limits.slow_sender.0,
    };
    net::read_body(head, body, proceed, limits, reservation).await
}
