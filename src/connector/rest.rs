//! RESTListeningConnector: `[NODE/]OPERATION.version/` and a filled URI template.

use bytes::Bytes;
use http::{HeaderValue, Method, Response, StatusCode, header};
use percent_encoding::percent_decode_str;

use super::reply::{self, Outcome};
use super::{Request, Wire, head};
use crate::body::xml::escape;
use crate::body::{Packing, zip};
use crate::catalog::Rest;
use crate::model::{Field, FieldSource, Pairs, Reason, Refusal};

/// What a REST request has besides its credentials and its body.
pub struct RestCall {
    pub method: Method,
    /// What follows the operation's name.
    pub path: String,
    pub query: Pairs,
    /// The status of a success.
    success: StatusCode,
    gzip: bool,
}

impl RestCall {
    /// Takes on the operation's way of answering, once that is known.
    pub fn answer_as(&mut self, operation: &Rest) {
        (self.success, self.gzip) = (operation.status, self.gzip && operation.gzip);
    }
}

pub(super) fn open(request: &mut Request, wire: &Wire, packing: Packing) -> Result<(), Refusal> {
    let parts: Vec<_> = wire
        .tail
        .split('/')
        .filter(|part| !part.is_empty())
        .collect();
    // The operation is the part with a version in it. A node has none.
    let (node, rest) = match parts[..] {
        [node, operation, ..]
            if !node.contains('.') && (operation.contains('.') || parts.len() == 2) =>
        {
            (node, &parts[1..])
        }
        _ => ("", &parts[..]),
    };
    let ib_info = &mut request.ib_info;
    for (field, value) in [
        (Field::To, node),
        (Field::Operation, rest.first().copied().unwrap_or_default()),
    ] {
        ib_info.set_if_absent(
            field,
            &percent_decode_str(value).decode_utf8_lossy(),
            FieldSource::Path,
        );
    }
    head::offer_basic(ib_info, wire);
    // Other names, such as From and To, are the operation's own to use.
    for field in [Field::ExternalMessageId, Field::SubQueue] {
        ib_info.set_if_absent(
            field,
            wire.header(field.word()).unwrap_or_default(),
            FieldSource::Header,
        );
    }
    request.rest = Some(Box::new(RestCall {
        method: wire.method.clone(),
        path: rest.get(1..).unwrap_or_default().join("/"),
        query: form_urlencoded::parse(wire.query.as_bytes())
            .into_owned()
            .collect(),
        success: StatusCode::OK,
        gzip: accepts_gzip(wire),
    }));
    request.segments.push(wire.bare_segment(packing));
    Ok(())
}

fn accepts_gzip(wire: &Wire) -> bool {
    let codings = wire
        .headers
        .get_all(header::ACCEPT_ENCODING)
        .iter()
        .filter_map(|value| value.to_str().ok())
        .flat_map(|value| value.split(','));
    codings
        .map(|coding| coding.split_once(';').unwrap_or((coding, "")))
        .any(|(name, weight)| {
            name.trim().eq_ignore_ascii_case("gzip")
                && weight
                    .trim()
                    .strip_prefix("q=")
                    .is_none_or(|weight| weight.parse() != Ok(0.0))
        })
}

pub(super) fn render(call: Option<&RestCall>, outcome: &Outcome) -> Response<Bytes> {
    let (success, gzip) = call.map_or((StatusCode::OK, false), |call| (call.success, call.gzip));
    match outcome {
        Outcome::Ping | Outcome::Acknowledged(_) => {
            reply::response(success, "text/plain; charset=UTF-8", "")
        }
        Outcome::Answered(answer) => {
            let bytes = answer.body.bytes().unwrap_or_default();
            let bytes = if gzip {
                zip::gzip(&bytes).into()
            } else {
                bytes
            };
            let mut response = reply::response(
                answer.status.unwrap_or(success),
                &answer.body.media_type(),
                bytes,
            );
            response.headers_mut().extend(
                gzip.then_some((header::CONTENT_ENCODING, HeaderValue::from_static("gzip"))),
            );
            response
        }
        Outcome::Refused(refusal) => {
            let status = match refusal.reason {
                Reason::BadUser | Reason::BadPassword | Reason::NotAuthorized => {
                    StatusCode::UNAUTHORIZED
                }
                Reason::Busy => StatusCode::SERVICE_UNAVAILABLE,
                _ => StatusCode::INTERNAL_SERVER_ERROR,
            };
            let page = format!(
                "<HTML><HEAD><TITLE>RESTListeningConnector</TITLE></HEAD><BODY>{}</BODY></HTML>",
                escape(&refusal.text())
            );
            let mut response = reply::response(status, "text/html; charset=UTF-8", page);
            let challenge = (
                header::WWW_AUTHENTICATE,
                HeaderValue::from_static("Basic realm=\"PeopleSoft Enterprise PeopleTools\""),
            );
            response
                .headers_mut()
                .extend((status == StatusCode::UNAUTHORIZED).then_some(challenge));
            response
        }
    }
}
