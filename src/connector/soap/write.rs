//! Envelopes and faults.

use bytes::Bytes;
use http::{Response, StatusCode};

use super::{SoapVersion, is_envelope};
use crate::body::Payload;
use crate::body::xml::{self, escape};
use crate::connector::reply::{self, Outcome};
use crate::model::{Credentials, Field, Reason, Refusal, TransactionId};

const ADDRESSING: &str = "http://schemas.xmlsoap.org/ws/2003/03/addressing";
const SECURITY: &str = "http://docs.oasis-open.org/wss/2004/01/oasis-200401-wss-wssecurity-secext-1.0.xsd";

/// A document that is an envelope already is left alone.
fn envelope(version: SoapVersion, headers: &str, content: &Payload) -> String {
    let text = content.in_utf8().text();
    let content = match xml::root_name(&text).as_deref() {
        root if is_envelope(root, text.as_bytes()) => return text,
        None if !text.trim().is_empty() => xml::wrap_non_xml(&text),
        _ => text,
    };
    let header = if headers.is_empty() { String::new() } else { format!("<soapenv:Header>{headers}</soapenv:Header>") };
    format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?><soapenv:Envelope xmlns:soapenv=\"{}\">{header}<soapenv:Body>{}</soapenv:Body></soapenv:Envelope>",
        version.namespace(),
        xml::without_declaration(&content)
    )
}

pub fn write_request(credentials: &Credentials, body: &Payload) -> String {
    let token = credentials.get(Field::User).map(|user| {
        let password = escape(credentials.get(Field::UserPassword).unwrap_or_default());
        format!(
            "<wsse:Security xmlns:wsse=\"{SECURITY}\"><wsse:UsernameToken><wsse:Username>{}</wsse:Username>\
             <wsse:Password>{password}</wsse:Password></wsse:UsernameToken></wsse:Security>",
            escape(user)
        )
    });
    envelope(SoapVersion::V11, &token.unwrap_or_default(), body)
}

/// The later reply to an asynchronous request, which names that request's MessageID.
pub fn async_reply(
    version: SoapVersion,
    addressing: Option<&str>,
    relates_to: &str,
    id: TransactionId,
    body: &Payload,
) -> Payload {
    let namespace = escape(addressing.unwrap_or(ADDRESSING));
    let headers = format!(
        "<wsa:MessageID xmlns:wsa=\"{namespace}\">urn:uuid:{id}</wsa:MessageID><wsa:RelatesTo xmlns:wsa=\"{namespace}\">{}</wsa:RelatesTo>",
        escape(relates_to)
    );
    Payload::from_text(envelope(version, &headers, body), Some(version.media_type().into()))
}

pub fn render(version: SoapVersion, outcome: &Outcome) -> Response<Bytes> {
    let answer = |body: &Payload| reply::response(StatusCode::OK, version.media_type(), envelope(version, "", body));
    match outcome {
        Outcome::Ping => answer(&Payload::from_text(reply::success("null"), None)),
        Outcome::Acknowledged(_) => reply::response(StatusCode::ACCEPTED, version.media_type(), ""),
        Outcome::Answered(given) => answer(&given.body),
        Outcome::Refused(refusal) => {
            reply::response(StatusCode::INTERNAL_SERVER_ERROR, version.media_type(), fault(version, refusal))
        }
    }
}

fn fault(version: SoapVersion, refusal: &Refusal) -> String {
    let is_clients = refusal.reason == Reason::BadEnvelope;
    let text = if is_clients { refusal.entry.text } else { "null" };
    let detail = reply::error_element(refusal, " xmlns=\"\"", false);
    let content = match version {
        SoapVersion::V11 => format!(
            "<faultcode>SOAP-ENV:{}</faultcode><faultstring>{text}</faultstring><detail>{detail}</detail>",
            if is_clients { "Client" } else { "Server" }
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
