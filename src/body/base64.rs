//! BASE64 as it travels in MIME: wrapped, sometimes indented, sometimes without its padding.

use std::sync::LazyLock;

use base64::engine::{DecodePaddingMode, GeneralPurposeConfig, Simd};
use base64::{DecodeError, Engine};

const LINE_CHARS: usize = 76;
/// Stripped text is decoded in pieces that stay in the first-level cache.
const PIECE_BYTES: usize = 8 * 1024;

static ENGINE: LazyLock<Simd> = LazyLock::new(|| {
    let lenient = GeneralPurposeConfig::new()
        .with_decode_padding_mode(DecodePaddingMode::Indifferent)
        .with_decode_allow_trailing_bits(true);
    Simd::standard(lenient)
});

pub fn encode(bytes: &[u8]) -> String {
    ENGINE.encode(bytes)
}

/// In lines that end in CRLF.
pub fn encode_wrapped(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len() * 7 / 5 + 8);
    for line in bytes.chunks(LINE_CHARS / 4 * 3) {
        ENGINE.encode_string(line, &mut text);
        text.push_str("\r\n");
    }
    text
}

/// The value of an Authorization header for HTTP Basic authentication.
pub fn basic_credentials(user: &str, password: &str) -> String {
    format!("Basic {}", encode(format!("{user}:{password}").as_bytes()))
}

/// Decodes, ignoring white space. The error says what is wrong.
pub fn decode(text: &[u8]) -> Result<Vec<u8>, String> {
    if let Some(bytes) = decode_lines(text.trim_ascii()) {
        return Ok(bytes);
    }

    let stripped: Vec<u8> = without_space(text).collect();
    ENGINE.decode(stripped).map_err(|error| match error {
        DecodeError::InvalidByte(at, byte) => {
            format!("its character {} is '{}'", at + 1, byte.escape_ascii())
        }
        _ => "it stops in the middle of a group of four characters".into(),
    })
}

/// What the first `max_chars` characters of `text` decode to. That number is a multiple of four.
pub fn decode_start(text: &[u8], max_chars: usize) -> Option<Vec<u8>> {
    let start: Vec<u8> = without_space(text).take(max_chars).collect();
    ENGINE.decode(start).ok()
}

/// The first six bytes that `text` would decode to, if it starts as BASE64.
pub(super) fn signature(text: &[u8]) -> Option<[u8; 6]> {
    let mut start = [0; 8];
    for (slot, character) in start.iter_mut().zip(without_space(text)) {
        *slot = character;
    }

    let mut bytes = [0; 6];
    let length = ENGINE.decode_slice(start, &mut bytes).ok()?;
    (length == bytes.len()).then_some(bytes)
}

/// The usual layout, lines of one width, needs no search for white space: any that is left over
/// fails the decoder.
fn decode_lines(text: &[u8]) -> Option<Vec<u8>> {
    let Some(width) = memchr::memchr2(b'\r', b'\n', text) else {
        return ENGINE.decode(text).ok();
    };
    if !width.is_multiple_of(4) {
        return None;
    }
    let stride = text.len() - text[width..].trim_ascii_start().len();

    let mut bytes = Vec::with_capacity(text.len() / 4 * 3 + 3);
    let mut piece = Vec::with_capacity(text.len().min(PIECE_BYTES + width));
    for line in text.chunks(stride) {
        if piece.len() >= PIECE_BYTES {
            // Padding may end only the last piece.
            if piece.ends_with(b"=") {
                return None;
            }
            ENGINE.decode_vec(&piece, &mut bytes).ok()?;
            piece.clear();
        }

        let (content, line_end) = line.split_at(width.min(line.len()));
        if !line_end.iter().all(u8::is_ascii_whitespace) {
            return None;
        }
        piece.extend_from_slice(content);
    }

    ENGINE.decode_vec(&piece, &mut bytes).ok()?;
    Some(bytes)
}

fn without_space(text: &[u8]) -> impl Iterator<Item = u8> {
    text.iter().copied().filter(|c| !c.is_ascii_whitespace())
}

#[cfg(test)]
mod tests {
    use base64::engine::general_purpose::STANDARD;
    use fastrand::Rng;

    use super::*;

    /// Some bytes, and their BASE64 in lines of some width, at times with a stray tab.
    fn in_some_layout(random: &mut Rng) -> (Vec<u8>, Vec<u8>) {
        let bytes: Vec<u8> = (0..random.usize(1..9000)).map(|_| random.u8(..)).collect();
        let width = random.choice([76, 64, 72, 75, 4, 100_000]).unwrap();
        let line_end = random.choice(["\r\n", "\n", "\n    ", " ", "\r"]).unwrap();

        let unwrapped = STANDARD.encode(&bytes).into_bytes();
        let lines: Vec<_> = unwrapped.chunks(width).collect();
        let mut text = lines.join(line_end.as_bytes());
        if bytes.len().is_multiple_of(3) {
            text.insert(random.usize(..=text.len()), b'\t');
        }
        (bytes, text)
    }

    #[test]
    fn every_layout_decodes_to_the_same_bytes() {
        let mut random = Rng::with_seed(7);
        for _ in 0..300 {
            let (bytes, text) = in_some_layout(&mut random);
            assert_eq!(decode(&text).unwrap(), bytes);
        }
    }

    #[test]
    fn a_foreign_character_is_noticed_in_every_layout() {
        let mut random = Rng::with_seed(7);
        for _ in 0..300 {
            let (_, mut text) = in_some_layout(&mut random);
            let at = random.usize(..text.len());
            text[at] = b'!';
            assert!(decode(&text).unwrap_err().contains("character"));
        }
    }
}
