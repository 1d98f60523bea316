//! Finds the bodies in whatever somebody pasted: BASE64, a MIME capture, or a gateway log.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::bytes::{Captures, Regex};

use super::peoplesoft::segments_in_capture;
use crate::body::{self, DecodeLimits, Expect, Packing, Payload, Segment};
use crate::model::{MemoryReservation, Reason, Refusal};

/// The shortest zlib stream takes this many characters.
const MIN_STREAM_CHARS: usize = 12;
/// An ordinary word can pass for a zlib header. One of this length is reported as a damaged body.
const MIN_DAMAGED_CHARS: usize = 40;
/// How many words of the line after a body's full lines are tried as its end.
const MAX_ENDINGS: usize = 10;
/// A search may fail this often, and once more for each line.
const SPARE_TRIES: usize = 100_000;

/// One body, or why it does not decode.
type Found = Result<Payload, Refusal>;

/// The stretches of BASE64 characters in one line. Never empty.
type Line<'a> = Vec<&'a [u8]>;

/// One result for each body, in order. `limits` bounds what all of them together unzip to.
pub fn bodies_in(
    input: &[u8],
    mut limits: DecodeLimits,
    reservation: &mut MemoryReservation,
) -> Vec<Result<Payload, Refusal>> {
    let (text, ..) = encoding_rs::UTF_8.decode(input);
    let mime_parts = segments_in_capture(text.as_bytes(), limits);
    let mut decode = |segment: &Segment| {
        let body = body::decode(segment, Expect::AnyText, limits, reservation, |_| Ok(()))?;
        limits.decoded.left = limits.decoded.left.saturating_sub(body.size());
        Ok(body)
    };

    // A plain part takes its place after the packed bodies up to the end of its document.
    let mut found = Vec::new();
    let mut searched = 0;
    for (end, part) in &mime_parts {
        if part.packing == Packing::Undeclared && !part.starts_packed() && !part.bytes.is_empty() {
            let stretch = &text.as_bytes()[searched..*end];
            found.extend(packed_bodies(&without_markup(stretch), &mut decode));
            found.push(decode(part));
            searched = *end;
        }
    }
    let rest = &text.as_bytes()[searched..];
    found.extend(packed_bodies(&without_markup(rest), &mut decode));

    let is_doubtful = found.iter().any(Result::is_err) && is_all_base64(&text);
    if !found.is_empty() && !is_doubtful {
        return found;
    }

    // Raw deflate has no signature, and odd line lengths make no runs. Either is one body.
    let whole = packed(text.as_bytes().to_vec());
    match decode(&whole) {
        Err(_) if found.len() > 1 => found,
        Err(refusal) if found.is_empty() && is_other_text(&text, &whole, &refusal) => {
            let explanation = "The input holds no message bodies: \
                               nothing in it is a compressed body or a MIME part.";
            vec![Err(Refusal::new(Reason::BadCompression, explanation))]
        }
        result => vec![result],
    }
}

/// Whether an input that failed as one packed body was never meant as one, as a log is not.
fn is_other_text(text: &str, whole: &Segment, refusal: &Refusal) -> bool {
    let has_words = text.lines().any(|line| line.trim().contains(' '));
    refusal.reason != Reason::TooLarge
        && !whole.starts_packed()
        && (has_words || !is_all_base64(text))
}

fn is_all_base64(text: &str) -> bool {
    text.bytes()
        .all(|c| c.is_ascii_alphanumeric() || c.is_ascii_whitespace() || b"+/=".contains(&c))
}

fn packed(base64: Vec<u8>) -> Segment {
    Segment {
        packing: Packing::Base64Deflate,
        ..Segment::plain(base64)
    }
}

/// A log's markup is not known. Any tag ends a line, and HTML, XML and JSON each have ways to hide
/// a character.
fn without_markup(text: &[u8]) -> Cow<'_, [u8]> {
    static MARKUP: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = concat!(
            r"(?i-u)",
            // Line breaks and spaces.
            r"</?[a-z][^<>]{0,200}>|&lt;br\s*/?&gt;|&nbsp;|\xC2\xA0|\\[rnt]",
            // Characters by name, in hexadecimal, and in decimal.
            r"|\\/|&(?:plus|equals|sol);",
            r"|(?:&(?:amp;)?#x|\\u00)([0-9a-f]{1,2});?",
            r"|&(?:amp;)?#([0-9]{1,3});",
        );
        Regex::new(pattern).expect("the pattern is valid")
    });
    MARKUP.replace_all(text, |found: &Captures| [meaning_of(found)])
}

fn meaning_of(markup: &Captures) -> u8 {
    let code = |group, radix| {
        let digits = str::from_utf8(markup.get(group)?.as_bytes()).ok()?;
        u8::from_str_radix(digits, radix).ok()
    };

    match &markup[0] {
        b"\\/" | b"&sol;" => b'/',
        b"&plus;" => b'+',
        b"&equals;" => b'=',
        _ => code(1, 16).or(code(2, 10)).unwrap_or(b'\n'),
    }
}

/// The lines that have any word.
fn lines_of(text: &[u8]) -> Vec<Line<'_>> {
    static WORD: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?-u)[A-Za-z0-9+/]+={0,2}|={1,2}").expect("the pattern is valid")
    });

    text.split(|byte| b"\r\n".contains(byte))
        .map(|line| WORD.find_iter(line).map(|word| word.as_bytes()).collect())
        .filter(|words: &Line| !words.is_empty())
        .collect()
}

/// Decodes each stretch of BASE64 that starts as a compressed stream does.
fn packed_bodies(text: &[u8], decode: impl FnMut(&Segment) -> Found) -> Vec<Found> {
    let lines = lines_of(text);
    let mut search = Search {
        lines: &lines,
        decode,
        tries_left: SPARE_TRIES + lines.len(),
    };

    let mut found = Vec::new();
    let mut next = Position { line: 0, word: 0 };
    while let Some(words) = lines.get(next.line) {
        let Some(word) = words.get(next.word) else {
            next.line += 1;
            next.word = 0;
            continue;
        };

        next.word += 1;
        if !starts_packed(word) {
            continue;
        }
        let (result, after) = search.read(word, next);
        if result.is_ok() || (word.len() >= MIN_DAMAGED_CHARS && has_usual_start(word)) {
            found.push(result);
            next = after;
        }
    }
    found
}

fn starts_packed(word: &[u8]) -> bool {
    word.get(..MIN_STREAM_CHARS)
        .is_some_and(body::starts_packed)
}

/// zlib at its four levels, gzip and ZIP.
fn has_usual_start(word: &[u8]) -> bool {
    ["eJ", "eN", "eA", "eF", "H4sI", "UEsD"]
        .iter()
        .any(|usual| word.starts_with(usual.as_bytes()))
}

/// Indexes of a line and of a word in it.
#[derive(Clone, Copy)]
struct Position {
    line: usize,
    word: usize,
}

/// Finds where bodies end, by trying to decode them.
struct Search<'a, D> {
    lines: &'a [Line<'a>],
    decode: D,
    /// Each long reading that fails uses some up. With none left the search stops guessing, which
    /// bounds its time.
    tries_left: usize,
}

impl<D: FnMut(&Segment) -> Found> Search<'_, D> {
    /// Reads the body that begins with the word `start`, which stands just before `next`. It goes
    /// on through lines that end in a word of one width, whatever stands before that word, and
    /// perhaps one word of the next. Also returns the position after what it used.
    fn read(&mut self, start: &[u8], mut next: Position) -> (Found, Position) {
        let first_line = next.line;
        let ends_its_line = next.word == self.lines[first_line].len();
        let following = if ends_its_line {
            &self.lines[first_line + 1..]
        } else {
            &[]
        };

        // Under a hard wrap, the first line is the shorter one.
        let second = following.first().and_then(|words| words.last());
        let width = second.map_or(0, |word| word.len()).max(start.len());

        let mut text = start.to_vec();
        for (lines_read, words) in following.iter().enumerate() {
            if text.ends_with(b"=") || self.tries_left == 0 {
                break;
            }
            let line = first_line + 1 + lines_read;
            let last = words[words.len() - 1];

            // A body may end on a full line, with the next one right behind it.
            if (lines_read == 0 || has_usual_start(last))
                && let Some(body) = self.guess(text.clone(), lines_read)
            {
                return (Ok(body), next);
            }

            if last.len() != width {
                for (index, ending) in words.iter().enumerate().rev().take(MAX_ENDINGS) {
                    if let Some(body) = self.guess([&text, *ending].concat(), lines_read) {
                        let word = index + 1;
                        return (Ok(body), Position { line, word });
                    }
                }
                break;
            }

            text.extend_from_slice(last);
            let word = words.len();
            next = Position { line, word };
        }

        let result = (self.decode)(&packed(text));
        if result.is_err() {
            self.spend((next.line - first_line) / 8);
        }
        (result, next)
    }

    fn guess(&mut self, text: Vec<u8>, lines: usize) -> Option<Payload> {
        let body = (self.decode)(&packed(text)).ok();
        if body.is_none() {
            self.spend(lines / 1000);
        }
        body
    }

    fn spend(&mut self, tries: usize) {
        self.tries_left = self.tries_left.saturating_sub(tries);
    }
}
