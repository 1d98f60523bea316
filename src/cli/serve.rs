use std::io::IsTerminal;
use std::path::PathBuf;

use clap::Args;
use tokio_util::sync::CancellationToken;

use super::output::{CommandResult, Failure, table, write_line, write_out};
use crate::config::Origin;
use crate::model::Secret;
use crate::server::{self, Options, Server};
use crate::store::{self, Location};

/// Run the gateway
#[derive(Args)]
#[command(
    after_help = "Examples:\n  psigw serve\n  psigw serve --config hub.toml --store hub.db --listen 0.0.0.0:8000\n  psigw serve --learn --store none"
)]
pub(super) struct Serve {
    /// The config, which is reloaded when it changes [default: the demo catalog]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Where senders connect
    #[arg(long, value_name = "ADDR", value_parser = host_and_port, default_value = "127.0.0.1:8000")]
    listen: String,
    /// The admin API and the web monitor. Off loopback it needs a token, from the config or PSIGW_TOKEN
    #[arg(long, value_name = "ADDR", value_parser = host_and_port, default_value = "127.0.0.1:8001")]
    admin: String,
    /// A SQLite file, memory, a postgres:// URL, or none to check, count and discard
    #[arg(
        long,
        env = "PSIGW_STORE",
        hide_env_values = true,
        default_value = "psigw.db"
    )]
    store: String,
    /// Accept any node and operation, and print the catalog that was seen on stopping
    #[arg(long)]
    learn: bool,
    /// Pass every request to --upstream, and save the exchanges in this new file as stubs
    #[arg(
        long,
        value_name = "FILE",
        requires = "upstream",
        conflicts_with = "learn"
    )]
    record: Option<PathBuf>,
    /// The real gateway to record, such as https://psft.example.edu
    #[arg(long, value_name = "URL", requires = "record")]
    upstream: Option<String>,
}

pub(super) fn host_and_port(text: &str) -> Result<String, String> {
    let is_whole = text.rsplit_once(':').is_some_and(|(host, port)| {
        !host.is_empty() && !host.contains('/') && port.parse::<u16>().is_ok()
    });
    let port = text
        .rsplit(':')
        .next()
        .and_then(|port| port.parse::<u16>().ok())
        .unwrap_or(8000);
    is_whole
        .then(|| text.into())
        .ok_or_else(|| format!("write host:port, such as 127.0.0.1:{port}"))
}

impl Serve {
    pub fn run(self) -> CommandResult {
        tracing_subscriber::fmt()
            .with_writer(std::io::stderr)
            .with_target(false)
            .with_max_level(tracing::Level::INFO)
            .log_internal_errors(false)
            .init();
        // Many systems start a process with room for only 1024 open files.
        let _ = rlimit::increase_nofile_limit(u64::MAX);
        let starts_empty = self.config.is_none() && (self.learn || self.record.is_some());
        let options = Options {
            config: if starts_empty {
                Origin::Empty
            } else {
                self.config.into()
            },
            listen: self.listen,
            admin: self.admin,
            store: Location::parse(&self.store)
                .map_err(Failure::Usage)?
                .filter(|_| self.record.is_none()),
            token: std::env::var("PSIGW_TOKEN")
                .ok()
                .filter(|token| !token.is_empty())
                .map(Secret::new),
            learn: self.learn,
            record: self.upstream.zip(self.record),
        };
        server::runtime()
            .map_err(|error| error.to_string())?
            .block_on(async {
                let stop = stop_on_signal()?;
                let store = options
                    .store
                    .as_ref()
                    .map_or("none".into(), Location::to_string);
                let config = match &options.config {
                    Origin::File(path) => path.display().to_string(),
                    Origin::Demo => "the demo catalog".into(),
                    _ => "an empty catalog".into(),
                };
                let server = Server::start(options).await?;
                tracing::info!("serving {config} at {}, with the store {store}", server.url);
                // As a TOML comment it leaves the output of --learn a valid config.
                let comment = if self.learn && !std::io::stdout().is_terminal() {
                    "# "
                } else {
                    ""
                };
                write_line(format!(
                    "{comment}psigw is ready: senders {} admin {}",
                    server.url, server.admin_url
                ))?;
                let handler = server.handler();
                server.run(stop).await;
                tracing::info!("stopped");
                handler
                    .learner
                    .as_ref()
                    .map_or(Ok(true), |learner| write_out(learner.draft().to_toml()))
            })
    }
}

/// The first SIGINT or SIGTERM asks for a clean stop, and the second ends the process at once.
pub(super) fn stop_on_signal() -> Result<CancellationToken, String> {
    let stop = CancellationToken::new();
    #[cfg(unix)]
    let mut next = {
        use tokio::signal::unix::{SignalKind, signal};
        let listen =
            |kind| signal(kind).map_err(|error| format!("cannot listen for signals: {error}"));
        let (mut interrupt, mut terminate) = (
            listen(SignalKind::interrupt())?,
            listen(SignalKind::terminate())?,
        );
        // A write past the limit on a file's size must fail as on a full disk, and not end the process.
        const FILE_TOO_LARGE: i32 = 25;
        drop(listen(SignalKind::from_raw(FILE_TOO_LARGE))?);
        async move || tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
    };
    #[cfg(not(unix))]
    let next = async || drop(tokio::signal::ctrl_c().await);
    let asked = stop.clone();
    tokio::spawn(async move {
        next().await;
        asked.cancel();
        next().await;
        std::process::exit(130);
    });
    Ok(stop)
}

/// Copy a SQLite store, whole, into an empty PostgreSQL database
#[derive(Args)]
#[command(
    after_help = "Example:\n  psigw copy-store psigw.db postgres://psigw@db.example.edu/psigw"
)]
pub(super) struct CopyStore {
    /// The SQLite file. Stop its gateway first
    file: PathBuf,
    /// The postgres:// URL. The password may come from PGPASSWORD
    url: String,
}

impl CopyStore {
    pub fn run(self) -> CommandResult {
        let Some(Location::Postgres(url)) = Location::parse(&self.url)? else {
            return Err(Failure::Usage(
                "the second argument is a postgres:// URL".into(),
            ));
        };
        let copied = store::copy(&self.file, &url).map_err(|error| error.to_string())?;
        let rows = copied
            .iter()
            .filter(|(_, count)| *count > 0)
            .map(|(name, count)| vec![name.clone(), count.to_string()]);
        write_out(table(
            [vec!["TABLE".into(), "ROWS".into()]]
                .into_iter()
                .chain(rows),
        ))
    }
}
