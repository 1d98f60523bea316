//! RESTListeningConnector: `[NODE/]OPERATION.version/` and a filled URI template.

use bytes::Bytes;
use http::{HeaderValue, Method, Response, StatusCode, header};

use super::reply::{self, Answer, Content};
use super::worded::Worded;
use super::{Request, Wire, parameters};
use crate::body::xml::escape;
use crate::body::{Packing, zip};
use crate::catalog::Rest;
use crate::model::{
    ErrorForm, Field, FieldSource, Pairs, Reason, Refusal, form_pairs, percent_decoded,
};

const CHALLENGE: &str = "Basic realm=\"PeopleSoft Enterprise PeopleTools\"";

/// What a REST request has besides its IBInfo and its body.
pub struct RestCall {
    pub method: Method,
    /// What follows the operation's name.
    pub path: String,
    pub query: Pairs,
    accepts_gzip: bool,
}

pub(super) fn open(request: &mut Request, wire: &Wire, packing: Packing) -> Result<(), Refusal> {
    let parts: Vec<_> = wire
        .tail
        .split('/')
        .filter(|part| !part.is_empty())
        .collect();
    // The operation is the part with a version in it. A node has none.
    let (node, operation, path) = match &parts[..] {
        [node, operation, path @ ..]
            if !node.contains('.') && (operation.contains('.') || path.is_empty()) =>
        {
            (*node, *operation, path)
        }
        [operation, path @ ..] => ("", *operation, path),
        [] => ("", "", &[][..]),
    };

    let ib_info = &mut request.ib_info;
    ib_info.set_if_absent(Field::To, &percent_decoded(node), FieldSource::Path);
    ib_info.set_if_absent(
        Field::Operation,
        &percent_decoded(operation),
        FieldSource::Path,
    );
    parameters::read_basic(ib_info, wire);
    // Other names, such as From and To, are the operation's own to use.
    for field in [Field::ExternalMessageId, Field::SubQueue] {
        let value = wire.header(field.word()).unwrap_or_default();
        ib_info.set_if_absent(field, value, FieldSource::Header);
    }

    request.rest = Some(Box::new(RestCall {
        method: wire.method.clone(),
        path: path.join("/"),
        query: form_pairs(wire.query.as_bytes()).collect(),
        accepts_gzip: accepts_gzip(wire),
    }));
    request.segments.push(wire.bare_segment(packing));
    Ok(())
}

/// `operation` is known once the call has been admitted.
pub(super) fn render(
    call: Option<&RestCall>,
    operation: Option<&Rest>,
    content: &Content,
) -> Response<Bytes> {
    let success = operation.map_or(StatusCode::OK, |operation| operation.status);
    match content {
        Content::Ping | Content::Acknowledgement(_) => {
            reply::response(success, "text/plain; charset=UTF-8", "")
        }
        Content::Error(worded) => error_page(worded),
        Content::Answer(Answer { body, status, .. }) => {
            let bytes = body.bytes().unwrap_or_default();
            let mut response =
                reply::response(status.unwrap_or(success), &body.media_type(), bytes);
            if operation.is_some_and(|operation| operation.gzip) {
                negotiate_gzip(&mut response, call.is_some_and(|call| call.accepts_gzip));
            }
            response
        }
    }
}

fn accepts_gzip(wire: &Wire) -> bool {
    let values = wire.headers.get_all(header::ACCEPT_ENCODING).iter();
    let mut codings = values
        .filter_map(|value| value.to_str().ok())
        .flat_map(|value| value.split(','));

    codings.any(|coding| {
        let (name, parameter) = coding.split_once(';').unwrap_or((coding, ""));
        let weight = parameter.trim().strip_prefix("q=");
        name.trim().eq_ignore_ascii_case("gzip")
            && weight.is_none_or(|weight| weight.parse() != Ok(0.0))
    })
}

fn negotiate_gzip(response: &mut Response<Bytes>, is_accepted: bool) {
    let headers = response.headers_mut();
    headers.insert(header::VARY, HeaderValue::from_static("Accept-Encoding"));
    if is_accepted {
        headers.insert(header::CONTENT_ENCODING, HeaderValue::from_static("gzip"));
        *response.body_mut() = zip::gzip(response.body()).into();
    }
}

fn error_page(worded: &Worded) -> Response<Bytes> {
    let refusal = worded.refusal;
    let status = worded.status.unwrap_or(match refusal.reason {
        Reason::BadUser | Reason::BadPassword | Reason::NotAuthorized => StatusCode::UNAUTHORIZED,
        Reason::Busy => StatusCode::SERVICE_UNAVAILABLE,
        _ => StatusCode::INTERNAL_SERVER_ERROR,
    });
    if let Some(ErrorForm::Json(body)) = refusal.form.as_deref() {
        return reply::response(status, "application/json", body.clone());
    }

    let page = format!(
        "<HTML><HEAD><TITLE>RESTListeningConnector</TITLE></HEAD><BODY>{}</BODY></HTML>",
        escape(&worded.message())
    );
    let mut response = reply::response(status, "text/html; charset=UTF-8", page);
    if status == StatusCode::UNAUTHORIZED {
        let challenge = HeaderValue::from_static(CHALLENGE);
        response
            .headers_mut()
            .insert(header::WWW_AUTHENTICATE, challenge);
    }
    response
}
