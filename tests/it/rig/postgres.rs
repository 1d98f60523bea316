//! A PostgreSQL server of a test's own, so that the test may stop it.

use std::io::Write;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};

pub struct Postgres {
    pub url: String,
    programs: PathBuf,
    folder: tempfile::TempDir,
    /// PostgreSQL does not run as root.
    user: u32,
}

impl Postgres {
    /// `None`, with a line that says so, where PostgreSQL is not installed. In CI that is a failure.
    pub fn start() -> Option<Self> {
        let debian = std::fs::read_dir("/usr/lib/postgresql")
            .into_iter()
            .flatten()
            .flatten()
            .map(|version| version.path().join("bin"));
        let path = std::env::var_os("PATH").unwrap_or_default();
        let programs = debian.chain(std::env::split_paths(&path)).find(|folder| {
            ["initdb", "pg_ctl", "psql"]
                .iter()
                .all(|name| folder.join(name).exists())
        });
        let Some(programs) =
            programs.filter(|_| std::env::var_os("PSIGW_TEST_WITHOUT_POSTGRES").is_none())
        else {
            assert!(
                std::env::var_os("CI").is_none(),
                "CI needs PostgreSQL's initdb, pg_ctl and psql"
            );
            // Written past the test runner's capture.
            let test = std::thread::current().name().unwrap_or_default().to_owned();
            let _ = writeln!(
                std::io::stderr(),
                "LEFT OUT, as PostgreSQL is not installed: {test}"
            );
            return None;
        };
        let folder = tempfile::tempdir().unwrap();
        let own = folder.path().metadata().unwrap().uid();
        let user = if own == 0 { 65534 } else { own };
        std::os::unix::fs::chown(folder.path(), Some(user), None).unwrap();
        let port = super::free_port();
        let server = Self {
            url: format!("postgres://psigw@127.0.0.1:{port}/postgres"),
            programs,
            folder,
            user,
        };
        server.run(
            "initdb",
            &[
                "-D",
                "data",
                "-U",
                "psigw",
                "-A",
                "trust",
                "-E",
                "UTF8",
                "--locale=C",
                "--no-sync",
            ],
        );
        server.configure(&format!(
            "port = {port}\nlisten_addresses = '127.0.0.1'\nunix_socket_directories = ''\nshared_buffers = 32MB"
        ));
        server.control("start");
        Some(server)
    }

    /// Takes start, stop or restart. Stopping is a crash, from which the server must recover.
    pub fn control(&self, action: &str) {
        self.run(
            "pg_ctl",
            &["-D", "data", "-l", "log", "-m", "immediate", "-w", action],
        );
    }

    pub fn configure(&self, lines: &str) {
        writeln!(
            std::fs::File::options()
                .append(true)
                .open(self.folder.path().join("data/postgresql.conf"))
                .unwrap(),
            "{lines}"
        )
        .unwrap();
    }

    pub fn add_file(&self, name: &str, text: &str) {
        let path = self.folder.path().join("data").join(name);
        std::fs::write(&path, text).unwrap();
        std::fs::set_permissions(&path, std::fs::Permissions::from_mode(0o600)).unwrap();
        std::os::unix::fs::chown(path, Some(self.user), None).unwrap();
    }

    /// Each row, with `|` between its values.
    pub fn sql(&self, sql: &str) -> Vec<String> {
        self.run(
            "psql",
            &["-XAtq", "-v", "ON_ERROR_STOP=1", "-c", sql, &self.url],
        )
        .lines()
        .map(Into::into)
        .collect()
    }

    fn command(&self, program: &str, arguments: &[&str]) -> Command {
        let mut command = Command::new(self.programs.join(program));
        command
            .args(arguments)
            .current_dir(self.folder.path())
            .uid(self.user)
            .stdin(Stdio::null());
        command
    }

    fn run(&self, program: &str, arguments: &[&str]) -> String {
        let output = self.command(program, arguments).output().unwrap();
        assert!(
            output.status.success(),
            "{program}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8(output.stdout).unwrap()
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        let _ = self
            .command("pg_ctl", &["-D", "data", "-m", "immediate", "stop"])
            .output();
    }
}
