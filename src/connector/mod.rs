//! The listening connectors. They only translate: bytes to one neutral [`Request`], and an
//! [`Outcome`] to bytes. [`compose`] and [`read_reply`] do the reverse, for senders. No I/O.

mod capture;
mod compose;
pub mod describe;
mod envelope;
mod error_reply;
mod head;
mod http_listening;
mod ib_request;
mod mime;
mod parameters;
mod peoplesoft;
mod ps81;
mod read_reply;
mod reply;
mod request;
mod request_spec;
mod rest;
mod soap;
mod wire;
mod worded;

use bytes::Bytes;
pub use capture::bodies_in;
pub use compose::{Outgoing, compose, compose_in_parts, is_soap_envelope};
pub use error_reply::ErrorReply;
pub use head::{Head, is_secret, request_context, without_stray_password};
pub use peoplesoft::status_page;
pub use read_reply::{is_acknowledgement, mime_parts, read_reply, whole_body};
pub use reply::{Answer, Outcome, ReplyContext, explained, render};
pub use request::Request;
pub use request_spec::{PreparedRequest, RequestSpec, gateway_url, whole_url};
pub use rest::RestCall;
pub use soap::{Soap, SoapVersion, async_reply};
pub use wire::Wire;

pub use crate::model::Connector;
use crate::model::{Reason, Refusal, did_you_mean};

impl Connector {
    pub fn name(self) -> &'static str {
        match self {
            Self::Http => "HttpListeningConnector",
            Self::PeopleSoft => "PeopleSoftListeningConnector",
            Self::Ps81 => "PS81ListeningConnector",
            Self::Soap => "PeopleSoftServiceListeningConnector",
            Self::Rest => "RESTListeningConnector",
        }
    }

    /// The connector that `path` names, and what follows its name. A proxy's prefix may come
    /// first.
    pub fn locate(path: &str) -> Option<(Self, &str)> {
        memchr::memchr_iter(b'/', path.as_bytes())
            .filter_map(|slash| path[slash..].strip_prefix("/PSIGW/"))
            .find_map(Self::at_start_of)
    }

    /// What to tell somebody who asked for a path that is no connector.
    pub fn explain_unknown(path: &str) -> String {
        if path.starts_with("/api/") && !path.contains("Connector") {
            return "No connector has this path. This is the senders' port, and /api is on the \
                    admin port, which is 8001 by default."
                .into();
        }

        let names = || Self::ALL.iter().map(|connector| connector.name());
        let misplaced = names().find(|name| path.split('/').any(|part| part == *name));

        let fix = misplaced
            .map(|name| format!("Its path is /PSIGW/{name}."))
            .or_else(|| {
                path.split('/')
                    .take(8)
                    .find_map(|part| did_you_mean(part, names()))
            })
            .unwrap_or_else(|| "Third parties post to /PSIGW/HttpListeningConnector.".into());
        format!("No connector has this path. {fix}")
    }

    fn at_start_of(path: &str) -> Option<(Self, &str)> {
        let end = memchr::memchr2(b'/', b';', path.as_bytes()).unwrap_or(path.len());
        let (name, tail) = path.split_at(end);
        if let Some(connector) = Self::ALL.iter().find(|connector| connector.name() == name) {
            return Some((*connector, tail));
        }

        // The siblings of a WSDL that was fetched by query land here.
        (tail.is_empty() && describe::is_document(name)).then_some((Self::Soap, path))
    }
}

/// `str::split_once` for an ASCII byte. On header values that takes several times as long.
fn split_at_byte(text: &str, byte: u8) -> Option<(&str, &str)> {
    memchr::memchr(byte, text.as_bytes()).map(|at| (&text[..at], &text[at + 1..]))
}

const BASE64_DEFLATE: &str = "base64(deflate)";

fn is_base64_deflate(encoding: &str) -> bool {
    encoding
        .replace(' ', "")
        .trim()
        .eq_ignore_ascii_case(BASE64_DEFLATE)
}

fn bad_envelope(explanation: impl AsRef<str>) -> Refusal {
    Refusal::new(Reason::BadEnvelope, explanation)
}

/// `part` of `whole`, shared if it is most of it. A small part must not keep a large request
/// alive.
fn part_of(whole: &Bytes, part: &[u8]) -> Bytes {
    let is_inside = whole.as_ptr_range().contains(&part.as_ptr());
    if is_inside && part.len() * 2 > whole.len() {
        whole.slice_ref(part)
    } else {
        Bytes::copy_from_slice(part)
    }
}
