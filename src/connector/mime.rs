//! As much of MIME (RFC 2045 and 2046) as PeopleSoft uses.

use std::borrow::Cow;

use memchr::memmem;
use quoted_printable::ParseMode;

use super::{bad_envelope, split_at_byte};
use crate::body::base64;
use crate::model::{Reason, Refusal, clip};

/// A block of headers is a few lines. This bounds the search for its end.
const MAX_HEADER_BYTES: usize = 64 * 1024;

/// One part of a multipart body, or a whole document with its outer headers.
pub(super) struct Part<'a> {
    headers: Headers,
    /// The headers had not ended at their limit.
    has_long_headers: bool,
    pub content: &'a [u8],
}

/// Why a multipart body cannot be split.
pub(super) enum Malformed {
    NoBoundary,
    CutOff,
    TooManyParts,
}

/// Other headers are passed over, so that a crowd of them takes no memory.
#[derive(Default)]
struct Headers {
    content_type: Option<String>,
    content_id: Option<String>,
    transfer_encoding: Option<String>,
}

impl<'a> Part<'a> {
    /// Splits off the headers, folded or not. Where the first line is no header, all is content.
    pub fn read(bytes: &'a [u8]) -> Self {
        let mut headers = Headers::default();
        // The value that a folded line would continue.
        let mut open: Option<&mut String> = None;
        let mut length = 0;
        let mut has_long_headers = bytes.len() > MAX_HEADER_BYTES;

        let searched = &bytes[..bytes.len().min(MAX_HEADER_BYTES)];
        for line in searched.split_inclusive(|byte| *byte == b'\n') {
            let text = String::from_utf8_lossy(line);
            let is_cut_by_limit = length > 0 && has_long_headers && !line.ends_with(b"\n");

            if is_cut_by_limit {
                break;
            } else if text.trim().is_empty() {
                length += line.len();
                has_long_headers = false;
                break;
            } else if length > 0 && text.starts_with([' ', '\t']) {
                if let Some(value) = &mut open {
                    value.extend([" ", text.trim()]);
                }
            } else if let Some((name, value)) = header_line(&text) {
                open = headers.set_if_absent(name, value);
            } else {
                has_long_headers = false;
                break;
            }
            length += line.len();
        }

        Self {
            headers,
            has_long_headers,
            content: &bytes[length..],
        }
    }

    /// Refuses a part whose headers were not read to their end.
    pub fn check_headers(&self) -> Result<(), Refusal> {
        if !self.has_long_headers {
            return Ok(());
        }
        let explanation = format!(
            "A block of MIME headers is longer than the limit of {} KiB. Leave some out.",
            MAX_HEADER_BYTES >> 10
        );
        Err(Refusal::new(Reason::TooLarge, explanation))
    }

    /// Its Content-ID, without the angle brackets.
    pub fn id(&self) -> &str {
        let id = self.headers.content_id.as_deref().unwrap_or_default();
        id.trim_matches(['<', '>', ' '])
    }

    pub fn media_type(&self) -> Option<&str> {
        self.headers.content_type.as_deref()
    }

    pub fn charset(&self) -> Option<&str> {
        parameter(self.media_type()?, "charset")
    }

    pub fn is_in_base64(&self) -> bool {
        self.transfer_encoding() == "base64"
    }

    /// The content, out of its transfer encoding.
    pub fn decoded(&self) -> Result<Cow<'a, [u8]>, Refusal> {
        let decoded = match self.transfer_encoding().as_str() {
            "" | "7bit" | "8bit" | "binary" => return Ok(self.content.into()),
            "base64" => base64::decode(self.content)
                .map_err(|cause| format!("says that it is BASE64, but {cause}")),
            "quoted-printable" => quoted_printable::decode(self.content, ParseMode::Robust)
                .map_err(|cause| format!("is not quoted-printable: {cause}")),
            other => Err(format!(
                "has the unknown Content-Transfer-Encoding {}. Use 8bit or base64",
                clip(other, 40)
            )),
        };

        decoded
            .map(Cow::Owned)
            .map_err(|problem| bad_envelope(format!("The MIME part {} {problem}.", self.id())))
    }

    fn transfer_encoding(&self) -> String {
        let given = self.headers.transfer_encoding.as_deref();
        without_comment(given.unwrap_or_default()).to_ascii_lowercase()
    }
}

impl Headers {
    /// Returns the value, if it was kept.
    fn set_if_absent(&mut self, name: &str, value: &str) -> Option<&mut String> {
        let kept = [
            ("Content-Type", &mut self.content_type),
            ("Content-ID", &mut self.content_id),
            ("Content-Transfer-Encoding", &mut self.transfer_encoding),
        ];
        let (_, slot) = kept
            .into_iter()
            .find(|(known, slot)| slot.is_none() && known.eq_ignore_ascii_case(name))?;
        Some(slot.insert(value.trim().into()))
    }
}

/// The parts of a multipart body.
pub(super) fn split<'a>(
    body: &'a [u8],
    boundary: &str,
    max_parts: usize,
) -> Result<Vec<Part<'a>>, Malformed> {
    let delimiter = format!("--{boundary}");
    let starts_a_line = |at: &usize| *at == 0 || body[at - 1] == b'\n';

    let mut parts = Vec::new();
    let mut part_start = None;
    for at in memmem::find_iter(body, &delimiter).filter(starts_a_line) {
        let after = &body[at + delimiter.len()..];
        let is_padding = |byte: &&u8| b" \t\r".contains(byte);
        let padding = after.iter().take_while(is_padding).count();
        let is_last = after.starts_with(b"--");
        if !is_last && after.get(padding) != Some(&b'\n') {
            continue;
        }

        if let Some(start) = part_start {
            if parts.len() == max_parts {
                return Err(Malformed::TooManyParts);
            }
            // The line end before a delimiter belongs to it.
            parts.push(Part::read(without_line_end(&body[start..at])));
        }

        if is_last {
            return Ok(parts);
        }
        part_start = Some(at + delimiter.len() + padding + 1);
    }

    match part_start {
        Some(_) => Err(Malformed::CutOff),
        None => Err(Malformed::NoBoundary),
    }
}

/// A parameter of a media type, without its quotes.
pub(super) fn parameter<'a>(media_type: &'a str, wanted: &str) -> Option<&'a str> {
    let (_, mut rest) = split_at_byte(media_type, b';')?;
    loop {
        let (before, after) = split_at_byte(rest, b'=')?;
        let (value, after) = parameter_value(after);

        // A parameter with no value may stand before the name.
        let name = before.as_bytes().rsplit(|byte| *byte == b';').next()?;
        if name.trim_ascii().eq_ignore_ascii_case(wanted.as_bytes()) {
            return Some(value.trim()).filter(|value| !value.is_empty());
        }
        rest = after;
    }
}

/// Whether a Content-Type is `wanted`, in any letter case and with any parameters.
pub(super) fn is_type(media_type: &str, wanted: &str) -> bool {
    let (kind, _) = split_at_byte(media_type, b';').unwrap_or((media_type, ""));
    without_comment(kind).eq_ignore_ascii_case(wanted)
}

/// The value that `text` starts with, and what follows it.
fn parameter_value(text: &str) -> (&str, &str) {
    if let Some(quoted) = text.trim_start().strip_prefix('"') {
        return quoted.split_once('"').unwrap_or((quoted, ""));
    }
    let (value, after) = split_at_byte(text, b';').unwrap_or((text, ""));
    (without_comment(value), after)
}

/// The name and the value, if `line` is a header. A delimiter can hold a colon too.
fn header_line(line: &str) -> Option<(&str, &str)> {
    split_at_byte(line, b':')
        .filter(|(name, _)| !name.starts_with('-') && http::HeaderName::try_from(*name).is_ok())
}

fn without_comment(value: &str) -> &str {
    let (before, _) = split_at_byte(value, b'(').unwrap_or((value, ""));
    before.trim_ascii()
}

fn without_line_end(text: &[u8]) -> &[u8] {
    let stripped = text.strip_suffix(b"\r\n").or(text.strip_suffix(b"\n"));
    stripped.unwrap_or(text)
}
