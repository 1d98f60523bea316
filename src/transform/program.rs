//! A program that the config names, and how it is started.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::XSLTPROC;

/// All that a program gets of psigw's environment, where secrets are kept.
const INHERITED_VARIABLES: [&str; 4] = ["PATH", "TZ", "TMPDIR", "SYSTEMROOT"];
const DEFAULT_PATH: &str = "/usr/local/bin:/usr/bin:/bin";

/// A program with its arguments. Nothing of a message is among them.
#[derive(Clone)]
pub struct Program {
    /// A name to look for on the PATH, or a path from `folder`.
    pub name: String,
    pub arguments: Vec<OsString>,
    /// Absolute. The program runs in it.
    pub folder: PathBuf,
}

impl Program {
    /// Where it is installed. The error says that it is not, and what to do.
    pub fn locate(&self) -> Result<PathBuf, String> {
        let name = &self.name;
        if name.contains(std::path::is_separator) {
            let path = self.folder.join(name);
            if is_executable(&path) {
                return Ok(path);
            }
            return Err(format!(
                "the program {name} does not exist, or may not be run. Its path starts at the \
                 config's folder"
            ));
        }

        let file = format!("{name}{}", std::env::consts::EXE_SUFFIX);
        let folders = std::env::var_os("PATH").unwrap_or(DEFAULT_PATH.into());
        let found = std::env::split_paths(&folders)
            .map(|folder| self.folder.join(folder).join(&file))
            .find(|path| is_executable(path));
        found.ok_or_else(|| match name.as_str() {
            XSLTPROC => format!(
                "stylesheets are run by the program {name}, which is not on the PATH. Install it \
                 with `apt install xsltproc`, `dnf install libxslt`, `apk add libxslt` or \
                 `brew install libxslt`"
            ),
            _ => format!("the program {name} is not on the PATH. Install it, or give its path"),
        })
    }

    /// With no shell, and a clean environment.
    pub(super) fn command(&self) -> Result<Command, String> {
        let inherited = INHERITED_VARIABLES
            .into_iter()
            .filter_map(|name| Some((name, std::env::var_os(name)?)));

        let mut command = Command::new(self.locate()?);
        command
            .args(&self.arguments)
            .current_dir(&self.folder)
            .env_clear()
            .envs(inherited)
            .env("LANG", "C.UTF-8");
        if self.name == XSLTPROC {
            // It would read the system's catalog at every start, to look for a file named "-".
            command.env("XML_CATALOG_FILES", "");
        }
        Ok(command)
    }
}

#[cfg(unix)]
fn is_executable(path: &Path) -> bool {
    use std::os::unix::fs::MetadataExt;

    path.metadata()
        .is_ok_and(|file| file.is_file() && file.mode() & 0o111 != 0)
}

#[cfg(not(unix))]
fn is_executable(path: &Path) -> bool {
    path.is_file()
}
