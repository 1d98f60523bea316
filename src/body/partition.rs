//! The values of a queue's partition fields, read from XML, from JSON, or from JSON in PsNonXml.

use std::borrow::Cow;
use std::ops::ControlFlow;

use memchr::memmem;

use super::{json, xml};

/// A PsNonXml wrapper shows itself within this many bytes.
const WRAPPER_START_BYTES: usize = 512;

/// For each field, the value that decides the message's lane, or "" if it has none.
pub fn first_values(text: &str, fields: &[String]) -> Vec<String> {
    let text = unwrapped(text);
    if text.trim_start().starts_with('{') {
        json::field_values(&text, fields)
    } else {
        xml::first_values(&text, fields)
    }
}

/// Whether some field has more than one value, at any depth. Empty values do not count.
pub fn has_several_keys(text: &str, fields: &[String]) -> bool {
    if fields.is_empty() {
        return false;
    }

    let mut first_values = vec![String::new(); fields.len()];
    let mut differs = false;
    let compare = |field: usize, value: &str| {
        let first = &mut first_values[field];
        if first.is_empty() {
            value.clone_into(first);
        } else if !value.is_empty() && value != first {
            differs = true;
            return ControlFlow::Break(());
        }
        ControlFlow::Continue(())
    };

    let text = unwrapped(text);
    if text.trim_start().starts_with(['{', '[']) {
        if fields.iter().any(|field| occurs_twice(&text, field)) {
            json::each_value(&text, fields, compare);
        }
    } else if fields.iter().any(|field| is_spelt_two_ways(&text, field)) {
        xml::each_value(&text, fields, compare);
    }
    differs
}

pub(super) fn unwrapped(text: &str) -> Cow<'_, str> {
    let start = &text[..text.floor_char_boundary(WRAPPER_START_BYTES)];
    if start.to_ascii_lowercase().contains("psnonxml")
        && let Some(inside) = xml::non_xml_text(text)
    {
        return inside.into();
    }
    text.into()
}

fn occurs_twice(text: &str, field: &str) -> bool {
    memmem::find_iter(text.as_bytes(), field).nth(1).is_some()
}

/// Whether the source of the elements called `field` differs. This search is many times faster
/// than reading XML. It may say yes wrongly, as for a comment, so a reader has the last word.
fn is_spelt_two_ways(text: &str, field: &str) -> bool {
    let name = memmem::Finder::new(field);
    let end_tag = memmem::Finder::new("</");

    let mut first = None;
    let mut rest = text.as_bytes();
    while let Some(at) = name.find(rest) {
        let Some(tag_length) = memchr::memchr(b'>', &rest[at..]) else {
            break;
        };
        let (tag, after) = rest.split_at(at + tag_length + 1);
        rest = after;
        if tag[..at].ends_with(b"</") || tag.ends_with(b"/>") {
            continue;
        }

        let (content, after) = rest.split_at(end_tag.find(rest).unwrap_or(rest.len()));
        rest = after;
        if *first.get_or_insert(content) != content {
            return true;
        }
        // The match was in text or in another name, and the content may hide real ones.
        if name.find(content).is_some() {
            return true;
        }
    }
    false
}

#[cfg(test)]
mod tests {
    use super::*;

    fn has_several(text: &str) -> bool {
        has_several_keys(text, &["ID".into(), "UNIT".into()])
    }

    #[test]
    fn two_values_of_one_field_are_several_keys() {
        for text in [
            "<r><a><ID>1</ID></a><a><ID>1</ID></a><a><ID k='v'>2</ID></a></r>",
            "<r><ID>1</ID><UNIT>A</UNIT><ID>1</ID><p:UNIT xmlns:p='u'>B</p:UNIT></r>",
            "<VALID><ID>1</ID><VALID><ID>2</ID></VALID></VALID>",
            r#"{"rows": [{"ID": 1}, {"ID": 2}]}"#,
            r#"[{"ID": "a"}, {"x": {"ID": "b"}}]"#,
            r#"<data PsNonXml="Yes"><![CDATA[[{"ID": 1}, {"ID": 2}]]]></data>"#,
        ] {
            assert!(has_several(text), "{text}");
        }
    }

    #[test]
    fn one_value_is_one_key_however_it_is_repeated_or_spelt() {
        for text in [
            "<r><ID type='CHAR'/><ID>1</ID><UNIT>A</UNIT><b><ID>1</ID></b></r>",
            "<r><ID>A</ID><ID> &#65; </ID><ID><![CDATA[A]]></ID><ID></ID></r>",
            "<r><ID>1</ID><!-- <ID>2</ID> --><DEPTID>3</DEPTID></r>",
            r#"{"ID": 1, "rows": [{"ID": "1"}, {"ID": null}, {"note": "ID"}]}"#,
            "ID>1 ID>2",
        ] {
            assert!(!has_several(text), "{text}");
        }
    }
}
