//! XML Schemas: checking a body against them, and inventing one that passes.
//!
//! The validator is a library's, and has faults. `rewrite` and `facets` restate a schema in the
//! constructs that it gets right, `adjust` prepares a body where that is not enough, and
//! `unenforced` names what is left.

mod adjust;
mod example;
mod facets;
mod index;
mod outline;
mod pattern;
mod rewrite;
mod simple_type;
mod unenforced;
mod validator;
mod value;

use std::sync::Arc;

pub use example::{Examples, ParsedSet};
use index::Index;
pub use outline::Outline;
use validator::{Naming, Validator};

use super::{Warning, xml};
use crate::model::{did_you_mean, list};

pub const XSD: &str = "http://www.w3.org/2001/XMLSchema";

/// One `xsd:schema`. It names the others of its set by their bare `name`.
#[derive(Clone, Debug)]
pub struct SchemaDocument {
    pub name: String,
    pub namespace: String,
    pub text: String,
}

/// Schema documents that are complete among themselves, compiled.
pub struct SchemaSet {
    pub documents: Vec<SchemaDocument>,
    top_level_elements: Vec<ExpandedName>,
    validator: Validator,
    unenforced: Vec<String>,
}

/// What a request or a response must be: one top-level element of a set.
#[derive(Clone)]
pub struct Schema {
    pub set: Arc<SchemaSet>,
    pub namespace: String,
    pub element: String,
}

/// A name with its namespace, which may be empty.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct ExpandedName {
    namespace: String,
    local: String,
}

impl SchemaSet {
    pub fn compile(documents: Vec<SchemaDocument>) -> Result<Self, String> {
        let trees = index::parse_all(&documents)?;
        let index = Index::new(&trees);

        let mut top_level_elements = Vec::new();
        for (document, root) in documents.iter().zip(index.roots()) {
            for element in index::children(*root).filter(|node| index::kind(*node) == "element") {
                top_level_elements.extend(element.attribute("name").map(|name| ExpandedName {
                    namespace: document.namespace.clone(),
                    local: name.into(),
                }));
            }
        }

        let validator = Validator::compile(&documents, &index)?;
        let unenforced = unenforced::describe(&documents, &index, validator.adjustments());
        Ok(Self {
            documents,
            top_level_elements,
            validator,
            unenforced,
        })
    }

    /// A sentence for each kind of construct in these schemas that is not rightly enforced.
    pub fn unenforced(&self) -> &[String] {
        &self.unenforced
    }

    /// Picks a top-level element by `name` or `{namespace}name`, or else the first.
    pub fn element(self: &Arc<Self>, wanted: Option<&str>) -> Result<Schema, String> {
        let is_wanted = |ExpandedName { namespace, local }: &&ExpandedName| {
            wanted.is_none_or(|name| match name.strip_suffix(local.as_str()) {
                Some(before) => before.is_empty() || before == format!("{{{namespace}}}"),
                None => false,
            })
        };
        if let Some(found) = self.top_level_elements.iter().find(is_wanted) {
            return Ok(Schema {
                set: self.clone(),
                namespace: found.namespace.clone(),
                element: found.local.clone(),
            });
        }

        let names = || self.top_level_elements.iter().map(|name| &*name.local);
        let wanted = wanted.unwrap_or("at all");
        let fix =
            did_you_mean(wanted, names()).unwrap_or_else(|| format!("It has: {}.", list(names())));
        Err(format!(
            "the schema has no top-level element {wanted}. {fix}"
        ))
    }
}

impl Schema {
    /// The first thing in `text` that breaks the schema: its path, its value and the rule.
    pub fn check(&self, text: &str, max_depth: u32) -> Result<(), String> {
        let text = text.trim_ascii_start();
        let root = self.root_of(text, max_depth)?;
        self.check_with_root(text, &root, max_depth)
    }

    /// As [`Self::check`], for a request. One with no namespace is taken with a warning, since a
    /// component interface finds its keys by their local names.
    pub fn validate(&self, text: &str, max_depth: u32) -> Result<Vec<Warning>, String> {
        let text = text.trim_ascii_start();
        let root = self.root_of(text, max_depth)?;

        let lacks_only_the_namespace =
            root.local == self.element && root.namespace.is_empty() && !self.namespace.is_empty();
        if !lacks_only_the_namespace {
            self.check_with_root(text, &root, max_depth)?;
            return Ok(Vec::new());
        }

        let naming = Naming::AsIfIn(&self.namespace);
        self.set.validator.check(text, naming, max_depth)?;
        Ok(vec![Warning {
            rule: "no-namespace",
            explanation: format!(
                "The body has no namespace, and a real gateway refuses that where it checks the \
                 schema. Write <{} xmlns=\"{}\">.",
                self.element, self.namespace
            ),
        }])
    }

    /// An indented document that is meant to pass [`Self::check`]. Whoever hands it to a user
    /// checks it, since not every schema can be satisfied.
    pub fn example(&self) -> String {
        Examples::new(&ParsedSet::new(&self.set)).of(self)
    }

    /// The first document of its set that has its namespace.
    pub fn document(&self) -> Option<&SchemaDocument> {
        let mut documents = self.set.documents.iter();
        documents.find(|document| document.namespace == self.namespace)
    }

    fn root_of<'a>(&self, text: &'a str, max_depth: u32) -> Result<xml::Name<'a>, String> {
        let empty = || format!("it is empty, and must be the element {}.", self.element);
        if text.is_empty() {
            return Err(empty());
        }

        let root = xml::checked_root(text, max_depth);
        let root = root.map_err(|error| format!("it {}.", error.naming_the_setting()))?;
        root.ok_or_else(empty)
    }

    fn check_with_root(&self, text: &str, root: &xml::Name, max_depth: u32) -> Result<(), String> {
        if root.local != self.element || root.namespace != self.namespace {
            return Err(format!(
                "/{} in the namespace \"{}\": the root must be {} in the namespace \"{}\".",
                root.local, root.namespace, self.element, self.namespace
            ));
        }
        self.set.validator.check(text, Naming::AsWritten, max_depth)
    }
}
