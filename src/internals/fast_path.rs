//! The steps of a request that the benchmarks time, one by one.

use std::sync::Arc;

use bytes::Bytes;

use super::uncharged;
use crate::body::{self, DecodeLimits, Expect, Packing, Segment, rowset, xml, zip};
use crate::catalog::{Catalog, Definitions, RoutingQuery, today};
use crate::model::{Routing, RoutingType};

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
