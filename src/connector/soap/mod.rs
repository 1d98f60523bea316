//! PeopleSoftServiceListeningConnector: SOAP 1.1 and 1.2.

mod read;
mod write;

use std::borrow::Cow;

use http::header;
use percent_encoding::percent_decode_str;
use read::read;
pub use write::{async_reply, render, write_request};

use super::{Request, Wire, bad_envelope, describe, head, http_listening, mime, peoplesoft, reply};
use crate::body::{DecodeLimits, Segment};
use crate::model::{Field, FieldSource, IbInfo, LongAction, MemoryReservation, Refusal};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum SoapVersion {
    #[default]
    V11,
    V12,
}

#[derive(Default)]
pub struct Soap {
    pub version: SoapVersion,
    /// The Envelope is in neither version's namespace.
    is_foreign: bool,
    /// The WS-Addressing namespace that the request used.
    pub addressing: Option<String>,
    /// On HttpListeningConnector: the envelope's content, to be used if the message turns out to be for PeopleSoft.
    pub content: Option<Result<Segment, Refusal>>,
}

impl SoapVersion {
    /// The version whose namespace `name` is in.
    fn of(name: &uppsala::QName) -> Option<Self> {
        [Self::V11, Self::V12]
            .into_iter()
            .find(|version| name.namespace_uri.as_deref() == Some(version.namespace()))
    }

    fn namespace(self) -> &'static str {
        match self {
            Self::V11 => "http://schemas.xmlsoap.org/soap/envelope/",
            Self::V12 => "http://www.w3.org/2003/05/soap-envelope",
        }
    }

    pub fn media_type(self) -> &'static str {
        if self == Self::V11 {
            reply::XML
        } else {
            "application/soap+xml; charset=UTF-8"
        }
    }
}

pub(super) fn open(
    request: &mut Request,
    wire: &Wire,
    limits: DecodeLimits,
    reservation: &mut MemoryReservation,
) -> Result<(), Refusal> {
    // Until the envelope says otherwise.
    let is_12 = wire
        .header(header::CONTENT_TYPE)
        .is_some_and(|kind| kind.contains("soap+xml"));
    let soap = request.soap.insert(Soap {
        version: if is_12 {
            SoapVersion::V12
        } else {
            SoapVersion::V11
        },
        ..Soap::default()
    });
    reservation.grow(wire.body.len())?;
    offer_action(&mut request.ib_info, wire);
    head::offer_parameters(&mut request.ib_info, wire);
    let node = wire
        .tail
        .split('/')
        .find(|part| !part.is_empty())
        .filter(|part| !describe::is_document(part));
    request.ib_info.set_if_absent(
        Field::To,
        &percent_decode_str(node.unwrap_or_default()).decode_utf8_lossy(),
        FieldSource::Path,
    );
    match http_listening::root_name(&wire.body, wire).as_deref() {
        Some("Envelope") => request
            .segments
            .push(read(soap, &mut request.ib_info, wire, limits)?),
        _ if wire
            .header(header::CONTENT_TYPE)
            .is_some_and(|kind| kind.starts_with("multipart/related"))
            && !peoplesoft::is_mime(wire) =>
        {
            return Err(bad_envelope(
                "The request is multipart, and attachments (MTOM and SwA) are not supported. Send a plain envelope, with binary data as BASE64.",
            ));
        }
        _ => {
            return Err(bad_envelope(
                "The body is not a SOAP envelope. Wrap it in Envelope and Body; or this is the wrong connector, and it goes to /PSIGW/HttpListeningConnector.",
            ));
        }
    }
    Ok(())
}

/// For an envelope posted to HttpListeningConnector, which a hub passes on as text, sound or not.
pub(super) fn open_or_pass(
    request: &mut Request,
    wire: &Wire,
    limits: DecodeLimits,
    reservation: &mut MemoryReservation,
) -> Result<(), Refusal> {
    let mut soap = Soap::default();
    reservation.grow(wire.body.len())?;
    offer_action(&mut request.ib_info, wire);
    head::offer_parameters(&mut request.ib_info, wire);
    let content = read(&mut soap, &mut request.ib_info, wire, limits);
    request.soap = Some(Soap {
        content: Some(content),
        ..soap
    });
    Ok(())
}

fn action<'a>(wire: &'a Wire) -> Option<&'a str> {
    let in_header = wire
        .header(const { header::HeaderName::from_static("soapaction") })
        .map(|action| action.trim().trim_matches(['"', '\'']))
        .filter(|action| !action.is_empty());
    in_header.or_else(|| mime::parameter(wire.header(header::CONTENT_TYPE)?, "action"))
}

/// A header's value, with stars for the password of a long-form action.
pub(super) fn without_password(value: &str) -> Cow<'_, str> {
    LongAction::find(value)
        .filter(|action| !action.password.is_empty())
        .map_or(value.into(), |action| action.with_stars().into())
}

/// Other vocabularies have an Envelope too.
pub(super) fn is_envelope(root: Option<&str>, start: &[u8]) -> bool {
    let mentions = |version: &SoapVersion| {
        memchr::memmem::find(start, version.namespace().as_bytes()).is_some()
    };
    // In UTF-16 the bytes cannot be searched, and the name has to do.
    root == Some("Envelope")
        && ([SoapVersion::V11, SoapVersion::V12].iter().any(mentions)
            || start.iter().take(4).any(|byte| *byte == 0))
}

fn offer_action(ib_info: &mut IbInfo, wire: &Wire) {
    action(wire)
        .into_iter()
        .for_each(|action| set_if_absent(ib_info, action));
}

fn set_if_absent(ib_info: &mut IbInfo, action: &str) {
    let values = LongAction::find(action).map_or([action, "", "", ""], |long| {
        [long.operation, long.node, long.password, long.to]
    });
    for (field, value) in [Field::Operation, Field::Node, Field::Password, Field::To]
        .into_iter()
        .zip(values)
    {
        ib_info.set_if_absent(field, value, FieldSource::SoapAction);
    }
}

/// Beside a body that is no envelope, only the long form outranks the headers and the query.
pub(super) fn offer_action_last(ib_info: &mut IbInfo, wire: &Wire) {
    if let Some(action) = action(wire) {
        if LongAction::find(action).is_none() {
            head::offer_parameters(ib_info, wire);
        }
        set_if_absent(ib_info, action);
    }
}
