//! Finding one's way in parsed schema documents.

use std::collections::HashMap;

use roxmltree::Document;

use super::{SchemaDocument, XSD};

pub(super) type Node<'a> = roxmltree::Node<'a, 'a>;

/// The documents of a set, and their top-level definitions by name.
pub(super) struct Index<'a> {
    roots: Vec<Node<'a>>,
    by_name: HashMap<&'a str, Vec<Node<'a>>>,
    /// An included schema with no namespace of its own takes this one, the including schema's.
    includer_namespace: &'a str,
}

/// The values of `minOccurs` and `maxOccurs`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Occurs {
    pub min: usize,
    /// `None` is unbounded.
    pub max: Option<usize>,
}

pub(super) fn parse_all(documents: &[SchemaDocument]) -> Result<Vec<Document<'_>>, String> {
    let mut trees = Vec::new();
    for SchemaDocument { name, text, .. } in documents {
        trees.push(Document::parse(text).map_err(|error| format!("{name}: {error}"))?);
    }
    Ok(trees)
}

impl<'a> Index<'a> {
    pub fn new(trees: &'a [Document<'a>]) -> Self {
        let roots: Vec<_> = trees.iter().map(Document::root_element).collect();

        let mut by_name: HashMap<_, Vec<_>> = HashMap::new();
        for definition in roots.iter().flat_map(|root| children(*root)) {
            if let Some(name) = definition.attribute("name") {
                by_name.entry(name).or_default().push(definition);
            }
        }

        let includer_namespace = roots
            .iter()
            .filter(|root| children(**root).any(|link| kind(link) == "include"))
            .find_map(|root| root.attribute("targetNamespace"))
            .unwrap_or_default();
        Self {
            roots,
            by_name,
            includer_namespace,
        }
    }

    /// In the order of the documents.
    pub fn roots(&self) -> &[Node<'a>] {
        &self.roots
    }

    pub fn top_level(&self) -> impl Iterator<Item = Node<'a>> {
        self.roots.iter().flat_map(|root| children(*root))
    }

    /// A top-level definition whose kind ends in `ending`, so "Type" finds both kinds of type.
    pub fn named(&self, ending: &str, namespace: &str, name: &str) -> Option<Node<'a>> {
        let candidates = self.by_name.get(name)?.iter().copied();
        candidates
            .filter(|node| kind(*node).ends_with(ending))
            .min_by_key(|node| target_namespace(*node) != namespace)
    }

    /// What the name in `node`'s `attribute` refers to. `None` also for XML Schema's own types.
    pub fn follow(&self, node: Node<'a>, attribute: &str, ending: &str) -> Option<Node<'a>> {
        let (namespace, name) = reference(node, attribute)?;
        if namespace == XSD {
            return None;
        }
        self.named(ending, namespace, name)
    }

    /// The declaration that an element or attribute refers to, or else itself.
    pub fn declaration(&self, usage: Node<'a>) -> Node<'a> {
        self.follow(usage, "ref", kind(usage)).unwrap_or(usage)
    }

    /// A declaration's named or inline type, unless it is one of XML Schema's own.
    pub fn type_of(&self, declaration: Node<'a>) -> Option<Node<'a>> {
        self.follow(declaration, "type", "Type")
            .or_else(|| children(declaration).find(|child| kind(*child).ends_with("Type")))
    }

    /// The namespace that a top-level definition is in.
    pub fn namespace(&self, node: Node<'a>) -> &'a str {
        match target_namespace(node) {
            "" => self.includer_namespace,
            own => own,
        }
    }

    /// The namespace that a declared element or attribute has in a body.
    pub fn namespace_in_body(&self, declaration: Node<'a>) -> &'a str {
        let schema = declaration.document().root_element();
        let default_form = match kind(declaration) {
            "attribute" => schema.attribute("attributeFormDefault"),
            _ => schema.attribute("elementFormDefault"),
        };

        let form = declaration.attribute("form").or(default_form);
        if declaration.parent() == Some(schema) || form == Some("qualified") {
            self.namespace(declaration)
        } else {
            ""
        }
    }
}

impl Occurs {
    pub const ONCE: Self = Self {
        min: 1,
        max: Some(1),
    };

    pub fn of(particle: Node) -> Self {
        let count = |name| {
            particle
                .attribute(name)
                .map(|text| text.trim().parse().ok())
        };
        Self {
            min: count("minOccurs").flatten().unwrap_or(1),
            max: count("maxOccurs").unwrap_or(Some(1)),
        }
    }
}

/// The local name of a schema's element, such as "sequence".
pub(super) fn kind<'a>(node: Node<'a>) -> &'a str {
    node.tag_name().name()
}

pub(super) fn parent_kind<'a>(node: Node<'a>) -> &'a str {
    node.parent().map_or("", kind)
}

/// XML Schema's own elements inside `node`, without annotations.
pub(super) fn children<'a>(node: Node<'a>) -> impl Iterator<Item = Node<'a>> {
    node.children()
        .filter(|child| child.tag_name().namespace() == Some(XSD) && kind(*child) != "annotation")
}

/// [`children`], at any depth.
pub(super) fn descendants<'a>(node: Node<'a>) -> Vec<Node<'a>> {
    let mut found = Vec::new();
    for child in children(node) {
        found.push(child);
        found.extend(descendants(child));
    }
    found
}

/// The namespace and the local name in `node`'s `attribute`. Of a list, the first.
pub(super) fn reference<'a>(node: Node<'a>, attribute: &str) -> Option<(&'a str, &'a str)> {
    let name = node.attribute(attribute)?.split_whitespace().next()?;
    let (prefix, local) = match name.split_once(':') {
        Some((prefix, local)) => (Some(prefix), local),
        None => (None, name),
    };
    Some((node.lookup_namespace_uri(prefix).unwrap_or_default(), local))
}

pub(super) fn is_true(node: Node, attribute: &str) -> bool {
    matches!(node.attribute(attribute), Some("true" | "1"))
}

fn target_namespace<'a>(node: Node<'a>) -> &'a str {
    let schema = node.document().root_element();
    schema.attribute("targetNamespace").unwrap_or_default()
}
