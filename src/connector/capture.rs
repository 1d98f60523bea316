//! Finds the bodies in whatever somebody pasted: BASE64, a MIME capture, or a gateway log.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::peoplesoft::segments_in_capture;
use crate::body::{self, Expect, Limits, Packing, Payload, Segment};
use crate::model::{Lease, Refusal};

/// The shortest zlib stream takes this many characters.
const SHORTEST: usize = 12;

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
    for run in runs(&without_markup(text.as_bytes())) {
        let result = decode(&packed(run.lines.concat()));
        // The word that follows a body can look like its last line.
        let without_last = || Some(packed(run.lines.split_last()?.1.concat())).filter(|rest| !rest.bytes.is_empty());
        let result = result.or_else(|refusal| without_last().and_then(|rest| decode(&rest).ok()).ok_or(refusal));
        found.extend((result.is_ok() || run.is_surely_a_body).then_some(result));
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

/// A log's markup is not known. These are the ways in which HTML, XML and JSON break a line or hide a BASE64 character.
fn without_markup(text: &[u8]) -> Cow<'_, [u8]> {
    static MARKUP: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i-u)<br\s*/?>|&lt;br\s*/?&gt;|&nbsp;|\\[rn]|\\/|&#x([0-9a-f]{1,2});|&#([0-9]{1,3});")
            .expect("the pattern is valid")
    });
    MARKUP.replace_all(text, |found: &regex::bytes::Captures| {
        let code =
            |group, radix| u8::from_str_radix(std::str::from_utf8(found.get(group)?.as_bytes()).ok()?, radix).ok();
        [code(1, 16).or(code(2, 10)).unwrap_or(if &found[0] == b"\\/" { b'/' } else { b'\n' })]
    })
}

struct Run<'a> {
    lines: Vec<&'a [u8]>,
    /// If it does not decode, that is worth reporting. An ordinary word can pass for a zlib header.
    is_surely_a_body: bool,
}

/// Each stretch of BASE64 that starts as a compressed stream does: lines of one width, and then a shorter one.
fn runs(text: &[u8]) -> Vec<Run<'_>> {
    static WORD: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?-u)[A-Za-z0-9+/]+={0,2}").expect("the pattern is valid"));
    let mut runs: Vec<Run> = Vec::new();
    let mut open_until = None;
    for word in WORD.find_iter(text) {
        let line = word.as_bytes();
        let is_next_line =
            open_until.take().is_some_and(|end| text[end..word.start()].iter().all(u8::is_ascii_whitespace));
        // Far more telling than a header's checksum alone, which one line in a thousand passes.
        let has_usual_start = [b"eJ", b"eN", b"eA", b"eF", b"H4", b"UE"].iter().any(|start| line.starts_with(*start));
        let starts = line.len() >= SHORTEST && Segment::plain(line[..SHORTEST].to_vec()).starts_packed();
        let run = match runs.last_mut() {
            Some(run)
                if is_next_line
                    && line.len() <= run.lines[0].len()
                    && !(has_usual_start && starts && ends_a_stream(run)) =>
            {
                run
            }
            _ if starts => {
                runs.push_mut(Run { lines: Vec::new(), is_surely_a_body: has_usual_start && line.len() >= 40 })
            }
            _ => continue,
        };
        run.lines.push(line);
        open_until = (line.len() == run.lines[0].len() && !line.ends_with(b"=")).then_some(word.end());
    }
    runs
}

/// Tells two bodies on adjacent lines from one whose line happens to start as a body does.
fn ends_a_stream(run: &Run) -> bool {
    const WORTH_TRYING: usize = 4;
    let limits = Limits { decoded: body::zip::Limit::new(16 << 20, ""), ..Limits::GENEROUS };
    let mut lease = crate::model::Budget::unlimited().lease();
    run.lines.len() <= WORTH_TRYING
        && body::decode(&packed(run.lines.concat()), Expect::AnyText, limits, &mut lease, |_| Ok(())).is_ok()
}
