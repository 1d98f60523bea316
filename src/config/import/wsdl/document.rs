//! What a WSDL 1.1 says, whether in one file or several.

use std::collections::{HashMap, HashSet};
use std::fmt;

use roxmltree::{Document, Node};

use crate::body::xml::escape;
use crate::config::schemas::WSDL;

/// The `definitions` of a WSDL and of those that it imports.
pub(super) struct Wsdl<'a> {
    roots: Vec<Node<'a, 'a>>,
    /// The first of each name.
    messages: HashMap<&'a str, Node<'a, 'a>>,
    /// The first that is not empty, by the operation's name.
    soap_actions: HashMap<&'a str, &'a str>,
    /// The names of a message and of a part of it that a binding puts in the SOAP header.
    header_parts: HashSet<(&'a str, Option<&'a str>)>,
}

/// The name of a schema's top-level element. It is shown as `{namespace}name`.
pub(super) struct ElementName<'a> {
    pub namespace: &'a str,
    pub name: &'a str,
}

impl<'a> Wsdl<'a> {
    pub fn new(documents: &'a [Document<'a>]) -> Self {
        let roots: Vec<_> = documents.iter().map(Document::root_element).collect();
        let definitions = |kind| roots.iter().flat_map(move |root| children(*root, kind));

        let mut messages = HashMap::new();
        for message in definitions("message") {
            if let Some(name) = message.attribute("name") {
                messages.entry(name).or_insert(message);
            }
        }

        let mut soap_actions = HashMap::new();
        for bound in definitions("binding").flat_map(|binding| children(binding, "operation")) {
            if let (Some(name), Some(action)) = (bound.attribute("name"), soap_action_of(bound)) {
                soap_actions.entry(name).or_insert(action);
            }
        }

        let header_parts = definitions("binding")
            .flat_map(|binding| binding.descendants())
            .filter(|node| node.has_tag_name("header"))
            .filter_map(|it| Some((local_name(it.attribute("message")?), it.attribute("part"))))
            .collect();
        Self {
            roots,
            messages,
            soap_actions,
            header_parts,
        }
    }

    /// The name of the service, or else of the definitions.
    pub fn name(&self) -> Option<&'a str> {
        self.definitions("service")
            .chain(self.roots.iter().copied())
            .find_map(|node| node.attribute("name"))
    }

    /// The URL that clients call.
    pub fn address(&self) -> Option<&'a str> {
        self.definitions("service")
            .flat_map(|service| service.descendants())
            .find_map(|node| node.attribute("location"))
    }

    /// The `operation` elements of all port types.
    pub fn operations(&self) -> Vec<Node<'a, 'a>> {
        self.definitions("portType")
            .flat_map(|port_type| children(port_type, "operation"))
            .collect()
    }

    pub fn soap_action(&self, operation: &str) -> Option<&'a str> {
        self.soap_actions.get(operation).copied()
    }

    /// The element in the body of an operation's `input` or `output`. `None` if it has no such
    /// message, and for RPC style, whose parts are types.
    pub fn body_element(
        &self,
        operation: Node<'a, 'a>,
        direction: &'a str,
    ) -> Result<Option<ElementName<'a>>, String> {
        let reference = children(operation, direction).find_map(|node| node.attribute("message"));
        let Some(name) = reference.map(local_name) else {
            return Ok(None);
        };
        let message = self
            .messages
            .get(name)
            .ok_or_else(|| format!("the message {name} is not defined."))?;

        let element = children(*message, "part")
            .filter(|part| !self.header_parts.contains(&(name, part.attribute("name"))))
            .find_map(element_of);
        Ok(element)
    }

    /// The top-level elements of one kind, such as `message`.
    fn definitions(&self, kind: &'a str) -> impl Iterator<Item = Node<'a, 'a>> {
        self.roots
            .iter()
            .flat_map(move |root| children(*root, kind))
    }
}

impl ElementName<'_> {
    /// The element, with nothing in it.
    pub fn to_empty_xml(&self) -> String {
        format!("<{} xmlns=\"{}\"/>", self.name, escape(self.namespace))
    }
}

impl fmt::Display for ElementName<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{{{}}}{}", self.namespace, self.name)
    }
}

pub(super) fn is_one_way(operation: Node) -> bool {
    !operation
        .children()
        .any(|child| child.has_tag_name((WSDL, "output")))
}

fn soap_action_of<'a>(bound_operation: Node<'a, 'a>) -> Option<&'a str> {
    bound_operation
        .children()
        .filter_map(|detail| detail.attribute("soapAction"))
        .find(|action| !action.is_empty())
}

fn element_of<'a>(part: Node<'a, 'a>) -> Option<ElementName<'a>> {
    let qualified = part.attribute("element")?;
    let prefix = qualified.split_once(':').map(|(prefix, _)| prefix);
    Some(ElementName {
        namespace: part.lookup_namespace_uri(prefix).unwrap_or_default(),
        name: local_name(qualified),
    })
}

fn children<'a>(node: Node<'a, 'a>, name: &'a str) -> impl Iterator<Item = Node<'a, 'a>> {
    node.children()
        .filter(move |child| child.has_tag_name((WSDL, name)))
}

fn local_name(qualified: &str) -> &str {
    qualified.rsplit(':').next().unwrap_or(qualified)
}
