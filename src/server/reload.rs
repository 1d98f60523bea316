//! Takes up a changed config. A bad one leaves the old in force.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use super::app::App;
use super::listeners::Acceptors;
use super::options::{Options, check_admin_access};
use crate::config::{Config, Origin, csv_files};
use crate::cpu_pool;

/// Polling sees every kind of change: a rename over the file, a swapped link, a network mount.
const POLL_INTERVAL: Duration = Duration::from_millis(250);

/// The time and the length of each file, or `None` for one that cannot be read.
pub(super) type Stamps = Vec<Option<(SystemTime, u64)>>;

/// Watches the config file and the files that it names.
pub(super) struct ConfigWatcher {
    app: Arc<App>,
    options: Options,
    admin_address: SocketAddr,
    files: Vec<PathBuf>,
    /// From when the config was read, so that a change made since then is not missed.
    as_read: Stamps,
}

pub(super) fn stamps(files: &[PathBuf]) -> Stamps {
    files.iter().map(|file| stamp(file)).collect()
}

/// A folder's own time changes with any file in it, such as the store. So it has its CSV files'.
fn stamp(path: &Path) -> Option<(SystemTime, u64)> {
    let metadata = path.metadata().ok()?;
    if !metadata.is_dir() {
        return Some((metadata.modified().ok()?, metadata.len()));
    }

    let files = csv_files(path).ok()?;
    let stamps = files
        .iter()
        .filter(|it| it.is_file())
        .filter_map(|it| stamp(it));
    stamps.reduce(|(latest, sum), (time, length)| (latest.max(time), sum + length))
}

impl ConfigWatcher {
    pub fn new(
        app: Arc<App>,
        options: Options,
        admin_address: SocketAddr,
        as_read: Stamps,
    ) -> Self {
        let files = app.broker.snapshot().config.files.clone();
        Self {
            app,
            options,
            admin_address,
            files,
            as_read,
        }
    }

    pub async fn watch(mut self) {
        let (Origin::File(path) | Origin::Data(path)) = self.options.config.clone() else {
            return;
        };

        let mut last_seen = self.as_read.clone();
        loop {
            tokio::time::sleep(POLL_INTERVAL).await;
            let seen = stamps(&self.files);
            // A file that is still being written changes from one look to the next.
            let is_steady = seen == last_seen;
            last_seen.clone_from(&seen);
            if !is_steady || seen == self.as_read {
                continue;
            }

            self.as_read = seen;
            let result = self.reload().await;
            self.app.monitor.note_reload(result.clone()).await;
            match result {
                Ok(()) => tracing::info!("reloaded {}", path.display()),
                Err(problems) => tracing::error!(
                    "the changed config was not taken, and the old one stays in force:\n{problems}"
                ),
            }
        }
    }

    async fn reload(&mut self) -> Result<(), String> {
        let options = self.options.clone();
        let admin_address = self.admin_address;
        let (config, acceptors) = cpu_pool::run(move || load(&options, admin_address)).await?;

        if self.files != config.files {
            self.files.clone_from(&config.files);
            self.as_read = stamps(&self.files);
        }
        self.app.reconfigure(config, acceptors).await;
        Ok(())
    }
}

fn load(options: &Options, admin_address: SocketAddr) -> Result<(Config, Acceptors), String> {
    let config = options.load()?;
    check_admin_access(&config, admin_address)?;
    let acceptors = Acceptors::new(&config)?;
    Ok((config, acceptors))
}
