//! The part of `/metrics` that says what waits and what is down, by node and queue.

use std::collections::BTreeSet;
use std::fmt;

use jiff::Timestamp;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::DescriptorEncoder;
use prometheus_client::metrics::MetricType::Gauge;

use super::AdminState;
use crate::catalog::Catalog;
use crate::model::Kind;
use crate::monitor::Backlog;
use crate::store::Scope;

type Labels = Vec<(&'static str, String)>;

/// The figures at the time of one scrape. With no store to read, it has only those of the config.
#[derive(Debug)]
pub(super) struct BacklogScrape {
    is_config_ok: bool,
    families: Vec<Family>,
}

/// One gauge, with a value for each set of labels.
#[derive(Debug)]
struct Family {
    name: &'static str,
    help: &'static str,
    series: Vec<(Labels, i64)>,
}

impl BacklogScrape {
    pub async fn read(state: &AdminState) -> Self {
        let mut families = Vec::new();
        if let Some(backlog) = state.monitor.backlog().await {
            let catalog = &state.broker.catalog();
            families.extend(by_channel(&backlog));
            families.extend([nodes(&backlog, catalog), queues(&backlog, catalog)]);
        }

        Self {
            is_config_ok: !state.monitor.has_refused_reload(),
            families,
        }
    }
}

impl Collector for BacklogScrape {
    fn encode(&self, mut out: DescriptorEncoder) -> fmt::Result {
        let help = "0 while a changed config is refused, and the old one stays in force.";
        out.encode_descriptor("config_ok", help, None, Gauge)?
            .encode_gauge(&i64::from(self.is_config_ok))?;

        for family in &self.families {
            let mut encoder = out.encode_descriptor(family.name, family.help, None, Gauge)?;
            for (labels, value) in &family.series {
                encoder.encode_family(labels)?.encode_gauge(value)?;
            }
        }
        Ok(())
    }
}

fn by_channel(backlog: &Backlog) -> [Family; 3] {
    let now = Timestamp::now();
    let mut families = [
        (
            "backlog",
            "Unfinished items. The node is a contract's node or handler.",
        ),
        ("blocked", "Those of them that wait for a person."),
        (
            "backlog_age_seconds",
            "The age of the oldest of them, or 0 with none.",
        ),
    ]
    .map(|(name, help)| Family {
        name,
        help,
        series: Vec::new(),
    });

    for channel in &backlog.channels {
        let labels = vec![
            ("kind", channel.kind.to_string()),
            ("node", channel.target.clone()),
            ("queue", channel.queue.clone()),
        ];
        let age = channel
            .oldest
            .map_or(0, |oldest| now.duration_since(oldest).as_secs().max(0));

        for (family, value) in families
            .iter_mut()
            .zip([channel.unfinished, channel.blocked, age])
        {
            family.series.push((labels.clone(), value));
        }
    }
    families
}

fn nodes(backlog: &Backlog, catalog: &Catalog) -> Family {
    let targets = catalog
        .definitions()
        .nodes
        .values()
        .filter(|node| node.target.is_some());
    let series = targets.map(|node| {
        let is_failing = backlog
            .failing
            .contains(&(Kind::Publication, node.name.clone()));
        (vec![("node", node.name.clone())], i64::from(!is_failing))
    });

    Family {
        name: "node_up",
        help: "0 while the node is down, or deliveries to it are being retried.",
        series: series.collect(),
    }
}

fn queues(backlog: &Backlog, catalog: &Catalog) -> Family {
    let mut names = BTreeSet::from_iter(catalog.queue_names());
    names.extend(
        backlog
            .channels
            .iter()
            .map(|channel| channel.queue.as_str()),
    );

    let series = names.into_iter().map(|name| {
        let is_paused = backlog
            .overview
            .pauses
            .iter()
            .any(|pause| match pause.scope {
                Scope::Domain => true,
                Scope::Queue => pause.name == name,
                Scope::Node | Scope::Dispatcher => false,
            });
        (vec![("queue", name.to_owned())], i64::from(!is_paused))
    });

    Family {
        name: "queue_up",
        help: "0 while the queue or the domain is paused.",
        series: series.collect(),
    }
}
