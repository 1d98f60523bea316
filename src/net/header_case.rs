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
    /// hyper keeps a spelling only in a private type that it makes while parsing, so it is given a request to parse.
    pub async fn of(names: impl IntoIterator<Item = &str>) -> Self {
        let names = names
            .into_iter()
            .filter(|name| HeaderName::try_from(*name).is_ok());
        let head = names.fold("GET / HTTP/1.0\r\n".to_owned(), |head, name| {
            head + name + ": x\r\n"
        }) + "\r\n";
        let (mut near, far) = tokio::io::duplex(head.len() + 1024);
        let _ = near.write_all(head.as_bytes()).await;
        let learned = Mutex::new(Extensions::new());
        let learn = hyper::service::service_fn(|request: Request<Incoming>| {
            *learned.lock() = request.into_parts().0.extensions;
            std::future::ready(Ok::<_, std::convert::Infallible>(Response::new(
                String::new(),
            )))
        });
        let _ = http1::Builder::new()
            .preserve_header_case(true)
            .serve_connection(TokioIo::new(far), learn)
            .await;
        Self(learned.into_inner())
    }

    pub fn apply(&self, extensions: &mut Extensions) {
        extensions.clone_from(&self.0);
    }
}
