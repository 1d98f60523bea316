//! The flags that `send`, `load` and `explain` share.

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use serde::Deserialize;

use super::input::read_if_given;
use super::output::warn;
use crate::connector::{Connector, RequestSpec};
use crate::model::{HumanDuration, Mode};
use crate::net::tls::{Trust, client_config};

const DEFAULT_TIMEOUT: HumanDuration = HumanDuration::seconds(60);

/// What a request says about itself.
#[derive(Args, Clone)]
pub(super) struct Sender {
    /// The requesting node
    #[arg(long, value_name = "NODE")]
    pub from: Option<String>,
    /// The node's password
    #[arg(long, env = "PSIGW_PASSWORD", hide_env_values = true)]
    password: Option<String>,
    /// sync, async or ping
    #[arg(long = "type", value_name = "TYPE")]
    pub mode: Option<Mode>,
    /// The operation's version, if its name does not give it
    #[arg(long)]
    version: Option<String>,
    /// The destination node
    #[arg(long, value_name = "NODE")]
    to: Option<String>,
    /// The user to sign in as
    #[arg(long)]
    user: Option<String>,
    /// The user's password
    #[arg(
        long,
        env = "PSIGW_USER_PASSWORD",
        hide_env_values = true,
        value_name = "PASSWORD"
    )]
    user_password: Option<String>,
}

/// How a request travels.
#[derive(Args, Clone)]
pub(super) struct Transport {
    /// http, peoplesoft, ps81, soap or rest [default: the one in the URL, else http]
    #[arg(long)]
    connector: Option<Connector>,
    /// Send the body compressed [default: only for peoplesoft]
    #[arg(long)]
    compress: bool,
    /// Send the body plain, also for peoplesoft
    #[arg(long, conflicts_with = "compress")]
    plain: bool,
    /// Put the credentials in an IBRequest wrapper, not in headers
    #[arg(long)]
    wrapper: bool,
    /// For rest: the HTTP method [default: POST with a body, else GET]
    #[arg(long)]
    method: Option<String>,
    /// For rest: the filled URI template, such as employee/KU0007
    #[arg(long)]
    path: Option<String>,
    /// An extra header, as "Name: value"
    #[arg(long = "header", short = 'H', value_name = "HEADER")]
    headers: Vec<String>,
    /// For psigw: the space to send into
    #[arg(long, value_name = "NAME")]
    space: Option<String>,
    /// How long to wait for a reply [default: 60s]
    #[arg(long, value_name = "DURATION")]
    pub timeout: Option<HumanDuration>,
    #[command(flatten)]
    pub tls: TlsFlags,
}

/// Whom a client trusts, and who it says it is.
#[derive(Args, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct TlsFlags {
    /// A PEM file of the authorities to trust, in place of the system's
    #[arg(long, value_name = "FILE")]
    ca: Option<PathBuf>,
    /// A PEM client certificate
    #[arg(long, value_name = "FILE", requires = "key")]
    certificate: Option<PathBuf>,
    /// Its PEM key
    #[arg(long, value_name = "FILE", requires = "certificate")]
    key: Option<PathBuf>,
    /// Do not check the server's certificate
    #[arg(long, conflicts_with = "ca")]
    insecure: bool,
}

impl Sender {
    pub fn request_spec(self, operation: Option<String>) -> RequestSpec {
        RequestSpec {
            from: self.from,
            password: self.password,
            operation,
            mode: self.mode,
            version: self.version,
            to: self.to,
            user: self.user,
            user_password: self.user_password,
            ..RequestSpec::default()
        }
    }
}

impl Transport {
    pub fn timeout(&self) -> Duration {
        self.timeout.unwrap_or(DEFAULT_TIMEOUT).0
    }

    /// `--path` alone does not make a call a REST call.
    pub fn warn_of_unused_path(&self, connector: Connector) {
        if self.path.is_some() && connector != Connector::Rest {
            warn(["--path is only for REST calls, and is ignored. Add --connector rest."]);
        }
    }

    /// Adds these flags to what a `Sender` says.
    pub fn apply_to(&self, spec: RequestSpec) -> RequestSpec {
        let mut headers = self.headers.clone();
        if let Some(space) = &self.space {
            headers.push(format!("X-Psigw-Space: {space}"));
        }

        let compress = match (self.compress, self.plain) {
            (true, _) => Some(true),
            (_, true) => Some(false),
            _ => None,
        };
        RequestSpec {
            connector: self.connector,
            wrapper: self.wrapper,
            method: self.method.clone(),
            path: self.path.clone(),
            headers,
            compress,
            ..spec
        }
    }
}

impl TlsFlags {
    /// Takes whom to trust, and who to be, from a file's settings where no flag says.
    pub fn fill_from(&mut self, file: Self) {
        if self.ca.is_none() && !self.insecure {
            (self.ca, self.insecure) = (file.ca, file.insecure);
        }
        if self.certificate.is_none() {
            (self.certificate, self.key) = (file.certificate, file.key);
        }
    }

    /// Checks a file's settings as the parser checks the flags.
    pub fn check(&self) -> Result<(), &'static str> {
        if self.certificate.is_some() != self.key.is_some() {
            return Err("give both a certificate and its key");
        }
        if self.ca.is_some() && self.insecure {
            return Err("give ca or insecure, and not both");
        }
        Ok(())
    }

    pub fn paths_mut(&mut self) -> [&mut Option<PathBuf>; 3] {
        [&mut self.ca, &mut self.certificate, &mut self.key]
    }

    pub fn config(&self, url: &http::Uri) -> Result<rustls::ClientConfig, String> {
        let ca = read_if_given(self.ca.as_deref())?;
        let certificate = read_if_given(self.certificate.as_deref())?;
        let key = read_if_given(self.key.as_deref())?;

        let trust = if self.insecure {
            Trust::Anyone
        } else {
            Trust::usual(ca.as_deref(), url.scheme_str() == Some("https"))
        };
        client_config(trust, certificate.zip(key).as_ref())
    }
}
