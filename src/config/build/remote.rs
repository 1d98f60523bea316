//! A node whose url is `sftp://` or `kafka://`.

use std::time::Duration;

use http::uri::Authority;

use super::secret::secret;
use crate::catalog::{Endpoint, KafkaTopic, Sasl, SaslMechanism, SftpServer, Target};
use crate::config::diagnostics::Diagnostics;
use crate::config::file::{At, KafkaTable, NodeTable, SshTable};
use crate::model::{Secret, percent_decoded};

/// The BASE64 of a SHA-256 digest, without its padding.
const FINGERPRINT_CHARS: usize = 43;
const MAX_TOPIC_CHARS: usize = 249;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Scheme {
    Sftp,
    Kafka,
}

/// A node's url, if it has one of these schemes.
#[derive(Clone, Copy)]
pub(super) struct RemoteUrl<'a> {
    scheme: Scheme,
    given: &'a At<String>,
    authority: &'a str,
    /// Without its first slash.
    path: &'a str,
}

impl<'a> RemoteUrl<'a> {
    pub fn of(table: &'a NodeTable) -> Option<Self> {
        let given = table.url.as_ref()?;
        let (scheme, rest) = given.trim().split_once("://")?;
        let mut schemes = [Scheme::Sftp, Scheme::Kafka].into_iter();
        let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));

        Some(Self {
            scheme: schemes.find(|known| scheme.eq_ignore_ascii_case(known.name()))?,
            given,
            authority,
            path,
        })
    }

    /// `endpoint` has the keys that the node shares with HTTP nodes.
    pub fn target(
        self,
        table: &NodeTable,
        endpoint: Endpoint,
        report: &mut Diagnostics,
    ) -> Option<Target> {
        self.check_build(report);
        self.check_http_keys(table, report);

        match self.scheme {
            Scheme::Sftp => {
                let server = sftp_server(self, table.ssh.as_ref(), endpoint.interval, report);
                server.map(|server| Target::Sftp(server.into()))
            }
            Scheme::Kafka => {
                let topic = kafka_topic(self, table.kafka.as_ref(), endpoint, report);
                topic.map(|topic| Target::Kafka(topic.into()))
            }
        }
    }

    fn check_build(self, report: &mut Diagnostics) {
        let is_built = match self.scheme {
            Scheme::Sftp => cfg!(feature = "sftp"),
            Scheme::Kafka => cfg!(feature = "kafka"),
        };
        if !is_built {
            let feature = self.scheme.name();
            let message = format!(
                "this psigw was built without the feature {feature}. Install one of its packages, \
                 or build it with --features {feature}."
            );
            report.error(self.given.span(), message);
        }
    }

    /// With a `reply_url`, they are for that.
    fn check_http_keys(self, table: &NodeTable, report: &mut Diagnostics) {
        let is_sftp = self.scheme == Scheme::Sftp;
        let keys = [
            ("backup_urls", !table.backup_urls.is_empty()),
            ("headers", table.headers.is_some()),
            ("basic", table.basic.is_some()),
            ("compress", table.compress),
            ("oauth2", table.oauth2.is_some()),
            ("proxy", table.proxy.is_some() || table.proxy_env.is_some()),
            ("ca", is_sftp && table.ca.is_some()),
            ("identity", is_sftp && table.identity.is_some()),
        ];

        for (key, is_given) in keys {
            if is_given && table.reply_url.is_none() {
                let scheme = self.scheme.name();
                let message = format!("{key} has no effect on a {scheme}:// url. Remove it.");
                report.error(self.given.span(), message);
            }
        }
    }
}

impl Scheme {
    /// Also that of its cargo feature.
    fn name(self) -> &'static str {
        match self {
            Self::Sftp => "sftp",
            Self::Kafka => "kafka",
        }
    }
}

/// `ssh` and `kafka` each belong to their own kind of url.
pub(super) fn check_tables(table: &NodeTable, report: &mut Diagnostics) {
    let scheme = RemoteUrl::of(table).map(|url| url.scheme);
    let tables = [
        (table.ssh.as_ref().map(At::span), Scheme::Sftp),
        (table.kafka.as_ref().map(At::span), Scheme::Kafka),
    ];

    for (span, own) in tables {
        if let Some(span) = span.filter(|_| scheme != Some(own)) {
            let message = format!(
                "this is for a node whose url starts with {}://.",
                own.name()
            );
            report.error(span, message);
        }
    }
}

fn sftp_server(
    url: RemoteUrl,
    ssh: Option<&At<SshTable>>,
    interval: Option<Duration>,
    report: &mut Diagnostics,
) -> Option<SftpServer> {
    let (user, address) = report.ok(url.given.span(), user_and_address(url.authority))?;
    let Some(ssh) = ssh.filter(|ssh| has_credentials(ssh)) else {
        let message =
            "an SFTP server needs a key or a password. Add ssh = { key = \"id_ed25519\" }.";
        report.error(url.given.span(), message);
        return None;
    };

    let path = percent_decoded(url.path);
    let folder = match path.trim_end_matches('/') {
        "~" => ".".into(),
        path => path
            .strip_prefix("~/")
            .map_or_else(|| format!("/{path}"), Into::into),
    };
    let passphrase = secret(&ssh.passphrase, &ssh.passphrase_env, report);
    let is_locked = !report.needs_secrets && ssh.passphrase_env.is_some();
    let key = ssh.key.as_ref().filter(|_| !is_locked).and_then(|path| {
        let text = report.read_text(path, path.span())?;
        report.ok(path.span(), private_key(text, passphrase.as_ref()))
    });

    Some(SftpServer {
        address,
        user,
        folder,
        host_key: host_key(ssh, report),
        key,
        passphrase,
        password: secret(&ssh.password, &ssh.password_env, report),
        interval,
    })
}

fn has_credentials(ssh: &SshTable) -> bool {
    ssh.key.is_some() || ssh.password.is_some() || ssh.password_env.is_some()
}

fn user_and_address(authority: &str) -> Result<(String, String), String> {
    let (user, host) = authority
        .rsplit_once('@')
        .filter(|(user, _)| !user.is_empty())
        .ok_or("the url needs a user, as in \"sftp://hub@sftp.example.com/incoming\".")?;
    if user.contains(':') {
        return Err("a URL holds no password. Put it in ssh = { password = \"...\" }.".into());
    }
    Ok((percent_decoded(user), address(host, 22)?))
}

fn address(text: &str, default_port: u16) -> Result<String, String> {
    let mistake = || "the url's server is not HOST or HOST:PORT.".to_owned();
    let authority: Authority = text.trim().parse().map_err(|_| mistake())?;

    match authority.port_u16() {
        _ if authority.host().is_empty() => Err(mistake()),
        Some(port) => Ok(format!("{}:{port}", authority.host())),
        None if authority.host() == authority => Ok(format!("{authority}:{default_port}")),
        None => Err(mistake()),
    }
}

#[cfg_attr(not(feature = "sftp"), expect(unused_variables))]
fn private_key(text: String, passphrase: Option<&Secret>) -> Result<Secret, String> {
    let text = text.replace("\r\n", "\n");

    #[cfg(feature = "sftp")]
    russh::keys::decode_secret_key(&text, passphrase.map(Secret::reveal)).map_err(|error| {
        format!(
            "this private key cannot be read ({error}). Name the file without .pub, and give its \
             passphrase if it has one."
        )
    })?;
    Ok(Secret::new(text))
}

/// It may be given as the whole line that `ssh-keygen -l` prints.
fn host_key(ssh: &At<SshTable>, report: &mut Diagnostics) -> Option<String> {
    let Some(given) = &ssh.host_key else {
        let message = "nothing is sent until host_key pins the server's key. `psigw monitor ping` \
                       shows its fingerprint.";
        report.warn(ssh.span(), message);
        return None;
    };

    let digest = given
        .split_whitespace()
        .find_map(|word| word.strip_prefix("SHA256:"))
        .map(|digest| digest.trim_end_matches('='));
    if digest.is_none_or(|digest| digest.len() != FINGERPRINT_CHARS) {
        let message = "host_key is no fingerprint, so nothing is sent. It is \"SHA256:\" and 43 \
                       characters, and `psigw monitor ping` shows the server's.";
        report.warn(given.span(), message);
    }
    digest.map(|digest| format!("SHA256:{digest}"))
}

fn kafka_topic(
    url: RemoteUrl,
    kafka: Option<&At<KafkaTable>>,
    endpoint: Endpoint,
    report: &mut Diagnostics,
) -> Option<KafkaTopic> {
    let has_certificates = endpoint.tls.ca.is_some() || endpoint.tls.identity.is_some();
    let uses_tls = has_certificates || kafka.is_some_and(|kafka| kafka.tls);
    let sasl = kafka.and_then(|kafka| sasl(kafka, uses_tls, report));

    Some(KafkaTopic {
        brokers: report.ok(url.given.span(), brokers(url.authority))?,
        name: report.ok(url.given.span(), topic_name(url.path))?,
        tls: uses_tls.then_some(endpoint.tls),
        sasl,
        interval: endpoint.interval,
    })
}

fn brokers(authority: &str) -> Result<Vec<String>, String> {
    if authority.contains('@') {
        return Err("a URL holds no user or password. Put them in kafka = { ... }.".into());
    }
    authority
        .split(',')
        .map(|broker| address(broker, 9092))
        .collect()
}

fn topic_name(path: &str) -> Result<String, String> {
    let name = path.trim_end_matches('/');
    let is_legal = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
    if !(1..=MAX_TOPIC_CHARS).contains(&name.len()) || !name.chars().all(is_legal) {
        return Err(
            "the url must end in a topic, of letters, digits, '.', '_' and '-', as in \
                    \"kafka://broker.example.edu:9092/people\"."
                .into(),
        );
    }
    Ok(name.into())
}

fn sasl(kafka: &At<KafkaTable>, uses_tls: bool, report: &mut Diagnostics) -> Option<Sasl> {
    let password = secret(&kafka.password, &kafka.password_env, report);
    let has_password = password.is_some() || kafka.password_env.is_some();
    let given = [kafka.sasl.is_some(), kafka.user.is_some(), has_password];
    if given.contains(&true) && given.contains(&false) {
        let message = "signing in takes sasl, user and password together. sasl is \"plain\", \
                       \"scram-sha-256\" or \"scram-sha-512\".";
        report.error(kafka.span(), message);
    }
    if kafka.sasl == Some(SaslMechanism::Plain) && !uses_tls {
        let message = "without tls = true, \"plain\" sends the password unencrypted.";
        report.warn(kafka.span(), message);
    }

    Some(Sasl {
        mechanism: kafka.sasl?,
        user: kafka.user.clone()?,
        password: password?,
    })
}
