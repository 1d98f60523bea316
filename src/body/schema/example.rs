//! Invents a document from a schema: every element once, in order, and the first of each choice.

use std::fmt::Write;

use roxmltree::{Document, Node};

use super::{Schema, XSD, value};
use crate::body::xml::escape;

/// Optional content is left out past this many elements, which keeps an example editable.
const ROOMY: usize = 300;
const DEEPEST: usize = 40;

pub(super) fn generate(schema: &Schema) -> String {
    let trees: Vec<_> =
        schema.set.documents.iter().filter_map(|document| Document::parse(&document.text).ok()).collect();
    let index = Index(trees.iter().map(Document::root_element).collect());
    let mut generator = Generator { index: &index, open: Vec::new(), written: 0 };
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
        let matching =
            candidates.filter(|node| node.tag_name().name().ends_with(kind) && node.attribute("name") == Some(name));
        // An included schema with no namespace of its own takes the including one's.
        matching.min_by_key(|node| target_namespace(*node) != namespace)
    }

    /// What the qualified name in `node`'s `attribute` refers to. `None` also for XML Schema's own types.
    pub(super) fn follow(&self, node: Node<'a, 'a>, attribute: &str, kind: &str) -> Option<Node<'a, 'a>> {
        let (namespace, name) = qualified(node, node.attribute(attribute)?);
        self.named(kind, namespace, name).filter(|_| namespace != XSD)
    }
}

pub(super) fn qualified<'a>(node: Node<'a, 'a>, name: &'a str) -> (&'a str, &'a str) {
    let (prefix, local) = name.split_once(':').map_or((None, name), |(prefix, local)| (Some(prefix), local));
    (node.lookup_namespace_uri(prefix).unwrap_or_default(), local)
}

pub(super) fn children<'a>(node: Node<'a, 'a>) -> impl Iterator<Item = Node<'a, 'a>> {
    node.children().filter(|child| child.tag_name().namespace() == Some(XSD) && !child.has_tag_name("annotation"))
}

fn target_namespace<'a>(node: Node<'a, 'a>) -> &'a str {
    node.document().root_element().attribute("targetNamespace").unwrap_or_default()
}

/// The namespace of an element or attribute, given the schema's `elementFormDefault` or `attributeFormDefault`.
fn namespace_of<'a>(declaration: Node<'a, 'a>, default: &str) -> &'a str {
    let schema = declaration.document().root_element();
    let form = declaration.attribute("form").or(schema.attribute(default));
    if declaration.parent() == Some(schema) || form == Some("qualified") { target_namespace(declaration) } else { "" }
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
        let declaration = self.index.follow(declaration, "ref", "element").unwrap_or(declaration);
        let Some(name) = declaration.attribute("name") else { return };
        let mut draft = Draft { namespace: namespace_of(declaration, "elementFormDefault"), ..Draft::default() };
        self.written += 1;
        let inline = children(declaration).find(|child| child.tag_name().name().ends_with("Type"));
        match self.index.follow(declaration, "type", "Type").or(inline) {
            Some(complex) if complex.has_tag_name("complexType") => self.content(complex, &mut draft),
            _ => draft.value = value::invent(self.index, declaration),
        }
        let Draft { namespace, mut attributes, children, value } = draft;
        if namespace != parent_namespace {
            attributes = format!(" xmlns=\"{}\"{attributes}", escape(namespace));
        }
        let _ = match children.is_empty() {
            true => write!(out, "\n<{name}{attributes}>{}</{name}>", escape(&value)),
            false => write!(out, "\n<{name}{attributes}>{}\n</{name}>", children.replace('\n', "\n  ")),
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
        let least = part.attribute("minOccurs").and_then(|count| count.parse().ok()).unwrap_or(1_usize);
        let leave_out = self.written > ROOMY || self.recurs(part) || part.attribute("maxOccurs") == Some("0");
        for _ in 0..if least == 0 { usize::from(!leave_out) } else { least.min(ROOMY) } {
            match part.tag_name().name() {
                "element" => self.element(part, draft.namespace, &mut draft.children),
                "any" if least > 0 => {
                    let other = part.attribute("namespace") == Some("##other");
                    draft.children += if other { "\n<any xmlns=\"urn:example\"/>" } else { "\n<any/>" };
                }
                "choice" => {
                    let choice = children(part).min_by_key(|choice| self.recurs(*choice));
                    choice.into_iter().for_each(|choice| self.part(choice, draft));
                }
                "attribute" => self.attribute(part, draft),
                kind @ ("group" | "attributeGroup") => {
                    self.index.follow(part, "ref", kind).into_iter().for_each(|group| self.content(group, draft));
                }
                "simpleContent" => {
                    self.content(part, draft);
                    draft.value = value::invent(self.index, part);
                }
                "extension" => {
                    self.index
                        .follow(part, "base", "complexType")
                        .into_iter()
                        .for_each(|base| self.content(base, draft));
                    self.content(part, draft);
                }
                "sequence" | "all" | "complexContent" | "restriction" => self.content(part, draft),
                _ => {}
            }
        }
    }

    fn recurs(&self, part: Node<'a, 'a>) -> bool {
        let part = self.index.follow(part, "ref", "element").unwrap_or(part);
        let mut definitions = self.index.follow(part, "type", "Type").into_iter().chain(children(part)).chain([part]);
        definitions.any(|definition| self.open.contains(&definition))
    }

    fn attribute(&mut self, usage: Node<'a, 'a>, draft: &mut Draft<'a>) {
        let declaration = self.index.follow(usage, "ref", "attribute").unwrap_or(usage);
        let wanted = usage.attribute("use") == Some("required") || declaration.has_attribute("fixed");
        let Some(name) = declaration.attribute("name").filter(|_| wanted) else { return };
        let value = value::invent(self.index, declaration);
        let prefix = format!("a{}", draft.attributes.len());
        let _ = match namespace_of(declaration, "attributeFormDefault") {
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
