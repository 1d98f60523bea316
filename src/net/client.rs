//! The client for targets, and for the commands that call a gateway.

use std::collections::HashSet;
use std::error::Error;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use bytesize::ByteSize;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use http::uri::Authority;
use http::{HeaderValue, Request, Response, Uri, Version, header};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::{self, connect::HttpConnector};
use hyper_util::rt::{TokioExecutor, TokioTimer};
use parking_lot::RwLock;
use tower_service::Service;

use super::dialer::Dialer;
use super::tls::with_advice;
use super::{RequestBody, with_causes};
use crate::catalog::Proxy;
use crate::model::{HumanDuration, MemoryReservation};

/// Web application firewalls block a request that has none.
pub const USER_AGENT: &str = concat!("psigw/", env!("CARGO_PKG_VERSION"));

/// Below the five seconds after which common servers close an idle connection, which would race
/// with the next request.
const POOL_IDLE_TIMEOUT: Duration = Duration::from_secs(4);
const PING_INTERVAL: Duration = Duration::from_secs(10);
const MAX_CONNECT_TIME: Duration = Duration::from_secs(10);
/// In TLS 1.3 a server refuses the client's certificate only after the handshake.
const CERTIFICATE_ALERTS: [&str; 5] = [
    "CertificateRequired",
    "BadCertificate",
    "UnknownCA",
    "CertificateUnknown",
    "CertificateExpired",
];

type Pool = legacy::Client<TimedConnector, RequestBody>;

/// An HTTP client with pooled connections. It follows no redirects, and reads no proxy from the
/// environment.
#[derive(Clone)]
pub struct Client {
    any_version: Pool,
    http1_only: Pool,
    /// Servers that agreed to HTTP/2 and then demanded HTTP/1.1, as IIS does.
    http1_servers: Arc<RwLock<HashSet<Option<Authority>>>>,
    proxy_authorization: Option<HeaderValue>,
    timeout: Duration,
}

/// Why a request got no reply. Its text follows the name of the server.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// Nothing was sent.
    #[error("cannot be reached: {0}")]
    Unreachable(String),
    #[error("did not answer within {0}")]
    TimedOut(HumanDuration),
    #[error("dropped the connection: {0}")]
    Dropped(String),
    #[error("answered with more than {0} (limits.body)")]
    TooLarge(ByteSize),
    #[error("answered while the memory for bodies was full (limits.memory)")]
    NoRoom,
}

impl Client {
    pub fn new(tls: rustls::ClientConfig, timeout: Duration) -> Self {
        Self::through(None, tls, timeout)
    }

    pub fn through(proxy: Option<Proxy>, tls: rustls::ClientConfig, timeout: Duration) -> Self {
        // Shorter than the whole, so that a host that never answers counts as unreachable.
        let connect_timeout = (timeout / 2).min(MAX_CONNECT_TIME);
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        // This one is shared out among the host's addresses.
        tcp.set_connect_timeout(Some(connect_timeout));
        let proxy_authorization = proxy.as_ref().and_then(|proxy| proxy.authorization.clone());
        let dialer = Dialer { tcp, proxy };

        let https = || {
            HttpsConnectorBuilder::new()
                .with_tls_config(tls.clone())
                .https_or_http()
        };
        let any_version = https().enable_all_versions().wrap_connector(dialer.clone());
        let http1_only = https().enable_http1().wrap_connector(dialer);

        Self {
            any_version: pool(any_version, connect_timeout),
            http1_only: pool(http1_only, connect_timeout),
            http1_servers: Arc::default(),
            proxy_authorization,
            timeout,
        }
    }

    /// Sends, and reads a reply of at most `max_bytes`, for which `reservation` is charged.
    pub async fn send(
        &self,
        request: Request<impl Into<RequestBody>>,
        max_bytes: usize,
        reservation: &mut MemoryReservation,
    ) -> Result<Response<Bytes>, Failure> {
        let mut request = request.map(Into::into);
        let user_agent = request.headers_mut().entry(header::USER_AGENT);
        user_agent.or_insert(HeaderValue::from_static(USER_AGENT));
        // In a tunnel, the header would reach the server and not the proxy.
        if let Some(authorization) = &self.proxy_authorization
            && request.uri().scheme_str() != Some("https")
        {
            let headers = request.headers_mut();
            headers.insert(header::PROXY_AUTHORIZATION, authorization.clone());
        }

        let exchange = async {
            let reply = self.request(request).await.map_err(Failure::of)?;
            read_whole(reply, max_bytes, reservation).await
        };
        match tokio::time::timeout(self.timeout, exchange).await {
            Ok(result) => result,
            Err(_) => Err(Failure::TimedOut(HumanDuration(self.timeout))),
        }
    }

    async fn request(
        &self,
        request: Request<RequestBody>,
    ) -> Result<Response<Incoming>, legacy::Error> {
        // HTTP/2 is offered only in a TLS handshake.
        let server = request.uri().authority().cloned();
        let is_tls = request.uri().scheme_str() == Some("https");
        if is_tls && !self.http1_servers.read().contains(&server) {
            match self.any_version.request(request.clone()).await {
                Err(error) if demands_http1(&error) => self.http1_servers.write().insert(server),
                result => return result,
            };
        }
        self.http1_only.request(request).await
    }
}

impl Failure {
    fn of(error: legacy::Error) -> Self {
        let cause = error
            .source()
            .map_or_else(|| error.to_string(), with_causes);
        let is_certificate_refused = CERTIFICATE_ALERTS
            .iter()
            .any(|alert| cause.contains(&format!("alert: {alert}")));

        if error.is_connect() || is_certificate_refused {
            Self::Unreachable(with_advice(cause))
        } else {
            Self::Dropped(with_advice(cause))
        }
    }
}

fn pool(connector: HttpsConnector<Dialer>, timeout: Duration) -> Pool {
    legacy::Client::builder(TokioExecutor::new())
        .timer(TokioTimer::new())
        .pool_timer(TokioTimer::new())
        .pool_idle_timeout(POOL_IDLE_TIMEOUT)
        .http1_title_case_headers(true)
        .http1_allow_obsolete_multiline_headers_in_responses(true)
        // Without pings, a dead connection stays in the pool for as long as requests keep coming.
        .http2_keep_alive_interval(PING_INTERVAL)
        .http2_keep_alive_timeout(PING_INTERVAL)
        .build(TimedConnector { connector, timeout })
}

fn demands_http1(error: &legacy::Error) -> bool {
    std::iter::successors(error.source(), |cause| (*cause).source())
        .filter_map(|cause| cause.downcast_ref::<h2::Error>())
        .any(|cause| cause.reason() == Some(h2::Reason::HTTP_1_1_REQUIRED))
}

async fn read_whole(
    reply: Response<Incoming>,
    max_bytes: usize,
    reservation: &mut MemoryReservation,
) -> Result<Response<Bytes>, Failure> {
    let (head, mut body) = reply.into_parts();
    let is_framed = head.headers.contains_key(header::CONTENT_LENGTH)
        || head.headers.contains_key(header::TRANSFER_ENCODING)
        || head.version >= Version::HTTP_2;

    let mut bytes = Vec::new();
    while let Some(frame) = body.frame().await {
        let data = match frame {
            Ok(frame) => frame.into_data().unwrap_or_default(),
            // Many servers end a reply that has no length without TLS's closing message.
            Err(error) if !is_framed && with_causes(&error).contains("close_notify") => break,
            Err(error) => return Err(Failure::Dropped(with_causes(&error))),
        };
        if bytes.len() + data.len() > max_bytes {
            return Err(Failure::TooLarge(ByteSize(max_bytes as u64)));
        }

        reservation.grow(data.len()).map_err(|_| Failure::NoRoom)?;
        bytes.extend_from_slice(&data);
    }
    Ok(Response::from_parts(head, bytes.into()))
}

/// Puts the TLS handshake too under the time limit for connecting.
#[derive(Clone)]
struct TimedConnector {
    connector: HttpsConnector<Dialer>,
    timeout: Duration,
}

impl Service<Uri> for TimedConnector {
    type Response = <HttpsConnector<Dialer> as Service<Uri>>::Response;
    type Error = Box<dyn Error + Send + Sync>;
    type Future = BoxFuture<'static, Result<Self::Response, Self::Error>>;

    fn poll_ready(&mut self, context: &mut Context) -> Poll<Result<(), Self::Error>> {
        self.connector.poll_ready(context)
    }

    fn call(&mut self, url: Uri) -> Self::Future {
        let too_slow = format!("no connection within {}", HumanDuration(self.timeout));
        tokio::time::timeout(self.timeout, self.connector.call(url))
            .map(|result| result.unwrap_or(Err(too_slow.into())))
            .boxed()
    }
}
