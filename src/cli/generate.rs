//! `psigw generate`.

use std::path::PathBuf;

use clap::Args;

use super::output::{CommandResult, write_line};
use crate::body::rowset::Definition;
use crate::config::sheet::{DateOrder, Sheet, guess_rowset, rowset_from};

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
    pub fn run(self) -> CommandResult {
        let config = self
            .config
            .clone()
            .map(|path| super::catalog::load(Some(path)))
            .transpose()?;
        let (name, rows) = (
            self.operation.split('.').next().unwrap_or_default(),
            self.rows as usize,
        );
        let missing = || {
            format!(
                "the config has no rowset or request schema for {}. Add an [[operation.version]], and name its version.",
                self.operation
            )
        };
        let text = match (&self.csv, &config) {
            (None, None) => Definition::sample(name).generate(rows, self.seed),
            (None, Some(config)) => config
                .catalog
                .example(&self.operation, rows, self.seed)
                .ok_or_else(missing)?,
            (Some(path), _) => {
                let sheet = Sheet::open(path)?;
                let known = config.as_ref().and_then(|config| {
                    config
                        .catalog
                        .messages_named(&self.operation)?
                        .rowset
                        .clone()
                });
                let definition = known.unwrap_or_else(|| {
                    guess_rowset(name, self.record.as_deref().unwrap_or(name), &sheet)
                });
                definition
                    .check_names()
                    .and_then(|()| rowset_from(&definition, &sheet, self.dates))
                    .map_err(|problem| format!("{}: {problem}", path.display()))?
            }
        };
        write_line(text)
    }
}
