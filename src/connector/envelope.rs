//! What every XML envelope needs: finding its root, reading its text, and taking a body out.

use std::borrow::Cow;

use bytes::Bytes;

use super::{Wire, bad_envelope, parameters, part_of};
use crate::body::{DecodeLimits, Packing, Segment, text, xml};
use crate::model::{Reason, Refusal};

/// Nearly every document's first tag ends within this.
const USUAL_PROLOG_BYTES: usize = 256;
/// An envelope's first tag must end within this.
const MAX_PROLOG_BYTES: usize = 64 * 1024;

/// As [`root_name`], but an envelope that starts too late is refused, and not overlooked.
pub(super) fn root(wire: &Wire) -> Result<Option<String>, Refusal> {
    let root = root_name(&wire.body, wire);
    if root.is_some() || wire.body.len() <= MAX_PROLOG_BYTES {
        return Ok(root);
    }

    let start = start_of(&wire.body, wire, USUAL_PROLOG_BYTES);
    if !matches!(start.trim_start().chars().next(), None | Some('<')) {
        return Ok(None);
    }

    // Only the start is converted, since a body in another character set would be copied whole.
    let whole = simdutf8::basic::from_utf8(&wire.body).map(Cow::Borrowed);
    let whole = whole.unwrap_or_else(|_| start_of(&wire.body, wire, 16 * MAX_PROLOG_BYTES));
    match xml::root_name(&whole).as_deref() {
        Some("IBRequest" | "Envelope") => Err(late_root()),
        Some("request") if is_from_tools_81(wire) => Err(late_root()),
        _ => Ok(None),
    }
}

/// The local name of a body's root. It reads no more of the body than its start.
pub(super) fn root_name(body: &[u8], wire: &Wire) -> Option<String> {
    let first = body.trim_ascii_start().first()?;
    if first.is_ascii_alphanumeric() {
        return None;
    }

    xml::root_name(&start_of(body, wire, USUAL_PROLOG_BYTES))
        .or_else(|| xml::root_name(&start_of(body, wire, MAX_PROLOG_BYTES)))
}

/// For a body whose root is `request`, which third parties use too.
pub(super) fn is_from_tools_81(wire: &Wire) -> bool {
    !parameters::names_the_operation(wire)
        && memchr::memmem::find(&wire.body, b"<publication").is_some()
}

/// The text of any envelope. `envelope` is how a refusal names it.
pub(super) fn text_of<'a>(
    bytes: &'a [u8],
    charset: Option<&str>,
    envelope: &str,
) -> Result<Cow<'a, str>, Refusal> {
    text::read(bytes, charset).map_err(|refusal| {
        let explanation = format!("{envelope} cannot be read. {}", refusal.explanation);
        Refusal::new(Reason::NotText, explanation)
    })
}

/// A body that stood as text inside an envelope.
pub(super) fn embedded(envelope: &Bytes, mut data: &str, packing: Packing) -> Segment {
    // Indentation before a declaration belongs to the envelope.
    if data.trim_ascii_start().starts_with("<?xml") {
        data = data.trim_ascii_start();
    }

    Segment {
        bytes: part_of(envelope, data.as_bytes()),
        packing,
        from_envelope: true,
        ..Segment::default()
    }
}

pub(super) fn too_many_parts(limits: DecodeLimits) -> Refusal {
    let explanation = format!(
        "The request has more than {} parts (limits.mime_parts). \
         Send fewer segments at once, or raise the limit.",
        limits.parts
    );
    Refusal::new(Reason::TooLarge, explanation)
}

/// For an element, such as Data, that should hold a body.
pub(super) fn holds_elements(element: &str) -> Refusal {
    bad_envelope(format!(
        "{element} holds the body as text, and here it holds elements. \
         Put the body inside <![CDATA[ and ]]>."
    ))
}

fn start_of<'a>(body: &'a [u8], wire: &Wire, max_bytes: usize) -> Cow<'a, str> {
    let encoding = text::encoding_of(body, wire.charset()).unwrap_or(encoding_rs::UTF_8);
    let (text, ..) = encoding.decode(&body[..body.len().min(max_bytes)]);
    text
}

fn late_root() -> Refusal {
    let explanation = format!(
        "The envelope's first tag does not end within the limit of {} KiB. \
         Shorten the comments and white space before it.",
        MAX_PROLOG_BYTES >> 10
    );
    Refusal::new(Reason::TooLarge, explanation)
}
