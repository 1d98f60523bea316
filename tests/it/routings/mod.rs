//! Routings that filter, split, transform and address messages, and the nodes behind them.

mod calls;
mod commands;
mod conditions;
mod inbound;
mod mistakes;
mod nodes;
mod requests;
mod seeing;
mod splitting;
mod stylesheets;
mod templates;

use std::path::Path;
use std::process::Command;

use toml::Value;

use crate::rig::*;

const STATUSES: &str = "SELECT STATUSSTRING FROM PSAPMSGPUBCON ORDER BY QUEUESEQID, SUBNODE";

/// A hub that sends JOB from SRC to the node A, by a routing that a test gives its keys.
struct Hub {
    config: Config,
    files: Vec<(String, Vec<u8>)>,
}

impl Hub {
    fn to(receiver: &Receiver) -> Self {
        Self::of(hub_config(&[("A", &receiver.url)]))
    }

    /// A takes files, in the folder `out`.
    fn to_folder() -> Self {
        let config = hub_config(&[]).node(named("A").set("folder", "out"));
        Self::of(config.transactions(&["A JOB.v1 OA"]))
    }

    fn of(config: Config) -> Self {
        let files = Vec::new();
        Self { config, files }
    }

    /// Sets a key of the routing to A.
    fn outbound(self, key: &str, value: impl Into<Value>) -> Self {
        self.routing("A JOB.v1 OA", key, value)
    }

    /// Sets a key of the routing from SRC.
    fn inbound(self, key: &str, value: impl Into<Value>) -> Self {
        self.routing("SRC JOB.v1 IA", key, value)
    }

    fn routing(self, line: &str, key: &str, value: impl Into<Value>) -> Self {
        self.change(|config| config.set_in("transaction", transaction(line), key, value))
    }

    /// Sets a key of the node A.
    fn node(self, key: &str, value: impl Into<Value>) -> Self {
        self.change(|config| config.set_in("node", named("A"), key, value))
    }

    fn setting(self, key: &str, value: impl Into<Value>) -> Self {
        self.change(|config| config.set(key, value))
    }

    fn change(mut self, change: impl FnOnce(Config) -> Config) -> Self {
        self.config = change(self.config);
        self
    }

    fn file(mut self, name: &str, content: impl AsRef<[u8]>) -> Self {
        self.files.push((name.into(), content.as_ref().into()));
        self
    }

    /// Makes this file the one step of the routing to A.
    fn step(self, name: &str, content: impl AsRef<[u8]>) -> Self {
        self.outbound("transform", vec![name]).file(name, content)
    }

    /// Makes this shell script the one step of the routing to A.
    fn script(self, script: &str) -> Self {
        self.outbound("transform", vec![command(&["sh", "-c", script])])
    }

    fn start(&self) -> Gateway {
        self.start_with(Store::Sqlite, "exec psigw")
    }

    fn start_with(&self, store: Store, shell: &str) -> Gateway {
        Gateway::with(&self.config, store, &self.borrowed_files(), shell)
    }

    /// The config and its files, for a command that needs no server.
    fn folder(&self) -> tempfile::TempDir {
        let config = self.config.to_string();
        let mut files = self.borrowed_files();
        files.push(("psigw.toml", config.as_bytes()));
        folder_with(&files)
    }

    fn check(&self) -> Output {
        psigw(self.folder().path(), "check --config psigw.toml", "")
    }

    /// What `psigw transform` makes of `body` on the routing to A.
    fn transform(&self, body: impl AsRef<[u8]>) -> Output {
        let line = "transform --config psigw.toml --node A --operation JOB.v1";
        psigw(self.folder().path(), line, body)
    }

    fn borrowed_files(&self) -> Vec<(&str, &[u8])> {
        let files = self.files.iter();
        files.map(|(name, bytes)| (&**name, &**bytes)).collect()
    }
}

fn command(words: &[&str]) -> Table {
    Table::default().set("command", words.to_vec())
}

/// Sends a JOB, and returns its id once its one contract is Done.
#[track_caller]
fn deliver(gateway: &Gateway, body: impl AsRef<[u8]>) -> String {
    let id = gateway.post(JOB, body).accepted();
    wait_until(gateway, &id, "DONE");
    id
}

/// Sends a JOB, and returns what `why` says once its one contract is in Error.
#[track_caller]
fn failure(gateway: &Gateway, body: impl AsRef<[u8]>) -> String {
    let id = gateway.post(JOB, body).accepted();
    wait_until(gateway, &id, "ERROR");
    why(gateway, &id)
}

#[track_caller]
fn wait_until(gateway: &Gateway, instance: &str, status: &str) {
    let sql =
        format!("SELECT STATUSSTRING FROM PSAPMSGPUBCON WHERE IBPUBTRANSACTID = '{instance}'");
    gateway.wait_for_rows(&sql, &[status]);
}

/// On one line.
fn why(gateway: &Gateway, id: &str) -> String {
    let text = gateway.monitor(&format!("why {id}")).ok();
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Such as `PUT /in/people/1`.
fn request_line(request: &Message) -> &str {
    request.head.split(" HTTP/").next().unwrap()
}

/// Replaces a file that the config names, and waits for the reload.
fn mend(gateway: &Gateway, name: &str, content: &str) {
    let reloads = || gateway.log().matches("reloaded").count();
    let before = reloads();
    std::fs::write(gateway.folder().join(name), content).unwrap();
    wait_for("the config is read again", || reloads() > before);
}

/// Each file below `folder` with its text, by name.
fn files_in(folder: &Path) -> Vec<(String, String)> {
    let mut files = Vec::new();
    for entry in std::fs::read_dir(folder).into_iter().flatten().flatten() {
        let name = entry.file_name().into_string().unwrap();
        match std::fs::read_to_string(entry.path()) {
            Ok(text) => files.push((name, text)),
            Err(_) => {
                let inner = files_in(&entry.path()).into_iter();
                files.extend(inner.map(|(inner, text)| (format!("{name}/{inner}"), text)));
            }
        }
    }
    files.sort();
    files
}

/// A stylesheet with these top-level elements.
fn stylesheet(content: &str) -> String {
    format!(
        "<xsl:stylesheet version='1.0' xmlns:xsl='http://www.w3.org/1999/XSL/Transform'>\n\
         {content}</xsl:stylesheet>"
    )
}

/// A stylesheet whose one template is this, and which writes no XML declaration.
fn root_template(content: &str) -> String {
    stylesheet(&format!(
        "<xsl:output omit-xml-declaration='yes'/><xsl:template match='/'>{content}</xsl:template>"
    ))
}

/// False, with a line that says so, where xsltproc is not installed. In CI that is a failure.
fn has_xsltproc() -> bool {
    if Command::new("xsltproc").arg("--version").output().is_ok() {
        return true;
    }
    report_left_out("xsltproc");
    false
}
