//! One connection, from its handshake to its end.

use std::io;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use bytes::Bytes;
use futures_util::{FutureExt, StreamExt, future, stream};
use http::{HeaderValue, Request, Response, Version, header};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Either, Full, StreamBody};
use hyper::body::{Frame, Incoming};
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::sync::{Semaphore, oneshot};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;

use super::peer::{InProgress, Socket};
use super::{Peer, Rules, Service};

/// At shutdown, the time that a connection with no request in progress has to flush its last
/// reply.
const LAST_FLUSH: Duration = Duration::from_millis(250);
const MAX_STREAMS: u32 = 256;
/// hyper refuses a head that is this many times the limit by itself, with a bare 431. Up to there
/// the service can name the limit.
const HEAD_SLACK: usize = 4;

type Body = Either<Full<Bytes>, UnsyncBoxBody<Bytes, io::Error>>;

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
    let (tell_to_stop, stopping) = oneshot::channel();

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

    let work = async {
        match &rules.tls {
            None => speak(socket, &peer, service, &rules, stopping).await,
            Some(acceptor) => {
                Box::pin(speak_tls(acceptor, socket, service, &rules, stopping)).await
            }
        }
    };
    tokio::select! {
        biased;
        () = work => watchdog.abort(),
        _ = &mut watchdog => {}
    }
}

async fn speak_tls<S: Service>(
    acceptor: &TlsAcceptor,
    socket: Socket,
    service: Arc<S>,
    rules: &Rules,
    mut stopping: oneshot::Receiver<()>,
) {
    let peer = socket.peer.clone();
    let handshake = tokio::select! {
        handshake = acceptor.accept(socket) => handshake,
        _ = &mut stopping => return,
    };

    match handshake {
        Ok(stream) => {
            let (_, session) = stream.get_ref();
            if let Some([certificate, ..]) = session.peer_certificates() {
                let _ = peer.certificate.set(certificate.to_vec());
            }
            speak(stream, &peer, service, rules, stopping).await;
        }
        // Load balancers connect and leave.
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {}
        Err(error) => {
            let cause = super::tls::with_advice(error.to_string());
            tracing::warn!("the TLS handshake with {} failed: {cause}", peer.address);
        }
    }
}

async fn speak<S: Service>(
    io: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    peer: &Arc<Peer>,
    service: Arc<S>,
    rules: &Rules,
    stopping: oneshot::Receiver<()>,
) {
    let max_head_bytes = rules.head_bytes.saturating_mul(HEAD_SLACK).max(64 * 1024);
    let mut builder = auto::Builder::new(TokioExecutor::new());
    // With half_close, a sender that leaves early does not cut its own request short.
    builder
        .http1()
        .half_close(true)
        .title_case_headers(true)
        .max_buf_size(max_head_bytes);
    builder
        .http2()
        .max_concurrent_streams(MAX_STREAMS)
        .max_header_list_size(max_head_bytes.try_into().unwrap_or(u32::MAX));

    let caller = peer.clone();
    let streams = Arc::new(Semaphore::new(MAX_STREAMS as usize));
    let handler = hyper::service::service_fn(move |request: Request<Incoming>| {
        let is_http2 = request.version() == Version::HTTP_2;
        let reply = respond(service.clone(), request, InProgress::new(caller.clone()));
        if is_http2 {
            to_its_end(reply, streams.clone()).boxed().left_future()
        } else {
            reply.right_future()
        }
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

async fn respond<S: Service>(
    service: Arc<S>,
    request: Request<Incoming>,
    in_progress: InProgress,
) -> io::Result<Response<Body>> {
    let peer = &in_progress.0;
    on_the_wire(service.call(request, peer).await, peer)
}

/// hyper drops a request that its HTTP/2 client cancels, which would leave a message stored or
/// passed on, and never reported. In a task of its own it goes on, and still counts as a stream.
async fn to_its_end(
    reply: impl Future<Output = io::Result<Response<Body>>> + Send + 'static,
    streams: Arc<Semaphore>,
) -> io::Result<Response<Body>> {
    let stream = streams.acquire_owned().await;
    let task = tokio::spawn(async move {
        let _held_to_the_end = stream;
        reply.await
    });
    task.await?
}

fn on_the_wire(reply: Reply, peer: &Peer) -> io::Result<Response<Body>> {
    match reply {
        Reply::Whole(mut response) => {
            if peer.is_past_limit {
                let close = HeaderValue::from_static("close");
                response.headers_mut().insert(header::CONNECTION, close);
            }
            Ok(response.map(|bytes| Either::Left(Full::new(bytes))))
        }
        Reply::CutOff(response) => Ok(cut_off(response)),
        Reply::Close => Err(broken_on_purpose()),
        Reply::Reset => {
            peer.reset_on_close.store(true, Relaxed);
            Err(broken_on_purpose())
        }
    }
}

fn cut_off(mut response: Response<Bytes>) -> Response<Body> {
    let length = response.body().len().max(1);
    response
        .headers_mut()
        .insert(header::CONTENT_LENGTH, length.into());

    response.map(|bytes| {
        let first_half = Ok(Frame::data(bytes.slice(..length / 2)));
        // The pause lets the first half be flushed.
        let pause = tokio::time::sleep(Duration::from_millis(10));
        let end = stream::once(pause.map(|()| Err(broken_on_purpose())));
        let frames = stream::iter([first_half]).chain(end);
        Either::Right(StreamBody::new(frames).boxed_unsync())
    })
}

fn broken_on_purpose() -> io::Error {
    io::Error::other("broken on purpose")
}
