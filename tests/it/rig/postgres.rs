//! A PostgreSQL server of a test's own, so that the test may stop it.

use std::fs::{self, File, Permissions};
use std::io::Write;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};

/// PostgreSQL does not run as root, so root's tests run it as this user.
const NOBODY: u32 = 65534;

/// A running server on loopback, whose superuser `psigw` needs no password.
pub struct Postgres {
    pub url: String,
    pub port: u16,
    programs: PathBuf,
    folder: tempfile::TempDir,
    user: u32,
}

impl Postgres {
    /// `None`, with a line that says so, where PostgreSQL is not installed. In CI it fails.
    pub fn start() -> Option<Self> {
        let Some(programs) = find_programs() else {
            super::report_left_out("PostgreSQL");
            return None;
        };

        let folder = tempfile::tempdir().unwrap();
        let user = match folder.path().metadata().unwrap().uid() {
            0 => NOBODY,
            own => own,
        };
        chown(folder.path(), Some(user), None).unwrap();

        let port = super::free_port();
        let server = Self {
            url: format!("postgres://psigw@127.0.0.1:{port}/postgres"),
            port,
            programs,
            folder,
            user,
        };
        let arguments = "-D data -U psigw -A trust -E UTF8 --locale=C --no-sync";
        server.run("initdb", arguments.split(' '));
        server.configure(&format!(
            "port = {port}
             listen_addresses = '127.0.0.1'
             unix_socket_directories = ''
             shared_buffers = 32MB"
        ));
        server.control("start");
        Some(server)
    }

    /// Takes start, stop, restart or reload. Stopping is a crash, from which the server must
    /// recover.
    pub fn control(&self, action: &str) {
        let arguments = format!("-D data -l log -m immediate -w {action}");
        self.run("pg_ctl", arguments.split(' '));
    }

    /// Adds lines to postgresql.conf.
    pub fn configure(&self, lines: &str) {
        let path = self.folder.path().join("data/postgresql.conf");
        let mut file = File::options().append(true).open(path).unwrap();
        writeln!(file, "{lines}").unwrap();
    }

    /// Puts a file in the data folder.
    pub fn add_file(&self, name: &str, text: &str) {
        let path = self.folder.path().join("data").join(name);
        fs::write(&path, text).unwrap();
        fs::set_permissions(&path, Permissions::from_mode(0o600)).unwrap();
        chown(path, Some(self.user), None).unwrap();
    }

    /// Each row, with `|` between its values.
    pub fn sql(&self, sql: &str) -> Vec<String> {
        let arguments = ["-XAtq", "-v", "ON_ERROR_STOP=1", "-c", sql, &self.url];
        let output = self.run("psql", arguments);
        output.lines().map(Into::into).collect()
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.folder.path().join("log")).unwrap()
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(self.programs.join(program));
        command
            .current_dir(self.folder.path())
            .uid(self.user)
            .stdin(Stdio::null());
        command
    }

    fn run<'a>(&self, program: &str, arguments: impl IntoIterator<Item = &'a str>) -> String {
        let output = self.command(program).args(arguments).output().unwrap();
        let errors = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "{program}: {errors}");
        String::from_utf8(output.stdout).unwrap()
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        // The test may have stopped it already.
        let arguments = ["-D", "data", "-m", "immediate", "stop"];
        let _ = self.command("pg_ctl").args(arguments).output();
    }
}

/// The folder of the server's programs, which Debian keeps off the PATH.
fn find_programs() -> Option<PathBuf> {
    if std::env::var_os("PSIGW_TEST_WITHOUT_POSTGRES").is_some() {
        return None;
    }

    let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten();
    let debian = versions.flatten().map(|version| version.path().join("bin"));
    let path = std::env::var_os("PATH").unwrap_or_default();
    debian.chain(std::env::split_paths(&path)).find(|folder| {
        let programs = ["initdb", "pg_ctl", "psql"];
        programs.iter().all(|name| folder.join(name).exists())
    })
}
