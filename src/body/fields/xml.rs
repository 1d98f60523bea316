//! The texts and attributes of XML or HTML.

use std::borrow::Cow;
use std::ops::Range;

use super::{Edits, Walk};
use crate::body::xml::{escape, escape_attribute};

const CDATA: (&str, &str) = ("<![CDATA[", "]]>");

pub(super) fn is_xml(text: &str) -> bool {
    let starts_tag = |c: char| c.is_alphabetic() || matches!(c, '?' | '!' | '_');
    text.strip_prefix('<')
        .is_some_and(|rest| rest.starts_with(starts_tag) && rest.contains('>'))
}

pub(super) fn rewrite(text: &str, walk: &mut Walk) -> Option<String> {
    let outer_depth = walk.path.depth();
    let mut edits = Edits::new(text);

    let mut at = 0;
    while at < text.len() {
        let end = end_of_content(text, at);
        let is_blank = text[at..end].trim().is_empty();
        if !is_blank {
            edits.replace(at..end, content(&text[at..end], walk));
        }
        at = end_of_markup(text, end);

        let markup = &text[end..at];
        if markup.starts_with("</") {
            let depth = walk.path.depth().saturating_sub(1);
            walk.path.truncate(depth.max(outer_depth));
        } else if markup.starts_with("<!--") && markup.len() > 6 && markup.ends_with("-->") {
            let inside = end + 4..at - 3;
            edits.replace(inside.clone(), walk.value(&text[inside]));
        } else if !markup.is_empty() && !markup[1..].starts_with(['?', '!']) {
            attributes(text, end..at, walk, &mut edits);
            if !markup.ends_with("/>") {
                walk.enter(local(name_of(&markup[1..])));
                // An empty element is a field too.
                let rest = text[at..].trim_start();
                if rest.starts_with("</") {
                    edits.replace(at..at, walk.field("").map(|new| escape(&new).into()));
                }
            }
        }
    }

    walk.path.truncate(outer_depth);
    edits.changed()
}

/// Text and CDATA sections that stand side by side are one value.
fn end_of_content(text: &str, mut at: usize) -> usize {
    loop {
        at = text[at..].find('<').map_or(text.len(), |found| at + found);
        if !text[at..].starts_with(CDATA.0) {
            return at;
        }
        at = after(text, at, CDATA.1);
    }
}

fn end_of_markup(text: &str, start: usize) -> usize {
    if text[start..].starts_with("<!--") {
        return after(text, start, "-->");
    }

    let mut quote = None;
    for (offset, c) in text[start..].char_indices() {
        match (quote, c) {
            (None, '>') => return start + offset + 1,
            (None, '"' | '\'') if text[..start + offset].trim_end().ends_with('=') => {
                quote = Some(c);
            }
            (Some(open), _) if open == c => quote = None,
            _ => {}
        }
    }
    text.len()
}

fn after(text: &str, from: usize, ending: &str) -> usize {
    let found = text[from..].find(ending);
    found.map_or(text.len(), |offset| from + offset + ending.len())
}

fn content(written: &str, walk: &mut Walk) -> Option<String> {
    let mut value = String::new();
    let mut rest = written;
    while let Some((before, inside)) = rest.split_once(CDATA.0) {
        let (section, after) = inside.split_once(CDATA.1).unwrap_or((inside, ""));
        value.extend([&unescape(before), section]);
        rest = after;
    }
    value += &unescape(rest);

    let changed = walk.value(&value)?;
    if written.contains(CDATA.0) && !changed.is_empty() {
        Some(crate::body::xml::cdata(&changed))
    } else {
        Some(escape(&changed).into())
    }
}

/// An attribute does not go by its element's name: a rowset's `<EMPLID type="CHAR"/>` is no id.
fn attributes(text: &str, tag: Range<usize>, walk: &mut Walk, edits: &mut Edits) {
    let elements = std::mem::take(&mut walk.path);

    let mut at = tag.start;
    while let Some((before, after)) = text[at..tag.end].split_once('=') {
        let quoted = after.trim_start();
        at = tag.end - quoted.len();
        let Some(quote) = quoted.chars().next().filter(|c| matches!(c, '"' | '\'')) else {
            continue;
        };
        let Some((value, _)) = quoted[1..].split_once(quote) else {
            break;
        };

        let name = before.split_whitespace().last().unwrap_or_default();
        let range = at + 1..at + 1 + value.len();
        at = range.end + 1;
        if !name.starts_with("xmlns") {
            let changed = walk.value_named(local(name), &unescape(value));
            let escaped = changed.map(|new| escape_attribute(&new).replace('\'', "&apos;"));
            edits.replace(range, escaped);
        }
    }
    walk.path = elements;
}

fn name_of(tag: &str) -> &str {
    let mut parts = tag.split(|c: char| c.is_whitespace() || c == '>');
    parts.next().unwrap_or_default()
}

fn local(name: &str) -> &str {
    name.rsplit(':').next().unwrap_or(name)
}

fn unescape(text: &str) -> Cow<'_, str> {
    quick_xml::escape::unescape(text).unwrap_or(text.into())
}
