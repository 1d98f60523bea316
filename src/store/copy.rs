use std::path::Path;

use super::migrate::migrate;
use super::postgres::Postgres;
use super::sql::{Database, Result, StoreError};
use super::sqlite::{Sqlite, values_of};

/// Copies every row of a SQLite store into a PostgreSQL one that holds no messages, in one transaction.
/// Returns each table with its number of rows. It blocks.
pub fn copy(file: &Path, url: &str) -> Result<Vec<(String, usize)>> {
    if !file.is_file() {
        return Err(StoreError::new(format!(
            "there is no store {}",
            file.display()
        )));
    }
    let (mut source, mut target) = (Sqlite::own(file)?, Postgres::new(url)?);
    migrate(&mut source)?;
    migrate(&mut target)?;
    let mut tables = source.tables_for_migration()?;
    tables.retain(|table| table.starts_with("PS"));
    target.begin()?;
    let theirs = target.tables_for_migration()?;
    tables.retain(|table| theirs.contains(table));
    target.script(&format!(
        "LOCK TABLE {} IN EXCLUSIVE MODE",
        tables.join(", ")
    ))?;
    for table in ["PSAPMSGPUBHDR", "PSAPMSGARCHPH", "PSIBLOGHDR"] {
        if target
            .read_one(&format!("SELECT 1 FROM {table} LIMIT 1"), &[])?
            .is_some()
        {
            return Err(StoreError::new(
                "the PostgreSQL store already holds messages, and nothing was copied. Copy into an empty database.",
            ));
        }
    }
    let mut copied = Vec::new();
    for table in tables {
        target.write(&format!("DELETE FROM {table}"), &[])?;
        let mut select = source
            .connection
            .prepare(&format!("SELECT * FROM {table}"))?;
        let places: Vec<_> = (1..=select.column_count())
            .map(|place| format!("?{place}"))
            .collect();
        let insert = format!("INSERT INTO {table} VALUES ({})", places.join(", "));
        let count = select
            .query_map([], values_of)?
            .map(|row| target.write(&insert, &row?).map(|()| 1))
            .sum::<Result<_>>()?;
        copied.push((table, count));
    }
    target.commit().map(|()| copied)
}
