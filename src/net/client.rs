use std::time::Duration;

use bytes::Bytes;
use bytesize::ByteSize;
use http::{Request, Response};
use http_body_util::{BodyExt, Full};
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::{self, connect::HttpConnector};
use hyper_util::rt::{TokioExecutor, TokioTimer};

use super::with_causes;
use crate::model::{Lease, Span};

/// Below the five seconds after which common servers close an idle connection, which would race with the next request.
const POOL_IDLE: Duration = Duration::from_secs(4);
const LONGEST_CONNECT: Duration = Duration::from_secs(10);

/// An HTTP client with pooled connections. It follows no redirects and uses no proxy.
#[derive(Clone)]
pub struct Client {
    inner: legacy::Client<HttpsConnector<HttpConnector>, Full<Bytes>>,
    timeout: Duration,
}

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// Nothing was sent.
    #[error("cannot be reached: {0}")]
    Unreachable(String),
    #[error("did not answer within {0}")]
    TimedOut(Span),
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
        tcp.set_connect_timeout(Some((timeout / 2).min(LONGEST_CONNECT)));
        let connector =
            HttpsConnectorBuilder::new().with_tls_config(tls).https_or_http().enable_all_versions().wrap_connector(tcp);
        let mut builder = legacy::Client::builder(TokioExecutor::new());
        builder.pool_timer(TokioTimer::new()).pool_idle_timeout(POOL_IDLE).http1_title_case_headers(true);
        Self { inner: builder.build(connector), timeout }
    }

    /// Sends, and reads a reply of at most `largest` bytes, for which `lease` is charged.
    pub async fn send(
        &self,
        request: Request<Bytes>,
        largest: usize,
        lease: &mut Lease,
    ) -> Result<Response<Bytes>, Failure> {
        let exchange = async {
            let reply = self.inner.request(request.map(Full::new)).await.map_err(|error| {
                let cause = std::error::Error::source(&error).map_or_else(|| error.to_string(), with_causes);
                let cause = if cause.contains("CaUsedAsEndEntity") {
                    format!("{cause}. Make the server's certificate with basicConstraints=CA:FALSE")
                } else {
                    cause
                };
                if error.is_connect() { Failure::Unreachable(cause) } else { Failure::Dropped(cause) }
            })?;
            let (head, mut body) = reply.into_parts();
            let mut bytes = Vec::new();
            while let Some(frame) = body.frame().await {
                let data =
                    frame.map_err(|error| Failure::Dropped(with_causes(&error)))?.into_data().unwrap_or_default();
                if bytes.len() + data.len() > largest {
                    return Err(Failure::TooLarge(ByteSize(largest as u64)));
                }
                lease.grow(data.len()).map_err(|_| Failure::NoRoom)?;
                bytes.extend_from_slice(&data);
            }
            Ok(Response::from_parts(head, bytes.into()))
        };
        tokio::time::timeout(self.timeout, exchange).await.unwrap_or(Err(Failure::TimedOut(Span(self.timeout))))
    }
}
