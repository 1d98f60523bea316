use std::convert::Infallible;

use http::{Extensions, HeaderName, Request, Response};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use tokio::io::AsyncWriteExt;

/// Header names in a fixed letter case, for HTTP/1 peers that compare them as text.
#[derive(Clone, Default)]
pub struct HeaderCase(Extensions);

impl HeaderCase {
    /// hyper keeps a spelling only in a private type that it makes while parsing, so it is given a
    /// request to parse.
    pub async fn of(names: impl IntoIterator<Item = &str>) -> Self {
        let mut head = "GET / HTTP/1.0\r\n".to_owned();
        for name in names {
            if HeaderName::try_from(name).is_ok() {
                head += &format!("{name}: x\r\n");
            }
        }
        head += "\r\n";

        let (mut client, server) = tokio::io::duplex(head.len() + 1024);
        let _ = client.write_all(head.as_bytes()).await;

        let parsed = Mutex::new(Extensions::new());
        let keep_extensions = hyper::service::service_fn(|request: Request<Incoming>| {
            *parsed.lock() = request.extensions().clone();
            std::future::ready(Ok::<_, Infallible>(Response::new(String::new())))
        });
        let _ = http1::Builder::new()
            .preserve_header_case(true)
            .serve_connection(TokioIo::new(server), keep_extensions)
            .await;
        Self(parsed.into_inner())
    }

    pub fn apply(&self, extensions: &mut Extensions) {
        extensions.clone_from(&self.0);
    }
}
