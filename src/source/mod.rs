//! Folders whose files become messages.

mod inbox;
mod read;

use std::collections::HashMap;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use inbox::{Claimed, Inbox, REFUSED, Waiting};

use crate::broker::ConfigSnapshot;
use crate::config::FolderSource;
use crate::model::{MemoryBudget, Reason, Refusal};
use crate::monitor::Monitor;
use crate::request_handler::{RawFile, RequestHandler};
use crate::store::{Location, Store};

const POLL_INTERVAL: Duration = Duration::from_millis(250);
/// After this long with one source, the others have their turns.
const MAX_TURN: Duration = Duration::from_secs(2);

/// One look at one source.
struct Turn<'a> {
    handler: &'a RequestHandler,
    memory: &'a MemoryBudget,
    snapshot: &'a Arc<ConfigSnapshot>,
    source: &'a FolderSource,
}

/// Since when each of a folder's files has been as it is.
type Sightings = HashMap<Waiting, Instant>;

/// Takes the files of the config's sources, for as long as it is polled.
pub async fn watch(handler: &RequestHandler, monitor: &Monitor) {
    let mut sightings: HashMap<PathBuf, Sightings> = HashMap::new();
    loop {
        let snapshot = monitor.broker().snapshot();
        let mut troubles = Vec::new();
        for source in &snapshot.config.sources {
            let store = monitor.broker().store().map(Store::location);
            if matches!(store, Some(Location::File(file)) if source.holds(file)) {
                troubles.push(format!(
                    "No file is taken from the source {}, because the store lies in it. Move one \
                     of them.",
                    source.folder.display()
                ));
                continue;
            }

            let turn = Turn {
                handler,
                memory: monitor.broker().memory(),
                snapshot: &snapshot,
                source,
            };
            let seen = sightings.entry(source.folder.clone()).or_default();
            troubles.extend(turn.run(seen).await);
        }

        monitor.note_source_troubles(troubles);
        drop(snapshot);
        tokio::time::sleep(POLL_INTERVAL).await;
    }
}

impl Turn<'_> {
    /// Returns what needs a person, in sentences.
    async fn run(&self, seen: &mut Sightings) -> Vec<String> {
        let folder = self.source.folder.display();
        let mut troubles = Vec::new();
        if let Err(error) = self.take_settled(seen).await {
            troubles.push(format!("The files in the source {folder} wait: {error}."));
        }

        if let Ok(count @ 1..) = self.on_disk(Inbox::count_refused).await {
            let files = if count == 1 { "file was" } else { "files were" };
            troubles.push(format!(
                "{count} {files} refused, and set aside in {}. A note beside each says why. Mend \
                 it and move it back, or delete it.",
                self.source.folder.join(REFUSED).display()
            ));
        }
        troubles
    }

    /// A file that still grows holds up those behind it, so that their order is kept.
    async fn take_settled(&self, seen: &mut Sightings) -> io::Result<()> {
        let waiting = self.on_disk(Inbox::waiting).await?;
        let now = Instant::now();
        let since = |file: &Waiting| (file.clone(), seen.get(file).copied().unwrap_or(now));
        *seen = waiting.iter().map(since).collect();

        self.take_claimed().await?;
        for file in waiting {
            let is_settled = now - seen[&file] >= self.source.settle;
            if !is_settled || now.elapsed() > MAX_TURN {
                break;
            }

            seen.remove(&file);
            if !self.on_disk(move |inbox| inbox.claim(&file)).await? {
                break;
            }
            self.take_claimed().await?;
        }
        Ok(())
    }

    /// Also those of other gateways, so that none is overtaken. The key keeps each to one message.
    async fn take_claimed(&self) -> io::Result<()> {
        for file in self.on_disk(Inbox::claimed).await? {
            self.take(file).await?;
        }
        Ok(())
    }

    async fn take(&self, file: Claimed) -> io::Result<()> {
        if file.is_stored {
            return self.on_disk(move |inbox| inbox.finish(&file)).await;
        }

        let mut reservation = self.memory.reservation();
        let limit = self.snapshot.config.settings.limits.body;
        let charset = self.source.charset;
        let path = file.path();
        let read = move |inbox: &Inbox| {
            let body = read::read_body(&inbox.0, &path, charset, limit, &mut reservation)?;
            Ok(body.map(|body| (body, reservation)))
        };
        let Some((body, reservation)) = self.on_disk(read).await? else {
            return Ok(());
        };

        let raw = RawFile {
            source: self.source,
            name: &file.name.to_string_lossy(),
            key: &file.key,
            body,
            reservation,
        };
        match self.handler.take_file(self.snapshot, raw).await {
            Ok(()) => self.on_disk(move |inbox| inbox.finish(&file)).await,
            Err(refusal) if refusal.reason == Reason::Busy => {
                let explanation = refusal.full_explanation();
                Err(io::Error::other(explanation.trim_end_matches('.')))
            }
            Err(refusal) => {
                let note = note_for(&refusal);
                self.on_disk(move |inbox| inbox.refuse(&file, &note)).await
            }
        }
    }

    async fn on_disk<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Inbox) -> io::Result<T> + Send + 'static,
    ) -> io::Result<T> {
        let folder = self.source.folder.clone();
        tokio::task::spawn_blocking(move || work(&Inbox::open(&folder)?)).await?
    }
}

/// Some of a request's advice is about headers, which a file does not have.
fn note_for(refusal: &Refusal) -> String {
    let advice = match refusal.reason {
        Reason::NotText => "For a file: save it as UTF-8, or give its [[source]] a charset.\n",
        Reason::BadCompression => "For a file: one whose name ends in .gz must be whole gzip.\n",
        _ => "",
    };
    format!(
        "{}: {}\n{advice}",
        refusal.reason,
        refusal.full_explanation()
    )
}
