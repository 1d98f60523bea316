//! One connection, from its handshake to its end.

use std::io;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use bytes::Bytes;
use futures_util::{FutureExt, StreamExt, future, stream};
use http::{HeaderValue, Response, header};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Either, Full, StreamBody};
use hyper::body::Frame;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use super::peer::{InProgress, Socket};
use super::{Peer, Rules, Service};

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

pub(super) async fn run<S: Service>(
    stream: TcpStream,
    peer: Arc<Peer>,
    service: Arc<S>,
    rules: Rules,
    stop: CancellationToken,
) {
    let _ = stream.set_nodelay(true);
    let socket = Socket {
        stream,
        peer: peer.clone(),
    };
    let (tell_to_stop, mut stopping) = oneshot::channel();
    let work = async {
        let Some(acceptor) = &rules.tls else {
            return speak(socket, &peer, service, &rules, stopping).await;
        };
        let secured = tokio::select! { secured = Box::pin(acceptor.accept(socket)) => secured, _ = &mut stopping => return };
        match secured {
            Ok(secured) => {
                if let Some([certificate, ..]) = secured.get_ref().1.peer_certificates() {
                    let _ = peer.certificate.set(certificate.to_vec());
                }
                Box::pin(speak(secured, &peer, service, &rules, stopping)).await;
            }
            // Load balancers connect and leave.
            Err(error) if error.kind() != io::ErrorKind::UnexpectedEof => {
                tracing::warn!(
                    "the TLS handshake with {} failed: {}",
                    peer.address,
                    super::tls::with_advice(error.to_string())
                );
            }
            _ => {}
        }
    };
    // The watchdog has its own task, so that the connection's many wake-ups do not poll it.
    let watched = peer.clone();
    let mut watchdog = tokio::spawn(async move {
        let mut end = pin!(
            watched
                .evicted
                .run_until_cancelled(watched.idle_for(rules.idle))
        );
        if stop.run_until_cancelled(end.as_mut()).await.is_none() {
            let _ = tell_to_stop.send(());
            end.await;
        }
    });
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
    stopping: oneshot::Receiver<()>,
) {
    let longest_head = rules.head_bytes.saturating_mul(HEAD_SLACK).max(64 * 1024);
    let mut builder = auto::Builder::new(TokioExecutor::new());
    // With half_close, a sender that leaves early does not cut its own request short.
    builder
        .http1()
        .half_close(true)
        .title_case_headers(true)
        .max_buf_size(longest_head);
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
    if let future::Either::Right(_) = future::select(connection.as_mut(), stopping).await {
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
                response
                    .headers_mut()
                    .insert(header::CONNECTION, HeaderValue::from_static("close"));
            }
            Ok(response.map(|bytes| Either::Left(Full::new(bytes))))
        }
        Reply::CutOff(mut response) => {
            let length = response.body().len().max(1);
            response
                .headers_mut()
                .insert(header::CONTENT_LENGTH, length.into());
            // The pause lets the first half be flushed.
            let end =
                tokio::time::sleep(Duration::from_millis(10)).map(move |()| Err(on_purpose()));
            let half = |bytes: Bytes| {
                stream::iter([Ok(Frame::data(bytes.slice(..length / 2)))]).chain(stream::once(end))
            };
            Ok(response.map(|bytes| Either::Right(StreamBody::new(half(bytes)).boxed_unsync())))
        }
        Reply::Close => Err(on_purpose()),
        Reply::Reset => {
            peer.reset_on_close.store(true, Relaxed);
            Err(on_purpose())
        }
    }
}
