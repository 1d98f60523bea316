//! Turns what a team already has, WSDLs and exports of PeopleTools tables, into a config.

mod draft;
mod export;
mod tables;
mod wsdl;

use std::path::PathBuf;

pub use draft::Draft;

use super::read_bytes;
use super::sheet::DateOrder;
use crate::body::xml;
use export::Export;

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
    for path in files {
        let bytes = read_bytes(path)?;
        // Spreadsheets' own character sets differ from UTF-8 only in descriptions, which are not
        // read.
        let (text, ..) = encoding_rs::UTF_8.decode(&bytes);

        if is_xml(&text) {
            wsdl::import(path, &mut draft)?;
        } else {
            exports.push(Export::read(path, &text)?);
        }
    }

    tables::import(exports, options.date_order, &mut draft)?;
    Ok(draft)
}

/// PeopleSoft's "download to Excel" is HTML, which gets the advice for an export.
fn is_xml(text: &str) -> bool {
    let root = xml::root_name(text).unwrap_or_default().to_lowercase();
    text.trim_start().starts_with('<') && root != "html" && root != "table"
}
