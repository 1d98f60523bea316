//! PostgreSQL behind the blocking [`Database`] interface. Writes are held back and sent together, so a batch of
//! messages costs a few round trips.

mod server;
mod values;

use std::collections::HashMap;
use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt, stream};
use indexmap::IndexMap;
use jiff::Timestamp;
pub(super) use server::listen;
use server::{Server, within};
use tokio::runtime::Runtime;
use tokio_postgres::{Client, Statement};

use super::sql::{Database, Result, Row, StoreError, Value, values};

/// A body is given the time that it needs on a link of this many bytes a second.
const SLOWEST_LINK: usize = 256 * 1024;
/// Its size is not known beforehand.
const BODY_READ_TIMEOUT: Duration = Duration::from_secs(15 * 60);
/// Frees the locks of a process that froze inside a transaction.
const FROZEN_SECONDS: usize = 4;
/// A server that stays silent this long counts as away.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(20);
const MOST_HELD_BACK: usize = 2000;
/// Few sizes, so that few statements are prepared.
const ROWS_AT_ONCE: [usize; 3] = [16, 4, 1];

/// Plans are made once, perhaps while the tables are empty, so they must not settle on a scan.
const SESSION: &str = "SET enable_seqscan = off; SET enable_bitmapscan = off; SET jit = off;
    SET default_transaction_isolation = 'read committed';
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'";

pub(super) struct Postgres {
    server: Server,
    /// `None` after the connection was lost. The next transaction connects again.
    session: Option<Session>,
    held_back: Vec<(Statement, Vec<Value<'static>>)>,
    /// Rows for plain inserts, by statement. They go out as inserts of many rows, before any other statement does.
    rows: IndexMap<String, Vec<Vec<Value<'static>>>>,
    /// For large bodies, until the transaction ends.
    extra_time: Duration,
    runtime: Runtime,
}

struct Session {
    client: Client,
    statements: HashMap<String, Statement>,
    driver: tokio::task::JoinHandle<()>,
}

impl Drop for Session {
    fn drop(&mut self) {
        self.driver.abort();
    }
}

impl Postgres {
    pub fn new(url: &str) -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .map_err(StoreError::new)?;
        Ok(Self {
            server: Server::from_url(url)?,
            session: None,
            held_back: Vec::new(),
            rows: IndexMap::new(),
            extra_time: Duration::ZERO,
            runtime,
        })
    }

    fn connect(&mut self) -> Result<()> {
        self.extra_time = Duration::ZERO;
        if self.session.is_none() {
            let session = self.runtime.block_on(async {
                let (client, connection) = self.server.connect().await?;
                let driver = tokio::spawn(async move { drop(connection.await) });
                let session = Session {
                    client,
                    statements: HashMap::new(),
                    driver,
                };
                let settings = format!("SET {}; {SESSION}", frozen_after(FROZEN_SECONDS));
                within(ANSWER_TIMEOUT, session.client.batch_execute(&settings))
                    .await
                    .map(|()| session)
            });
            self.session = Some(session.map_err(|error| {
                StoreError::new(format!("PostgreSQL cannot be reached: {error}"))
            })?);
        }
        Ok(())
    }

    /// Sends the writes that were held back, and `then` behind them.
    fn send<T>(
        &mut self,
        then: impl AsyncFnOnce(&Client) -> std::result::Result<T, tokio_postgres::Error>,
    ) -> Result<T> {
        let writes = std::mem::take(&mut self.held_back);
        let client = &self
            .session
            .as_ref()
            .ok_or_else(|| StoreError::new("the connection to PostgreSQL was lost"))?
            .client;
        let exchange = async {
            let pipeline = stream::iter(&writes)
                .map(|(statement, parameters)| client.execute_raw(statement, parameters));
            pipeline
                .buffered(MOST_HELD_BACK)
                .try_for_each(async |_| Ok(()))
                .await?;
            then(client).await
        };
        self.runtime
            .block_on(within(ANSWER_TIMEOUT + self.extra_time, exchange))
    }

    fn hold_back(&mut self, sql: &str, parameters: Vec<Value<'static>>) -> Result<()> {
        let statement = self.prepared(sql)?;
        let size: usize = parameters
            .iter()
            .map(|value| {
                if let Value::Blob(bytes) = value {
                    bytes.len()
                } else {
                    0
                }
            })
            .sum();
        let is_large = size > 64 * 1024;
        if size > SLOWEST_LINK {
            // The server counts the time in which it receives a statement as idle.
            let allow = format!(
                "SET LOCAL {}",
                frozen_after(FROZEN_SECONDS + size / SLOWEST_LINK)
            );
            self.send(async |client| client.batch_execute(&allow).await)?;
            self.extra_time = Duration::from_secs((size / SLOWEST_LINK) as u64);
        }
        self.held_back.push((statement, parameters));
        if is_large || self.held_back.len() == MOST_HELD_BACK {
            self.send(async |_| Ok(()))
        } else {
            Ok(())
        }
    }

    fn hold_back_rows(&mut self) -> Result<()> {
        for (sql, mut rows) in std::mem::take(&mut self.rows) {
            for count in ROWS_AT_ONCE {
                let Some(row) = rows.get(count - 1) else {
                    continue;
                };
                let many = for_many_rows(&sql, row.len(), count);
                while rows.len() >= count {
                    self.hold_back(&many, rows.drain(..count).flatten().collect())?;
                }
            }
        }
        Ok(())
    }

    fn prepared(&mut self, sql: &str) -> Result<Statement> {
        if let Some(statement) = self
            .session
            .as_ref()
            .and_then(|session| session.statements.get(sql))
        {
            return Ok(statement.clone());
        }
        let statement = self.send(async |client| client.prepare(&sql.replace('?', "$")).await)?;
        self.session
            .iter_mut()
            .for_each(|session| drop(session.statements.insert(sql.into(), statement.clone())));
        Ok(statement)
    }
}

fn frozen_after(seconds: usize) -> String {
    format!("idle_in_transaction_session_timeout = '{seconds}s'")
}

/// An `INSERT ... VALUES (...)` of `width` parameters, for `count` rows.
fn for_many_rows(sql: &str, width: usize, count: usize) -> String {
    let (start, row) = sql.split_once(" VALUES ").unwrap_or_default();
    let renumbered = |index: usize| {
        let mut pieces = row.split('?');
        pieces.next().unwrap_or_default().to_owned()
            + &pieces
                .map(|piece| {
                    let (number, rest) =
                        piece.split_at(piece.bytes().take_while(u8::is_ascii_digit).count());
                    format!(
                        "?{}{rest}",
                        number.parse::<usize>().unwrap_or_default() + index * width
                    )
                })
                .collect::<String>()
    };
    format!(
        "{start} VALUES {}",
        (0..count).map(renumbered).collect::<Vec<_>>().join(", ")
    )
}

impl Database for Postgres {
    fn begin(&mut self) -> Result<()> {
        self.connect()?;
        self.write("BEGIN", &[])
    }

    fn begin_snapshot(&mut self) -> Result<()> {
        self.connect()?;
        self.write("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY", &[])
    }

    fn commit(&mut self) -> Result<()> {
        self.hold_back_rows()?;
        self.send(async |_| Ok(()))?;
        // Once COMMIT is sent, nobody knows that it did not happen, so it must not be tried again.
        self.send(async |client| client.batch_execute("COMMIT").await)
            .map_err(StoreError::new)
    }

    /// Closing is the one rollback that works in every state.
    fn rollback(&mut self) {
        self.held_back.clear();
        self.rows.clear();
        self.session = None;
        self.runtime.block_on(tokio::task::yield_now());
    }

    fn write(&mut self, sql: &str, parameters: &[Value]) -> Result<()> {
        let owned = |value: &Value| match value {
            Value::Int(number) => Value::Int(*number),
            Value::Text(text) => Value::Text(text.to_string().into()),
            Value::Blob(bytes) => Value::Blob(bytes.clone()),
        };
        let parameters: Vec<_> = parameters.iter().map(owned).collect();
        let is_small = parameters
            .iter()
            .all(|value| !matches!(value, Value::Blob(bytes) if bytes.len() > 4096));
        if is_small
            && sql.starts_with("INSERT")
            && sql.contains(" VALUES (")
            && !sql.contains(" ON CONFLICT")
        {
            let rows = self.rows.entry(sql.into()).or_default();
            rows.push(parameters);
            return if rows.len() == MOST_HELD_BACK {
                self.hold_back_rows()
            } else {
                Ok(())
            };
        }
        self.hold_back_rows()?;
        self.hold_back(sql, parameters)
    }

    fn read(&mut self, sql: &str, parameters: &[Value]) -> Result<Vec<Row>> {
        self.hold_back_rows()?;
        let statement = self.prepared(sql)?;
        self.send(async |client| {
            let rows = client.query_raw(&statement, parameters).await?;
            rows.map(|row| {
                row.and_then(|row| (0..row.len()).map(|index| row.try_get(index)).collect())
                    .map(Row::new)
            })
            .try_collect()
            .await
        })
    }

    fn read_bodies(&mut self, sql: &str, parameters: &[Value]) -> Result<Vec<Row>> {
        self.extra_time = BODY_READ_TIMEOUT;
        let rows = self.read(sql, parameters);
        self.extra_time = Duration::ZERO;
        rows
    }

    fn script(&mut self, sql: &str) -> Result<()> {
        self.hold_back_rows()?;
        self.send(async |client| client.batch_execute(sql).await)
    }

    fn tables_for_migration(&mut self) -> Result<Vec<String>> {
        let encoding = self
            .read_one("SELECT current_setting('server_encoding')", &[])?
            .map(|mut row| row.text())
            .unwrap_or_default();
        if !["UTF8", "SQL_ASCII"].contains(&encoding.as_str()) {
            return Err(StoreError::new(format!(
                "its encoding, {encoding}, cannot hold every text. Create the database with ENCODING 'UTF8'."
            )));
        }
        self.script("SELECT pg_advisory_xact_lock(hashtext('psigw migration'))")?;
        let rows = self.read(
            "SELECT upper(tablename) FROM pg_tables WHERE schemaname = current_schema()",
            &[],
        );
        Ok(rows?.iter_mut().map(Row::text).collect())
    }

    fn now(&mut self) -> Result<Timestamp> {
        let row = self.read_one("SELECT clock_timestamp() AT TIME ZONE 'UTC'", &[])?;
        Ok(row.map(|mut row| row.time()).unwrap_or_default())
    }

    fn lock_queue(&mut self, queue: &str, wait: bool) -> Result<Option<i64>> {
        let sql = match wait {
            true => {
                "INSERT INTO PSIGW_QUEUE AS Q VALUES (?1, 0) ON CONFLICT (QUEUENAME) DO UPDATE SET LASTSEQID = Q.LASTSEQID RETURNING LASTSEQID"
            }
            false => {
                "SELECT LASTSEQID FROM PSIGW_QUEUE WHERE QUEUENAME = ?1 FOR UPDATE SKIP LOCKED"
            }
        };
        Ok(self.read_one(sql, values![queue])?.map(|mut row| row.int()))
    }

    fn announce_work(&mut self) -> Result<()> {
        self.write("NOTIFY psigw", &[])
    }
}
