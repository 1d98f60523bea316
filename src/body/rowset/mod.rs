//! Rowset messages: PeopleSoft's records and fields, as XML.

mod check;
mod generate;
mod write;

use indexmap::IndexMap;
use jiff::civil::{Date, Time};
pub use write::Writer;

use super::xml;
use crate::model::keywords;

/// The field of PSCAMA that holds an [`AuditAction`].
pub const AUDIT_ACTION_FIELD: &str = "AUDIT_ACTN";

keywords! {
    /// What a field holds, as FieldTypes declares it.
    pub enum FieldType {
        Char = "CHAR",
        Number = "NUMBER",
        Date = "DATE",
        Time = "TIME",
        DateTime = "DATETIME",
    }
}

keywords! {
    /// What happened to a row. One that did not change has no action.
    pub enum AuditAction {
        Add = "A",
        Change = "C",
        Delete = "D",
        /// The row as it was before a key changed.
        OldKey = "K",
        /// The row as it is after a key changed.
        NewKey = "N",
        /// The row as it was before another field changed.
        OldValues = "O",
    }
}

/// A record's fields by name, in order.
pub type Fields = IndexMap<String, FieldType>;

/// Records by name. The first is level 0.
pub type Records = IndexMap<String, Fields>;

/// The shape of one rowset message.
#[derive(Clone, Debug)]
pub struct Definition {
    /// The root element.
    pub message: String,
    pub records: Records,
}

impl FieldType {
    /// Any field may be empty.
    pub fn takes(self, value: &str) -> bool {
        if value.is_empty() {
            return true;
        }

        match self {
            Self::Char => true,
            Self::Number => is_number(value),
            Self::Date => is_date(value),
            Self::Time => starts_with_time(value),
            Self::DateTime => {
                value.get(..DATE_LENGTH).is_some_and(is_date)
                    && value.get(DATE_LENGTH + 1..).is_some_and(starts_with_time)
            }
        }
    }

    /// What it takes, in words.
    pub fn rule(self) -> &'static str {
        match self {
            Self::Char => "any text",
            Self::Number => "digits with an optional sign and decimal point, such as -1234.50",
            Self::Date => "a real date as YYYY-MM-DD",
            Self::Time => "a time as HH:MM:SS",
            Self::DateTime => "a date and time as YYYY-MM-DDTHH:MM:SS",
        }
    }
}

impl Definition {
    /// Records and fields become elements, so their names must be fit for that.
    pub fn check_names(&self) -> Result<(), String> {
        for (record, fields) in &self.records {
            for field in fields.keys() {
                check_name(field)?;
            }
            check_name(record)?;
        }
        check_name(&self.message)?;

        if self.records.is_empty() {
            return Err("a rowset needs at least one record.".into());
        }
        Ok(())
    }
}

/// Whether a record or a field may have this name.
pub fn check_name(name: &str) -> Result<(), String> {
    if name.contains(|c: char| c.is_whitespace() || "<>".contains(c))
        || xml::check(&format!("<{name}/>"), 1).is_err()
    {
        return Err(format!(
            "\"{name}\" cannot be the name of an XML element. Write it like EMPL_RCD."
        ));
    }
    Ok(())
}

const DATE_LENGTH: usize = "YYYY-MM-DD".len();

fn is_number(text: &str) -> bool {
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
    let digits = unsigned.replacen('.', "", 1);
    !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit())
}

fn is_date(text: &str) -> bool {
    text.len() == DATE_LENGTH && text.parse::<Date>().is_ok()
}

/// Its parts may be separated by dots, and a fraction or a zone may follow.
fn starts_with_time(text: &str) -> bool {
    text.get(.."HH:MM:SS".len())
        .is_some_and(|time| time.replace('.', ":").parse::<Time>().is_ok())
}
