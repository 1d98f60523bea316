//! Putting text and documents inside XML.

use std::borrow::Cow;
use std::collections::HashSet;
use std::fmt::Write;

use quick_xml::Reader;
use quick_xml::events::Event;

/// Text made safe for element content and attribute values.
pub fn escape(text: &str) -> Cow<'_, str> {
    quick_xml::escape::escape(without_forbidden(text))
}

/// As [`escape`], for an attribute whose tabs and line ends must not be read back as spaces.
pub fn escape_attribute(text: &str) -> String {
    escape(text)
        .replace('\t', "&#9;")
        .replace('\n', "&#10;")
        .replace('\r', "&#13;")
}

/// Text as CDATA, split wherever it would end the section.
pub fn cdata(text: &str) -> String {
    let inside = without_forbidden(text).replace("]]>", "]]]]><![CDATA[>");
    ["<![CDATA[", &inside, "]]>"].concat()
}

/// `name`, made fit to be that of an element or an attribute.
pub fn safe_name(name: &str) -> String {
    let name = name.replace(|c: char| !c.is_alphanumeric() && !"_-.".contains(c), "_");
    if name.starts_with(char::is_alphabetic) {
        name
    } else {
        format!("_{name}")
    }
}

/// The form in which PeopleSoft takes text that is not XML.
pub fn wrap_non_xml(text: &str) -> String {
    let data = cdata(text);
    format!("<?xml version=\"1.0\"?><data PsNonXml=\"Yes\">{data}</data>")
}

/// A document as it must stand inside another.
pub fn without_declaration(document: &str) -> &str {
    let document = document.trim();
    if let Some(declaration) = document.strip_prefix("<?xml")
        && declaration.starts_with(char::is_whitespace)
        && let Some((_, rest)) = declaration.split_once("?>")
    {
        return rest.trim_start();
    }
    document
}

/// An element cut out of a document, with the `inherited` prefixes that it mentions declared on it.
/// Each is given with its namespace, and "" is the default one.
pub fn with_namespaces<'a>(
    element: &str,
    inherited: impl IntoIterator<Item = (&'a str, &'a str)>,
) -> String {
    let Ok(Event::Start(tag) | Event::Empty(tag)) = Reader::from_str(element).read_event() else {
        return element.into();
    };
    let inherited: Vec<_> = inherited.into_iter().collect();
    let unmentioned = unmentioned(element, inherited.iter().map(|(prefix, _)| *prefix));

    let (tag_start, rest) = element.split_at("<".len() + tag.name().into_inner().len());
    let mut whole = tag_start.to_owned();
    for (prefix, namespace) in inherited {
        let key = match prefix {
            "" => "xmlns".into(),
            _ => format!("xmlns:{prefix}"),
        };
        let is_redeclared = matches!(tag.try_get_attribute(&key), Ok(Some(_)));
        if !is_redeclared && !unmentioned.contains(prefix) {
            let _ = write!(whole, " {key}=\"{}\"", escape(namespace));
        }
    }
    whole + rest
}

/// Those of `prefixes` that stand before no colon. A value such as `xsi:type`'s can use one too.
fn unmentioned<'a>(element: &str, prefixes: impl Iterator<Item = &'a str>) -> HashSet<&'a str> {
    let ends_name = |c: char| c.is_ascii() && !c.is_ascii_alphanumeric() && !"_-.".contains(c);

    let mut unmentioned: HashSet<_> = prefixes.filter(|prefix| !prefix.is_empty()).collect();
    for before_colon in element.split(':') {
        unmentioned.remove(before_colon.rsplit(ends_name).next().unwrap_or_default());
    }
    unmentioned
}

/// XML 1.0 cannot hold these in any spelling.
pub fn is_forbidden(c: char) -> bool {
    (c < ' ' && !matches!(c, '\t' | '\n' | '\r')) || matches!(c, '\u{FFFE}' | '\u{FFFF}')
}

fn without_forbidden(text: &str) -> Cow<'_, str> {
    if text.contains(is_forbidden) {
        text.replace(is_forbidden, "").into()
    } else {
        text.into()
    }
}
