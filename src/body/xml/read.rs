use std::borrow::Cow;

use quick_xml::Reader;
use quick_xml::events::Event;
use uppsala::{Attribute, PullEvent};

use super::{XmlError, parse};

/// An element at its end tag. Names are local names.
pub struct Element<'w, 'a> {
    /// From the root down to this element.
    pub path: &'w [&'w str],
    /// Its own text, with CDATA sections joined.
    pub text: Cow<'a, str>,
    attributes: Vec<Attribute<'a>>,
}

impl Element<'_, '_> {
    pub fn attribute(&self, name: &str) -> Option<&str> {
        let found = self
            .attributes
            .iter()
            .find(|attribute| attribute.name.local_name.eq_ignore_ascii_case(name));
        found.map(|attribute| attribute.value.as_ref())
    }
}

/// Calls `each` as every element ends, holding only the open ones in memory.
pub fn walk<'a>(
    text: &'a str,
    max_depth: u32,
    mut each: impl FnMut(Element<'_, 'a>),
) -> Result<(), XmlError> {
    let document = text.trim_ascii_start();
    let mut path: Vec<&str> = Vec::new();
    let mut open: Vec<(Cow<str>, Vec<Attribute>)> = Vec::new();
    parse(text, max_depth, |event| match event {
        PullEvent::StartElement {
            name,
            attributes,
            byte_start,
            ..
        } => {
            let start = byte_start + 1 + name.prefix.map_or(0, |prefix| prefix.len() + 1);
            path.push(
                document
                    .get(start..start + name.local_name.len())
                    .unwrap_or_default(),
            );
            open.push((Cow::default(), attributes));
        }
        PullEvent::Text { content, .. } | PullEvent::CData { content, .. } => {
            if let Some((text, _)) = open.last_mut() {
                *text += content;
            }
        }
        PullEvent::EndElement { .. } => {
            if let Some((text, attributes)) = open.pop() {
                each(Element {
                    path: &path,
                    text,
                    attributes,
                });
                path.pop();
            }
        }
        _ => {}
    })
}

/// The local name of the first element, if the text starts as XML. It checks nothing else.
pub fn root_name(text: &str) -> Option<String> {
    let mut reader = Reader::from_str(text.trim_ascii_start());
    loop {
        match reader.read_event().ok()? {
            Event::Start(tag) | Event::Empty(tag) => {
                return Some(tag.local_name().into_inner().to_owned());
            }
            Event::Text(text) if !text.trim().is_empty() => return None,
            Event::Eof => return None,
            _ => {}
        }
    }
}

/// For each name, the text of the first element of that name that has any. A rowset's FieldTypes have none.
/// It reads only as far as it must, and a text that is not XML has no values.
pub fn first_values(text: &str, names: &[String]) -> Vec<String> {
    // The reader's offsets would not count a BOM.
    let text = text.trim_start_matches('\u{FEFF}');
    let mut values = vec![String::new(); names.len()];
    let mut reader = Reader::from_str(text);
    reader.config_mut().allow_dangling_amp = true;
    while values.iter().any(String::is_empty) {
        let tag = match reader.read_event() {
            Ok(Event::Start(tag)) => tag,
            Ok(Event::Eof) | Err(_) => break,
            Ok(_) => continue,
        };
        let wanted = names
            .iter()
            .position(|name| name == tag.local_name().into_inner());
        if let Some(value) = wanted
            .map(|index| &mut values[index])
            .filter(|value| value.is_empty())
        {
            let Ok(content) = reader.read_to_end(tag.name()) else {
                break;
            };
            let element = format!(
                "<v>{}</v>",
                &text[content.start as usize..content.end as usize]
            );
            let _ = walk(&element, 1, |element| element.text.trim().clone_into(value));
        }
    }
    values
}

/// The text inside `<data PsNonXml="Yes">`, as the root or its child.
pub fn non_xml_text(text: &str) -> Option<String> {
    let mut found = None;
    walk(text, 2, |element| {
        let marked = element
            .attribute("PsNonXml")
            .is_some_and(|value| value.eq_ignore_ascii_case("yes"));
        if marked && element.path.last() == Some(&"data") {
            found = Some(element.text.into_owned());
        }
    })
    .ok()?;
    found
}
