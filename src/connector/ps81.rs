//! PS81ListeningConnector: the XML form of PeopleTools 8.1x.

use bytes::Bytes;
use http::{Response, StatusCode};

use super::reply::{self, Content};
use super::{BASE64_DEFLATE, Request, Wire, bad_envelope, envelope, is_base64_deflate};
use crate::body::xml::{self, Element, escape};
use crate::body::{DecodeLimits, Packing, Payload, base64};
use crate::model::{Field, FieldSource, IbInfo, MemoryReservation, Mode, Refusal};

/// How refusals name the envelope.
const ENVELOPE: &str = "The request";

pub(super) fn open(
    request: &mut Request,
    wire: &Wire,
    limits: DecodeLimits,
    reservation: &mut MemoryReservation,
) -> Result<(), Refusal> {
    if envelope::root(wire)?.as_deref() != Some("request") {
        return Err(bad_envelope(
            "This is the wrong connector: PS81ListeningConnector takes only the <request> of \
             PeopleTools 8.1x. Third parties post to /PSIGW/HttpListeningConnector.",
        ));
    }

    reservation.grow(wire.body.len())?;
    let document = envelope::text_of(&wire.body, wire.charset(), ENVELOPE)?;
    let mut reader = RequestReader {
        request,
        envelope: &wire.body,
        limits,
        publications: 0,
        has_version: false,
        publisher: String::new(),
        problem: None,
    };
    xml::walk(&document, limits.xml_depth, |element| {
        reader.element(&element);
    })
    .map_err(|error| error.in_envelope(ENVELOPE))?;

    reader.finish()
}

pub(super) fn write_request(ib_info: &IbInfo, body: &Payload, compress: bool) -> String {
    let body = body.in_utf8();
    let data = if compress {
        let length = body.size();
        let packed = base64::encode_wrapped(&body.zlib());
        format!("<data encoding=\"{BASE64_DEFLATE}\" length=\"{length}\">{packed}</data>")
    } else {
        plain_data(&body)
    };

    let member = match ib_info.mode() {
        Some(Mode::Ping) => "PingNode",
        _ => "Publish",
    };
    let value = |field| escape(ib_info.get(field).unwrap_or_default());
    format!(
        "<?xml version=\"1.0\"?><request version=\"1.0\">\
         <from node=\"{node}\" password=\"{password}\"/><to node=\"{to}\"/>\
         <operations><invoke opnum=\"1\" member=\"{member}\"><variable type=\"object\">\
         <publication><publishingnode>{node}</publishingnode><subject>{subject}</subject>\
         <subchannel>{subchannel}</subchannel><dataversions><publicationdataversion>\
         <version>{version}</version>{data}</publicationdataversion></dataversions>\
         </publication></variable></invoke></operations></request>",
        node = value(Field::Node),
        password = value(Field::Password),
        to = value(Field::To),
        subject = value(Field::Operation),
        subchannel = value(Field::SubQueue),
        version = value(Field::Version),
    )
}

pub(super) fn render(content: &Content) -> Response<Bytes> {
    let (code, content) = match content {
        Content::Ping | Content::Acknowledgement(_) => (0, String::new()),
        Content::Answer(answer) => (0, plain_data(&answer.body.in_utf8())),
        Content::Error(worded) => (worded.refusal.status_code(), worded.error_element()),
    };

    let text = format!(
        "<?xml version=\"1.0\"?><reply><operations><invoke><return>{code}</return>{content}\
         </invoke></operations></reply>"
    );
    reply::response(StatusCode::OK, reply::XML, text)
}

fn plain_data(body: &Payload) -> String {
    format!("<data>{}</data>", xml::cdata(&body.text()))
}

/// Is shown each element of a `request` as it ends.
struct RequestReader<'r> {
    request: &'r mut Request,
    envelope: &'r Bytes,
    limits: DecodeLimits,
    publications: usize,
    /// A publication may hold the same data in several versions. The first is the message.
    has_version: bool,
    publisher: String,
    problem: Option<Refusal>,
}

impl RequestReader<'_> {
    fn element(&mut self, element: &Element) {
        let attribute = |name| element.attribute(name).unwrap_or_default();
        match &element.path[1..] {
            ["from"] => {
                self.set(Field::Node, attribute("node"));
                self.set(Field::Password, attribute("password"));
            }
            ["to"] => self.set(Field::To, attribute("node")),
            ["operations", "invoke"] if attribute("member").starts_with("Ping") => {
                self.set(Field::Mode, Mode::Ping.word());
            }
            [
                "operations",
                "invoke",
                "variable",
                "publication",
                inside @ ..,
            ] => {
                self.in_publication(inside, element);
            }
            _ => {}
        }
    }

    fn in_publication(&mut self, path: &[&str], element: &Element) {
        match path {
            [] => self.publications += 1,
            ["subject"] => self.set(Field::Operation, &element.text),
            ["subchannel"] => self.set(Field::SubQueue, &element.text),
            ["publishingnode"] => self.publisher = element.text.to_string(),
            ["dataversions", "publicationdataversion", inside @ ..] if !self.has_version => {
                self.in_version(inside, element);
            }
            _ => {}
        }
    }

    fn in_version(&mut self, path: &[&str], element: &Element) {
        match path {
            [] => self.has_version = true,
            ["version"] => self.set(Field::Version, &element.text),
            ["data"] if self.request.segments.len() == self.limits.parts => {
                self.problem = Some(envelope::too_many_parts(self.limits));
            }
            ["data"] => {
                let packing = match element.attribute("encoding") {
                    Some(encoding) if is_base64_deflate(encoding) => Packing::Base64Deflate,
                    _ => Packing::Undeclared,
                };
                let segment = envelope::embedded(self.envelope, &element.text, packing);
                self.request.segments.push(segment);
            }
            ["data", _] => self.problem = Some(envelope::holds_elements("data")),
            _ => {}
        }
    }

    fn finish(mut self) -> Result<(), Refusal> {
        let publisher = std::mem::take(&mut self.publisher);
        self.set(Field::Node, &publisher);
        self.set(Field::OrigNode, &publisher);

        if self.publications > 1 {
            return Err(bad_envelope(format!(
                "A request resolves to one transaction, and this one holds {} publications. \
                 Send each by itself.",
                self.publications
            )));
        }
        self.problem.map_or(Ok(()), Err)
    }

    fn set(&mut self, field: Field, value: &str) {
        let ib_info = &mut self.request.ib_info;
        ib_info.set_if_absent(field, value, FieldSource::Wrapper);
    }
}
