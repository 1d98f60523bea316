use super::sql::{Database, Result, StoreError, values};

/// Format n is the first n of these, in order.
const MIGRATIONS: &[&str] = &[include_str!("migrations/1.sql")];
pub(super) const FORMAT_TABLE: &str = "PSIGW_FORMAT";

pub(super) fn migrate(database: &mut dyn Database) -> Result<()> {
    database.begin()?;
    apply(database, MIGRATIONS)
        .and_then(|()| database.commit())
        .inspect_err(|_| database.rollback())
}

pub(super) fn apply(database: &mut dyn Database, migrations: &[&str]) -> Result<()> {
    let tables = database.tables_for_migration()?;
    let has = |name| tables.iter().any(|table| table == name);
    let format = match has(FORMAT_TABLE) {
        true => database
            .read_one("SELECT VERSION FROM PSIGW_FORMAT", &[])?
            .map_or(0, |mut row| row.count() as usize),
        false if has("PSAPMSGPUBHDR") => {
            return Err(StoreError::new(
                "it has PeopleSoft's tables, and psigw did not make them. Give psigw a database or schema of its own.",
            ));
        }
        false => 0,
    };
    let pending = migrations.get(format..).ok_or_else(|| {
        StoreError::new(format!(
            "it has format {format}, from a newer psigw. This one reads up to format {}: upgrade it.",
            migrations.len()
        ))
    })?;
    if !pending.is_empty() {
        pending
            .iter()
            .try_for_each(|migration| database.script(migration))?;
        database.write("DELETE FROM PSIGW_FORMAT", &[])?;
        database.write(
            "INSERT INTO PSIGW_FORMAT VALUES (?1)",
            values![migrations.len()],
        )?;
    }
    Ok(())
}
