//! Stopping and resuming the domain, a queue, a node or a dispatcher.

use std::collections::BTreeSet;

use super::{Monitor, MonitorError};
use crate::catalog::Catalog;
use crate::model::{Kind, did_you_mean, list};
use crate::store::{Overview, Pause, Scope, TargetId};

/// What was paused or resumed, under its own name.
pub struct Switched {
    pub pause: Pause,
    /// False if it already stood so.
    pub changed: bool,
}

impl Monitor {
    pub async fn set_paused(
        &self,
        mut pause: Pause,
        is_paused: bool,
        by: String,
    ) -> Result<Switched, MonitorError> {
        let store = self.needed_store()?;
        let overview = store.overview().await?;
        if pause.scope == Scope::Dispatcher
            && let Some(name) = dispatcher_called(&pause.name)
        {
            pause.name = name.into();
        }
        check_name(&pause, &self.broker.catalog(), &overview)?;

        let changed = overview.pauses.contains(&pause) != is_paused;
        store.set_paused(pause.clone(), is_paused, by).await?;
        if !is_paused && pause.scope == Scope::Node {
            let node = TargetId::Node(pause.name.clone());
            self.dispatcher.retry_now(node);
        }
        Ok(Switched { pause, changed })
    }
}

/// The dispatcher that a name or an alias stands for, in any case.
fn dispatcher_called(given: &str) -> Option<&'static str> {
    let kind = match given.to_ascii_lowercase().as_str() {
        "psbrkdsp" | "broker" | "instance" => Kind::Instance,
        "pspubdsp" | "publication" | "pub" => Kind::Publication,
        "pssubdsp" | "subscription" | "sub" => Kind::Subscription,
        _ => return None,
    };
    Some(kind.dispatcher())
}

fn check_name(pause: &Pause, catalog: &Catalog, overview: &Overview) -> Result<(), MonitorError> {
    let Pause { scope, name } = pause;
    let known = known_names(*scope, catalog, overview);
    if known.contains(name.as_str()) {
        return Ok(());
    }
    if *scope == Scope::Domain {
        let problem = "the domain has no name: leave it out";
        return Err(MonitorError::NotFound(problem.into()));
    }

    let fix = did_you_mean(name, known.iter().copied())
        .unwrap_or_else(|| format!("There are: {}.", list(&known)));
    let problem = format!("there is no {scope} named \"{name}\". {fix}");
    Err(MonitorError::NotFound(problem))
}

fn known_names<'a>(
    scope: Scope,
    catalog: &'a Catalog,
    overview: &'a Overview,
) -> BTreeSet<&'a str> {
    let mut names = BTreeSet::new();
    match scope {
        Scope::Domain => names.extend([""]),
        Scope::Dispatcher => names.extend(Kind::ALL.iter().map(|kind| kind.dispatcher())),
        Scope::Node => names.extend(catalog.definitions().nodes.keys().map(String::as_str)),
        Scope::Queue => {
            names.extend(catalog.queue_names());
            names.extend(overview.counts.iter().map(|count| count.queue.as_str()));
        }
    }

    // A pause outlives its entry in the config, and must still be liftable.
    let paused = overview.pauses.iter().filter(|pause| pause.scope == scope);
    names.extend(paused.map(|pause| pause.name.as_str()));
    names
}
