//! A body as XPath sees it: one list of nodes, in document order.
//!
//! roxmltree's own tree borrows its text and has no nodes for attributes, so it is copied into
//! this one. All character data lies in one string, which makes an element's text a slice of it.

use std::ops::Range;

use indexmap::IndexSet;
use quick_xml::events::Event;
use quick_xml::name::PrefixDeclaration;
use roxmltree::{NS_XML_URI, NodeType};

use crate::body::xml::{self, XmlError};

/// The largest body that is worth a tree, which takes many times the memory of its text.
pub const MAX_TREE_BYTES: usize = 16 << 20;
const MAX_TREE_DEPTH: u32 = 256;

/// A parsed body.
pub struct Tree {
    /// Each element is followed by its namespace declarations, its attributes and its content.
    entries: Vec<Entry>,
    names: Vec<Name>,
    character_data: String,
    /// The values of attributes, declarations, comments and processing instructions.
    other_text: String,
    source_bytes: usize,
}

/// A node of a [`Tree`]. Nodes compare in document order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Node {
    /// Its entry. For a namespace node, that of the element on which it is in scope.
    pub index: u32,
    /// For a namespace node, the entry that declares it. Otherwise 0, the root's.
    declaration: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Root,
    Element,
    Namespace,
    Attribute,
    Text,
    Comment,
    ProcessingInstruction,
}

/// A node's name. All parts are empty for a node that has none.
#[derive(Debug)]
pub(super) struct Name {
    /// As it was written, with its prefix.
    pub qualified: String,
    pub local: String,
    pub namespace: String,
}

/// What is kept of one node. Numbers are indexes into the tree's lists.
pub(super) struct Entry {
    pub kind: Kind,
    pub parent: Option<u32>,
    pub previous_sibling: Option<u32>,
    /// The first entry that is not inside this one.
    pub end: u32,
    name: u32,
    text: Range<u32>,
}

/// Why a text gives no [`Tree`].
#[derive(Debug, thiserror::Error)]
pub enum TreeError {
    #[error("the body is not XML: {0}")]
    NotXml(String),
    /// The text ends a sentence about the body, which may well be XML.
    #[error("the body {0}")]
    Limit(String),
}

impl Tree {
    pub fn parse(text: &str) -> Result<Self, TreeError> {
        if u32::try_from(text.len()).is_err() {
            return Err(TreeError::Limit("is too large for XPath".into()));
        }

        let start = text.trim_start_matches('\u{FEFF}').trim_ascii_start();
        xml::check(text, MAX_TREE_DEPTH).map_err(|error| match error {
            XmlError::TooDeep(_) => TreeError::Limit(format!(
                "nests deeper than the {MAX_TREE_DEPTH} elements that XPath reads"
            )),
            // Costly tags are looked for first, and so are found in JSON's strings too.
            _ if error.is_limit() && start.starts_with('<') => TreeError::Limit(error.to_string()),
            _ => TreeError::NotXml(format!("it {error}")),
        })?;

        let document = roxmltree::Document::parse(text.trim_ascii_start())
            .map_err(|error| TreeError::NotXml(error.to_string()))?;
        let mut builder = Builder::default();
        builder.add_subtree(document.root(), None);
        Ok(builder.finish(text.len()))
    }

    /// All its character data.
    pub fn text(&self) -> &str {
        &self.character_data
    }

    /// In document order.
    pub(super) fn elements(&self) -> impl Iterator<Item = Node> {
        let nodes = (0..self.entries.len() as u32).map(Node::at);
        nodes.filter(|node| self.kind(*node) == Kind::Element)
    }

    pub(super) fn source_bytes(&self) -> usize {
        self.source_bytes
    }

    pub(super) fn entry(&self, index: u32) -> &Entry {
        &self.entries[index as usize]
    }

    pub(super) fn kind(&self, node: Node) -> Kind {
        self.own_entry(node).kind
    }

    pub(super) fn name(&self, node: Node) -> &Name {
        &self.names[self.own_entry(node).name as usize]
    }

    pub(super) fn parent(&self, node: Node) -> Option<Node> {
        if node.is_namespace() {
            return Some(Node::at(node.index));
        }
        self.entry(node.index).parent.map(Node::at)
    }

    pub(super) fn string_value(&self, node: Node) -> &str {
        let entry = self.own_entry(node);
        let text = match entry.kind {
            Kind::Root | Kind::Element | Kind::Text => &self.character_data,
            _ => &self.other_text,
        };
        &text[entry.text.start as usize..entry.text.end as usize]
    }

    fn own_entry(&self, node: Node) -> &Entry {
        if node.is_namespace() {
            self.entry(node.declaration)
        } else {
            self.entry(node.index)
        }
    }
}

impl Node {
    pub const ROOT: Self = Self::at(0);

    pub const fn at(index: u32) -> Self {
        Self {
            index,
            declaration: 0,
        }
    }

    /// The namespace node that `declaration` gives to this element.
    pub fn namespace(self, declaration: Self) -> Self {
        Self {
            index: self.index,
            declaration: declaration.index,
        }
    }

    fn is_namespace(self) -> bool {
        self.declaration != 0
    }
}

impl Kind {
    /// Attributes and namespaces have a parent, and are not its children.
    pub fn is_in_start_tag(self) -> bool {
        matches!(self, Self::Namespace | Self::Attribute)
    }
}

/// A qualified name and its namespace.
type SourceName<'a> = (&'a str, &'a str);

const NO_NAME: SourceName = ("", "");

/// A [`Tree`] while it is copied from roxmltree's.
#[derive(Default)]
struct Builder<'a> {
    entries: Vec<Entry>,
    names: IndexSet<SourceName<'a>, foldhash::fast::RandomState>,
    character_data: String,
    other_text: String,
}

impl<'a> Builder<'a> {
    /// Returns the entry that `source` became.
    fn add_subtree(&mut self, source: roxmltree::Node<'a, 'a>, parent: Option<u32>) -> u32 {
        let text = source.text().unwrap_or_default();
        let index = match (source.node_type(), source.pi()) {
            (NodeType::Root, _) => {
                let root = self.add(Kind::Root, parent, NO_NAME, "");
                self.add(Kind::Namespace, Some(root), ("xml", ""), NS_XML_URI);
                root
            }
            (NodeType::Element, _) => self.add_start_tag(source, parent),
            (_, Some(instruction)) => {
                let name = (instruction.target, "");
                let value = instruction.value.unwrap_or_default();
                return self.add(Kind::ProcessingInstruction, parent, name, value);
            }
            (NodeType::Comment, _) => return self.add(Kind::Comment, parent, NO_NAME, text),
            _ => return self.add(Kind::Text, parent, NO_NAME, text),
        };

        let mut previous = None;
        for child in source.children() {
            // An empty CDATA section makes no node.
            if child.is_text() && child.text() == Some("") {
                continue;
            }
            let added = self.add_subtree(child, Some(index));
            self.entries[added as usize].previous_sibling = previous;
            previous = Some(added);
        }

        let end = self.entries.len() as u32;
        let entry = &mut self.entries[index as usize];
        entry.end = end;
        entry.text.end = self.character_data.len() as u32;
        index
    }

    fn add_start_tag(&mut self, element: roxmltree::Node<'a, 'a>, parent: Option<u32>) -> u32 {
        let source = element.document().input_text();
        let whole = element.range();
        let content_start = element
            .first_child()
            .map_or(whole.end, |child| child.range().start);
        let tag = &source[whole.start..content_start];

        let namespace = element.tag_name().namespace().unwrap_or_default();
        let name = (leading_name(&tag[1..]), namespace);
        let index = self.add(Kind::Element, parent, name, "");

        // roxmltree lists the namespaces in scope, and not those that one tag declares.
        if tag.contains("xmlns") {
            self.add_declarations(element, tag, index);
        }
        for attribute in element.attributes() {
            let qualified = leading_name(&source[attribute.range()]);
            let name = (qualified, attribute.namespace().unwrap_or_default());
            self.add(Kind::Attribute, Some(index), name, attribute.value());
        }
        index
    }

    fn add_declarations(&mut self, element: roxmltree::Node<'a, 'a>, tag: &str, index: u32) {
        let mut reader = quick_xml::Reader::from_str(tag);
        let Ok(Event::Start(tag) | Event::Empty(tag)) = reader.read_event() else {
            return;
        };

        for attribute in tag.attributes().with_checks(false).flatten() {
            let prefix = match attribute.key.as_namespace_binding() {
                Some(PrefixDeclaration::Named(prefix)) => Some(prefix),
                Some(PrefixDeclaration::Default) => None,
                None => continue,
            };
            if let Some(declared) = element.namespaces().find(|each| each.name() == prefix) {
                let name = (declared.name().unwrap_or_default(), "");
                self.add(Kind::Namespace, Some(index), name, declared.uri());
            }
        }
    }

    fn add(&mut self, kind: Kind, parent: Option<u32>, name: SourceName<'a>, value: &str) -> u32 {
        let text = match kind {
            Kind::Root | Kind::Element | Kind::Text => &mut self.character_data,
            _ => &mut self.other_text,
        };
        let start = text.len() as u32;
        text.push_str(value);

        let index = self.entries.len() as u32;
        self.entries.push(Entry {
            kind,
            parent,
            previous_sibling: None,
            end: index + 1,
            name: self.names.insert_full(name).0 as u32,
            text: start..text.len() as u32,
        });
        index
    }

    fn finish(self, source_bytes: usize) -> Tree {
        let names = self.names.into_iter().map(|(qualified, namespace)| Name {
            qualified: qualified.into(),
            local: qualified.rsplit(':').next().unwrap_or_default().into(),
            namespace: namespace.into(),
        });
        Tree {
            entries: self.entries,
            names: names.collect(),
            character_data: self.character_data,
            other_text: self.other_text,
            source_bytes,
        }
    }
}

/// The name that a tag's or an attribute's source starts with. roxmltree does not keep prefixes.
fn leading_name(source: &str) -> &str {
    let ends_name = |byte: u8| byte.is_ascii_whitespace() || matches!(byte, b'=' | b'/' | b'>');
    &source[..source.bytes().position(ends_name).unwrap_or(source.len())]
}
