//! Invents a value of a simple type: the first of many candidates that the validator takes.

use fastrand::Rng;
use jiff::civil::Date;

use super::index::{Index, Node};
use super::pattern::Pattern;
use super::simple_type::{Family, SimpleType, values_of};
use super::validator::ValueValidator;
use crate::body::base64;

const MAX_LENGTH: usize = 10_000;
/// How many random texts are tried for a pattern whose plain ones break another facet.
const RANDOM_TRIES: usize = 500;

/// `node` is a declaration or a `simpleContent`. If nothing fits, the result is the usual value.
pub(super) fn generate<'a>(index: &Index<'a>, node: Node<'a>) -> String {
    if let Some(fixed) = node.attribute("fixed") {
        return fixed.into();
    }

    let mut simple = SimpleType::of(index, node);
    let Some(own_count) = simple.list_restrictions else {
        return atomic(&simple);
    };

    let item = SimpleType {
        built_in: simple.built_in,
        restrictions: simple.restrictions.split_off(own_count),
        ..SimpleType::default()
    };
    match simple.facet("enumeration") {
        Some(listed) => listed.into(),
        None => vec![atomic(&item); length_near(&simple, 1)].join(" "),
    }
}

fn atomic(simple: &SimpleType) -> String {
    let mut usual = Vec::new();
    for facets in &simple.restrictions {
        usual.extend(values_of(facets, "enumeration").into_iter().map(Into::into));
    }
    usual.extend(near_bounds(simple));
    usual.extend(typical(simple));

    let fallback = usual.first().cloned().unwrap_or_default();
    if simple.restrictions.is_empty() {
        return fallback;
    }
    let Some(validator) = ValueValidator::new(simple.built_in, &simple.restrictions) else {
        return fallback;
    };

    let mut candidates = usual.into_iter().chain(from_patterns(simple));
    candidates
        .find(|candidate| validator.takes(candidate))
        .unwrap_or(fallback)
}

/// Values of the built-in type, in the spellings that patterns most often ask for.
fn typical(simple: &SimpleType) -> Vec<String> {
    let spellings: &[&str] = match simple.built_in {
        "boolean" => &["true", "1"],
        "date" => &["2026-01-01", "2026-01-01Z"],
        "dateTime" => &[
            "2026-01-01T00:00:00Z",
            "2026-01-01T00:00:00",
            "2026-01-01T00:00:00.000Z",
            "2026-01-01T00:00:00+00:00",
        ],
        "time" => &["00:00:00", "00:00:00Z"],
        "duration" => &["P1D"],
        "gYear" => &["2026"],
        "gYearMonth" => &["2026-01"],
        "gMonth" => &["--01"],
        "gMonthDay" => &["--01-01"],
        "gDay" => &["---01"],
        "language" => &["en", "en-US"],
        "negativeInteger" | "nonPositiveInteger" => &["-1"],
        "base64Binary" => return vec![base64::encode(&vec![0; length_near(simple, 3)])],
        "hexBinary" => return vec!["00".repeat(length_near(simple, 1))],
        name if Family::of(name).is_numeric() => &["1", "0", "-1"],
        _ => {
            let letters = "text".chars().cycle();
            let text: String = letters.take(length_near(simple, 4)).collect();
            return vec![text.clone(), text.to_uppercase()];
        }
    };
    spellings.iter().map(|&text| text.into()).collect()
}

fn near_bounds(simple: &SimpleType) -> Vec<String> {
    let inclusive = ["minInclusive", "maxInclusive"].map(|bound| simple.facet(bound));
    let mut values: Vec<String> = inclusive.into_iter().flatten().map(Into::into).collect();

    let day = |bound| simple.facet(bound)?.get(..10)?.parse::<Date>().ok();
    let day_after = day("minExclusive").and_then(|day| day.tomorrow().ok());
    let day_before = day("maxExclusive").and_then(|day| day.yesterday().ok());
    for day in day_after.into_iter().chain(day_before) {
        values.extend([day.to_string(), format!("{day}T12:00:00Z")]);
    }

    let number = |bound| simple.facet(bound)?.parse::<f64>().ok();
    let high = number("maxExclusive").or(number("maxInclusive"));
    let inside = match (number("minExclusive"), high) {
        (Some(low), Some(high)) => vec![low + 1.0, low.midpoint(high)],
        (Some(low), None) => vec![low + 1.0],
        (None, Some(high)) => vec![(high - 1.0).min(1.0), high - 1.0],
        (None, None) => Vec::new(),
    };
    // An exclusive minimum comes before an inclusive maximum, which may be very large.
    let place = if simple.facet("minExclusive").is_some() {
        0
    } else {
        values.len()
    };
    values.splice(place..place, inside.iter().map(f64::to_string));
    values
}

/// Plain texts first, and the same random ones on every run.
fn from_patterns(simple: &SimpleType) -> impl Iterator<Item = String> {
    let patterns: Vec<Pattern> = simple
        .restrictions
        .iter()
        .flat_map(|facets| values_of(facets, "pattern"))
        .filter_map(Pattern::parse)
        .collect();

    let length = length_near(simple, 1) as u32;
    let mut plain = Vec::new();
    for pattern in &patterns {
        let repeats = (1..=length.min(40)).chain([length, 0]);
        plain.extend(repeats.map(|repeats| pattern.plain(repeats)));
    }

    let mut rng = Rng::with_seed(1);
    let random = (0..RANDOM_TRIES).map_while(move |_| {
        let pattern = rng.choice(&patterns)?;
        let max_repeats = rng.u32(1..=length.max(8));
        Some(pattern.random(&mut rng, max_repeats))
    });
    plain.into_iter().chain(random)
}

/// The length nearest to `wanted` that the facets allow.
fn length_near(simple: &SimpleType, wanted: usize) -> usize {
    let facet = |name| simple.facet(name)?.trim().parse::<usize>().ok();
    let min = facet("length").or(facet("minLength")).unwrap_or(0);
    let max = facet("length").or(facet("maxLength")).unwrap_or(MAX_LENGTH);
    wanted.max(min).min(max).min(MAX_LENGTH)
}
