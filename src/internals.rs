//! Entry points for this repository's benchmarks and fuzz targets. Nothing here is promised.

use std::sync::Arc;

use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Method, header};

use crate::body::{self, DecodeLimits, Expect, Packing, Segment, rowset, xml, zip};
use crate::catalog::{Catalog, Definitions, RoutingQuery, UriTemplate, today};
use crate::config::import::{Sheet, read_date};
use crate::config::{Config, Origin};
use crate::connector::{self, Connector, Outcome, Request, Wire};
use crate::model::{MemoryBudget, Routing, RoutingType, TransactionId};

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

pub fn inflate(zlib: &[u8]) -> Option<usize> {
    zip::with_inflated(
        zlib,
        zip::Container::Zlib,
        DecodeLimits::GENEROUS.decoded,
        &mut MemoryBudget::unlimited().reservation(),
        |plain, _| Ok(plain.len()),
    )
    .ok()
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
    body::decode(
        &segment,
        Expect::Xml,
        DecodeLimits::GENEROUS,
        &mut MemoryBudget::unlimited().reservation(),
        |_| Ok(()),
    )
    .ok()
    .map(|body| body.size())
}

/// A catalog of the nodes `NODE_n` and the operations `OPERATION_n`, and a function that resolves in it.
pub fn resolver(transactions: usize) -> impl Fn(&str, &str) -> bool {
    let row = |n| {
        Arc::new(Routing::new(
            &format!("NODE_{}", n % 100),
            &format!("OPERATION_{n}"),
            "v1",
            RoutingType::InboundAsync,
        ))
    };
    let (catalog, today) = (
        Catalog::new(Definitions {
            transactions: (0..transactions).map(row).collect(),
            ..Definitions::default()
        }),
        today(),
    );
    move |node, name| {
        catalog
            .resolve(RoutingQuery {
                node,
                name,
                mode: None,
                version: None,
                today,
            })
            .is_ok()
    }
}

/// Takes `input` through a connector, the demo catalog and the body checks, and returns the reply's body.
/// Its first byte picks the connector and the Content-Encoding, and its first three lines are the path, the query and the Content-Type.
pub fn request(input: &[u8]) -> Option<Bytes> {
    static DEMO: std::sync::LazyLock<Option<Config>> =
        std::sync::LazyLock::new(|| Config::load(&Origin::Demo).ok());
    let (choice, rest) = input.split_first()?;
    let mut lines = rest.splitn(4, |byte| *byte == b'\n');
    let (tail, query) = (
        std::str::from_utf8(lines.next()?).ok()?,
        std::str::from_utf8(lines.next()?).ok()?,
    );
    let mut headers = HeaderMap::from_iter([(
        header::CONTENT_TYPE,
        HeaderValue::from_bytes(lines.next()?).ok()?,
    )]);
    let coding = ["identity", "gzip", "base64(deflate)", "br"][usize::from(choice >> 6)];
    headers.insert(header::CONTENT_ENCODING, HeaderValue::from_static(coding));
    let body = Bytes::copy_from_slice(lines.next()?);
    connector::Head::new(
        &Method::POST,
        &format!("/?{query}").parse().unwrap_or_default(),
        &headers,
    )
    .query();
    let _ = connector::read_reply(&http::Response::new(body.clone()), SMALL);
    let (mut request, mut reservation) = (
        Request::new(Connector::ALL[usize::from(*choice) % Connector::ALL.len()]),
        MemoryBudget::unlimited().reservation(),
    );
    let opened = request.open(
        Wire {
            method: &Method::GET,
            tail,
            query,
            headers: &headers,
            body,
        },
        SMALL,
        &mut reservation,
    );
    let catalog = &DEMO.as_ref()?.catalog;
    let admitted =
        opened.and_then(|()| crate::broker::admit(catalog, &mut request, None, |_| false));
    let outcome = admitted.and_then(|admitted| {
        let Some(admitted) = admitted else {
            return Ok(Outcome::Ping);
        };
        let check = |text: &str| {
            let _ = (
                rowset::Definition::sample("PERSON_SYNC").check(text, 100),
                xml::first_values(text, &["EMPLID".into()]),
            );
            Ok(())
        };
        body::decode(
            &request.segments[0],
            admitted.expect,
            SMALL,
            &mut reservation,
            check,
        )
        .map(|body| Outcome::Answered(body.into()))
    });
    Some(
        connector::render(
            &request,
            &outcome.unwrap_or_else(Outcome::Refused),
            TransactionId::generate(),
            true,
        )
        .into_body(),
    )
}

/// Gives `input` to every reader of pasted text and of files.
pub fn text(input: &[u8]) {
    connector::bodies_in(input, SMALL, &mut MemoryBudget::unlimited().reservation());
    let _ = crate::load::take_chunks(input, &mut Vec::new());
    let text = String::from_utf8_lossy(input);
    let (template, path) = text.split_once('\n').unwrap_or_default();
    let _ = (
        read_date(&text, None),
        body::redact(&text),
        xml::XPath::new(template),
        UriTemplate::parse(template).map(|template| template.fit(path, &[])),
    );
    let _ = (
        crate::cli::saved_request::read_saved(input.into()),
        body::json::field_values(&text, &["id".into()]),
        xml::tree_size(&text),
    );
    let _ = (
        connector::without_stray_password(&text),
        connector::whole_url(template),
    );
    let _ = Sheet::read(&text, <[String]>::len);
}
