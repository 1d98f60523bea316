//! `psigw serve`.

use std::io::IsTerminal;
use std::path::PathBuf;

use clap::Args;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use super::output::{CommandResult, Failure, write_line, write_out};
use super::signals::{exit_when_stdin_closes, stop_on_signal};
use crate::config::Origin;
use crate::harness::{RecordOptions, Recorder};
use crate::model::Secret;
use crate::server::{self, FallbackToken, Options, Server};
use crate::store::Location;

/// Run the gateway
#[derive(Args)]
#[command(after_help = "Examples:\n  \
    psigw serve\n  \
    psigw serve --data examples/hr\n  \
    psigw serve --config hub.toml --store hub.db --listen 0.0.0.0:8000\n  \
    psigw serve --learn --store none\n  \
    psigw serve --record tape.toml --upstream https://psft.example.edu --mask NATIONAL_ID,BIRTHDATE")]
// The last of a repeated flag wins, so that those in a container's entry point can be overridden.
#[command(args_override_self = true)]
pub(super) struct Serve {
    /// The config, which is reloaded when it changes [default: the demo catalog]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// In place of a config: each CSV file in this folder is a record, a query and a component
    #[arg(long, value_name = "FOLDER", conflicts_with_all = ["config", "record"])]
    data: Option<PathBuf>,
    /// Where senders connect
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8000")]
    #[arg(value_parser = host_and_port)]
    listen: String,
    /// The admin API and the web monitor. Off loopback it needs a token, from the config or
    /// PSIGW_TOKEN
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8001")]
    #[arg(value_parser = host_and_port)]
    admin: String,
    /// A SQLite file, memory, a postgres:// URL, or none to check, count and discard
    #[arg(
        long,
        env = "PSIGW_STORE",
        hide_env_values = true,
        default_value = "psigw.db"
    )]
    store: String,
    /// Exit at once when standard input closes, as a pipe from a test run does however that ends
    #[arg(long)]
    exit_with_stdin: bool,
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
    /// Record stand-ins for these elements, JSON fields, CSV columns and query values
    #[arg(long, value_name = "NAMES", value_delimiter = ',', requires = "record")]
    mask: Vec<String>,
}

impl Serve {
    pub fn run(self) -> CommandResult {
        log_to_stderr();
        if self.exit_with_stdin {
            exit_when_stdin_closes();
        }
        // Many systems start a process with room for only 1024 open files.
        let _ = rlimit::increase_nofile_limit(u64::MAX);

        let options = self.into_options()?;
        let runtime = server::runtime().map_err(|error| error.to_string())?;
        runtime.block_on(serve(options))
    }

    fn into_options(self) -> Result<Options, Failure> {
        let is_recording = self.record.is_some();
        let config = match (self.config, self.data) {
            (_, Some(folder)) => Origin::Data(folder),
            (None, None) if self.learn || is_recording => Origin::Empty,
            (file, None) => file.into(),
        };
        let store = Location::parse(&self.store).map_err(Failure::Usage)?;
        let token = std::env::var("PSIGW_TOKEN").ok();
        let token = token.filter(|token| !token.is_empty()).map(Secret::new);
        let record = self
            .upstream
            .zip(self.record)
            .map(|(upstream, file)| RecordOptions {
                upstream,
                file,
                mask: self.mask,
            });

        Ok(Options {
            config,
            listen: self.listen,
            admin: self.admin,
            store: store.filter(|_| !is_recording),
            token: token.map(FallbackToken::new),
            learn: self.learn,
            record,
        })
    }
}

/// Checks an address to listen on.
pub(super) fn host_and_port(text: &str) -> Result<String, String> {
    let (host, port) = text.rsplit_once(':').unwrap_or(("", text));
    let port = port.parse::<u16>().ok();
    if port.is_some() && !host.is_empty() && !host.contains('/') {
        return Ok(text.into());
    }

    let port = port.unwrap_or(8000);
    Err(format!("write host:port, such as 127.0.0.1:{port}"))
}

fn log_to_stderr() {
    // Libraries log each of their failures, which psigw explains once.
    let only_own = Targets::new().with_target("psigw", tracing::Level::INFO);
    tracing_subscriber::fmt()
        .with_writer(std::io::stderr)
        .with_target(false)
        .log_internal_errors(false)
        .finish()
        .with(only_own)
        .init();
}

async fn serve(options: Options) -> CommandResult {
    let stop = stop_on_signal()?;
    let config = match &options.config {
        Origin::File(path) | Origin::Data(path) => path.display().to_string(),
        Origin::Demo => "the demo catalog".into(),
        _ => "an empty catalog".into(),
    };
    let store = match &options.store {
        Some(location) => location.to_string(),
        None => "none".into(),
    };
    // As a TOML comment, the ready line leaves the output of --learn a valid config.
    let is_writing_config = options.learn && !std::io::stdout().is_terminal();
    let comment = if is_writing_config { "# " } else { "" };

    let server = Server::start(options).await?;
    tracing::info!("serving {config} at {}, with the store {store}", server.url);
    write_line(format!(
        "{comment}psigw is ready: senders {} admin {}",
        server.url, server.admin_url
    ))?;

    let handler = server.handler();
    server.run(stop).await;
    tracing::info!("stopped");

    if let Some(warning) = handler.recorder.as_ref().and_then(Recorder::mask_warning) {
        tracing::warn!("{warning}");
    }
    if let Some(learner) = &handler.learner {
        write_out(learner.draft().to_toml())?;
    }
    Ok(true)
}
