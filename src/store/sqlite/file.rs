//! The store's file and its lock, which only their owner may read.

use std::fs::{File, OpenOptions, TryLockError};
use std::io;
use std::path::Path;

use crate::store::error::{Result, StoreError};

/// No database is shorter than its header.
const HEADER_BYTES: u64 = 100;

/// Creates the file if there is none. SQLite gives its log files the same permissions.
pub(super) fn prepare(path: &Path) -> Result<()> {
    match path.metadata().map(|metadata| metadata.len()) {
        Err(_) => {
            open_private(path).map_err(StoreError::new)?;
        }
        // Someone else may own an empty file that was put there for psigw, and then it stays as is.
        #[cfg(unix)]
        Ok(0) => {
            let private = std::os::unix::fs::PermissionsExt::from_mode(0o600);
            let _ = std::fs::set_permissions(path, private);
        }
        // SQLite would take so short a file for an empty database.
        Ok(1..HEADER_BYTES) => {
            return Err(StoreError::new(
                "it is not a database. Give --store another path.",
            ));
        }
        Ok(_) => {}
    }
    Ok(())
}

/// Keeps other gateways out for as long as the result is open.
///
/// The lock is a file of its own, because closing any handle to the database drops SQLite's locks.
pub(super) fn lock(database: &Path) -> Result<File> {
    let file = open_private(&database.with_added_extension("lock")).map_err(StoreError::new)?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::WouldBlock) => Err(StoreError::new(
            "another psigw is using it. Stop that one, or give --store another path. Several \
             gateways can share PostgreSQL.",
        )),
        Err(TryLockError::Error(error)) => Err(StoreError::new(error)),
    }
}

fn open_private(path: &Path) -> io::Result<File> {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.write(true).create(true).truncate(false).open(path)
}
