//! Turns what a team already has into a config: WSDL, OpenAPI and WADL documents, and exports of
//! PeopleTools tables.

mod draft;
mod export;
mod openapi;
mod rest;
mod tables;
mod wadl;
mod wsdl;

use std::path::PathBuf;

pub use draft::Draft;

use super::sheet::DateOrder;
use super::{read_bytes, read_text};
use crate::body::xml;
use export::Export;
use rest::RestImport;

/// What the files cannot say themselves.
#[derive(Default)]
pub struct ImportOptions {
    pub date_order: Option<DateOrder>,
    pub local_node: Option<String>,
}

/// One config from all of `files`, each of which is told apart by its content.
pub fn import(files: &[PathBuf], options: &ImportOptions) -> Result<Draft, String> {
    let mut draft = Draft::new(options.local_node.clone());
    let mut exports = Vec::new();
    let mut rest = RestImport::default();
    for path in files {
        let bytes = read_bytes(path)?;
        // Spreadsheets' own character sets differ from UTF-8 only in descriptions, which are not
        // read.
        let (text, ..) = encoding_rs::UTF_8.decode(&bytes);

        if wadl::is_wadl(&text) {
            let resources = wadl::resources(path, &mut draft)?;
            rest.add(path, resources, &mut draft)?;
        } else if is_xml(&text) {
            wsdl::import(path, &mut draft)?;
        } else if openapi::is_openapi(&text) {
            let resources = openapi::resources(path, &read_text(path)?, &mut draft)?;
            rest.add(path, resources, &mut draft)?;
        } else {
            exports.push(Export::read(path, &text)?);
        }
    }

    rest.finish(&mut draft);
    tables::import(exports, options.date_order, &mut draft)?;
    Ok(draft)
}

/// PeopleSoft's "download to Excel" is HTML, which gets the advice for an export.
fn is_xml(text: &str) -> bool {
    let root = xml::root_name(text).unwrap_or_default().to_lowercase();
    text.trim_start().starts_with('<') && root != "html" && root != "table"
}
