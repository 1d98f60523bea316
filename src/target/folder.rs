//! A node that is a folder: each segment becomes a file, which appears whole or not at all. A repeat
//! has the same names, and so overwrites its earlier files.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use futures_util::future::BoxFuture;

use super::files::{NewFile, draft_name, files_of};
use super::{Attempt, DeliveryError, OutboundMessage, Target};
use crate::model::{Reason, Refusal};

pub(super) struct FolderTarget<'a> {
    pub node: &'a str,
    pub path: &'a Path,
    pub wire_name: String,
}

impl Target for FolderTarget<'_> {
    fn send<'a>(&'a self, message: &'a OutboundMessage) -> BoxFuture<'a, Attempt> {
        let folder = self.path.to_owned();
        let files = files_of(message, &self.wire_name);
        let draft_name = draft_name(self.node, message);

        Box::pin(async move {
            let write = move || write_all(&folder, &draft_name, &files);
            let written = tokio::task::spawn_blocking(write).await;
            match written.unwrap_or_else(|panic| Err(panic.into())) {
                Ok(()) => Attempt::done(),
                Err(error) => Err(self.classify(&error, message)).into(),
            }
        })
    }

    fn ping(&self) -> BoxFuture<'_, Result<String, Refusal>> {
        Box::pin(async {
            let path = self.path.display();
            let explanation = match self.path.metadata() {
                Ok(found) if found.is_dir() => return Ok(format!("The folder {path} exists.")),
                Ok(_) => format!("{path} is a file. Move it away, or name another folder."),
                Err(error) if error.kind() == io::ErrorKind::NotFound => {
                    format!("The folder {path} does not exist yet.")
                }
                Err(error) => format!("The folder {path} cannot be used: {error}."),
            };
            Err(Refusal::new(Reason::TargetUnreachable, explanation))
        })
    }
}

impl FolderTarget<'_> {
    /// A name that one message chose must not hold up all the others as an outage would.
    fn classify(&self, error: &io::Error, message: &OutboundMessage) -> DeliveryError {
        use io::ErrorKind::{AlreadyExists, InvalidFilename, IsADirectory, NotADirectory};

        let folder = self.path.display();
        let is_about_the_name = matches!(
            error.kind(),
            AlreadyExists | InvalidFilename | IsADirectory | NotADirectory
        );
        if is_about_the_name && !message.overrides.is_empty() && self.path.is_dir() {
            let explanation =
                format!("The routing's request.file_name cannot be written in {folder}: {error}.");
            return DeliveryError::Permanent(Refusal::new(Reason::HandlerError, explanation));
        }

        let cause = format!("Its folder {folder} cannot be written: {error}.");
        DeliveryError::unreachable(format_args!("The node {}", self.node), cause)
    }
}

fn write_all(folder: &Path, draft_name: &str, files: &[NewFile]) -> io::Result<()> {
    fs::create_dir_all(folder)?;

    let draft = folder.join(draft_name);
    let mut changed_folders = BTreeSet::new();
    for file in files {
        let bytes = file
            .body
            .bytes()
            .ok_or_else(|| io::Error::other("the stored body is damaged"))?;
        let path = folder.join(&file.name);
        if file.name.contains('/') {
            fs::create_dir_all(path.parent().unwrap_or(folder))?;
        }

        let mut handle = create_private(&draft)?;
        handle.write_all(&bytes)?;
        handle.sync_all()?;
        fs::rename(&draft, path).inspect_err(|_| drop(fs::remove_file(&draft)))?;
        changed_folders.extend(Path::new(&file.name).ancestors().skip(1));
    }

    // The renames last only once the folders themselves are on disk.
    if cfg!(unix) {
        for changed in changed_folders {
            File::open(folder.join(changed))?.sync_all()?;
        }
    }
    Ok(())
}

/// Messages hold personal data, so a file is its owner's alone, as the store is. A folder that is
/// set up to be shared, with the setgid bit, gives its group access too.
fn create_private(path: &Path) -> io::Result<File> {
    let mut options = File::options();
    options.write(true).create(true).truncate(true);

    #[cfg(unix)]
    {
        use std::os::unix::fs::{MetadataExt, OpenOptionsExt};

        const SETGID: u32 = 0o2000;
        let folder = fs::metadata(path.parent().unwrap_or(path))?;
        options.mode(if folder.mode() & SETGID == 0 {
            0o600
        } else {
            0o660
        });
    }
    options.open(path)
}
