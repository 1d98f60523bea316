//! HTTP in and out, with TLS and limits. It knows no connector and no catalog.

mod client;
mod connection;
mod dialer;
mod header_case;
mod listen;
mod peer;
mod read;
mod request_body;
pub mod tls;

pub use client::{Client, Failure, USER_AGENT};
pub use connection::Reply;
pub use header_case::HeaderCase;
pub use listen::{Rules, Service, bind, serve};
pub use peer::Peer;
pub use read::{ReadLimits, check_head, read_body};
pub use request_body::RequestBody;

/// An error with its causes, which is where hyper and rustls keep the useful part.
pub fn with_causes(error: &dyn std::error::Error) -> String {
    let mut causes: Vec<_> = std::iter::successors(Some(error), |error| error.source())
        .map(ToString::to_string)
        .collect();
    causes.dedup();
    causes.join(": ")
}
