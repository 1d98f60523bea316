//! Envelopes and faults.

use bytes::Bytes;
use http::{Response, StatusCode};
use uppsala::PullEvent;

use super::read::content_of;
use super::{Soap, SoapVersion, is_envelope};
use crate::body::xml::{self, escape};
use crate::body::{DecodeLimits, Payload};
use crate::connector::reply::{self, Outcome};
use crate::model::{Field, IbInfo, Reason, Refusal, TransactionId};

const ADDRESSING: &str = "http://schemas.xmlsoap.org/ws/2003/03/addressing";
const SECURITY: &str =
    "http://docs.oasis-open.org/wss/2004/01/oasis-200401-wss-wssecurity-secext-1.0.xsd";

/// What goes into a Body: a document without its declaration, or other text in PeopleSoft's wrapper.
fn as_content(text: &str) -> String {
    let is_xml = text.trim().is_empty() || xml::root_name(text).is_some();
    xml::without_declaration(&if is_xml {
        text.into()
    } else {
        xml::wrap_non_xml(text)
    })
    .into()
}

/// A handler's answer as an envelope of `version`, and whether it is a fault. An answer that is an envelope already
/// stays as it is, unless it needs other headers or another version.
fn answer_envelope(
    version: SoapVersion,
    headers: &str,
    answer: &Payload,
) -> (SoapVersion, String, bool) {
    let (mut text, mut own) = (answer.in_utf8().text(), Soap::default());
    if is_envelope(xml::root_name(&text).as_deref(), text.as_bytes()) {
        match content_of(
            &text,
            &mut own,
            &mut IbInfo::default(),
            DecodeLimits::GENEROUS.xml_depth,
        ) {
            Ok(content)
                if !headers.is_empty()
                    || (own.version != version && fault_version(&content).is_none()) =>
            {
                text = content
            }
            Ok(content) => return (own.version, text, fault_version(&content).is_some()),
            Err(_) => return (own.version, text, false),
        }
    }
    // The versions' faults differ in their parts, so a fault keeps its own.
    let fault = fault_version(&text);
    let version = fault.unwrap_or(version);
    let whole = envelope(version, headers, &as_content(&text));
    match xml::check(&whole, DecodeLimits::GENEROUS.xml_depth) {
        Ok(()) => (version, whole, fault.is_some()),
        Err(_) => (
            version,
            envelope(version, headers, &as_content(&xml::wrap_non_xml(&text))),
            false,
        ),
    }
}

/// If `content` is one of SOAP's own faults, its version.
fn fault_version(content: &str) -> Option<SoapVersion> {
    let mut version = None;
    if xml::root_name(content)? == "Fault" {
        let _ = xml::parse(content, DecodeLimits::GENEROUS.xml_depth, |event| {
            if let PullEvent::StartElement { name, depth: 0, .. } = event {
                version = SoapVersion::of(&name);
            }
        });
    }
    version
}

fn envelope(version: SoapVersion, headers: &str, content: &str) -> String {
    let header = if headers.is_empty() {
        String::new()
    } else {
        format!("<soapenv:Header>{headers}</soapenv:Header>")
    };
    format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?><soapenv:Envelope xmlns:soapenv=\"{}\">{header}<soapenv:Body>{content}</soapenv:Body></soapenv:Envelope>",
        version.namespace()
    )
}

pub fn write_request(ib_info: &IbInfo, body: &Payload) -> String {
    let token = ib_info.get(Field::User).map(|user| {
        let password = escape(ib_info.get(Field::UserPassword).unwrap_or_default());
        format!(
            "<wsse:Security xmlns:wsse=\"{SECURITY}\"><wsse:UsernameToken><wsse:Username>{}</wsse:Username>\
             <wsse:Password>{password}</wsse:Password></wsse:UsernameToken></wsse:Security>",
            escape(user)
        )
    });
    let text = body.in_utf8().text();
    match is_envelope(xml::root_name(&text).as_deref(), text.as_bytes()) {
        true => text,
        false => envelope(
            SoapVersion::V11,
            &token.unwrap_or_default(),
            &as_content(&text),
        ),
    }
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
    let headers = [
        ("Action", action),
        ("MessageID", &format!("urn:uuid:{id}")),
        ("RelatesTo", relates_to),
    ]
    .map(|(name, value)| {
        format!(
            "<wsa:{name} xmlns:wsa=\"{namespace}\">{}</wsa:{name}>",
            escape(value)
        )
    });
    let (version, text, _) = answer_envelope(version, &headers.concat(), body);
    Payload::from_text(text, Some(version.media_type().into()))
}

pub fn render(soap: &Soap, outcome: &Outcome) -> Response<Bytes> {
    let (version, text, is_fault) = match outcome {
        Outcome::Acknowledged(_) => {
            return reply::response(StatusCode::ACCEPTED, soap.version.media_type(), "");
        }
        Outcome::Ping => answer_envelope(
            soap.version,
            "",
            &Payload::from_text(reply::success("null"), None),
        ),
        Outcome::Answered(answer) => answer_envelope(soap.version, "", &answer.body),
        Outcome::Refused(refusal) => (soap.version, fault(soap, refusal), true),
    };
    reply::response(
        if is_fault {
            StatusCode::INTERNAL_SERVER_ERROR
        } else {
            StatusCode::OK
        },
        version.media_type(),
        text,
    )
}

fn fault(soap: &Soap, refusal: &Refusal) -> String {
    let version = soap.version;
    let is_clients = refusal.reason == Reason::BadEnvelope;
    let text = if is_clients {
        refusal.entry.text
    } else {
        "null"
    };
    let detail = reply::error_element(refusal, " xmlns=\"\"", false);
    let content = match version {
        SoapVersion::V11 => format!(
            "<faultcode>SOAP-ENV:{}</faultcode><faultstring>{text}</faultstring><detail>{detail}</detail>",
            match is_clients {
                true if soap.is_foreign => "VersionMismatch",
                true => "Client",
                false => "Server",
            }
        ),
        SoapVersion::V12 => format!(
            "<SOAP-ENV:Code><SOAP-ENV:Value>SOAP-ENV:{}</SOAP-ENV:Value></SOAP-ENV:Code><SOAP-ENV:Reason>\
             <SOAP-ENV:Text xml:lang=\"en\">{text}</SOAP-ENV:Text></SOAP-ENV:Reason><SOAP-ENV:Detail>{detail}</SOAP-ENV:Detail>",
            if is_clients { "Sender" } else { "Receiver" }
        ),
    };
    format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?><SOAP-ENV:Envelope xmlns:SOAP-ENV=\"{}\"><SOAP-ENV:Body>\
         <SOAP-ENV:Fault>{content}</SOAP-ENV:Fault></SOAP-ENV:Body></SOAP-ENV:Envelope>",
        version.namespace()
    )
}
