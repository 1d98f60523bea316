//! An outcome as bytes. Senders match these replies as text, so spelling, quotes and order matter.

use bytes::Bytes;
use http::{HeaderName, HeaderValue, Response, StatusCode, header};
use percent_encoding::{CONTROLS, utf8_percent_encode};

use super::worded::Worded;
use super::{Connector, Request, peoplesoft, ps81, read_reply, rest, soap};
use crate::body::{self, DecodeLimits, Expect, Payload};
use crate::catalog::Route;
use crate::model::{
    ErrorForm, MemoryBudget, Mode, Profile, RawReply, Reason, Refusal, TransactionId,
};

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
    /// A stub's whole reply, which is sent in place of the rest.
    pub raw: Option<Box<RawReply>>,
}

/// An outcome as a connector writes it.
pub(super) enum Content<'a> {
    Ping,
    Acknowledgement(TransactionId),
    Answer(&'a Answer),
    Error(Worded<'a>),
}

impl From<Payload> for Answer {
    fn from(body: Payload) -> Self {
        Self {
            body,
            status: None,
            raw: None,
        }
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

    fn raw(&self) -> Option<&RawReply> {
        match self {
            Self::Answered(answer) => answer.raw.as_deref(),
            Self::Refused(refusal) => match refusal.form.as_deref()? {
                ErrorForm::Raw(raw) => Some(raw),
                _ => None,
            },
            Self::Ping | Self::Acknowledged(_) => None,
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
    pub profile: &'a Profile,
}

pub fn render(context: ReplyContext, outcome: &Outcome) -> Response<Bytes> {
    let id = match outcome {
        Outcome::Acknowledged(first) => first.text(),
        _ => context.id.text(),
    };

    let mut response = match outcome.raw() {
        None => write(context, outcome, &id),
        Some(raw) if raw.connector == context.request.connector => raw.to_response(),
        Some(raw) => write(context, &meaning_of(raw, outcome, context), &id),
    };

    // A raw reply keeps its own.
    let headers = response.headers_mut();
    headers
        .entry(TRANSACTION_ID)
        .or_insert(HeaderValue::try_from(id).expect("a UUID is ASCII"));
    if let Some(refusal) = outcome.refusal() {
        let explanation = if context.is_trusted {
            refusal.full_explanation()
        } else {
            refusal.explanation.clone()
        };
        let reason = HeaderValue::from_static(refusal.reason.word());
        headers.entry(REASON).or_insert(reason);
        headers.entry(EXPLANATION).or_insert(ascii(&explanation));
    }
    response
}

/// In the form of the request's connector.
fn write(context: ReplyContext, outcome: &Outcome, id: &str) -> Response<Bytes> {
    let ReplyContext { request, route, .. } = context;
    let soap = request.soap_for(route.map_or(Expect::Xml, |route| route.expect));
    let connector = soap.map_or(request.connector, |_| Connector::Soap);

    let content = match outcome {
        Outcome::Ping => Content::Ping,
        Outcome::Acknowledged(id) => Content::Acknowledgement(*id),
        Outcome::Answered(answer) => Content::Answer(answer),
        Outcome::Refused(refusal) => Content::Error(Worded::new(
            refusal,
            connector,
            context.profile,
            &request.ib_info,
        )),
    };

    let mut response = match connector {
        Connector::Soap => soap::render(soap.unwrap_or(&Default::default()), &content),
        Connector::PeopleSoft => peoplesoft::render(&content),
        Connector::Ps81 => ps81::render(&content),
        Connector::Http => render_plain(&content, id),
        Connector::Rest => {
            let operation = route.and_then(|route| route.operation.as_ref()?.rest.as_ref());
            rest::render(request.rest.as_deref(), operation, &content)
        }
    };
    if let Content::Error(Worded {
        status: Some(status),
        ..
    }) = content
    {
        *response.status_mut() = status;
    }
    response
}

/// What a raw reply says, for a request that came by another connector than its own.
fn meaning_of(raw: &RawReply, outcome: &Outcome, context: ReplyContext) -> Outcome {
    let limits = DecodeLimits::GENEROUS;
    let read = read_reply(&raw.to_response(), limits);

    match (read, outcome.refusal()) {
        (Err(error), refusal) => {
            let reason = refusal.map_or(Reason::HandlerError, |refusal| refusal.reason);
            let number = error.message_number();
            let number = number.unwrap_or(reason.entry().message_number());
            let refusal = Refusal::new(reason, &error.text);
            Outcome::Refused(refusal.with_number(number, error.text_before_number()))
        }
        (Ok(_), Some(refusal)) => Outcome::Refused(refusal.clone()),
        (Ok(_), None)
            if context
                .route
                .is_some_and(|route| route.mode() == Mode::Async) =>
        {
            Outcome::Acknowledged(context.id)
        }
        (Ok(segment), None) => {
            let mut uncharged = MemoryBudget::unlimited().reservation();
            body::decode(
                &segment,
                Expect::AnyText,
                limits,
                &mut uncharged,
                |_| Ok(()),
            )
            .map_or_else(Outcome::Refused, |body| Outcome::Answered(body.into()))
        }
    }
}

/// As HttpListeningConnector answers.
fn render_plain(content: &Content, id: &str) -> Response<Bytes> {
    match content {
        Content::Ping => response(StatusCode::OK, XML, success("null")),
        Content::Acknowledgement(_) => response(StatusCode::OK, XML, success(id)),
        Content::Answer(Answer { body, .. }) => {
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
        Content::Error(worded) => {
            let error = worded.error_element();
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
