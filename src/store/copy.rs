//! Moves a store from SQLite to PostgreSQL.

use std::path::Path;

use super::database::Database;
use super::error::{Result, StoreError};
use super::migrate::migrate;
use super::postgres::Postgres;
use super::sqlite::Sqlite;

/// Live messages, archived ones and logged calls.
const MESSAGE_TABLES: [&str; 3] = ["PSAPMSGPUBHDR", "PSAPMSGARCHPH", "PSIBLOGHDR"];

/// Copies every row of a SQLite store into a PostgreSQL one that holds no messages, in one
/// transaction. Returns each table with its number of rows. It blocks.
pub fn copy(file: &Path, url: &str) -> Result<Vec<(String, usize)>> {
    if !file.is_file() {
        let file = file.display();
        return Err(StoreError::new(format!("there is no store {file}")));
    }
    let mut source = Sqlite::writer(file)?;
    let mut target = Postgres::new(url)?;
    migrate(&mut source)?;
    migrate(&mut target)?;

    target.begin()?;
    let tables = shared_tables(&mut source, &mut target)?;
    let names = tables.join(", ");
    target.script(&format!("LOCK TABLE {names} IN EXCLUSIVE MODE"))?;
    refuse_if_used(&mut target)?;

    let mut copied = Vec::new();
    for table in tables {
        let count = copy_table(&table, &mut source, &mut target)?;
        copied.push((table, count));
    }
    target.commit()?;
    Ok(copied)
}

/// Either side may also have tables of an administrator's own.
fn shared_tables(source: &mut Sqlite, target: &mut Postgres) -> Result<Vec<String>> {
    let in_target = target.tables_for_migration()?;
    let mut tables = source.tables_for_migration()?;
    tables.retain(|table| table.starts_with("PS") && in_target.contains(table));
    Ok(tables)
}

fn refuse_if_used(target: &mut Postgres) -> Result<()> {
    for table in MESSAGE_TABLES {
        let any_row = target.read_one(&format!("SELECT 1 FROM {table} LIMIT 1"), &[])?;
        if any_row.is_some() {
            return Err(StoreError::new(
                "the PostgreSQL store already holds messages, and nothing was copied. Copy into \
                 an empty database.",
            ));
        }
    }
    Ok(())
}

/// Replaces the target's rows. Columns are matched by name. Returns the number of rows.
fn copy_table(table: &str, source: &mut Sqlite, target: &mut Postgres) -> Result<usize> {
    target.write(&format!("DELETE FROM {table}"), &[])?;

    let columns = source.columns_of(table)?;
    let select = format!("SELECT {} FROM {table}", columns.join(", "));
    let mut count = 0;
    source.for_each_row(&select, |values| {
        count += 1;
        let row: Vec<_> = columns.iter().map(String::as_str).zip(values).collect();
        target.insert(table, &row)
    })?;
    Ok(count)
}
