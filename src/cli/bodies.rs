use std::path::PathBuf;

use clap::Args;

use super::output::{Outcome, read_input, read_input_text, write_line, write_out};
use crate::body::rowset::{Definition, FieldType, Writer};
use crate::body::{self, Limits};
use crate::config::import::{DateOrder, Sheet, evident_order, read_date};
use crate::connector::bodies_in;
use crate::model::{Budget, did_you_mean};

/// Compress a body as PeopleSoft does: BASE64 of zlib of UTF-8
#[derive(Args)]
#[command(after_help = "Example:\n  psigw encode person.xml")]
pub(super) struct Encode {
    /// Standard input if none is given
    file: Option<PathBuf>,
}

impl Encode {
    pub fn run(self) -> Outcome {
        let text = read_input_text(self.file.as_deref())?;
        body::text::refuse_nul(&text).map_err(|refusal| refusal.explanation)?;
        write_out(body::pack(text.as_bytes()).replace('\r', ""))
    }
}

/// Decode a compressed body, or every body in a gateway log or MIME capture
#[derive(Args)]
#[command(after_help = "Example:\n  psigw decode msgLog.html")]
pub(super) struct Decode {
    /// Standard input if none is given
    file: Option<PathBuf>,
}

impl Decode {
    pub fn run(self) -> Outcome {
        let found = bodies_in(&read_input(self.file.as_deref())?, Limits::GENEROUS, &mut Budget::unlimited().lease());
        if matches!(&found[..], [Ok(only)] if only.size() == 0) {
            return Err("there is no body in the input".into());
        }
        let count = found.len();
        let mut is_whole = true;
        for (body, number) in found.into_iter().zip(1..) {
            match body.map(|body| body.in_utf8().text()) {
                Err(refusal) if count == 1 => return Err(refusal.explanation),
                Err(refusal) => {
                    eprintln!("error: body {number} of {count}: {}", refusal.explanation);
                    is_whole = false;
                }
                Ok(text) if count == 1 => drop(write_out(text)?),
                Ok(text) => drop(write_line(format!("==> body {number} of {count} <==\n{text}"))?),
            }
        }
        Ok(is_whole)
    }
}

/// Print a valid message: from an operation's rowset or schema, or from the rows of a CSV
#[derive(Args)]
#[command(
    after_help = "Examples:\n  psigw generate --operation PERSON_SYNC --rows 3\n  psigw generate --operation PERSON_SYNC.v1 --config psigw.toml --csv people.csv"
)]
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
    /// How to read a date such as 03/04/2019: mdy or dmy
    #[arg(long, value_name = "ORDER", requires = "csv")]
    dates: Option<DateOrder>,
    /// How many Transactions of a rowset to invent
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..=5_000_000))]
    rows: u32,
    /// The same seed gives the same values
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
}

impl Generate {
    pub fn run(self) -> Outcome {
        let config = self.config.clone().map(|path| super::catalog::load(Some(path))).transpose()?;
        let (name, rows) = (self.operation.split('.').next().unwrap_or_default(), self.rows as usize);
        let missing = || {
            format!(
                "the config has no rowset or request schema for {}. Add an [[operation.version]], and name its version.",
                self.operation
            )
        };
        let text = match (&self.csv, &config) {
            (None, None) => Definition::sample(name).invent(rows, self.seed),
            (None, Some(config)) => config.catalog.example(&self.operation, rows, self.seed).ok_or_else(missing)?,
            (Some(path), _) => {
                let sheet = Sheet::open(path)?;
                let known =
                    config.as_ref().and_then(|config| config.catalog.messages_named(&self.operation)?.rowset.clone());
                let definition = known.unwrap_or_else(|| guess(name, self.record.as_deref().unwrap_or(name), &sheet));
                definition
                    .check_names()
                    .and_then(|()| from_sheet(&definition, &sheet, self.dates))
                    .map_err(|problem| format!("{}: {problem}", path.display()))?
            }
        };
        write_line(text)
    }
}

/// A column's type is the narrowest that takes all of its cells.
fn guess(message: &str, record: &str, sheet: &Sheet) -> Definition {
    let columns = sheet.header.iter().enumerate().filter(|(_, name)| !name.is_empty()).map(|(column, name)| {
        let cells = || sheet.cells(column).filter(|cell| !cell.is_empty());
        // A leading zero makes a number a key.
        let is_number = |cell: &str| {
            FieldType::Number.takes(cell)
                && !(cell.starts_with('0') && cell[1..].starts_with(|c: char| c.is_ascii_digit()))
        };
        let is_date = |cell: &str| {
            !FieldType::Number.takes(cell) && DateOrder::ALL.iter().any(|order| read_date(cell, Some(*order)).is_ok())
        };
        let has_time = |cell: &str| cell.contains(':') && !cell.contains("00:00:00");
        let kind = match cells().next() {
            Some(_) if cells().all(is_number) && !name.ends_with("ID") => FieldType::Number,
            Some(_) if cells().all(is_date) && !cells().any(has_time) => FieldType::Date,
            _ => FieldType::Char,
        };
        (name.clone(), kind)
    });
    Definition { message: message.into(), records: [(record.to_owned(), columns.collect())].into() }
}

fn from_sheet(definition: &Definition, sheet: &Sheet, order: Option<DateOrder>) -> Result<String, String> {
    let fields = || definition.records.values().flat_map(|fields| fields.keys());
    if let Some(column) = sheet
        .header
        .iter()
        .find(|column| !column.is_empty() && !fields().any(|field| field.eq_ignore_ascii_case(column)))
    {
        return Err(format!(
            "the rowset has no field {column}. {}",
            did_you_mean(column, fields().map(String::as_str)).unwrap_or_default()
        ));
    }
    let orders: Vec<_> =
        (0..sheet.header.len()).map(|column| order.or_else(|| evident_order(sheet.cells(column)))).collect();
    let (mut writer, mut problem) = (Writer::new(definition), None);
    for (line, cells) in &sheet.rows {
        writer.transaction(|field, kind| {
            let Some((cell, order)) =
                sheet.column(&field.to_uppercase()).and_then(|column| Some((cells.get(column)?, orders[column])))
            else {
                return String::new();
            };
            let value = match kind {
                FieldType::Date if !cell.is_empty() => read_date(cell, order)
                    .map(|date| date.to_string())
                    .map_err(|problem| problem + ". --dates sets the order"),
                _ => kind
                    .takes(cell)
                    .then(|| cell.clone())
                    .ok_or_else(|| format!("\"{cell}\" is not a {kind}, which is {}", kind.rule())),
            };
            value
                .map_err(|cause| problem.get_or_insert(format!("on line {line}, in {field}, {cause}.")))
                .unwrap_or_default()
        });
    }
    problem.map_or_else(|| Ok(writer.finish()), Err)
}
