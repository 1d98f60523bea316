//! A gateway inside a Rust test.

use std::fmt::Display;
use std::path::PathBuf;
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;

use http::Method;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

use super::{Options, Server};
use crate::admin::{Admin, Role, api};
use crate::config::Origin;
use crate::store::Location;

const ANY_PORT: &str = "127.0.0.1:0";

/// A running gateway on free loopback ports. It has its own thread, so it suits plain and `async`
/// tests alike, and it stops when dropped.
pub struct Gateway {
    url: String,
    admin_url: String,
    /// `None` only while the gateway is dropped, so that its store is closed on its own thread.
    admin: Option<Arc<Admin>>,
    runtime: Handle,
    stop: CancellationToken,
    thread: Option<JoinHandle<()>>,
}

/// Sets up a [`Gateway`]. By default it serves the demo catalog, with a store in memory.
#[must_use]
#[derive(Clone)]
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

/// What a gateway's thread reports once it is ready.
struct Started {
    url: String,
    admin_url: String,
    admin: Arc<Admin>,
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
        let options = Options {
            config: self.config,
            listen: ANY_PORT.into(),
            admin: ANY_PORT.into(),
            store: Location::parse(&self.store).map_err(Error)?,
            token: None,
            learn: false,
            record: None,
        };
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .map_err(Error::caused_by)?;
        let handle = runtime.handle().clone();

        let stop = CancellationToken::new();
        let (report, reported) = mpsc::channel();
        let serving = serve(options, report, stop.clone());
        let thread = std::thread::Builder::new()
            .name("psigw".into())
            .spawn(move || runtime.block_on(serving))
            .map_err(Error::caused_by)?;

        let started = reported.recv().map_err(|_| Error::stopped())??;
        Ok(Gateway {
            url: started.url,
            admin_url: started.admin_url,
            admin: Some(started.admin),
            runtime: handle,
            stop,
            thread: Some(thread),
        })
    }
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

    /// Checks an expectation, given as the JSON that `POST /api/verify` takes, and returns how many
    /// requests matched. The error shows the nearest requests. With `within` it blocks the calling
    /// thread while it waits.
    pub fn verify(&self, json: impl Display) -> Result<usize, Error> {
        let verdict: api::Verdict = self.call(Method::POST, "/api/verify", json)?;
        match verdict.explanation {
            Some(explanation) => Err(Error(explanation)),
            None => Ok(verdict.count),
        }
    }

    /// The journal, oldest first.
    pub fn requests(&self) -> Result<Vec<Received>, Error> {
        let journal: api::Journal = self.call(Method::GET, "/api/requests", "")?;
        Ok(journal.requests.into_iter().map(Received::new).collect())
    }

    /// Forgets the journal, and the stubs and faults that were added.
    pub fn reset(&self) -> Result<(), Error> {
        let api::Empty {} = self.call(Method::POST, "/api/reset", "")?;
        Ok(())
    }

    /// This gateway's config is fixed for the test, so what is never used is a mistake.
    fn add(&self, path: &'static str, json: impl Display) -> Result<(), Error> {
        let added: api::Added = self.call(Method::POST, path, json)?;
        match added.warning {
            Some(warning) => Err(Error(warning)),
            None => Ok(()),
        }
    }

    /// Calls a route of the admin API on the gateway's thread, with no connection and no token.
    fn call<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &'static str,
        body: impl Display,
    ) -> Result<T, Error> {
        let (mut head, ()) = http::Request::new(()).into_parts();
        head.method = method;
        head.uri = http::Uri::from_static(path);
        let admitted = Ok((Role::Administrator.into(), body.to_string().into()));

        let admin = self.admin.clone().ok_or_else(Error::stopped)?;
        let (sender, receiver) = mpsc::channel();
        self.runtime.spawn(async move {
            let _ = sender.send(admin.respond(head, admitted).await);
        });
        let reply = receiver.recv().map_err(|_| Error::stopped())?;

        if reply.status().is_success() {
            return serde_json::from_slice(reply.body()).map_err(Error::caused_by);
        }
        let failure: api::Error = serde_json::from_slice(reply.body()).map_err(Error::caused_by)?;
        Err(Error(failure.error))
    }
}

/// Shows neither the config nor the store, which may hold passwords.
impl std::fmt::Debug for Builder {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.debug_struct("Builder").finish_non_exhaustive()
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
        if let Some(thread) = self.thread.take() {
            let _ = thread.join();
        }
    }
}

impl Error {
    fn caused_by(cause: impl Display) -> Self {
        Self(cause.to_string())
    }

    fn stopped() -> Self {
        Self("the gateway has stopped".into())
    }
}

impl Received {
    fn new(request: api::Request) -> Self {
        Self {
            node: request.node,
            operation: request.operation,
            version: request.version,
            transaction_id: request.transaction_id.to_string(),
            body: request.body.unwrap_or_default(),
            reason: request.reason.map(|reason| reason.to_string()),
            explanation: request.explanation,
        }
    }
}

/// The work of a gateway's thread.
async fn serve(
    options: Options,
    report: mpsc::Sender<Result<Started, Error>>,
    stop: CancellationToken,
) {
    let server = match Server::start(options).await {
        Ok(server) => server,
        Err(problem) => {
            let _ = report.send(Err(Error(problem)));
            return;
        }
    };
    let _ = report.send(Ok(Started {
        url: server.url.clone(),
        admin_url: server.admin_url.clone(),
        admin: server.admin.clone(),
    }));

    // A test that ends does not wait for delays and retries. Whatever was acknowledged is stored.
    let no_clean_stop = CancellationToken::new();
    stop.run_until_cancelled(server.run(no_clean_stop)).await;
}

#[cfg(test)]
mod tests {
    use super::Gateway;

    #[test]
    fn a_builder_prints_no_password() {
        let builder = Gateway::builder()
            .config("admin.token = 's3cret'")
            .store("postgres://psigw:s3cret@db/psigw");

        assert!(!format!("{builder:?}").contains("s3cret"));
    }
}
