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
