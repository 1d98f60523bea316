//! Runs a test on both stores.
//!
//! Starting PostgreSQL takes far longer than most tests, so those that run at the same time share a
//! server, and have a database each. A test that stops its server needs a `Postgres` of its own.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError, Weak};

use tokio_postgres::{NoTls, SimpleQueryMessage};

use super::Postgres;

/// Makes two tests of each function that takes a `Store`: one on SQLite, and one on PostgreSQL.
macro_rules! on_both_stores {
    ($($test:ident)+) => {
        mod on_sqlite {
            $(#[test]
            fn $test() {
                super::$test($crate::rig::Store::Sqlite);
            })+
        }

        mod on_postgres {
            $(#[test]
            fn $test() {
                if let Some(database) = $crate::rig::Database::create() {
                    super::$test($crate::rig::Store::Database(database));
                }
            })+
        }
    };
}
pub(crate) use on_both_stores;

/// An empty database on the shared server, which stops when its last database is dropped.
#[derive(Clone)]
pub struct Database {
    pub url: String,
    _server: Arc<Postgres>,
}

impl Database {
    /// `None` where PostgreSQL is not installed.
    pub fn create() -> Option<Self> {
        static CREATED: AtomicU32 = AtomicU32::new(0);

        let server = shared_server()?;
        let name = format!("test_{}", CREATED.fetch_add(1, Relaxed));
        query(&server.url, &format!("CREATE DATABASE {name}"));

        let (address, _) = server.url.rsplit_once('/').unwrap();
        Some(Self {
            url: format!("{address}/{name}"),
            _server: server,
        })
    }

    /// Each row, with `|` between its values.
    pub fn sql(&self, sql: &str) -> Vec<String> {
        query(&self.url, sql)
    }
}

fn shared_server() -> Option<Arc<Postgres>> {
    static SHARED: Mutex<Weak<Postgres>> = Mutex::new(Weak::new());

    let mut shared = SHARED.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(server) = shared.upgrade() {
        return Some(server);
    }

    let server = Arc::new(Postgres::start()?);
    *shared = Arc::downgrade(&server);
    Some(server)
}

fn query(url: &str, sql: &str) -> Vec<String> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .unwrap();
    let messages = runtime.block_on(async {
        let (client, connection) = tokio_postgres::connect(url, NoTls).await.unwrap();
        tokio::spawn(connection);
        client.simple_query(sql).await.expect(sql)
    });

    let mut rows = Vec::new();
    for message in messages {
        if let SimpleQueryMessage::Row(row) = message {
            let values = (0..row.len()).map(|column| row.get(column).unwrap_or_default());
            rows.push(values.collect::<Vec<_>>().join("|"));
        }
    }
    rows
}
