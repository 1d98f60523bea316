//! Reads a gateway's reply, in which an error may come inside HTTP 200.

use bytes::Bytes;
use http::{HeaderMap, Response, StatusCode};

use super::reply::{EXPLANATION, REASON, SUCCESS_START};
use super::{ErrorReply, Wire, envelope, peoplesoft};
use crate::body::{DecodeLimits, Packing, Segment, starts_packed, text, zip};
use crate::model::{IbInfo, MemoryBudget, Refusal, percent_decoded};

/// A reply up to this size is read whole for an error. Of a larger one, only the start is.
const MAX_ERROR_BYTES: usize = 1 << 20;
const START_BYTES: usize = 64 << 10;
const GZIP_START: &[u8] = &[0x1F, 0x8B];

/// The reply's body, still to be decoded, or the error in it. The HTTP status is the caller's to
/// judge.
pub fn read_reply(reply: &Response<Bytes>, limits: DecodeLimits) -> Result<Segment, ErrorReply> {
    let mut wire = Wire::of_document(reply.headers(), reply.body().clone());
    let packing = wire.packing();
    if packing == Packing::Undeclared {
        check_packed_start(reply, &wire, evident_packing(&wire), limits)?;
    } else if !wire.body.is_empty() {
        match unzipped(&wire, packing, limits) {
            Ok(Some(plain)) => wire.body = plain,
            Ok(None) => {
                check_packed_start(reply, &wire, packing, limits)?;
                return Ok(wire.bare_segment(packing));
            }
            // Some servers copy the request's headers into a plain reply.
            Err(_) if is_plain_text(&wire) => {}
            Err(unreadable) => return Err(unreadable),
        }
    }
    read_plain(reply.status(), &wire, limits)
}

/// Whether a reply says only that the message was taken, and so is no answer to a synchronous call.
/// `body` is what [`read_reply`] found in it.
pub fn is_acknowledgement(reply: &Response<Bytes>, body: &Segment) -> bool {
    let wire = Wire::of_document(reply.headers(), body.bytes.clone());
    let has = |text: &[u8]| memchr::memmem::find(&wire.body, text).is_some();

    match envelope::root_name(&wire.body, &wire).as_deref() {
        Some("IBResponse" | "IBInfo") => true,
        Some("Envelope") => has(b"<IBResponse"),
        Some("reply") => has(b"<operations") && !has(b"<data"),
        _ => wire.body.trim_ascii().is_empty(),
    }
}

/// A reply's whole HTTP body, still to be decoded.
pub fn whole_body(reply: &Response<Bytes>) -> Segment {
    let wire = Wire::of_document(reply.headers(), reply.body().clone());
    match wire.packing() {
        _ if wire.body.is_empty() => Segment::default(),
        Packing::Undeclared => wire.bare_segment(evident_packing(&wire)),
        declared => wire.bare_segment(declared),
    }
}

/// The IBInfo and the other parts of a reply's unzipped body. `None` if that is not MIME.
pub fn mime_parts(
    headers: &HeaderMap,
    body: Bytes,
    limits: DecodeLimits,
) -> Option<Result<(String, Vec<Segment>), Refusal>> {
    let wire = Wire::of_document(headers, body);
    let is_mime = envelope::root_name(&wire.body, &wire).is_none() && peoplesoft::is_mime(&wire);
    is_mime.then(|| peoplesoft::read(&mut IbInfo::default(), &wire, limits))
}

/// Finds an error at the start of a compressed body that is otherwise left as it is.
fn check_packed_start(
    reply: &Response<Bytes>,
    wire: &Wire,
    packing: Packing,
    limits: DecodeLimits,
) -> Result<(), ErrorReply> {
    let Some((stream, container)) = wire.compressed(packing, START_BYTES) else {
        return Ok(());
    };

    let start = Wire::of_document(
        reply.headers(),
        zip::peek(&stream, container, START_BYTES).into(),
    );
    if peoplesoft::is_mime(&start) {
        return Ok(());
    }
    read_plain(reply.status(), &start, limits).map(drop)
}

/// Of a body whose headers declare none.
fn evident_packing(wire: &Wire) -> Packing {
    if wire.body.starts_with(GZIP_START) {
        Packing::Gzip
    } else if starts_packed(&wire.body) {
        Packing::Base64Deflate
    } else {
        Packing::Undeclared
    }
}

fn read_plain(
    status: StatusCode,
    wire: &Wire,
    limits: DecodeLimits,
) -> Result<Segment, ErrorReply> {
    let mut body = wire.bare_segment(Packing::Undeclared);
    if wire.body.starts_with(SUCCESS_START.as_bytes()) {
        return Ok(body);
    }

    let mut error = match envelope::root_name(&wire.body, wire).as_deref() {
        Some("IBResponse" | "IBInfo" | "Envelope" | "reply")
            if wire.body.len() <= MAX_ERROR_BYTES =>
        {
            let document = text::read(&wire.body, wire.charset()).unwrap_or_default();
            ErrorReply::in_document(&document, limits)
        }
        Some("IBResponse" | "IBInfo" | "Envelope" | "reply") => {
            ErrorReply::in_document(&String::from_utf8_lossy(&wire.body[..START_BYTES]), limits)
        }
        // Some gateways give this page in HTTP 200.
        Some("HTML") => {
            let start = &wire.body[..wire.body.len().min(START_BYTES)];
            let encoding = text::encoding_of(start, wire.charset()).unwrap_or(encoding_rs::UTF_8);
            ErrorReply::in_rest_page(&encoding.decode(start).0)
        }
        None if peoplesoft::is_mime(wire) => {
            let (info, segments) = peoplesoft::read(&mut IbInfo::default(), wire, limits)
                .map_err(|refusal| ErrorReply::unreadable(&refusal.explanation))?;
            body = segments.into_iter().next().unwrap_or_default();
            ErrorReply::in_document(&info, limits)
        }
        // Under another status, the same JSON is a service's own answer.
        None if status == StatusCode::INTERNAL_SERVER_ERROR
            && wire.body.len() <= MAX_ERROR_BYTES =>
        {
            ErrorReply::in_query_json(&wire.body)
        }
        _ => return Ok(body),
    };
    if error.is_success() {
        return Ok(body);
    }

    error.body = body.into();
    error.reason = wire.header(REASON).map(Into::into);
    error.explanation = wire.header(EXPLANATION).map(percent_decoded);
    Err(error)
}

/// A compressed reply's plain bytes, or `None` if it is too large to be read whole.
fn unzipped(
    wire: &Wire,
    packing: Packing,
    limits: DecodeLimits,
) -> Result<Option<Bytes>, ErrorReply> {
    let unreadable = || {
        let coding = wire
            .header(http::header::CONTENT_ENCODING)
            .unwrap_or_default();
        ErrorReply::unreadable(&format!("psigw cannot unzip it as {coding}."))
    };
    let (stream, container) = wire
        .compressed(packing, usize::MAX)
        .ok_or_else(unreadable)?;

    let mut max_bytes = MAX_ERROR_BYTES.min(limits.decoded.whole);
    let mut plain = zip::peek(&stream, container, max_bytes + 1);
    // A MIME document has its status and its answer in one.
    if plain.len() > max_bytes && memchr::memmem::find(&plain, b"Content-ID: IBInfo").is_some() {
        max_bytes = limits.wire.whole;
        plain = zip::peek(&stream, container, max_bytes + 1);
    }
    if plain.len() > max_bytes {
        return Ok(None);
    }

    // Peeking does not notice a stream that is damaged or cut off.
    let mut uncharged = MemoryBudget::unlimited().reservation();
    let copy = |plain: &[u8], _: &mut _| Ok(Some(Bytes::copy_from_slice(plain)));
    zip::with_inflated(&stream, container, limits.decoded, &mut uncharged, copy)
        .map_err(|_| unreadable())
}

fn is_plain_text(wire: &Wire) -> bool {
    std::str::from_utf8(&wire.body).is_ok() && !starts_packed(&wire.body)
}
