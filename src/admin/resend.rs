//! A request's HTTP body as it came, without its passwords, so that it can be sent again.

use std::ops::Range;

use bytes::Bytes;

use super::api::Resend;
use crate::body::zip::{self, Container, Limit};
use crate::body::{DecodeLimits, base64, find_passwords, redact, text};
use crate::connector::{Connector, bodies_in};
use crate::harness::Entry;
use crate::model::{FieldSource, LongAction, MemoryBudget, Reason};

/// A larger body is not handed out.
const MAX_BYTES: usize = 16 << 20;
const MAX_TAG_BYTES: usize = 1024;
const STARS: &[u8] = b"***";

/// A body as readable bytes.
struct Opened {
    bytes: Bytes,
    was_packed: bool,
    was_utf16: bool,
}

pub(super) fn body_of(entry: &Entry) -> Resend {
    if !is_kept_whole(entry) {
        return from_decoded(entry);
    }
    let opened = open(entry, &entry.wire);
    let Some(passwords) = passwords_in(entry, &opened) else {
        return missing("It holds a password that cannot be told apart from the rest.");
    };

    // With nothing to hide, the bytes are the very same.
    if passwords.is_empty() {
        return resend(&[&entry.wire], false, Vec::new());
    }

    let mut differences = Vec::new();
    if opened.was_packed {
        differences
            .push("The body came compressed, and is given unzipped, because it holds a password.");
    }
    if opened.was_utf16 {
        differences
            .push("The body came in UTF-16, and is given in UTF-8, because it holds a password.");
    }
    resend(
        &around(&opened.bytes, &passwords),
        opened.was_packed,
        differences,
    )
}

/// The HTTP body with stars for passwords, unless it is compressed or the entry shows the same
/// bytes as its body.
pub(super) fn envelope(entry: &Entry) -> Option<Vec<u8>> {
    let mut shown = entry
        .sent
        .iter()
        .chain(entry.bodies.iter().map(|body| body.held()));
    if entry.wire.is_empty() || shown.any(|bytes| *bytes == entry.wire) {
        return None;
    }

    let opened = Some(open(entry, &entry.wire)).filter(|opened| !opened.was_packed)?;
    Some(around(&opened.bytes, &passwords_in(entry, &opened)?).join(STARS))
}

/// A body that was refused for its size was never read.
fn is_kept_whole(entry: &Entry) -> bool {
    let declared = header(entry, "content-length").and_then(|length| length.parse().ok());
    let is_unread = entry.wire_size == 0
        && header(entry, "transfer-encoding").is_some()
        && entry.refusal().is_some();
    let size = declared.unwrap_or(entry.wire_size);
    entry.wire.len() == size && size <= MAX_BYTES && !is_unread
}

/// Of a large body the journal keeps only what it decoded to. That will do if it had no envelope.
fn from_decoded(entry: &Entry) -> Resend {
    let is_bare = matches!(entry.connector, Connector::Http | Connector::Rest)
        && entry.ib_info.iter().all(|given| is_in_head(given.source));
    let plain = match &entry.bodies[..] {
        [body] if is_bare && !entry.is_clipped && body.size() <= MAX_BYTES => body.bytes(),
        _ => None,
    };
    let Some(plain) = plain else {
        return missing("The journal does not keep the whole of a body this large.");
    };

    let opened = in_ascii_superset(plain, true);
    let passwords: Vec<_> = find_passwords(&opened.bytes).collect();
    let difference = "The body is given as it was decoded, with no compression or envelope, \
                      because the journal does not keep one this large as it came.";
    resend(&around(&opened.bytes, &passwords), true, vec![difference])
}

/// Unzips as much as can be, since even a damaged stream may give up a password.
fn open(entry: &Entry, wire: &Bytes) -> Opened {
    let is_declared = header(entry, "content-encoding").is_some();
    let unzip = |stream: &Bytes| {
        let container = Container::of(stream).or(is_declared.then_some(Container::RawDeflate))?;
        Some(zip::peek(stream, container, MAX_BYTES)).filter(|plain| !plain.is_empty())
    };

    let letters = wire
        .iter()
        .filter(|byte| !byte.is_ascii_whitespace())
        .count();
    let plain = match base64::decode_start(wire, letters / 4 * 4) {
        Some(stream) => unzip(&stream.into()),
        None if wire.trim_ascii_start().starts_with(b"<") => None,
        None => unzip(wire),
    };
    match plain {
        Some(plain) => in_ascii_superset(plain.into(), true),
        None => in_ascii_superset(wire.clone(), false),
    }
}

/// In which passwords can be looked for.
fn in_ascii_superset(bytes: Bytes, was_packed: bool) -> Opened {
    let utf16 = text::encoding_of(&bytes, None)
        .ok()
        .filter(|it| !it.is_ascii_compatible());
    Opened {
        was_packed,
        was_utf16: utf16.is_some(),
        bytes: match utf16 {
            Some(encoding) => text::declare_utf8(encoding.decode(&bytes).0)
                .into_owned()
                .into(),
            None => bytes,
        },
    }
}

/// In order. `None` if the envelope gave more passwords than can be found in it, or has one in a
/// compressed part.
fn passwords_in(entry: &Entry, opened: &Opened) -> Option<Vec<Range<usize>>> {
    let mut places: Vec<_> = find_passwords(&opened.bytes).collect();
    places.extend(passwords_in_actions(&opened.bytes));
    places.sort_by_key(|place| place.start);
    places.dedup_by(|later, earlier| {
        let overlaps = later.start < earlier.end;
        if overlaps {
            earlier.end = earlier.end.max(later.end);
        }
        overlaps
    });

    let is_from_body = |source| {
        matches!(
            source,
            FieldSource::Wrapper | FieldSource::Token | FieldSource::Form
        )
    };
    let given = entry
        .ib_info
        .iter()
        .filter(|it| it.field.is_secret() && is_from_body(it.source));
    let rest = around(&opened.bytes, &places).join(STARS);
    (given.count() <= places.len() && !has_packed_password(&rest)).then_some(places)
}

/// A part too large to be looked into counts as having one.
fn has_packed_password(envelope: &[u8]) -> bool {
    let limits = DecodeLimits {
        decoded: Limit::new(MAX_BYTES, "the limit of this page"),
        ..DecodeLimits::GENEROUS
    };
    let parts = bodies_in(
        envelope,
        limits,
        &mut MemoryBudget::unlimited().reservation(),
    );

    parts.into_iter().any(|part| match part {
        Ok(body) => {
            let text = body.text();
            redact(&text) != text
        }
        Err(refusal) => refusal.reason == Reason::TooLarge,
    })
}

/// A SOAP action in its long form can stand in an envelope's header, password and all.
fn passwords_in_actions(bytes: &[u8]) -> impl Iterator<Item = Range<usize>> {
    memchr::memmem::find_iter(bytes, b"Action").filter_map(|name| {
        let tag = &bytes[name..bytes.len().min(name + MAX_TAG_BYTES)];
        let start = name + memchr::memchr(b'>', tag)? + 1;
        let length = memchr::memchr(b'<', &bytes[start..]).unwrap_or(bytes.len() - start);
        let content = str::from_utf8(&bytes[start..start + length]).ok()?;

        let password = LongAction::find(content.trim())?.password;
        let offset = start
            + (password
                .as_ptr()
                .addr()
                .checked_sub(content.as_ptr().addr())?);
        (!password.is_empty()).then(|| offset..offset + password.len())
    })
}

/// What stands before, between and after `places`.
fn around<'a>(bytes: &'a [u8], places: &[Range<usize>]) -> Vec<&'a [u8]> {
    let starts = [0].into_iter().chain(places.iter().map(|place| place.end));
    let ends = places.iter().map(|place| place.start).chain([bytes.len()]);
    starts
        .zip(ends)
        .map(|(start, end)| &bytes[start..end])
        .collect()
}

fn is_in_head(source: FieldSource) -> bool {
    matches!(
        source,
        FieldSource::Header | FieldSource::Query | FieldSource::Path
    )
}

fn header(entry: &Entry, name: &str) -> Option<String> {
    let mut headers = entry.head.headers().into_iter();
    headers.find(|(own, _)| own == name).map(|(_, value)| value)
}

fn resend(pieces: &[&[u8]], unpacked: bool, differences: Vec<&str>) -> Resend {
    Resend {
        pieces: Some(pieces.iter().map(|piece| base64::encode(piece)).collect()),
        unpacked,
        differences: differences.into_iter().map(Into::into).collect(),
    }
}

fn missing(cause: &str) -> Resend {
    Resend {
        pieces: None,
        unpacked: false,
        differences: vec![format!("The body cannot be given. {cause}")],
    }
}
