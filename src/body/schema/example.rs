//! Invents a document from a schema: every element once, in order, and the first of each choice.

use std::collections::HashSet;
use std::fmt::Write;

use super::index::{self, Index, Node, Occurs, children, is_true, kind};
use super::simple_type::SimpleType;
use super::{Schema, SchemaSet, XSD, value};
use crate::body::xml::escape;

/// Optional content is left out past this many elements, which keeps an example editable.
const COMFORTABLE_ELEMENTS: usize = 300;
/// Even required content stops here, since a schema can require itself.
const MAX_ELEMENTS: usize = 100 * COMFORTABLE_ELEMENTS;
const MAX_OPEN_DEFINITIONS: usize = 120;
const MAX_DERIVATION_DEPTH: usize = 40;

/// The documents of a set as trees, which [`Examples`] borrows.
pub struct ParsedSet<'a>(Vec<roxmltree::Document<'a>>);

/// Invents documents for any number of one set's elements, and reads the set only once.
pub struct Examples<'a>(Index<'a>);

impl<'a> ParsedSet<'a> {
    pub fn new(set: &'a SchemaSet) -> Self {
        // They were parsed before, when the set was compiled.
        Self(index::parse_all(&set.documents).unwrap_or_default())
    }
}

impl<'a> Examples<'a> {
    pub fn new(set: &'a ParsedSet<'a>) -> Self {
        Self(Index::new(&set.0))
    }

    /// As [`Schema::example`]. `schema` must be of the same set.
    pub fn of(&self, schema: &Schema) -> String {
        let mut generator = Generator {
            index: &self.0,
            open: Vec::new(),
            elements: 0,
            ids: 0,
        };

        let mut text = String::new();
        if let Some(root) = self.0.named("element", &schema.namespace, &schema.element) {
            generator.element(root, "", &mut text);
        }
        text.trim_start().to_owned()
    }
}

/// Walks a schema from one element down.
struct Generator<'a> {
    index: &'a Index<'a>,
    /// The definitions being expanded. One that comes up again is recursive.
    open: Vec<Node<'a>>,
    /// How many have been written.
    elements: usize,
    ids: usize,
}

/// An element while its type is being read.
#[derive(Default)]
struct Draft<'a> {
    namespace: &'a str,
    attributes: String,
    /// Those that have been written or left out. A derived type's say comes first.
    settled_attributes: HashSet<&'a str>,
    children: String,
    value: String,
}

impl<'a> Generator<'a> {
    fn element(&mut self, usage: Node<'a>, parent_namespace: &str, out: &mut String) {
        let declaration = self.concrete(self.index.declaration(usage));
        let Some(name) = declaration.attribute("name") else {
            return;
        };
        self.elements += 1;

        let mut draft = Draft {
            namespace: self.index.namespace_in_body(declaration),
            ..Draft::default()
        };
        if draft.namespace != parent_namespace {
            draft.attributes = format!(" xmlns=\"{}\"", escape(draft.namespace));
        }

        match self.index.type_of(declaration) {
            Some(complex) if kind(complex) == "complexType" => self.complex(complex, &mut draft),
            _ => draft.value = self.value(declaration),
        }
        if let Some(fixed) = declaration.attribute("fixed") {
            draft.value = fixed.into();
        }

        let content = if draft.children.is_empty() {
            escape(&draft.value).into_owned()
        } else {
            draft.children.replace('\n', "\n  ") + "\n"
        };
        let _ = write!(out, "\n<{name}{}>{content}</{name}>", draft.attributes);
    }

    fn complex(&mut self, declared: Node<'a>, draft: &mut Draft<'a>) {
        let concrete = self.concrete(declared);
        if concrete != declared
            && let Some(name) = concrete.attribute("name")
        {
            let _ = write!(draft.attributes, " xmlns:xsi=\"{XSD}-instance\"");
            let _ = match &*escape(self.index.namespace(concrete)) {
                "" => write!(draft.attributes, " xsi:type=\"{name}\""),
                uri => write!(draft.attributes, " xmlns:t=\"{uri}\" xsi:type=\"t:{name}\""),
            };
        }
        self.content(concrete, draft);
    }

    fn content(&mut self, definition: Node<'a>, draft: &mut Draft<'a>) {
        if self.open.len() >= MAX_OPEN_DEFINITIONS || self.elements >= MAX_ELEMENTS {
            return;
        }

        self.open.push(definition);
        for part in children(definition) {
            self.repeated(part, draft);
        }
        self.open.pop();
    }

    /// `part` as often as it must occur. An optional one occurs once, if there is room.
    fn repeated(&mut self, part: Node<'a>, draft: &mut Draft<'a>) {
        let occurs = Occurs::of(part);
        let leave_out = self.elements > COMFORTABLE_ELEMENTS
            || self.recurs(part)
            || occurs.max == Some(0)
            || kind(part) == "any";

        let count = match occurs.min {
            0 if leave_out => 0,
            min => min.clamp(1, COMFORTABLE_ELEMENTS),
        };
        for _ in 0..count {
            self.part(part, draft);
        }
    }

    fn part(&mut self, part: Node<'a>, draft: &mut Draft<'a>) {
        let base = || self.index.follow(part, "base", "complexType");
        match kind(part) {
            "element" => self.element(part, draft.namespace, &mut draft.children),
            "attribute" => self.attribute(part, draft),
            "any" if part.attribute("namespace") == Some("##other") => {
                draft.children += "\n<any xmlns=\"urn:example\"/>";
            }
            "any" => draft.children += "\n<any/>",
            "sequence" | "all" | "complexContent" => self.content(part, draft),
            "choice" => {
                if let Some(chosen) = children(part).min_by_key(|option| self.recurs(*option)) {
                    self.repeated(chosen, draft);
                }
            }
            "group" | "attributeGroup" => {
                if let Some(group) = self.index.follow(part, "ref", kind(part)) {
                    self.content(group, draft);
                }
            }
            "simpleContent" => {
                self.content(part, draft);
                draft.value = self.value(part);
            }
            "extension" => {
                if let Some(base) = base() {
                    self.content(base, draft);
                }
                self.content(part, draft);
            }
            "restriction" => {
                let base = base();
                self.content(part, draft);

                // It restates its base's elements, and inherits only the attributes.
                if let Some(base) = base {
                    let own_children = std::mem::take(&mut draft.children);
                    self.content(base, draft);
                    draft.children = own_children;
                }
            }
            _ => {}
        }
    }

    fn attribute(&mut self, usage: Node<'a>, draft: &mut Draft<'a>) {
        let declaration = self.index.declaration(usage);
        let Some(name) = declaration.attribute("name") else {
            return;
        };
        let is_wanted = match usage.attribute("use") {
            Some("required") => true,
            Some("prohibited") => false,
            _ => declaration.has_attribute("fixed"),
        };
        if !draft.settled_attributes.insert(name) || !is_wanted {
            return;
        }

        let value = match usage.attribute("fixed") {
            Some(fixed) => fixed.into(),
            None => self.value(declaration),
        };
        let value = escape(&value);
        let prefix = format!("a{}", draft.settled_attributes.len());
        let _ = match &*escape(self.index.namespace_in_body(declaration)) {
            "" => write!(draft.attributes, " {name}=\"{value}\""),
            uri => write!(
                draft.attributes,
                " xmlns:{prefix}=\"{uri}\" {prefix}:{name}=\"{value}\""
            ),
        };
    }

    fn value(&mut self, node: Node<'a>) -> String {
        let simple = SimpleType::of(self.index, node);
        match simple.built_in {
            "ID" if simple.restrictions.is_empty() => {
                self.ids += 1;
                format!("id{}", self.ids)
            }
            "IDREF" | "IDREFS" => "id1".into(),
            _ => value::generate(self.index, node),
        }
    }

    /// Whether expanding `part` would open a definition that is open already.
    fn recurs(&self, part: Node<'a>) -> bool {
        let declaration = self.index.declaration(part);
        let named_type = self.index.follow(declaration, "type", "Type");
        let mut definitions = children(declaration).chain(named_type).chain([declaration]);
        definitions.any(|definition| self.open.contains(&definition))
    }

    /// For an abstract element or type, one that may stand in its place.
    fn concrete(&self, definition: Node<'a>) -> Node<'a> {
        if !is_true(definition, "abstract") {
            return definition;
        }

        let descends = |node: Node<'a>| {
            std::iter::successors(Some(node), |node| self.derived_from(*node))
                .take(MAX_DERIVATION_DEPTH)
                .any(|ancestor| ancestor == definition)
        };
        self.index
            .top_level()
            .find(|node| !is_true(*node, "abstract") && descends(*node))
            .unwrap_or(definition)
    }

    /// An element's substitution group, or a type's base.
    fn derived_from(&self, definition: Node<'a>) -> Option<Node<'a>> {
        let head = self
            .index
            .follow(definition, "substitutionGroup", "element");
        head.or_else(|| {
            let mut derivations = children(definition).flat_map(children);
            derivations.find_map(|derivation| self.index.follow(derivation, "base", "complexType"))
        })
    }
}
