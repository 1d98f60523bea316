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
const MAX_PAST_LIMIT: usize = 64;
const BACKLOG: u32 = 4096;
const ACCEPT_RETRY_DELAY: Duration = Duration::from_millis(20);

/// What a listener does with its requests.
pub trait Service: Send + Sync + 'static {
    /// Asked for each new connection, so a reloaded config applies.
    fn rules(&self) -> Rules;

    fn call(
        self: Arc<Self>,
        request: Request<Incoming>,
        peer: &Peer,
    ) -> impl Future<Output = Reply> + Send;
}

/// The limits and the TLS of a listener's connections.
#[derive(Clone)]
pub struct Rules {
    pub connections: usize,
    pub idle: Duration,
    pub head_bytes: usize,
    pub tls: Option<TlsAcceptor>,
}

pub async fn bind(address: &str) -> io::Result<TcpListener> {
    let addresses = tokio::net::lookup_host(address).await?;
    let address = addresses
        .min_by_key(|address| address.is_ipv6())
        .ok_or_else(|| io::Error::other("the name has no address"))?;

    let socket = if address.is_ipv4() {
        TcpSocket::new_v4()?
    } else {
        TcpSocket::new_v6()?
    };
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

/// Serves until `stop`, then until the requests in progress are answered.
pub async fn serve<S: Service>(listener: TcpListener, service: Arc<S>, stop: CancellationToken) {
    let open = Arc::new(OpenConnections::default());
    let tasks = TaskTracker::new();

    for id in 0.. {
        let Some(accepted) = stop.run_until_cancelled(listener.accept()).await else {
            break;
        };
        let Ok((stream, address)) = accepted else {
            // Mostly the system's limit on open files.
            open.evict_idlest();
            tokio::time::sleep(ACCEPT_RETRY_DELAY).await;
            continue;
        };

        let rules = service.rules();
        let count = open.0.lock().len();
        let is_crowded = count >= rules.connections && !open.evict_idlest();
        if is_crowded && count >= rules.connections + MAX_PAST_LIMIT {
            continue;
        }

        let peer = Arc::new(Peer::new(address, rules.tls.is_some(), is_crowded));
        open.0.lock().insert(id, peer.clone());
        let open = open.clone();
        let service = service.clone();
        let stop = stop.child_token();
        tasks.spawn(async move {
            connection::run(stream, peer, service, rules, stop).await;
            open.0.lock().remove(&id);
        });
    }

    drop(listener);
    tasks.close();
    tasks.wait().await;
}

/// A listener's connections, by the order of their arrival.
#[derive(Default)]
struct OpenConnections(Mutex<HashMap<u64, Arc<Peer>>>);

impl OpenConnections {
    /// False if every one is in the middle of a request.
    fn evict_idlest(&self) -> bool {
        let mut open = self.0.lock();
        let idle = open
            .iter()
            .filter_map(|(id, peer)| Some((peer.idle_since()?, *id)));
        let Some(peer) = idle.min().and_then(|(_, id)| open.remove(&id)) else {
            return false;
        };

        peer.evict();
        true
    }
}
