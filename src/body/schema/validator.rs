//! Runs the library's validator, and words its first error.

use std::collections::HashMap;
use std::fmt::Write;
use std::path::{MAIN_SEPARATOR, Path};

use uppsala::{Document, Parser, ValidationError, XsdValidator};

use super::adjust::Adjustments;
use super::facets::{FacetWriter, XS};
use super::index::Index;
use super::rewrite::{Rewriter, STAND_INS};
use super::simple_type::{Facets, Family};
use super::{SchemaDocument, XSD};
use crate::body::xml::{self, Event, XmlError};
use crate::model::clip;

/// The library finds each error's line by reading the document again. Past this many errors times
/// bytes, an error is reported without its path.
const MAX_LOCATING_COST: usize = 500_000_000;

/// The library's limit on the elements of a schema, as it is rewritten.
const MAX_SCHEMA_DEPTH: u32 = uppsala::parser::DEFAULT_MAX_DEPTH;
/// Its limit of 16 files that each bring in the next, less the one that [`load`] adds.
const MAX_CHAINED_FILES: usize = 15;
const LONG_CHAIN_MESSAGE: &str = "include/import/redefine nesting exceeds";

/// No user's schema has a `+` in its name.
const STAND_INS_FILE: &str = "+stand-ins.xsd";

/// A compiled set of schemas.
pub(super) struct Validator {
    library: XsdValidator,
    adjustments: Adjustments,
    /// By a pattern that stands for another rule, the words for that rule.
    rules: HashMap<String, String>,
}

/// How the names of a body's elements are read.
#[derive(Clone, Copy)]
pub(super) enum Naming<'a> {
    AsWritten,
    /// The body has no namespace, and its root belongs in this one.
    AsIfIn(&'a str),
}

/// Judges values of one simple type.
pub(super) struct ValueValidator(XsdValidator);

impl Validator {
    pub fn compile(documents: &[SchemaDocument], index: &Index) -> Result<Self, String> {
        let mut rewriter = Rewriter::new(index);
        let mut rewritten = vec![SchemaDocument {
            name: STAND_INS_FILE.into(),
            namespace: STAND_INS.into(),
            text: rewriter.stand_ins(),
        }];
        for (document, root) in documents.iter().zip(index.roots()) {
            rewritten.push(SchemaDocument {
                name: document.name.clone(),
                namespace: document.namespace.clone(),
                text: rewriter.schema(*root),
            });
        }

        let mut library = load(&rewritten)?;
        // The standard lets any QName pass a facet on its length.
        library.set_enforce_qname_length_facets(false);

        Ok(Self {
            library,
            adjustments: Adjustments::new(index),
            rules: rewriter.into_rules(),
        })
    }

    pub fn adjustments(&self) -> &Adjustments {
        &self.adjustments
    }

    /// The error is the first breach in a well-formed `text`: its path, its value and the rule.
    pub fn check(&self, text: &str, naming: Naming, max_depth: u32) -> Result<(), String> {
        let parse = || {
            let parser = Parser::new()
                .with_max_depth(max_depth.saturating_add(2))
                .with_forbid_dtd(true);
            parser.parse(text).map_err(|error| format!("{error}."))
        };

        // Cut off from its text, a document has no lines to count.
        let errors = self.errors(parse()?.into_static(), naming);
        let Some(first) = errors.first() else {
            return Ok(());
        };

        let rule = self.rule(first);
        let count = errors.len();
        if count.saturating_mul(text.len()) <= MAX_LOCATING_COST
            && let Some(located) = self.errors(parse()?, naming).first()
        {
            let place = path_and_value(located, text, max_depth);
            return Err(format!("{place}: {rule}."));
        }
        Err(format!(
            "{rule}. That is the first of about {count} errors."
        ))
    }

    fn errors(&self, mut document: Document, naming: Naming) -> Vec<ValidationError> {
        if let Naming::AsIfIn(namespace) = naming {
            self.adjustments.qualify(&mut document, namespace);
        }
        match self.adjustments.apply(&mut document) {
            Ok(()) => self.library.validate(&document),
            Err(error) => vec![error],
        }
    }

    /// The error's message, in the terms of the schema as its author wrote it.
    fn rule(&self, error: &ValidationError) -> String {
        let restated = || {
            let quoted = error.message.strip_prefix("Value '")?.strip_suffix('\'')?;
            let (value, pattern) = quoted.rsplit_once("' does not match pattern '")?;
            let rule = self.rules.get(pattern)?;
            Some(format!("'{}' {rule}", clip(value, 80)))
        };

        let rule = restated().unwrap_or_else(|| error.message.clone());
        clip(rule.trim_end_matches('.'), 400).into()
    }
}

impl ValueValidator {
    /// For the type that `restrictions` make of a built-in one.
    pub fn new(built_in: &str, restrictions: &[Facets]) -> Option<Self> {
        let mut facets = String::new();
        for restriction in restrictions {
            FacetWriter::default().write(Family::of(built_in), restriction, &mut facets);
        }

        let schema = format!(
            "<{XS}:schema xmlns:{XS}=\"{XSD}\"><{XS}:element name=\"value\"><{XS}:simpleType>\
             <{XS}:restriction base=\"{XS}:{built_in}\">{facets}</{XS}:restriction>\
             </{XS}:simpleType></{XS}:element></{XS}:schema>"
        );
        let library = XsdValidator::from_schema(&uppsala::parse(&schema).ok()?);
        library.ok().map(Self)
    }

    pub fn takes(&self, value: &str) -> bool {
        let element = format!("<value>{}</value>", xml::escape(value));
        uppsala::parse(&element).is_ok_and(|document| self.0.validate(&document).is_empty())
    }
}

/// The library reads imports only from files, and only beside the schema that it is given.
fn load(documents: &[SchemaDocument]) -> Result<XsdValidator, String> {
    let folder = tempfile::tempdir().map_err(|error| format!("no temporary folder: {error}"))?;

    let mut links = String::new();
    for document in documents {
        // The library would pass over an included schema that is too deep, and say nothing.
        if let Err(error @ XmlError::TooDeep(_)) = xml::check(&document.text, MAX_SCHEMA_DEPTH) {
            return Err(format!(
                "{} {error}. Give its inner types names.",
                document.name
            ));
        }
        std::fs::write(folder.path().join(&document.name), &document.text)
            .map_err(|error| format!("{}: {error}", document.name))?;

        let location = xml::escape(&document.name);
        let _ = match &*xml::escape(&document.namespace) {
            "" => write!(links, "<include schemaLocation=\"{location}\"/>"),
            namespace => write!(
                links,
                "<import namespace=\"{namespace}\" schemaLocation=\"{location}\"/>"
            ),
        };
    }

    let root = format!("<schema xmlns=\"{XSD}\">{links}</schema>");
    let root = uppsala::parse(&root).map_err(|error| error.to_string())?;
    XsdValidator::from_schema_with_base_path(&root, Some(folder.path()))
        .map_err(|error| reworded(&error.to_string(), folder.path()))
}

/// The library's message, without the temporary `folder` and the file that [`load`] adds.
fn reworded(message: &str, folder: &Path) -> String {
    if message.contains(LONG_CHAIN_MESSAGE) {
        return format!(
            "more than the limit of {MAX_CHAINED_FILES} schemas each include or import the next."
        );
    }

    let folder = folder.canonicalize().unwrap_or_else(|_| folder.into());
    message.replace(&format!("{}{MAIN_SEPARATOR}", folder.display()), "")
}

/// The library gives a line and a column, and people want a path and a value.
fn path_and_value(error: &ValidationError, text: &str, max_depth: u32) -> String {
    let lines_before = error.line.unwrap_or(1).saturating_sub(1);
    let lines = text.split_inclusive('\n').take(lines_before);
    let line_start: usize = lines.map(str::len).sum();
    let error_offset = line_start + error.column.unwrap_or(1).saturating_sub(1);

    // The element is the innermost one that is open at the error. Its value ends at the next tag.
    let mut path = Vec::new();
    let mut value = String::new();
    let mut is_past = false;
    let _ = xml::events(text, max_depth, |event| match event {
        _ if is_past => {}
        Event::Start { offset, .. } | Event::End { offset, .. } if offset > error_offset => {
            is_past = true;
        }
        Event::Start { name, .. } => {
            path.push(name.local);
            value.clear();
        }
        Event::End { .. } => {
            path.pop();
            value.clear();
        }
        Event::Text(piece) => value += &piece,
    });

    let path = path.join("/");
    if value.trim().is_empty() {
        return format!("/{path}");
    }
    format!("/{path} is \"{}\"", clip(&value, 80))
}
