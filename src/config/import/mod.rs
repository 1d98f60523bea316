//! Turns what a team already has, WSDLs and exports of PeopleTools tables, into a config.

mod date;
mod draft;
mod rowset;
mod sheet;
mod tables;
mod wsdl;

use std::path::PathBuf;

pub use date::{DateOrder, evident_order, read_date};
pub use draft::Draft;
pub use rowset::{guess_rowset, rowset_from};
pub use sheet::Sheet;

/// What the files cannot say themselves.
#[derive(Default)]
pub struct Choices {
    pub date_order: Option<DateOrder>,
    pub local_node: Option<String>,
}

pub fn import(files: &[PathBuf], choices: &Choices) -> Result<Draft, String> {
    let mut draft = Draft::new(choices.local_node.clone());
    let mut exports = Vec::new();
    for path in files {
        let bytes = std::fs::read(path)
            .map_err(|error| format!("cannot read {}: {error}", path.display()))?;
        // Spreadsheets' own character sets differ from UTF-8 only in descriptions, which are not read.
        let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
        let is_html = |root: String| ["html", "table"].contains(&root.to_lowercase().as_str());
        if text.trim_start().starts_with('<')
            && !crate::body::xml::root_name(&text).is_some_and(is_html)
        {
            wsdl::import(path, &mut draft)?;
        } else {
            exports.push(tables::Export::read(path, &text)?);
        }
    }
    tables::import(exports, choices, &mut draft)?;
    Ok(draft)
}
