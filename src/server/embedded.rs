//! A gateway inside a Rust test.

use std::fmt::Display;
use std::path::PathBuf;
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;

use http::Method;
use serde::Deserialize;
use serde_json::Value;
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

use super::{Options, Server};
use crate::admin::{Admin, Role};
use crate::config::Origin;
use crate::store::Location;

/// A running gateway on free loopback ports. It has its own thread, so it suits plain and `async` tests alike,
/// and it stops when dropped.
pub struct Gateway {
    url: String,
    admin_url: String,
    admin: Option<Arc<Admin>>,
    runtime: Handle,
    stop: CancellationToken,
    thread: Option<JoinHandle<()>>,
}

/// Sets up a [`Gateway`]. By default it serves the demo catalog, with a store in memory.
#[must_use]
#[derive(Clone, Debug)]
pub struct Builder {
    config: Origin,
    store: String,
}

/// What went wrong, in words that name the fix.
#[derive(Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

/// The same as `Display`, so that `unwrap` prints a failed verify readably.
impl std::fmt::Debug for Error {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(&self.0)
    }
}

/// One request in the journal.
#[non_exhaustive]
#[derive(Clone, Debug, Deserialize)]
pub struct Received {
    /// The requesting node.
    pub node: Option<String>,
    /// The operation, without its version.
    pub operation: Option<String>,
    /// The operation's version.
    pub version: Option<String>,
    /// The id in the reply.
    pub transaction_id: String,
    /// The body, decoded.
    pub body: String,
    /// Why it was refused, such as `no-transaction`. `None` if it was accepted.
    pub reason: Option<String>,
    /// The cause of a refusal, and its fix.
    pub explanation: Option<String>,
}

impl Builder {
    /// Serves this TOML. Paths in it are relative to the working directory.
    pub fn config(self, toml: &str) -> Self {
        Self {
            config: Origin::Text(toml.into()),
            ..self
        }
    }

    /// Serves this config file.
    pub fn config_file(self, path: impl Into<PathBuf>) -> Self {
        Self {
            config: Origin::File(path.into()),
            ..self
        }
    }

    /// Takes what `--store` takes: a SQLite file, `memory`, a `postgres://` URL or `none`.
    pub fn store(self, store: &str) -> Self {
        Self {
            store: store.into(),
            ..self
        }
    }

    /// Starts the gateway, and returns once it is ready.
    pub fn start(self) -> Result<Gateway, Error> {
        let (any_port, store) = (
            "127.0.0.1:0".to_owned(),
            Location::parse(&self.store).map_err(Error)?,
        );
        let options = Options {
            config: self.config,
            listen: any_port.clone(),
            admin: any_port,
            store,
            token: None,
            learn: false,
            record: None,
        };
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .map_err(|error| Error(error.to_string()))?;
        let (handle, stop, (ready, started)) = (
            runtime.handle().clone(),
            CancellationToken::new(),
            mpsc::channel(),
        );
        let stopped = stop.clone();
        let serve = async move || {
            match Server::start(options).await {
                Err(problem) => drop(ready.send(Err(Error(problem)))),
                Ok(server) => {
                    let _ = ready.send(Ok((
                        server.url.clone(),
                        server.admin_url.clone(),
                        server.admin.clone(),
                    )));
                    // A test that ends does not wait for delays and retries. Whatever was acknowledged is stored.
                    stopped
                        .run_until_cancelled(server.run(CancellationToken::new()))
                        .await;
                }
            }
        };
        let thread = std::thread::Builder::new()
            .name("psigw".into())
            .spawn(move || runtime.block_on(serve()))
            .map_err(|error| Error(error.to_string()))?;
        let (url, admin_url, admin) = started.recv().map_err(|_| stopped_early())??;
        Ok(Gateway {
            url,
            admin_url,
            admin: Some(admin),
            runtime: handle,
            stop,
            thread: Some(thread),
        })
    }
}

fn stopped_early() -> Error {
    Error("the gateway has stopped".into())
}

impl Gateway {
    /// Starts a gateway that serves this TOML, with a store in memory.
    pub fn start(config: &str) -> Result<Self, Error> {
        Self::builder().config(config).start()
    }

    /// For a config file, or another store.
    pub fn builder() -> Builder {
        Builder {
            config: Origin::Demo,
            store: "memory".into(),
        }
    }

    /// The senders' address, such as `http://127.0.0.1:41234`. Connectors are under `/PSIGW/`.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// The address of the admin API and the web monitor.
    pub fn admin_url(&self) -> &str {
        &self.admin_url
    }

    /// Adds a stub, given as the JSON that `POST /api/stubs` takes.
    pub fn stub(&self, json: impl Display) -> Result<(), Error> {
        self.add("/api/stubs", json)
    }

    /// Adds a fault, given as the JSON that `POST /api/faults` takes.
    pub fn fault(&self, json: impl Display) -> Result<(), Error> {
        self.add("/api/faults", json)
    }

    /// Checks an expectation, given as the JSON that `POST /api/verify` takes, and returns how many requests matched.
    /// The error shows the nearest requests. With `within` it blocks the calling thread while it waits.
    pub fn verify(&self, json: impl Display) -> Result<usize, Error> {
        let verdict = self.api(Method::POST, "/api/verify", json)?;
        match verdict["explanation"].as_str() {
            Some(explanation) => Err(Error(explanation.into())),
            None => serde_json::from_value(verdict["count"].clone())
                .map_err(|error| Error(error.to_string())),
        }
    }

    /// The journal, oldest first.
    pub fn requests(&self) -> Result<Vec<Received>, Error> {
        serde_json::from_value(self.api(Method::GET, "/api/requests", "")?["requests"].take())
            .map_err(|error| Error(error.to_string()))
    }

    /// Forgets the journal, and the stubs and faults that were added.
    pub fn reset(&self) -> Result<(), Error> {
        self.api(Method::POST, "/api/reset", "").map(drop)
    }

    /// This gateway's config is fixed for the test, so what is never used is a mistake.
    fn add(&self, path: &'static str, json: impl Display) -> Result<(), Error> {
        self.api(Method::POST, path, json)?["warning"]
            .as_str()
            .map_or(Ok(()), |warning| Err(Error(warning.into())))
    }

    fn api(&self, method: Method, path: &'static str, body: impl Display) -> Result<Value, Error> {
        let (mut head, ()) = http::Request::new(()).into_parts();
        (head.method, head.uri) = (method, http::Uri::from_static(path));
        let (admin, body, (sender, receiver)) = (
            self.admin.clone().ok_or_else(stopped_early)?,
            body.to_string(),
            mpsc::channel(),
        );
        self.runtime.spawn(async move {
            sender
                .send(
                    admin
                        .respond(head, Ok((Role::Administrator, body.into())))
                        .await,
                )
                .ok()
        });
        let reply = receiver.recv().map_err(|_| stopped_early())?;
        let value: Value =
            serde_json::from_slice(reply.body()).map_err(|error| Error(error.to_string()))?;
        if reply.status().is_success() {
            Ok(value)
        } else {
            Err(Error(value["error"].as_str().unwrap_or_default().into()))
        }
    }
}

impl std::fmt::Debug for Gateway {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.debug_struct("Gateway")
            .field("url", &self.url)
            .field("admin_url", &self.admin_url)
            .finish()
    }
}

impl Drop for Gateway {
    fn drop(&mut self) {
        self.admin = None;
        self.stop.cancel();
        let _ = self.thread.take().map(JoinHandle::join);
    }
}
