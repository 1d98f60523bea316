//! The targets that are reached by neither HTTP nor the file system.

use std::fmt;
use std::time::Duration;

use super::ClientTls;
use crate::model::{Secret, keywords};

keywords! {
    /// How a user signs in to Kafka.
    pub enum SaslMechanism {
        Plain = "plain",
        ScramSha256 = "scram-sha-256",
        ScramSha512 = "scram-sha-512",
    }
}

/// A folder on an SFTP server.
#[derive(Clone, PartialEq)]
pub struct SftpServer {
    /// HOST:PORT.
    pub address: String,
    pub user: String,
    /// Absolute, or else relative to the user's home.
    pub folder: String,
    /// The fingerprint that the server's key must have. With none, nothing is sent.
    pub host_key: Option<String>,
    /// The text of a private key's file.
    pub key: Option<Secret>,
    pub passphrase: Option<Secret>,
    pub password: Option<Secret>,
    /// The least time from one message to the next.
    pub interval: Option<Duration>,
}

/// A topic in a Kafka cluster.
#[derive(Clone, PartialEq)]
pub struct KafkaTopic {
    /// Each as HOST:PORT. Any one of them tells of the others.
    pub brokers: Vec<String>,
    pub name: String,
    /// `None` for a connection without TLS.
    pub tls: Option<ClientTls>,
    pub sasl: Option<Sasl>,
    /// The least time from one message to the next.
    pub interval: Option<Duration>,
}

#[derive(Clone, PartialEq)]
pub struct Sasl {
    pub mechanism: SaslMechanism,
    pub user: String,
    pub password: Secret,
}

/// As a URL.
impl fmt::Display for SftpServer {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let home = if self.folder.starts_with('/') {
            ""
        } else {
            "/~/"
        };
        write!(
            out,
            "sftp://{}@{}{home}{}",
            self.user, self.address, self.folder
        )
    }
}

/// As a URL.
impl fmt::Display for KafkaTopic {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "kafka://{}/{}", self.brokers.join(","), self.name)
    }
}
