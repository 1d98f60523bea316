//! Prepares the validator's copy of a body, for the faults that no rewriting of a schema mends.
//!
//! The validator does not say which declaration it matched, so these go by an element's or an
//! attribute's name. A name whose declarations need different things is left alone.

use std::collections::{HashMap, HashSet};

use uppsala::{Document, NodeId, QName, ValidationError, XSI_NAMESPACE};

use super::ExpandedName;
use super::facets::without_exponent;
use super::index::{Index, Node, descendants, is_true, kind};
use super::simple_type::{Family, SimpleType};

/// What the elements and attributes of one set need.
#[derive(Default)]
pub(super) struct Adjustments {
    /// By local name. An attribute's starts with `@`.
    needs: HashMap<String, Need>,
    /// The names whose declarations disagree.
    disputed: HashSet<String>,
    /// Every declared element, by its local name in lower case.
    elements: HashMap<String, Vec<ExpandedName>>,
}

/// What one declaration needs.
#[derive(Clone, Default, PartialEq, Eq)]
pub(super) struct Need {
    /// The `default` or `fixed` value, which an empty element has.
    pub value_if_empty: Option<String>,
    /// It is a float that is compared with others, which the validator does as decimal text.
    pub plain_float: bool,
    /// Its type is abstract, so it must name another in `xsi:type`.
    pub abstract_type: Option<String>,
}

impl Adjustments {
    pub fn new(index: &Index) -> Self {
        let mut adjustments = Self::default();
        for node in index.roots().iter().flat_map(|root| descendants(*root)) {
            if let Some(key) = key_of(node) {
                adjustments.add(index, node, key);
            }
        }

        let Self {
            needs, disputed, ..
        } = &mut adjustments;
        needs.retain(|key, need| *need != Need::default() && !disputed.contains(key));
        adjustments
    }

    /// Whether what `declaration` needs is not done, because another of its name needs otherwise.
    pub fn is_disputed(&self, declaration: Node) -> bool {
        key_of(declaration).is_some_and(|key| self.disputed.contains(&key))
    }

    /// The error is the first element that lacks an `xsi:type`, which the validator would pass.
    pub fn apply(&self, document: &mut Document) -> Result<(), ValidationError> {
        if self.needs.is_empty() {
            return Ok(());
        }
        for node in document.descendants(document.root()) {
            self.adjust_attributes(document, node);
            self.adjust_element(document, node)?;
        }
        Ok(())
    }

    /// Puts the root in `root_namespace`, and gives each other element with no namespace the name
    /// of the declaration that is most like it, in any letter case.
    pub fn qualify(&self, document: &mut Document, root_namespace: &str) {
        for node in document.descendants(document.root()) {
            let parent = document.parent(node).and_then(|id| document.element(id));
            let parent_namespace = parent.map(|parent| namespace_of(&parent.name).to_owned());
            let Some(element) = document.element_mut(node) else {
                continue;
            };

            let name = &mut element.name;
            let Some(parent_namespace) = parent_namespace else {
                name.namespace_uri = Some(root_namespace.to_owned().into());
                continue;
            };
            if namespace_of(name).is_empty()
                && let Some(declared) = self.nearest_element(&name.local_name, &parent_namespace)
            {
                name.local_name = declared.local.clone().into();
                if !declared.namespace.is_empty() {
                    name.namespace_uri = Some(declared.namespace.clone().into());
                }
            }
        }
    }

    fn add<'a>(&mut self, index: &Index<'a>, declaration: Node<'a>, key: String) {
        if kind(declaration) == "element" {
            let name = ExpandedName {
                namespace: index.namespace_in_body(declaration).into(),
                local: key.clone(),
            };
            let alike = self.elements.entry(key.to_lowercase()).or_default();
            if !alike.contains(&name) {
                alike.push(name);
            }
        }

        let need = Need::of(index, declaration);
        if *self.needs.entry(key.clone()).or_insert(need.clone()) != need {
            self.disputed.insert(key);
        }
    }

    fn nearest_element(&self, local: &str, parent_namespace: &str) -> Option<&ExpandedName> {
        let alike = self.elements.get(&local.to_lowercase())?;
        alike
            .iter()
            .min_by_key(|name| (name.local != local, name.namespace != parent_namespace))
    }

    fn adjust_attributes(&self, document: &mut Document, node: NodeId) {
        let Some(element) = document.element_mut(node) else {
            return;
        };
        for attribute in &mut element.attributes {
            let need = self.needs.get(&format!("@{}", attribute.name.local_name));
            if need.is_some_and(|need| need.plain_float) {
                attribute.value = without_exponent(&attribute.value).into();
            }
        }
    }

    fn adjust_element(&self, document: &mut Document, node: NodeId) -> Result<(), ValidationError> {
        let Some(element) = document.element(node) else {
            return Ok(());
        };
        let Some(need) = self.needs.get(&*element.name.local_name) else {
            return Ok(());
        };
        let instance = |name| element.get_attribute_ns(XSI_NAMESPACE, name);

        let given_type = instance("type").and_then(|name| name.rsplit(':').next());
        if let Some(name) = &need.abstract_type
            && given_type.is_none_or(|given| given == name)
        {
            return Err(ValidationError {
                message: format!("Its type {name} is abstract, so xsi:type must name another"),
                line: Some(document.node_line(node)),
                column: Some(document.node_column(node)),
            });
        }

        let is_nil = matches!(instance("nil"), Some("true" | "1"));
        let content = document.children(node);
        if is_nil || content.iter().any(|id| document.element(*id).is_some()) {
            return Ok(());
        }

        let mut text = document.text_content_deep(node);
        if text.is_empty() {
            text = need.value_if_empty.clone().unwrap_or_default();
        }
        if need.plain_float {
            text = without_exponent(&text);
        }

        for child in content {
            document.remove_child(node, child);
        }
        let text = document.create_text(text);
        document.append_child(node, text);
        Ok(())
    }
}

impl Need {
    pub fn of<'a>(index: &Index<'a>, declaration: Node<'a>) -> Self {
        let simple = SimpleType::of(index, declaration);
        let fixed = declaration.attribute("fixed");

        let takes_any_text = simple.family() == Family::String && simple.restrictions.is_empty();
        let default = declaration.attribute("default").filter(|_| !takes_any_text);
        let value_if_empty = fixed.or(default).filter(|_| kind(declaration) == "element");

        // A pattern is about the spelling, so that must stay.
        let is_compared =
            simple.has_bounds() || simple.facet("enumeration").is_some() || fixed.is_some();
        let plain_float =
            simple.family() == Family::Float && is_compared && simple.facet("pattern").is_none();

        let abstract_type = index
            .type_of(declaration)
            .filter(|own_type| is_true(*own_type, "abstract"))
            .and_then(|own_type| own_type.attribute("name"));
        Self {
            value_if_empty: value_if_empty.map(Into::into),
            plain_float,
            abstract_type: abstract_type.map(Into::into),
        }
    }
}

/// Its key in [`Adjustments::needs`], if `node` declares an element or an attribute.
fn key_of(node: Node) -> Option<String> {
    let name = node.attribute("name")?;
    match kind(node) {
        "element" => Some(name.into()),
        "attribute" => Some(format!("@{name}")),
        _ => None,
    }
}

fn namespace_of<'a>(name: &'a QName) -> &'a str {
    name.namespace_uri.as_deref().unwrap_or_default()
}
