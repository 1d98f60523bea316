//! PeopleSoftListeningConnector: MIME documents between PeopleSoft systems.

use std::borrow::Cow;
use std::collections::HashMap;
use std::fmt::Write;

use bytes::Bytes;
use http::{HeaderMap, Method, Response, StatusCode, header};

use super::mime::{self, Malformed, Part};
use super::reply::{self, Outcome};
use super::{Request, Wire, bad_envelope, http_listening, ib_request, part_of};
use crate::body::{DecodeLimits, Packing, Payload, Segment, base64, xml};
use crate::model::{IbInfo, Reason, Refusal, TransactionId};

const BOUNDARY: &str = "Integration_Server_MIME_Boundary";
/// Synchronous bodies are compressed from this size up.
pub(super) const COMPRESS_FROM: usize = 10_000;

pub fn status_page() -> Response<Bytes> {
    let page = "<HTML><HEAD><TITLE>PeopleSoft Listening Connector</TITLE></HEAD><BODY><H2>PeopleSoft Integration Gateway</H2>\
                <P>PeopleSoft Listening Connector</P><P>Status: ACTIVE</P></BODY></HTML>";
    reply::response(StatusCode::OK, "text/html; charset=UTF-8", page)
}

pub(super) fn is_mime(wire: &Wire) -> bool {
    boundary_and_body(wire).is_some() && memchr::memmem::find(&wire.body, b"IBInfo").is_some()
}

/// The outer headers come at the top of the body, or as the HTTP headers.
fn boundary_and_body<'a>(wire: &'a Wire) -> Option<(String, &'a [u8])> {
    let body = wire
        .body
        .strip_prefix("\u{FEFF}".as_bytes())
        .unwrap_or(&wire.body)
        .trim_ascii_start();
    let outer = Part::read(body);
    let boundary = |media_type| mime::parameter(media_type, "boundary").map(str::to_owned);
    let inside = outer
        .media_type()
        .and_then(boundary)
        .map(|boundary| (boundary, outer.content));
    inside.or_else(|| Some((boundary(wire.header(header::CONTENT_TYPE)?)?, body)))
}

pub(super) fn open(
    request: &mut Request,
    wire: &Wire,
    limits: DecodeLimits,
) -> Result<(), Refusal> {
    request.segments = read(&mut request.ib_info, wire, limits)?.1;
    Ok(())
}

/// The text of the IBInfo part, and the segments that it lists.
pub(super) fn read(
    ib_info: &mut IbInfo,
    wire: &Wire,
    limits: DecodeLimits,
) -> Result<(String, Vec<Segment>), Refusal> {
    let (boundary, body) = boundary_and_body(wire).ok_or_else(|| not_mime(wire))?;
    let parts =
        mime::split(body, &boundary, limits.parts).map_err(|malformed| match malformed {
            Malformed::NoBoundary => bad_envelope(format!(
                "No line of the MIME document is its boundary, --{boundary}."
            )),
            Malformed::CutOff => bad_envelope(format!(
                "The MIME document is cut off: it must end with the line --{boundary}--."
            )),
            Malformed::TooManyParts => ib_request::too_many_parts(limits),
        })?;
    let (info, contents): (Vec<_>, Vec<_>) = parts
        .iter()
        .partition(|part| part.id().eq_ignore_ascii_case("IBInfo"));
    let info = info.first().ok_or_else(|| {
        bad_envelope("No MIME part has Content-ID: IBInfo, which holds the credentials. Add it.")
    })?;
    let content = info.decoded()?;
    let info = ib_request::envelope_text(&content, info.charset(), "The IBInfo part")?;
    let sections = ib_request::read(ib_info, &info, "The IBInfo part", limits)?;
    if !matches!(
        xml::root_name(&info).as_deref(),
        Some("IBInfo" | "IBRequest")
    ) {
        return Err(bad_envelope(
            "The root of the IBInfo part must be IBInfo or IBRequest.",
        ));
    }
    let segments: Result<_, _> = if sections.is_empty() {
        contents
            .iter()
            .map(|part| segment(wire, part, Packing::Undeclared))
            .collect()
    } else {
        let mut by_id: HashMap<_, _> = contents.iter().map(|part| (part.id(), *part)).collect();
        let segments = sections.iter().enumerate().map(|(index, section)| {
            let id = if section.id.is_empty() { format!("ContentSection{index}") } else { section.id.clone() };
            match by_id.remove(id.as_str()) {
                Some(part) => segment(wire, part, section.packing),
                None if section.id.is_empty() || !section.data.is_empty() => Ok(ib_request::embedded(&wire.body, &section.data, section.packing)),
                None => Err(bad_envelope(format!("IBInfo lists the section {id}, and no MIME part is left with that Content-ID. Give each section its own part."))),
            }
        });
        let segments = segments.collect::<Result<_, _>>()?;
        match by_id
            .iter()
            .find(|(_, part)| !part.content.trim_ascii().is_empty())
        {
            Some((id, _)) => Err(bad_envelope(format!(
                "No ContentSection in IBInfo names the MIME part \"{id}\", which would be lost. List it."
            ))),
            None => Ok(segments),
        }
    };
    Ok((info.to_string(), segments?))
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

/// The bodies of a MIME document that somebody captured, with or without its HTTP head.
pub(super) fn segments_in_capture(capture: &[u8], limits: DecodeLimits) -> Vec<Segment> {
    let headers = HeaderMap::from_iter([(
        header::CONTENT_TYPE,
        header::HeaderValue::from_static(
            "multipart/related; boundary=Integration_Server_MIME_Boundary",
        ),
    )]);
    let closing = format!("--{BOUNDARY}--");
    let mut start = 0;
    let documents = memchr::memmem::find_iter(capture, &closing).map(|at| {
        let end = at + closing.len();
        Bytes::copy_from_slice(&capture[std::mem::replace(&mut start, end)..end])
    });
    let wire = |body| Wire {
        method: &Method::POST,
        tail: "",
        query: "",
        headers: &headers,
        body,
    };
    documents
        .filter_map(|body| read(&mut IbInfo::default(), &wire(body), limits).ok())
        .flat_map(|(_, segments)| segments)
        .collect()
}

fn not_mime(wire: &Wire) -> Refusal {
    let other = match http_listening::root_name(&wire.body, wire).as_deref() {
        Some("Envelope") => "SOAP goes to /PSIGW/PeopleSoftServiceListeningConnector",
        Some("request") => "PeopleTools 8.1x posts to /PSIGW/PS81ListeningConnector",
        _ => "Third parties post to /PSIGW/HttpListeningConnector",
    };
    bad_envelope(format!(
        "This is the wrong connector: PeopleSoftListeningConnector takes only MIME documents from PeopleSoft systems. {other}."
    ))
}

/// The ContentSection elements for `bodies`, and the text of each part.
fn sections(bodies: &[Payload], compress: impl Fn(&Payload) -> bool) -> (String, Vec<String>) {
    let mut listed = String::new();
    let parts = bodies.iter().enumerate().map(|(index, body)| {
        let body = body.in_utf8();
        let plain = (!compress(&body)).then(|| body.text()).filter(|text| !text.contains(BOUNDARY));
        let is_packed = plain.is_none();
        let part = plain.unwrap_or_else(|| base64::encode_wrapped(&body.zlib()));
        let headers = if is_packed { ib_request::packed_headers(body.size(), &part) } else { String::new() };
        let _ = write!(
            listed,
            "<ContentSection><ID>ContentSection{index}</ID><NonRepudiation>N</NonRepudiation>{headers}</ContentSection>"
        );
        part
    });
    let parts = parts.collect();
    (listed, parts)
}

fn document(outer_headers: &str, info: &str, parts: &[String]) -> String {
    let (id, date) = (
        TransactionId::generate(),
        jiff::Timestamp::now()
            .strftime("%a, %d %b %Y %H:%M:%S +0000")
            .to_string(),
    );
    let mut text = format!(
        "Message-ID: <{id}@psigw>\r\nDate: {date}\r\nMime-Version: 1.0\r\n\
         Content-Type: multipart/related; \r\n\tboundary=\"{BOUNDARY}\"\r\n{outer_headers}\r\n\r\n"
    );
    let contents = parts
        .iter()
        .enumerate()
        .map(|(index, part)| (format!("ContentSection{index}"), part.as_str()));
    for (id, content) in [("IBInfo".to_owned(), info)].into_iter().chain(contents) {
        let _ = write!(
            text,
            "--{BOUNDARY}\r\nContent-Type: text/plain; charset=UTF-8\r\nContent-Transfer-Encoding: 8bit\r\n\
             Content-Disposition: inline\r\nContent-ID: {id}\r\n\r\n{content}\r\n"
        );
    }
    text + "--" + BOUNDARY + "--\r\n"
}

pub(super) fn write_request(
    ib_info: &IbInfo,
    bodies: &[Payload],
    compress: impl Fn(&Payload) -> bool,
) -> String {
    let (listed, parts) = sections(bodies, compress);
    let info = ib_request::write("IBInfo", ib_info, &listed);
    document(
        "Content-ID: PeopleSoft-Internal-Mime-Message\r\nPeopleSoft-ToolsRelease: 8.55",
        &info,
        &parts,
    )
}

pub(super) fn render(outcome: &Outcome) -> Response<Bytes> {
    let status = |code: u8, set: u16, number: u32, title: &str, more: &str| {
        format!(
            "<Status><StatusCode>{code}</StatusCode><MsgSet>{set}</MsgSet><MsgID>{number}</MsgID><DefaultTitle>{title}</DefaultTitle>{more}</Status>"
        )
    };
    let success = status(0, 158, 10000, "Integration Broker Response Message", "");
    let (content, parts) = match outcome {
        Outcome::Ping => (success, Vec::new()),
        Outcome::Acknowledged(id) => (
            format!("{success}<TransactionID>{id}</TransactionID>"),
            Vec::new(),
        ),
        Outcome::Answered(answer) => {
            let (listed, parts) = sections(std::slice::from_ref(&answer.body), |body| {
                body.size() >= COMPRESS_FROM
            });
            (
                format!("{success}<ContentSections>{listed}</ContentSections>"),
                parts,
            )
        }
        Outcome::Refused(refusal) => {
            let (set, number, message) = match refusal.reason {
                Reason::BadEnvelope => (158, 10408, String::new()),
                _ => (
                    refusal.entry.set,
                    refusal.entry.number,
                    reply::message_elements(refusal),
                ),
            };
            (
                status(
                    refusal.status_code(),
                    set,
                    number,
                    "Integration Gateway Error",
                    &message,
                ),
                Vec::new(),
            )
        }
    };
    let info = format!("<?xml version=\"1.0\"?><IBInfo>{content}</IBInfo>");
    let text = document(
        "Content-ID: PeopleSoft-Integration-Broker-Internal-Mime-Message",
        &info,
        &parts,
    );
    reply::response(StatusCode::OK, "text/plain; charset=UTF-8", text)
}
