//! Putting files in place so that a retry neither doubles one nor overwrites another message's.

use std::io;

use russh_sftp::client::SftpSession;
use russh_sftp::client::error::Error;
use russh_sftp::protocol::StatusCode;
use tokio::io::AsyncWriteExt;

use crate::target::files::NewFile;

/// One message's files on their way.
pub(super) struct Upload<'a> {
    pub sftp: &'a SftpSession,
    pub folder: &'a str,
    pub draft_name: String,
    /// The names have the message's id in them, so a file that has one is an earlier try's.
    pub has_own_names: bool,
}

pub(super) enum UploadError {
    /// The connection is of no more use.
    Lost(String),
    /// The server would refuse any message alike.
    Refused(String),
    /// The name, and the server's reason.
    NotRenamed(String, String),
    NameTaken(String),
    Damaged,
}

impl Upload<'_> {
    pub async fn all(&self, files: &[NewFile]) -> Result<(), UploadError> {
        let draft = self.path_of(&self.draft_name);
        for file in files {
            let bytes = file.body.bytes().ok_or(UploadError::Damaged)?;
            if !self.make_way(&file.name, &bytes).await? {
                continue;
            }

            let written = self.write_and_rename(&draft, &file.name, &bytes).await;
            if written.is_err() {
                let _ = self.sftp.remove_file(&draft).await;
            }
            written?;
        }
        Ok(())
    }

    /// Returns false if an earlier try has already delivered the file.
    async fn make_way(&self, name: &str, bytes: &[u8]) -> Result<bool, UploadError> {
        let path = self.path_of(name);
        // A drop box may not let its files be looked at. Renaming then tells.
        let Some(existing) = allowed(self.sftp.metadata(&path).await)? else {
            return Ok(true);
        };

        if existing.len() == bytes.len() as u64 {
            match allowed(self.sftp.read(&path).await)? {
                Some(content) if content == bytes => return Ok(false),
                None if self.has_own_names => return Ok(false),
                _ => {}
            }
        }
        if !self.has_own_names {
            return Err(UploadError::NameTaken(name.into()));
        }

        // The message has been edited, or its transform gives something else this time.
        self.sftp.remove_file(path).await?;
        Ok(true)
    }

    async fn write_and_rename(
        &self,
        draft: &str,
        name: &str,
        bytes: &[u8],
    ) -> Result<(), UploadError> {
        let mut handle = match self.sftp.create(draft).await {
            Err(Error::Status(status)) if status.status_code == StatusCode::NoSuchFile => {
                self.create_parents(draft).await?;
                self.sftp.create(draft).await?
            }
            created => created?,
        };
        handle.write_all(bytes).await?;
        // It also syncs, on a server that can.
        handle.flush().await?;
        handle.close().await?;

        let path = self.path_of(name);
        if name.contains('/') {
            self.create_parents(&path).await?;
        }
        // Unlike a file system's, SFTP's rename fails if the new name is taken.
        match self
            .sftp
            .rename(draft, path)
            .await
            .map_err(UploadError::from)
        {
            Err(UploadError::Refused(cause)) => Err(UploadError::NotRenamed(name.into(), cause)),
            renamed => renamed,
        }
    }

    /// Most exist already, and one that cannot be made shows in the next step.
    async fn create_parents(&self, path: &str) -> Result<(), UploadError> {
        for (end, _) in path.match_indices('/').filter(|(end, _)| *end > 0) {
            allowed(self.sftp.create_dir(&path[..end]).await)?;
        }
        Ok(())
    }

    fn path_of(&self, name: &str) -> String {
        format!("{}/{name}", self.folder.trim_end_matches('/'))
    }
}

/// `None` if the server said no.
fn allowed<T>(result: Result<T, Error>) -> Result<Option<T>, UploadError> {
    match result.map_err(UploadError::from) {
        Err(UploadError::Refused(_)) => Ok(None),
        other => other.map(Some),
    }
}

impl From<Error> for UploadError {
    fn from(error: Error) -> Self {
        match error {
            Error::Status(status) => Self::Refused(status.status_code.to_string()),
            other => Self::Lost(other.to_string()),
        }
    }
}

impl From<io::Error> for UploadError {
    fn from(error: io::Error) -> Self {
        Self::Lost(error.to_string())
    }
}
