//! The store's disk space: claiming it in time, and giving that of deleted rows back.

use std::time::Duration;

use rusqlite::{Connection, Result};

use super::BUSY_TIMEOUT;

/// With this, SQLite can move free pages to the end of the file and cut them off. A file has it
/// from its creation, or from its next VACUUM.
pub(super) const ALLOW_SHRINKING: &str = "PRAGMA auto_vacuum = INCREMENTAL";
/// A step of 1 MiB keeps senders waiting only briefly, and needs little room in the log.
const SHRINK_STEP: &str = "PRAGMA incremental_vacuum(256)";
/// Senders wait while a file is rewritten, so one that holds more is left to its administrator.
const MAX_REWRITTEN_BYTES: i64 = 64 << 20;
/// 2 MiB. Small messages fill the log, and so bring a checkpoint, before they add this much.
const MAX_UNSETTLED_PAGES: i64 = 512;
/// Long enough for psigw's own readers. An administrator's open transaction is not waited for.
const READERS_TIMEOUT: Duration = Duration::from_millis(200);

/// Keeps the file from falling far behind its log.
///
/// New pages go to the log, and the file grows by them only at a checkpoint. If the disk were to
/// fill with many of them outstanding, not even a purge could be written until all had found room.
#[derive(Default)]
pub(super) struct Growth {
    /// The size of the database at the last checkpoint.
    settled_pages: Option<i64>,
}

impl Growth {
    /// Fails if the database has grown too far, and the disk has no room for that.
    pub fn settle(&mut self, connection: &Connection) -> Result<()> {
        let mut statement = connection.prepare_cached("PRAGMA page_count")?;
        let pages: i64 = statement.query_row([], |row| row.get(0))?;

        let settled = self.settled_pages.get_or_insert(pages);
        if pages > *settled + MAX_UNSETTLED_PAGES {
            checkpoint(connection)?;
            *settled = pages;
        }
        // It may have shrunk.
        *settled = pages.min(*settled);
        Ok(())
    }
}

/// Copies the log into the file, as far as no reader still needs it.
pub(super) fn checkpoint(connection: &Connection) -> Result<()> {
    run_to_end(connection, "PRAGMA wal_checkpoint(PASSIVE)")
}

/// Takes one step, and returns whether another is needed.
pub(super) fn shrink(connection: &Connection) -> Result<bool> {
    let setting = |name| connection.pragma_query_value(None, name, |row| row.get::<_, i64>(0));
    let free_pages = setting("freelist_count")?;
    let can_shrink = setting("auto_vacuum")? != 0;

    if can_shrink && free_pages > 0 {
        run_to_end(connection, SHRINK_STEP)?;
        checkpoint(connection)?;
        return Ok(true);
    }

    // A file from an older psigw must be rewritten once, which is worth it when much of it is free.
    let used_pages = setting("page_count")? - free_pages;
    let is_small = used_pages * setting("page_size")? <= MAX_REWRITTEN_BYTES;
    let mut rewritten = Ok(());
    if !can_shrink && is_small && free_pages > used_pages / 4 {
        rewritten = connection.execute_batch(&format!("{ALLOW_SHRINKING}; VACUUM"));
    }

    // Also after a rewrite that failed, since that may have filled the disk with its log.
    empty_log(connection)?;
    rewritten.map(|()| false)
}

fn empty_log(connection: &Connection) -> Result<()> {
    connection.busy_timeout(READERS_TIMEOUT)?;
    let emptied = run_to_end(connection, "PRAGMA wal_checkpoint(TRUNCATE)");
    connection.busy_timeout(BUSY_TIMEOUT)?;
    emptied
}

/// Some pragmas do their work a row at a time.
fn run_to_end(connection: &Connection, pragma: &str) -> Result<()> {
    let mut statement = connection.prepare(pragma)?;
    let mut rows = statement.query([])?;
    while rows.next()?.is_some() {}
    Ok(())
}
