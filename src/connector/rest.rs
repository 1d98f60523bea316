//! RESTListeningConnector: `[NODE/]OPERATION.version/` and a filled URI template.

use bytes::Bytes;
use http::{HeaderValue, Response, StatusCode, header};
use percent_encoding::percent_decode_str;

use super::reply::{self, Outcome};
use super::{Request, Wire, head};
use crate::body::xml::escape;
use crate::body::{Packing, zip};
use crate::model::{Field, Reason, Refusal, Source};

pub(super) fn open(request: &mut Request, wire: &Wire, packing: Packing) -> Result<(), Refusal> {
    let parts: Vec<_> = wire.tail.split('/').filter(|part| !part.is_empty()).collect();
    // The operation is the part with a version in it. A node has none.
    let (node, rest) = match parts[..] {
        [node, operation, ..] if !node.contains('.') && (operation.contains('.') || parts.len() == 2) => {
            (node, &parts[1..])
        }
        _ => ("", &parts[..]),
    };
    let credentials = &mut request.credentials;
    for (field, value) in [(Field::To, node), (Field::Operation, rest.first().copied().unwrap_or_default())] {
        credentials.offer(field, &percent_decode_str(value).decode_utf8_lossy(), Source::Path);
    }
    head::offer_basic(credentials, wire);
    // Other names, such as From and To, are the operation's own to use.
    for field in [Field::ExternalMessageId, Field::SubQueue] {
        credentials.offer(field, wire.header(field.word()).unwrap_or_default(), Source::Header);
    }
    request.rest = Some((wire.method.clone(), rest.get(1..).unwrap_or_default().join("/")));
    request.segments.push(wire.bare_segment(packing));
    Ok(())
}

pub(super) fn render(outcome: &Outcome) -> Response<Bytes> {
    match outcome {
        Outcome::Ping | Outcome::Acknowledged(_) => reply::response(StatusCode::OK, "text/plain; charset=UTF-8", ""),
        Outcome::Answered(answer) => {
            let bytes = answer.body.bytes().unwrap_or_default();
            let bytes = if answer.gzip { zip::gzip(&bytes).into() } else { bytes };
            let mut response =
                reply::response(answer.status.unwrap_or(StatusCode::OK), &answer.body.media_type(), bytes);
            response
                .headers_mut()
                .extend(answer.gzip.then_some((header::CONTENT_ENCODING, HeaderValue::from_static("gzip"))));
            response
        }
        Outcome::Refused(refusal) => {
            let status = match refusal.reason {
                Reason::BadUser | Reason::BadPassword | Reason::NotAuthorized => StatusCode::UNAUTHORIZED,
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
            response.headers_mut().extend((status == StatusCode::UNAUTHORIZED).then_some(challenge));
            response
        }
    }
}
