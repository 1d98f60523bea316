//! The tables of SFTP and Kafka targets, and of folders that are sources.

use std::path::PathBuf;

use serde::Deserialize;

use super::{At, table};
use crate::catalog::SaslMechanism;
use crate::model::{HumanDuration, Secret};

table! {
    /// How psigw and an SFTP server know each other.
    struct SshTable {
        /// The SHA256 fingerprint of the server's key. Until it is given, nothing is sent.
        host_key: Option<At<String>>,
        /// A private key's file.
        key: Option<At<PathBuf>>,
        /// Of a key that is encrypted.
        passphrase: Option<Secret>,
        passphrase_env: Option<At<String>>,
        password: Option<Secret>,
        password_env: Option<At<String>>,
    }

    /// How psigw connects to Kafka.
    struct KafkaTable {
        /// Implied by the node's `ca` or `identity`.
        #[serde(default)]
        tls: bool,
        /// How `user` signs in.
        sasl: Option<SaslMechanism>,
        user: Option<String>,
        password: Option<Secret>,
        password_env: Option<At<String>>,
    }

    /// A folder whose files become messages.
    struct SourceTable {
        folder: At<PathBuf>,
        /// The node that counts as their sender.
        node: At<String>,
        /// As NAME or NAME.version.
        operation: At<String>,
        /// How long a file must stay unchanged before it is taken. By default 2s.
        settle: Option<HumanDuration>,
        /// Of files that do not declare their own. By default UTF-8.
        charset: Option<At<String>>,
    }
}
