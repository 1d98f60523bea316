//! Taking an envelope apart.

use std::borrow::Cow;
use std::ops::Range;

use indexmap::IndexMap;

use super::{Root, Soap, SoapVersion, action};
use crate::body::xml::{self, Event, Name};
use crate::body::{DecodeLimits, Segment};
use crate::connector::{Wire, bad_envelope, envelope};
use crate::model::{Field, FieldSource, IbInfo, Refusal};

/// How refusals name it.
const ENVELOPE: &str = "The SOAP envelope";

/// The depths of the Envelope, of its Header and Body, and of what those hold.
const ROOT: u32 = 0;
const SECTION: u32 = 1;
const ENTRY: u32 = 2;

/// Reads the headers into `ib_info`, and returns the Body's content as a document of its own.
pub(super) fn read(
    soap: &mut Soap,
    ib_info: &mut IbInfo,
    wire: &Wire,
    limits: DecodeLimits,
) -> Result<Segment, Refusal> {
    let document = envelope::text_of(&wire.body, wire.charset(), ENVELOPE)?;
    let content = content_of(&document, soap, ib_info, limits.xml_depth)?;
    Ok(Segment {
        from_envelope: true,
        ..Segment::plain(content)
    })
}

/// As [`read`], for an envelope that is text already.
pub(super) fn content_of(
    document: &str,
    soap: &mut Soap,
    ib_info: &mut IbInfo,
    max_depth: u32,
) -> Result<String, Refusal> {
    let document = document.trim_ascii_start();
    let mut reader = EnvelopeReader::new(soap, ib_info);
    xml::events(document, max_depth, |event| reader.take(event))
        .map_err(|error| error.in_envelope(ENVELOPE))?;

    if reader.soap.root == Root::ForeignEnvelope {
        return Err(bad_envelope(format!(
            "The Envelope is in neither SOAP namespace. Use {}.",
            SoapVersion::V11.namespace()
        )));
    }
    if reader.place == Place::Header {
        return Err(bad_envelope("The SOAP envelope has no Body. Add one."));
    }

    match reader.body_elements {
        0 => Ok(reader.text.trim().to_owned()),
        1 => {
            let inherited = reader.namespaces.iter();
            let inherited = inherited.map(|(prefix, namespace)| (&**prefix, &**namespace));
            Ok(xml::with_namespaces(&document[reader.content], inherited))
        }
        count => Err(bad_envelope(format!(
            "The SOAP Body holds {count} elements, and a message is one document. \
             Put them under one root."
        ))),
    }
}

/// Takes an envelope's events in order.
struct EnvelopeReader<'r, 'a> {
    soap: &'r mut Soap,
    ib_info: &'r mut IbInfo,
    place: Place,
    is_in_token: bool,
    open_elements: u32,
    /// The text of the header element being read, or of the Body.
    text: String,
    /// Those that the Body's content inherits, by prefix.
    namespaces: IndexMap<Cow<'a, str>, Cow<'a, str>>,
    body_elements: usize,
    /// Where the Body's last element stands in the document.
    content: Range<usize>,
}

/// Where the reader is: before the Body, in it, or after it.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Place {
    Header,
    Body,
    Trailer,
}

impl<'r, 'a> EnvelopeReader<'r, 'a> {
    fn new(soap: &'r mut Soap, ib_info: &'r mut IbInfo) -> Self {
        Self {
            soap,
            ib_info,
            place: Place::Header,
            is_in_token: false,
            open_elements: 0,
            text: String::new(),
            namespaces: IndexMap::new(),
            body_elements: 0,
            content: 0..0,
        }
    }

    fn take(&mut self, event: Event<'a>) {
        match event {
            Event::Start {
                name,
                declarations,
                depth,
                offset,
            } => {
                self.open_elements = depth + 1;
                if depth == ROOT || (depth == SECTION && name.local == "Body") {
                    self.namespaces.extend(declarations);
                }
                self.start(&name, depth, offset);
            }
            Event::End {
                name,
                depth,
                offset,
            } => {
                self.open_elements = depth;
                match (self.place, depth) {
                    (Place::Body, SECTION) => self.place = Place::Trailer,
                    (Place::Body, ENTRY) => self.content.end = offset,
                    (Place::Header, ENTRY..) => self.end_header_element(name, depth),
                    _ => {}
                }
            }
            Event::Text(text) => {
                let is_the_bodys = self.place == Place::Body && self.open_elements == ENTRY;
                if is_the_bodys || self.place == Place::Header {
                    self.text += &text;
                }
            }
        }
    }

    fn start(&mut self, name: &Name, depth: u32, offset: usize) {
        if self.place == Place::Header {
            self.text.clear();
            self.is_in_token |= name.local == "UsernameToken";
        }

        match depth {
            ROOT => {
                let version = SoapVersion::of_namespace(&name.namespace);
                self.soap.version = version.unwrap_or_default();
                if version.is_none() {
                    self.soap.root = Root::ForeignEnvelope;
                }
            }
            SECTION if name.local == "Body" => self.place = Place::Body,
            ENTRY if self.place == Place::Body => {
                self.body_elements += 1;
                self.content.start = offset;
            }
            _ => {}
        }
    }

    fn end_header_element(&mut self, name: Name, depth: u32) {
        let is_addressing = depth == ENTRY && name.namespace.ends_with("/addressing");
        let ib_info = &mut *self.ib_info;
        let text = &self.text;

        match &*name.local {
            "UsernameToken" => self.is_in_token = false,
            "Username" if self.is_in_token => {
                ib_info.replace(Field::User, text, FieldSource::Token);
            }
            "Password" if self.is_in_token => {
                ib_info.replace(Field::UserPassword, text, FieldSource::Token);
            }
            "Action" if is_addressing => action::set_fields(ib_info, text.trim()),
            "MessageID" if is_addressing => {
                ib_info.set_if_absent(Field::AddressingId, text, FieldSource::Token);
                self.soap.addressing = Some(name.namespace.into_owned());
            }
            _ => {}
        }
    }
}
