//! Finds the bodies in whatever somebody pasted: BASE64, a MIME capture, or a gateway log.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::peoplesoft::segments_in_capture;
use crate::body::{self, DecodeLimits, Expect, Packing, Payload, Segment};
use crate::model::{MemoryReservation, Refusal};

/// The shortest zlib stream takes this many characters.
const SHORTEST: usize = 12;
const SPARE_TRIES: usize = 100_000;

/// One result for each body, in order. `limits` bounds what all of them together unzip to.
pub fn bodies_in(
    input: &[u8],
    mut limits: DecodeLimits,
    reservation: &mut MemoryReservation,
) -> Vec<Result<Payload, Refusal>> {
    let (text, ..) = encoding_rs::UTF_8.decode(input);
    let parts = segments_in_capture(text.as_bytes(), limits);
    let mut decode = |segment: &Segment| {
        let body = body::decode(segment, Expect::AnyText, limits, reservation, |_| Ok(()))?;
        limits.decoded.left = limits.decoded.left.saturating_sub(body.size());
        Ok(body)
    };
    let mut found = packed_runs(&without_markup(text.as_bytes()), &mut decode);
    let plain = parts.iter().filter(|part| {
        part.packing == Packing::Undeclared && !part.starts_packed() && !part.bytes.is_empty()
    });
    found.extend(plain.map(&mut decode));
    // Raw deflate has no signature, and odd line lengths make no runs. Either is one body.
    let is_all_base64 = text
        .bytes()
        .all(|byte| is_base64(byte) || byte.is_ascii_whitespace());
    if found.is_empty() || (is_all_base64 && found.iter().any(Result::is_err)) {
        let whole = decode(&packed(text.as_bytes().to_vec()));
        if found.len() <= 1 || whole.is_ok() {
            return vec![whole];
        }
    }
    found
}

fn packed(base64: Vec<u8>) -> Segment {
    Segment {
        packing: Packing::Base64Deflate,
        ..Segment::plain(base64)
    }
}

fn is_base64(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/' | b'=')
}

/// A log's markup is not known. Any tag ends a line, and HTML, XML and JSON each have ways to hide a character.
fn without_markup(text: &[u8]) -> Cow<'_, [u8]> {
    static MARKUP: LazyLock<Regex> = LazyLock::new(|| {
        let breaks = r"</?[a-z][^<>]{0,200}>|&lt;br\s*/?&gt;|&nbsp;|\xC2\xA0|\\[rnt]";
        let characters = r"\\/|&(?:plus|equals|sol);|(?:&(?:amp;)?#x|\\u00)([0-9a-f]{1,2});?|&(?:amp;)?#([0-9]{1,3});";
        Regex::new(&format!("(?i-u){breaks}|{characters}")).expect("the pattern is valid")
    });
    MARKUP.replace_all(text, |found: &regex::bytes::Captures| {
        let code = |group, radix| {
            u8::from_str_radix(
                std::str::from_utf8(found.get(group)?.as_bytes()).ok()?,
                radix,
            )
            .ok()
        };
        let named = match &found[0] {
            b"\\/" | b"&sol;" => b'/',
            b"&plus;" => b'+',
            b"&equals;" => b'=',
            _ => b'\n',
        };
        [code(1, 16).or(code(2, 10)).unwrap_or(named)]
    })
}

fn words(line: &[u8]) -> Vec<&[u8]> {
    static WORD: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?-u)[A-Za-z0-9+/]+={0,2}|={1,2}").expect("the pattern is valid")
    });
    WORD.find_iter(line).map(|word| word.as_bytes()).collect()
}

type Found = Result<Payload, Refusal>;

/// Decodes each stretch of BASE64 that starts as a compressed stream does.
fn packed_runs(text: &[u8], decode: impl FnMut(&Segment) -> Found) -> Vec<Found> {
    let lines: Vec<_> = text
        .split(|byte| b"\r\n".contains(byte))
        .map(words)
        .filter(|words| !words.is_empty())
        .collect();
    let (mut search, mut found) = (
        Search {
            decode,
            tries_left: SPARE_TRIES + lines.len(),
        },
        Vec::new(),
    );
    let (mut line, mut word) = (0, 0);
    while let Some(words) = lines.get(line) {
        let Some(start) = words.get(word) else {
            (line, word) = (line + 1, 0);
            continue;
        };
        word += 1;
        if start.len() >= SHORTEST && Segment::plain(start[..SHORTEST].to_vec()).starts_packed() {
            let (result, end) = search.read(
                start,
                if word == words.len() {
                    &lines[line + 1..]
                } else {
                    &[]
                },
            );
            // An ordinary word can pass for a zlib header.
            if result.is_ok() || (start.len() >= 40 && has_usual_start(start)) {
                found.push(result);
                (line, word) =
                    end.map_or((line, word), |(further, words)| (line + 1 + further, words));
            }
        }
    }
    found
}

fn has_usual_start(word: &[u8]) -> bool {
    ["eJ", "eN", "eA", "eF", "H4sI", "UEsD"]
        .iter()
        .any(|usual| word.starts_with(usual.as_bytes()))
}

struct Search<D> {
    decode: D,
    /// Each long reading that fails uses some up. With none left the search stops guessing, which bounds its time.
    tries_left: usize,
}

impl<D: FnMut(&Segment) -> Found> Search<D> {
    /// Reads the body that begins with `start`: lines that end in a word of one width, whatever stands before it,
    /// and perhaps one word of the next. Also returns the last of `following` that it used, and how many of its words.
    fn read(&mut self, start: &[u8], following: &[Vec<&[u8]>]) -> (Found, Option<(usize, usize)>) {
        // Under a hard wrap, the first line is the shorter one.
        let width = following
            .first()
            .and_then(|words| words.last())
            .map_or(0, |word| word.len())
            .max(start.len());
        let (mut text, mut end) = (start.to_vec(), None);
        for (index, words) in following.iter().enumerate() {
            if text.ends_with(b"=") || self.tries_left == 0 {
                break;
            }
            let last = words[words.len() - 1];
            // A body may end on a full line, with the next one right behind it.
            if let Some(body) = (index == 0 || has_usual_start(last))
                .then(|| self.guess(text.clone(), index))
                .flatten()
            {
                return (Ok(body), end);
            }
            if last.len() != width {
                let mut endings = words.iter().enumerate().rev().take(10);
                let ended = endings.find_map(|(place, word)| {
                    Some((self.guess([&text, *word].concat(), index)?, place))
                });
                if let Some((body, place)) = ended {
                    return (Ok(body), Some((index, place + 1)));
                }
                break;
            }
            text.extend_from_slice(last);
            end = Some((index, words.len()));
        }
        let result = (self.decode)(&packed(text));
        self.tries_left = self.tries_left.saturating_sub(
            end.filter(|_| result.is_err())
                .map_or(0, |(lines, _)| lines / 8),
        );
        (result, end)
    }

    fn guess(&mut self, text: Vec<u8>, lines: usize) -> Option<Payload> {
        (self.decode)(&packed(text))
            .inspect_err(|_| self.tries_left = self.tries_left.saturating_sub(lines / 1000))
            .ok()
    }
}
