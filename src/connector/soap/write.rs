//! Putting requests and answers in envelopes.

use std::fmt::Write;

use bytes::Bytes;
use http::{Response, StatusCode};

use super::read::content_of;
use super::{Soap, SoapVersion, fault, is_envelope};
use crate::body::xml::{self, escape};
use crate::body::{DecodeLimits, Payload};
use crate::connector::reply::{self, Content};
use crate::model::{Field, IbInfo, TransactionId};

const ADDRESSING: &str = "http://schemas.xmlsoap.org/ws/2003/03/addressing";
const SECURITY: &str =
    "http://docs.oasis-open.org/wss/2004/01/oasis-200401-wss-wssecurity-secext-1.0.xsd";

/// What PeopleSoft declares on an answer's Envelope, beside `soapenv`.
const ANSWER_NAMESPACES: &str = " xmlns:soapenc=\"http://schemas.xmlsoap.org/soap/encoding/\" \
    xmlns:xsd=\"http://www.w3.org/2001/XMLSchema\" \
    xmlns:xsi=\"http://www.w3.org/2001/XMLSchema-instance\"";

/// A handler's answer is the user's own, so it may nest deeply.
const MAX_DEPTH: u32 = DecodeLimits::GENEROUS.xml_depth;

pub(in crate::connector) fn render(soap: &Soap, content: &Content) -> Response<Bytes> {
    let envelope = match content {
        Content::Acknowledgement(_) => {
            return reply::response(StatusCode::ACCEPTED, soap.version.media_type(), "");
        }
        Content::Ping => Envelope::around(soap.version, "", &reply::success("null")),
        Content::Answer(answer) => Envelope::of_answer(soap.version, "", &answer.body),
        Content::Error(worded) => Envelope {
            version: soap.version,
            text: fault::write(soap, worded),
            is_fault: true,
        },
    };

    let status = if envelope.is_fault {
        StatusCode::INTERNAL_SERVER_ERROR
    } else {
        StatusCode::OK
    };
    reply::response(status, envelope.version.media_type(), envelope.text)
}

/// A request in SOAP 1.1. A body that is an envelope already is sent as it is.
pub fn write_request(ib_info: &IbInfo, body: &Payload) -> String {
    let text = body.in_utf8().text();
    if is_envelope_text(&text) {
        return text;
    }

    let token = username_token(ib_info).unwrap_or_default();
    envelope_text(SoapVersion::V11, "", &token, &as_content(&text))
}

/// The later reply to an asynchronous request, which names that request's MessageID.
pub fn async_reply(
    version: SoapVersion,
    addressing: Option<&str>,
    relates_to: &str,
    action: &str,
    id: TransactionId,
    body: &Payload,
) -> Payload {
    let namespace = escape(addressing.unwrap_or(ADDRESSING));
    let mut headers = String::new();
    for (name, value) in [
        ("Action", action),
        ("MessageID", &format!("urn:uuid:{id}")),
        ("RelatesTo", relates_to),
    ] {
        let value = escape(value);
        let _ = write!(
            headers,
            "<wsa:{name} xmlns:wsa=\"{namespace}\">{value}</wsa:{name}>"
        );
    }

    let envelope = Envelope::of_answer(version, &headers, body);
    Payload::from_text(envelope.text, Some(envelope.version.media_type().into()))
}

/// An answer that is ready to be sent.
struct Envelope {
    version: SoapVersion,
    text: String,
    is_fault: bool,
}

impl Envelope {
    /// A handler's answer, for a request in `version`. An answer that is an envelope already stays
    /// as it is, unless it needs other headers or another version.
    fn of_answer(version: SoapVersion, headers: &str, answer: &Payload) -> Self {
        let text = answer.in_utf8().text();
        if !is_envelope_text(&text) {
            return Self::around(version, headers, &text);
        }

        let mut own = Soap::default();
        let content = content_of(&text, &mut own, &mut IbInfo::default(), MAX_DEPTH).ok();
        let is_fault = content.as_deref().and_then(fault_version).is_some();
        let needs_another = !headers.is_empty() || (own.version != version && !is_fault);

        match content {
            Some(content) if needs_another => Self::around(version, headers, &content),
            _ => Self {
                version: own.version,
                text,
                is_fault,
            },
        }
    }

    /// Content that would break the envelope goes in as text.
    fn around(version: SoapVersion, headers: &str, content: &str) -> Self {
        // The versions' faults differ in their parts, so a fault keeps its own.
        let fault = fault_version(content);
        let version = fault.unwrap_or(version);
        let wrap = |content: &str| {
            envelope_text(version, ANSWER_NAMESPACES, headers, &as_content(content))
        };

        let text = wrap(content);
        if xml::check(&text, MAX_DEPTH).is_ok() {
            return Self {
                version,
                text,
                is_fault: fault.is_some(),
            };
        }
        Self {
            version,
            text: wrap(&xml::wrap_non_xml(content)),
            is_fault: false,
        }
    }
}

fn envelope_text(version: SoapVersion, namespaces: &str, headers: &str, content: &str) -> String {
    let header = match headers {
        "" => String::new(),
        _ => format!("<soapenv:Header>{headers}</soapenv:Header>"),
    };
    format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\
         <soapenv:Envelope xmlns:soapenv=\"{}\"{namespaces}>\
         {header}<soapenv:Body>{content}</soapenv:Body></soapenv:Envelope>",
        version.namespace()
    )
}

/// What goes into a Body: a document without its declaration, or other text in PsNonXml.
fn as_content(text: &str) -> String {
    if text.trim().is_empty() || xml::root_name(text).is_some() {
        return xml::without_declaration(text).into();
    }
    xml::without_declaration(&xml::wrap_non_xml(text)).into()
}

fn username_token(ib_info: &IbInfo) -> Option<String> {
    let user = escape(ib_info.get(Field::User)?);
    let password = escape(ib_info.get(Field::UserPassword).unwrap_or_default());
    Some(format!(
        "<wsse:Security xmlns:wsse=\"{SECURITY}\"><wsse:UsernameToken>\
         <wsse:Username>{user}</wsse:Username><wsse:Password>{password}</wsse:Password>\
         </wsse:UsernameToken></wsse:Security>"
    ))
}

fn is_envelope_text(text: &str) -> bool {
    is_envelope(xml::root_name(text).as_deref(), text.as_bytes())
}

/// If `content` is one of SOAP's own faults, its version.
fn fault_version(content: &str) -> Option<SoapVersion> {
    if xml::root_name(content)? != "Fault" {
        return None;
    }
    let root = xml::checked_root(content, MAX_DEPTH).ok()??;
    SoapVersion::of_namespace(&root.namespace)
}
