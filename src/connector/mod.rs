//! The listening connectors. They only translate: bytes to one neutral [`Request`], and an [`Outcome`] to bytes.
//! [`compose`] and [`read_reply`] do the reverse, for senders. No I/O.

mod capture;
mod compose;
pub mod describe;
mod head;
mod http_listening;
mod ib_request;
mod mime;
mod peoplesoft;
mod ps81;
mod read_reply;
mod reply;
mod request_spec;
mod rest;
mod soap;

use std::borrow::Cow;

use bytes::Bytes;
pub use capture::bodies_in;
pub use compose::{Outgoing, compose};
pub use head::{Head, without_stray_password};
use http::{HeaderMap, Method, header};
pub use peoplesoft::status_page;
pub use read_reply::read_reply;
pub use reply::{Answer, Outcome, explained, render};
pub use request_spec::{PreparedRequest, RequestSpec, whole_url};
pub use rest::RestCall;
pub use soap::{Soap, SoapVersion, async_reply};

use crate::body::zip::{self, Container};
use crate::body::{DecodeLimits, Packing, Segment, base64};
use crate::model::{IbInfo, MemoryReservation, Reason, Refusal, did_you_mean, keywords};

keywords! {
    pub enum Connector {
        Http = "http",
        PeopleSoft = "peoplesoft",
        Ps81 = "ps81",
        Soap = "soap",
        Rest = "rest",
    }
}

/// How much of a compressed body is unzipped to see whether it is an envelope.
const SNIFFED: usize = 4096;

/// An HTTP request whose body has been read.
pub struct Wire<'a> {
    pub method: &'a Method,
    /// What follows the connector's name in the path.
    pub tail: &'a str,
    pub query: &'a str,
    pub headers: &'a HeaderMap,
    pub body: Bytes,
}

/// What every connector yields.
pub struct Request {
    pub connector: Connector,
    pub ib_info: IbInfo,
    pub segments: Vec<Segment>,
    /// Present while the request is to be answered in SOAP.
    pub soap: Option<Soap>,
    pub rest: Option<Box<RestCall>>,
}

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

    /// The connector that `path` names, and what follows its name. A proxy's prefix may come first.
    pub fn locate(path: &str) -> Option<(Self, &str)> {
        memchr::memchr_iter(b'/', path.as_bytes()).find_map(|at| {
            let rest = path[at..].strip_prefix("/PSIGW/")?;
            let (name, tail) =
                rest.split_at(memchr::memchr2(b'/', b';', rest.as_bytes()).unwrap_or(rest.len()));
            let connector = Self::ALL
                .iter()
                .find(|connector| connector.name() == name)
                .map(|connector| (*connector, tail));
            // The siblings of a WSDL that was fetched by query land here.
            connector.or_else(|| {
                (tail.is_empty() && describe::is_document(name)).then_some((Self::Soap, rest))
            })
        })
    }

    /// What to tell somebody who asked for a path that is no connector.
    pub fn explain_unknown(path: &str) -> String {
        let names = || Self::ALL.iter().map(|connector| connector.name());
        let exact = names().find(|name| path.split('/').any(|part| part == *name));
        let near = exact.map(|name| format!("Its path is /PSIGW/{name}."));
        let near = near.or_else(|| {
            path.split('/')
                .take(8)
                .find_map(|part| did_you_mean(part, names()))
        });
        format!(
            "No connector has this path. {}",
            near.unwrap_or_else(|| "Third parties post to /PSIGW/HttpListeningConnector.".into())
        )
    }
}

impl Request {
    pub fn new(connector: Connector) -> Self {
        Self {
            connector,
            ib_info: IbInfo::default(),
            segments: Vec::new(),
            soap: None,
            rest: None,
        }
    }

    /// Fills the request from `wire`. After a refusal it still holds what was found, for the journal.
    pub fn open(
        &mut self,
        mut wire: Wire,
        limits: DecodeLimits,
        reservation: &mut MemoryReservation,
    ) -> Result<(), Refusal> {
        let opened = self.open_envelope(&mut wire, limits, reservation);
        if matches!(self.connector, Connector::Http | Connector::Soap) || opened.is_err() {
            head::offer_parameters(&mut self.ib_info, &wire);
        }
        opened.and(self.ib_info.check())?;
        self.ib_info.settle_version();
        if self.segments.is_empty() {
            self.segments.push(Segment::default());
        }
        if self.segments.len() > 1 && self.ib_info.chunk().is_some() {
            return Err(bad_envelope(
                "A request with DataChunk carries one segment, and this one has several. Send each by itself.",
            ));
        }
        Ok(())
    }

    fn open_envelope(
        &mut self,
        wire: &mut Wire,
        limits: DecodeLimits,
        reservation: &mut MemoryReservation,
    ) -> Result<(), Refusal> {
        let mut packing = wire.packing();
        if let Some((packed, container)) = self.zipped_envelope(wire, packing) {
            let copy = |plain: &[u8], reservation: &mut MemoryReservation| {
                reservation
                    .grow(plain.len())
                    .map(|()| Bytes::copy_from_slice(plain))
            };
            wire.body = zip::with_inflated(&packed, container, limits.wire, reservation, copy)?;
            packing = Packing::Undeclared;
        }
        match self.connector {
            Connector::Http => http_listening::open(self, wire, packing, limits, reservation),
            Connector::PeopleSoft => peoplesoft::open(self, wire, limits),
            Connector::Ps81 => ps81::open(self, wire, limits, reservation),
            Connector::Soap => soap::open(self, wire, limits, reservation),
            Connector::Rest => rest::open(self, wire, packing),
        }
    }

    /// The compressed body, if the credentials may be inside it. Otherwise it stays so until its sender is authenticated.
    fn zipped_envelope(&self, wire: &Wire, packing: Packing) -> Option<(Bytes, Container)> {
        let unpacked = |most: usize| {
            let packed = match packing {
                Packing::Gzip => wire.body.clone(),
                Packing::Base64Deflate if most < wire.body.len() => {
                    base64::decode_start(&wire.body, most)?.into()
                }
                Packing::Base64Deflate => base64::decode(&wire.body).ok()?.into(),
                Packing::Undeclared | Packing::Unknown => return None,
            };
            let container = Container::of(&packed).unwrap_or(Container::RawDeflate);
            (!packed.is_empty()).then_some((packed, container))
        };
        let holds_envelope = |(packed, container): &(Bytes, Container)| {
            http_listening::starts_as_envelope(&zip::peek(packed, *container, SNIFFED), wire)
        };
        match self.connector {
            Connector::Rest => None,
            Connector::PeopleSoft | Connector::Ps81 | Connector::Soap => unpacked(usize::MAX),
            Connector::Http => match unpacked(4 * SNIFFED)? {
                // An archive is read from its end.
                (_, Container::Zip) => unpacked(usize::MAX).filter(holds_envelope),
                start if holds_envelope(&start) => unpacked(usize::MAX),
                _ => None,
            },
        }
    }
}

impl<'a> Wire<'a> {
    pub fn new(head: &'a http::request::Parts, tail: &'a str, body: Bytes) -> Self {
        Self {
            method: &head.method,
            tail,
            query: head.uri.query().unwrap_or_default(),
            headers: &head.headers,
            body,
        }
    }

    fn header(&self, name: impl header::AsHeaderName) -> Option<&str> {
        header_text(self.headers, name)
    }

    fn charset(&self) -> Option<&str> {
        mime::parameter(self.header(header::CONTENT_TYPE)?, "charset")
    }

    fn packing(&self) -> Packing {
        match self
            .header(header::CONTENT_ENCODING)
            .map(|coding| coding.trim().to_ascii_lowercase())
            .as_deref()
        {
            Some("gzip" | "x-gzip") => Packing::Gzip,
            Some(coding) if is_base64_deflate(coding) => Packing::Base64Deflate,
            Some("br" | "zstd" | "compress" | "deflate") => Packing::Unknown,
            // Senders also put "identity" and even character sets here.
            _ => Packing::Undeclared,
        }
    }

    /// The whole HTTP body as one segment.
    fn bare_segment(&self, packing: Packing) -> Segment {
        let charset = self.charset().map(Into::into);
        // The type is stored and passed on, so an action with a password in it is left out.
        let content_type =
            self.header(header::CONTENT_TYPE)
                .map(|given| match soap::without_password(given) {
                    Cow::Borrowed(_) => given.into(),
                    Cow::Owned(_) => {
                        let kind = given.split(';').next().unwrap_or_default();
                        self.charset().map_or(kind.into(), |charset| {
                            format!("{kind}; charset={charset}").into()
                        })
                    }
                });
        Segment {
            bytes: self.body.clone(),
            packing,
            charset,
            content_type,
            from_envelope: false,
        }
    }
}

fn header_text(headers: &HeaderMap, name: impl header::AsHeaderName) -> Option<&str> {
    std::str::from_utf8(headers.get(name)?.as_bytes()).ok()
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

/// `part` of `whole`, shared if it is most of it. A small part must not keep a large request alive.
fn part_of(whole: &Bytes, part: &[u8]) -> Bytes {
    let is_inside = whole.as_ptr_range().contains(&part.as_ptr());
    if is_inside && part.len() * 2 > whole.len() {
        whole.slice_ref(part)
    } else {
        Bytes::copy_from_slice(part)
    }
}
