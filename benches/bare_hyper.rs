//! The floor for `compare.py`: hyper alone, which reads a body and gives a fixed reply. It takes a port.

use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;

async fn reply(request: Request<Incoming>) -> hyper::Result<Response<String>> {
    request.into_body().collect().await?;
    Ok(Response::new(
        "<IBResponse type=\"success\"><StatusCode>0</StatusCode></IBResponse>".into(),
    ))
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> std::io::Result<()> {
    let Some(port) = std::env::args().nth(1).and_then(|port| port.parse().ok()) else {
        return Ok(());
    };
    let listener = tokio::net::TcpListener::bind(("127.0.0.1", port)).await?;
    loop {
        let (stream, _) = listener.accept().await?;
        stream.set_nodelay(true)?;
        tokio::spawn(
            http1::Builder::new()
                .serve_connection(TokioIo::new(stream), hyper::service::service_fn(reply)),
        );
    }
}
