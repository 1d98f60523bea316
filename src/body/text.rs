//! Bytes to text and back, in the character set that is declared for them.

use std::borrow::Cow;
use std::ops::Range;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

use super::Payload;
use crate::model::{Reason, Refusal, clip};

/// Bounds the search for the end of an XML declaration.
const MAX_DECLARATION_BYTES: usize = 200;

/// The declared character set: by the BOM, then `charset`, then the XML declaration, else UTF-8.
pub fn encoding_of(bytes: &[u8], charset: Option<&str>) -> Result<&'static Encoding, Refusal> {
    if let Some((encoding, _)) = Encoding::for_bom(bytes) {
        return Ok(encoding);
    }

    match charset {
        Some("UTF-8" | "utf-8") => Ok(UTF_8),
        // With no BOM, RFC 2781 makes it big-endian. Windows writes the other order, which shows in
        // the first character of any XML or JSON.
        Some(label) if label.eq_ignore_ascii_case("UTF-16") => match bytes {
            [1..=0x7F, 0, ..] => Ok(UTF_16LE),
            _ => Ok(UTF_16BE),
        },
        Some(label) => encoding_named(label.as_bytes()),
        None => match declared_label(bytes) {
            // A declaration that reads as ASCII is not in UTF-16, whatever it says.
            Some(label) => encoding_named(&bytes[label]).map(Encoding::output_encoding),
            None => Ok(UTF_8),
        },
    }
}

/// The text without its BOM. Bytes that do not decode are refused.
pub fn decode<'a>(bytes: &'a [u8], encoding: &'static Encoding) -> Result<Cow<'a, str>, Refusal> {
    let bom_length = Encoding::for_bom(bytes).map_or(0, |(_, length)| length);
    let bytes = &bytes[bom_length..];

    let text = if encoding == UTF_8 {
        simdutf8::basic::from_utf8(bytes).ok().map(Cow::Borrowed)
    } else {
        encoding.decode_without_bom_handling_and_without_replacement(bytes)
    };
    text.ok_or_else(|| undecodable(bytes, encoding))
}

/// [`encoding_of`], then [`decode`].
pub fn read<'a>(bytes: &'a [u8], charset: Option<&str>) -> Result<Cow<'a, str>, Refusal> {
    decode(bytes, encoding_of(bytes, charset)?)
}

/// `text` as a body whose bytes are what its labels say. It is written in the `charset` of
/// `content_type` if that can hold it, and is otherwise labelled as UTF-8.
pub fn encode(text: String, content_type: Option<&str>) -> Payload {
    let Some((content_type, label)) = content_type.and_then(|given| Some((given, charset(given)?)))
    else {
        return Payload::from_text(declare_truly(text, "UTF-8"), content_type.map(Into::into));
    };

    let name = &content_type[label.clone()];
    let text = declare_truly(text, name);
    if let Some((bytes, encoding)) = bytes_in(&text, name) {
        return Payload::plain(bytes.into(), encoding, Some(content_type.into()));
    }

    let mut relabelled = content_type.to_owned();
    relabelled.replace_range(label, "UTF-8");
    Payload::from_text(declare_utf8(text.into()), Some(relabelled.into()))
}

/// The character set that a Content-Type names.
pub fn charset_of(content_type: &str) -> Option<&str> {
    Some(&content_type[charset(content_type)?])
}

/// `text` in `encoding`, with no label changed. A character that it lacks becomes a reference.
pub fn bytes_as(text: &str, encoding: &'static Encoding) -> Vec<u8> {
    // The library reads UTF-16, and does not write it.
    if encoding == UTF_16LE {
        text.encode_utf16().flat_map(u16::to_le_bytes).collect()
    } else if encoding == UTF_16BE {
        text.encode_utf16().flat_map(u16::to_be_bytes).collect()
    } else {
        encoding.encode(text).0.into()
    }
}

pub fn refuse_nul(text: &str) -> Result<(), Refusal> {
    let Some(at) = memchr::memchr(0, text.as_bytes()) else {
        return Ok(());
    };
    let explanation = format!(
        "The body has a NUL at byte {}, so it is not text. \
         Send binary data as BASE64, and UTF-16 with a BOM.",
        at + 1
    );
    Err(Refusal::new(Reason::NotText, explanation))
}

/// Makes the XML declaration, if it names a character set, say UTF-8.
pub fn declare_utf8(text: Cow<'_, str>) -> Cow<'_, str> {
    declare(text, "UTF-8")
}

fn declare<'a>(mut text: Cow<'a, str>, charset: &str) -> Cow<'a, str> {
    if let Some(label) = declared_label(text.as_bytes())
        && !text[label.clone()].eq_ignore_ascii_case(charset)
    {
        text.to_mut().replace_range(label, charset);
    }
    text
}

/// As [`declare`], but ASCII is left as it is, since it reads the same under nearly every name.
fn declare_truly(text: String, charset: &str) -> String {
    if text.is_ascii() {
        return text;
    }
    declare(text.into(), charset).into_owned()
}

/// `None` if the character set is unknown, cannot be written, or lacks one of the characters.
fn bytes_in(text: &str, charset: &str) -> Option<(Vec<u8>, &'static Encoding)> {
    // The library takes these for windows-1252, which has more characters than they do.
    let last_character = match &*charset.to_ascii_lowercase() {
        "us-ascii" | "ascii" => '\u{7F}',
        "iso-8859-1" | "iso8859-1" | "iso_8859-1" | "latin1" => '\u{FF}',
        _ => char::MAX,
    };
    if text.chars().any(|character| character > last_character) {
        return None;
    }

    let encoding = Encoding::for_label_no_replacement(charset.as_bytes())?;
    let (bytes, written_in, has_gaps) = encoding.encode(text);
    (written_in == encoding && !has_gaps).then(|| (bytes.into(), encoding))
}

/// Where a Content-Type names its character set.
fn charset(content_type: &str) -> Option<Range<usize>> {
    let key = content_type.to_ascii_lowercase().find("charset=")?;
    let value = content_type[key + "charset=".len()..].trim_start_matches(['"', ' ']);

    let start = content_type.len() - value.len();
    Some(start..start + value.find(['"', ';', ' ']).unwrap_or(value.len()))
}

/// Where the XML declaration names its encoding.
fn declared_label(bytes: &[u8]) -> Option<Range<usize>> {
    let rest = bytes.trim_ascii_start().strip_prefix(b"<?xml")?;
    let offset = bytes.len() - rest.len();
    let end = memchr::memchr(b'>', &rest[..rest.len().min(MAX_DECLARATION_BYTES)])?;
    let declaration = &rest[..end];

    let key = memchr::memchr_iter(b'e', declaration)
        .find(|at| declaration[*at..].starts_with(b"encoding"))?;
    let mut quotes = (key..end).filter(|at| matches!(declaration[*at], b'"' | b'\''));
    let opening = quotes.next()?;
    let closing = quotes.next()?;
    Some(offset + opening + 1..offset + closing)
}

fn encoding_named(label: &[u8]) -> Result<&'static Encoding, Refusal> {
    Encoding::for_label_no_replacement(label).ok_or_else(|| {
        let label = String::from_utf8_lossy(label);
        let label = clip(&label, 40);
        let explanation = format!("The character set \"{label}\" is unknown. Send UTF-8.");
        Refusal::new(Reason::NotText, explanation)
    })
}

fn undecodable(bytes: &[u8], encoding: &'static Encoding) -> Refusal {
    let place = if encoding == UTF_8 {
        format!(" at byte {}", Encoding::utf8_valid_up_to(bytes) + 1)
    } else {
        String::new()
    };
    let explanation = format!(
        "The body is not valid {}{place}. Declare its real character set in Content-Type or \
         the XML declaration; send binary data as BASE64.",
        encoding.name()
    );
    Refusal::new(Reason::NotText, explanation)
}
