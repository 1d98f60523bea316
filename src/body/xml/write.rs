use std::borrow::Cow;
use std::collections::HashSet;

use quick_xml::Reader;
use quick_xml::events::Event;

/// Text made safe for element content and attribute values.
pub fn escape(text: &str) -> Cow<'_, str> {
    quick_xml::escape::escape(without_forbidden(text))
}

/// Text as CDATA, split wherever it would end the section.
pub fn cdata(text: &str) -> String {
    [
        "<![CDATA[",
        &without_forbidden(text).replace("]]>", "]]]]><![CDATA[>"),
        "]]>",
    ]
    .concat()
}

/// The form in which PeopleSoft takes text that is not XML.
pub fn wrap_non_xml(text: &str) -> String {
    format!(
        "<?xml version=\"1.0\"?><data PsNonXml=\"Yes\">{}</data>",
        cdata(text)
    )
}

/// A document as it must stand inside another.
pub fn without_declaration(document: &str) -> &str {
    let document = document.trim();
    let declaration = document
        .strip_prefix("<?xml")
        .filter(|rest| rest.starts_with(char::is_whitespace));
    declaration
        .and_then(|rest| rest.split_once("?>"))
        .map_or(document, |(_, rest)| rest.trim_start())
}

/// XML 1.0 cannot hold these in any spelling.
fn without_forbidden(text: &str) -> Cow<'_, str> {
    let forbidden = |c| matches!(c, '\0'..='\u{8}' | '\u{B}' | '\u{C}' | '\u{E}'..='\u{1F}' | '\u{FFFE}' | '\u{FFFF}');
    if text.contains(forbidden) {
        text.replace(forbidden, "").into()
    } else {
        text.into()
    }
}

/// An element cut out of a document, with the `inherited` prefixes that it mentions declared on it. "" is the default one.
pub fn with_namespaces<'a>(
    element: &str,
    inherited: impl IntoIterator<Item = (&'a str, &'a str)>,
) -> String {
    let Ok(Event::Start(tag) | Event::Empty(tag)) = Reader::from_str(element).read_event() else {
        return element.into();
    };
    let inherited: Vec<_> = inherited.into_iter().collect();
    let (start, rest) = element.split_at(1 + tag.name().into_inner().len());
    let mut unmentioned: HashSet<_> = inherited
        .iter()
        .map(|(prefix, _)| *prefix)
        .filter(|prefix| !prefix.is_empty())
        .collect();
    for before_colon in element.split(':') {
        unmentioned.remove(
            before_colon
                .rsplit(|c: char| c.is_ascii() && !c.is_ascii_alphanumeric() && !"_-.".contains(c))
                .next()
                .unwrap_or_default(),
        );
    }
    let mut whole = start.to_owned();
    for (prefix, namespace) in inherited {
        let key = if prefix.is_empty() {
            "xmlns".into()
        } else {
            format!("xmlns:{prefix}")
        };
        let is_mentioned = !unmentioned.contains(prefix);
        if is_mentioned && !matches!(tag.try_get_attribute(&key), Ok(Some(_))) {
            whole += &format!(" {key}=\"{}\"", escape(namespace));
        }
    }
    whole + rest
}
