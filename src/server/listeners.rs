//! What the two listeners do with a request: a bounded read, and then the desk or the admin API.

use std::sync::Arc;
use std::time::Instant;

use arc_swap::ArcSwap;
use bytes::Bytes;
use http::Request;
use http::request::Parts;
use hyper::body::Incoming;
use tokio::task::yield_now;
use tokio_rustls::TlsAcceptor;

use crate::admin::Admin;
use crate::config::{Config, Limits};
use crate::model::{MemoryReservation, Reason, Refusal};
use crate::net::{self, Peer, ReadLimits, Reply, Rules, Service};
use crate::request_handler::{RawRequest, RequestHandler};

/// The admin side has its own share, so that a crowd of senders cannot shut an administrator out.
const ADMIN_CONNECTIONS: usize = 1024;

/// For the senders' listener, and for the admin's.
pub(super) struct Tls(ArcSwap<[Option<TlsAcceptor>; 2]>);

impl Tls {
    pub fn new(config: &Config) -> Result<Self, String> {
        let identity = config.settings.tls.as_ref();
        // Asking makes browsers prompt, so it is done only if some node needs it.
        let asks = config
            .catalog
            .definitions()
            .nodes
            .values()
            .any(|node| !node.certificates.is_empty());
        let senders = identity
            .map(|identity| net::tls::acceptor(identity, asks))
            .transpose()?;
        let admin = identity
            .filter(|_| config.settings.access.tls)
            .map(|identity| net::tls::acceptor(identity, false))
            .transpose()?;
        Ok(Self(ArcSwap::from_pointee([senders, admin])))
    }

    pub fn replace(&self, other: Self) {
        self.0.store(other.0.into_inner());
    }
}

fn rules(handler: &RequestHandler, tls: Option<TlsAcceptor>) -> Rules {
    let setup = handler.broker.setup();
    let limits = &setup.config.settings.limits;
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
    if peer.is_past_limit {
        proceed = proceed.and(Err(Refusal::new(
            Reason::Busy,
            "Every connection that is allowed (limits.connections) is in the middle of a request. Send again later.",
        )));
    }
    net::read_body(
        head,
        body,
        proceed,
        ReadLimits {
            body: Limits::bytes(limits.body),
            timeout: limits.slow_sender.0,
        },
        reservation,
    )
    .await
}

pub(super) struct SenderSide {
    pub handler: Arc<RequestHandler>,
    pub tls: Arc<Tls>,
}

impl Service for SenderSide {
    fn rules(&self) -> Rules {
        rules(&self.handler, self.tls.0.load()[0].clone())
    }

    async fn call(self: Arc<Self>, request: Request<Incoming>, peer: &Peer) -> Reply {
        let (started, setup, mut reservation) = (
            Instant::now(),
            self.handler.broker.setup(),
            self.handler.broker.memory().reservation(),
        );
        let (head, body) = request.into_parts();
        let body = read(
            &head,
            body,
            peer,
            &setup.config.settings.limits,
            &mut reservation,
        )
        .await;
        let arrival = RawRequest {
            head: &head,
            body,
            reservation,
            peer: Some(peer.address),
            certificate: peer.certificate(),
            is_tls: peer.is_tls,
            started,
        };
        // Under load many requests are then read, then handled, then answered, and the code of each step stays in the
        // processor's caches. That gives a third more of them a second.
        yield_now().await;
        let reply = self.handler.handle(&setup, arrival).await;
        yield_now().await;
        reply
    }
}

pub(super) struct AdminSide {
    pub admin: Arc<Admin>,
    pub handler: Arc<RequestHandler>,
    pub tls: Arc<Tls>,
}

impl Service for AdminSide {
    fn rules(&self) -> Rules {
        Rules {
            connections: ADMIN_CONNECTIONS,
            ..rules(&self.handler, self.tls.0.load()[1].clone())
        }
    }

    async fn call(self: Arc<Self>, request: Request<Incoming>, peer: &Peer) -> Reply {
        let (setup, (head, body)) = (self.handler.broker.setup(), request.into_parts());
        let limits = &setup.config.settings.limits;
        // Small requests are let through uncharged, so that senders who fill the memory can still be dealt with.
        let is_small = hyper::body::Body::size_hint(&body)
            .upper()
            .is_some_and(|size| size <= crate::cpu_pool::MAX_INLINE_BYTES as u64);
        let mut reservation = if is_small {
            crate::model::MemoryBudget::unlimited().reservation()
        } else {
            self.handler.broker.memory().reservation()
        };
        let admitted = match self.admin.admit(&head) {
            Ok(role) => read(&head, body, peer, limits, &mut reservation)
                .await
                .map(|body| (role, body))
                .map_err(Into::into),
            Err(error) => Err(error),
        };
        Reply::Whole(self.admin.respond(head, admitted).await)
    }
}
