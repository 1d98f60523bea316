//! `psigw publish`.

mod subscriber;

use std::path::PathBuf;

use bytesize::ByteSize;
use clap::{ArgGroup, Args};
use subscriber::Subscriber;

use super::admin_client::{AdminClient, actor, in_space, path_segment};
use super::output::{CommandResult, Failure, plain_lines, write_line};
use crate::admin::api;
use crate::application::{Sync, message_name};
use crate::cli::input::{load_config, read_text_if_given};
use crate::cli::output::count_of;
use crate::config::sheet::{MissingField, read_rows};
use crate::connector::whole_url;
use crate::model::{HumanDuration, MemoryBudget, TransactionId, printable};
use crate::records::{RecordsError, Workspace};

/// Publish messages to their subscribers, as PeopleSoft would
#[derive(Args)]
#[command(after_help = "Examples:\n  \
    psigw publish --operation PERSON_SYNC.v1 --rows 3\n  \
    psigw publish --operation PERSON_SYNC.v1 --to BADGES --body person.xml --wait\n  \
    psigw publish --operation PERSON_SYNC.v1 --record PERSON --changes new.csv --space t1\n  \
    psigw publish localhost:9000/hook --operation PERSON_FULLSYNC.v1 --record PERSON --full --data hr")]
#[command(group = ArgGroup::new("sync").requires("record"))]
#[command(group = ArgGroup::new("files").requires_all(["url", "record"]).conflicts_with("space"))]
pub(super) struct Publish {
    /// A subscriber that this command posts to itself
    /// [default: a running gateway publishes along its outbound transactions]
    #[arg(value_parser = whole_url)]
    url: Option<String>,
    /// NAME or NAME.version
    #[arg(long, value_name = "NAME")]
    operation: String,
    /// Only to this node. With a URL, the name in the To header
    #[arg(long, value_name = "NODE")]
    to: Option<String>,
    /// The body's file, or - for standard input
    /// [default: generated from the operation's rowset or schema]
    #[arg(long, value_name = "FILE", conflicts_with_all = ["rows", "record"])]
    body: Option<PathBuf>,
    /// How many Transactions to generate
    #[arg(long, value_name = "N", conflicts_with_all = ["record", "url"])]
    rows: Option<usize>,
    /// Publish rows of this record, with their collections
    #[arg(long, value_name = "NAME", requires = "sync")]
    record: Option<String>,
    /// All of its rows: a header, chunks and a trailer
    #[arg(long, group = "sync")]
    full: bool,
    /// A chunk takes no further row once it is this large [default: 10MB]
    #[arg(
        long,
        value_name = "SIZE",
        requires = "record",
        conflicts_with = "changes"
    )]
    chunk: Option<ByteSize>,
    /// Leave out a full sync's header
    #[arg(long, requires = "record", conflicts_with = "changes")]
    no_header: bool,
    /// Leave out a full sync's trailer
    #[arg(long, requires = "record", conflicts_with = "changes")]
    no_trailer: bool,
    /// A message for each row in which this CSV file differs. It then is the record's rows
    #[arg(long, value_name = "FILE", group = "sync")]
    changes: Option<PathBuf>,
    /// The space whose rows and lanes are used
    #[arg(long, value_name = "NAME")]
    space: Option<String>,
    /// Wait this long for the delivery, and exit 1 if it fails [default: 30s]
    #[arg(long, value_name = "DURATION", num_args = 0..=1, default_missing_value = "30s")]
    wait: Option<HumanDuration>,
    /// With a URL: read the record from this config, and need no running gateway
    #[arg(long, value_name = "FILE", group = "files")]
    config: Option<PathBuf>,
    /// With a URL: read the record from this folder of CSV files, and need no running gateway
    #[arg(long, value_name = "FOLDER", group = "files")]
    data: Option<PathBuf>,
    #[command(flatten)]
    admin: AdminClient,
}

impl Publish {
    pub fn run(self) -> CommandResult {
        match (&self.url, &self.record) {
            (None, None) => super::on_one_thread(self.one_message()),
            (None, Some(record)) => super::on_one_thread(self.sync(record)),
            (Some(url), None) => self.post_body(url),
            (Some(url), Some(record)) if self.config.is_some() || self.data.is_some() => {
                self.post_from_files(url, record)
            }
            (Some(url), Some(record)) => self.post_from_gateway(url, record),
        }
    }

    async fn one_message(&self) -> CommandResult {
        let request = api::PublishRequest {
            operation: self.operation.clone(),
            to: self.to.clone(),
            body: read_text_if_given(self.body.as_deref())?,
            rows: self.rows,
            by: actor(None),
        };
        let path = in_space(self.space.as_deref(), "/api/publish");
        let published: api::Published = self.admin.post(&path, &request).await?;

        self.admin.print(&published, |it| match &it.reply {
            Some(reply) => plain_lines(reply) + "\n",
            None => format!(
                "published {} to {}\n",
                it.transaction_id,
                names(&it.targets)
            ),
        })?;
        let stored = published
            .reply
            .is_none()
            .then_some(published.transaction_id);
        self.wait_if_asked(Vec::from_iter(stored)).await
    }

    async fn sync(&self, record: &str) -> CommandResult {
        let synced = self
            .ask_for_sync(record, read_text_if_given(self.changes.as_deref())?)
            .await?;
        self.admin.print(&synced, |it| match it.messages {
            0 => "nothing to publish\n".into(),
            count => format!(
                "published {} to {}\n",
                count_of(count, "message"),
                names(&it.targets)
            ),
        })?;
        self.wait_if_asked(synced.transaction_ids).await
    }

    async fn ask_for_sync(
        &self,
        record: &str,
        changes: Option<String>,
    ) -> Result<api::Synced, Failure> {
        let request = api::SyncRequest {
            operation: self.operation.clone(),
            to: self.to.clone(),
            full: self.full.then(|| self.full_sync()),
            changes,
            return_bodies: self.url.is_some(),
            by: actor(None),
        };
        let path = self.record_path(record) + "/publish";
        let synced = self.admin.post(&path, &request).await;
        synced.map_err(|failure| self.naming_the_file(failure))
    }

    fn record_path(&self, record: &str) -> String {
        let path = format!("/api/records/{}", path_segment(record));
        in_space(self.space.as_deref(), &path)
    }

    /// The mistakes in a file of changes name only their rows.
    fn naming_the_file(&self, failure: Failure) -> Failure {
        let (Failure::Usage(message) | Failure::Other(message)) = &failure;
        match &self.changes {
            Some(path) if message.starts_with("row ") => {
                let lines = message
                    .lines()
                    .map(|it| format!("{}, {it}\n", path.display()));
                Failure::Other(lines.collect())
            }
            _ => failure,
        }
    }

    async fn wait_if_asked(&self, transaction_ids: Vec<TransactionId>) -> CommandResult {
        let Some(within) = self.wait.filter(|_| !transaction_ids.is_empty()) else {
            return Ok(true);
        };

        let request = api::WaitRequest {
            transaction_ids,
            within,
        };
        let waited: api::Waited = self.admin.post("/api/wait", &request).await?;
        match waited.explanation {
            Some(explanation) => Err(explanation.into()),
            None if self.admin.json => Ok(true),
            None => write_line("delivered"),
        }
    }

    fn post_body(&self, url: &str) -> CommandResult {
        let Some(body) = read_text_if_given(self.body.as_deref())? else {
            return Err(Failure::Usage("with a URL, give --record or --body".into()));
        };

        let mut subscriber = Subscriber::new(url, None, self)?;
        subscriber.post(body)?;
        subscriber.report()
    }

    fn post_from_gateway(&self, url: &str, record: &str) -> CommandResult {
        let changes = read_text_if_given(self.changes.as_deref())?;
        let synced = super::on_one_thread(self.ask_for_sync(record, changes.clone()))?;
        let mut subscriber = Subscriber::new(url, Some(&synced.local_node), self)?;
        for body in synced.bodies {
            subscriber.post(body)?;
        }

        // Only now, so that a run that failed can be repeated.
        if let Some(csv) = changes {
            super::on_one_thread(self.admin.put_csv(&self.record_path(record), csv))?;
        }
        subscriber.report()
    }

    fn post_from_files(&self, url: &str, record: &str) -> CommandResult {
        let config = load_config(self.config.as_deref(), self.data.as_deref())?;
        let records = &config.application.records;
        let record = records.get(record)?;
        let message = message_name(&config.catalog, &self.operation)?;
        let mut memory = MemoryBudget::unlimited().reservation();
        let sync = match read_text_if_given(self.changes.as_deref())? {
            None => Sync::Full((&self.full_sync()).into()),
            Some(text) => {
                let rows = read_rows(&text, record, MissingField::IsRefused, &mut memory);
                Sync::Changes(rows.map_err(|it| self.naming_the_file(it.into()))?)
            }
        };

        let mut subscriber = Subscriber::new(url, Some(config.catalog.local_node()), self)?;
        let rows = Workspace::new(records.clone());
        sync.preview(&message, record, &rows, &mut memory, |body| {
            subscriber.post(body)
        })
        .map_err(|it| self.naming_the_file(it))?;
        subscriber.report()
    }

    fn full_sync(&self) -> api::FullSync {
        api::FullSync {
            chunk: self.chunk,
            no_header: self.no_header,
            no_trailer: self.no_trailer,
        }
    }
}

impl From<RecordsError> for Failure {
    fn from(error: RecordsError) -> Self {
        Self::Other(error.to_string())
    }
}

fn names(nodes: &[String]) -> String {
    printable(&nodes.join(", ")).into()
}
