//! The XML form of PeopleTools 8.1x.

use std::borrow::Cow;

use bytes::Bytes;
use http::{Response, StatusCode};

use super::reply::{self, Outcome};
use super::{
    BASE64_DEFLATE, Request, Wire, bad_envelope, http_listening, ib_request, is_base64_deflate,
};
use crate::body::xml::{self, escape};
use crate::body::{DecodeLimits, Packing, Payload, base64};
use crate::model::{Field, FieldSource, IbInfo, MemoryReservation, Refusal};

pub(super) fn open(
    request: &mut Request,
    wire: &Wire,
    limits: DecodeLimits,
    reservation: &mut MemoryReservation,
) -> Result<(), Refusal> {
    if http_listening::root_name(&wire.body, wire).as_deref() != Some("request") {
        return Err(bad_envelope(
            "This is the wrong connector: PS81ListeningConnector takes only the <request> of PeopleTools 8.1x. Third parties post to /PSIGW/HttpListeningConnector.",
        ));
    }
    reservation.grow(wire.body.len())?;
    let document = ib_request::envelope_text(&wire.body, wire.charset(), "The request")?;
    let (mut publications, mut versions, mut publisher, mut problem) = (0, 0, Cow::default(), None);
    xml::walk(&document, limits.xml_depth, |element| {
        let mut set_if_absent = |field, value: Option<&str>| request.ib_info.set_if_absent(field, value.unwrap_or_default(), FieldSource::Wrapper);
        match element.path[1..] {
            ["from"] => {
                set_if_absent(Field::Node, element.attribute("node"));
                set_if_absent(Field::Password, element.attribute("password"));
            }
            ["to"] => set_if_absent(Field::To, element.attribute("node")),
            ["operations", "invoke"] if element.attribute("member").is_some_and(|member| member.starts_with("Ping")) => set_if_absent(Field::Mode, Some("ping")),
            ["operations", "invoke", "variable", "publication", ref inside @ ..] => match *inside {
                [] => publications += 1,
                ["subject"] => set_if_absent(Field::Operation, Some(&element.text)),
                ["subchannel"] => set_if_absent(Field::SubQueue, Some(&element.text)),
                ["publishingnode"] => publisher = element.text,
                // A publication may hold the same data in several versions. The first is the message.
                ["dataversions", "publicationdataversion", ref inside @ ..] if versions == 0 => match *inside {
                    [] => versions += 1,
                    ["version"] => set_if_absent(Field::Version, Some(&element.text)),
                    ["data"] if request.segments.len() == limits.parts => problem = Some(ib_request::too_many_parts(limits)),
                    ["data"] => {
                        let is_packed = element.attribute("encoding").is_some_and(is_base64_deflate);
                        let packing = if is_packed { Packing::Base64Deflate } else { Packing::Undeclared };
                        request.segments.push(ib_request::embedded(&wire.body, &element.text, packing));
                    }
                    ["data", _] => problem = Some(bad_envelope("data holds the body as text, and here it holds elements. Put the body inside <![CDATA[ and ]]>.")),
                    _ => {}
                },
                _ => {}
            },
            _ => {}
        }
    })
    .map_err(|fault| fault.in_envelope("The request"))?;
    request
        .ib_info
        .set_if_absent(Field::Node, &publisher, FieldSource::Wrapper);
    request
        .ib_info
        .set_if_absent(Field::OrigNode, &publisher, FieldSource::Wrapper);
    if publications > 1 {
        return Err(bad_envelope(format!(
            "A request resolves to one transaction, and this one holds {publications} publications. Send each by itself."
        )));
    }
    problem.map_or(Ok(()), Err)
}

pub(super) fn write_request(ib_info: &IbInfo, body: &Payload, compress: bool) -> String {
    let value = |field| escape(ib_info.get(field).unwrap_or_default());
    let body = body.in_utf8();
    let data = match compress {
        true => format!(
            "<data encoding=\"{BASE64_DEFLATE}\" length=\"{}\">{}</data>",
            body.size(),
            base64::encode_wrapped(&body.zlib())
        ),
        false => format!("<data>{}</data>", xml::cdata(&body.text())),
    };
    let member = if ib_info.mode() == Some(crate::model::Mode::Ping) {
        "PingNode"
    } else {
        "Publish"
    };
    format!(
        "<?xml version=\"1.0\"?><request version=\"1.0\"><from node=\"{node}\" password=\"{}\"/><to node=\"{}\"/>\
         <operations><invoke opnum=\"1\" member=\"{member}\"><variable type=\"object\"><publication>\
         <publishingnode>{node}</publishingnode><subject>{}</subject><subchannel>{}</subchannel><dataversions>\
         <publicationdataversion><version>{}</version>{data}</publicationdataversion></dataversions>\
         </publication></variable></invoke></operations></request>",
        value(Field::Password),
        value(Field::To),
        value(Field::Operation),
        value(Field::SubQueue),
        value(Field::Version),
        node = value(Field::Node),
    )
}

pub(super) fn render(outcome: &Outcome) -> Response<Bytes> {
    let (code, more) = match outcome {
        Outcome::Ping | Outcome::Acknowledged(_) => (0, String::new()),
        Outcome::Answered(answer) => (
            0,
            format!("<data>{}</data>", xml::cdata(&answer.body.in_utf8().text())),
        ),
        Outcome::Refused(refusal) => (
            refusal.status_code(),
            reply::error_element(refusal, "", true),
        ),
    };
    let text = format!(
        "<?xml version=\"1.0\"?><reply><operations><invoke><return>{code}</return>{more}</invoke></operations></reply>"
    );
    reply::response(StatusCode::OK, reply::XML, text)
}
