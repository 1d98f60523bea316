//! What needs a person, the oldest blocker first.

use std::time::Duration;

use serde::Serialize;

use super::diagnose::{Fix, Side, own_state, pause_in_words};
use super::{Finding, Monitor, MonitorError};
use crate::model::{Kind, Reason, Status};
use crate::store::{Count, Domain, Filter, Overview, Pause, Scope, Store};

/// The counts give the whole number.
const LISTED: usize = 50;
/// Segments that are this young are taken to be on their way.
const SEGMENT_PATIENCE: Duration = Duration::from_secs(60);

#[derive(Default, Serialize)]
pub struct Health {
    /// Nothing needs a person.
    pub ok: bool,
    pub local_node: String,
    pub store: String,
    pub problems: Vec<Finding>,
    pub counts: Vec<Count>,
    pub pauses: Vec<Pause>,
    pub nodes_down: Vec<String>,
    pub domains: Vec<Domain>,
}

impl Monitor {
    pub async fn health(&self) -> Health {
        let mut health = Health {
            local_node: self.broker.snapshot().config.catalog.local_node().into(),
            store: "none".into(),
            ..Health::default()
        };
        if let Some(store) = self.broker.store() {
            health.store = store.location().to_string();
            let mut last_error = store.last_error();
            // A server that is away would keep the answer waiting. A full disk can still be read.
            if last_error.is_none() || !store.is_shared() {
                last_error = last_error.or(self
                    .examine(store, &mut health)
                    .await
                    .err()
                    .map(|error| error.to_string()));
            }
            if let Some(cause) = last_error {
                let explanation = format!(
                    "The store cannot be written: {cause}. Asynchronous senders get busy, and all resumes by itself when it is back."
                );
                health.problems.insert(
                    0,
                    Finding {
                        explanation,
                        ..Finding::default()
                    },
                );
            }
        }
        if let Some(cause) = self.dispatcher.failure() {
            let explanation = format!(
                "The dispatcher failed, and nothing is delivered until it has started again: {cause}."
            );
            health.problems.insert(
                0,
                Finding {
                    explanation,
                    ..Finding::default()
                },
            );
        }
        Health {
            ok: health.problems.is_empty(),
            ..health
        }
    }

    async fn examine(&self, store: &Store, health: &mut Health) -> Result<(), MonitorError> {
        let Overview {
            counts,
            pauses,
            nodes_down,
            domains,
        } = store.overview().await?;
        let waiting = |is_meant: &dyn Fn(&Count) -> bool| -> i64 {
            counts
                .iter()
                .filter(|count| {
                    matches!(count.status, Status::New | Status::Retry) && is_meant(count)
                })
                .map(|count| count.count)
                .sum()
        };
        // Each group has its own limit, so that a crowd of one kind hides nothing of another.
        let groups = [
            (None, vec![Status::Error, Status::Timeout, Status::Edited]),
            (None, vec![Status::Hold]),
            (Some(Kind::Subscription), vec![Status::Retry]),
        ];
        for (kind, statuses) in groups
            .into_iter()
            .filter(|(_, statuses)| counts.iter().any(|count| statuses.contains(&count.status)))
        {
            for item in store
                .list(Filter {
                    kind,
                    statuses,
                    oldest_first: true,
                    limit: LISTED,
                    ..Filter::default()
                })
                .await?
            {
                let Some(message) = store.message(&item).await? else {
                    continue;
                };
                let history = message.history_of(item.id);
                let mends_itself = match item.status {
                    Status::Hold => {
                        !message.is_whole()
                            && item.created + SEGMENT_PATIENCE > jiff::Timestamp::now()
                    }
                    Status::Retry => history
                        .errors
                        .last()
                        .is_none_or(|error| error.reason != Reason::TargetUnreachable.word()),
                    _ => false,
                };
                health
                    .problems
                    .extend((!mends_itself).then(|| own_state(history, &message)));
            }
        }
        health.problems.sort_by_key(|problem| problem.id);
        health.problems.truncate(LISTED);
        for pause in &pauses {
            let count = waiting(&|count| pause.stops(count.kind, &count.queue, &count.target));
            let explanation = format!("{} because {}.", in_words(count), pause_in_words(pause));
            let finding = Finding {
                explanation,
                node: (pause.scope == Scope::Node).then(|| pause.name.clone()),
                ..Finding::default()
            };
            health.problems.extend((count > 0).then(|| {
                finding.fixed_by(Fix::Resume {
                    resume: pause.clone(),
                })
            }));
        }
        for node in &nodes_down {
            let count =
                waiting(&|count| count.kind == Kind::Publication && count.target == *node).max(1);
            let explanation = format!(
                "{} because the node {node} is down. Delivery resumes by itself when it is back.",
                in_words(count)
            );
            health.problems.push(Finding {
                explanation,
                node: Some(node.clone()),
                side: Some(Side::Outward),
                ..Finding::default()
            });
        }
        (
            health.counts,
            health.pauses,
            health.nodes_down,
            health.domains,
        ) = (counts, pauses, nodes_down, domains);
        Ok(())
    }
}

fn in_words(count: i64) -> String {
    if count == 1 {
        "1 item waits".into()
    } else {
        format!("{count} items wait")
    }
}
