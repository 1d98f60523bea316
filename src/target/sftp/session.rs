//! Connecting to an SFTP server: its pinned key first, and only then psigw's own credentials.

use std::sync::Arc;
use std::time::Duration;

use russh::client::{self, Handle, KeyboardInteractiveAuthResponse};
use russh::keys::{Algorithm, HashAlg, PrivateKeyWithHashAlg, PublicKey, PublicKeyOrCertificate};
use russh::{Preferred, keys};
use russh_sftp::client::SftpSession;

use crate::catalog::SftpServer;
use crate::model::Secret;

const KEEPALIVE_INTERVAL: Duration = Duration::from_secs(15);
/// A server that asks questions may follow the one for the password with an empty one.
const MAX_QUESTIONS: usize = 3;

/// A signed-in connection. Several transfers can use it at once.
pub(in crate::target) struct Session {
    pub sftp: SftpSession,
    ssh: Handle<HostCheck>,
}

struct HostCheck {
    pinned: Option<String>,
}

#[derive(Debug)]
enum HandshakeError {
    NotPinned(Box<PublicKey>),
    Ssh(russh::Error),
}

impl Session {
    /// Fails with a sentence that says what to change.
    pub async fn open(server: &SftpServer, timeout: Duration) -> Result<Self, String> {
        let mut ssh = handshake(server).await?;

        let address = &server.address;
        let is_signed_in = sign_in(&mut ssh, server).await;
        if !is_signed_in.map_err(|error| format!("Signing in to {address} failed: {error}."))? {
            return Err(format!(
                "{address} does not let {} sign in. Check the user, and the key or password in ssh.",
                server.user
            ));
        }

        let no_sftp = |cause: String| format!("{address} starts no SFTP session: {cause}.");
        let channel = ssh.channel_open_session().await;
        let channel = channel.map_err(|error| no_sftp(error.to_string()))?;
        let requested = channel.request_subsystem(true, "sftp").await;
        requested.map_err(|error| no_sftp(error.to_string()))?;
        let sftp = SftpSession::new(channel.into_stream()).await;
        let sftp = sftp.map_err(|error| no_sftp(error.to_string()))?;

        // The limit on the whole delivery comes first.
        sftp.set_timeout(timeout.as_secs() + 2);
        Ok(Self { sftp, ssh })
    }

    pub fn is_open(&self) -> bool {
        !self.ssh.is_closed()
    }
}

/// A server has a key of each type and shows only one, so each type is asked for in turn.
async fn handshake(server: &SftpServer) -> Result<Handle<HostCheck>, String> {
    let mut types = Preferred::DEFAULT.key.to_vec();
    let mut seen = Vec::new();
    while !types.is_empty() {
        match connect(server, types.clone()).await {
            Ok(ssh) => return Ok(ssh),
            Err(HandshakeError::NotPinned(key)) => {
                let shown = key.algorithm();
                let is_rsa = |kind: &Algorithm| matches!(kind, Algorithm::Rsa { .. });
                types.retain(|kind| *kind != shown && !(is_rsa(kind) && is_rsa(&shown)));

                let description = format!("{} ({shown})", fingerprint(&key));
                if seen.contains(&description) {
                    break;
                }
                seen.push(description);
            }
            // It has no key of the types that are left.
            Err(HandshakeError::Ssh(_)) if !seen.is_empty() => break,
            Err(HandshakeError::Ssh(error)) => {
                let address = &server.address;
                return Err(format!(
                    "Check that it runs, and its url ({address}: {error})."
                ));
            }
        }
    }

    let problem = match server.host_key {
        Some(_) => "is not the one that ssh.host_key pins",
        None => "is not pinned",
    };
    Err(format!(
        "The key of {} {problem}, so nothing was sent. It has {}. If its owner confirms that, put \
         the fingerprint in ssh.host_key.",
        server.address,
        seen.join(" and ")
    ))
}

async fn connect(
    server: &SftpServer,
    key_types: Vec<Algorithm>,
) -> Result<Handle<HostCheck>, HandshakeError> {
    let mut config = client::Config::default();
    config.preferred.key = key_types.into();
    config.keepalive_interval = Some(KEEPALIVE_INTERVAL);
    config.nodelay = true;

    let check = HostCheck {
        pinned: server.host_key.clone(),
    };
    client::connect(Arc::new(config), &server.address, check).await
}

/// Some servers want both a key and a password.
async fn sign_in(ssh: &mut Handle<HostCheck>, server: &SftpServer) -> Result<bool, russh::Error> {
    let user = &server.user;
    if let Some(text) = &server.key {
        let passphrase = server.passphrase.as_ref().map(Secret::reveal);
        let key = keys::decode_secret_key(text.reveal(), passphrase)?;
        let hash = ssh.best_supported_rsa_hash().await?.flatten();
        let key = PrivateKeyWithHashAlg::new(key.into(), hash);
        if ssh.authenticate_publickey(user, key).await?.success() {
            return Ok(true);
        }
    }

    let Some(password) = server.password.as_ref().map(Secret::reveal) else {
        return Ok(false);
    };
    match ssh.authenticate_password(user, password).await? {
        client::AuthResult::Success => Ok(true),
        client::AuthResult::Failure {
            remaining_methods, ..
        } if remaining_methods.contains(&russh::MethodKind::Password) => Ok(false),
        client::AuthResult::Failure { .. } => answer_questions(ssh, user, password).await,
    }
}

/// For a server that takes a password only as the answer to a prompt.
async fn answer_questions(
    ssh: &mut Handle<HostCheck>,
    user: &str,
    password: &str,
) -> Result<bool, russh::Error> {
    let mut response = ssh
        .authenticate_keyboard_interactive_start(user, None)
        .await?;
    for _ in 0..MAX_QUESTIONS {
        let KeyboardInteractiveAuthResponse::InfoRequest { prompts, .. } = &response else {
            break;
        };
        let answers = vec![password.to_owned(); prompts.len()];
        response = ssh
            .authenticate_keyboard_interactive_respond(answers)
            .await?;
    }
    Ok(matches!(response, KeyboardInteractiveAuthResponse::Success))
}

fn fingerprint(key: &PublicKey) -> String {
    key.fingerprint(HashAlg::Sha256).to_string()
}

impl client::Handler for HostCheck {
    type Error = HandshakeError;

    async fn check_server_key(
        &mut self,
        shown: &PublicKeyOrCertificate,
    ) -> Result<bool, HandshakeError> {
        match shown {
            PublicKeyOrCertificate::PublicKey { key, .. } => {
                if self.pinned == Some(fingerprint(key)) {
                    return Ok(true);
                }
                Err(HandshakeError::NotPinned(key.clone().into()))
            }
            // psigw does not ask for one.
            PublicKeyOrCertificate::Certificate(_) => Ok(false),
        }
    }
}

impl From<russh::Error> for HandshakeError {
    fn from(error: russh::Error) -> Self {
        Self::Ssh(error)
    }
}
