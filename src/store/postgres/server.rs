//! From a URL to a connection.

use std::io::ErrorKind;
use std::time::Duration;

use futures_util::{TryStreamExt, stream};
use percent_encoding::percent_decode_str;
use tokio::sync::Notify;
use tokio_postgres::error::SqlState;
use tokio_postgres::tls::MakeTlsConnect;
use tokio_postgres::{AsyncMessage, Client, Config, Socket};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::net::tls::{Trust, client_config, with_advice};
use crate::net::with_causes;
use crate::store::sql::{Cause, Result, StoreError};

/// For each host, unless the URL has a `connect_timeout`.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);

type Connection =
    tokio_postgres::Connection<Socket, <MakeRustlsConnect as MakeTlsConnect<Socket>>::Stream>;

pub(super) struct Server {
    /// One for each host, because the driver's own time limit would not get past a host that accepts and stays silent.
    configs: Vec<Config>,
    tls: MakeRustlsConnect,
}

impl Server {
    /// The driver knows only some of libpq's TLS settings, so they are all read here.
    pub fn from_url(url: &str) -> Result<Self> {
        // A password may hold any character but `@` and `/`.
        let authority = url.find("://").map_or(0, |at| at + 3);
        let user = url[authority..]
            .split('/')
            .next()
            .and_then(|authority| authority.rfind('@'))
            .map_or(0, |at| at + 1);
        let (start, rest) = url.split_at(authority + user);
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let mut pairs: Vec<_> = query.split('&').filter(|pair| !pair.is_empty()).collect();
        let mut setting = |name: &str| {
            let given = pairs
                .extract_if(.., |pair| pair.split('=').next() == Some(name))
                .last();
            let given = given.and_then(|pair| {
                Some(
                    percent_decode_str(pair.split_once('=')?.1)
                        .decode_utf8_lossy()
                        .into(),
                )
            });
            given
                .or_else(|| std::env::var(format!("PG{}", name.to_uppercase())).ok())
                .filter(|value: &String| !value.is_empty())
        };
        let [mode, roots, certificate, key] =
            ["sslmode", "sslrootcert", "sslcert", "sslkey"].map(&mut setting);
        // As in libpq, a file that is not there counts as none, unless it is needed.
        let read = |path: Option<String>, is_needed: bool| match path
            .map(|path| (std::fs::read(&path), path))
        {
            Some((Err(error), path)) if is_needed || error.kind() != ErrorKind::NotFound => Err(
                StoreError::new(format!("cannot read {path} for PostgreSQL's TLS: {error}")),
            ),
            read => Ok(read.and_then(|(bytes, _)| bytes.ok())),
        };
        let verifies = matches!(mode.as_deref(), Some("verify-ca" | "verify-full"))
            || roots.as_deref() == Some("system");
        let roots = read(
            roots.filter(|path| path != "system"),
            mode.as_deref() != Some("disable"),
        )?;
        let identity = read(certificate, false)?.zip(read(key, false)?);
        let trust = roots.as_deref().map_or(
            if verifies {
                Trust::System
            } else {
                Trust::Anyone
            },
            Trust::Only,
        );
        let tls = MakeRustlsConnect::new(
            client_config(trust, identity.as_ref()).map_err(StoreError::new)?,
        );

        let mode = if verifies {
            "require"
        } else {
            mode.as_deref()
                .filter(|mode| *mode != "allow")
                .unwrap_or("prefer")
        };
        let query = pairs.iter().fold(format!("sslmode={mode}"), |query, pair| {
            format!("{query}&{pair}")
        });
        let (hosts, database) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        let configs = hosts
            .split(',')
            .map(|host| config(&format!("{start}{host}{database}?{query}")));
        Ok(Self {
            configs: configs.collect::<Result<_>>()?,
            tls,
        })
    }

    /// The first host that answers, or the last one's error.
    pub async fn connect(&self) -> Result<(Client, Connection)> {
        let mut result = Err(StoreError::new("the URL names no host"));
        for config in &self.configs {
            let timeout = config
                .get_connect_timeout()
                .copied()
                .unwrap_or(CONNECT_TIMEOUT);
            result = within(timeout, config.connect(self.tls.clone())).await;
            if result.is_ok() {
                break;
            }
        }
        result
    }
}

fn config(url: &str) -> Result<Config> {
    let mut config: Config = url.parse().map_err(|error| {
        StoreError::new(format!(
            "the PostgreSQL URL is not valid: {}",
            with_causes(&error)
        ))
    })?;
    if let (None, Ok(password)) = (config.get_password(), std::env::var("PGPASSWORD")) {
        config.password(password);
    }
    if config.get_application_name().is_none() {
        config.application_name("psigw");
    }
    #[cfg(unix)]
    if !config.get_hosts().is_empty()
        && config
            .get_hosts()
            .iter()
            .all(|host| matches!(host, tokio_postgres::config::Host::Unix(_)))
    {
        config.ssl_mode(tokio_postgres::config::SslMode::Disable);
    }
    config.keepalives_idle(Duration::from_secs(30));
    Ok(config)
}

pub(super) async fn within<T>(
    span: Duration,
    work: impl Future<Output = std::result::Result<T, tokio_postgres::Error>>,
) -> Result<T> {
    const PASSING: [SqlState; 3] = [
        SqlState::T_R_DEADLOCK_DETECTED,
        SqlState::ADMIN_SHUTDOWN,
        SqlState::IDLE_IN_TRANSACTION_SESSION_TIMEOUT,
    ];
    let result = tokio::time::timeout(span, work)
        .await
        .map_err(|_| StoreError::new(format!("no answer within {} seconds", span.as_secs())))?;
    result.map_err(|error| {
        let cause = match error.code() {
            None => Cause::Transient,
            Some(code) if PASSING.contains(code) => Cause::Transient,
            // The classes of bad values and broken constraints, and the limits on a row, an index entry or a value.
            Some(code)
                if ["22", "23"]
                    .iter()
                    .any(|class| code.code().starts_with(class)) =>
            {
                Cause::Data
            }
            Some(&SqlState::PROGRAM_LIMIT_EXCEEDED)
                if !with_causes(&error).contains("wraparound") =>
            {
                Cause::Data
            }
            Some(_) => Cause::Lasting,
        };
        // The detail of a server's error may quote a row.
        StoreError::of(
            cause,
            error.as_db_error().map_or_else(
                || with_advice(with_causes(&error)),
                |error| error.message().into(),
            ),
        )
    })
}

/// Wakes `work` on every NOTIFY, and connects again whenever it must. It never returns for a valid URL.
pub async fn listen(url: &str, work: &Notify) {
    let Ok(server) = Server::from_url(url) else {
        return;
    };
    loop {
        if let Ok((client, mut connection)) = server.connect().await {
            let relay = stream::poll_fn(|context| connection.poll_message(context)).try_for_each(
                async |message| {
                    if matches!(message, AsyncMessage::Notification(_)) {
                        work.notify_one();
                    }
                    Ok(())
                },
            );
            let _ = tokio::try_join!(client.batch_execute("LISTEN psigw"), relay);
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_host_keeps_the_user_the_database_and_the_options() {
        let server = Server::from_url(
            "postgres://me:a?b,c@[::1]:5433,db2/hub?sslmode=disable&sslrootcert=/none&application_name=x@y",
        )
        .unwrap();
        assert_eq!(
            server
                .configs
                .iter()
                .map(|config| config.get_ports()[0])
                .collect::<Vec<_>>(),
            [5433, 5432]
        );
        for config in &server.configs {
            assert_eq!(
                (
                    config.get_password(),
                    config.get_dbname(),
                    config.get_application_name()
                ),
                (Some(&b"a?b,c"[..]), Some("hub"), Some("x@y"))
            );
        }
    }
}
