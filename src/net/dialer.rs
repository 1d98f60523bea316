//! The TCP connection to a server: direct, or through an HTTP proxy.

use std::error::Error;
use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};

use futures_util::future::BoxFuture;
use http::Uri;
use hyper::rt::{Read, ReadBufCursor, Write};
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::client::legacy::connect::{Connected, Connection, HttpConnector};
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;
use tower_service::Service;

use super::with_causes;
use crate::catalog::Proxy;

/// Opens connections. TLS goes through a proxy in a CONNECT tunnel, so the proxy sees none of it.
#[derive(Clone)]
pub(super) struct Dialer {
    pub tcp: HttpConnector,
    pub proxy: Option<Proxy>,
}

/// A connection that knows whether its requests must name their whole URL.
pub(super) struct Link {
    stream: TokioIo<TcpStream>,
    ends_at_proxy: bool,
}

impl Service<Uri> for Dialer {
    type Response = Link;
    type Error = Box<dyn Error + Send + Sync>;
    type Future = BoxFuture<'static, Result<Link, Self::Error>>;

    fn poll_ready(&mut self, context: &mut Context) -> Poll<Result<(), Self::Error>> {
        self.tcp.poll_ready(context).map_err(Into::into)
    }

    fn call(&mut self, url: Uri) -> Self::Future {
        let Self { mut tcp, proxy } = self.clone();
        Box::pin(async move {
            let is_tls = url.scheme_str() == Some("https");
            let stream = match &proxy {
                None => tcp.call(url).await?,
                Some(proxy) if is_tls => {
                    let mut tunnel = Tunnel::new(proxy.url.clone(), tcp);
                    if let Some(authorization) = &proxy.authorization {
                        tunnel = tunnel.with_auth(authorization.clone());
                    }
                    let opened = tunnel.call(url).await;
                    opened.map_err(|error| blame(proxy, &error))?
                }
                Some(proxy) => {
                    let opened = tcp.call(proxy.url.clone()).await;
                    opened.map_err(|error| blame(proxy, &error))?
                }
            };

            Ok(Link {
                stream,
                ends_at_proxy: proxy.is_some() && !is_tls,
            })
        })
    }
}

fn blame(proxy: &Proxy, error: &dyn Error) -> String {
    format!("through the proxy {}: {}", proxy.url, with_causes(error))
}

impl Connection for Link {
    fn connected(&self) -> Connected {
        self.stream.connected().proxy(self.ends_at_proxy)
    }
}

impl Read for Link {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        buffer: ReadBufCursor,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(context, buffer)
    }
}

impl Write for Link {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(context, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        parts: &[io::IoSlice],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write_vectored(context, parts)
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
