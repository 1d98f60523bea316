//! The tree that the IBRequest wrapper and the IBInfo part share.

use std::borrow::Cow;
use std::fmt::Write;

use bytes::Bytes;

use super::{BASE64_DEFLATE, Wire, bad_envelope, is_base64_deflate, part_of};
use crate::body::{DecodeLimits, Packing, Segment, text, xml};
use crate::model::{Field, FieldSource, IbInfo, Reason, Refusal};

/// One ContentSection.
#[derive(Default)]
pub(super) struct Section<'a> {
    pub id: String,
    pub packing: Packing,
    pub data: Cow<'a, str>,
}

pub(super) fn read_wrapper(
    ib_info: &mut IbInfo,
    wire: &Wire,
    limits: DecodeLimits,
) -> Result<Vec<Segment>, Refusal> {
    let document = envelope_text(&wire.body, wire.charset(), "The IBRequest")?;
    let sections = read(ib_info, &document, "The IBRequest", limits)?;
    Ok(sections
        .into_iter()
        .map(|section| embedded(&wire.body, &section.data, section.packing))
        .collect())
}

pub(super) fn envelope_text<'a>(
    bytes: &'a [u8],
    charset: Option<&str>,
    envelope: &str,
) -> Result<Cow<'a, str>, Refusal> {
    text::read(bytes, charset).map_err(|refusal| {
        Refusal::new(
            Reason::NotText,
            format!("{envelope} cannot be read. {}", refusal.explanation),
        )
    })
}

/// A body that stood as text inside an envelope.
pub(super) fn embedded(envelope: &Bytes, data: &str, packing: Packing) -> Segment {
    // Indentation before a declaration belongs to the envelope.
    let data = Some(data.trim_ascii_start())
        .filter(|data| data.starts_with("<?xml"))
        .unwrap_or(data);
    Segment {
        bytes: part_of(envelope, data.as_bytes()),
        packing,
        from_envelope: true,
        ..Segment::default()
    }
}

pub(super) fn too_many_parts(limits: DecodeLimits) -> Refusal {
    let explanation = format!(
        "The request has more than {} parts (limits.mime_parts). Send fewer segments at once, or raise the limit.",
        limits.parts
    );
    Refusal::new(Reason::TooLarge, explanation)
}

pub(super) fn read<'a>(
    ib_info: &mut IbInfo,
    document: &'a str,
    envelope: &str,
    limits: DecodeLimits,
) -> Result<Vec<Section<'a>>, Refusal> {
    let (mut sections, mut section, mut problem) = (Vec::new(), Section::default(), None);
    let mut visited = Vec::new();
    xml::walk(document, limits.xml_depth, |element| match element.path[1..] {
        ["ContentSections", "ContentSection", ref inside @ ..] => match *inside {
            [] if sections.len() == limits.parts => problem = Some(too_many_parts(limits)),
            [] => sections.push(std::mem::take(&mut section)),
            ["ID"] => section.id = element.text.trim().into(),
            ["Data"] => section.data += element.text,
            ["Data", _] => {
                problem = Some(bad_envelope(
                    "Data holds the body as text, and here it holds elements. Put the body inside <![CDATA[ and ]]>.",
                ))
            }
            ["MessageVersion"] | ["Headers", "version"] => {
                ib_info.set_if_absent(Field::Version, &element.text, FieldSource::Wrapper)
            }
            ["Headers", "encoding"] if is_base64_deflate(&element.text) => section.packing = Packing::Base64Deflate,
            _ => {}
        },
        // One more than any trail may have is enough to refuse it.
        ["VisitedNodes", ..] | ["From", "VisitedNodes", ..] => visited.extend(
            Some(element.text)
                .filter(|nodes| !nodes.trim().is_empty() && visited.len() <= Field::VisitedNodes.longest()),
        ),
        ref path => {
            field_at(path).into_iter().for_each(|field| ib_info.set_if_absent(field, &element.text, FieldSource::Wrapper))
        }
    })
    .map_err(|fault| fault.in_envelope(envelope))?;
    ib_info.set_if_absent(
        Field::VisitedNodes,
        &visited.join("|"),
        FieldSource::Wrapper,
    );
    problem.map_or(Ok(sections), Err)
}

/// Where each field is written. Reading takes the other spellings too.
const PLACES: [(&str, &str, Field); 14] = [
    ("", "ExternalOperationName", Field::Operation),
    ("", "OperationType", Field::Mode),
    ("", "MessageVersion", Field::Version),
    ("", "TransactionID", Field::TransactionId),
    ("", "VisitedNodes", Field::VisitedNodes),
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

fn field_at(path: &[&str]) -> Option<Field> {
    match *path {
        ["MessageName"] => Some(Field::Operation),
        ["MessageType"] => Some(Field::Mode),
        ["From", "NodePassword"] => Some(Field::Password),
        ["To", "FinalDestination" | "FinalDestinationNode"] => Some(Field::FinalDestination),
        ["To", "SubChannel"] => Some(Field::SubQueue),
        _ => PLACES
            .iter()
            .find(|(parent, name, _)| {
                path == [*parent, *name] || (parent.is_empty() && path == [*name])
            })
            .map(|place| place.2),
    }
}

/// Writes the tree under `root`. `sections` is the content of ContentSections.
pub(super) fn write(root: &str, ib_info: &IbInfo, sections: &str) -> String {
    let children = |wanted: &str| {
        let places = PLACES.iter().filter(|(parent, ..)| *parent == wanted);
        places.fold(String::new(), |mut text, (_, name, field)| {
            let name = if root == "IBInfo" && *field == Field::Password {
                "NodePassword"
            } else {
                name
            };
            let _ = ib_info
                .get(*field)
                .map(|value| write!(text, "<{name}>{}</{name}>", xml::escape(value)));
            text
        })
    };
    let (top, from, to) = (children(""), children("From"), children("To"));
    format!(
        "<?xml version=\"1.0\"?><{root}>{top}<From>{from}</From><To>{to}</To><ContentSections>{sections}</ContentSections></{root}>"
    )
}

/// A ContentSection's Headers, for a body of `length` bytes packed into `packed`.
pub(super) fn packed_headers(length: usize, packed: &str) -> String {
    format!(
        "<Headers><encoding>{BASE64_DEFLATE}</encoding><length>{length}</length><encodedlength>{}</encodedlength></Headers>",
        packed.len()
    )
}
