//! The fuzz targets. Each takes any bytes, and panics only if psigw is wrong.
//!
//! A target that needs several texts takes them apart at each line `---`.

mod bodies;
mod files;
mod wire;

pub use bodies::{fields, schema, stub, xml, xpath};
pub use files::{config, csv, import, text};
pub use wire::{reply, request, service};

use super::uncharged;
use crate::body::{self, DecodeLimits, zip};

const SMALL: DecodeLimits = {
    let mebibyte = zip::Limit::new(1 << 20, "");
    DecodeLimits {
        wire: mebibyte,
        decoded: mebibyte,
        xml_depth: 100,
        parts: 100,
    }
};

/// Those that the input lacks are empty.
fn parts<const N: usize>(input: &[u8]) -> [String; N] {
    let text = String::from_utf8_lossy(input);
    let mut parts = text.splitn(N, "\n---\n");
    std::array::from_fn(|_| parts.next().unwrap_or_default().into())
}

fn is_well_formed(text: &str) -> bool {
    body::xml::check(text, SMALL.xml_depth).is_ok()
}

#[track_caller]
fn assert_well_formed(text: &str) {
    assert!(is_well_formed(text), "{text:?} is not well-formed");
}
