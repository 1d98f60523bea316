//! Takes up a changed config. A bad one leaves the old in force.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use super::Options;
use super::listeners::Tls;
use crate::config::Origin;
use crate::cpu_pool;
use crate::request_handler::RequestHandler;

/// Polling sees every kind of change: a rename over the file, a swapped link, a network mount.
const POLL: Duration = Duration::from_millis(250);

pub(super) type Stamps = Vec<Option<(SystemTime, u64)>>;

pub(super) fn stamps(files: &[PathBuf]) -> Stamps {
    files
        .iter()
        .map(|file| {
            file.metadata()
                .and_then(|about| Ok((about.modified()?, about.len())))
                .ok()
        })
        .collect()
}

/// `taken` is from when the config was read, so that a change made since then is not missed.
pub(super) async fn watch(
    options: &Options,
    admin: SocketAddr,
    handler: &RequestHandler,
    tls: &Tls,
    mut taken: Stamps,
) {
    let Origin::File(path) = &options.config else {
        return;
    };
    let mut files = handler.broker.setup().config.files.clone();
    let mut last_seen = taken.clone();
    loop {
        tokio::time::sleep(POLL).await;
        // A file that is still being written changes from one look to the next.
        let is_steady = std::mem::replace(&mut last_seen, stamps(&files)) == last_seen;
        if !is_steady || last_seen == taken {
            continue;
        }
        taken.clone_from(&last_seen);
        let options = options.clone();
        let loaded = cpu_pool::run(move || {
            options
                .load(Some(admin))
                .and_then(|config| Ok((Tls::new(&config)?, config)))
        })
        .await;
        match loaded {
            Err(problems) => {
                tracing::error!(
                    "the changed config was not taken, and the old one stays in force:\n{problems}"
                )
            }
            Ok((acceptors, config)) => {
                if config.settings.limits.memory
                    != handler.broker.setup().config.settings.limits.memory
                {
                    tracing::warn!("limits.memory changes only at a restart");
                }
                if files != config.files {
                    files.clone_from(&config.files);
                    taken = stamps(&files);
                }
                tls.replace(acceptors);
                handler.harness.reconfigure(&config);
                handler.broker.reconfigure(config).await;
                tracing::info!("reloaded {}", path.display());
            }
        }
    }
}
