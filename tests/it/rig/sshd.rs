//! OpenSSH's server on loopback, with one invented user.
//!
//! The rig listens, and starts an sshd for each connection, so that it can count and end them all.
//! nss_wrapper gives sshd the user without touching the system's accounts.

use std::fs;
use std::net::{Shutdown, TcpListener, TcpStream};
use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::run;

const SSHD: &str = "/usr/sbin/sshd";
/// Of [`Sshd::PASSWORD`], from `openssl passwd -6`.
const PASSWORD_HASH: &str = "$6$psigw$N8drxTeBE9ZBaNPGOEqvuW4SObyo7IwwjjG9f/DZkOdpQYQ/lZ92G7Qc5wUpVRmXJR80HXXcA.GiFFdJXOk9V/";

/// A server whose user `hub` has a password, and the key [`Sshd::client_key`].
pub struct Sshd {
    pub port: u16,
    folder: tempfile::TempDir,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    is_stopped: bool,
    sessions: Vec<(Child, TcpStream)>,
}

impl Sshd {
    pub const PASSWORD: &str = "s3cret-for-sftp";

    /// `None`, with a line that says so, where it is not installed.
    pub fn start() -> Option<Self> {
        if !Path::new(SSHD).exists() || !has_nss_wrapper() {
            super::report_left_out("sshd with nss_wrapper");
            return None;
        }

        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self {
            port: listener.local_addr().unwrap().port(),
            folder: tempfile::tempdir().unwrap(),
            state: Arc::default(),
        };
        server.write_files();

        let folder = server.folder.path().to_owned();
        let state = Arc::downgrade(&server.state);
        std::thread::spawn(move || serve(&listener, &folder, &state));
        Some(server)
    }

    pub fn home(&self) -> PathBuf {
        self.folder.path().join("home")
    }

    pub fn client_key(&self) -> Vec<u8> {
        fs::read(self.folder.path().join("client")).unwrap()
    }

    /// Of its "ed25519" or its "ecdsa" key, as ssh-keygen gives it.
    pub fn fingerprint(&self, key: &str) -> String {
        let line = self.keygen(&["-l", "-f", key]);
        line.split(' ').nth(1).unwrap().into()
    }

    pub fn connections(&self) -> usize {
        self.state.lock().sessions.len()
    }

    /// Kills every session, and hangs up on new ones.
    pub fn stop(&self) {
        let mut state = self.state.lock();
        state.is_stopped = true;
        for (mut process, socket) in state.sessions.drain(..) {
            let _ = socket.shutdown(Shutdown::Both);
            let _ = process.kill();
            let _ = process.wait();
        }
    }

    pub fn start_again(&self) {
        self.state.lock().is_stopped = false;
    }

    fn keygen(&self, arguments: &[&str]) -> String {
        let mut command = Command::new("ssh-keygen");
        run(command.current_dir(&self.folder).args(arguments), b"").ok()
    }

    fn write_files(&self) {
        for (file, kind) in [
            ("ed25519", "ed25519"),
            ("ecdsa", "ecdsa"),
            ("client", "ed25519"),
        ] {
            self.keygen(&["-q", "-N", "", "-t", kind, "-f", file]);
        }
        fs::create_dir(self.home()).unwrap();
        // As root, sshd insists on this folder.
        let _ = fs::create_dir_all("/run/sshd");

        let folder = self.folder.path();
        let owner = folder.metadata().unwrap();
        let (user, group) = (owner.uid(), owner.gid());
        let path = folder.display();
        let accounts = format!(
            "hub:{PASSWORD_HASH}:{user}:{group}::{path}/home:/bin/sh\n\
             sshd:*:65534:65534::/run/sshd:/bin/false\n"
        );
        let config = format!(
            "HostKey {path}/ed25519
             HostKey {path}/ecdsa
             AuthorizedKeysFile {path}/client.pub
             StrictModes no
             PermitRootLogin yes
             PasswordAuthentication yes
             UsePAM no
             Subsystem sftp internal-sftp\n"
        );
        fs::write(folder.join("passwd"), accounts).unwrap();
        fs::write(folder.join("group"), format!("hub:*:{group}:\n")).unwrap();
        fs::write(folder.join("config"), config).unwrap();
    }
}

impl Drop for Sshd {
    fn drop(&mut self) {
        self.stop();
    }
}

fn serve(listener: &TcpListener, folder: &Path, state: &Weak<Mutex<State>>) {
    for socket in listener.incoming().flatten() {
        let Some(state) = state.upgrade() else { return };
        let mut state = state.lock();
        if state.is_stopped {
            continue;
        }

        let end = || Stdio::from(OwnedFd::from(socket.try_clone().unwrap()));
        let process = Command::new(SSHD)
            .args(["-i", "-E", "log", "-f"])
            .arg(folder.join("config"))
            .current_dir(folder)
            .env("LD_PRELOAD", "libnss_wrapper.so")
            .env("NSS_WRAPPER_PASSWD", folder.join("passwd"))
            .env("NSS_WRAPPER_GROUP", folder.join("group"))
            .stdin(end())
            .stdout(end())
            .spawn();
        state.sessions.push((process.unwrap(), socket));
    }
}

/// The loader complains of a library that it cannot preload.
fn has_nss_wrapper() -> bool {
    let mut command = Command::new("true");
    run(command.env("LD_PRELOAD", "libnss_wrapper.so"), b"")
        .err
        .is_empty()
}
