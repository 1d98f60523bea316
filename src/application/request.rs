//! A call to a service, and its XML. Clients get namespaces and letter case wrong, so elements are
//! found by their local names in any case.

use roxmltree::{Document, Node};

use super::failure;
use crate::body::xml::{self, MAX_TREE_BYTES, XmlError};
use crate::model::{MemoryReservation, Reason, Refusal, RequestContext, clip};

/// No request of these services comes near it, and a tree is built by recursion.
const MAX_DEPTH: u32 = 64;

/// What a service knows of a request.
pub struct Call<'a> {
    pub operation: &'a str,
    /// Empty if the caller named none.
    pub user: &'a str,
    pub context: &'a RequestContext,
    pub body: &'a str,
    /// Charged for the request's tree, and for the rows that it reads or builds.
    pub memory: MemoryReservation,
}

/// An element of a request.
#[derive(Clone, Copy)]
pub(super) struct Element<'a>(Node<'a, 'a>);

impl<'a> Call<'a> {
    /// The body, whose root must be named `root`.
    pub(super) fn document(&mut self, root: &str) -> Result<Document<'a>, Refusal> {
        let (operation, text) = (self.operation, self.body.trim_ascii_start());
        if text.len() > MAX_TREE_BYTES {
            let limit = MAX_TREE_BYTES >> 20;
            let explanation = format!("{operation} takes a request of up to {limit} MiB.");
            return Err(Refusal::new(Reason::TooLarge, explanation));
        }

        let wrong = |found: &str| failure(format!("{operation} takes <{root}>, and {found}."));
        if text.is_empty() {
            return Err(wrong("the body is empty"));
        }
        xml::check(text, MAX_DEPTH).map_err(|error| match error {
            XmlError::TooDeep(_) => Refusal::new(
                Reason::TooLarge,
                format!("{operation} takes a request of up to {MAX_DEPTH} nested elements."),
            ),
            _ => wrong(&format!("the body {error}")),
        })?;
        self.memory.grow(xml::tree_size(text))?;

        let document = Document::parse(text).map_err(|error| wrong(&error.to_string()))?;
        let found = Element::root(&document).name();
        if !found.eq_ignore_ascii_case(root) {
            return Err(wrong(&format!("the body is <{}>", clip(found, 100))));
        }
        Ok(document)
    }
}

impl<'a> Element<'a> {
    pub fn root(document: &'a Document<'a>) -> Self {
        Self(document.root_element())
    }

    pub fn name(self) -> &'a str {
        self.0.tag_name().name()
    }

    pub fn prefix(self) -> Option<&'a str> {
        let tag = &self.0.document().input_text()[self.0.range()]["<".len()..];
        let name = tag.split(['>', '/', ' ', '\t', '\r', '\n']).next()?;
        Some(name.split_once(':')?.0)
    }

    pub fn attribute(self, name: &str) -> Option<&'a str> {
        let mut attributes = self.0.attributes();
        let found = attributes.find(|attribute| attribute.name().eq_ignore_ascii_case(name));
        Some(found?.value())
    }

    pub fn is_nil(self) -> bool {
        matches!(self.attribute("nil").map(str::trim), Some("true" | "1"))
    }

    /// Its own text, without padding.
    pub fn text(self) -> String {
        let pieces = self.0.children().filter(Node::is_text);
        let text: String = pieces.filter_map(|piece| piece.text()).collect();
        text.trim().into()
    }

    pub fn children(self) -> impl Iterator<Item = Self> {
        self.0.children().filter(Node::is_element).map(Self)
    }

    /// The elements of this name, at any depth.
    pub fn all(self, name: &str) -> impl Iterator<Item = Self> {
        let elements = self.0.descendants().filter(Node::is_element).map(Self);
        elements.filter(move |element| element.name().eq_ignore_ascii_case(name))
    }

    /// The text of the first element of this name at any depth, or else an empty one.
    pub fn value(self, name: &str) -> String {
        self.all(name).next().map(Self::text).unwrap_or_default()
    }
}

/// A parameter that counts something. An empty one is 0.
pub(super) fn whole_number(name: &str, text: &str) -> Result<usize, Refusal> {
    match text.trim() {
        "" => Ok(0),
        digits => digits.parse().map_err(|_| {
            let given = clip(text, 60);
            failure(format!(
                "{name} must be a whole number, and is \"{given}\"."
            ))
        }),
    }
}
