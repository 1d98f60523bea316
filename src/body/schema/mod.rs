//! XML Schemas: checking a body against them, and inventing one that passes.

mod example;
mod validate;
mod value;

#[cfg(test)]
mod tests;

use std::fmt::Write;
use std::sync::Arc;

use uppsala::{PullEvent, XsdValidator};

use super::xml;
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
    /// The top-level elements, as namespace and name.
    elements: Vec<(String, String)>,
    validator: XsdValidator,
}

/// What a request or a response must be: one top-level element of a set.
#[derive(Clone)]
pub struct Schema {
    pub set: Arc<SchemaSet>,
    pub namespace: String,
    pub element: String,
}

impl SchemaSet {
    pub fn compile(documents: Vec<SchemaDocument>) -> Result<Self, String> {
        // The validator reads imports only from files, and only beside the schema that it is given.
        let folder =
            tempfile::tempdir().map_err(|error| format!("no temporary folder: {error}"))?;
        let mut root = format!("<schema xmlns=\"{XSD}\">");
        let mut elements = Vec::new();
        for SchemaDocument {
            name,
            namespace,
            text,
        } in &documents
        {
            std::fs::write(folder.path().join(name), text)
                .map_err(|error| format!("{name}: {error}"))?;
            let (name, quoted) = (xml::escape(name), xml::escape(namespace));
            let _ = match namespace.is_empty() {
                true => write!(root, "<include schemaLocation=\"{name}\"/>"),
                false => write!(
                    root,
                    "<import namespace=\"{quoted}\" schemaLocation=\"{name}\"/>"
                ),
            };
            let tree =
                roxmltree::Document::parse(text).map_err(|error| format!("{name}: {error}"))?;
            let top = tree
                .root_element()
                .children()
                .filter(|node| node.has_tag_name((XSD, "element")));
            elements.extend(
                top.filter_map(|node| {
                    Some((namespace.clone(), node.attribute("name")?.to_owned()))
                }),
            );
        }
        root += "</schema>";
        let root = uppsala::parse(&root).map_err(|error| error.to_string())?;
        let validator = XsdValidator::from_schema_with_base_path(&root, Some(folder.path()));
        Ok(Self {
            documents,
            elements,
            validator: validator.map_err(|error| error.to_string())?,
        })
    }

    /// A sentence for each kind of construct in these schemas that is not enforced.
    pub fn unenforced(&self) -> &[String] {
        &[]
    }

    /// Picks a top-level element by `name` or `{namespace}name`, or else the first.
    pub fn element(self: &Arc<Self>, wanted: Option<&str>) -> Result<Schema, String> {
        let is_wanted = |(namespace, name): &&(String, String)| {
            wanted.is_none_or(|wanted| wanted == name || wanted == format!("{{{namespace}}}{name}"))
        };
        let (namespace, element) =
            self.elements
                .iter()
                .find(is_wanted)
                .cloned()
                .ok_or_else(|| {
                    let names = || self.elements.iter().map(|(_, name)| name.as_str());
                    let wanted = wanted.unwrap_or("at all");
                    let fix = did_you_mean(wanted, names())
                        .unwrap_or_else(|| format!("It has: {}.", list(names())));
                    format!("the schema has no top-level element {wanted}. {fix}")
                })?;
        Ok(Schema {
            set: self.clone(),
            namespace,
            element,
        })
    }
}

impl Schema {
    /// The first thing in `text` that breaks the schema: its path, its value and the rule.
    pub fn check(&self, text: &str, max_depth: u32) -> Result<(), String> {
        let text = text.trim_ascii_start();
        if text.is_empty() {
            return Err(format!(
                "it is empty, and must be the element {}.",
                self.element
            ));
        }
        let mut root = None;
        xml::parse(text, max_depth, |event| {
            if let PullEvent::StartElement { name, depth: 0, .. } = event {
                root = Some((name.local_name, name.namespace_uri.unwrap_or_default()));
            }
        })
        .map_err(|fault| format!("it {fault}."))?;
        if let Some((name, namespace)) =
            root.filter(|(name, namespace)| *name != self.element || *namespace != self.namespace)
        {
            return Err(format!(
                "/{name} in the namespace \"{namespace}\": the root must be {} in the namespace \"{}\".",
                self.element, self.namespace
            ));
        }
        validate::first_breach(&self.set.validator, text, max_depth).map_or(Ok(()), Err)
    }

    /// As [`Self::check`], for a request.
    pub fn validate(&self, text: &str, max_depth: u32) -> Result<Vec<super::Warning>, String> {
        self.check(text, max_depth).map(|()| Vec::new())
    }

    /// An indented document that is meant to pass [`Self::check`].
    pub fn example(&self) -> String {
        example::generate(self)
    }
}
