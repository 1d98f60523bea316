//! PostgreSQL behind the blocking [`Database`] interface.
//!
//! Writes are held back and sent together, and new rows of one table share a statement, so a batch
//! of messages costs a few round trips.

mod error;
mod pipeline;
mod server;
mod url;
mod values;

use std::time::Duration;

use futures_util::FutureExt;
use indexmap::IndexMap;
use jiff::Timestamp;

pub(super) use server::listen;

use super::database::{Database, Query, Rows, insert_into, placeholders};
use super::error::{Cause, Result, StoreError};
use super::value::{Row, Value, read_all, values};
use crate::net::with_causes;
use pipeline::{MAX_HELD_BACK_WRITES, Pipeline};

/// Few sizes, so that few statements are prepared.
const ROWS_PER_INSERT: [usize; 3] = [16, 4, 1];
/// A row with a larger body gains nothing from sharing a statement.
const MAX_SHARING_BODY_BYTES: usize = 4096;
/// A migration may index every message.
const MAX_MIGRATION_TIME: Duration = Duration::from_secs(3600);
/// The encodings that can hold any text.
const ENCODINGS: [&str; 2] = ["UTF8", "SQL_ASCII"];

/// One connection to a PostgreSQL store.
pub(super) struct Postgres {
    pipeline: Pipeline,
    /// New rows, by the start of their INSERT. They go out before any other statement does.
    new_rows: IndexMap<String, Vec<Vec<Value<'static>>>, foldhash::fast::RandomState>,
    announces_work: bool,
}

impl Postgres {
    /// Only reads the URL. The first transaction connects.
    pub fn new(url: &str) -> Result<Self> {
        Ok(Self {
            pipeline: Pipeline::new(url)?,
            new_rows: IndexMap::default(),
            announces_work: false,
        })
    }

    /// Turns the new rows into writes of many rows each.
    fn hold_back_new_rows(&mut self) -> Result<()> {
        for (start, rows) in std::mem::take(&mut self.new_rows) {
            let width = rows[0].len();
            let mut rows = rows.into_iter();
            for count in ROWS_PER_INSERT {
                if rows.len() < count {
                    continue;
                }

                let sql = insert_of_rows(&start, width, count);
                while rows.len() >= count {
                    let parameters = rows.by_ref().take(count).flatten().collect();
                    self.pipeline.hold_back(&sql, parameters)?;
                }
            }
        }
        Ok(())
    }

    /// For a statement that always gives one row.
    fn read_only_row(&mut self, sql: &str, parameters: &[Value]) -> Result<Row> {
        let row = self.read_one(sql, parameters)?;
        row.ok_or_else(|| StoreError::new(format!("PostgreSQL gave no row for {sql}")))
    }

    fn execute(&mut self, sql: &str) -> Result<()> {
        self.hold_back_new_rows()?;
        self.pipeline
            .send(async |client| client.batch_execute(sql).await)
    }

    fn check_encoding(&mut self) -> Result<()> {
        let sql = "SELECT current_setting('server_encoding')";
        let encoding = self.read_only_row(sql, &[])?.text()?;
        if ENCODINGS.contains(&encoding.as_str()) {
            return Ok(());
        }
        Err(StoreError::new(format!(
            "its encoding, {encoding}, cannot hold every text. Create the database with ENCODING \
             'UTF8'."
        )))
    }
}

impl Database for Postgres {
    fn begin(&mut self) -> Result<()> {
        self.pipeline.begin("BEGIN")
    }

    fn begin_unsynced(&mut self) -> Result<()> {
        self.begin()?;
        self.write("SET LOCAL synchronous_commit = off", &[])
    }

    fn begin_snapshot(&mut self) -> Result<()> {
        let sql = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY";
        self.pipeline.begin(sql)
    }

    fn commit(&mut self) -> Result<()> {
        self.hold_back_new_rows()?;
        self.pipeline.flush()?;

        let announces_work = std::mem::take(&mut self.announces_work);
        let committed = self.pipeline.send(async |client| {
            // Inside the transaction, NOTIFY would hold one lock of the whole server until the
            // commit is on disk. It is only a hint, so it is sent behind and not waited for.
            let announce = async {
                if announces_work {
                    client.batch_execute("NOTIFY psigw").now_or_never();
                }
            };
            let (committed, ()) = tokio::join!(biased; client.batch_execute("COMMIT"), announce);
            committed
        });
        // Once COMMIT is sent, nobody knows that it did not happen, so it must not be tried again.
        committed.map_err(StoreError::new)
    }

    /// Closing is the one rollback that works in every state.
    fn rollback(&mut self) {
        self.new_rows.clear();
        self.announces_work = false;
        self.pipeline.close();
    }

    fn write(&mut self, sql: &str, parameters: &[Value]) -> Result<()> {
        self.hold_back_new_rows()?;
        let parameters = parameters.iter().map(Value::to_static).collect();
        self.pipeline.hold_back(sql, parameters)
    }

    fn insert(&mut self, table: &str, row: &[(&str, Value)]) -> Result<()> {
        let start = insert_into(table, row);
        let values: Vec<_> = row.iter().map(|(_, value)| value.to_static()).collect();

        let body_bytes: usize = values.iter().map(Value::blob_bytes).sum();
        if body_bytes > MAX_SHARING_BODY_BYTES {
            self.hold_back_new_rows()?;
            let sql = insert_of_rows(&start, values.len(), 1);
            return self.pipeline.hold_back(&sql, values);
        }

        let rows = self.new_rows.entry(start).or_default();
        rows.push(values);
        if rows.len() == MAX_HELD_BACK_WRITES {
            self.hold_back_new_rows()?;
        }
        Ok(())
    }

    fn read(&mut self, sql: &str, parameters: &[Value]) -> Result<Vec<Row>> {
        let mut results = self.read_together(&[(sql, parameters.to_vec())])?;
        results.pop().expect("each query has a result")
    }

    fn read_together(&mut self, queries: &[Query]) -> Result<Vec<Rows>> {
        if queries.is_empty() {
            return Ok(Vec::new());
        }

        self.hold_back_new_rows()?;
        let results = self.pipeline.query(queries)?;
        let convert = |rows: &Vec<_>| rows.iter().map(convert_row).collect();
        Ok(results.iter().map(convert).collect())
    }

    fn read_body(&mut self, sql: &str, parameters: &[Value], bytes: usize) -> Result<Option<Row>> {
        self.pipeline.allow_time_for(bytes)?;
        self.read_one(sql, parameters)
    }

    fn script(&mut self, sql: &str) -> Result<()> {
        self.pipeline.allow(MAX_MIGRATION_TIME);
        self.execute(sql)
    }

    fn tables_for_migration(&mut self) -> Result<Vec<String>> {
        self.check_encoding()?;
        self.execute("SELECT pg_advisory_xact_lock(hashtext('psigw migration'))")?;

        // The store is wherever the search path finds it, which need not be the path's first
        // schema. For the rest of the transaction, new tables go there too.
        self.execute(
            "SELECT set_config('search_path', relnamespace::regnamespace::text, true) \
             FROM pg_class WHERE oid = to_regclass('psigw_format')",
        )?;
        let sql = "SELECT upper(tablename) FROM pg_tables WHERE schemaname = current_schema()";
        read_all(self.read(sql, &[])?, Row::text)
    }

    fn columns_of(&mut self, table: &str) -> Result<Vec<String>> {
        let sql = "SELECT upper(attname) FROM pg_attribute WHERE attrelid = to_regclass(?1) \
                   AND attnum > 0 AND NOT attisdropped ORDER BY attnum";
        read_all(self.read(sql, values![table])?, Row::text)
    }

    fn now(&mut self) -> Result<Timestamp> {
        let sql = "SELECT clock_timestamp() AT TIME ZONE 'UTC'";
        self.read_only_row(sql, &[])?.time()
    }

    fn lock_queue(&mut self, queue: &str) -> Result<i64> {
        let sql = "INSERT INTO PSIGW_QUEUE AS Q (QUEUENAME, LASTSEQID) VALUES (?1, 0) \
                   ON CONFLICT (QUEUENAME) DO UPDATE SET LASTSEQID = Q.LASTSEQID \
                   RETURNING LASTSEQID";
        self.read_only_row(sql, values![queue])?.int()
    }

    fn try_lock_queue(&mut self, queue: &str) -> Result<Option<i64>> {
        let sql = "SELECT LASTSEQID FROM PSIGW_QUEUE WHERE QUEUENAME = ?1 FOR UPDATE SKIP LOCKED";
        let mut row = self.read_one(sql, values![queue])?;
        row.as_mut().map(Row::int).transpose()
    }

    fn announce_work(&mut self) {
        self.announces_work = true;
    }
}

/// An INSERT of `count` rows that each have `width` values.
fn insert_of_rows(start: &str, width: usize, count: usize) -> String {
    let rows: Vec<_> = (0..count)
        .map(|row| format!("({})", placeholders(row * width + 1..=(row + 1) * width)))
        .collect();
    format!("{start}{}", rows.join(", "))
}

fn convert_row(row: &tokio_postgres::Row) -> Result<Row> {
    let mut values = Vec::with_capacity(row.len());
    for (index, column) in row.columns().iter().enumerate() {
        let value = row.try_get(index).map_err(|error| {
            StoreError::of(Cause::Damaged, with_causes(&error)).at(column.name())
        })?;
        values.push(value);
    }
    Ok(Row::new(values))
}
