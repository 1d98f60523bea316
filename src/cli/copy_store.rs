//! `psigw copy-store`.

use std::path::PathBuf;

use clap::Args;

use super::output::{CommandResult, Failure, table, write_out};
use crate::store::{self, Location};

/// Copy a SQLite store, whole, into an empty PostgreSQL database
#[derive(Args)]
#[command(
    after_help = "Example:\n  psigw copy-store psigw.db postgres://psigw@db.example.edu/psigw"
)]
pub(super) struct CopyStore {
    /// The SQLite file. Stop its gateway first
    file: PathBuf,
    /// The postgres:// URL. The password may come from PGPASSWORD
    url: String,
}

impl CopyStore {
    pub fn run(self) -> CommandResult {
        let Some(Location::Postgres(url)) = Location::parse(&self.url)? else {
            return Err(Failure::usage("the second argument is a postgres:// URL"));
        };
        let copied = store::copy(&self.file, &url).map_err(|error| error.to_string())?;

        let mut rows = vec![vec!["TABLE".into(), "ROWS".into()]];
        for (name, count) in copied {
            if count > 0 {
                rows.push(vec![name, count.to_string()]);
            }
        }
        write_out(table(rows))
    }
}
