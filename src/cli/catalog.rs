//! `psigw check` and `psigw import`.

use std::path::PathBuf;

use clap::Args;

use super::input::load_config;
use super::output::{CommandResult, count_of, write_line, write_out};
use crate::config::import::{ImportOptions, import};
use crate::config::sheet::DateOrder;
use crate::config::{Config, Origin};
use crate::model::printable;

/// Check a config, and name the file, line and fix of each mistake
#[derive(Args)]
#[command(after_help = "Examples:\n  psigw check --config psigw.toml\n  psigw check --data hr")]
pub(super) struct Check {
    /// The config
    #[arg(long, value_name = "FILE", required_unless_present = "data")]
    config: Option<PathBuf>,
    /// In place of a config: a folder of CSV files, as `serve --data` reads it
    #[arg(long, value_name = "FOLDER", conflicts_with = "config")]
    data: Option<PathBuf>,
}

/// Turn WSDL, OpenAPI or WADL files, or CSV exports of the routing and node tables, into a config
#[derive(Args)]
#[command(after_help = "Examples:
  psigw import CI_PERSON.1.wsdl > psigw.toml
  psigw import openapi.json WEATHER.1.wadl > psigw.toml
  psigw import nodes.csv routings.csv --dates dmy > psigw.toml")]
pub(super) struct Import {
    /// Exports are of PSNODETRX, PSIBRTNGDEFN and PSMSGNODEDEFN. A WSDL's or a WADL's schemas are
    /// read from beside it, never from a URL
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// How to read a date such as 03/04/2019: mdy or dmy
    #[arg(long, value_name = "ORDER")]
    dates: Option<DateOrder>,
    /// The gateway's own node, where the files do not show it
    #[arg(long, value_name = "NODE")]
    local_node: Option<String>,
}

impl Check {
    pub fn run(self) -> CommandResult {
        let config = load_config(self.config.as_deref(), self.data.as_deref())?;
        for warning in &config.warnings {
            eprintln!("warning: {warning}");
        }

        if let Some(program) = config.rules.missing_programs().next() {
            return Err(format!(
                "the config needs {}, which is missing. A gateway would start, but each message \
                 that needs the program would fail.",
                program.name
            )
            .into());
        }

        let definitions = config.catalog.definitions();
        let mut counts = vec![
            count_of(definitions.nodes.len(), "node"),
            count_of(definitions.transactions.len(), "transaction"),
            count_of(config.stubs.len(), "stub"),
        ];
        let records = config.application.records.all().count();
        counts.extend((records > 0).then(|| count_of(records, "record")));
        counts.push(count_of(config.warnings.len(), "warning"));

        let path = self.config.or(self.data).unwrap_or_default();
        write_line(format!(
            "{} is valid: {}",
            path.display(),
            counts.join(", ")
        ))
    }
}

impl Import {
    pub fn run(self) -> CommandResult {
        let options = ImportOptions {
            date_order: self.dates,
            local_node: self.local_node,
        };
        let draft = import(&self.files, &options)?;
        let text = draft.to_toml();

        let config = Config::load(&Origin::Text(text.clone()))
            .map_err(|problems| format!("the files do not make a valid config:\n{problems}"))?;
        if config.is_empty() {
            let message = "the files hold no nodes, transactions or operations. Give a WSDL, or \
                           an export that has rows.";
            return Err(message.into());
        }

        for note in &draft.notes {
            eprintln!("note: {}", printable(note));
        }
        for warning in &config.warnings {
            eprintln!("warning: {}", warning.message);
        }
        write_out(text)
    }
}
