//! BASE64 as it travels in MIME: wrapped, sometimes indented, sometimes without its padding.

use std::sync::LazyLock;

use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurposeConfig, Simd};

const LINE: usize = 76;
/// Stripped text is decoded in pieces that stay in the first-level cache.
const PIECE: usize = 8 * 1024;

static ENGINE: LazyLock<Simd> = LazyLock::new(|| {
    let lenient = GeneralPurposeConfig::new()
        .with_decode_padding_mode(DecodePaddingMode::Indifferent)
        .with_decode_allow_trailing_bits(true);
    Simd::standard(lenient)
});

pub fn encode(bytes: &[u8]) -> String {
    ENGINE.encode(bytes)
}

pub fn encode_wrapped(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len() * 7 / 5 + 8);
    for line in bytes.chunks(LINE / 4 * 3) {
        ENGINE.encode_string(line, &mut text);
        text.push_str("\r\n");
    }
    text
}

/// Decodes, ignoring white space. The error says what is wrong.
pub fn decode(text: &[u8]) -> Result<Vec<u8>, String> {
    if let Some(bytes) = decode_lines(text.trim_ascii()) {
        return Ok(bytes);
    }
    let stripped: Vec<u8> = text
        .iter()
        .copied()
        .filter(|byte| !byte.is_ascii_whitespace())
        .collect();
    ENGINE.decode(stripped).map_err(|error| match error {
        base64::DecodeError::InvalidByte(at, byte) => {
            format!("its character {} is '{}'", at + 1, byte.escape_ascii())
        }
        _ => "it stops in the middle of a group of four characters".into(),
    })
}

/// The usual layout, lines of one width, needs no search for white space: any that is left over fails the decoder.
fn decode_lines(text: &[u8]) -> Option<Vec<u8>> {
    let Some(width) = memchr::memchr2(b'\r', b'\n', text) else {
        return ENGINE.decode(text).ok();
    };
    let stride = width
        + text[width..]
            .iter()
            .take_while(|byte| byte.is_ascii_whitespace())
            .count();
    if width % 4 != 0 {
        return None;
    }
    let mut bytes = Vec::with_capacity(text.len() / 4 * 3 + 3);
    let mut piece = Vec::with_capacity(text.len().min(PIECE + width));
    for line in text.chunks(stride) {
        if piece.len() >= PIECE {
            ENGINE
                .decode_vec(&piece, &mut bytes)
                .ok()
                .filter(|()| !piece.ends_with(b"="))?;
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

/// What the first `most` characters of `text` decode to. `most` is a multiple of four.
pub fn decode_start(text: &[u8], most: usize) -> Option<Vec<u8>> {
    ENGINE
        .decode(
            text.iter()
                .copied()
                .filter(|byte| !byte.is_ascii_whitespace())
                .take(most)
                .collect::<Vec<_>>(),
        )
        .ok()
}

/// The first six bytes that `text` would decode to, if it starts as BASE64.
pub fn signature(text: &[u8]) -> Option<[u8; 6]> {
    let mut characters = text
        .iter()
        .copied()
        .filter(|byte| !byte.is_ascii_whitespace());
    let (start, mut bytes) = (
        [(); 8].map(|()| characters.next().unwrap_or_default()),
        [0; 6],
    );
    (ENGINE.decode_slice(start, &mut bytes).ok()? == bytes.len()).then_some(bytes)
}

#[cfg(test)]
mod tests {
    use base64::engine::general_purpose::STANDARD;

    use super::*;

    #[test]
    fn every_layout_decodes_as_the_plain_decoder_does_and_damage_is_noticed() {
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..300 {
            let bytes: Vec<u8> = (0..random.usize(1..9000)).map(|_| random.u8(..)).collect();
            let width = [76, 64, 72, 75, 4, 100_000][random.usize(..6)];
            let line_end = ["\r\n", "\n", "\n    ", " ", "\r"][random.usize(..5)].as_bytes();
            let mut text = STANDARD
                .encode(&bytes)
                .as_bytes()
                .chunks(width)
                .collect::<Vec<_>>()
                .join(line_end);
            text.insert(random.usize(..=text.len()), b'\t');
            text.retain(|byte| *byte != b'\t' || bytes.len().is_multiple_of(3));
            assert_eq!(decode(&text).unwrap(), bytes);
            let at = random.usize(..text.len());
            text[at] = b'!';
            assert!(decode(&text).unwrap_err().contains("character"));
        }
    }
}
