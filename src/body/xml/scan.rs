//! A vectorised scanner that can only say "certainly well-formed".
//!
//! It knows the plain XML that nearly all messages are: ASCII names, declared prefixes, the
//! predefined and numeric references, CDATA and comments. On anything else, right or wrong, it
//! gives up by returning `None`, and the conforming parser decides.
//!
//! Each stretch of input is read twice. The first pass lists the bytes that need a look, its marks.
//! The second walks that list, so its branches follow the order of the tags alone, which repeats in
//! a rowset and is predicted well.

use memchr::memmem;

use super::costly::MAX_NAMESPACE_BYTES;
use super::prefixes::{Name, Prefixes};
use super::simd::{Baseline, Block, Simd, WIDTH};

/// Small enough to be in the first-level cache for the second pass.
const STRETCH_BYTES: usize = 2048;
/// Past these two, the scanner gives up.
const MAX_DEPTH: usize = 64;
const MAX_ATTRIBUTES: usize = 16;

pub(super) fn certainly_well_formed(text: &str, max_depth: u32) -> bool {
    #[cfg(target_arch = "x86_64")]
    if let Some(simd) = super::simd::Avx2::detect() {
        return simd.run(
            #[inline(always)]
            || scan(simd, text, max_depth).is_some(),
        );
    }
    scan(Baseline, text, max_depth).is_some()
}

/// One function, so that the state of its loop stays in registers.
#[inline(always)]
pub(super) fn scan<S: Simd>(simd: S, text: &str, max_depth: u32) -> Option<()> {
    u32::try_from(text.len()).ok()?;
    let bytes = text.as_bytes();

    let mut tail = [b' '; 2 * WIDTH];
    let last = bytes.len().min(WIDTH);
    tail[WIDTH - last..WIDTH].copy_from_slice(&bytes[bytes.len() - last..]);
    let input = Input {
        simd,
        bytes,
        tail: &tail,
    };

    let max_depth = MAX_DEPTH.min(max_depth as usize);
    let root = after_comments(bytes, after_declaration(bytes)?)?;
    if bytes.get(root) != Some(&b'<') || !starts_name(*bytes.get(root + 1)?) {
        return None;
    }

    let mut open = [Name::default(); MAX_DEPTH];
    let mut depth = 0;
    let mut prefixes = Prefixes::default();
    let mut has_root_ended = false;
    // Before this, a `<` is an error.
    let mut tag_end = root;
    // Before this, in CDATA or a comment, it is only text.
    let mut quiet_end = root;

    let mut marks = [0; STRETCH_BYTES + 2 * WIDTH];
    for stretch in (0..bytes.len()).step_by(STRETCH_BYTES) {
        let count = input.list_marks(stretch, &mut marks)?;
        for mark in &marks[..count] {
            let at = stretch + usize::from(*mark);
            let block = input.block(at + 1);
            if bytes[at] != b'<' {
                check_mark(bytes, at, at < quiet_end)?;
                continue;
            }
            if at < tag_end {
                require(at < quiet_end)?;
                continue;
            }

            if block[0] == b'/' {
                depth = usize::checked_sub(depth, 1)?;
                tag_end = input.end_tag(at, block, open[depth % MAX_DEPTH])?;
            } else if block[0] == b'!' {
                quiet_end = after_cdata_or_comment(bytes, at)?;
                tag_end = quiet_end;
            } else {
                let length = input.name_length(at + 1, block)?;
                require(depth < max_depth)?;
                open[depth % MAX_DEPTH] = Name {
                    start: at as u32 + 1,
                    length: length as u32,
                };

                let mut name_end = at + 1 + length;
                if *bytes.get(name_end)? == b'>' {
                    tag_end = name_end + 1;
                    depth += 1;
                    continue;
                }

                let prefix = (bytes[name_end] == b':').then(|| &bytes[at + 1..name_end]);
                if prefix.is_some() {
                    name_end += 1 + input.name_length(name_end + 1, input.block(name_end + 1))?;
                    open[depth % MAX_DEPTH].length = (name_end - at - 1) as u32;
                }

                let path = &open[..depth % MAX_DEPTH + 1];
                let (end, is_empty) = input.rest_of_start_tag(name_end, &mut prefixes, path)?;
                if let Some(prefix) = prefix {
                    prefixes.require(prefix, path)?;
                }
                tag_end = end;
                depth += usize::from(!is_empty);
            }

            if depth == 0 {
                // Only white space may follow, so no mark but the root tag's own is still to come.
                require(bytes[tag_end..].iter().all(|byte| is_space(*byte)))?;
                has_root_ended = true;
                tag_end = usize::MAX;
            }
        }
    }
    require(has_root_ended)
}

/// Gives up unless `condition` holds.
#[inline(always)]
fn require(condition: bool) -> Option<()> {
    condition.then_some(())
}

/// The text, readable a block at a time from any offset.
#[derive(Clone, Copy)]
struct Input<'a, S> {
    simd: S,
    bytes: &'a [u8],
    /// The last block of `bytes`, and then a block of spaces.
    tail: &'a [u8; 2 * WIDTH],
}

impl<'a, S: Simd> Input<'a, S> {
    /// The bytes from `at`, padded past the end with spaces.
    #[inline(always)]
    fn block(self, at: usize) -> &'a Block {
        #[cold]
        fn padded(tail: &[u8; 2 * WIDTH], left: usize) -> &Block {
            tail[WIDTH - left..]
                .first_chunk()
                .expect("less than a block is left")
        }

        let whole_block = self.bytes.get(at..at + WIDTH);
        match whole_block.and_then(|block| block.first_chunk()) {
            Some(block) => block,
            None => padded(self.tail, self.bytes.len().saturating_sub(at)),
        }
    }

    /// Lists the offsets of a stretch's marks, and gives up on a control character.
    #[inline(always)]
    fn list_marks(
        self,
        stretch: usize,
        marks: &mut [u16; STRETCH_BYTES + 2 * WIDTH],
    ) -> Option<usize> {
        let mut count = 0;
        let mut controls = 0;
        for offset in (0..STRETCH_BYTES.min(self.bytes.len() - stretch)).step_by(2 * WIDTH) {
            let low = self.block(stretch + offset);
            let high = self.block(stretch + offset + WIDTH);
            controls |= self.simd.controls(low) | self.simd.controls(high);

            let mut mask =
                u64::from(self.simd.marks(low)) | u64::from(self.simd.marks(high)) << WIDTH;
            let found = mask.count_ones() as usize;

            // Writing eight at a time, needed or not, costs less than a branch on their number.
            for batch in marks[count..count + 2 * WIDTH].as_chunks_mut::<8>().0 {
                for slot in batch {
                    *slot = offset as u16 + mask.trailing_zeros() as u16;
                    mask &= mask.wrapping_sub(1);
                }
                if mask == 0 {
                    break;
                }
            }
            count += found;
        }
        (controls == 0).then_some(count)
    }

    /// The length of the name at `at`, whose first bytes are `block`.
    #[inline(always)]
    fn name_length(self, at: usize, block: &Block) -> Option<usize> {
        require(starts_name(block[0]))?;
        let length = self.simd.name_bytes(block).trailing_ones() as usize;
        if length < WIDTH {
            return Some(length);
        }

        let next_block = self.block(at + WIDTH);
        let more = self.simd.name_bytes(next_block).trailing_ones() as usize;
        (more < WIDTH).then_some(WIDTH + more)
    }

    /// Checks that the tag at `at` closes `name`, and returns its end. `block` starts at its slash.
    #[inline(always)]
    fn end_tag(self, at: usize, block: &Block, name: Name) -> Option<usize> {
        let start = name.start as usize;
        let length = name.length as usize;
        let end = at + 2 + length;

        // The slash lines up with the start tag's `<`, so bit 0 says nothing.
        let same = (self.simd.equal(block, self.block(start - 1)) | 1).trailing_ones() as usize;
        let matches =
            same > length || self.bytes.get(at + 2..end)? == &self.bytes[start..start + length];
        (matches && *self.bytes.get(end)? == b'>').then_some(end + 1)
    }

    /// Reads attributes from `at`. Returns the tag's end, and whether it was an empty-element tag.
    #[inline(always)]
    fn rest_of_start_tag(
        self,
        mut at: usize,
        prefixes: &mut Prefixes<'a>,
        open: &[Name],
    ) -> Option<(usize, bool)> {
        let bytes = self.bytes;
        // Nearly every tag has no attribute, or one with no prefix.
        if *bytes.get(at)? != b' ' {
            if let Some(end) = end_of_tag(bytes, at) {
                return Some(end);
            }
        } else if starts_name(*bytes.get(at + 1)?) {
            let (prefix, _, end) = self.attribute(at + 1)?;
            if let Some(end) = end_of_tag(bytes, end).filter(|_| prefix.is_empty()) {
                return Some(end);
            }
        }

        // Each attribute's prefix and local name.
        let mut seen: [(&[u8], &[u8]); MAX_ATTRIBUTES] = Default::default();
        for count in 0..MAX_ATTRIBUTES {
            let next = after_space(bytes, at);
            if let Some(end) = end_of_tag(bytes, next) {
                for (prefix, _) in &seen[..count] {
                    if !matches!(*prefix, b"" | b"xmlns") {
                        prefixes.require(prefix, open)?;
                    }
                }
                return Some(end);
            }

            require(next > at)?;
            let (prefix, local, end) = self.attribute(next)?;

            // Two prefixes may stand for one namespace.
            let may_repeat = |(other_prefix, other_local): &(&[u8], &[u8])| {
                *other_local == local && other_prefix.is_empty() == prefix.is_empty()
            };
            require(!seen[..count].iter().any(may_repeat))?;

            if prefix == b"xmlns" {
                prefixes.declare(local, open)?;
            }
            seen[count] = (prefix, local);
            at = end;
        }
        None
    }

    /// Reads `prefix:name="value"` at `at`, and returns the prefix, the name and the value's end.
    /// Marks in the value are checked when the walk reaches them.
    #[inline(always)]
    fn attribute(self, at: usize) -> Option<(&'a [u8], &'a [u8], usize)> {
        let mut start = at;
        let mut name_end = at + self.name_length(at, self.block(at))?;
        let is_declaration = &self.bytes[at..name_end] == b"xmlns";

        let mut prefix: &[u8] = &[];
        if *self.bytes.get(name_end)? == b':' {
            prefix = &self.bytes[at..name_end];
            start = name_end + 1;
            name_end = start + self.name_length(start, self.block(start))?;
        }

        let value = name_end + 2;
        let [b'=', quote @ (b'"' | b'\'')] = *self.bytes.get(name_end..value)? else {
            return None;
        };
        let end = match self.simd.equal(self.block(value), &[quote; WIDTH]) {
            0 => value + memchr::memchr(quote, &self.bytes[value..])?,
            found => value + found.trailing_zeros() as usize,
        };

        if is_declaration {
            let namespace = &self.bytes[value..end];
            require(is_plain_namespace(namespace, prefix.is_empty()))?;
        }
        Some((prefix, &self.bytes[start..name_end], end + 1))
    }
}

/// If a start tag ends at `at`: its end, and whether it was an empty-element tag.
#[inline(always)]
fn end_of_tag(bytes: &[u8], at: usize) -> Option<(usize, bool)> {
    match *bytes.get(at)? {
        b'>' => Some((at + 1, false)),
        b'/' => (*bytes.get(at + 1)? == b'>').then_some((at + 2, true)),
        _ => None,
    }
}

/// Two of the W3C's own namespaces are reserved, and a reference could spell them.
fn is_plain_namespace(namespace: &[u8], is_default: bool) -> bool {
    let is_reserved = matches!(
        namespace,
        b"http://www.w3.org/XML/1998/namespace" | b"http://www.w3.org/2000/xmlns/"
    );
    !is_reserved
        && !namespace.contains(&b'&')
        && namespace.len() <= MAX_NAMESPACE_BYTES
        && (is_default || !namespace.is_empty())
}

#[inline(always)]
fn starts_name(byte: u8) -> bool {
    // A table takes one branch, where comparisons take two.
    static STARTS: [bool; 256] = {
        let mut table = [false; 256];
        let mut byte = 0_u8;
        while byte < 128 {
            table[byte as usize] = byte.is_ascii_alphabetic() || byte == b'_';
            byte += 1;
        }
        table
    };
    STARTS[usize::from(byte)]
}

#[inline(always)]
fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\r' | b'\n')
}

#[inline(always)]
fn after_space(bytes: &[u8], at: usize) -> usize {
    at + bytes[at..]
        .iter()
        .take_while(|byte| is_space(**byte))
        .count()
}

/// Checks a mark other than `<`.
fn check_mark(bytes: &[u8], at: usize, quiet: bool) -> Option<()> {
    let fine = match bytes[at..] {
        [0xEF, 0xBF, 0xBE | 0xBF, ..] => false,
        [b']', b']', b'>', ..] => quiet,
        [b'&', ref rest @ ..] => quiet || is_reference(rest),
        _ => true,
    };
    require(fine)
}

/// `rest` follows an `&`.
fn is_reference(rest: &[u8]) -> bool {
    let Some(length) = rest.iter().take(10).position(|byte| *byte == b';') else {
        return false;
    };

    let number = |digits: &[u8], radix| {
        digits.iter().try_fold(0_u32, |sum, digit| {
            Some(sum * radix + char::from(*digit).to_digit(radix)?)
        })
    };
    let code = match &rest[..length] {
        b"amp" | b"lt" | b"gt" | b"quot" | b"apos" => return true,
        [b'#', b'x', digits @ ..] => number(digits, 16),
        [b'#', digits @ ..] => number(digits, 10),
        _ => None,
    };
    matches!(
        code,
        Some(0x9 | 0xA | 0xD | 0x20..=0xD7FF | 0xE000..=0xFFFD | 0x1_0000..=0x10_FFFF)
    )
}

fn after_cdata_or_comment(bytes: &[u8], at: usize) -> Option<usize> {
    if let Some(content) = bytes[at..].strip_prefix(b"<![CDATA[") {
        let close =
            memchr::memchr_iter(b']', content).find(|at| content[*at..].starts_with(b"]]>"))?;
        return Some(bytes.len() - content.len() + close + 3);
    }

    let content = bytes[at..].strip_prefix(b"<!--")?;
    let dashes = memmem::find(content, b"--")?;
    (content.get(dashes + 2) == Some(&b'>')).then_some(bytes.len() - content.len() + dashes + 3)
}

fn after_comments(bytes: &[u8], at: usize) -> Option<usize> {
    let mut at = after_space(bytes, at);
    while bytes[at..].starts_with(b"<!--") {
        at = after_space(bytes, after_cdata_or_comment(bytes, at)?);
    }
    Some(at)
}

/// Knows the declarations that serialisers write.
fn after_declaration(bytes: &[u8]) -> Option<usize> {
    fn after_any<'a>(rest: &'a [u8], choices: &[&str]) -> Option<&'a [u8]> {
        choices
            .iter()
            .find_map(|choice| rest.strip_prefix(choice.as_bytes()))
    }

    let Some(rest) = after_any(bytes, &["<?xml version=\"1.0\"", "<?xml version='1.0'"]) else {
        return Some(0);
    };

    let encodings = [
        " encoding=\"UTF-8\"",
        " encoding=\"utf-8\"",
        " encoding='UTF-8'",
        " encoding='utf-8'",
        "",
    ];
    let rest = after_any(rest, &encodings)?;
    let rest = after_any(rest, &[" standalone=\"yes\"", " standalone=\"no\"", ""])?;
    after_any(rest, &["?>", " ?>"]).map(|rest| bytes.len() - rest.len())
}
