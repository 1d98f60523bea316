use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use bytesize::ByteSize;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use http::{Request, Response, Uri, Version, header};
use http_body_util::{BodyExt, Full};
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::{self, connect::HttpConnector};
use hyper_util::rt::{TokioExecutor, TokioTimer};
use tower_service::Service;

use super::tls::with_advice;
use super::with_causes;
use crate::model::{HumanDuration, MemoryReservation};

/// Below the five seconds after which common servers close an idle connection, which would race with the next request.
const POOL_IDLE: Duration = Duration::from_secs(4);
const PING: Duration = Duration::from_secs(10);
const LONGEST_CONNECT: Duration = Duration::from_secs(10);

/// An HTTP client with pooled connections. It follows no redirects and uses no proxy.
#[derive(Clone)]
pub struct Client {
    inner: legacy::Client<Dialer, Full<Bytes>>,
    timeout: Duration,
}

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
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        // Shorter than the whole, so that a host that never answers counts as unreachable.
        let timeout = (timeout / 2).min(LONGEST_CONNECT);
        // This one is shared out among the host's addresses.
        tcp.set_connect_timeout(Some(timeout));
        let connector = HttpsConnectorBuilder::new()
            .with_tls_config(tls)
            .https_or_http()
            .enable_all_versions()
            .wrap_connector(tcp);
        let mut builder = legacy::Client::builder(TokioExecutor::new());
        builder
            .pool_timer(TokioTimer::new())
            .pool_idle_timeout(POOL_IDLE)
            .http1_title_case_headers(true)
            .http1_allow_obsolete_multiline_headers_in_responses(true);
        // Without pings, a dead HTTP/2 connection stays in the pool for as long as requests keep coming.
        builder
            .timer(TokioTimer::new())
            .http2_keep_alive_interval(PING)
            .http2_keep_alive_timeout(PING);
        Self {
            inner: builder.build(Dialer { connector, timeout }),
            timeout,
        }
    }

    /// Sends, and reads a reply of at most `largest` bytes, for which `reservation` is charged.
    pub async fn send(
        &self,
        request: Request<Bytes>,
        largest: usize,
        reservation: &mut MemoryReservation,
    ) -> Result<Response<Bytes>, Failure> {
        let exchange = async {
            let reply = self
                .inner
                .request(request.map(Full::new))
                .await
                .map_err(|error| {
                    let cause = std::error::Error::source(&error)
                        .map_or_else(|| error.to_string(), with_causes);
                    // In TLS 1.3 a server refuses the client's certificate only after the handshake.
                    if error.is_connect()
                        || [
                            "CertificateRequired",
                            "BadCertificate",
                            "UnknownCA",
                            "CertificateUnknown",
                            "CertificateExpired",
                        ]
                        .iter()
                        .any(|alert| cause.contains(&format!("alert: {alert}")))
                    {
                        Failure::Unreachable(with_advice(cause))
                    } else {
                        Failure::Dropped(cause)
                    }
                })?;
            let (head, mut body) = reply.into_parts();
            let mut bytes = Vec::new();
            let is_framed = [header::CONTENT_LENGTH, header::TRANSFER_ENCODING]
                .iter()
                .any(|name| head.headers.contains_key(name));
            let ends_with_connection = !is_framed && head.version < Version::HTTP_2;
            while let Some(frame) = body.frame().await {
                let data = match frame {
                    Ok(frame) => frame.into_data().unwrap_or_default(),
                    // Many servers end such a reply without TLS's closing message.
                    Err(error)
                        if ends_with_connection && with_causes(&error).contains("close_notify") =>
                    {
                        break;
                    }
                    Err(error) => return Err(Failure::Dropped(with_causes(&error))),
                };
                if bytes.len() + data.len() > largest {
                    return Err(Failure::TooLarge(ByteSize(largest as u64)));
                }
                reservation.grow(data.len()).map_err(|_| Failure::NoRoom)?;
                bytes.extend_from_slice(&data);
            }
            Ok(Response::from_parts(head, bytes.into()))
        };
        tokio::time::timeout(self.timeout, exchange)
            .await
            .unwrap_or(Err(Failure::TimedOut(HumanDuration(self.timeout))))
    }
}

type Connector = HttpsConnector<HttpConnector>;

/// Puts the TLS handshake too under the time limit for connecting.
#[derive(Clone)]
struct Dialer {
    connector: Connector,
    timeout: Duration,
}

impl Service<Uri> for Dialer {
    type Response = <Connector as Service<Uri>>::Response;
    type Error = <Connector as Service<Uri>>::Error;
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
