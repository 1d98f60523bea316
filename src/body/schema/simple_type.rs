//! A simple type, followed down to the built-in one that it restricts.

use super::index::{Index, Node, children, kind, reference};

/// Bounds a derivation, which a broken schema can make circular.
const MAX_LINKS: usize = 64;

/// What is known about the text of an element or an attribute.
#[derive(Default)]
pub(super) struct SimpleType<'a> {
    /// Such as "int". For a list, its items'. For a union, its first member's.
    pub built_in: &'a str,
    /// The facets of each restriction, from the declaration down.
    pub restrictions: Vec<Facets<'a>>,
    /// For a list, how many of `restrictions` are its own. The others are its items'.
    pub list_restrictions: Option<usize>,
    pub is_union: bool,
}

/// The facets of one restriction, each as its name and its value.
pub(super) type Facets<'a> = Vec<(&'a str, &'a str)>;

/// Types whose facets mean the same.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Family {
    /// Text in which white space counts.
    String,
    /// Text whose white space is collapsed.
    Token,
    Integer,
    Decimal,
    Float,
    Boolean,
    /// Dates, durations, binary data, lists and unions.
    Other,
}

impl<'a> SimpleType<'a> {
    /// `node` is a declaration, a type, or a derivation inside one.
    pub fn of(index: &Index<'a>, mut node: Node<'a>) -> Self {
        let mut found = Self::default();
        for _ in 0..MAX_LINKS {
            match kind(node) {
                "restriction" => found.restrictions.push(facets_of(node)),
                "list" => found.list_restrictions = Some(found.restrictions.len()),
                "union" => found.is_union = true,
                _ => {}
            }

            let links = ["type", "base", "itemType", "memberTypes"];
            let link = links.into_iter().find(|link| node.has_attribute(*link));
            let next = match link {
                Some(link) => index.follow(node, link, "Type"),
                None => children(node).find(|child| is_part_of_simple_type(*child)),
            };

            let Some(next) = next else {
                let named = link.and_then(|link| reference(node, link));
                found.built_in = named.map_or("", |(_, name)| name);
                break;
            };
            node = next;
        }
        found
    }

    pub fn family(&self) -> Family {
        if self.is_union || self.list_restrictions.is_some() {
            return Family::Other;
        }
        Family::of(self.built_in)
    }

    /// The value that the restriction nearest to the declaration gives.
    pub fn facet(&self, name: &str) -> Option<&'a str> {
        let mut all = self.restrictions.iter().flatten();
        all.find(|(facet, _)| *facet == name).map(|facet| facet.1)
    }

    pub fn has_bounds(&self) -> bool {
        BOUNDS.iter().any(|bound| self.facet(bound).is_some())
    }
}

pub(super) const BOUNDS: [&str; 4] = [
    "minInclusive",
    "maxInclusive",
    "minExclusive",
    "maxExclusive",
];

impl Family {
    pub fn of(built_in: &str) -> Self {
        match built_in {
            "string" | "normalizedString" => Self::String,
            "token" | "language" | "anyURI" | "Name" | "NCName" | "NMTOKEN" | "ID" | "IDREF" => {
                Self::Token
            }
            "integer" | "long" | "int" | "short" | "byte" => Self::Integer,
            _ if built_in.starts_with("unsigned") || built_in.ends_with("Integer") => Self::Integer,
            "decimal" => Self::Decimal,
            "float" | "double" => Self::Float,
            "boolean" => Self::Boolean,
            _ => Self::Other,
        }
    }

    pub fn is_numeric(self) -> bool {
        matches!(self, Self::Integer | Self::Decimal | Self::Float)
    }
}

pub(super) fn facets_of<'a>(restriction: Node<'a>) -> Facets<'a> {
    children(restriction)
        .filter_map(|facet| Some((kind(facet), facet.attribute("value")?)))
        .collect()
}

/// The values of the facets called `name`.
pub(super) fn values_of<'a>(facets: &Facets<'a>, name: &str) -> Vec<&'a str> {
    let named = facets.iter().filter(|(facet, _)| *facet == name);
    named.map(|(_, value)| *value).collect()
}

fn is_part_of_simple_type(node: Node) -> bool {
    let kinds = [
        "simpleType",
        "complexType",
        "simpleContent",
        "restriction",
        "extension",
        "list",
        "union",
    ];
    kinds.contains(&kind(node))
}
