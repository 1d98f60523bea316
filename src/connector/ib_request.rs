//! The tree that the IBRequest wrapper and the IBInfo part share.

use std::borrow::Cow;
use std::fmt::Write;

use super::{BASE64_DEFLATE, Wire, envelope, is_base64_deflate};
use crate::body::{DecodeLimits, Packing, Segment, xml};
use crate::model::{Field, FieldSource, IbInfo, Refusal};

/// The parent of the elements that stand directly under the root.
const TOP: &str = "";

/// Where each field is written: its parent and its element. Reading takes other spellings too.
const PLACES: [(&str, &str, Field); 14] = [
    (TOP, "ExternalOperationName", Field::Operation),
    (TOP, "OperationType", Field::Mode),
    (TOP, "MessageVersion", Field::Version),
    (TOP, "TransactionID", Field::TransactionId),
    (TOP, "VisitedNodes", Field::VisitedNodes),
    ("From", "RequestingNode", Field::Node),
    ("From", "Password", Field::Password),
    ("From", "OrigUser", Field::OrigUser),
    ("From", "OrigNode", Field::OrigNode),
    ("From", "OrigProcess", Field::OrigProcess),
    ("From", "OrigTimeStamp", Field::OrigTimeStamp),
    ("From", "ExternalMessageID", Field::ExternalMessageId),
    ("To", "DestinationNode", Field::To),
    ("To", "SubQueue", Field::SubQueue),
];

/// The root under which the tree is written.
#[derive(Clone, Copy)]
pub(super) enum Root {
    /// The wrapper, on HttpListeningConnector.
    IbRequest,
    /// The first part of a MIME document.
    IbInfo,
}

/// One ContentSection.
#[derive(Default)]
pub(super) struct Section<'a> {
    pub id: String,
    pub packing: Packing,
    pub data: Cow<'a, str>,
}

/// Reads a body that is an IBRequest.
pub(super) fn read_wrapper(
    ib_info: &mut IbInfo,
    wire: &Wire,
    limits: DecodeLimits,
) -> Result<Vec<Segment>, Refusal> {
    let document = envelope::text_of(&wire.body, wire.charset(), "The IBRequest")?;
    let sections = read(ib_info, &document, "The IBRequest", limits)?;

    let segment =
        |section: &Section| envelope::embedded(&wire.body, &section.data, section.packing);
    Ok(sections.iter().map(segment).collect())
}

/// Fills `ib_info`, and returns the sections. `envelope` is how a refusal names the document.
pub(super) fn read<'a>(
    ib_info: &mut IbInfo,
    document: &'a str,
    envelope: &str,
    limits: DecodeLimits,
) -> Result<Vec<Section<'a>>, Refusal> {
    let mut reader = TreeReader {
        ib_info,
        limits,
        sections: Vec::new(),
        open_section: Section::default(),
        visited_nodes: Vec::new(),
    };

    // Reading goes on after a problem, so that the journal can name the sender.
    let mut problem = None;
    let walked = xml::walk(document, limits.xml_depth, |element| {
        if let Err(refusal) = reader.element(&element.path[1..], element.text) {
            problem = Some(refusal);
        }
    });
    walked.map_err(|error| error.in_envelope(envelope))?;

    reader.set(Field::VisitedNodes, &reader.visited_nodes.join("|"));
    match problem {
        Some(refusal) => Err(refusal),
        None => Ok(reader.sections),
    }
}

/// Writes the tree under `root`. `sections` is the content of ContentSections.
pub(super) fn write(root: Root, ib_info: &IbInfo, sections: &str) -> String {
    let top = children_of(TOP, root, ib_info);
    let from = children_of("From", root, ib_info);
    let to = children_of("To", root, ib_info);

    let root = match root {
        Root::IbRequest => "IBRequest",
        Root::IbInfo => "IBInfo",
    };
    format!(
        "<?xml version=\"1.0\"?><{root}>{top}<From>{from}</From><To>{to}</To>\
         <ContentSections>{sections}</ContentSections></{root}>"
    )
}

/// A ContentSection's Headers, for a body of `length` bytes packed into `packed`.
pub(super) fn packed_headers(length: usize, packed: &str) -> String {
    format!(
        "<Headers><encoding>{BASE64_DEFLATE}</encoding><length>{length}</length>\
         <encodedlength>{}</encodedlength></Headers>",
        packed.len()
    )
}

/// Is shown each element as it ends, with its path from below the root.
struct TreeReader<'r, 'a> {
    ib_info: &'r mut IbInfo,
    limits: DecodeLimits,
    sections: Vec<Section<'a>>,
    open_section: Section<'a>,
    visited_nodes: Vec<Cow<'a, str>>,
}

impl<'a> TreeReader<'_, 'a> {
    fn element(&mut self, path: &[&str], text: Cow<'a, str>) -> Result<(), Refusal> {
        match path {
            ["ContentSections", "ContentSection", inside @ ..] => self.in_section(inside, text)?,
            ["VisitedNodes", ..] | ["From", "VisitedNodes", ..] => {
                // One more than any trail may have is enough to refuse it.
                let has_room = self.visited_nodes.len() <= Field::VisitedNodes.longest();
                if has_room && !text.trim().is_empty() {
                    self.visited_nodes.push(text);
                }
            }
            _ => {
                if let Some(field) = field_at(path) {
                    self.set(field, &text);
                }
            }
        }
        Ok(())
    }

    fn in_section(&mut self, path: &[&str], text: Cow<'a, str>) -> Result<(), Refusal> {
        let section = &mut self.open_section;
        match path {
            [] if self.sections.len() == self.limits.parts => {
                return Err(envelope::too_many_parts(self.limits));
            }
            [] => self.sections.push(std::mem::take(section)),
            ["ID"] => section.id = text.trim().into(),
            ["Data"] => section.data += text,
            ["Data", _] => return Err(envelope::holds_elements("Data")),
            ["MessageVersion"] | ["Headers", "version"] => self.set(Field::Version, &text),
            ["Headers", "encoding"] if is_base64_deflate(&text) => {
                section.packing = Packing::Base64Deflate;
            }
            _ => {}
        }
        Ok(())
    }

    fn set(&mut self, field: Field, value: &str) {
        self.ib_info
            .set_if_absent(field, value, FieldSource::Wrapper);
    }
}

fn field_at(path: &[&str]) -> Option<Field> {
    let place = match *path {
        [name] => (TOP, name),
        [parent, name] => (parent, name),
        _ => return None,
    };

    match place {
        (TOP, "MessageName") => Some(Field::Operation),
        (TOP, "MessageType") => Some(Field::Mode),
        ("From", "NodePassword") => Some(Field::Password),
        ("To", "FinalDestination" | "FinalDestinationNode") => Some(Field::FinalDestination),
        ("To", "SubChannel") => Some(Field::SubQueue),
        _ => PLACES
            .iter()
            .find(|(parent, name, _)| (*parent, *name) == place)
            .map(|(.., field)| *field),
    }
}

/// The elements under `wanted_parent`, for the fields that `ib_info` has.
fn children_of(wanted_parent: &str, root: Root, ib_info: &IbInfo) -> String {
    let mut text = String::new();
    for (parent, name, field) in PLACES {
        let Some(value) = ib_info.get(field).filter(|_| parent == wanted_parent) else {
            continue;
        };
        let name = match (root, field) {
            (Root::IbInfo, Field::Password) => "NodePassword",
            _ => name,
        };
        let _ = write!(text, "<{name}>{}</{name}>", xml::escape(value));
    }
    text
}
