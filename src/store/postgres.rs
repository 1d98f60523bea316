//! PostgreSQL behind the blocking [`Database`] interface. Writes are held back and sent together, so a batch of
//! messages costs a few round trips.

use std::collections::HashMap;
use std::error::Error;
use std::time::{Duration, SystemTime};

use bytes::{Bytes, BytesMut};
use futures_util::{StreamExt, TryStreamExt, stream};
use indexmap::IndexMap;
use jiff::Timestamp;
use percent_encoding::percent_decode_str;
use tokio::runtime::Runtime;
use tokio::sync::Notify;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::{Format, FromSql, IsNull, ToSql, Type, to_sql_checked};
use tokio_postgres::{AsyncMessage, Client, Config, Statement};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::sql::{Database, Result, Row, StoreError, Value, values};
use crate::net::tls::{Trust, client_config};
use crate::net::with_causes;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
/// A server that stays silent this long counts as away.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(20);
const MOST_HELD_BACK: usize = 2000;
/// Few sizes, so that few statements are prepared.
const ROWS_AT_ONCE: [usize; 3] = [16, 4, 1];

/// The time-out frees the locks of a process that froze inside a transaction. Plans are made once, perhaps while
/// the tables are empty, so they must not settle on a scan.
const SESSION: &str = "SET idle_in_transaction_session_timeout = '4s'; SET enable_seqscan = off; SET enable_bitmapscan = off; SET jit = off;
    SET default_transaction_isolation = 'read committed';
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'";

pub(super) struct Postgres {
    server: Server,
    /// `None` after the connection was lost. The next transaction connects again.
    session: Option<Session>,
    held_back: Vec<(Statement, Vec<Value<'static>>)>,
    /// Rows for plain inserts, by statement. They go out as inserts of many rows, before any other statement does.
    rows: IndexMap<String, Vec<Vec<Value<'static>>>>,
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

struct Server {
    config: Config,
    tls: MakeRustlsConnect,
}

impl Server {
    /// `sslmode` and `sslrootcert` mean what they do in libpq, except that verify-ca checks the host name too.
    fn from_url(url: &str) -> Result<Self> {
        let (base, query) = url.split_once('?').unwrap_or((url, ""));
        let (mut kept, mut verify, mut roots) = (Vec::new(), false, None);
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            match pair.split_once('=') {
                Some(("sslmode", "verify-ca" | "verify-full")) | Some(("sslrootcert", "system")) => verify = true,
                Some(("sslrootcert", path)) => {
                    let path = percent_decode_str(path).decode_utf8_lossy();
                    roots =
                        Some(std::fs::read(&*path).map_err(|error| {
                            StoreError::new(format!("cannot read the sslrootcert {path}: {error}"))
                        })?);
                }
                _ => kept.push(pair),
            }
        }
        kept.extend(verify.then_some("sslmode=require"));
        let parsed = format!("{base}?{}", kept.join("&")).parse::<Config>();
        let mut config = parsed
            .map_err(|error| StoreError::new(format!("the PostgreSQL URL is not valid: {}", with_causes(&error))))?;
        if let (None, Ok(password)) = (config.get_password(), std::env::var("PGPASSWORD")) {
            config.password(password);
        }
        if config.get_application_name().is_none() {
            config.application_name("psigw");
        }
        config.keepalives_idle(Duration::from_secs(30));
        let trust = roots.as_deref().map_or(if verify { Trust::System } else { Trust::Anyone }, Trust::Only);
        Ok(Self { config, tls: MakeRustlsConnect::new(client_config(trust, None).map_err(StoreError::new)?) })
    }
}

impl Postgres {
    pub fn new(url: &str) -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(StoreError::new)?;
        Ok(Self {
            server: Server::from_url(url)?,
            session: None,
            held_back: Vec::new(),
            rows: IndexMap::new(),
            runtime,
        })
    }

    fn connect(&mut self) -> Result<()> {
        if self.session.is_none() {
            let connecting = async {
                let (client, connection) = self.server.config.connect(self.server.tls.clone()).await?;
                let driver = tokio::spawn(async move { drop(connection.await) });
                client.batch_execute(SESSION).await.map(|()| Session { client, statements: HashMap::new(), driver })
            };
            let session = self.runtime.block_on(within(CONNECT_TIMEOUT, connecting));
            self.session =
                Some(session.map_err(|error| StoreError::new(format!("PostgreSQL cannot be reached: {error}")))?);
        }
        Ok(())
    }

    /// Sends the writes that were held back, and `then` behind them.
    fn send<T>(
        &mut self,
        then: impl AsyncFnOnce(&Client) -> std::result::Result<T, tokio_postgres::Error>,
    ) -> Result<T> {
        let writes = std::mem::take(&mut self.held_back);
        let client =
            &self.session.as_ref().ok_or_else(|| StoreError::new("the connection to PostgreSQL was lost"))?.client;
        let exchange = async {
            let pipeline =
                stream::iter(&writes).map(|(statement, parameters)| client.execute_raw(statement, parameters));
            pipeline.buffered(MOST_HELD_BACK).try_for_each(async |_| Ok(())).await?;
            then(client).await
        };
        self.runtime.block_on(within(ANSWER_TIMEOUT, exchange))
    }

    fn hold_back(&mut self, sql: &str, parameters: Vec<Value<'static>>) -> Result<()> {
        let statement = self.prepared(sql)?;
        let is_large = parameters.iter().any(|value| matches!(value, Value::Blob(bytes) if bytes.len() > 64 * 1024));
        self.held_back.push((statement, parameters));
        if is_large || self.held_back.len() == MOST_HELD_BACK { self.send(async |_| Ok(())) } else { Ok(()) }
    }

    fn hold_back_rows(&mut self) -> Result<()> {
        for (sql, mut rows) in std::mem::take(&mut self.rows) {
            for count in ROWS_AT_ONCE {
                let Some(row) = rows.get(count - 1) else { continue };
                let many = for_many_rows(&sql, row.len(), count);
                while rows.len() >= count {
                    self.hold_back(&many, rows.drain(..count).flatten().collect())?;
                }
            }
        }
        Ok(())
    }

    fn prepared(&mut self, sql: &str) -> Result<Statement> {
        if let Some(statement) = self.session.as_ref().and_then(|session| session.statements.get(sql)) {
            return Ok(statement.clone());
        }
        let statement = self.send(async |client| client.prepare(&sql.replace('?', "$")).await)?;
        self.session.iter_mut().for_each(|session| drop(session.statements.insert(sql.into(), statement.clone())));
        Ok(statement)
    }
}

/// An `INSERT ... VALUES (...)` of `width` parameters, for `count` rows.
fn for_many_rows(sql: &str, width: usize, count: usize) -> String {
    let (start, row) = sql.split_once(" VALUES ").unwrap_or_default();
    let renumbered = |index: usize| {
        let mut pieces = row.split('?');
        pieces.next().unwrap_or_default().to_owned()
            + &pieces
                .map(|piece| {
                    let (number, rest) = piece.split_at(piece.bytes().take_while(u8::is_ascii_digit).count());
                    format!("?{}{rest}", number.parse::<usize>().unwrap_or_default() + index * width)
                })
                .collect::<String>()
    };
    format!("{start} VALUES {}", (0..count).map(renumbered).collect::<Vec<_>>().join(", "))
}

async fn within<T>(
    span: Duration,
    work: impl Future<Output = std::result::Result<T, tokio_postgres::Error>>,
) -> Result<T> {
    let result = tokio::time::timeout(span, work)
        .await
        .map_err(|_| StoreError::new(format!("no answer within {} seconds", span.as_secs())))?;
    result.map_err(|error| {
        let passing =
            [SqlState::T_R_DEADLOCK_DETECTED, SqlState::ADMIN_SHUTDOWN, SqlState::IDLE_IN_TRANSACTION_SESSION_TIMEOUT];
        // The detail of a server's error may quote a row.
        let message = error.as_db_error().map_or_else(|| with_causes(&error), |error| error.message().into());
        let mut failure = StoreError::new(message);
        failure.is_passing = error.code().is_none_or(|code| passing.contains(code));
        failure
    })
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
        self.send(async |client| client.batch_execute("COMMIT").await).map_err(StoreError::new)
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
        let is_small = parameters.iter().all(|value| !matches!(value, Value::Blob(bytes) if bytes.len() > 4096));
        if is_small && sql.starts_with("INSERT") && sql.contains(" VALUES (") && !sql.contains(" ON CONFLICT") {
            let rows = self.rows.entry(sql.into()).or_default();
            rows.push(parameters);
            return if rows.len() == MOST_HELD_BACK { self.hold_back_rows() } else { Ok(()) };
        }
        self.hold_back_rows()?;
        self.hold_back(sql, parameters)
    }

    fn read(&mut self, sql: &str, parameters: &[Value]) -> Result<Vec<Row>> {
        self.hold_back_rows()?;
        let statement = self.prepared(sql)?;
        self.send(async |client| {
            let rows = client.query_raw(&statement, parameters).await?;
            rows.map(|row| row.and_then(|row| (0..row.len()).map(|index| row.try_get(index)).collect()).map(Row::new))
                .try_collect()
                .await
        })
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
        let rows = self.read("SELECT upper(tablename) FROM pg_tables WHERE schemaname = current_schema()", &[]);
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
            false => "SELECT LASTSEQID FROM PSIGW_QUEUE WHERE QUEUENAME = ?1 FOR UPDATE SKIP LOCKED",
        };
        Ok(self.read_one(sql, values![queue])?.map(|mut row| row.int()))
    }

    fn announce_work(&mut self) -> Result<()> {
        self.write("NOTIFY psigw", &[])
    }
}

/// Wakes `work` on every NOTIFY, and connects again whenever it must. It never returns for a valid URL.
pub(super) async fn listen(url: &str, work: &Notify) {
    let Ok(server) = Server::from_url(url) else { return };
    loop {
        if let Ok((client, mut connection)) = within(CONNECT_TIMEOUT, server.config.connect(server.tls.clone())).await {
            let relay = stream::poll_fn(|context| connection.poll_message(context)).try_for_each(async |message| {
                if matches!(message, AsyncMessage::Notification(_)) {
                    work.notify_one();
                }
                Ok(())
            });
            let _ = tokio::try_join!(client.batch_execute("LISTEN psigw"), relay);
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}

type Conversion<T> = std::result::Result<T, Box<dyn Error + Sync + Send>>;

/// Numbers and times go as text, which the server reads as whatever type the column has.
impl ToSql for Value<'_> {
    fn to_sql(&self, _: &Type, out: &mut BytesMut) -> Conversion<IsNull> {
        match self {
            Value::Int(number) => std::fmt::Write::write_fmt(out, format_args!("{number}"))?,
            Value::Text(text) => out.extend_from_slice(text.as_bytes()),
            Value::Blob(bytes) => out.extend_from_slice(bytes),
        }
        Ok(IsNull::No)
    }

    fn encode_format(&self, _: &Type) -> Format {
        if matches!(self, Value::Blob(_)) { Format::Binary } else { Format::Text }
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    to_sql_checked!();
}

impl FromSql<'_> for Value<'static> {
    fn from_sql(kind: &Type, raw: &[u8]) -> Conversion<Self> {
        Ok(match *kind {
            Type::INT8 => Value::Int(i64::from_sql(kind, raw)?),
            Type::INT4 => Value::Int(i32::from_sql(kind, raw)?.into()),
            Type::BYTEA => Value::Blob(Bytes::copy_from_slice(raw)),
            Type::TIMESTAMP => Timestamp::try_from(SystemTime::from_sql(kind, raw)?)?.into(),
            _ => Value::Text(String::from_sql(kind, raw)?.into()),
        })
    }

    fn from_sql_null(_: &Type) -> Conversion<Self> {
        Ok(Value::Int(0))
    }

    fn accepts(_: &Type) -> bool {
        true
    }
}
