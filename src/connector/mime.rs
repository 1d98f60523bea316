//! As much of MIME (RFC 2045 and 2046) as PeopleSoft uses.

use std::borrow::Cow;

use memchr::memmem;

use super::{bad_envelope, split_at_byte};
use crate::body::base64;
use crate::model::{Refusal, clip};

/// A block of headers is a few lines. This bounds the search for its end.
const LONGEST_HEADERS: usize = 64 * 1024;

/// Other headers are passed over, so that a crowd of them takes no memory.
const KEPT: [&str; 3] = ["Content-Type", "Content-ID", "Content-Transfer-Encoding"];

pub(super) struct Part<'a> {
    /// In the order of [`KEPT`].
    headers: [Option<String>; 3],
    pub content: &'a [u8],
}

pub(super) enum Malformed {
    NoBoundary,
    CutOff,
    TooManyParts,
}

impl<'a> Part<'a> {
    /// Splits off the headers, folded or not. Where the first line is no header, all is content.
    pub fn read(bytes: &'a [u8]) -> Self {
        let (mut headers, mut offset) = ([None, None, None], 0);
        // The place of the header that a folded line would continue.
        let mut open: Option<usize> = None;
        for line in bytes[..bytes.len().min(LONGEST_HEADERS)].split_inclusive(|byte| *byte == b'\n')
        {
            let text = String::from_utf8_lossy(line);
            let is_name =
                |name: &str| !name.starts_with('-') && http::HeaderName::try_from(name).is_ok();
            match split_at_byte(&text, b':') {
                _ if text.trim().is_empty() => {
                    return Self {
                        headers,
                        content: &bytes[offset + line.len()..],
                    };
                }
                _ if offset > 0 && text.starts_with([' ', '\t']) => {
                    open.and_then(|place| headers[place].as_mut())
                        .into_iter()
                        .for_each(|value| value.extend([" ", text.trim()]));
                }
                Some((name, value)) if is_name(name) => {
                    open = KEPT
                        .iter()
                        .position(|kept| kept.eq_ignore_ascii_case(name))
                        .filter(|place| headers[*place].is_none());
                    open.into_iter()
                        .for_each(|place| headers[place] = Some(value.trim().to_owned()));
                }
                _ => break,
            }
            offset += line.len();
        }
        Self {
            headers,
            content: &bytes[offset..],
        }
    }

    pub fn media_type(&self) -> Option<&str> {
        self.headers[0].as_deref()
    }

    pub fn is_in_base64(&self) -> bool {
        self.transfer_encoding() == "base64"
    }

    fn transfer_encoding(&self) -> String {
        without_comment(self.headers[2].as_deref().unwrap_or_default()).to_ascii_lowercase()
    }

    /// The content, out of its transfer encoding.
    pub fn decoded(&self) -> Result<Cow<'a, [u8]>, Refusal> {
        let decoded = match self.transfer_encoding().as_str() {
            "" | "7bit" | "8bit" | "binary" => return Ok(self.content.into()),
            "base64" => base64::decode(self.content)
                .map_err(|cause| format!("says that it is BASE64, but {cause}")),
            "quoted-printable" => {
                quoted_printable::decode(self.content, quoted_printable::ParseMode::Robust)
                    .map_err(|cause| format!("is not quoted-printable: {cause}"))
            }
            other => Err(format!(
                "has the unknown Content-Transfer-Encoding {}. Use 8bit or base64",
                clip(other, 40)
            )),
        };
        decoded
            .map(Cow::Owned)
            .map_err(|problem| bad_envelope(format!("The MIME part {} {problem}.", self.id())))
    }

    pub fn id(&self) -> &str {
        self.headers[1]
            .as_deref()
            .unwrap_or_default()
            .trim_matches(['<', '>', ' '])
    }

    pub fn charset(&self) -> Option<&str> {
        parameter(self.media_type()?, "charset")
    }
}

/// A parameter of a media type, without its quotes.
pub(super) fn parameter<'a>(media_type: &'a str, wanted: &str) -> Option<&'a str> {
    let mut rest = split_at_byte(media_type, b';')?.1;
    loop {
        let (name, after) = split_at_byte(rest, b'=')?;
        let (value, after) = match after.trim_start().strip_prefix('"') {
            Some(quoted) => quoted.split_once('"').unwrap_or((quoted, "")),
            None => {
                let (value, after) = split_at_byte(after, b';').unwrap_or((after, ""));
                (without_comment(value), after)
            }
        };
        if name
            .as_bytes()
            .rsplit(|byte| *byte == b';')
            .next()?
            .trim_ascii()
            .eq_ignore_ascii_case(wanted.as_bytes())
        {
            return Some(value.trim()).filter(|value| !value.is_empty());
        }
        rest = after;
    }
}

fn without_comment(value: &str) -> &str {
    split_at_byte(value, b'(')
        .map_or(value, |(before, _)| before)
        .trim_ascii()
}

/// The parts of a multipart body.
pub(super) fn split<'a>(
    body: &'a [u8],
    boundary: &str,
    most: usize,
) -> Result<Vec<Part<'a>>, Malformed> {
    let delimiter = format!("--{boundary}");
    let mut parts = Vec::new();
    let mut start = None;
    for at in memmem::find_iter(body, &delimiter).filter(|at| *at == 0 || body[at - 1] == b'\n') {
        let after = &body[at + delimiter.len()..];
        let padding = after
            .iter()
            .take_while(|byte| b" \t\r".contains(byte))
            .count();
        let is_last = after.starts_with(b"--");
        if !is_last && after.get(padding) != Some(&b'\n') {
            continue;
        }
        if let Some(start) = start {
            if parts.len() == most {
                return Err(Malformed::TooManyParts);
            }
            // The line end before a delimiter belongs to it.
            let part = &body[start..at];
            parts.push(Part::read(
                part.strip_suffix(b"\r\n")
                    .or(part.strip_suffix(b"\n"))
                    .unwrap_or(part),
            ));
        }
        if is_last {
            return Ok(parts);
        }
        start = Some(at + delimiter.len() + padding + 1);
    }
    Err(if start.is_some() {
        Malformed::CutOff
    } else {
        Malformed::NoBoundary
    })
}
