//! Invents a document from a schema: every element once, in order, and the first of each choice.

use std::fmt::Write;

use roxmltree::{Document, Node};

use super::{Schema, XSD, value};
use crate::body::xml::escape;

/// Optional content is left out past this many elements, which keeps an example editable.
const ROOMY: usize = 300;
const DEEPEST: usize = 40;

pub(super) fn generate(schema: &Schema) -> String {
    let trees: Vec<_> = schema
        .set
        .documents
        .iter()
        .filter_map(|document| Document::parse(&document.text).ok())
        .collect();
    let index = Index(trees.iter().map(Document::root_element).collect());
    let mut generator = Generator {
        index: &index,
        open: Vec::new(),
        written: 0,
    };
    let mut text = String::new();
    if let Some(root) = index.named("element", &schema.namespace, &schema.element) {
        generator.element(root, "", &mut text);
    }
    text.trim_start().to_owned()
}

/// The roots of a set's documents.
pub(super) struct Index<'a>(Vec<Node<'a, 'a>>);

impl<'a> Index<'a> {
    fn named(&self, kind: &str, namespace: &str, name: &str) -> Option<Node<'a, 'a>> {
        let candidates = self.0.iter().flat_map(|root| children(*root));
        let matching = candidates.filter(|node| {
            node.tag_name().name().ends_with(kind) && node.attribute("name") == Some(name)
        });
        matching.min_by_key(|node| target_namespace(*node) != namespace)
    }

    /// For an abstract element or type, one that may stand in its place.
    fn concrete(&self, definition: Node<'a, 'a>) -> Node<'a, 'a> {
        let is_abstract = |node: &Node| matches!(node.attribute("abstract"), Some("true" | "1"));
        let parent_of = |node: &Node<'a, 'a>| {
            let base = children(*node)
                .flat_map(children)
                .find_map(|derivation| self.follow(derivation, "base", "complexType"));
            self.follow(*node, "substitutionGroup", "element").or(base)
        };
        let descends = |node: &Node<'a, 'a>| {
            std::iter::successors(Some(*node), parent_of)
                .take(DEEPEST)
                .any(|ancestor| ancestor == definition)
        };
        let heir = || {
            self.0
                .iter()
                .flat_map(|root| children(*root))
                .find(|node| !is_abstract(node) && descends(node))
        };
        if is_abstract(&definition) {
            heir().unwrap_or(definition)
        } else {
            definition
        }
    }

    /// An included schema with no namespace of its own takes the including one's.
    fn namespace(&self, node: Node<'a, 'a>) -> &'a str {
        let includes = |root: &&Node| children(**root).any(|link| link.has_tag_name("include"));
        let includer = self
            .0
            .iter()
            .filter(includes)
            .find_map(|root| root.attribute("targetNamespace"));
        Some(target_namespace(node))
            .filter(|own| !own.is_empty())
            .or(includer)
            .unwrap_or_default()
    }

    /// What the qualified name in `node`'s `attribute` refers to. `None` also for XML Schema's own types.
    pub(super) fn follow(
        &self,
        node: Node<'a, 'a>,
        attribute: &str,
        kind: &str,
    ) -> Option<Node<'a, 'a>> {
        let (namespace, name) = qualified(node, node.attribute(attribute)?);
        self.named(kind, namespace, name)
            .filter(|_| namespace != XSD)
    }
}

pub(super) fn qualified<'a>(node: Node<'a, 'a>, name: &'a str) -> (&'a str, &'a str) {
    let (prefix, local) = name
        .split_once(':')
        .map_or((None, name), |(prefix, local)| (Some(prefix), local));
    (node.lookup_namespace_uri(prefix).unwrap_or_default(), local)
}

pub(super) fn children<'a>(node: Node<'a, 'a>) -> impl Iterator<Item = Node<'a, 'a>> {
    node.children().filter(|child| {
        child.tag_name().namespace() == Some(XSD) && !child.has_tag_name("annotation")
    })
}

fn target_namespace<'a>(node: Node<'a, 'a>) -> &'a str {
    node.document()
        .root_element()
        .attribute("targetNamespace")
        .unwrap_or_default()
}

/// The namespace of an element or attribute, given the schema's `elementFormDefault` or `attributeFormDefault`.
fn namespace_of<'a>(index: &Index<'a>, declaration: Node<'a, 'a>, default: &str) -> &'a str {
    let schema = declaration.document().root_element();
    let form = declaration.attribute("form").or(schema.attribute(default));
    if declaration.parent() == Some(schema) || form == Some("qualified") {
        index.namespace(declaration)
    } else {
        ""
    }
}

struct Generator<'a> {
    index: &'a Index<'a>,
    /// The definitions being expanded. One that comes up again is recursive.
    open: Vec<Node<'a, 'a>>,
    written: usize,
}

/// An element while its type is being read.
#[derive(Default)]
struct Draft<'a> {
    namespace: &'a str,
    attributes: String,
    children: String,
    value: String,
}

impl<'a> Generator<'a> {
    fn element(&mut self, declaration: Node<'a, 'a>, parent_namespace: &str, out: &mut String) {
        let declaration = self.index.concrete(
            self.index
                .follow(declaration, "ref", "element")
                .unwrap_or(declaration),
        );
        let Some(name) = declaration.attribute("name") else {
            return;
        };
        let mut draft = Draft {
            namespace: namespace_of(self.index, declaration, "elementFormDefault"),
            ..Draft::default()
        };
        self.written += 1;
        let inline = children(declaration).find(|child| child.tag_name().name().ends_with("Type"));
        match self.index.follow(declaration, "type", "Type").or(inline) {
            Some(complex) if complex.has_tag_name("complexType") => {
                let concrete = self.index.concrete(complex);
                if let Some(name) = concrete.attribute("name").filter(|_| concrete != complex) {
                    let (prefix, declared) = match self.index.namespace(concrete) {
                        "" => ("", String::new()),
                        namespace => ("t:", format!(" xmlns:t=\"{}\"", escape(namespace))),
                    };
                    draft.attributes = format!(
                        " xmlns:xsi=\"{XSD}-instance\"{declared} xsi:type=\"{prefix}{name}\""
                    );
                }
                self.content(concrete, &mut draft);
            }
            _ => draft.value = value::generate(self.index, declaration),
        }
        let Draft {
            namespace,
            mut attributes,
            children,
            value,
        } = draft;
        if namespace != parent_namespace {
            attributes = format!(" xmlns=\"{}\"{attributes}", escape(namespace));
        }
        let _ = match children.is_empty() {
            true => write!(out, "\n<{name}{attributes}>{}</{name}>", escape(&value)),
            false => write!(
                out,
                "\n<{name}{attributes}>{}\n</{name}>",
                children.replace('\n', "\n  ")
            ),
        };
    }

    fn content(&mut self, definition: Node<'a, 'a>, draft: &mut Draft<'a>) {
        if self.open.len() < DEEPEST * 3 && self.written < ROOMY * 100 {
            self.open.push(definition);
            children(definition).for_each(|part| self.part(part, draft));
            self.open.pop();
        }
    }

    fn part(&mut self, part: Node<'a, 'a>, draft: &mut Draft<'a>) {
        let least = part
            .attribute("minOccurs")
            .and_then(|count| count.parse().ok())
            .unwrap_or(1_usize);
        let leave_out =
            self.written > ROOMY || self.recurs(part) || part.attribute("maxOccurs") == Some("0");
        for _ in 0..if least == 0 {
            usize::from(!leave_out)
        } else {
            least.min(ROOMY)
        } {
            match part.tag_name().name() {
                "element" => self.element(part, draft.namespace, &mut draft.children),
                "any" if least > 0 => {
                    let other = part.attribute("namespace") == Some("##other");
                    draft.children += if other {
                        "\n<any xmlns=\"urn:example\"/>"
                    } else {
                        "\n<any/>"
                    };
                }
                "choice" => {
                    let choice = children(part).min_by_key(|choice| self.recurs(*choice));
                    choice
                        .into_iter()
                        .for_each(|choice| self.part(choice, draft));
                }
                "attribute" => self.attribute(part, draft),
                kind @ ("group" | "attributeGroup") => {
                    self.index
                        .follow(part, "ref", kind)
                        .into_iter()
                        .for_each(|group| self.content(group, draft));
                }
                "simpleContent" => {
                    self.content(part, draft);
                    draft.value = value::generate(self.index, part);
                }
                "extension" => {
                    self.index
                        .follow(part, "base", "complexType")
                        .into_iter()
                        .for_each(|base| self.content(base, draft));
                    self.content(part, draft);
                }
                "restriction" => {
                    // It restates its base's elements, and inherits its attributes.
                    self.content(part, draft);
                    let inherited = self
                        .index
                        .follow(part, "base", "complexType")
                        .into_iter()
                        .flat_map(children);
                    inherited
                        .filter(|part| part.has_tag_name("attribute"))
                        .for_each(|usage| self.attribute(usage, draft));
                }
                "sequence" | "all" | "complexContent" => self.content(part, draft),
                _ => {}
            }
        }
    }

    fn recurs(&self, part: Node<'a, 'a>) -> bool {
        let part = self.index.follow(part, "ref", "element").unwrap_or(part);
        let mut definitions = self
            .index
            .follow(part, "type", "Type")
            .into_iter()
            .chain(children(part))
            .chain([part]);
        definitions.any(|definition| self.open.contains(&definition))
    }

    fn attribute(&mut self, usage: Node<'a, 'a>, draft: &mut Draft<'a>) {
        let declaration = self
            .index
            .follow(usage, "ref", "attribute")
            .unwrap_or(usage);
        let wanted =
            usage.attribute("use") == Some("required") || declaration.has_attribute("fixed");
        let Some(name) = declaration
            .attribute("name")
            .filter(|name| wanted && !draft.attributes.contains(&format!(" {name}=")))
        else {
            return;
        };
        let value = value::generate(self.index, declaration);
        let prefix = format!("a{}", draft.attributes.len());
        let _ = match namespace_of(self.index, declaration, "attributeFormDefault") {
            "" => write!(draft.attributes, " {name}=\"{}\"", escape(&value)),
            namespace => write!(
                draft.attributes,
                " xmlns:{prefix}=\"{}\" {prefix}:{name}=\"{}\"",
                escape(namespace),
                escape(&value)
            ),
        };
    }
}
