//! Reads a gateway's reply, in which an error may come inside HTTP 200.

use std::fmt;

use bytes::Bytes;
use http::Response;

use super::reply::{EXPLANATION, REASON, SUCCESS_START};
use super::{Wire, http_listening, peoplesoft};
use crate::body::{DecodeLimits, Packing, Segment, text, xml, zip};
use crate::model::{IbInfo, MemoryBudget, clip, percent_decoded, printable};

/// A reply up to this size is read whole for an error. Of a larger one, only the start is.
const MAX_ERROR_BYTES: usize = 1 << 20;
const START_BYTES: usize = 64 << 10;
const GZIP_START: &[u8] = &[0x1F, 0x8B];
const SUCCESS: u32 = 0;
const TRY_AGAIN: u32 = 10;
const FAILURE: u32 = 20;

/// An error that a gateway gave in one of PeopleSoft's forms.
#[derive(Clone, Debug, Default)]
pub struct ErrorReply {
    /// PeopleSoft's StatusCode.
    pub status_code: u32,
    pub set: Option<u32>,
    pub number: Option<u32>,
    pub text: String,
    /// It had a StatusCode, which a plain SOAP fault has not.
    pub is_peoplesofts: bool,
    /// The whole document.
    pub body: Box<Segment>,
    /// These two come only from psigw.
    pub reason: Option<String>,
    pub explanation: Option<String>,
}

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
    read_plain(reply, &wire, limits)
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
    read_plain(reply, &start, limits).map(drop)
}

/// Of a body whose headers declare none.
fn evident_packing(wire: &Wire) -> Packing {
    if wire.body.starts_with(GZIP_START) {
        Packing::Gzip
    } else if Segment::plain(wire.body.clone()).starts_packed() {
        Packing::Base64Deflate
    } else {
        Packing::Undeclared
    }
}

fn read_plain(
    reply: &Response<Bytes>,
    wire: &Wire,
    limits: DecodeLimits,
) -> Result<Segment, ErrorReply> {
    let mut body = wire.bare_segment(Packing::Undeclared);
    if wire.body.starts_with(SUCCESS_START.as_bytes()) {
        return Ok(body);
    }

    let mut error = match http_listening::root_name(&wire.body, wire).as_deref() {
        Some("IBResponse" | "IBInfo" | "Envelope" | "reply")
            if wire.body.len() <= MAX_ERROR_BYTES =>
        {
            let document = text::read(&wire.body, wire.charset()).unwrap_or_default();
            ErrorReply::in_document(&document, limits)
        }
        Some("IBResponse" | "IBInfo" | "Envelope" | "reply") => {
            ErrorReply::in_document(&String::from_utf8_lossy(&wire.body[..START_BYTES]), limits)
        }
        Some("HTML") if !reply.status().is_success() => {
            ErrorReply::in_rest_page(&String::from_utf8_lossy(&wire.body))
        }
        None if peoplesoft::is_mime(wire) => {
            let (info, segments) = peoplesoft::read(&mut IbInfo::default(), wire, limits)
                .map_err(|refusal| ErrorReply::unreadable(&refusal.explanation))?;
            body = segments.into_iter().next().unwrap_or_default();
            ErrorReply::in_document(&info, limits)
        }
        _ => return Ok(body),
    };
    if error.status_code == SUCCESS {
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
    std::str::from_utf8(&wire.body).is_ok() && !Segment::plain(wire.body.clone()).starts_packed()
}

impl ErrorReply {
    /// The gateway asks its sender to send again later.
    pub fn is_transient(&self) -> bool {
        self.status_code == TRY_AGAIN
    }

    /// The text up to the " (158,505)" that ends a catalogue message.
    pub fn text_before_number(&self) -> &str {
        self.text
            .rsplit_once(" (")
            .map_or(&self.text, |(text, _)| text)
    }

    /// Such as "158,505". A SOAP fault gives the set only in its text, and REST gives neither.
    pub fn catalogue_number(&self) -> Option<String> {
        let number = self.number?;
        let set_in_text = || {
            let (_, numbers) = self.text.rsplit_once('(')?;
            let (set, _) = numbers.split_once(',')?;
            set.parse().ok()
        };

        Some(match self.set.or_else(set_in_text) {
            Some(set) => format!("{set},{number}"),
            None => number.to_string(),
        })
    }

    /// A reply that cannot be read may hold an error, so it never counts as a success.
    fn unreadable(cause: &str) -> Self {
        Self {
            status_code: FAILURE,
            is_peoplesofts: true,
            text: format!("The reply cannot be read. {cause}"),
            ..Self::default()
        }
    }

    fn in_rest_page(page: &str) -> Self {
        let Some((_, rest)) = page.split_once("<TITLE>RESTListeningConnector</TITLE>") else {
            return Self::default();
        };

        let tags = rest.split('<').filter_map(|tag| tag.split_once('>'));
        Self {
            status_code: FAILURE,
            text: tags.map(|(_, text)| text).collect(),
            ..Self::default()
        }
    }

    fn in_document(document: &str, limits: DecodeLimits) -> Self {
        let mut error = Self::default();
        let mut title = String::new();
        // What a broken document said before it broke still counts.
        let _ = xml::walk(document, limits.xml_depth, |element| {
            let value = element.text.trim();
            match *element.path {
                ["Envelope", "Body", "Fault"] if error.status_code == SUCCESS => {
                    error.status_code = FAILURE
                }
                ["reply", "operations", "invoke", "return"] => {
                    error.status_code = value.parse().unwrap_or(SUCCESS)
                }
                ["Envelope", "Body", "Fault", "faultstring"]
                | ["Envelope", "Body", "Fault", "Reason", "Text"]
                | [.., "IBResponse", "DefaultTitle"]
                | ["IBInfo", "Status", "DefaultTitle"] => title = value.into(),
                [.., "IBResponse", name] | ["IBInfo", "Status", name] => {
                    error.set_field(name, value)
                }
                _ => {}
            }
        });

        if error.text.is_empty() {
            error.text = if title.is_empty() {
                clip(document.trim(), 500).into()
            } else {
                title
            };
        }
        error
    }

    fn set_field(&mut self, name: &str, value: &str) {
        match name {
            "StatusCode" => {
                self.status_code = value.parse().unwrap_or(FAILURE);
                self.is_peoplesofts = true;
            }
            "MessageSet" | "MessageSetID" | "MsgSet" => self.set = value.parse().ok(),
            "MessageID" | "MsgID" => self.number = value.parse().ok(),
            "DefaultMessage" => self.text = value.into(),
            _ => {}
        }
    }
}

impl fmt::Display for ErrorReply {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&printable(&clip(&self.text, 1000)))?;

        // The text of psigw's own errors is the start of their explanation.
        let explanation = self.explanation.as_deref().unwrap_or_default();
        let more = explanation
            .strip_prefix(self.text_before_number())
            .unwrap_or(explanation)
            .trim();
        if self.text.contains(more) {
            return Ok(());
        }
        write!(out, " {}", printable(&clip(more, 1000)))
    }
}
