//! `psigw generate`.

use std::path::{Path, PathBuf};

use clap::Args;
use indexmap::IndexMap;

use super::input::load_config;
use super::output::{CommandResult, write_line};
use crate::body::rowset::{AUDIT_ACTION_FIELD, Definition, FieldType};
use crate::catalog::{Catalog, Messages};
use crate::config::Limits;
use crate::config::sheet::{
    Column, DateError, DateOrder, DecimalMark, Notation, RowsetError, Sheet, ValueError, field_of,
    write_rowset,
};
use crate::model::{OperationName, list, printable};

/// Print a valid message: from an operation's rowset or schema, or from the rows of a CSV
#[derive(Args)]
#[command(after_help = "Examples:
  psigw generate --operation PERSON_SYNC --rows 3
  psigw generate --operation PERSON_SYNC.v1 --config psigw.toml --csv people.csv
  psigw generate --operation PAY_SYNC --csv pay.csv --decimal comma --type ZIP=char")]
pub(super) struct Generate {
    /// NAME or NAME.version
    #[arg(long, value_name = "NAME")]
    operation: String,
    /// The config that has its rowset or request schema. Without one, a sample rowset is used
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// One Transaction for each row. Its header names the fields
    #[arg(long, value_name = "FILE", conflicts_with = "rows")]
    csv: Option<PathBuf>,
    /// With --csv and no rowset in the config: the record's name [default: the operation's]
    #[arg(long, value_name = "NAME", requires = "csv")]
    record: Option<String>,
    /// With --csv and no rowset in the config: a column's type in place of the guess, as one of
    /// char, number, date, time and datetime. May be repeated
    #[arg(long = "type", value_name = "COLUMN=TYPE", requires = "csv", value_parser = column_type)]
    types: Vec<(String, FieldType)>,
    /// How to read a date such as 03/04/2019: mdy or dmy
    #[arg(long, value_name = "ORDER", requires = "csv")]
    dates: Option<DateOrder>,
    /// The decimal mark, which settles a number such as 1,500: point or comma
    #[arg(long, value_name = "MARK", requires = "csv")]
    decimal: Option<DecimalMark>,
    /// How many Transactions of a rowset to invent
    #[arg(long, value_name = "N", default_value_t = 1)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=5_000_000))]
    rows: u32,
    /// The same seed gives the same values
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
}

impl Generate {
    pub fn run(self) -> CommandResult {
        let config = match &self.config {
            Some(path) => Some(load_config(Some(path), None)?),
            None => None,
        };

        let text = match (&self.csv, &config) {
            (None, None) => Definition::sample(self.name()).generate(self.rows as usize, self.seed),
            (None, Some(config)) => self.example(&config.catalog)?,
            (Some(path), None) => self.convert(path, &Messages::default())?,
            (Some(path), Some(config)) => self.convert(path, &self.messages(&config.catalog)?)?,
        };
        write_line(text)
    }

    /// The operation without its version.
    fn name(&self) -> &str {
        OperationName::guess(&self.operation).operation
    }

    /// A message of invented values, for the operation's rowset or request schema.
    fn example(&self, catalog: &Catalog) -> Result<String, String> {
        let messages = catalog.messages_named(&self.operation);
        if let Some(rowset) = messages.and_then(|messages| messages.rowset.as_ref()) {
            return Ok(rowset.generate(self.rows as usize, self.seed));
        }
        let Some(schema) = messages.and_then(|messages| messages.request.as_ref()) else {
            return Err(format!(
                "the config has no rowset or request schema for {}. Add an \
                 [[operation.version]], and name its version.",
                self.operation
            ));
        };

        let text = schema.example();
        if let Err(breach) = schema.check(&text, Limits::default().xml_depth) {
            eprintln!(
                "warning: this message breaks the request schema, so edit it before you send \
                 it: {}",
                printable(&breach)
            );
        }
        Ok(text)
    }

    /// What the config says of the operation's bodies, which may be nothing.
    fn messages(&self, catalog: &Catalog) -> Result<Messages, String> {
        if let Some(messages) = catalog.messages_named(&self.operation) {
            return Ok(messages.clone());
        }

        let name = &self.operation;
        if let Some(operation) = catalog.operation(name)
            && operation.default_version.is_none()
            && !operation.versions.is_empty()
        {
            let versions = list(operation.versions.keys());
            return Err(format!(
                "{name} has the versions {versions}. Name one, as {name}.VERSION."
            ));
        }
        if let Some(unknown) = catalog.check_names(Some(name), None) {
            eprintln!("warning: {unknown}");
        }
        Ok(Messages::default())
    }

    /// A rowset with a Transaction for each row of a CSV.
    fn convert(&self, path: &Path, messages: &Messages) -> Result<String, String> {
        let file = path.display();
        let sheet = Sheet::open(path)?;
        let columns = sheet.columns(Notation {
            date_order: self.dates,
            decimal_mark: self.decimal,
        });

        let definition = match &messages.rowset {
            Some(rowset) if self.types.is_empty() => rowset.clone(),
            Some(_) => return Err("the config's rowset gives the types. Leave --type out.".into()),
            None => self
                .guess_rowset(&columns)
                .map_err(|problem| format!("{file}: {problem}"))?,
        };
        let text = write_rowset(&definition, &columns, sheet.rows()).map_err(|error| {
            let fix = fix_for(&error, messages.rowset.is_none());
            printable(&format!("{file}: {error}{fix}")).into_owned()
        })?;

        if let Some(schema) = &messages.request
            && let Err(breach) = schema.check(&text, Limits::default().xml_depth)
        {
            return Err(format!(
                "--csv makes a rowset, and the request schema of {} does not take it: {} Leave \
                 --csv out for a request to edit, or fill that from the rows with psigw load \
                 --template.",
                self.operation,
                printable(&breach)
            ));
        }
        Ok(text)
    }

    /// One record, with a field for each column.
    fn guess_rowset(&self, columns: &[Column]) -> Result<Definition, String> {
        let mut fields = IndexMap::new();
        for column in columns {
            if column.name() != AUDIT_ACTION_FIELD {
                fields.insert(column.name().to_owned(), self.type_of(column));
            }
        }

        if let Some((unknown, _)) = self
            .types
            .iter()
            .find(|(name, _)| !fields.contains_key(name))
        {
            return Err(format!(
                "--type names {unknown}, and the columns are {}.",
                list(fields.keys())
            ));
        }

        let record = self.record.as_deref().unwrap_or(self.name());
        let definition = Definition {
            message: self.name().into(),
            records: [(record.to_owned(), fields)].into(),
        };
        definition.check_names()?;
        Ok(definition)
    }

    /// The type that `--type` gives, or else the guess, with a note if that is doubtful.
    fn type_of(&self, column: &Column) -> FieldType {
        let name = column.name();
        if let Some((_, kind)) = self.types.iter().rfind(|(given, _)| given == name) {
            return *kind;
        }

        let guess = column.guess();
        if let Some(doubt) = guess.doubt {
            let note = format!(
                "{name} is read as {kind}, {}. --type {name}={} or --type {name}={kind} \
                 settles it.",
                doubt.reason,
                doubt.alternative,
                kind = guess.kind,
            );
            eprintln!("note: {}", printable(&note));
        }
        guess.kind
    }
}

/// The sentences that name the flags which get past an error.
fn fix_for(error: &RowsetError, types_are_guessed: bool) -> String {
    let RowsetError::Cell(error) = error else {
        return String::new();
    };

    let mut fix = String::from(match error.cause {
        ValueError::Date(DateError::Ambiguous { .. }) => {
            " Say which, with --dates mdy or --dates dmy."
        }
        ValueError::AmbiguousNumber { .. } => {
            " Say which, with --decimal point or --decimal comma."
        }
        ValueError::ControlCharacter(_) => return String::new(),
        _ => "",
    });
    if types_are_guessed {
        fix += &format!(" --type {}=CHAR keeps it as it is written.", error.column);
    }
    fix
}

fn column_type(text: &str) -> Result<(String, FieldType), String> {
    let (column, kind) = text
        .rsplit_once('=')
        .ok_or("write a column and its type, as in HIRE_DT=date")?;
    Ok((field_of(column.trim()), kind.parse()?))
}
