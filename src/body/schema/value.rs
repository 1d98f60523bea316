//! Invents a value of a simple type.

use std::collections::HashMap;

use regex_syntax::hir::{Class, Hir, HirKind};
use roxmltree::Node;

use super::example::{Index, children, qualified};

pub(super) fn generate<'a>(index: &Index<'a>, declaration: Node<'a, 'a>) -> String {
    let (built_in, facets) = derivation(index, declaration);
    if let Some(value) = declaration
        .attribute("fixed")
        .or(facets.get("enumeration").copied())
    {
        return value.into();
    }
    let number = |facet: &str| {
        facets
            .get(facet)
            .and_then(|value| value.parse::<f64>().ok())
    };
    let least_length = number("length")
        .or(number("minLength"))
        .map_or(0, |length| length.min(10_000.0) as usize);
    let most_length = number("length")
        .or(number("maxLength"))
        .map_or(usize::MAX, |length| length as usize);
    // On a date or a bounded number, a pattern mostly only picks a spelling.
    let is_free = !built_in.starts_with("date") && !facets.contains_key("minInclusive");
    if let Some(pattern) = facets
        .get("pattern")
        .filter(|_| is_free)
        .and_then(|pattern| parse_pattern(pattern))
    {
        let mut attempts =
            (0..=least_length.max(1)).map(|repeats| matching(&pattern, repeats as u32));
        return attempts
            .find(|value| value.len() >= least_length.max(1))
            .unwrap_or_default();
    }
    if let Some(bound) = facets.get("minInclusive").or(facets
        .get("maxInclusive")
        .filter(|_| number("minExclusive").is_none()))
    {
        return (*bound).into();
    }
    let day = |facet: &str| {
        facets
            .get(facet)?
            .get(..10)?
            .parse::<jiff::civil::Date>()
            .ok()
    };
    if let Some(day) = day("minExclusive")
        .and_then(|day| day.tomorrow().ok())
        .or_else(|| day("maxExclusive")?.yesterday().ok())
    {
        return if built_in == "date" {
            day.to_string()
        } else {
            format!("{day}T12:00:00Z")
        };
    }
    let fixed = match built_in {
        "boolean" => "true",
        "date" => "2026-01-01",
        "dateTime" => "2026-01-01T00:00:00Z",
        "time" => "00:00:00",
        "duration" => "P1D",
        "gYear" => "2026",
        "gYearMonth" => "2026-01",
        "gMonth" => "--01",
        "gMonthDay" => "--01-01",
        "gDay" => "---01",
        "language" => "en",
        "negativeInteger" | "nonPositiveInteger" => "-1",
        "base64Binary" => {
            return crate::body::base64::encode(&vec![0; least_length.max(3).min(most_length)]);
        }
        "hexBinary" => return "00".repeat(least_length.max(1).min(most_length)),
        name if is_numeric(name) => {
            return match (
                number("minExclusive"),
                number("maxExclusive").or(number("maxInclusive")),
            ) {
                (Some(low), Some(high))
                    if high - low <= 1.0 && !name.to_lowercase().contains("int") =>
                {
                    (low + high) / 2.0
                }
                (Some(low), _) => low + 1.0,
                (None, Some(high)) => (high - 1.0).min(1.0),
                (None, None) => 1.0,
            }
            .to_string();
        }
        _ => {
            return "text"
                .chars()
                .cycle()
                .take(4.max(least_length).min(most_length))
                .collect();
        }
    };
    fixed.into()
}

fn is_numeric(built_in: &str) -> bool {
    let name = built_in.to_lowercase();
    [
        "int", "integer", "long", "short", "byte", "decimal", "float", "double",
    ]
    .iter()
    .any(|ending| name.ends_with(ending))
}

/// Follows a type down to XML Schema's own, collecting facets. The one nearest the declaration wins.
fn derivation<'a>(
    index: &Index<'a>,
    mut node: Node<'a, 'a>,
) -> (&'a str, HashMap<&'a str, &'a str>) {
    let mut facets = HashMap::new();
    for _ in 0..64 {
        for facet in children(node) {
            if let Some(value) = facet.attribute("value") {
                facets.entry(facet.tag_name().name()).or_insert(value);
            }
        }
        let link = ["type", "base", "itemType", "memberTypes"]
            .into_iter()
            .find(|link| node.has_attribute(*link));
        let next = match link {
            Some(link) => index.follow(node, link, "Type"),
            None => children(node).next(),
        };
        let name = link
            .and_then(|link| node.attribute(link)?.split_whitespace().next())
            .unwrap_or_default();
        match next {
            Some(next) => node = next,
            None => return (qualified(node, name).1, facets),
        }
    }
    ("", facets)
}

fn parse_pattern(pattern: &str) -> Option<Hir> {
    let classes = [
        ("$", "[$]"),
        (r"\i", "[A-Za-z_]"),
        (r"\c", r"[\w.-]"),
        (r"\p{L}", "[A-Za-z]"),
        (r"\p{Lu}", "[A-Z]"),
        (r"\p{Ll}", "[a-z]"),
        (r"\p{N}", r"\d"),
        (r"\p{Nd}", r"\d"),
    ];
    let ascii = classes
        .iter()
        .fold(pattern.to_owned(), |pattern, (class, same)| {
            pattern.replace(class, same)
        });
    regex_syntax::ParserBuilder::new()
        .unicode(false)
        .utf8(false)
        .build()
        .parse(&ascii)
        .ok()
}

/// A text that matches, with each open repetition taken `repeats` times.
fn matching(pattern: &Hir, repeats: u32) -> String {
    match pattern.kind() {
        HirKind::Literal(literal) => String::from_utf8_lossy(&literal.0).into(),
        HirKind::Class(class) => {
            let holds = |byte: &u8| match class {
                Class::Bytes(class) => class
                    .iter()
                    .any(|range| (range.start()..=range.end()).contains(byte)),
                Class::Unicode(class) => class
                    .iter()
                    .any(|range| (range.start()..=range.end()).contains(&char::from(*byte))),
            };
            b"1Aa"
                .iter()
                .copied()
                .chain(b' '..=b'~')
                .find(holds)
                .map(|byte| char::from(byte).into())
                .unwrap_or_default()
        }
        HirKind::Repetition(repetition) => {
            let count = repeats
                .clamp(repetition.min, repetition.max.unwrap_or(u32::MAX))
                .min(1000);
            matching(&repetition.sub, repeats.min(1)).repeat(count as usize)
        }
        HirKind::Capture(group) => matching(&group.sub, repeats),
        HirKind::Concat(parts) => parts.iter().map(|part| matching(part, repeats)).collect(),
        HirKind::Alternation(choices) => matching(&choices[0], repeats),
        HirKind::Empty | HirKind::Look(_) => String::new(),
    }
}
