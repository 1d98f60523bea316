//! A CSV file's cells as typed values.
//!
//! Each of a [`Sheet`]'s [`Column`]s can guess its type, and read its cells as values of a type,
//! however they are spelled. Nothing here knows a flag or a config key: errors are typed, and the
//! caller says what settles them.

mod column;
mod date;
mod guess;
mod number;
mod rowset;
mod table;

use std::path::Path;

pub use column::{CellError, Column, ValueError, field_of};
pub use date::{DateError, evident_order, read_date};
pub use guess::evident_type;
pub use number::{evident_mark, read_number};
pub use rowset::{RowsetError, write_rowset};
pub use table::{MissingField, read_rows};

use super::read_text;
pub use crate::body::sheet::{DateOrder, DecimalMark, Notation, Row, Sheet, column_name};

impl Sheet {
    /// Reads a file whose columns are not known beforehand. It must have rows.
    pub fn open(path: &Path) -> Result<Self, String> {
        let file = path.display();
        let text = read_text(path)?;
        let is_name = |name: &str| !name.starts_with(|c: char| c.is_ascii_digit());
        let sheet = Self::read_unknown(&text, is_name)
            .map_err(|error| format!("{file}:{error}"))?
            .filter(|sheet| !sheet.rows().is_empty())
            .ok_or_else(|| format!("{file} needs a header of field names, and at least one row"))?;

        if let Some(name) = sheet.repeated_name() {
            return Err(format!(
                "{file} has two columns named {name}. Rename or remove one."
            ));
        }
        Ok(sheet)
    }
}
