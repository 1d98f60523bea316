//! PeopleSoftServiceListeningConnector: SOAP 1.1 and 1.2.

mod action;
mod fault;
mod read;
mod write;

pub(super) use action::{has_action, read_action_last, without_password};
use http::header;
pub(super) use write::render;
pub use write::{async_reply, write_request};

use super::{Request, Wire, bad_envelope, describe, envelope, mime, parameters, peoplesoft, reply};
use crate::body::{DecodeLimits, Segment};
use crate::model::{Field, FieldSource, IbInfo, MemoryReservation, Refusal, percent_decoded};

/// The version of an envelope.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum SoapVersion {
    #[default]
    V11,
    V12,
}

/// What a reply needs to know about a SOAP request.
#[derive(Default)]
pub struct Soap {
    pub version: SoapVersion,
    root: Root,
    /// The WS-Addressing namespace that the request used.
    pub addressing: Option<String>,
    /// On HttpListeningConnector: the envelope's content, to be used if the message turns out to be
    /// for PeopleSoft.
    pub content: Option<Result<Segment, Refusal>>,
}

/// What the root of a request was found to be.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Root {
    #[default]
    Envelope,
    /// An Envelope in neither version's namespace.
    ForeignEnvelope,
    NoEnvelope,
}

impl SoapVersion {
    const ALL: [Self; 2] = [Self::V11, Self::V12];

    pub fn media_type(self) -> &'static str {
        match self {
            Self::V11 => reply::XML,
            Self::V12 => "application/soap+xml; charset=UTF-8",
        }
    }

    fn of_namespace(namespace: &str) -> Option<Self> {
        let mut all = Self::ALL.into_iter();
        all.find(|version| version.namespace() == namespace)
    }

    fn namespace(self) -> &'static str {
        match self {
            Self::V11 => "http://schemas.xmlsoap.org/soap/envelope/",
            Self::V12 => "http://www.w3.org/2003/05/soap-envelope",
        }
    }
}

/// For a request to the SOAP connector, which must be an envelope.
pub(super) fn open(
    request: &mut Request,
    wire: &Wire,
    limits: DecodeLimits,
    reservation: &mut MemoryReservation,
) -> Result<(), Refusal> {
    let media_type = wire.header(header::CONTENT_TYPE).unwrap_or_default();
    let soap = request.soap.insert(Soap::default());
    // Until the envelope says otherwise.
    if mime::is_type(media_type, "application/soap+xml") {
        soap.version = SoapVersion::V12;
    }

    reservation.grow(wire.body.len())?;
    action::read_action(&mut request.ib_info, wire);
    parameters::read(&mut request.ib_info, wire);
    read_node_in_path(&mut request.ib_info, wire);

    if envelope::root(wire)?.as_deref() == Some("Envelope") {
        let content = read::read(soap, &mut request.ib_info, wire, limits)?;
        request.segments.push(content);
        return Ok(());
    }

    soap.root = Root::NoEnvelope;
    if mime::is_type(media_type, "multipart/related") && !peoplesoft::is_mime(wire) {
        return Err(bad_envelope(
            "The request is multipart, and attachments (MTOM and SwA) are not supported. \
             Send a plain envelope, with binary data as BASE64.",
        ));
    }
    Err(bad_envelope(
        "The body is not a SOAP envelope. Wrap it in Envelope and Body; \
         or this is the wrong connector, and it goes to /PSIGW/HttpListeningConnector.",
    ))
}

/// For an envelope posted to HttpListeningConnector, which a hub passes on as text, sound or not.
pub(super) fn open_or_pass(
    request: &mut Request,
    wire: &Wire,
    limits: DecodeLimits,
    reservation: &mut MemoryReservation,
) -> Result<(), Refusal> {
    reservation.grow(wire.body.len())?;
    action::read_action(&mut request.ib_info, wire);
    parameters::read(&mut request.ib_info, wire);

    let mut soap = Soap::default();
    soap.content = Some(read::read(&mut soap, &mut request.ib_info, wire, limits));
    request.soap = Some(soap);
    Ok(())
}

/// Whether a body with this root and this start is SOAP. Other vocabularies have an Envelope too.
pub(super) fn is_envelope(root: Option<&str>, start: &[u8]) -> bool {
    if root != Some("Envelope") {
        return false;
    }

    // In UTF-16 the bytes cannot be searched, and the name has to do.
    let is_utf16 = start.iter().take(4).any(|byte| *byte == 0);
    let is_mentioned = |version: SoapVersion| {
        memchr::memmem::find(start, version.namespace().as_bytes()).is_some()
    };
    is_utf16 || SoapVersion::ALL.into_iter().any(is_mentioned)
}

fn read_node_in_path(ib_info: &mut IbInfo, wire: &Wire) {
    if let Some(first) = wire.tail.split('/').find(|part| !part.is_empty())
        && !describe::is_document(first)
    {
        let node = percent_decoded(first);
        ib_info.set_if_absent(Field::To, &node, FieldSource::Path);
    }
}
