//! Finds the bodies in whatever somebody pasted: BASE64, a MIME capture, or a gateway log.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::peoplesoft::segments_in_capture;
use crate::body::{self, Expect, Limits, Packing, Payload, Segment};
use crate::model::{Lease, Refusal};

/// The shortest zlib stream takes this many characters.
const SHORTEST: usize = 12;
/// After this many false starts the search gets hastier, so that its time grows with the input and not its square.
const MOST_RETRIES: usize = 200;

/// One result for each body, in order. `limits` bounds what all of them together unzip to.
pub fn bodies_in(input: &[u8], mut limits: Limits, lease: &mut Lease) -> Vec<Result<Payload, Refusal>> {
    let (text, ..) = encoding_rs::UTF_8.decode(input);
    let parts = segments_in_capture(text.as_bytes(), limits);
    let mut decode = |segment: &Segment| {
        let body = body::decode(segment, Expect::AnyText, limits, lease, |_| Ok(()))?;
        limits.decoded.left = limits.decoded.left.saturating_sub(body.size());
        Ok(body)
    };
    let mut found = Vec::new();
    let cleaned = without_markup(text.as_bytes());
    let lines: Vec<Vec<&[u8]>> =
        cleaned.split(|byte| b"\r\n".contains(byte)).map(words).filter(|words| !words.is_empty()).collect();
    let (mut line, mut word, mut retries) = (0, 0, MOST_RETRIES);
    while let Some(words) = lines.get(line) {
        let Some(start) = words.get(word) else {
            (line, word) = (line + 1, 0);
            continue;
        };
        word += 1;
        if start.len() < SHORTEST || !Segment::plain(start[..SHORTEST].to_vec()).starts_packed() {
            continue;
        }
        let run = Run::from(start, if word == words.len() { &lines[line + 1..] } else { &[] });
        // It may be one line, or end at any word of the line after its full ones, or before that line.
        let readings = [(0, None)]
            .into_iter()
            .chain(run.endings.iter().map(|ending| (run.full.len(), Some(*ending))))
            .chain([(run.full.len(), None)]);
        let mut refusals = Vec::new();
        let mut read = |(full, ending)| {
            let text =
                [start].into_iter().chain(&run.full[..full]).chain(&ending).copied().collect::<Vec<_>>().concat();
            decode(&packed(text)).map_err(|refusal| refusals.push(refusal)).ok().map(|body| (body, full, ending))
        };
        match readings.take(if retries > 0 { 12 } else { 2 }).find_map(&mut read) {
            Some((body, full, ending)) => {
                found.push(Ok(body));
                if full > 0 || ending.is_some() {
                    line += full + usize::from(ending.is_some());
                    word = ending
                        .and_then(|ending| lines[line].iter().position(|word| *word == ending))
                        .map_or(lines[line].len(), |at| at + 1);
                }
            }
            None => {
                retries = retries.saturating_sub(1);
                // An ordinary word can pass for a zlib header. These starts hardly can.
                if start.len() >= 40
                    && [b"eJ", b"eN", b"eA", b"eF", b"H4", b"UE"].iter().any(|usual| start.starts_with(*usual))
                {
                    found.extend(refusals.pop().map(Err));
                    (line, word) = if run.full.is_empty() { (line, word) } else { (line + run.full.len() + 1, 0) };
                } else if retries == 0 {
                    line += run.full.len();
                }
            }
        }
    }
    let plain = parts
        .iter()
        .filter(|part| part.packing == Packing::Undeclared && !part.starts_packed() && !part.bytes.is_empty());
    found.extend(plain.map(&mut decode));
    // Raw deflate has no signature, and odd line lengths make no runs. Either is one body.
    let is_all_base64 = text.bytes().all(|byte| is_base64(byte) || byte.is_ascii_whitespace());
    if found.is_empty() || (is_all_base64 && found.iter().any(Result::is_err)) {
        let whole = decode(&packed(text.as_bytes().to_vec()));
        if found.len() <= 1 || whole.is_ok() {
            return vec![whole];
        }
    }
    found
}

fn packed(base64: Vec<u8>) -> Segment {
    Segment { packing: Packing::Base64Deflate, ..Segment::plain(base64) }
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
        let code =
            |group, radix| u8::from_str_radix(std::str::from_utf8(found.get(group)?.as_bytes()).ok()?, radix).ok();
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
    static WORD: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?-u)[A-Za-z0-9+/]+={0,2}|={1,2}").expect("the pattern is valid"));
    WORD.find_iter(line).map(|word| word.as_bytes()).collect()
}

/// The lines that may continue a body: each ends in a word of one width, whatever stands before it.
struct Run<'a> {
    full: Vec<&'a [u8]>,
    /// The words of the line after those, the last first.
    endings: Vec<&'a [u8]>,
}

impl<'a> Run<'a> {
    fn from(start: &[u8], following: &[Vec<&'a [u8]>]) -> Self {
        let last_words = following.iter().filter_map(|words| words.last().copied());
        // Under a hard wrap, the first line is the shorter one.
        let width = last_words.clone().next().map_or(0, <[u8]>::len).max(start.len());
        let mut is_open = !start.ends_with(b"=");
        let full: Vec<_> = last_words
            .take_while(|word| word.len() == width && std::mem::replace(&mut is_open, !word.ends_with(b"=")))
            .collect();
        Self { endings: following.get(full.len()).into_iter().flatten().rev().take(10).copied().collect(), full }
    }
}
