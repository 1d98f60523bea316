//! An outcome as bytes. Senders match these replies as text, so spelling, quotes and order matter.

use bytes::Bytes;
use http::{HeaderName, HeaderValue, Response, StatusCode, header};
use percent_encoding::{CONTROLS, utf8_percent_encode};

use super::{Connector, Request, peoplesoft, ps81, rest, soap};
use crate::body::xml::cdata;
use crate::body::{Expect, Payload};
use crate::catalog::Route;
use crate::model::{Refusal, TransactionId};

pub(super) const XML: &str = "text/xml; charset=UTF-8";
const TRANSACTION_ID: HeaderName = HeaderName::from_static("transactionid");
pub(super) const REASON: HeaderName = HeaderName::from_static("x-psigw-reason");
pub(super) const EXPLANATION: HeaderName = HeaderName::from_static("x-psigw-explanation");

/// What became of a request, whatever its connector.
#[derive(Clone, Debug)]
pub enum Outcome {
    Ping,
    Acknowledged(TransactionId),
    Answered(Answer),
    Refused(Refusal),
}

/// A handler's or a target's document.
#[derive(Clone, Debug)]
pub struct Answer {
    pub body: Payload,
    /// Only REST shows it.
    pub status: Option<StatusCode>,
}

impl From<Payload> for Answer {
    fn from(body: Payload) -> Self {
        Self { body, status: None }
    }
}

impl Outcome {
    pub fn refusal(&self) -> Option<&Refusal> {
        if let Self::Refused(refusal) = self {
            Some(refusal)
        } else {
            None
        }
    }
}

/// What a reply depends on, besides its outcome.
#[derive(Clone, Copy)]
pub struct ReplyContext<'a> {
    pub request: &'a Request,
    /// Known once the request has been admitted.
    pub route: Option<&'a Route>,
    /// Names the exchange, unless the outcome acknowledges an earlier message.
    pub id: TransactionId,
    /// The sender may see the whole explanation.
    pub is_trusted: bool,
}

pub fn render(context: ReplyContext, outcome: &Outcome) -> Response<Bytes> {
    let ReplyContext { request, route, .. } = context;
    let id = match outcome {
        Outcome::Acknowledged(first) => first.text(),
        _ => context.id.text(),
    };

    let expect = route.map_or(Expect::Xml, |route| route.expect);
    let mut response = match (request.connector, request.soap_for(expect)) {
        (_, Some(soap)) => soap::render(soap, outcome),
        (Connector::Soap, None) => soap::render(&Default::default(), outcome),
        (Connector::PeopleSoft, None) => peoplesoft::render(outcome),
        (Connector::Ps81, None) => ps81::render(outcome),
        (Connector::Http, None) => render_plain(outcome, &id),
        (Connector::Rest, None) => {
            let operation = route.and_then(|route| route.operation.as_ref()?.rest.as_ref());
            rest::render(request.rest.as_deref(), operation, outcome)
        }
    };

    let headers = response.headers_mut();
    headers.insert(
        TRANSACTION_ID,
        HeaderValue::try_from(id).expect("a UUID is ASCII"),
    );
    if let Some(refusal) = outcome.refusal() {
        let explanation = if context.is_trusted {
            refusal.full_explanation()
        } else {
            refusal.explanation.clone()
        };
        headers.insert(REASON, HeaderValue::from_static(refusal.reason.word()));
        headers.insert(EXPLANATION, ascii(&explanation));
    }
    response
}

/// As HttpListeningConnector answers.
fn render_plain(outcome: &Outcome, id: &str) -> Response<Bytes> {
    match outcome {
        Outcome::Ping => response(StatusCode::OK, XML, success("null")),
        Outcome::Acknowledged(_) => response(StatusCode::OK, XML, success(id)),
        Outcome::Answered(Answer { body, .. }) => {
            // Other character sets are named inside the body, by its BOM or declaration.
            let usual = if body.encoding() == encoding_rs::UTF_8 {
                XML
            } else {
                "text/xml"
            };
            let content_type = body.content_type().unwrap_or(usual);
            response(
                StatusCode::OK,
                content_type,
                body.bytes().unwrap_or_default(),
            )
        }
        Outcome::Refused(refusal) => {
            let error = error_element(refusal, "", true);
            response(
                StatusCode::OK,
                XML,
                format!("<?xml version=\"1.0\"?>{error}"),
            )
        }
    }
}

/// For a request that reached no connector.
pub fn explained(status: StatusCode, explanation: &str) -> Response<Bytes> {
    let mut response = response(
        status,
        "text/plain; charset=UTF-8",
        format!("{explanation}\n"),
    );
    response
        .headers_mut()
        .insert(EXPLANATION, ascii(explanation));
    response
}

/// Clients read other bytes in a header in different ways.
fn ascii(text: &str) -> HeaderValue {
    HeaderValue::try_from(utf8_percent_encode(text, CONTROLS).to_string())
        .unwrap_or(HeaderValue::from_static(""))
}

pub(super) fn response(
    status: StatusCode,
    content_type: &str,
    body: impl Into<Bytes>,
) -> Response<Bytes> {
    let xml = const { HeaderValue::from_static(XML) };
    let content_type = match content_type {
        XML => xml,
        other => HeaderValue::try_from(other).unwrap_or(xml),
    };

    let mut response = Response::new(body.into());
    *response.status_mut() = status;
    response
        .headers_mut()
        .insert(header::CONTENT_TYPE, content_type);
    response
}

pub(super) const SUCCESS_START: &str = "<?xml version=\"1.0\"?><IBResponse type=\"success\">\
    <DefaultTitle>Integration Broker Response</DefaultTitle>\
    <StatusCode>0</StatusCode><TransactionID>";

pub(super) fn success(id: &str) -> String {
    [SUCCESS_START, id, "</TransactionID></IBResponse>"].concat()
}

/// The IBResponse of a refusal. A SOAP fault's has no MessageSet.
pub(super) fn error_element(refusal: &Refusal, attributes: &str, with_set: bool) -> String {
    let set = if with_set {
        format!("<MessageSet>{}</MessageSet>", refusal.entry.set)
    } else {
        String::new()
    };
    format!(
        "<IBResponse type=\"error\"{attributes}>\
         <DefaultTitle>Integration Broker Response</DefaultTitle>\
         <StatusCode>{}</StatusCode>{set}<MessageID>{}</MessageID>{}</IBResponse>",
        refusal.status_code(),
        refusal.entry.number,
        message_elements(refusal)
    )
}

/// DefaultMessage and MessageParameters.
pub(super) fn message_elements(refusal: &Refusal) -> String {
    let message = cdata(&format!(
        "{} ({},{})",
        refusal.text(),
        refusal.entry.set,
        refusal.entry.number
    ));
    let parameters: String = refusal
        .parameters
        .iter()
        .map(|value| format!("<Parameter>{}</Parameter>", cdata(value)))
        .collect();
    format!(
        "<DefaultMessage>{message}</DefaultMessage>\
         <MessageParameters>{parameters}</MessageParameters>"
    )
}
