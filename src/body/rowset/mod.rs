//! Rowset messages: PeopleSoft's records and fields, as XML.

mod check;
mod write;

use indexmap::IndexMap;
pub use write::Writer;

use crate::model::keywords;

keywords! {
    pub enum FieldType {
        Char = "CHAR",
        Number = "NUMBER",
        Date = "DATE",
        Time = "TIME",
        DateTime = "DATETIME",
    }
}

/// Records by name, each with its fields in order. The first record is level 0.
pub type Records = IndexMap<String, IndexMap<String, FieldType>>;

#[derive(Clone, Debug)]
pub struct Definition {
    /// The root element.
    pub message: String,
    pub records: Records,
}

impl FieldType {
    /// Any field may be empty.
    pub fn takes(self, value: &str) -> bool {
        let is_date = |text: &str| text.len() == 10 && text.parse::<jiff::civil::Date>().is_ok();
        let is_time = |text: &str| {
            text.get(..8)
                .is_some_and(|time| time.replace('.', ":").parse::<jiff::civil::Time>().is_ok())
        };
        match self {
            _ if value.is_empty() => true,
            Self::Char => true,
            Self::Number => {
                let digits = value
                    .strip_prefix(['-', '+'])
                    .unwrap_or(value)
                    .replacen('.', "", 1);
                !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit())
            }
            Self::Date => is_date(value),
            Self::Time => is_time(value),
            Self::DateTime => {
                value.get(..10).is_some_and(is_date) && value.get(11..).is_some_and(is_time)
            }
        }
    }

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
        let mut names = self
            .records
            .iter()
            .flat_map(|(record, fields)| fields.keys().chain([record]))
            .chain([&self.message]);
        let is_unfit = |name: &&String| {
            name.contains(char::is_whitespace)
                || super::xml::check(&format!("<{name}/>"), 1).is_err()
        };
        match names.find(is_unfit) {
            Some(name) => Err(format!(
                "\"{name}\" cannot be the name of an XML element. Write it like EMPL_RCD."
            )),
            None if self.records.is_empty() => Err("a rowset needs at least one record.".into()),
            None => Ok(()),
        }
    }
}
