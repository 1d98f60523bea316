//! Bytes to text, in the character set that they declare.

use std::borrow::Cow;
use std::ops::Range;

use encoding_rs::{Encoding, UTF_8};

use crate::model::{Reason, Refusal, clip};

/// The declared character set: by the BOM, then `charset`, then the XML declaration, else UTF-8.
pub fn encoding_of(bytes: &[u8], charset: Option<&str>) -> Result<&'static Encoding, Refusal> {
    if let Some((encoding, _)) = Encoding::for_bom(bytes) {
        return Ok(encoding);
    }
    let named = |label: &[u8]| {
        Encoding::for_label_no_replacement(label).ok_or_else(|| {
            let label = String::from_utf8_lossy(label);
            Refusal::new(
                Reason::NotText,
                format!(
                    "The character set \"{}\" is unknown. Send UTF-8.",
                    clip(&label, 40)
                ),
            )
        })
    };
    match (charset, declared_label(bytes)) {
        (Some("UTF-8" | "utf-8"), _) => Ok(UTF_8),
        (Some(charset), _) => named(charset.as_bytes()),
        // A declaration that reads as ASCII is not in UTF-16, whatever it says.
        (None, Some(label)) => named(&bytes[label]).map(Encoding::output_encoding),
        (None, None) => Ok(UTF_8),
    }
}

/// The text without its BOM. Bytes that do not decode are refused.
pub fn decode<'a>(bytes: &'a [u8], encoding: &'static Encoding) -> Result<Cow<'a, str>, Refusal> {
    let bytes = &bytes[Encoding::for_bom(bytes).map_or(0, |(_, length)| length)..];
    let text = if encoding == UTF_8 {
        simdutf8::basic::from_utf8(bytes).ok().map(Cow::Borrowed)
    } else {
        encoding.decode_without_bom_handling_and_without_replacement(bytes)
    };
    text.ok_or_else(|| {
        let place = if encoding == UTF_8 { format!(" at byte {}", Encoding::utf8_valid_up_to(bytes) + 1) } else { "".into() };
        Refusal::new(
            Reason::NotText,
            format!(
                "The body is not valid {}{place}. Declare its real character set in Content-Type or the XML declaration; send binary data as BASE64.",
                encoding.name()
            ),
        )
    })
}

/// [`encoding_of`], then [`decode`].
pub fn read<'a>(bytes: &'a [u8], charset: Option<&str>) -> Result<Cow<'a, str>, Refusal> {
    decode(bytes, encoding_of(bytes, charset)?)
}

pub fn refuse_nul(text: &str) -> Result<(), Refusal> {
    match memchr::memchr(0, text.as_bytes()) {
        None => Ok(()),
        Some(at) => Err(Refusal::new(
            Reason::NotText,
            format!(
                "The body has a NUL at byte {}, so it is not text. Send binary data as BASE64, and UTF-16 with a BOM.",
                at + 1
            ),
        )),
    }
}

/// Makes the XML declaration, if it names a character set, say UTF-8.
pub fn declare_utf8(mut text: Cow<'_, str>) -> Cow<'_, str> {
    if let Some(label) = declared_label(text.as_bytes())
        .filter(|label| !text[label.clone()].eq_ignore_ascii_case("UTF-8"))
    {
        text.to_mut().replace_range(label, "UTF-8");
    }
    text
}

/// Where the XML declaration names its encoding.
fn declared_label(bytes: &[u8]) -> Option<Range<usize>> {
    const LONGEST_DECLARATION: usize = 200;
    let start = bytes.len() - bytes.trim_ascii_start().len();
    let declaration = bytes[start..].strip_prefix(b"<?xml")?;
    let declaration = &declaration[..memchr::memchr(
        b'>',
        &declaration[..declaration.len().min(LONGEST_DECLARATION)],
    )?];
    let key = memchr::memchr_iter(b'e', declaration)
        .find(|at| declaration[*at..].starts_with(b"encoding"))?;
    let mut quotes = (key..declaration.len()).filter(|at| matches!(declaration[*at], b'"' | b'\''));
    let offset = start + "<?xml".len();
    Some(offset + quotes.next()? + 1..offset + quotes.next()?)
}
