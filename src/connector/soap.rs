//! PeopleSoftServiceListeningConnector: SOAP 1.1 and 1.2.

use std::borrow::Cow;

use bytes::Bytes;
use http::{Response, StatusCode, header};
use indexmap::IndexMap;
use percent_encoding::percent_decode_str;
use uppsala::PullEvent;

use super::reply::{self, Outcome};
use super::{Request, Wire, bad_envelope, describe, head, http_listening, ib_request, mime};
use crate::body::xml::{self, escape};
use crate::body::{Limits, Packing, Payload, Segment};
use crate::model::{Credentials, Field, Lease, LongAction, Reason, Refusal, Source, TransactionId};

const ADDRESSING: &str = "http://schemas.xmlsoap.org/ws/2003/03/addressing";
const SECURITY: &str = "http://docs.oasis-open.org/wss/2004/01/oasis-200401-wss-wssecurity-secext-1.0.xsd";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum SoapVersion {
    #[default]
    V11,
    V12,
}

#[derive(Default)]
pub struct Soap {
    pub version: SoapVersion,
    /// The WS-Addressing namespace that the request used.
    pub addressing: Option<String>,
    /// On HttpListeningConnector: the envelope's content, to be used if the message turns out to be for PeopleSoft.
    pub content: Option<Result<Segment, Refusal>>,
}

impl SoapVersion {
    fn namespace(self) -> &'static str {
        match self {
            Self::V11 => "http://schemas.xmlsoap.org/soap/envelope/",
            Self::V12 => "http://www.w3.org/2003/05/soap-envelope",
        }
    }

    pub fn media_type(self) -> &'static str {
        if self == Self::V11 { reply::XML } else { "application/soap+xml; charset=UTF-8" }
    }
}

pub(super) fn open(request: &mut Request, wire: &Wire, limits: Limits, lease: &mut Lease) -> Result<(), Refusal> {
    // Until the envelope says otherwise.
    let is_12 = wire.header(header::CONTENT_TYPE).is_some_and(|kind| kind.contains("soap+xml"));
    let soap = request
        .soap
        .insert(Soap { version: if is_12 { SoapVersion::V12 } else { SoapVersion::V11 }, ..Soap::default() });
    lease.grow(wire.body.len())?;
    offer_action(&mut request.credentials, wire);
    head::offer_parameters(&mut request.credentials, wire);
    let node = wire.tail.split('/').find(|part| !part.is_empty()).filter(|part| !describe::is_document(part));
    request.credentials.offer(
        Field::To,
        &percent_decode_str(node.unwrap_or_default()).decode_utf8_lossy(),
        Source::Path,
    );
    match http_listening::root_name(&wire.body, wire).as_deref() {
        Some("Envelope") => request.segments.push(read(soap, &mut request.credentials, wire, limits)?),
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
    limits: Limits,
    lease: &mut Lease,
) -> Result<(), Refusal> {
    let mut soap = Soap::default();
    lease.grow(wire.body.len())?;
    offer_action(&mut request.credentials, wire);
    head::offer_parameters(&mut request.credentials, wire);
    let content = read(&mut soap, &mut request.credentials, wire, limits);
    request.soap = Some(Soap { content: Some(content), ..soap });
    Ok(())
}

fn action<'a>(wire: &'a Wire) -> Option<&'a str> {
    let in_header = wire
        .header("soapaction")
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
    let mentions = |version: &SoapVersion| memchr::memmem::find(start, version.namespace().as_bytes()).is_some();
    // In UTF-16 the bytes cannot be searched, and the name has to do.
    root == Some("Envelope")
        && ([SoapVersion::V11, SoapVersion::V12].iter().any(mentions) || start.iter().take(4).any(|byte| *byte == 0))
}

fn offer_action(credentials: &mut Credentials, wire: &Wire) {
    action(wire).into_iter().for_each(|action| offer(credentials, action));
}

fn offer(credentials: &mut Credentials, action: &str) {
    let values = LongAction::find(action)
        .map_or([action, "", "", ""], |long| [long.operation, long.node, long.password, long.to]);
    for (field, value) in [Field::Operation, Field::Node, Field::Password, Field::To].into_iter().zip(values) {
        credentials.offer(field, value, Source::SoapAction);
    }
}

/// Beside a body that is no envelope, only the long form outranks the headers and the query.
pub(super) fn offer_action_last(credentials: &mut Credentials, wire: &Wire) {
    if let Some(action) = action(wire) {
        if LongAction::find(action).is_none() {
            head::offer_parameters(credentials, wire);
        }
        offer(credentials, action);
    }
}

/// Reads the headers into `credentials`, and returns the Body's content as a document of its own.
fn read(soap: &mut Soap, credentials: &mut Credentials, wire: &Wire, limits: Limits) -> Result<Segment, Refusal> {
    let document = ib_request::envelope_text(&wire.body, wire.charset(), "The SOAP envelope")?;
    let document = document.trim_ascii_start();
    let mut reader = EnvelopeReader { soap, credentials, found: Found::default() };
    xml::parse(document, limits.xml_depth, |event| reader.take(event))
        .map_err(|fault| fault.in_envelope("The SOAP envelope"))?;
    let Found { is_soap, has_body, namespaces, children, range, text, .. } = reader.found;
    let content = match children {
        _ if !is_soap => {
            return Err(bad_envelope(format!(
                "The Envelope is in neither SOAP namespace. Use {}.",
                SoapVersion::V11.namespace()
            )));
        }
        _ if !has_body => return Err(bad_envelope("The SOAP envelope has no Body. Add one.")),
        0 => text.trim().to_owned(),
        1 => xml::with_namespaces(
            &document[range],
            namespaces.iter().map(|(prefix, namespace)| (prefix.as_ref(), namespace.as_ref())),
        ),
        _ => {
            return Err(bad_envelope(format!(
                "The SOAP Body holds {children} elements, and a message is one document. Put them under one root."
            )));
        }
    };
    Ok(Segment { bytes: content.into(), packing: Packing::Undeclared, from_envelope: true, ..Segment::default() })
}

struct EnvelopeReader<'r, 'a> {
    soap: &'r mut Soap,
    credentials: &'r mut Credentials,
    found: Found<'a>,
}

#[derive(Default)]
struct Found<'a> {
    is_soap: bool,
    has_body: bool,
    in_body: bool,
    in_token: bool,
    /// Those that the Body's content inherits.
    namespaces: IndexMap<Cow<'a, str>, Cow<'a, str>>,
    children: usize,
    range: std::ops::Range<usize>,
    /// The text of the header element being read, or of the Body.
    text: String,
    depth: u32,
}

impl<'a> EnvelopeReader<'_, 'a> {
    fn take(&mut self, event: PullEvent<'a>) {
        let found = &mut self.found;
        match event {
            PullEvent::StartElement { name, namespace_declarations, byte_start, depth, .. } => {
                found.depth = depth + 1;
                let is_body = depth == 1 && name.local_name == "Body";
                if depth == 0 {
                    let version = [SoapVersion::V11, SoapVersion::V12]
                        .into_iter()
                        .find(|version| name.matches(Some(version.namespace()), "Envelope"));
                    (found.is_soap, self.soap.version) = (version.is_some(), version.unwrap_or_default());
                }
                if depth == 0 || is_body {
                    found.namespaces.extend(namespace_declarations);
                }
                if found.in_body && depth == 2 {
                    (found.children, found.range.start) = (found.children + 1, byte_start);
                } else if !found.has_body {
                    found.text.clear();
                    found.in_token |= name.local_name == "UsernameToken";
                }
                found.has_body |= is_body;
                found.in_body |= is_body;
            }
            PullEvent::Text { content, .. } | PullEvent::CData { content, .. }
                if !found.has_body || (found.in_body && found.depth == 2) =>
            {
                found.text += &content;
            }
            PullEvent::EndElement { name, byte_end, depth, .. } => {
                found.depth = depth;
                let is_addressing =
                    name.namespace_uri.as_ref().is_some_and(|namespace| namespace.ends_with("/addressing"));
                match (&*name.local_name, depth) {
                    (_, 1) => found.in_body = false,
                    (_, 2) if found.in_body => found.range.end = byte_end,
                    _ if found.has_body => {}
                    ("UsernameToken", _) => found.in_token = false,
                    ("Username", _) if found.in_token => {
                        self.credentials.replace(Field::User, &found.text, Source::Token)
                    }
                    ("Password", _) if found.in_token => {
                        self.credentials.replace(Field::UserPassword, &found.text, Source::Token)
                    }
                    ("Action", 2) if is_addressing => offer(self.credentials, found.text.trim()),
                    ("MessageID", 2) if is_addressing => {
                        self.credentials.offer(Field::AddressingId, &found.text, Source::Token);
                        self.soap.addressing = name.namespace_uri.map(Cow::into_owned);
                    }
                    _ => {}
                }
            }
            _ => {}
        }
    }
}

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

pub(super) fn write_request(credentials: &Credentials, body: &Payload) -> String {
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

pub(super) fn render(version: SoapVersion, outcome: &Outcome) -> Response<Bytes> {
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
