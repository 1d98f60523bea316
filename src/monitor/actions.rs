//! An administrator's actions.

use std::collections::BTreeSet;

use serde::Serialize;

use super::Monitor;
use crate::body::{self, Expect, Payload, Segment};
use crate::cpu_pool;
use crate::model::{Action, Kind, Status, TransactionId, list};
use crate::store::{Change, Filter, Item, Message, Store, StoreError};

/// How many items one commit of a bulk action changes.
const BATCH: usize = 250;
/// A bulk action lists this many of the items that it changed, and counts all.
const LISTED: usize = 1000;

#[derive(Debug, thiserror::Error)]
pub enum MonitorError {
    #[error("{0}")]
    NotFound(String),
    #[error("{0}")]
    Refused(String),
    #[error("the store cannot be used just now: {0}")]
    Store(#[from] StoreError),
}

#[derive(Default, Serialize)]
pub struct Acted {
    pub count: usize,
    pub changed: Vec<Changed>,
    pub refused: Vec<Refused>,
}

#[derive(Serialize)]
pub struct Changed {
    id: TransactionId,
    status: Status,
}

#[derive(Serialize)]
pub struct Refused {
    id: TransactionId,
    pub explanation: String,
}

impl Monitor {
    pub fn needed_store(&self) -> Result<&Store, MonitorError> {
        self.broker.store().ok_or_else(|| {
            MonitorError::Refused(
                "this gateway runs with --store none, so it keeps no messages".into(),
            )
        })
    }

    pub async fn item(&self, id: TransactionId) -> Result<Item, MonitorError> {
        self.needed_store()?.find(id).await?.ok_or_else(|| {
            MonitorError::NotFound(format!("no instance or contract has the id {id}"))
        })
    }

    pub async fn message_of(&self, item: &Item) -> Result<Message, MonitorError> {
        let moved =
            || MonitorError::NotFound(format!("{} has just been archived or deleted", item.id));
        self.needed_store()?.message(item).await?.ok_or_else(moved)
    }

    /// Acts on each id by itself: one that is refused does not stop the others.
    pub async fn act(&self, ids: &[TransactionId], change: Change) -> Result<Acted, MonitorError> {
        let mut acted = Acted::default();
        for ids in ids.chunks(BATCH) {
            let mut items = Vec::new();
            for id in ids {
                match self.item(*id).await {
                    Ok(item) if item.archived => acted.refused.push(Refused {
                        id: *id,
                        explanation: format!("{id} is archived, and stays as it is"),
                    }),
                    Ok(item) => items.push(item),
                    Err(MonitorError::NotFound(explanation)) => acted.refused.push(Refused {
                        id: *id,
                        explanation,
                    }),
                    Err(error) => return Err(error),
                }
            }
            self.apply(items, &change, &mut acted).await?;
        }
        Ok(acted)
    }

    /// Acts on all that match and allow the action, oldest first, up to those that exist now.
    pub async fn act_on_all(
        &self,
        mut filter: Filter,
        change: Change,
    ) -> Result<Acted, MonitorError> {
        // What somebody cancelled runs again only if the filter asks for it.
        let allowing = Status::ALL
            .iter()
            .copied()
            .filter(|status| status.after(change.action).is_some());
        let wanted = |status: &Status| {
            if filter.statuses.is_empty() {
                *status != Status::Cancelled
            } else {
                filter.statuses.contains(status)
            }
        };
        let statuses: Vec<_> = allowing.clone().filter(wanted).collect();
        if statuses.is_empty() {
            return Err(MonitorError::Refused(format!(
                "{} applies only to {}",
                change.action,
                list(allowing.map(Status::label))
            )));
        }
        self.refuse_unknown_names(&filter).await?;
        let newest = self
            .needed_store()?
            .list(Filter {
                limit: 1,
                ..Filter::default()
            })
            .await?
            .pop()
            .map(|item| item.id);
        filter = Filter {
            statuses,
            oldest_first: true,
            archived: false,
            after: None,
            limit: BATCH,
            ..filter
        };
        let mut acted = Acted::default();
        loop {
            let mut items = self.needed_store()?.list(filter.clone()).await?;
            items.retain(|item| Some(item.id) <= newest);
            let Some(last) = items.last() else {
                return Ok(acted);
            };
            filter.after = Some(last.id);
            if change.action == Action::Release {
                items = self.with_all_segments(items).await?;
            }
            self.apply(items, &change, &mut acted).await?;
            acted.changed.truncate(LISTED);
        }
    }

    /// A misspelt name must not look like a job done.
    async fn refuse_unknown_names(&self, filter: &Filter) -> Result<(), MonitorError> {
        let (counts, setup) = (
            self.needed_store()?.overview().await?.counts,
            self.broker.snapshot(),
        );
        let catalog = &setup.config.catalog;
        let operation = filter
            .operation
            .as_deref()
            .filter(|name| counts.iter().all(|count| count.operation != *name));
        let node = filter.node.as_deref().filter(|name| {
            counts
                .iter()
                .all(|count| count.sender != *name && count.target != *name)
        });
        let queues: BTreeSet<_> = catalog
            .queue_names()
            .into_iter()
            .chain(counts.iter().map(|count| count.queue.as_str()))
            .collect();
        let queue = filter
            .queue
            .as_deref()
            .filter(|name| !queues.contains(name));
        let problem =
            catalog.check_names(operation, node).or(queue
                .map(|name| format!("there is no queue {name}. There are: {}.", list(&queues))));
        problem.map_or(Ok(()), |problem| Err(MonitorError::NotFound(problem)))
    }

    /// Only a release by id sends a message that lacks segments.
    async fn with_all_segments(&self, items: Vec<Item>) -> Result<Vec<Item>, MonitorError> {
        let mut whole = Vec::new();
        for item in items {
            if item.kind != Kind::Instance || self.message_of(&item).await?.is_whole() {
                whole.push(item);
            }
        }
        Ok(whole)
    }

    async fn apply(
        &self,
        items: Vec<Item>,
        change: &Change,
        acted: &mut Acted,
    ) -> Result<(), MonitorError> {
        for (item, result) in items.iter().zip(
            self.needed_store()?
                .change(items.clone(), change.clone())
                .await?,
        ) {
            match result {
                Ok(status) => {
                    acted.count += 1;
                    acted.changed.push(Changed {
                        id: item.id,
                        status,
                    });
                }
                Err(status) => acted.refused.push(Refused {
                    id: item.id,
                    explanation: self.why_not(item, status, change.action).await,
                }),
            }
        }
        Ok(())
    }

    async fn why_not(&self, item: &Item, status: Status, action: Action) -> String {
        let allowing = list(
            Status::ALL
                .iter()
                .filter(|status| status.after(action).is_some())
                .map(|status| status.label()),
        );
        let mut explanation = format!(
            "{} is {}, and {action} applies only to {allowing}",
            item.id,
            status.label()
        );
        if let (Kind::Instance, Ok(message)) = (item.kind, self.message_of(item).await) {
            let contracts = list(
                message
                    .contracts
                    .iter()
                    .filter(|contract| contract.item.status.after(action).is_some())
                    .map(|contract| format!("{} ({})", contract.item.id, contract.item.target)),
            );
            if !contracts.is_empty() {
                explanation +=
                    &format!(". It is an instance: you may mean its contract {contracts}");
            }
        }
        explanation
    }

    pub async fn edit(
        &self,
        id: TransactionId,
        segment: u32,
        text: String,
        by: String,
    ) -> Result<Acted, MonitorError> {
        let (item, setup) = (self.item(id).await?, self.broker.snapshot());
        let original = self.needed_store()?.segment(&item, segment, false).await?;
        let original = original
            .ok_or_else(|| MonitorError::NotFound(format!("{id} has no segment {segment}")))?;
        let catalog = &setup.config.catalog;
        let to_peoplesoft = item
            .destination(catalog)
            .is_some_and(|destination| catalog.is_peoplesoft(&destination));
        let has_stars = text.contains("***")
            && matches!(body::redact(&text), std::borrow::Cow::Owned(hidden) if hidden == text);
        if has_stars && matches!(body::redact(&original.text()), std::borrow::Cow::Owned(_)) {
            return Err(MonitorError::Refused(
                "the new body still has the stars that hide a password. Type the password in their place".into(),
            ));
        }
        let was_xml = original.start(256).0.trim_start().starts_with('<');
        let expect = if to_peoplesoft && was_xml {
            Expect::Xml
        } else {
            Expect::AnyText
        };
        let content_type = original
            .content_type()
            .filter(|_| original.encoding() == encoding_rs::UTF_8)
            .map(Into::into);
        let edited = Segment {
            bytes: text.into(),
            content_type,
            from_envelope: true,
            ..Segment::default()
        };
        let (limits, mut reservation) = (
            setup.config.settings.limits.for_bodies(),
            self.broker.memory().reservation(),
        );
        let checked = cpu_pool::run_if_large(edited.bytes.len(), move || {
            body::decode(&edited, expect, limits, &mut reservation, |_| Ok(()))
                .map(|body| Payload::compact(&body))
        });
        let body = checked
            .await
            .map_err(|refusal| MonitorError::Refused(refusal.explanation))?;
        self.act(
            &[id],
            Change {
                action: Action::Edit,
                by,
                body: Some((segment, body)),
            },
        )
        .await
    }
}
