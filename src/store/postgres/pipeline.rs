//! One blocking connection, which holds writes back and sends them together.

use std::collections::HashMap;
use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt, stream};
use tokio::runtime::Runtime;
use tokio::task::JoinHandle;
use tokio::time::timeout;
use tokio_postgres::{Client, Row, Statement};

use super::server::{Server, no_answer};
use crate::store::database::Query;
use crate::store::error::{Result, StoreError};
use crate::store::value::Value;

/// A server that stays silent this long counts as away.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(20);
/// Shorter than that, so that the server ends a wait for a lock itself, and says what it was.
const LOCK_TIMEOUT: Duration = Duration::from_secs(10);
/// Frees the locks of a process that froze inside a transaction.
const FROZEN_TIMEOUT: Duration = Duration::from_secs(4);
/// A body is given the time that it needs on a link this slow.
const MIN_BYTES_PER_SECOND: usize = 256 * 1024;
/// A write with a larger body is sent at once, so that what is held back stays small.
const MAX_HELD_BACK_BODY_BYTES: usize = 64 * 1024;
pub(super) const MAX_HELD_BACK_WRITES: usize = 2000;

type Answer<T> = std::result::Result<T, tokio_postgres::Error>;

/// A connection that is made when it is needed, and the writes that wait to go out on it.
pub(super) struct Pipeline {
    server: Server,
    /// `None` after the connection was lost. The next transaction connects again.
    session: Option<Session>,
    held_back: Vec<(Statement, Vec<Value<'static>>)>,
    /// For large bodies and migrations, until the transaction ends.
    extra_time: Duration,
    runtime: Runtime,
}

/// An open connection.
struct Session {
    client: Client,
    statements: HashMap<String, Statement>,
    driver: JoinHandle<()>,
}

impl Pipeline {
    pub fn new(url: &str) -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .map_err(StoreError::new)?;

        Ok(Self {
            server: Server::from_url(url)?,
            session: None,
            held_back: Vec::new(),
            extra_time: Duration::ZERO,
            runtime,
        })
    }

    /// Starts a transaction with the statement `begin`, on a new connection if there is none.
    pub fn begin(&mut self, begin: &str) -> Result<()> {
        self.extra_time = Duration::ZERO;
        if self.session.is_none() {
            self.connect().map_err(|error| {
                self.session = None;
                StoreError::new(format!("PostgreSQL cannot be reached: {error}"))
            })?;
        }
        self.hold_back(begin, Vec::new())
    }

    /// Drops the connection, and all that was held back.
    pub fn close(&mut self) {
        self.held_back.clear();
        self.session = None;
        // The socket closes when its task is next polled.
        self.runtime.block_on(tokio::task::yield_now());
    }

    /// Queues a write. Its error may be reported by a later call.
    pub fn hold_back(&mut self, sql: &str, parameters: Vec<Value<'static>>) -> Result<()> {
        let statement = self.prepare(sql)?;
        let body_bytes = parameters.iter().map(Value::blob_bytes).sum();
        self.allow_time_for(body_bytes)?;

        self.held_back.push((statement, parameters));
        if body_bytes > MAX_HELD_BACK_BODY_BYTES || self.held_back.len() == MAX_HELD_BACK_WRITES {
            self.flush()?;
        }
        Ok(())
    }

    /// Gives the rest of the transaction the time to move a body of this size.
    ///
    /// It first asks the server under the usual limit, so one that has gone silent costs no more
    /// than that, however large the body.
    pub fn allow_time_for(&mut self, bytes: usize) -> Result<()> {
        let transfer_time = Duration::from_secs((bytes / MIN_BYTES_PER_SECOND) as u64);
        if transfer_time.is_zero() {
            return Ok(());
        }

        // The server counts the time in which a body is on its way as idle.
        let allow = format!("SET LOCAL {}", frozen_after(FROZEN_TIMEOUT + transfer_time));
        self.send(async |client| client.batch_execute(&allow).await)?;
        self.extra_time = transfer_time;
        Ok(())
    }

    /// Waits so much longer for each answer, until the transaction ends.
    pub fn allow(&mut self, time: Duration) {
        self.extra_time = time;
    }

    /// Sends the writes that were held back.
    pub fn flush(&mut self) -> Result<()> {
        self.query(&[]).map(drop)
    }

    /// Sends the writes that were held back and then `queries`, none waiting for another's answer.
    pub fn query(&mut self, queries: &[Query]) -> Result<Vec<Vec<Row>>> {
        let mut reads = Vec::with_capacity(queries.len());
        for (sql, parameters) in queries {
            reads.push((self.prepare(sql)?, parameters.as_slice()));
        }

        let held_back = std::mem::take(&mut self.held_back);
        let writes = held_back
            .iter()
            .map(|(statement, parameters)| (statement.clone(), parameters.as_slice()));
        let mut results: Vec<Vec<Row>> = self.exchange(async |client| {
            stream::iter(writes.chain(reads))
                .map(async |(statement, parameters)| {
                    let rows = client.query_raw(&statement, parameters).await?;
                    rows.try_collect().await
                })
                .buffered(MAX_HELD_BACK_WRITES)
                .try_collect()
                .await
        })?;
        Ok(results.split_off(held_back.len()))
    }

    /// Sends the writes that were held back, and `then` once they have succeeded.
    pub fn send<T>(&mut self, then: impl AsyncFnOnce(&Client) -> Answer<T>) -> Result<T> {
        self.flush()?;
        self.exchange(then)
    }

    fn exchange<T>(&self, exchange: impl AsyncFnOnce(&Client) -> Answer<T>) -> Result<T> {
        let client = &self.session.as_ref().ok_or_else(connection_lost)?.client;
        let limit = ANSWER_TIMEOUT + self.extra_time;
        self.runtime.block_on(async {
            let Ok(answer) = timeout(limit, exchange(client)).await else {
                self.server.cancel(client).await;
                return Err(no_answer(limit));
            };
            Ok(answer?)
        })
    }

    /// Each statement is prepared once for a connection.
    fn prepare(&mut self, sql: &str) -> Result<Statement> {
        if let Some(statement) = self.statements()?.get(sql) {
            return Ok(statement.clone());
        }

        let own_dialect = sql.replace('?', "$");
        let statement = self.send(async |client| client.prepare(&own_dialect).await)?;
        self.statements()?.insert(sql.into(), statement.clone());
        Ok(statement)
    }

    fn statements(&mut self) -> Result<&mut HashMap<String, Statement>> {
        let session = self.session.as_mut().ok_or_else(connection_lost)?;
        Ok(&mut session.statements)
    }

    fn connect(&mut self) -> Result<()> {
        let (client, connection) = self.runtime.block_on(self.server.connect())?;
        // The client's calls report whatever ends the connection.
        let driver = self.runtime.spawn(async move { drop(connection.await) });
        self.session = Some(Session {
            client,
            statements: HashMap::new(),
            driver,
        });

        let settings = session_settings();
        self.send(async |client| client.batch_execute(&settings).await)
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.driver.abort();
    }
}

fn session_settings() -> String {
    let statements = [
        &format!("SET {}", frozen_after(FROZEN_TIMEOUT)),
        &format!("SET lock_timeout = '{}s'", LOCK_TIMEOUT.as_secs()),
        "SET default_transaction_isolation = 'read committed'",
        // Plans are made once, perhaps while the tables are empty, and must not settle on a scan.
        "SET enable_seqscan = off",
        "SET enable_bitmapscan = off",
        "SET jit = off",
        // Set even where it is on, or a reload of the server's config could turn it off.
        "SELECT set_config('synchronous_commit', \
         COALESCE(NULLIF(current_setting('synchronous_commit'), 'off'), 'on'), false)",
    ];
    statements.join("; ")
}

fn frozen_after(limit: Duration) -> String {
    let seconds = limit.as_secs();
    format!("idle_in_transaction_session_timeout = '{seconds}s'")
}

fn connection_lost() -> StoreError {
    StoreError::new("the connection to PostgreSQL was lost")
}
