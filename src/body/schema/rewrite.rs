//! Writes a schema again, with the same meaning, in the constructs that the validator gets right.
//!
//! Only the validator sees the result. What is served and what examples follow is the original.

use std::collections::{HashMap, HashSet};
use std::fmt::Write;

use super::XSD;
use super::facets::{FacetWriter, XS};
use super::index::{
    Index, Node, Occurs, children, descendants, is_true, kind, parent_kind, reference,
};
use super::simple_type::{SimpleType, facets_of};
use crate::body::xml::escape_attribute;

/// The namespace of the types that stand in for built-in ones.
pub(super) const STAND_INS: &str = "urn:psigw:stand-ins";
const STAND_IN_PREFIX: &str = "psigw-stand-in";

/// The built-in types that the validator reads too strictly, with their true patterns. It refuses
/// `1.` as a decimal, a space in a URI, and any letter outside ASCII in a name.
const TOO_STRICT: [(&str, &str); 7] = [
    ("decimal", r"[+\-]?(\d+(\.\d*)?|\.\d+)"),
    ("anyURI", r"[\s\S]*"),
    ("Name", r"\i\c*"),
    ("NMTOKEN", r"\c+"),
    ("ID", NAME_WITHOUT_COLON),
    ("IDREF", NAME_WITHOUT_COLON),
    ("NCName", NAME_WITHOUT_COLON),
];
const NAME_WITHOUT_COLON: &str = r"[\i-[:]][\c-[:]]*";

/// A choice is written out once for each time that it must occur.
const MAX_CHOICE_COPIES: usize = 20;

const OCCURS_ATTRIBUTES: &[&str] = &["minOccurs", "maxOccurs"];

/// Rewrites the documents of one set.
pub(super) struct Rewriter<'a> {
    index: &'a Index<'a>,
    facets: FacetWriter,
    out: String,
}

impl<'a> Rewriter<'a> {
    pub fn new(index: &'a Index<'a>) -> Self {
        Self {
            index,
            facets: FacetWriter::default(),
            out: String::new(),
        }
    }

    pub fn schema(&mut self, root: Node<'a>) -> String {
        self.start_tag(root, &[]);

        // The validator passes over a reference to a group that it has not read yet.
        let mut written = HashSet::new();
        for definition in children(root) {
            self.after_its_groups(definition, &mut written);
        }

        self.end_tag("schema");
        std::mem::take(&mut self.out)
    }

    /// The schema of [`STAND_INS`].
    pub fn stand_ins(&mut self) -> String {
        let mut text =
            format!("<{XS}:schema xmlns:{XS}=\"{XSD}\" targetNamespace=\"{STAND_INS}\">");
        for (name, pattern) in TOO_STRICT {
            let _ = write!(
                text,
                "<{XS}:simpleType name=\"{name}\"><{XS}:restriction base=\"{XS}:token\">\
                 <{XS}:whiteSpace value=\"collapse\"/>"
            );
            let rule = format!("is not a valid {name}");
            self.facets.write_pattern(pattern.into(), rule, &mut text);
            let _ = write!(text, "</{XS}:restriction></{XS}:simpleType>");
        }
        format!("{text}</{XS}:schema>")
    }

    /// For each pattern that was made here, what it means that a value does not match it.
    pub fn into_rules(self) -> HashMap<String, String> {
        self.facets.into_rules()
    }

    fn after_its_groups(&mut self, definition: Node<'a>, written: &mut HashSet<Node<'a>>) {
        if !written.insert(definition) {
            return;
        }
        for group in groups_used_by(self.index, definition) {
            if group.parent() == definition.parent() {
                self.after_its_groups(group, written);
            }
        }
        self.node(definition);
    }

    fn node(&mut self, node: Node<'a>) {
        let is_prohibited = node.attribute("use") == Some("prohibited");
        match (kind(node), parent_kind(node)) {
            // Outside a restriction, it means the same as no declaration.
            ("attribute", parent) if is_prohibited && parent != "restriction" => {}
            ("attribute" | "element", _) if can_restate_fixed(self.index, node) => self.fixed(node),
            ("restriction", "simpleType") => self.simple_restriction(node),
            ("sequence" | "choice", "group") | ("group", "schema" | "redefine") => {
                self.copy(node, &[]);
            }
            ("sequence" | "choice" | "group", "sequence" | "choice") => self.particle(node),
            ("sequence" | "choice" | "group", _) => self.content_model(node),
            _ => self.copy(node, &[]),
        }
    }

    /// A `fixed` value becomes an enumeration of one. The validator passes over an attribute's,
    /// and compares an element's as text.
    fn fixed(&mut self, declaration: Node<'a>) {
        let value = declaration.attribute("fixed").unwrap_or_default();
        let family = SimpleType::of(self.index, declaration).family();
        let inline_type = children(declaration).find(|child| kind(*child) == "simpleType");

        self.start_tag(declaration, &["fixed", "type"]);
        let _ = write!(self.out, "<{XS}:simpleType><{XS}:restriction");
        if let Some(inline_type) = inline_type {
            self.out += ">";
            self.node(inline_type);
        } else {
            let base = type_name(declaration, "type").unwrap_or(format!("{XS}:string"));
            let _ = write!(self.out, " base=\"{}\">", escape_attribute(&base));
        }

        let only_value = vec![("enumeration", value)];
        self.facets.write(family, &only_value, &mut self.out);
        self.end_tag("restriction");
        self.end_tag("simpleType");
        self.end_tag(kind(declaration));
    }

    fn simple_restriction(&mut self, restriction: Node<'a>) {
        self.start_tag(restriction, &[]);
        for inline_base in children(restriction).filter(|child| kind(*child) == "simpleType") {
            self.node(inline_base);
        }

        let family = SimpleType::of(self.index, restriction).family();
        self.facets
            .write(family, &facets_of(restriction), &mut self.out);
        self.end_tag("restriction");
    }

    /// A type's outermost particle. The validator can extend only a sequence that occurs once.
    fn content_model(&mut self, particle: Node<'a>) {
        let is_plain = kind(particle) == "sequence" && Occurs::of(particle) == Occurs::ONCE;
        if is_plain || all_group(self.index, particle).is_some() {
            return self.copy(particle, &[]);
        }

        self.wrapper("sequence", Occurs::ONCE);
        self.particle(particle);
        self.end_tag("sequence");
    }

    fn particle(&mut self, particle: Node<'a>) {
        let occurs = Occurs::of(particle);
        if kind(particle) == "choice" && occurs.min > 1 && can_repeat_choice(particle) {
            return self.repeated_choice(particle, occurs);
        }
        if kind(particle) == "choice" || occurs.min > 1 || occurs == Occurs::ONCE {
            return self.copy(particle, &[]);
        }

        // The validator insists on a sequence that starts with a choice or another sequence, even
        // where it may be left out. A choice of one tries it, and lets it go.
        self.wrapper("choice", occurs);
        self.copy(particle, OCCURS_ATTRIBUTES);
        self.end_tag("choice");
    }

    /// The validator is content once a choice has occurred at all.
    fn repeated_choice(&mut self, choice: Node<'a>, occurs: Occurs) {
        self.wrapper("sequence", Occurs::ONCE);
        for _ in 0..occurs.min {
            self.copy(choice, OCCURS_ATTRIBUTES);
        }

        let max = occurs.max.map(|max| max.saturating_sub(occurs.min));
        self.wrapper("choice", Occurs { min: 0, max });
        self.copy(choice, OCCURS_ATTRIBUTES);
        self.end_tag("choice");
        self.end_tag("sequence");
    }

    fn copy(&mut self, node: Node<'a>, left_out: &[&str]) {
        self.start_tag(node, left_out);
        for child in children(node) {
            self.node(child);
        }
        self.end_tag(kind(node));
    }

    fn start_tag(&mut self, node: Node<'a>, left_out: &[&str]) {
        let _ = write!(self.out, "<{XS}:{}", kind(node));
        self.namespace_declarations(node);

        for attribute in node.attributes() {
            let name = attribute.name();
            if attribute.namespace().is_some() || left_out.contains(&name) {
                continue;
            }
            let value = match name {
                "type" | "base" => type_name(node, name).unwrap_or_default(),
                // The validator does not take "1" for true.
                "abstract" | "nillable" => is_true(node, name).to_string(),
                "mixed" => continue,
                _ => attribute.value().into(),
            };
            let _ = write!(self.out, " {name}=\"{}\"", escape_attribute(&value));
        }

        // The validator looks for it only on the type, and not on its complexContent.
        let mut type_and_content = children(node).chain([node]);
        if kind(node) == "complexType" && type_and_content.any(|part| is_true(part, "mixed")) {
            self.out += " mixed=\"true\"";
        }
        self.out += ">";
    }

    fn namespace_declarations(&mut self, node: Node<'a>) {
        let parent = node.parent_element();
        if parent.is_none() {
            let _ = write!(
                self.out,
                " xmlns:{XS}=\"{XSD}\" xmlns:{STAND_IN_PREFIX}=\"{STAND_INS}\""
            );
        }
        // Nearly every element declares nothing.
        if parent.is_some_and(|parent| parent.namespaces().eq(node.namespaces())) {
            return;
        }

        for namespace in node.namespaces() {
            let uri = escape_attribute(namespace.uri());
            let _ = match namespace.name() {
                Some(prefix) => write!(self.out, " xmlns:{prefix}=\"{uri}\""),
                None => write!(self.out, " xmlns=\"{uri}\""),
            };
        }
    }

    /// The start tag of a sequence or a choice that the original does not have.
    fn wrapper(&mut self, name: &str, Occurs { min, max }: Occurs) {
        let max = max.map_or("unbounded".into(), |max| max.to_string());
        let _ = write!(
            self.out,
            "<{XS}:{name} minOccurs=\"{min}\" maxOccurs=\"{max}\">"
        );
    }

    fn end_tag(&mut self, name: &str) {
        let _ = write!(self.out, "</{XS}:{name}>");
    }
}

/// Whether `declaration` has a `fixed` value, and a simple type of its own to restrict.
pub(super) fn can_restate_fixed<'a>(index: &Index<'a>, declaration: Node<'a>) -> bool {
    let is_simple = match index.type_of(declaration) {
        Some(own_type) => kind(own_type) == "simpleType",
        None => kind(declaration) == "attribute" || declaration.has_attribute("type"),
    };
    is_simple && declaration.has_attribute("fixed") && declaration.has_attribute("name")
}

/// Whether copies of `choice` mean the same as its `minOccurs`. The first copy would take all the
/// repeats of an alternative, and leave none for the others.
pub(super) fn can_repeat_choice(choice: Node) -> bool {
    Occurs::of(choice).min <= MAX_CHOICE_COPIES
        && children(choice).all(|alternative| Occurs::of(alternative).max == Some(1))
}

/// The definitions of the groups and attribute groups that `definition` refers to directly.
pub(super) fn groups_used_by<'a>(index: &Index<'a>, definition: Node<'a>) -> Vec<Node<'a>> {
    descendants(definition)
        .into_iter()
        .filter(|node| matches!(kind(*node), "group" | "attributeGroup"))
        .filter_map(|usage| index.follow(usage, "ref", kind(usage)))
        .collect()
}

/// The `all` that a particle is, or that its group holds.
pub(super) fn all_group<'a>(index: &Index<'a>, particle: Node<'a>) -> Option<Node<'a>> {
    let content = match kind(particle) {
        "group" => children(index.follow(particle, "ref", "group")?).next()?,
        _ => particle,
    };
    (kind(content) == "all").then_some(content)
}

/// The type that `attribute` names, or its stand-in.
fn type_name(node: Node, attribute: &str) -> Option<String> {
    let (namespace, name) = reference(node, attribute)?;
    if namespace == XSD && TOO_STRICT.iter().any(|(strict, _)| *strict == name) {
        return Some(format!("{STAND_IN_PREFIX}:{name}"));
    }
    node.attribute(attribute).map(Into::into)
}
