//! Stopping and resuming the domain, a queue, a node or a dispatcher.

use serde::Serialize;

use super::Monitor;
use super::MonitorError;
use crate::model::{Kind, did_you_mean, list};
use crate::store::{Pause, Scope, TargetId};

#[derive(Serialize)]
pub struct Switched {
    #[serde(flatten)]
    pause: Pause,
    /// False if it already stood so.
    changed: bool,
}

impl Monitor {
    pub async fn set_paused(
        &self,
        mut pause: Pause,
        is_paused: bool,
        by: String,
    ) -> Result<Switched, MonitorError> {
        let (store, setup) = (self.needed_store()?, self.broker.snapshot());
        let (catalog, overview) = (&setup.config.catalog, store.overview().await?);
        let mut known: Vec<&str> = match pause.scope {
            Scope::Domain => vec![""],
            Scope::Queue => catalog
                .queue_names()
                .into_iter()
                .chain(overview.counts.iter().map(|count| count.queue.as_str()))
                .collect(),
            Scope::Node => catalog
                .definitions()
                .nodes
                .keys()
                .map(String::as_str)
                .collect(),
            Scope::Dispatcher => {
                let aliases = [
                    ["broker", "instance"],
                    ["publication", "pub"],
                    ["subscription", "sub"],
                ];
                let is_meant = |(kind, aliases): &(&Kind, [&str; 2])| {
                    aliases
                        .iter()
                        .chain([&kind.dispatcher()])
                        .any(|name| name.eq_ignore_ascii_case(&pause.name))
                };
                pause.name = Kind::ALL
                    .iter()
                    .zip(aliases)
                    .find(is_meant)
                    .map_or(pause.name.clone(), |(kind, _)| kind.dispatcher().into());
                Kind::ALL.iter().map(|kind| kind.dispatcher()).collect()
            }
        };
        // A pause outlives its entry in the config, and must still be liftable.
        known.extend(
            overview
                .pauses
                .iter()
                .filter(|other| other.scope == pause.scope)
                .map(|other| other.name.as_str()),
        );
        if !known.contains(&pause.name.as_str()) {
            known.sort_unstable();
            known.dedup();
            let fix = did_you_mean(&pause.name, known.iter().copied())
                .unwrap_or_else(|| format!("There are: {}.", list(&known)));
            return Err(MonitorError::NotFound(match pause.scope {
                Scope::Domain => "the domain has no name: leave it out".into(),
                scope => format!("there is no {scope} named \"{}\". {fix}", pause.name),
            }));
        }
        let changed = overview.pauses.contains(&pause) != is_paused;
        store.set_paused(pause.clone(), is_paused, by).await?;
        if !is_paused && pause.scope == Scope::Node {
            self.dispatcher
                .retry_now(TargetId::Node(pause.name.clone()));
        }
        Ok(Switched { pause, changed })
    }
}
