//! The gateway under test, as a process.

use std::fmt::Display;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::Arc;

use rusqlite::types::ValueRef;
use serde_json::Value;

use super::{
    BINARY, Config, Database, HTTP, Message, Output, Postgres, call, comes_true, folder_with,
    psigw, wait_for,
};

/// The SQL for the status of each publication contract, by target and then in order.
pub const CONTRACTS: &str = "SELECT STATUSSTRING FROM PSAPMSGPUBCON ORDER BY SUBNODE, QUEUESEQID";

/// Where a gateway keeps its messages.
#[derive(Clone)]
pub enum Store {
    None,
    Memory,
    /// `psigw.db` in the gateway's folder.
    Sqlite,
    /// A server that the test has to itself.
    Postgres(Arc<Postgres>),
    /// A database on a PostgreSQL server that tests share.
    Database(Database),
}

/// A running `psigw serve`, with a folder of its own.
pub struct Gateway {
    pub port: u16,
    pub admin: u16,
    pub process: Child,
    pub stdout: BufReader<ChildStdout>,
    folder: Arc<tempfile::TempDir>,
    store: Store,
    shell: String,
}

impl Gateway {
    /// `config` is a `Config`, or TOML text.
    pub fn start(config: &(impl Display + ?Sized), store: Store) -> Self {
        Self::with(config, store, &[], "exec psigw")
    }

    /// The same, with these files beside the config.
    pub fn with_files(config: &Config, store: Store, files: &[(&str, &[u8])]) -> Self {
        Self::with(config, store, files, "exec psigw")
    }

    /// In `shell`, `psigw` stands for the whole command, so a test can put a limit before it or
    /// flags behind it. The config gets the local node PSFT_HR, unless it has a `[gateway]`.
    pub fn with(
        config: &(impl Display + ?Sized),
        store: Store,
        files: &[(&str, &[u8])],
        shell: &str,
    ) -> Self {
        let config = with_local_node(config.to_string());
        let folder = folder_with(&[&[("psigw.toml", config.as_bytes())], files].concat());
        Self::spawn(folder.into(), store, shell.into())
    }

    fn spawn(folder: Arc<tempfile::TempDir>, store: Store, shell: String) -> Self {
        let serve = format!(
            "'{BINARY}' serve --config psigw.toml --listen 127.0.0.1:0 --admin 127.0.0.1:0 2>>log"
        );
        let mut process = Command::new("sh")
            .args(["-c", &shell.replacen("psigw", &serve, 1)])
            .env("PSIGW_STORE", store.location())
            .current_dir(folder.path())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();

        let mut stdout = BufReader::new(process.stdout.take().unwrap());
        let mut ready_line = String::new();
        stdout.read_line(&mut ready_line).unwrap();
        let ports: Vec<u16> = ready_line
            .split_whitespace()
            .filter_map(|word| word.rsplit_once(':')?.1.parse().ok())
            .collect();

        let gateway = Self {
            port: *ports.first().unwrap_or(&0),
            admin: *ports.last().unwrap_or(&0),
            process,
            stdout,
            folder,
            store,
            shell,
        };
        assert_eq!(ports.len(), 2, "psigw did not start: {}", gateway.log());
        gateway
    }

    /// SIGKILL, and a new process on the same store, with new ports.
    pub fn crash_and_restart(&mut self) {
        self.kill();
        *self = Self::spawn(self.folder.clone(), self.store.clone(), self.shell.clone());
    }

    pub fn kill(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }

    /// Returns the exit code.
    pub fn stop(&mut self, signal: &str) -> Option<i32> {
        super::signal(self.process.id(), signal);
        self.process.wait().unwrap().code()
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(self.folder().join("log")).unwrap_or_default()
    }

    /// Changes the config, and waits until the gateway has taken or refused it.
    pub fn reconfigure(&self, change: impl FnOnce(String) -> String) {
        let verdicts = || {
            let log = self.log();
            log.matches("reloaded").count() + log.matches("was not taken").count()
        };
        let before = verdicts();

        // A rename, so that the gateway never reads half a file.
        let path = self.folder().join("psigw.toml");
        let draft = path.with_extension("new");
        std::fs::write(&draft, change(std::fs::read_to_string(&path).unwrap())).unwrap();
        std::fs::rename(draft, path).unwrap();
        wait_for("the config is read again", || verdicts() > before);
    }

    /// Replaces the config, and waits until the gateway has taken or refused it.
    pub fn reload(&self, config: &Config) {
        self.reconfigure(|_| with_local_node(config.to_string()));
    }

    pub fn request(&self, line: &str, headers: &str, body: impl AsRef<[u8]>) -> Message {
        call(self.port, line, headers, body).unwrap()
    }

    pub fn post_to(&self, path: &str, headers: &str, body: impl AsRef<[u8]>) -> Message {
        self.request(&format!("POST {path}"), headers, body)
    }

    pub fn post(&self, headers: &str, body: impl AsRef<[u8]>) -> Message {
        self.post_to(HTTP, headers, body)
    }

    /// A GET, or with a body a POST, that must succeed.
    #[track_caller]
    pub fn api(&self, path: &str, body: impl Into<Option<Value>>) -> Value {
        let reply = match body.into() {
            Some(body) => self.ask_admin(&format!("POST {path}"), "", body.to_string()),
            None => self.ask_admin(&format!("GET {path}"), "", ""),
        };
        assert!(reply.status() < 300, "{path}: {}", reply.text());
        reply.json()
    }

    /// A request to the admin port, whatever its answer.
    pub fn ask_admin(&self, line: &str, headers: &str, body: impl AsRef<[u8]>) -> Message {
        call(self.admin, line, headers, body).unwrap()
    }

    /// The newest request in the journal.
    pub fn last(&self) -> Value {
        self.api("/api/requests?limit=1", None)["requests"][0].clone()
    }

    /// Runs a command that talks to this gateway's admin API.
    pub fn command(&self, line: &str, input: &str) -> Output {
        psigw(
            self.folder(),
            &format!("{line} --admin 127.0.0.1:{}", self.admin),
            input,
        )
    }

    pub fn monitor(&self, line: &str) -> Output {
        self.command(&format!("monitor {line}"), "")
    }

    /// Each row, with `|` between its values, as an administrator's SQL would get it.
    pub fn sql(&self, sql: &str) -> Vec<String> {
        match &self.store {
            Store::Postgres(server) => server.sql(sql),
            Store::Database(database) => database.sql(sql),
            _ => query_sqlite(&self.folder().join("psigw.db"), sql),
        }
    }

    /// The id of an instance's publication contract to a node, once there is one.
    #[track_caller]
    pub fn contract(&self, instance: &str, node: &str) -> String {
        let sql = format!(
            "SELECT IBTRANSACTIONID FROM PSAPMSGPUBCON \
             WHERE IBPUBTRANSACTID = '{instance}' AND SUBNODE = '{node}'"
        );
        wait_for("the contract is made", || !self.sql(&sql).is_empty());
        self.sql(&sql).remove(0)
    }

    #[track_caller]
    pub fn wait_for_rows(&self, sql: &str, rows: &[&str]) {
        let mut got = Vec::new();
        comes_true(|| {
            got = self.sql(sql);
            got == rows
        });
        assert_eq!(got, rows, "the last rows of: {sql}");
    }

    /// The counts that `health` reads must equal the rows, and only unfinished work has a lane.
    #[track_caller]
    pub fn assert_books_balance(&self) {
        let tables = [
            ("PSAPMSGPUBHDR", "PUBSTATUS"),
            ("PSAPMSGPUBCON", "PUBCONSTATUS"),
            ("PSAPMSGSUBCON", "SUBCONSTATUS"),
        ];
        let done_or_cancelled = "(4, 8)";

        for (kind, (table, status)) in tables.into_iter().enumerate() {
            let counts = self.sql(&format!(
                "SELECT STATUS, SUM(ITEMS) FROM PSIGW_COUNT WHERE KIND = {kind} AND ITEMS <> 0 \
                 GROUP BY 1 ORDER BY 1"
            ));
            let rows = self.sql(&format!(
                "SELECT {status}, COUNT(*) FROM {table} GROUP BY 1 ORDER BY 1"
            ));
            assert_eq!(counts, rows, "{table}");

            let lanes = self.sql(&format!(
                "SELECT DISTINCT LANE FROM PSIGW_LANE WHERE KIND = {kind} ORDER BY 1"
            ));
            let lanes_with_work = self.sql(&format!(
                "SELECT DISTINCT PSIGW_LANE FROM {table} \
                 WHERE {status} NOT IN {done_or_cancelled} ORDER BY 1"
            ));
            assert_eq!(lanes, lanes_with_work, "{table}");
        }
    }
}

impl Drop for Gateway {
    fn drop(&mut self) {
        self.kill();
    }
}

impl Store {
    /// As `--store` takes it.
    fn location(&self) -> &str {
        match self {
            Self::None => "none",
            Self::Memory => "memory",
            Self::Sqlite => "psigw.db",
            Self::Postgres(server) => &server.url,
            Self::Database(database) => &database.url,
        }
    }
}

fn query_sqlite(path: &Path, sql: &str) -> Vec<String> {
    let read_only = rusqlite::OpenFlags::SQLITE_OPEN_READ_ONLY;
    let database = rusqlite::Connection::open_with_flags(path, read_only).unwrap();
    let mut statement = database.prepare(sql).unwrap();
    let columns = statement.column_count();

    let as_text = |value: ValueRef| match value {
        ValueRef::Integer(number) => number.to_string(),
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => String::from_utf8_lossy(bytes).into(),
        ValueRef::Null | ValueRef::Real(_) => String::new(),
    };
    let rows = statement.query_map([], |row| {
        let values = (0..columns).map(|column| as_text(row.get_ref_unwrap(column)));
        Ok(values.collect::<Vec<_>>().join("|"))
    });
    rows.unwrap().map(Result::unwrap).collect()
}

fn with_local_node(config: String) -> String {
    if config.contains("[gateway]") {
        return config;
    }
    format!("{config}\n[gateway]\nlocal_node = 'PSFT_HR'\n")
}
