//! Reading XML without building a tree.

use std::borrow::Cow;
use std::ops::ControlFlow;

use quick_xml::Reader;
use quick_xml::events::Event as LenientEvent;
use uppsala::{Attribute, PullEvent, QName};

use super::{XmlError, parse};

/// A piece of a well-formed document. Depths count from 0 at the root, and offsets count from after
/// the white space before the document.
pub enum Event<'a> {
    Start {
        name: Name<'a>,
        /// The prefixes that this tag declares, each with its namespace. "" is the default one.
        declarations: Vec<(Cow<'a, str>, Cow<'a, str>)>,
        depth: u32,
        /// Of its `<`.
        offset: usize,
    },
    End {
        name: Name<'a>,
        depth: u32,
        /// Past its `>`.
        offset: usize,
    },
    /// Character data, or the inside of a CDATA section.
    Text(Cow<'a, str>),
}

/// An element's name.
pub struct Name<'a> {
    pub local: Cow<'a, str>,
    /// Empty if it has none.
    pub namespace: Cow<'a, str>,
}

/// An element at its end tag. Names are local names.
pub struct Element<'w, 'a> {
    /// From the root down to this element.
    pub path: &'w [&'w str],
    /// Its own text, with CDATA sections joined.
    pub text: Cow<'a, str>,
    attributes: Vec<Attribute<'a>>,
}

impl<'a> Name<'a> {
    fn of(name: QName<'a>) -> Self {
        Self {
            local: name.local_name,
            namespace: name.namespace_uri.unwrap_or_default(),
        }
    }
}

impl Element<'_, '_> {
    /// By its local name, in any letter case.
    pub fn attribute(&self, name: &str) -> Option<&str> {
        let is_it = |attribute: &&Attribute| attribute.name.local_name.eq_ignore_ascii_case(name);
        Some(&self.attributes.iter().find(is_it)?.value)
    }
}

/// Calls `each` for every tag and every piece of text, while it checks the document.
pub fn events<'a>(
    text: &'a str,
    max_depth: u32,
    mut each: impl FnMut(Event<'a>),
) -> Result<(), XmlError> {
    parse(text, max_depth, |event| match event {
        PullEvent::StartElement {
            name,
            namespace_declarations,
            byte_start,
            depth,
            ..
        } => each(Event::Start {
            name: Name::of(name),
            declarations: namespace_declarations,
            depth,
            offset: byte_start,
        }),
        PullEvent::EndElement {
            name,
            byte_end,
            depth,
            ..
        } => each(Event::End {
            name: Name::of(name),
            depth,
            offset: byte_end,
        }),
        PullEvent::Text { content, .. } | PullEvent::CData { content, .. } => {
            each(Event::Text(content));
        }
        _ => {}
    })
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
            // Taken from the document, the name outlives the event.
            let prefix_length = name.prefix.map_or(0, |prefix| prefix.len() + ":".len());
            let start = byte_start + "<".len() + prefix_length;
            let local_name = document.get(start..start + name.local_name.len());

            path.push(local_name.unwrap_or_default());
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

/// The name of the root, after checking the whole document.
pub fn checked_root(text: &str, max_depth: u32) -> Result<Option<Name<'_>>, XmlError> {
    let mut root = None;
    events(text, max_depth, |event| {
        if let Event::Start { name, depth: 0, .. } = event {
            root = Some(name);
        }
    })?;
    Ok(root)
}

/// The local name of the first element, if the text starts as XML. It checks nothing else.
pub fn root_name(text: &str) -> Option<String> {
    let mut reader = Reader::from_str(text.trim_ascii_start());
    loop {
        match reader.read_event().ok()? {
            LenientEvent::Start(tag) | LenientEvent::Empty(tag) => {
                return Some(tag.local_name().into_inner().to_owned());
            }
            LenientEvent::Text(text) if !text.trim().is_empty() => return None,
            LenientEvent::Eof => return None,
            _ => {}
        }
    }
}

/// For each name, the text of the first element of that name that has any. A rowset's FieldTypes
/// have none. It reads only as far as it must, and a text that is not XML has no values.
pub fn first_values(text: &str, names: &[String]) -> Vec<String> {
    let mut values = vec![String::new(); names.len()];
    if names.is_empty() {
        return values;
    }

    each_value(text, names, |index, value| {
        if values[index].is_empty() {
            values[index] = value.into();
        }
        if values.iter().any(String::is_empty) {
            ControlFlow::Continue(())
        } else {
            ControlFlow::Break(())
        }
    });
    values
}

/// Calls `each` with the index of the name and the trimmed text, for the elements of those names
/// that hold only text, as far as the text is XML.
pub fn each_value(
    text: &str,
    names: &[String],
    mut each: impl FnMut(usize, &str) -> ControlFlow<()>,
) {
    // The reader's offsets would not count a BOM.
    let text = text.trim_start_matches('\u{FEFF}');
    let mut reader = Reader::from_str(text);
    reader.config_mut().allow_dangling_amp = true;

    loop {
        let tag = match reader.read_event() {
            Ok(LenientEvent::Start(tag)) => tag,
            Ok(LenientEvent::Eof) | Err(_) => return,
            Ok(_) => continue,
        };
        let local_name = tag.local_name().into_inner();
        let Some(index) = names.iter().position(|name| name == local_name) else {
            continue;
        };
        let Ok(content) = reader.read_to_end(tag.name()) else {
            return;
        };

        let value = text_of(&text[content.start as usize..content.end as usize]);
        if each(index, &value).is_break() {
            return;
        }
    }
}

/// An element's content without its references and CDATA marks. Empty if it holds elements.
fn text_of(content: &str) -> String {
    let mut text = String::new();
    let _ = walk(&format!("<v>{content}</v>"), 1, |element| {
        element.text.trim().clone_into(&mut text);
    });
    text
}

/// The text inside `<data PsNonXml="Yes">`, as the root or its child.
pub fn non_xml_text(text: &str) -> Option<String> {
    let mut found = None;
    let walked = walk(text, 2, |element| {
        let mark = element.attribute("PsNonXml").unwrap_or_default();
        if mark.eq_ignore_ascii_case("yes") && element.path.last() == Some(&"data") {
            found = Some(element.text.into_owned());
        }
    });

    walked.ok().and(found)
}
