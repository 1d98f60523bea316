//! One connection, from its handshake to its end.

use std::io;
use std::net::SocketAddr;
use std::pin::{Pin, pin};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use futures_util::{FutureExt, StreamExt, stream};
use http::{HeaderValue, Response, header};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Either, Full, StreamBody};
use hyper::body::Frame;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::{Rules, Service};

/// At shutdown, the time that a connection with no request in progress has to flush its last reply.
const LAST_FLUSH: Duration = Duration::from_millis(250);
const STREAMS_PER_CONNECTION: u32 = 256;
/// hyper refuses a head far past the limit by itself, with a bare 431. Up to there the service can name the limit.
const HEAD_SLACK: usize = 4;

/// What to do with a request's connection.
pub enum Reply {
    Whole(Response<Bytes>),
    /// Announces the whole body, sends half, and closes.
    CutOff(Response<Bytes>),
    Close,
    Reset,
}

/// The other end of a connection.
pub struct Peer {
    pub address: SocketAddr,
    pub is_tls: bool,
    /// Every connection that the limit allows is busy, so this one's request is to be refused.
    pub is_past_limit: bool,
    certificate: OnceLock<Vec<u8>>,
    opened: Instant,
    /// Microseconds from `opened`.
    last_active: AtomicU64,
    requests: AtomicUsize,
    reset_on_close: AtomicBool,
    evicted: CancellationToken,
}

impl Peer {
    pub(super) fn new(address: SocketAddr, is_tls: bool, is_past_limit: bool) -> Self {
        let (certificate, last_active, requests, reset_on_close, evicted) = Default::default();
        Self {
            address,
            is_tls,
            is_past_limit,
            certificate,
            opened: Instant::now(),
            last_active,
            requests,
            reset_on_close,
            evicted,
        }
    }

    /// The DER of the certificate whose key the client proved to hold.
    pub fn certificate(&self) -> Option<&[u8]> {
        self.certificate.get().map(Vec::as_slice)
    }

    pub(super) fn idle_since(&self) -> Option<Instant> {
        (self.requests.load(Relaxed) == 0).then(|| self.opened + Duration::from_micros(self.last_active.load(Relaxed)))
    }

    pub(super) fn evict(&self) {
        self.evicted.cancel();
    }

    fn touch(&self) {
        self.last_active.store(self.opened.elapsed().as_micros() as u64, Relaxed);
    }

    /// Returns once nothing has happened for `span`, counted from now at the earliest.
    async fn idle_for(&self, span: Duration) {
        let mut deadline = Instant::now() + span;
        loop {
            tokio::time::sleep_until(deadline).await;
            deadline = self.idle_since().unwrap_or_else(Instant::now) + span;
            if deadline <= Instant::now() {
                return;
            }
        }
    }
}

/// Counts a request for as long as it is being handled.
struct InProgress(Arc<Peer>);

impl InProgress {
    fn new(peer: Arc<Peer>) -> Self {
        peer.requests.fetch_add(1, Relaxed);
        Self(peer)
    }
}

impl Drop for InProgress {
    fn drop(&mut self) {
        self.0.touch();
        self.0.requests.fetch_sub(1, Relaxed);
    }
}

pub(super) async fn run<S: Service>(
    stream: TcpStream,
    peer: Arc<Peer>,
    service: Arc<S>,
    rules: Rules,
    stop: CancellationToken,
) {
    let _ = stream.set_nodelay(true);
    let socket = Socket { stream, peer: peer.clone() };
    let work = async {
        let Some(acceptor) = &rules.tls else { return speak(socket, &peer, service, &rules, &stop).await };
        match stop.run_until_cancelled(Box::pin(acceptor.accept(socket))).await {
            Some(Ok(secured)) => {
                if let Some([certificate, ..]) = secured.get_ref().1.peer_certificates() {
                    let _ = peer.certificate.set(certificate.to_vec());
                }
                Box::pin(speak(secured, &peer, service, &rules, &stop)).await;
            }
            // Load balancers connect and leave.
            Some(Err(error)) if error.kind() != io::ErrorKind::UnexpectedEof => {
                tracing::warn!(
                    "the TLS handshake with {} failed: {error}. This port takes https:// only.",
                    peer.address
                );
            }
            _ => {}
        }
    };
    // The watchdog has its own task, so that the connection's many wake-ups do not poll it.
    let watched = peer.clone();
    let mut watchdog =
        tokio::spawn(async move { watched.evicted.run_until_cancelled(watched.idle_for(rules.idle)).await });
    tokio::select! {
        biased;
        () = work => watchdog.abort(),
        _ = &mut watchdog => {}
    }
}

type Body = Either<Full<Bytes>, UnsyncBoxBody<Bytes, io::Error>>;

async fn speak<S: Service>(
    io: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    peer: &Arc<Peer>,
    service: Arc<S>,
    rules: &Rules,
    stop: &CancellationToken,
) {
    let longest_head = rules.head_bytes.saturating_mul(HEAD_SLACK).max(64 * 1024);
    let mut builder = auto::Builder::new(TokioExecutor::new());
    // With half_close, a sender that leaves early does not cut its own request short.
    builder.http1().half_close(true).title_case_headers(true).max_buf_size(longest_head);
    builder
        .http2()
        .max_concurrent_streams(STREAMS_PER_CONNECTION)
        .max_header_list_size(longest_head.try_into().unwrap_or(u32::MAX));
    let caller = peer.clone();
    let handler = hyper::service::service_fn(move |request| {
        let (service, in_progress) = (service.clone(), InProgress::new(caller.clone()));
        async move { on_the_wire(service.call(request, &in_progress.0).await, &in_progress.0) }
    });
    let mut connection = pin!(builder.serve_connection(TokioIo::new(io), handler));
    if stop.run_until_cancelled(connection.as_mut()).await.is_none() {
        connection.as_mut().graceful_shutdown();
        tokio::select! {
            _ = connection => {}
            () = peer.idle_for(LAST_FLUSH) => {}
        }
    }
}

fn on_the_wire(reply: Reply, peer: &Peer) -> io::Result<Response<Body>> {
    let on_purpose = || io::Error::other("broken on purpose");
    match reply {
        Reply::Whole(mut response) => {
            if peer.is_past_limit {
                response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
            }
            Ok(response.map(|bytes| Either::Left(Full::new(bytes))))
        }
        Reply::CutOff(mut response) => {
            let length = response.body().len().max(1);
            response.headers_mut().insert(header::CONTENT_LENGTH, length.into());
            // The pause lets the first half be flushed.
            let end = tokio::time::sleep(Duration::from_millis(10)).map(move |()| Err(on_purpose()));
            let half =
                |bytes: Bytes| stream::iter([Ok(Frame::data(bytes.slice(..length / 2)))]).chain(stream::once(end));
            Ok(response.map(|bytes| Either::Right(StreamBody::new(half(bytes)).boxed_unsync())))
        }
        Reply::Close => Err(on_purpose()),
        Reply::Reset => {
            peer.reset_on_close.store(true, Relaxed);
            Err(on_purpose())
        }
    }
}

/// A stream on which writing counts as activity, and which can end in a reset.
struct Socket {
    stream: TcpStream,
    peer: Arc<Peer>,
}

impl Drop for Socket {
    fn drop(&mut self) {
        if self.peer.reset_on_close.load(Relaxed) {
            let _ = self.stream.set_zero_linger();
        }
    }
}

impl AsyncRead for Socket {
    fn poll_read(mut self: Pin<&mut Self>, context: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(context, buffer)
    }
}

impl AsyncWrite for Socket {
    fn poll_write(self: Pin<&mut Self>, context: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(context, &[io::IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        slices: &[io::IoSlice],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write_vectored(context, slices).map_ok(|written| {
            self.peer.touch();
            written
        })
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
