//! A node that is an SFTP server. Each segment becomes a file, which appears whole or not at all.

mod session;
mod upload;

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
pub(super) use session::Session;
use upload::{Upload, UploadError};

use super::connections::Connection;
use super::files::{draft_name, files_of};
use super::pace::Pace;
use super::{Attempt, DeliveryError, OutboundMessage, Target};
use crate::catalog::SftpServer;
use crate::model::{Reason, Refusal};

pub(super) struct SftpTarget<'a> {
    pub node: &'a str,
    pub server: &'a SftpServer,
    pub wire_name: String,
    pub session: Arc<Connection<Session>>,
    pub timeout: Duration,
}

impl Target for SftpTarget<'_> {
    fn send<'a>(&'a self, message: &'a OutboundMessage) -> BoxFuture<'a, Attempt> {
        Box::pin(async { Attempt::without_answer(self.deliver(message).await) })
    }

    fn ping(&self) -> BoxFuture<'_, Result<String, Refusal>> {
        Box::pin(async {
            self.look_at_folder()
                .await
                .map_err(DeliveryError::into_refusal)
        })
    }
}

impl SftpTarget<'_> {
    async fn deliver(&self, message: &OutboundMessage) -> Result<(), DeliveryError> {
        if let Some(interval) = self.server.interval {
            Pace::of(self.node, self.server).wait_turn(interval).await;
        }

        let session = self.connect().await?;
        let mut overrides = message.overrides.iter();
        let upload = Upload {
            sftp: &session.sftp,
            folder: &self.server.folder,
            draft_name: draft_name(self.node, message),
            has_own_names: overrides.all(|overrides| overrides.file_name.is_none()),
        };
        let files = files_of(message, &self.wire_name);

        let uploading = upload.all(&files);
        match self
            .session
            .within(self.timeout, &session, uploading)
            .await?
        {
            Ok(()) => Ok(()),
            Err(error) => Err(self.classify(error, &session).await),
        }
    }

    async fn look_at_folder(&self) -> Result<String, DeliveryError> {
        let session = self.connect().await?;
        let looking = session.sftp.try_exists(&self.server.folder);

        let url = self.server;
        match self.session.within(self.timeout, &session, looking).await? {
            Ok(true) => Ok(format!("psigw signed in, and the folder {url} exists.")),
            Ok(false) => {
                let cause = format!("psigw signed in, but the folder {url} does not exist yet.");
                Err(self.session.unreachable(cause))
            }
            Err(error) => Err(self.classify(error.into(), &session).await),
        }
    }

    async fn connect(&self) -> Result<Arc<Session>, DeliveryError> {
        let open = Session::open(self.server, self.timeout);
        self.session.get(Session::is_open, open, self.timeout).await
    }

    /// A retry never doubles a file, so what is not about one message counts as an outage.
    async fn classify(&self, error: UploadError, session: &Arc<Session>) -> DeliveryError {
        let url = self.server;
        let permanent =
            |explanation| DeliveryError::Permanent(Refusal::new(Reason::TargetError, explanation));

        match error {
            UploadError::Lost(cause) => {
                self.session.discard(session).await;
                let cause = format!("The transfer to {} failed: {cause}.", url.address);
                self.session.unreachable(cause)
            }
            UploadError::Refused(cause) => {
                let cause = format!("Its folder {url} cannot be written: {cause}.");
                self.session.unreachable(cause)
            }
            UploadError::NotRenamed(name, cause) => permanent(format!(
                "The file could not be renamed to {name} in {url}: {cause}. The name may be one that \
                 the server does not allow, or an earlier try may have delivered the file."
            )),
            UploadError::NameTaken(name) => permanent(format!(
                "{url} already has another file named {name}, which psigw does not overwrite. \
                 Resubmit once that has been collected, or make request.file_name unique."
            )),
            UploadError::Damaged => DeliveryError::damaged_body(),
        }
    }
}
