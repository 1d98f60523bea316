//! A node that is a folder: each segment becomes a file, which appears whole or not at all.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use futures_util::future::BoxFuture;

use super::{Attempt, DeliveryError, OutboundMessage, Target};
use crate::body::Payload;
use crate::model::{Chunk, Reason, Refusal};

pub(super) struct FolderTarget<'a> {
    pub node: &'a str,
    pub path: &'a Path,
    pub wire_name: String,
}

impl Target for FolderTarget<'_> {
    fn send<'a>(&'a self, message: &'a OutboundMessage) -> BoxFuture<'a, Attempt> {
        // Both parts are psigw's own or the config's, never a sender's. A repeat overwrites its
        // earlier file.
        let is_unsafe = |c: char| !c.is_alphanumeric() && !".-".contains(c);
        let stem = format!("{}.{}", self.wire_name, message.id).replace(is_unsafe, "_");
        let folder = self.path.to_owned();
        let segments: Vec<_> = message
            .chunks()
            .map(|(body, chunk)| (body.clone(), chunk))
            .collect();

        Box::pin(async move {
            let written = tokio::task::spawn_blocking(move || write_all(&folder, &stem, &segments));
            match written.await.unwrap_or_else(|panic| Err(panic.into())) {
                Ok(()) => Attempt::done(),
                Err(error) => Err(self.unreachable(&error)).into(),
            }
        })
    }

    fn ping(&self) -> BoxFuture<'_, Result<String, Refusal>> {
        Box::pin(async {
            let path = self.path.display();
            if self.path.is_dir() {
                return Ok(format!("The folder {path} exists."));
            }

            let explanation = format!("The folder {path} does not exist yet.");
            Err(Refusal::new(Reason::TargetUnreachable, explanation))
        })
    }
}

impl FolderTarget<'_> {
    fn unreachable(&self, error: &io::Error) -> DeliveryError {
        let explanation = format!("The node {} cannot be reached.", self.node);
        let hint = format!(
            "Its folder {} cannot be written: {error}.",
            self.path.display()
        );
        DeliveryError::Unreachable(
            Refusal::new(Reason::TargetUnreachable, explanation).with_hint(hint),
        )
    }
}

fn write_all(folder: &Path, stem: &str, segments: &[(Payload, Option<Chunk>)]) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    for (body, chunk) in segments {
        let name = match chunk {
            Some(chunk) => format!("{stem}.{:05}.{}", chunk.number, extension(body)),
            None => format!("{stem}.{}", extension(body)),
        };
        let bytes = body
            .bytes()
            .ok_or_else(|| io::Error::other("the stored body is damaged"))?;

        let unfinished = folder.join(format!(".{name}.part"));
        let mut file = create_private(&unfinished)?;
        file.write_all(&bytes)?;
        file.sync_all()?;
        fs::rename(unfinished, folder.join(name))?;
    }

    // The renames last only once the folder itself is on disk.
    if cfg!(unix) {
        File::open(folder)?.sync_all()?;
    }
    Ok(())
}

fn extension(body: &Payload) -> &'static str {
    let media_type = body.media_type();
    let mut known = ["xml", "json", "csv"].into_iter();
    known
        .find(|extension| media_type.contains(extension))
        .unwrap_or("txt")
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
