//! The constructs of a schema on which the validator's verdict can still differ from the standard.

use std::collections::HashSet;

use indexmap::IndexMap;
use uppsala::XsdRegex;

use super::SchemaDocument;
use super::adjust::{Adjustments, Need};
use super::index::{Index, Node, Occurs, children, descendants, kind, parent_kind};
use super::rewrite::{all_group, can_repeat_choice, groups_used_by};
use super::simple_type::{Family, SimpleType, facets_of};

/// One sentence for each kind of construct, with its first place.
pub(super) fn describe(
    documents: &[SchemaDocument],
    index: &Index,
    adjustments: &Adjustments,
) -> Vec<String> {
    let mut found: IndexMap<&str, Vec<(&str, Node)>> = IndexMap::new();
    for (document, root) in documents.iter().zip(index.roots()) {
        for node in descendants(*root) {
            if let Some(gap) = gap_at(index, adjustments, node) {
                found.entry(gap).or_default().push((&document.name, node));
            }
        }
    }

    let mut sentences = Vec::new();
    for (gap, places) in found {
        let (file, first) = places[0];
        let line = first.document().text_pos_at(first.range().start).row;
        let others = match places.len() - 1 {
            0 => String::new(),
            more => format!(" (and {more} more)"),
        };
        sentences.push(format!("{file}, line {line}{others}: {gap}."));
    }
    sentences
}

fn gap_at<'a>(
    index: &Index<'a>,
    adjustments: &Adjustments,
    node: Node<'a>,
) -> Option<&'static str> {
    if Occurs::of(node).min > 1 && is_miscounted(node) {
        return Some("minOccurs above 1 is not enforced rightly where repetitions are nested");
    }

    match kind(node) {
        "element" | "attribute" => gap_in_declaration(index, adjustments, node),
        "union" => Some("xs:union is not enforced, so any text passes"),
        "restriction" if parent_kind(node) == "simpleContent" && !facets_of(node).is_empty() => {
            Some("the facets of a simpleContent restriction are not enforced")
        }
        "pattern" if XsdRegex::compile(node.attribute("value")?).is_err() => {
            Some("this pattern cannot be read, so every value is refused")
        }
        "group" if parent_kind(node) == "schema" && is_recursive(index, node) => {
            Some("a group that contains itself is not enforced, so nesting may be refused")
        }
        "all" | "group" => gap_in_all_group(index, node),
        "assert" | "assertion" | "alternative" | "openContent" | "override" => {
            Some("the additions of XML Schema 1.1, such as xs:assert, are not enforced")
        }
        _ => None,
    }
}

fn gap_in_declaration<'a>(
    index: &Index<'a>,
    adjustments: &Adjustments,
    node: Node<'a>,
) -> Option<&'static str> {
    if node.has_attribute("ref") && node.has_attribute("fixed") {
        return Some("a fixed value beside ref is not enforced");
    }

    let simple = SimpleType::of(index, node);
    if matches!(simple.built_in, "ID" | "IDREF" | "IDREFS") {
        return Some("it is not enforced that an ID is unique, or that an IDREF names one");
    }
    if simple.built_in == "duration" && simple.has_bounds() {
        return Some("bounds on a duration are not enforced by its value, but by its text");
    }

    let need = Need::of(index, node);
    let is_disputed = adjustments.is_disputed(node);
    if simple.family() == Family::Float && simple.has_bounds() && (is_disputed || !need.plain_float)
    {
        return Some("bounds on this float are not enforced rightly for a value with an exponent");
    }
    if is_disputed && need.abstract_type.is_some() {
        return Some("it is not enforced that this element of an abstract type has an xsi:type");
    }
    if is_disputed && need.value_if_empty.is_some() {
        return Some("this default or fixed value is not applied, so an empty element is refused");
    }
    None
}

fn gap_in_all_group<'a>(index: &Index<'a>, particle: Node<'a>) -> Option<&'static str> {
    all_group(index, particle)?;
    if matches!(parent_kind(particle), "extension" | "restriction") {
        return Some("xs:all in a derived type is not enforced, so any content passes");
    }
    if Occurs::of(particle).min == 0 {
        return Some("minOccurs=\"0\" on xs:all is not enforced, so its elements are required");
    }
    None
}

/// The validator gives each repetition all that it can take, and never goes back. That matters only
/// to a `particle` that must occur several times, if it repeats inside or around another.
fn is_miscounted(particle: Node) -> bool {
    let is_compositor = |node: &Node| matches!(kind(*node), "sequence" | "choice");
    let mut around = particle.ancestors().skip(1).take_while(is_compositor);

    around.any(|outer| Occurs::of(outer).max != Some(1))
        || has_varying_part(particle)
        || (kind(particle) == "choice" && !can_repeat_choice(particle))
}

fn has_varying_part(particle: Node) -> bool {
    match kind(particle) {
        "sequence" | "choice" => children(particle)
            .any(|part| Occurs::of(part) != Occurs::ONCE || has_varying_part(part)),
        // What it holds is not looked up.
        "group" => true,
        _ => false,
    }
}

fn is_recursive<'a>(index: &Index<'a>, group: Node<'a>) -> bool {
    let mut seen = HashSet::new();
    let mut waiting = groups_used_by(index, group);
    while let Some(used) = waiting.pop() {
        if seen.insert(used) {
            waiting.extend(groups_used_by(index, used));
        }
    }
    seen.contains(&group)
}
