//! Creates the tables, or brings those of an older psigw up to date.

use super::database::Database;
use super::error::{Result, StoreError};
use super::value::{columns, damaged};

/// The table that marks a database as psigw's, and holds the number of its format.
pub(super) const FORMAT_TABLE: &str = "PSIGW_FORMAT";
/// Format n is the first n of these, in order.
const MIGRATIONS: &[&str] = &[
    include_str!("migrations/1.sql"),
    include_str!("migrations/2.sql"),
];

pub(super) const LATEST_FORMAT: usize = MIGRATIONS.len();

/// Runs all the migrations that the database lacks, or none of them. Returns the format that it
/// had, which is 0 for a new one.
pub(super) fn migrate(database: &mut dyn Database) -> Result<usize> {
    database.begin()?;
    let result = apply(database, MIGRATIONS).and_then(|format| database.commit().map(|()| format));
    if result.is_err() {
        database.rollback();
    }
    result
}

/// The work of [`migrate`], inside a transaction.
pub(super) fn apply(database: &mut dyn Database, migrations: &[&str]) -> Result<usize> {
    let format = stored_format(database)?;
    let latest = migrations.len();
    if format == latest {
        return Ok(format);
    }
    if format > latest {
        return Err(StoreError::new(format!(
            "it has format {format}, from a newer psigw. This one reads up to format {latest}: \
             upgrade it."
        )));
    }

    for migration in &migrations[format..] {
        database.script(migration)?;
    }
    database.write("DELETE FROM PSIGW_FORMAT", &[])?;
    database.insert(FORMAT_TABLE, columns!["VERSION" => latest])?;
    Ok(format)
}

/// 0 for a database that psigw has not used yet.
fn stored_format(database: &mut dyn Database) -> Result<usize> {
    let tables = database.tables_for_migration()?;
    let has = |name| tables.iter().any(|table| table == name);

    if has(FORMAT_TABLE) {
        let version = match database.read_one("SELECT VERSION FROM PSIGW_FORMAT", &[])? {
            Some(mut row) => row.int(),
            None => Err(damaged("gone missing", "the format's number")),
        };
        return version.map_err(|error| error.at(FORMAT_TABLE));
    }
    if has("PSAPMSGPUBHDR") {
        return Err(StoreError::new(
            "it has PeopleSoft's tables, and psigw did not make them. Give psigw a database or \
             schema of its own.",
        ));
    }
    Ok(0)
}
