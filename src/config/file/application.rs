//! The tables that put data behind the gateway. Doc comments here become the JSON Schema's
//! descriptions.

use std::path::PathBuf;

use indexmap::IndexMap;
use serde::Deserialize;

use super::{At, table};
use crate::application::RunStatus;
use crate::body::rowset::FieldType;
use crate::config::sheet::{DateOrder, DecimalMark};
use crate::model::{HumanDuration, keywords};

keywords! {
    /// What a field holds. `char` is PeopleSoft's word for `text`.
    pub enum TypeName {
        Text = "text",
        Char = "char",
        Number = "number",
        Date = "date",
        Time = "time",
        DateTime = "datetime",
    }
}

table! {
    /// A PeopleSoft table, which SQL sees as PS_NAME.
    struct RecordTable {
        name: At<String>,
        /// The file that has its rows. psigw never writes to it.
        csv: Option<At<PathBuf>>,
        /// In place of `csv`: the text of such a file.
        rows: Option<At<String>>,
        /// By default the first column, after the keys of any parent.
        #[serde(default)]
        keys: Vec<At<String>>,
        /// The fields that are not text.
        #[serde(default)]
        types: IndexMap<String, At<TypeName>>,
        /// Makes it a collection of that record, with whose keys its own begin.
        parent: Option<At<String>>,
        /// Guesses the types and the keys that are not given.
        #[serde(default)]
        guess: bool,
        /// How to read a date such as 03/04/2019.
        dates: Option<DateOrder>,
        /// How to read a number such as 1,500.
        decimal: Option<DecimalMark>,
    }

    /// A query of the Query Access Service.
    struct QueryTable {
        name: At<String>,
        #[serde(default)]
        description: String,
        /// One SELECT, in SQLite's SQL.
        sql: Option<At<String>>,
        /// In place of `sql`: all the columns of this record, in key order.
        record: Option<At<String>>,
        /// With `sql`, the names of :1, :2 and so on. With `record`, the fields that may filter, as
        /// "DEPTID" or "HIRE_DT >= SINCE"; by default all.
        prompts: Option<Vec<String>>,
        /// With `sql`, the types of prompts, and of columns that are expressions.
        #[serde(default)]
        types: IndexMap<String, TypeName>,
    }

    /// A component interface: the operations CI_NAME_G, _F, _C, _UP and _UD.
    struct ComponentTable {
        name: At<String>,
        record: At<String>,
        /// The fields that Find takes besides the keys, or "*" for all.
        find: Option<Vec<At<String>>>,
        /// The operation, as NAME.version, by which each saved change is published.
        publish: Option<At<String>>,
    }

    /// A process that PROCESSREQUEST can schedule.
    struct ProcessTable {
        name: At<String>,
        /// A run is queued for half of this, and processing for the rest. By default 1s.
        duration: Option<HumanDuration>,
        /// Success, which is the default, Success With Warning, Not Successful or Error.
        ends: Option<At<RunStatus>>,
    }
}

impl From<TypeName> for FieldType {
    fn from(name: TypeName) -> Self {
        match name {
            TypeName::Text | TypeName::Char => Self::Char,
            TypeName::Number => Self::Number,
            TypeName::Date => Self::Date,
            TypeName::Time => Self::Time,
            TypeName::DateTime => Self::DateTime,
        }
    }
}
