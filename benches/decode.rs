//! The fast path beside the plain pipeline, and resolving in a small and a large catalog.
//!
//! Contenders take turns, and each keeps its best round, because a shared machine slows down for seconds at a time.

use std::hint::black_box;
use std::time::{Duration, Instant};

use base64::Engine;
use bytes::Bytes;
use psigw::internals;

const PREFIXED: &str = "1 MB, prefixed";
const ROUNDS: usize = 9;
const ROUND: Duration = Duration::from_millis(60);

struct Document {
    text: String,
    zlib: Bytes,
    packed: Bytes,
}

type Stage = fn(&Document) -> bool;

/// Every name gets a prefix, as some SOAP toolkits write them.
fn with_prefixes(rowset: &str) -> String {
    let root = rowset
        .split_once('\n')
        .map_or(rowset, |(_declaration, root)| root);
    root.replace('<', "<m:")
        .replace("<m:/", "</m:")
        .replacen('>', " xmlns:m='urn:example'>", 1)
}

fn plain_base64(packed: &[u8]) -> Option<Vec<u8>> {
    let stripped: Vec<u8> = packed
        .iter()
        .copied()
        .filter(|byte| !byte.is_ascii_whitespace())
        .collect();
    base64::engine::general_purpose::STANDARD
        .decode(stripped)
        .ok()
}

fn plain_inflate(zlib: &[u8]) -> Option<Vec<u8>> {
    miniz_oxide::inflate::decompress_to_vec_zlib(zlib).ok()
}

/// The conforming pull parser, which is faster than any tree parser tried.
fn plain_check(bytes: &[u8]) -> bool {
    std::str::from_utf8(bytes)
        .is_ok_and(|text| uppsala::PullParser::new(text).all(|event| event.is_ok()))
}

const STAGES: [(&str, Stage, Stage); 4] = [
    (
        "BASE64",
        |document| plain_base64(&document.packed).is_some(),
        |document| internals::base64(&document.packed).is_some(),
    ),
    (
        "inflate",
        |document| plain_inflate(&document.zlib).is_some(),
        |document| internals::inflate(&document.zlib).is_some(),
    ),
    (
        "XML check",
        |document| plain_check(document.text.as_bytes()),
        |document| internals::check_xml(document.text.as_bytes()),
    ),
    (
        "whole path",
        |document| {
            plain_base64(&document.packed)
                .and_then(|zlib| plain_inflate(&zlib))
                .is_some_and(|bytes| plain_check(&bytes))
        },
        |document| internals::decode(&document.packed) == Some(document.text.len()),
    ),
];

/// For each contender, its best units a second. A pass returns how many units it did.
fn race<const N: usize>(passes: [&dyn Fn() -> usize; N]) -> [f64; N] {
    let mut best = [0.0_f64; N];
    for _ in 0..ROUNDS {
        for (pass, best) in passes.iter().zip(&mut best) {
            let (started, mut units) = (Instant::now(), 0);
            while started.elapsed() < ROUND {
                units += pass();
            }
            *best = best.max(units as f64 / started.elapsed().as_secs_f64());
        }
    }
    best
}

fn main() {
    println!(
        "{:<16}{:<12}{:>12}{:>12}{:>8}",
        "size", "stage", "plain MB/s", "psigw MB/s", "ratio"
    );
    let sizes = [
        ("2 KB", 2 << 10, 256),
        ("64 KB", 64 << 10, 16),
        ("1 MB", 1 << 20, 4),
        ("16 MB", 16 << 20, 2),
        (PREFIXED, 1 << 20, 4),
    ];
    for (label, size, count) in sizes {
        let document = |seed| {
            let text = internals::rowset(size, seed);
            let text = if label == PREFIXED {
                with_prefixes(&text)
            } else {
                text
            };
            let packed = internals::pack(&text);
            Document {
                zlib: internals::base64(&packed)
                    .expect("it was just encoded")
                    .into(),
                text,
                packed,
            }
        };
        let documents: Vec<_> = (0..count).map(document).collect();
        let pass = |stage: Stage| {
            documents
                .iter()
                .inspect(|document| assert!(stage(black_box(document))))
                .map(|document| document.text.len())
                .sum()
        };
        for (name, plain, fast) in STAGES {
            let [plain, fast] = race([&|| pass(plain), &|| pass(fast)]);
            println!(
                "{label:<16}{name:<12}{:>12.0}{:>12.0}{:>8.1}",
                plain / 1e6,
                fast / 1e6,
                fast / plain
            );
        }
    }

    let (small, large) = (internals::resolver(10), internals::resolver(100_000));
    let asked = |step: usize, count| {
        (0..count)
            .map(|n| n * step)
            .map(|n| (format!("NODE_{}", n % 100), format!("OPERATION_{n}.v1")))
            .collect::<Vec<_>>()
    };
    let (near, spread, everything) = (asked(1, 10), asked(9973, 10), asked(1, 100_000));
    let pass = |resolve: &dyn Fn(&str, &str) -> bool, asked: &[(String, String)]| {
        let repeated = asked.iter().cycle().take(asked.len().max(1000));
        repeated
            .inspect(|(node, name)| assert!(resolve(node, name)))
            .count()
    };
    let [ten, many, cold] = race([&|| pass(&small, &near), &|| pass(&large, &spread), &|| {
        pass(&large, &everything)
    }])
    .map(|rate| 1e9 / rate);
    println!(
        "\nresolving ten names: {ten:.0} ns among 10 transactions, {many:.0} ns among 100,000 (ratio {:.2})",
        many / ten
    );
    println!("resolving each of the 100,000 in turn, from cold caches: {cold:.0} ns");
}
