//! Where a store is, as `--store` gives it.

use std::fmt;
use std::path::PathBuf;

/// The database that holds a store.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Location {
    Memory,
    /// A SQLite file.
    File(PathBuf),
    /// A `postgres://` URL.
    Postgres(String),
}

impl Location {
    /// `None` for "none".
    pub fn parse(text: &str) -> Result<Option<Self>, String> {
        let location = match text.split_once("://") {
            Some(("postgres" | "postgresql", _)) => Self::Postgres(text.into()),
            Some((scheme, _)) => {
                return Err(format!(
                    "a store is a SQLite file, memory, none or a postgres:// URL, and not \
                     {scheme}://"
                ));
            }
            None if text.eq_ignore_ascii_case("none") => return Ok(None),
            None if text.eq_ignore_ascii_case("memory") || text == ":memory:" => Self::Memory,
            // As a file's name, its password would be shown and logged.
            None if is_meant_for_postgres(text) => {
                return Err("write a PostgreSQL store as postgres://USER@HOST/DATABASE".into());
            }
            None => Self::File(text.into()),
        };
        Ok(Some(location))
    }
}

/// Never shows a URL, which may hold a password.
impl fmt::Display for Location {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Memory => out.write_str("memory"),
            Self::File(path) => path.display().fmt(out),
            Self::Postgres(_) => out.write_str("PostgreSQL"),
        }
    }
}

/// A URL that lacks a slash, or libpq's `host=db password=x`.
fn is_meant_for_postgres(text: &str) -> bool {
    const STARTS: [&str; 6] = [
        "postgres:",
        "postgresql:",
        "host=",
        "dbname=",
        "user=",
        "password=",
    ];

    let text = text.to_ascii_lowercase();
    text.split([' ', ';'])
        .any(|word| STARTS.iter().any(|start| word.starts_with(start)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mistyped_postgres_store_is_refused_and_not_quoted() {
        for text in [
            "postgres:/psigw:s3cret@db/psigw",
            "host=db password=s3cret",
            "Server=db;Password=s3cret",
        ] {
            let problem = Location::parse(text).unwrap_err();
            assert!(!problem.contains("s3cret"), "{problem}");
        }
    }

    #[test]
    fn a_file_may_be_named_after_postgres() {
        let file = Location::File("postgres.db".into());
        assert_eq!(Location::parse("postgres.db"), Ok(Some(file)));
    }
}
