//! Entry points for this repository's benchmarks and fuzz targets. Nothing here is promised.

use std::sync::{Arc, LazyLock};

use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Method, header};

use crate::body::{self, DecodeLimits, Expect, Packing, Segment, partition, rowset, xml, zip};
use crate::broker::{self, Admission};
use crate::catalog::{Catalog, Definitions, RoutingQuery, UriTemplate, today};
use crate::config::sheet::{Sheet, read_date};
use crate::config::{Config, Origin};
use crate::connector::{self, Connector, Outcome, ReplyContext, Request, Wire};
use crate::model::{MemoryBudget, MemoryReservation, Refusal, Routing, RoutingType, TransactionId};

const SMALL: DecodeLimits = {
    let mebibyte = zip::Limit {
        left: 1 << 20,
        whole: 1 << 20,
        key: "",
    };
    DecodeLimits {
        wire: mebibyte,
        decoded: mebibyte,
        xml_depth: 100,
        parts: 100,
    }
};

pub fn rowset(size: usize, seed: u64) -> String {
    rowset::Definition::sample("PERSON_SYNC").generate_sized(size, seed)
}

pub fn pack(text: &str) -> Bytes {
    body::pack(text.as_bytes()).into()
}

pub fn base64(text: &[u8]) -> Option<Vec<u8>> {
    body::base64::decode(text).ok()
}

pub fn inflate(zlib: &Bytes) -> Option<usize> {
    let limit = DecodeLimits::GENEROUS.decoded;
    let length = |plain: &[u8], _: &mut _| Ok(plain.len());
    zip::with_inflated(zlib, zip::Container::Zlib, limit, &mut uncharged(), length).ok()
}

pub fn check_xml(bytes: &[u8]) -> bool {
    body::text::read(bytes, None).is_ok_and(|text| xml::check(&text, 256).is_ok())
}

pub fn check_xml_with_parser(bytes: &[u8]) -> bool {
    body::text::read(bytes, None).is_ok_and(|text| xml::check_with_parser(&text, 256).is_ok())
}

/// The whole path, as a request takes it. Returns the length of the text.
pub fn decode(packed: &Bytes) -> Option<usize> {
    let segment = Segment {
        packing: Packing::Base64Deflate,
        ..Segment::plain(packed.clone())
    };
    let body = body::decode(
        &segment,
        Expect::Xml,
        DecodeLimits::GENEROUS,
        &mut uncharged(),
        |_| Ok(()),
    );
    Some(body.ok()?.size())
}

/// A catalog of the nodes `NODE_n` and the operations `OPERATION_n`, and a function that resolves
/// in it.
pub fn resolver(routings: usize) -> impl Fn(&str, &str) -> bool {
    let routing = |n| {
        let node = format!("NODE_{}", n % 100);
        Arc::new(Routing::new(
            &node,
            &format!("OPERATION_{n}"),
            "v1",
            RoutingType::InboundAsync,
        ))
    };
    let catalog = Catalog::new(Definitions {
        transactions: (0..routings).map(routing).collect(),
        ..Definitions::default()
    });

    let today = today();
    move |node, name| {
        catalog
            .resolve(RoutingQuery::new(node, name, today))
            .is_ok()
    }
}

/// Takes `input` through a connector, the demo catalog and the body checks, and returns the reply's
/// body. Its first byte picks the connector and the Content-Encoding, and its first three lines are
/// the path, the query and the Content-Type.
pub fn request(input: &[u8]) -> Option<Bytes> {
    let (choice, rest) = input.split_first()?;
    let connector = Connector::ALL[usize::from(*choice) % Connector::ALL.len()];
    let coding = ["identity", "gzip", "base64(deflate)", "br"][usize::from(choice >> 6)];

    let mut lines = rest.splitn(4, |byte| *byte == b'\n');
    let tail = std::str::from_utf8(lines.next()?).ok()?;
    let query = std::str::from_utf8(lines.next()?).ok()?;
    let mut headers = HeaderMap::new();
    headers.insert(
        header::CONTENT_TYPE,
        HeaderValue::from_bytes(lines.next()?).ok()?,
    );
    headers.insert(header::CONTENT_ENCODING, HeaderValue::from_static(coding));
    let body = Bytes::copy_from_slice(lines.next()?);

    let url = format!("/?{query}").parse().unwrap_or_default();
    connector::Head::new(&Method::POST, &url, &headers).query();
    let mut reply = http::Response::new(body.clone());
    reply.headers_mut().clone_from(&headers);
    let _ = connector::read_reply(&reply, SMALL);

    let mut request = Request::new(connector);
    let wire = Wire {
        method: &Method::GET,
        tail,
        query,
        headers: &headers,
        body,
    };
    let outcome = request
        .open(wire, SMALL, &mut uncharged())
        .and_then(|()| echo(&request));
    let context = ReplyContext {
        request: &request,
        route: None,
        id: TransactionId::generate(),
        is_trusted: true,
        profile: &Default::default(),
    };
    Some(connector::render(context, &outcome.unwrap_or_else(Outcome::Refused)).into_body())
}

/// Gives `input` to every reader of pasted text and of files.
pub fn text(input: &[u8]) {
    connector::bodies_in(input, SMALL, &mut uncharged());
    let _ = crate::load::take_chunks(input, &mut Vec::new());
    let _ = crate::cli::saved_request::read_saved(input.into());

    let text = String::from_utf8_lossy(input);
    let _ = read_date(&text, None);
    let _ = Sheet::read(&text, <[String]>::len);
    body::redact(&text);
    partition::first_values(&text, &["id".into()]);
    xml::tree_size(&text);
    connector::without_stray_password(&text);

    let (first_line, rest) = text.split_once('\n').unwrap_or_default();
    let _ = xml::XPath::new(first_line);
    let _ = connector::whole_url(first_line);
    if let Ok(template) = UriTemplate::parse(first_line) {
        template.fit(rest, &[]);
    }
}

/// Answers a request with its own body, if the demo catalog admits it.
fn echo(request: &Request) -> Result<Outcome, Refusal> {
    static DEMO: LazyLock<Config> =
        LazyLock::new(|| Config::load(&Origin::Demo).expect("the demo is valid"));

    let Admission::Message(admitted) =
        broker::resolve(&DEMO.catalog, request).admit(None, false)?
    else {
        return Ok(Outcome::Ping);
    };
    let inspect = |text: &str| {
        let _ = rowset::Definition::sample("PERSON_SYNC").validate(text, 100);
        partition::has_several_keys(text, &["EMPLID".into()]);
        Ok(())
    };

    let expect = admitted.route.expect;
    let body = body::decode(
        &request.segments_for(expect)?[0],
        expect,
        SMALL,
        &mut uncharged(),
        inspect,
    )?;
    Ok(Outcome::Answered(body.into()))
}

fn uncharged() -> MemoryReservation {
    MemoryBudget::unlimited().reservation()
}
