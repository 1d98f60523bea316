//! The whole path from a body as it was sent to a checked [`Payload`].

use std::borrow::Cow;

use bytes::Bytes;
use compact_str::CompactString;
use encoding_rs::{Encoding, UTF_8};

use super::zip::{self, Container, Limit};
use super::{Payload, base64, text, xml};
use crate::model::{MemoryReservation, Reason, Refusal};

/// One body as it came, with what its envelope declared about it.
#[derive(Clone, Debug, Default)]
pub struct Segment {
    pub bytes: Bytes,
    pub packing: Packing,
    pub charset: Option<CompactString>,
    pub content_type: Option<CompactString>,
    /// It was text already, as inside an XML envelope or out of a template. So it is UTF-8 now,
    /// whatever it declares.
    pub from_envelope: bool,
}

/// The compression that a sender declared.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Packing {
    #[default]
    Undeclared,
    Base64Deflate,
    Gzip,
    /// zlib, as HTTP means it, or the raw deflate that some senders write.
    Deflate,
    /// A Content-Encoding that psigw does not read.
    Unknown,
}

/// What a body must be, which follows from who receives it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Expect {
    /// A hub body: any text, left as it is.
    AnyText,
    /// For PeopleSoft through REST: any text, made UTF-8.
    Utf8Text,
    /// For PeopleSoft: well-formed XML, made UTF-8.
    Xml,
}

/// What opening one request may cost.
#[derive(Clone, Copy)]
pub struct DecodeLimits {
    /// For a zipped envelope, which must be opened before its sender is known.
    pub wire: Limit,
    pub decoded: Limit,
    pub xml_depth: u32,
    pub parts: usize,
}

impl Segment {
    pub fn plain(bytes: impl Into<Bytes>) -> Self {
        Self {
            bytes: bytes.into(),
            ..Self::default()
        }
    }

    pub fn starts_packed(&self) -> bool {
        starts_packed(&self.bytes)
    }
}

impl DecodeLimits {
    /// For a file or a reply that the user chose.
    pub const GENEROUS: Self = {
        let gibibyte = Limit::new(1 << 30, "the limit of this command");
        Self {
            wire: gibibyte,
            decoded: gibibyte,
            xml_depth: 10_000,
            parts: 100_000,
        }
    };
}

/// Whether `text` starts as BASE64 of a compressed stream does.
pub fn starts_packed(text: &[u8]) -> bool {
    let first = text.trim_ascii_start().first();
    first.is_some_and(u8::is_ascii_alphanumeric)
        && base64::signature(text).is_some_and(|start| Container::of(&start).is_some())
}

/// Unpacks and checks `segment`. `inspect` sees the text while it is at hand, which saves a second
/// inflation.
pub fn decode(
    segment: &Segment,
    expect: Expect,
    limits: DecodeLimits,
    reservation: &mut MemoryReservation,
    inspect: impl FnOnce(&str) -> Result<(), Refusal>,
) -> Result<Payload, Refusal> {
    let mut check = TextCheck {
        expect,
        make_utf8: expect != Expect::AnyText,
        max_depth: limits.xml_depth,
    };
    let charset = segment.charset.as_deref();
    let content_type = || segment.content_type.clone();

    let Some((packed, container)) = compressed_stream(segment, expect, reservation)? else {
        check.make_utf8 |= segment.from_envelope;
        let encoding = if segment.from_envelope {
            UTF_8
        } else {
            text::encoding_of(&segment.bytes, charset)?
        };

        let converted = check.run(&segment.bytes, encoding, reservation, inspect)?;
        let as_sent = || Payload::plain(segment.bytes.clone(), encoding, content_type());
        return Ok(converted.unwrap_or_else(as_sent));
    };

    let check_inflated = |plain: &[u8], reservation: &mut MemoryReservation| {
        let encoding = text::encoding_of(plain, charset)?;
        if let Some(converted) = check.run(plain, encoding, reservation, inspect)? {
            return Ok(converted);
        }

        if container == Container::Zlib {
            let zlib = packed.clone();
            return Ok(Payload::zipped(zlib, plain.len(), encoding, content_type()));
        }
        reservation.grow(plain.len())?;
        let copy = Bytes::copy_from_slice(plain);
        Ok(Payload::plain(copy, encoding, content_type()))
    };
    let limit = limits.decoded;
    zip::with_inflated(&packed, container, limit, reservation, check_inflated)
}

/// The segment out of its BASE64, or `None` if it is not compressed.
fn compressed_stream(
    segment: &Segment,
    expect: Expect,
    reservation: &mut MemoryReservation,
) -> Result<Option<(Bytes, Container)>, Refusal> {
    if segment.bytes.trim_ascii_start().is_empty() {
        return Ok(None);
    }

    let packed = match segment.packing {
        Packing::Undeclared if !is_packed_unannounced(segment, expect) => return Ok(None),
        Packing::Undeclared | Packing::Base64Deflate => {
            reservation.grow(segment.bytes.len() / 4 * 3)?;
            Bytes::from(base64::decode(&segment.bytes).map_err(not_base64)?)
        }
        Packing::Deflate => segment.bytes.clone(),
        Packing::Gzip => return Ok(Some((segment.bytes.clone(), Container::Gzip))),
        Packing::Unknown => {
            let explanation = "The gateway does not read this Content-Encoding. \
                               Use gzip, deflate, base64(deflate) or none.";
            return Err(Refusal::new(Reason::BadCompression, explanation));
        }
    };

    let container = Container::of(&packed).unwrap_or(Container::RawDeflate);
    Ok(Some((packed, container)))
}

fn is_packed_unannounced(segment: &Segment, expect: Expect) -> bool {
    match expect {
        Expect::AnyText => false,
        Expect::Xml => segment.starts_packed(),
        // Plain words can pass for a zlib header, and REST takes plain words.
        Expect::Utf8Text => {
            segment.starts_packed()
                && base64::decode(&segment.bytes).is_ok_and(|packed| unzips(&packed.into()))
        }
    }
}

fn unzips(packed: &Bytes) -> bool {
    Container::of(packed).is_some_and(|container| !zip::peek(packed, container, 1).is_empty())
}

fn not_base64(cause: String) -> Refusal {
    let explanation = format!(
        "The compressed body is not BASE64: {cause}. \
         Send BASE64 of zlib, or plain text with no encoding declared."
    );
    Refusal::new(Reason::BadCompression, explanation)
}

/// What is asked of a body once it is plain bytes.
struct TextCheck {
    expect: Expect,
    make_utf8: bool,
    max_depth: u32,
}

impl TextCheck {
    /// Returns a new payload if the bytes had to be converted.
    fn run(
        &self,
        plain: &[u8],
        encoding: &'static Encoding,
        reservation: &mut MemoryReservation,
        inspect: impl FnOnce(&str) -> Result<(), Refusal>,
    ) -> Result<Option<Payload>, Refusal> {
        let mut text = decode_charged(plain, encoding, reservation)?;
        if self.make_utf8 {
            text = text::declare_utf8(text);
        }

        self.check_form(&text)?;
        inspect(&text)?;

        let is_changed =
            encoding != UTF_8 || text.len() != plain.len() || matches!(text, Cow::Owned(_));
        Ok((self.make_utf8 && is_changed).then(|| Payload::from_text(text, None)))
    }

    fn check_form(&self, text: &str) -> Result<(), Refusal> {
        if self.expect != Expect::Xml || text.trim_ascii_start().is_empty() {
            return text::refuse_nul(text);
        }

        // Well-formed XML has no NUL, which spares a pass.
        if let Err(error) = xml::check(text, self.max_depth) {
            text::refuse_nul(text)?;
            return Err(error.in_body(text));
        }
        Ok(())
    }
}

/// The text, with `reservation` charged for it if it is a copy.
fn decode_charged<'a>(
    plain: &'a [u8],
    encoding: &'static Encoding,
    reservation: &mut MemoryReservation,
) -> Result<Cow<'a, str>, Refusal> {
    // The decoder takes room for the worst case.
    let room = if encoding == UTF_8 {
        0
    } else {
        plain.len() * 3
    };
    reservation.grow(room)?;

    let mut text = text::decode(plain, encoding)?;
    if let Cow::Owned(text) = &mut text {
        text.shrink_to_fit();
        reservation.release(room.saturating_sub(text.len()));
    }
    Ok(text)
}
