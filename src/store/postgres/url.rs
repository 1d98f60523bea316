//! Reads a `postgres://` URL as psql does.
//!
//! The driver knows only some of libpq's settings. The others are taken out here, and the driver
//! reads what is left.

use std::io::ErrorKind;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use rustls::ClientConfig;
use tokio_postgres::Config;
use tokio_postgres::config::TargetSessionAttrs;

use crate::net::tls::{Trust, client_config};
use crate::net::with_causes;
use crate::store::error::{Result, StoreError};

const DEFAULT_PORT: &str = "5432";
const KEEPALIVE_IDLE: Duration = Duration::from_secs(30);
/// Settings that change nothing for psigw, which always speaks UTF-8 and never GSSAPI.
const IGNORED: [&str; 7] = [
    "client_encoding",
    "fallback_application_name",
    "gssdelegation",
    "gsslib",
    "krbsrvname",
    "sslcompression",
    "sslsni",
];

/// How to reach one of the URL's hosts.
pub(super) struct Host {
    /// Its name and port, for messages.
    pub address: String,
    pub config: Config,
}

/// The hosts in their order, and the TLS settings that they share.
pub(super) fn parse(url: &str) -> Result<(Vec<Host>, ClientConfig)> {
    let mut url = Url::split(url);
    let (tls, ssl_mode) = take_tls(&mut url)?;
    let addresses = take_addresses(&mut url)?;
    take_unused(&mut url)?;

    let shared = shared_config(&url, &ssl_mode)?;
    let hosts: Result<_> = addresses
        .iter()
        .map(|address| address.host(&shared))
        .collect();
    Ok((hosts?, tls))
}

/// The parts of a URL, still percent-encoded.
struct Url<'a> {
    /// The scheme, and any user and password.
    start: &'a str,
    hosts: &'a str,
    /// Empty, or a slash and the database.
    path: &'a str,
    /// The `name=value` pairs that have not been taken.
    settings: Vec<&'a str>,
}

impl<'a> Url<'a> {
    fn split(url: &'a str) -> Self {
        // A password may hold any character but `@` and `/`.
        let scheme_length = url.find("://").map_or(0, |at| at + "://".len());
        let authority = url[scheme_length..].split('/').next().unwrap_or_default();
        let user_length = authority.rfind('@').map_or(0, |at| at + 1);

        let (start, rest) = url.split_at(scheme_length + user_length);
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (hosts, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        Self {
            start,
            hosts,
            path,
            settings: query.split('&').filter(|pair| !pair.is_empty()).collect(),
        }
    }

    /// Removes a setting, and returns its last value.
    fn take(&mut self, name: &str) -> Option<String> {
        let is_named = |pair: &mut &str| pair.split('=').next() == Some(name);
        let pair = self.settings.extract_if(.., is_named).last()?;
        let (_, value) = pair.split_once('=')?;
        Some(decode(value))
    }

    /// The same, or else the value of libpq's variable for it.
    fn take_or_environment(&mut self, name: &str) -> Option<String> {
        let variable = format!("PG{}", name.to_uppercase());
        let value = self.take(name).or_else(|| std::env::var(variable).ok());
        value.filter(|value| !value.is_empty())
    }

    fn take_list(&mut self, name: &str) -> Option<Vec<String>> {
        Some(self.take(name)?.split(',').map(Into::into).collect())
    }
}

/// The TLS settings, and the `sslmode` that is left for the driver, which checks no certificate.
fn take_tls(url: &mut Url) -> Result<(ClientConfig, String)> {
    let mode = url.take_or_environment("sslmode");
    let mode = mode.as_deref().unwrap_or("prefer");
    let mut root_file = url.take_or_environment("sslrootcert");
    let trusts_system = root_file.take_if(|path| path == "system").is_some();
    let verifies = trusts_system || matches!(mode, "verify-ca" | "verify-full");

    let roots = read_pem(root_file, mode != "disable")?;
    let certificate = read_pem(url.take_or_environment("sslcert"), false)?;
    let key = read_pem(url.take_or_environment("sslkey"), false)?;
    let trust = match &roots {
        Some(roots) => Trust::Only(roots),
        None if verifies => Trust::System,
        None => Trust::Anyone,
    };
    let tls = client_config(trust, certificate.zip(key).as_ref()).map_err(StoreError::new)?;

    let mode = match mode {
        _ if verifies => "require",
        "allow" => "prefer",
        mode => mode,
    };
    Ok((tls, mode.into()))
}

/// As in libpq, a file that is not there counts as none, unless it is needed.
fn read_pem(path: Option<String>, is_needed: bool) -> Result<Option<Vec<u8>>> {
    let Some(path) = path else {
        return Ok(None);
    };

    match std::fs::read(&path) {
        Ok(pem) => Ok(Some(pem)),
        Err(error) if error.kind() == ErrorKind::NotFound && !is_needed => Ok(None),
        Err(error) => Err(StoreError::new(format!(
            "cannot read {path} for PostgreSQL's TLS: {error}"
        ))),
    }
}

/// One host, as the URL gives it. A part that it leaves out is empty.
struct Address {
    /// A name, an IP address, or the folder of a Unix socket.
    name: String,
    /// Saves looking the name up.
    ip: String,
    port: String,
}

/// The settings `host` and `port` take the place of what stands before the database.
fn take_addresses(url: &mut Url) -> Result<Vec<Address>> {
    let (names, ports): (Vec<_>, Vec<_>) = url.hosts.split(',').map(split_port).unzip();
    let names = url.take_list("host").unwrap_or(names);
    let ports = url.take_list("port").unwrap_or(ports);
    let ips = url.take_list("hostaddr").unwrap_or_default();

    let count = names.len().max(ips.len());
    if ports.len() != 1 && ports.len() != count {
        return Err(invalid("give one port for all hosts, or one for each"));
    }
    let addresses = (0..count).map(|index| Address {
        name: names.get(index).cloned().unwrap_or_default(),
        ip: ips.get(index).cloned().unwrap_or_default(),
        port: ports.get(index).unwrap_or(&ports[0]).clone(),
    });
    Ok(addresses.collect())
}

fn split_port(host: &str) -> (String, String) {
    let (name, port) = match host.rsplit_once(':') {
        Some(parts) if !host.ends_with(']') => parts,
        _ => (host, ""),
    };
    (decode(name.trim_matches(['[', ']'])), port.into())
}

impl Address {
    fn host(&self, shared: &Config) -> Result<Host> {
        let mut config = shared.clone();
        let port = match self.port.as_str() {
            "" => DEFAULT_PORT,
            port => port,
        };
        // In a mistyped URL the port may be a piece of the password, so it is not quoted.
        config.port(port.parse().map_err(|_| invalid("a port is no number"))?);

        if !self.ip.is_empty() {
            let ip = self.ip.parse();
            config.hostaddr(ip.map_err(|_| invalid("hostaddr is no IP address"))?);
        }
        let name = [&self.name, &self.ip]
            .into_iter()
            .find(|name| !name.is_empty())
            .ok_or_else(|| invalid("it names no host"))?;
        config.host(name);
        if name.starts_with('/') {
            config.ssl_mode(tokio_postgres::config::SslMode::Disable);
        }

        Ok(Host {
            address: format!("{name} port {port}"),
            config,
        })
    }
}

/// Takes the settings that psigw decides for itself, and refuses a wish that it cannot meet.
fn take_unused(url: &mut Url) -> Result<()> {
    for name in IGNORED {
        url.take(name);
    }

    let gss_mode = url.take("gssencmode");
    if !matches!(gss_mode.as_deref(), None | Some("disable" | "prefer")) {
        return Err(invalid(
            "psigw has no GSSAPI, so gssencmode is disable or prefer. Encrypt with sslmode",
        ));
    }

    match url.take("target_session_attrs").as_deref() {
        None | Some("any" | "read-write" | "primary" | "prefer-standby") => Ok(()),
        Some(_) => Err(invalid(
            "psigw writes, so target_session_attrs is read-write or primary",
        )),
    }
}

/// All of the URL but its hosts.
fn shared_config(url: &Url, ssl_mode: &str) -> Result<Config> {
    let mut rest = format!("{}{}?sslmode={ssl_mode}", url.start, url.path);
    for pair in &url.settings {
        rest.extend(["&", pair]);
    }
    let mut config: Config = rest
        .parse()
        .map_err(|error| invalid(&with_causes(&error)))?;

    if config.get_password().is_none()
        && let Ok(password) = std::env::var("PGPASSWORD")
    {
        config.password(password);
    }
    if config.get_application_name().is_none() {
        config.application_name("psigw");
    }
    config.keepalives_idle(KEEPALIVE_IDLE);
    config.target_session_attrs(TargetSessionAttrs::ReadWrite);
    Ok(config)
}

fn decode(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into()
}

fn invalid(cause: &str) -> StoreError {
    StoreError::new(format!("the PostgreSQL URL is not valid: {cause}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn addresses(url: &str) -> Vec<String> {
        let (hosts, _) = parse(url).unwrap();
        hosts.into_iter().map(|host| host.address).collect()
    }

    #[test]
    fn each_host_keeps_the_user_the_database_and_the_options() {
        let url = "postgres://me:a?b,c@[::1]:5433,db2/hub\
                   ?sslmode=disable&sslrootcert=/none&application_name=x@y";
        assert_eq!(addresses(url), ["::1 port 5433", "db2 port 5432"]);

        for Host { config, .. } in parse(url).unwrap().0 {
            assert_eq!(config.get_hosts().len(), 1);
            assert_eq!(config.get_user(), Some("me"));
            assert_eq!(config.get_password(), Some(&b"a?b,c"[..]));
            assert_eq!(config.get_dbname(), Some("hub"));
            assert_eq!(config.get_application_name(), Some("x@y"));
        }
    }

    #[test]
    fn hosts_and_ports_may_be_settings() {
        for (rest, expected) in [
            ("/hub?host=a,b&port=1,2", ["a port 1", "b port 2"]),
            ("?host=a%2Cb&port=7", ["a port 7", "b port 7"]),
            ("a,b/hub?port=7", ["a port 7", "b port 7"]),
            ("old:7/hub?host=/run/pg,b", ["/run/pg port 7", "b port 7"]),
            ("%2Frun%2Fpg,[::1]", ["/run/pg port 5432", "::1 port 5432"]),
            ("?hostaddr=::1,::2&port=7", ["::1 port 7", "::2 port 7"]),
        ] {
            assert_eq!(addresses(&format!("postgres://me@{rest}")), expected);
        }
    }

    #[test]
    fn a_setting_that_cannot_be_met_is_named() {
        for (settings, named) in [
            ("gssencmode=require", "gssencmode"),
            ("target_session_attrs=standby", "target_session_attrs"),
            ("host=a,b,c&port=1,2", "one port"),
            ("host=", "no host"),
            ("require_auth=gss", "require_auth"),
        ] {
            let error = parse(&format!("postgres://db/hub?{settings}")).err();
            let message = error.expect(settings).to_string();
            assert!(message.contains(named), "{message}");
        }
    }

    #[test]
    fn no_password_is_in_an_error_or_an_address() {
        let pieces = ["@", ":", "?", "&", "=", ",", "[", "]", "%", "é", "host="];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..300 {
            let noise: String = (0..random.usize(..5))
                .map(|_| pieces[random.usize(..pieces.len())])
                .collect();
            let said = match parse(&format!("postgres://me:hunter2@db{noise}/hub?{noise}")) {
                Ok((hosts, _)) => hosts.into_iter().map(|host| host.address).collect(),
                Err(error) => error.to_string(),
            };
            assert!(!said.contains("hunter2"), "{said}");
        }
    }
}
