use std::path::PathBuf;

use clap::Args;

use super::output::{CommandResult, write_line, write_out};
use crate::config::import::{Choices, DateOrder, import};
use crate::config::{Config, Origin};

/// Check a config, and name the file, line and fix of each mistake
#[derive(Args)]
#[command(after_help = "Example:\n  psigw check --config psigw.toml")]
pub(super) struct Check {
    /// The config
    #[arg(long, value_name = "FILE")]
    config: PathBuf,
}

impl Check {
    pub fn run(self) -> CommandResult {
        let config = load(Some(self.config.clone()))?;
        config
            .warnings
            .iter()
            .for_each(|warning| eprintln!("warning: {warning}"));
        let definitions = config.catalog.definitions();
        let counts = [
            (definitions.nodes.len(), "node"),
            (definitions.transactions.len(), "transaction"),
            (config.stubs.len(), "stub"),
            (config.warnings.len(), "warning"),
        ];
        let counts = counts
            .map(|(count, noun)| format!("{count} {noun}{}", if count == 1 { "" } else { "s" }));
        write_line(format!(
            "{} is valid: {}",
            self.config.display(),
            counts.join(", ")
        ))
    }
}

/// With no path, the demo catalog.
pub(super) fn load(path: Option<PathBuf>) -> Result<Config, String> {
    Config::load(&path.into()).map_err(|problems| problems.to_string())
}

/// Turn WSDLs, or CSV exports of PSNODETRX, PSIBRTNGDEFN and PSMSGNODEDEFN, into a config
#[derive(Args)]
#[command(
    after_help = "Examples:\n  psigw import CI_PERSON.1.wsdl > psigw.toml\n  psigw import nodes.csv routings.csv --dates dmy > psigw.toml"
)]
pub(super) struct Import {
    /// A WSDL's schemas are read from beside it, never from a URL
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// How to read a date such as 03/04/2019: mdy or dmy
    #[arg(long, value_name = "ORDER")]
    dates: Option<DateOrder>,
    /// The gateway's own node, where the files do not show it
    #[arg(long, value_name = "NODE")]
    local_node: Option<String>,
}

impl Import {
    pub fn run(self) -> CommandResult {
        let draft = import(
            &self.files,
            &Choices {
                date_order: self.dates,
                local_node: self.local_node,
            },
        )?;
        let text = draft.to_toml();
        let config = Config::load(&Origin::Text(text.clone()))
            .map_err(|problems| format!("the files do not make a valid config:\n{problems}"))?;
        if config.catalog.definitions().transactions.is_empty()
            && config.catalog.definitions().nodes.is_empty()
        {
            return Err(
                "the files hold no nodes, transactions or operations. Give a WSDL, or an export that has rows.".into(),
            );
        }
        draft
            .notes
            .iter()
            .for_each(|note| eprintln!("note: {}", crate::model::printable(note)));
        config
            .warnings
            .iter()
            .for_each(|warning| eprintln!("warning: {}", warning.message));
        write_out(text)
    }
}
