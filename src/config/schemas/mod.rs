//! Reads a WSDL or an XSD with all that it imports, from disk and never from a URL.

mod link;
mod locate;
mod reader;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use roxmltree::Document;

use super::diagnostics::Diagnostics;
use super::file::At;
use crate::body::schema::Schema;
use crate::catalog::Service;
use locate::MissingFile;
use reader::ServedNames;
pub(super) use reader::read_xml;

pub(super) const WSDL: &str = "http://schemas.xmlsoap.org/wsdl/";

/// The WSDLs and schemas of one config. Each is read once, however many operations name it.
#[derive(Default)]
pub(super) struct Library {
    /// `None` for a file whose mistake is already on record.
    by_path: HashMap<PathBuf, Option<LoadedService>>,
    names: ServedNames,
}

/// A WSDL or a schema, with all that it imports.
pub(super) struct LoadedService {
    /// Its documents, rewritten to name each other as bare siblings.
    pub service: Service,
    /// Where they came from, the one that was asked for first.
    pub files: Vec<PathBuf>,
    /// Imported schemas that were not found. The service lacks whatever builds on them.
    pub missing: Vec<MissingFile>,
}

impl Library {
    pub fn load(&mut self, path: &At<PathBuf>, report: &mut Diagnostics) -> Option<&LoadedService> {
        let entry = self.by_path.entry(report.resolve(path));
        let loaded = entry.or_insert_with_key(|resolved| {
            let loaded = report.ok(path.span(), reader::load(resolved, &mut self.names))?;
            report.files.extend_from_slice(&loaded.files);
            for missing in &loaded.missing {
                report.warn(path.span(), missing.to_string());
                report.files.push(missing.expected_path());
            }
            Some(loaded)
        });
        loaded.as_ref()
    }
}

impl LoadedService {
    /// Loads a file that is no part of a config.
    pub fn open(path: &Path) -> Result<Self, String> {
        reader::load(path, &mut ServedNames::default())
    }

    /// Picks a top-level element by `name` or `{namespace}name`, or else the first.
    pub fn element(&self, wanted: Option<&str>) -> Result<Schema, String> {
        if self.missing.is_empty() {
            return self.service.schemas.element(wanted);
        }

        // The first of what is left need not be the first that the author wrote.
        let found = wanted.and_then(|name| self.service.schemas.element(Some(name)).ok());
        found.ok_or_else(|| {
            let files: Vec<_> = self.missing.iter().map(MissingFile::to_string).collect();
            files.join(" ")
        })
    }
}

pub(super) fn parse(text: &str) -> Result<Document<'_>, String> {
    Document::parse(text).map_err(|error| error.to_string())
}
