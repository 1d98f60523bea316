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
    /// It was text inside an XML envelope, so it is UTF-8 now, whatever it declares.
    pub from_envelope: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Packing {
    #[default]
    Undeclared,
    Base64Deflate,
    Gzip,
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
        let could_be_base64 = self
            .bytes
            .trim_ascii_start()
            .first()
            .is_some_and(u8::is_ascii_alphanumeric);
        could_be_base64
            && base64::signature(&self.bytes).is_some_and(|start| Container::of(&start).is_some())
    }
}

/// Unpacks and checks `segment`. `inspect` sees the text while it is at hand, which saves a second inflation.
pub fn decode(
    segment: &Segment,
    expect: Expect,
    limits: DecodeLimits,
    reservation: &mut MemoryReservation,
    inspect: impl FnOnce(&str) -> Result<(), Refusal>,
) -> Result<Payload, Refusal> {
    let Some((packed, container)) = compressed_stream(segment, expect, reservation)? else {
        let encoding = match segment.from_envelope {
            true => UTF_8,
            false => text::encoding_of(&segment.bytes, segment.charset.as_deref())?,
        };
        let convert = expect != Expect::AnyText || segment.from_envelope;
        let converted = check(
            &segment.bytes,
            encoding,
            convert,
            expect,
            limits,
            reservation,
            inspect,
        )?;
        return Ok(converted.unwrap_or_else(|| {
            Payload::plain(
                segment.bytes.clone(),
                encoding,
                segment.content_type.clone(),
            )
        }));
    };
    zip::with_inflated(
        &packed,
        container,
        limits.decoded,
        reservation,
        |plain, reservation| {
            let encoding = text::encoding_of(plain, segment.charset.as_deref())?;
            let content_type = segment.content_type.clone();
            Ok(
                match check(
                    plain,
                    encoding,
                    expect != Expect::AnyText,
                    expect,
                    limits,
                    reservation,
                    inspect,
                )? {
                    Some(converted) => converted,
                    None if container == Container::Zlib => {
                        Payload::zipped(packed.clone(), plain.len(), encoding, content_type)
                    }
                    None => {
                        reservation.grow(plain.len())?;
                        Payload::plain(Bytes::copy_from_slice(plain), encoding, content_type)
                    }
                },
            )
        },
    )
}

fn compressed_stream(
    segment: &Segment,
    expect: Expect,
    reservation: &mut MemoryReservation,
) -> Result<Option<(Bytes, Container)>, Refusal> {
    let undeclared_but_packed = || match expect {
        Expect::AnyText => false,
        Expect::Xml => segment.starts_packed(),
        // Plain words can pass for a zlib header, and REST takes plain words.
        Expect::Utf8Text => {
            segment.starts_packed()
                && base64::decode(&segment.bytes).is_ok_and(|packed| unzips(&packed))
        }
    };
    match segment.packing {
        _ if segment.bytes.trim_ascii_start().is_empty() => Ok(None),
        Packing::Unknown => Err(Refusal::new(
            Reason::BadCompression,
            "The gateway does not read this Content-Encoding. Use gzip, base64(deflate) or none.",
        )),
        Packing::Gzip => Ok(Some((segment.bytes.clone(), Container::Gzip))),
        Packing::Undeclared if !undeclared_but_packed() => Ok(None),
        Packing::Undeclared | Packing::Base64Deflate => {
            reservation.grow(segment.bytes.len() / 4 * 3)?;
            let packed = base64::decode(&segment.bytes).map_err(|cause| {
                let explanation = format!("The compressed body is not BASE64: {cause}. Send BASE64 of zlib, or plain text with no encoding declared.");
                Refusal::new(Reason::BadCompression, explanation)
            })?;
            let container = Container::of(&packed).unwrap_or(Container::RawDeflate);
            Ok(Some((packed.into(), container)))
        }
    }
}

fn unzips(packed: &[u8]) -> bool {
    Container::of(packed).is_some_and(|container| !zip::peek(packed, container, 1).is_empty())
}

/// Checks plain bytes, and returns a new payload if they had to be converted.
fn check(
    plain: &[u8],
    encoding: &'static Encoding,
    convert: bool,
    expect: Expect,
    limits: DecodeLimits,
    reservation: &mut MemoryReservation,
    inspect: impl FnOnce(&str) -> Result<(), Refusal>,
) -> Result<Option<Payload>, Refusal> {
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
    if convert {
        text = text::declare_utf8(text);
    }
    let must_be_xml = expect == Expect::Xml && !text.trim_ascii_start().is_empty();
    match must_be_xml.then(|| xml::check(&text, limits.xml_depth)) {
        // Well-formed XML has no NUL, which spares a pass.
        Some(Ok(())) => {}
        Some(Err(fault)) => return text::refuse_nul(&text).and(Err(fault.in_body(&text))),
        None => text::refuse_nul(&text)?,
    }
    inspect(&text)?;
    let changed = encoding != UTF_8 || text.len() != plain.len() || matches!(text, Cow::Owned(_));
    Ok((convert && changed).then(|| Payload::from_text(text, None)))
}
