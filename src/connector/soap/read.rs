//! Taking an envelope apart.

use std::borrow::Cow;

use indexmap::IndexMap;
use uppsala::PullEvent;

use super::{Soap, SoapVersion, set_if_absent};
use crate::body::{DecodeLimits, Segment, xml};
use crate::connector::{Wire, bad_envelope, ib_request};
use crate::model::{Field, FieldSource, IbInfo, Refusal};

/// Reads the headers into `ib_info`, and returns the Body's content as a document of its own.
pub(super) fn read(
    soap: &mut Soap,
    ib_info: &mut IbInfo,
    wire: &Wire,
    limits: DecodeLimits,
) -> Result<Segment, Refusal> {
    let document = ib_request::envelope_text(&wire.body, wire.charset(), "The SOAP envelope")?;
    content_of(&document, soap, ib_info, limits.xml_depth).map(|content| Segment {
        from_envelope: true,
        ..Segment::plain(content)
    })
}

pub(super) fn content_of(
    document: &str,
    soap: &mut Soap,
    ib_info: &mut IbInfo,
    max_depth: u32,
) -> Result<String, Refusal> {
    let document = document.trim_ascii_start();
    let mut reader = EnvelopeReader {
        soap,
        ib_info,
        found: Found::default(),
    };
    xml::parse(document, max_depth, |event| reader.take(event))
        .map_err(|fault| fault.in_envelope("The SOAP envelope"))?;
    let Found {
        has_body,
        namespaces,
        children,
        range,
        text,
        ..
    } = reader.found;
    match children {
        _ if soap.is_foreign => Err(bad_envelope(format!(
            "The Envelope is in neither SOAP namespace. Use {}.",
            SoapVersion::V11.namespace()
        ))),
        _ if !has_body => Err(bad_envelope("The SOAP envelope has no Body. Add one.")),
        0 => Ok(text.trim().to_owned()),
        1 => Ok(xml::with_namespaces(
            &document[range],
            namespaces
                .iter()
                .map(|(prefix, namespace)| (prefix.as_ref(), namespace.as_ref())),
        )),
        _ => Err(bad_envelope(format!(
            "The SOAP Body holds {children} elements, and a message is one document. Put them under one root."
        ))),
    }
}

struct EnvelopeReader<'r, 'a> {
    soap: &'r mut Soap,
    ib_info: &'r mut IbInfo,
    found: Found<'a>,
}

#[derive(Default)]
struct Found<'a> {
    has_body: bool,
    in_body: bool,
    in_token: bool,
    /// Those that the Body's content inherits.
    namespaces: IndexMap<Cow<'a, str>, Cow<'a, str>>,
    children: usize,
    range: std::ops::Range<usize>,
    /// The text of the header element being read, or of the Body.
    text: String,
    depth: u32,
}

impl<'a> EnvelopeReader<'_, 'a> {
    fn take(&mut self, event: PullEvent<'a>) {
        let found = &mut self.found;
        match event {
            PullEvent::StartElement {
                name,
                namespace_declarations,
                byte_start,
                depth,
                ..
            } => {
                found.depth = depth + 1;
                let is_body = depth == 1 && name.local_name == "Body";
                if depth == 0 {
                    let version = SoapVersion::of(&name);
                    (self.soap.is_foreign, self.soap.version) =
                        (version.is_none(), version.unwrap_or_default());
                }
                if depth == 0 || is_body {
                    found.namespaces.extend(namespace_declarations);
                }
                if found.in_body && depth == 2 {
                    (found.children, found.range.start) = (found.children + 1, byte_start);
                } else if !found.has_body {
                    found.text.clear();
                    found.in_token |= name.local_name == "UsernameToken";
                }
                found.has_body |= is_body;
                found.in_body |= is_body;
            }
            PullEvent::Text { content, .. } | PullEvent::CData { content, .. }
                if !found.has_body || (found.in_body && found.depth == 2) =>
            {
                found.text += &content;
            }
            PullEvent::EndElement {
                name,
                byte_end,
                depth,
                ..
            } => {
                found.depth = depth;
                let is_addressing = name
                    .namespace_uri
                    .as_ref()
                    .is_some_and(|namespace| namespace.ends_with("/addressing"));
                match (&*name.local_name, depth) {
                    (_, 1) => found.in_body = false,
                    (_, 2) if found.in_body => found.range.end = byte_end,
                    _ if found.has_body => {}
                    ("UsernameToken", _) => found.in_token = false,
                    ("Username", _) if found.in_token => {
                        self.ib_info
                            .replace(Field::User, &found.text, FieldSource::Token)
                    }
                    ("Password", _) if found.in_token => {
                        self.ib_info
                            .replace(Field::UserPassword, &found.text, FieldSource::Token)
                    }
                    ("Action", 2) if is_addressing => {
                        set_if_absent(self.ib_info, found.text.trim())
                    }
                    ("MessageID", 2) if is_addressing => {
                        self.ib_info.set_if_absent(
                            Field::AddressingId,
                            &found.text,
                            FieldSource::Token,
                        );
                        self.soap.addressing = name.namespace_uri.map(Cow::into_owned);
                    }
                    _ => {}
                }
            }
            _ => {}
        }
    }
}
