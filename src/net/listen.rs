//! The accept loop.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use http::Request;
use hyper::body::Incoming;
use parking_lot::Mutex;
use tokio::net::{TcpListener, TcpSocket};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::{Peer, Reply, connection};

/// Connections past the limit that are let in only to be told so.
const TOLD_AT_ONCE: usize = 64;
const BACKLOG: u32 = 4096;
const PAUSE: Duration = Duration::from_millis(20);

pub trait Service: Send + Sync + 'static {
    /// Asked for each new connection, so a reloaded config applies.
    fn rules(&self) -> Rules;

    fn call(
        self: Arc<Self>,
        request: Request<Incoming>,
        peer: &Peer,
    ) -> impl Future<Output = Reply> + Send;
}

#[derive(Clone)]
pub struct Rules {
    pub connections: usize,
    pub idle: Duration,
    pub head_bytes: usize,
    pub tls: Option<TlsAcceptor>,
}

pub async fn bind(address: &str) -> io::Result<TcpListener> {
    let mut addresses: Vec<_> = tokio::net::lookup_host(address).await?.collect();
    addresses.sort_by_key(|address| address.is_ipv6());
    let address = *addresses
        .first()
        .ok_or_else(|| io::Error::other("the name has no address"))?;
    let socket = if address.is_ipv4() {
        TcpSocket::new_v4()
    } else {
        TcpSocket::new_v6()
    }?;
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

/// Serves until `stop`, then until the requests in progress are answered.
pub async fn serve<S: Service>(listener: TcpListener, service: Arc<S>, stop: CancellationToken) {
    let open = Arc::new(Open::default());
    let tasks = TaskTracker::new();
    for id in 0.. {
        let Some(accepted) = stop.run_until_cancelled(listener.accept()).await else {
            break;
        };
        let Ok((stream, address)) = accepted else {
            // Mostly the system's limit on open files.
            open.evict_idlest();
            tokio::time::sleep(PAUSE).await;
            continue;
        };
        let rules = service.rules();
        let count = open.0.lock().len();
        let is_crowded = count >= rules.connections && !open.evict_idlest();
        if is_crowded && count >= rules.connections + TOLD_AT_ONCE {
            continue;
        }
        let peer = Arc::new(Peer::new(address, rules.tls.is_some(), is_crowded));
        open.0.lock().insert(id, peer.clone());
        let (open, service, stop) = (open.clone(), service.clone(), stop.child_token());
        tasks.spawn(async move {
            connection::run(stream, peer, service, rules, stop).await;
            open.0.lock().remove(&id);
        });
    }
    drop(listener);
    tasks.close();
    tasks.wait().await;
}

#[derive(Default)]
struct Open(Mutex<HashMap<u64, Arc<Peer>>>);

impl Open {
    fn evict_idlest(&self) -> bool {
        let mut open = self.0.lock();
        let idlest = open
            .iter()
            .filter_map(|(id, peer)| Some((peer.idle_since()?, *id)))
            .min();
        idlest
            .and_then(|(_, id)| open.remove(&id))
            .map(|peer| peer.evict())
            .is_some()
    }
}
