//! What the operations need from a database.

use jiff::Timestamp;

use super::error::Result;
use super::value::{Row, Value};
use crate::model::TransactionId;

/// A statement that reads, and its parameters.
pub(super) type Query<'a> = (&'a str, Vec<Value<'a>>);

/// What one query gave. An error is about a value in those rows, and says nothing of other queries.
pub(super) type Rows = Result<Vec<Row>>;

/// One connection, to SQLite or to PostgreSQL. Its methods block.
///
/// Statements number their parameters `?1`, `?2` and so on.
pub(super) trait Database: Send {
    /// Begins a transaction that may write.
    fn begin(&mut self) -> Result<()>;

    /// Begins one whose commit does not wait for the disk. It outlasts the process, and a power cut
    /// may undo it, whole, until a later commit has waited.
    fn begin_unsynced(&mut self) -> Result<()>;

    /// Begins a transaction in which every read sees the same state.
    fn begin_snapshot(&mut self) -> Result<()>;

    /// Returns once the transaction is on disk, unless it was begun unsynced.
    fn commit(&mut self) -> Result<()>;

    fn rollback(&mut self);

    /// May be held back until the next read or the commit, which then reports its error.
    fn write(&mut self, sql: &str, parameters: &[Value]) -> Result<()>;

    /// Adds a row, given as columns and their values. It may be held back like a write, and then go
    /// out in one statement with other rows of its table.
    fn insert(&mut self, table: &str, row: &[(&str, Value)]) -> Result<()>;

    fn read(&mut self, sql: &str, parameters: &[Value]) -> Result<Vec<Row>>;

    fn read_one(&mut self, sql: &str, parameters: &[Value]) -> Result<Option<Row>> {
        Ok(self.read(sql, parameters)?.into_iter().next())
    }

    /// The one value of a statement that counts or sums.
    fn read_count(&mut self, sql: &str, parameters: &[Value]) -> Result<usize> {
        let row = self.read_one(sql, parameters)?;
        row.map_or(Ok(0), |mut row| row.int())
    }

    /// Runs queries that do not depend on each other, in one round trip to a server.
    fn read_together(&mut self, queries: &[Query]) -> Result<Vec<Rows>> {
        let mut results = Vec::with_capacity(queries.len());
        for (sql, parameters) in queries {
            results.push(Ok(self.read(sql, parameters)?));
        }
        Ok(results)
    }

    /// Reads a row that has a body of so many bytes, and allows it the time that it needs.
    fn read_body(&mut self, sql: &str, parameters: &[Value], _bytes: usize) -> Result<Option<Row>> {
        self.read_one(sql, parameters)
    }

    /// Runs a migration.
    fn script(&mut self, sql: &str) -> Result<()>;

    /// The names of the tables in upper case, once no other process is migrating.
    fn tables_for_migration(&mut self) -> Result<Vec<String>>;

    /// The names of a table's columns in upper case.
    fn columns_of(&mut self, table: &str) -> Result<Vec<String>>;

    /// The one clock that all processes go by.
    fn now(&mut self) -> Result<Timestamp>;

    /// Locks a queue's row until the commit, and returns its last QUEUESEQID.
    fn lock_queue(&mut self, queue: &str) -> Result<i64>;

    /// The same, but `None` at once if another process has the lock.
    fn try_lock_queue(&mut self, queue: &str) -> Result<Option<i64>> {
        self.lock_queue(queue).map(Some)
    }

    /// Tells other processes, once this transaction is committed, that there is work.
    fn announce_work(&mut self) {}

    /// Between transactions: lets the next one write over the log, so that the log does not grow.
    fn checkpoint(&mut self) -> Result<()> {
        Ok(())
    }

    /// Between transactions: gives some unused space back to the file system. Returns whether there
    /// may be more.
    fn shrink(&mut self) -> Result<bool> {
        Ok(false)
    }
}

/// The start of an INSERT, up to its values.
pub(super) fn insert_into(table: &str, row: &[(&str, Value)]) -> String {
    // Room for the widest table, and for the values that the caller adds.
    let mut sql = String::with_capacity(512);
    sql.extend(["INSERT INTO ", table, " ("]);
    for (index, (column, _)) in row.iter().enumerate() {
        sql.extend([if index == 0 { "" } else { ", " }, column]);
    }
    sql + ") VALUES "
}

/// `?1, ?2, ?3` for the numbers 1 to 3.
pub(super) fn placeholders(numbers: impl Iterator<Item = usize>) -> String {
    let each: Vec<_> = numbers.map(|number| format!("?{number}")).collect();
    each.join(", ")
}

/// The parameters of a list of `size` ids. A short list is padded, so that one prepared statement
/// serves every page.
pub(super) fn padded_ids(
    ids: impl Iterator<Item = TransactionId>,
    size: usize,
) -> Vec<Value<'static>> {
    let mut parameters: Vec<_> = ids.map(Value::from).collect();
    parameters.resize(size, Value::Null);
    parameters
}
