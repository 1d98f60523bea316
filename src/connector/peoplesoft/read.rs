use std::borrow::Cow;
use std::collections::HashMap;

use bytes::Bytes;
use http::{HeaderMap, HeaderValue, header};

use super::BOUNDARY;
use crate::body::{DecodeLimits, Packing, Segment, xml};
use crate::connector::ib_request::{self, Section};
use crate::connector::mime::{self, Malformed, Part};
use crate::connector::{Request, Wire, bad_envelope, envelope, part_of};
use crate::model::{IbInfo, Refusal};

pub fn is_mime(wire: &Wire) -> bool {
    boundary_and_body(wire).is_some() && mentions_ib_info(wire)
}

pub fn open(request: &mut Request, wire: &Wire, limits: DecodeLimits) -> Result<(), Refusal> {
    let (_, segments) = read(&mut request.ib_info, wire, limits)?;
    request.segments = segments;
    Ok(())
}

/// The text of the IBInfo part, and the segments that it lists.
pub fn read(
    ib_info: &mut IbInfo,
    wire: &Wire,
    limits: DecodeLimits,
) -> Result<(String, Vec<Segment>), Refusal> {
    let parts = parts(wire, limits)?;
    let (infos, contents): (Vec<_>, Vec<_>) = parts
        .iter()
        .partition(|part| part.id().eq_ignore_ascii_case("IBInfo"));
    let Some(info_part) = infos.first() else {
        return Err(bad_envelope(
            "No MIME part has Content-ID: IBInfo, which holds the credentials. Add it.",
        ));
    };

    let content = info_part.decoded()?;
    let info = envelope::text_of(&content, info_part.charset(), "The IBInfo part")?;
    let sections = ib_request::read(ib_info, &info, "The IBInfo part", limits)?;
    if !matches!(
        xml::root_name(&info).as_deref(),
        Some("IBInfo" | "IBRequest")
    ) {
        return Err(bad_envelope(
            "The root of the IBInfo part must be IBInfo or IBRequest.",
        ));
    }

    let segments = if sections.is_empty() {
        let unlisted = contents
            .iter()
            .map(|part| segment(wire, part, Packing::Undeclared));
        unlisted.collect::<Result<_, _>>()?
    } else {
        listed_segments(wire, &sections, &contents)?
    };
    Ok((info.to_string(), segments))
}

/// The bodies of the MIME documents that somebody captured, with or without their HTTP heads.
/// Each has the offset at which its document ends.
pub fn segments_in_capture(capture: &[u8], limits: DecodeLimits) -> Vec<(usize, Segment)> {
    let content_type = format!("multipart/related; boundary={BOUNDARY}");
    let content_type = HeaderValue::try_from(content_type).expect("the boundary is ASCII");
    let headers = HeaderMap::from_iter([(header::CONTENT_TYPE, content_type)]);
    let closing = format!("--{BOUNDARY}--");

    let mut segments = Vec::new();
    let mut start = 0;
    for closing_start in memchr::memmem::find_iter(capture, &closing) {
        let end = closing_start + closing.len();
        let wire = Wire::of_document(&headers, Bytes::copy_from_slice(&capture[start..end]));
        if let Ok((_, found)) = read(&mut IbInfo::default(), &wire, limits) {
            segments.extend(found.into_iter().map(|segment| (end, segment)));
        }
        start = end;
    }
    segments
}

fn mentions_ib_info(wire: &Wire) -> bool {
    memchr::memmem::find(&wire.body, b"IBInfo").is_some()
}

/// The body from its first header on.
fn document<'a>(wire: &'a Wire) -> &'a [u8] {
    let body = wire.body.strip_prefix("\u{FEFF}".as_bytes());
    body.unwrap_or(&wire.body).trim_ascii_start()
}

/// The outer headers come at the top of the body, or as the HTTP headers.
fn boundary_and_body<'a>(wire: &'a Wire) -> Option<(String, &'a [u8])> {
    let boundary_in = |media_type| mime::parameter(media_type, "boundary").map(str::to_owned);

    let outer = Part::read(document(wire));
    if let Some(boundary) = outer.media_type().and_then(boundary_in) {
        return Some((boundary, outer.content));
    }
    Some((
        boundary_in(wire.header(header::CONTENT_TYPE)?)?,
        document(wire),
    ))
}

fn parts<'a>(wire: &'a Wire, limits: DecodeLimits) -> Result<Vec<Part<'a>>, Refusal> {
    if mentions_ib_info(wire) {
        Part::read(document(wire)).check_headers()?;
    }
    let (boundary, body) = boundary_and_body(wire).ok_or_else(|| not_mime(wire))?;

    let parts =
        mime::split(body, &boundary, limits.parts).map_err(|malformed| match malformed {
            Malformed::NoBoundary => bad_envelope(format!(
                "No line of the MIME document is its boundary, --{boundary}."
            )),
            Malformed::CutOff => bad_envelope(format!(
                "The MIME document is cut off: it must end with the line --{boundary}--."
            )),
            Malformed::TooManyParts => envelope::too_many_parts(limits),
        })?;
    for part in &parts {
        part.check_headers()?;
    }
    Ok(parts)
}

/// Each section's part, in the order of IBInfo.
fn listed_segments(
    wire: &Wire,
    sections: &[Section],
    parts: &[&Part],
) -> Result<Vec<Segment>, Refusal> {
    let mut by_id: HashMap<_, _> = parts.iter().map(|part| (part.id(), *part)).collect();

    let mut segments = Vec::new();
    for (index, section) in sections.iter().enumerate() {
        let id = if section.id.is_empty() {
            format!("ContentSection{index}")
        } else {
            section.id.clone()
        };
        if let Some(part) = by_id.remove(id.as_str()) {
            segments.push(segment(wire, part, section.packing)?);
        } else if section.id.is_empty() || !section.data.is_empty() {
            segments.push(envelope::embedded(
                &wire.body,
                &section.data,
                section.packing,
            ));
        } else {
            return Err(bad_envelope(format!(
                "IBInfo lists the section {id}, and no MIME part is left with that Content-ID. \
                 Give each section its own part."
            )));
        }
    }

    match by_id
        .iter()
        .find(|(_, part)| !part.content.trim_ascii().is_empty())
    {
        None => Ok(segments),
        Some((id, _)) => Err(bad_envelope(format!(
            "No ContentSection in IBInfo names the MIME part \"{id}\", which would be lost. \
             List it."
        ))),
    }
}

fn segment(wire: &Wire, part: &Part, packing: Packing) -> Result<Segment, Refusal> {
    let mut segment = Segment {
        bytes: part_of(&wire.body, part.content),
        packing,
        charset: part.charset().map(Into::into),
        ..Segment::default()
    };

    if part.is_in_base64() && (segment.starts_packed() || packing == Packing::Base64Deflate) {
        segment.packing = Packing::Base64Deflate;
    } else if let Cow::Owned(decoded) = part.decoded()? {
        segment.bytes = decoded.into();
    }
    Ok(segment)
}

fn not_mime(wire: &Wire) -> Refusal {
    let other = match envelope::root_name(&wire.body, wire).as_deref() {
        Some("Envelope") => "SOAP goes to /PSIGW/PeopleSoftServiceListeningConnector",
        Some("request") => "PeopleTools 8.1x posts to /PSIGW/PS81ListeningConnector",
        _ => "Third parties post to /PSIGW/HttpListeningConnector",
    };
    bad_envelope(format!(
        "This is the wrong connector: PeopleSoftListeningConnector takes only MIME documents from \
         PeopleSoft systems. {other}."
    ))
}
