//! Finding messages by an indexed value or by any text, and filling the index anew.
//!
//! Both go through the live tables and the archive together, message by message. A run that would
//! take long stops, and says where the next one goes on.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Monitor, MonitorError};
use crate::body::search::{Phrase, Terms, collect_terms};
use crate::cpu_pool;
use crate::model::TransactionId;
use crate::store::{Filter, Item, StoredBody};

const BATCH_MESSAGES: usize = 100;
const MAX_RUN_TIME: Duration = Duration::from_secs(2);

/// What a message must have, besides matching a filter.
pub struct Search {
    /// An id, an ExternalMessageID, a subqueue or a value of a `search_by` field.
    pub value: Option<String>,
    /// Any text of a body.
    pub text: Option<String>,
    /// It goes on until the page is full, however long that takes.
    pub is_patient: bool,
}

/// One page of a search. Each instance is followed by its contracts.
#[derive(Default)]
pub struct Found {
    pub items: Vec<Item>,
    /// Where to go on, unless it came to the end.
    pub next: Option<TransactionId>,
    pub scanned: Scanned,
}

/// How far a search of the bodies got.
#[derive(Clone, Copy, Default, Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Scanned {
    /// How many were read for this page.
    pub messages: usize,
    /// When the last of them was created.
    #[cfg_attr(test, schemars(with = "Option<String>"))]
    pub reached: Option<Timestamp>,
}

/// One run of filling the index.
#[derive(Default, Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Reindexed {
    pub messages: usize,
    /// How many values they have together.
    pub values: usize,
    /// The `after` for the next run, unless this one came to the end.
    pub next: Option<TransactionId>,
}

/// The bodies of each instance of a batch.
type Bodies = HashMap<TransactionId, Vec<StoredBody>>;

impl Monitor {
    pub async fn search(&self, search: Search, filter: Filter) -> Result<Found, MonitorError> {
        let store = self.needed_store()?;
        let phrase = search.text.as_deref().map(Phrase::new).map(Arc::new);
        let started = Instant::now();
        let is_late = || !search.is_patient && started.elapsed() > MAX_RUN_TIME;

        let mut found = Found::default();
        let mut page = instances_page(&filter);
        if let Some(after) = filter.after {
            let (instance, rest) = self.rest_of_message(after).await?;
            page.after = Some(instance);
            if self.still_has(&rest, phrase.as_ref()).await? {
                found.take(rest, &filter);
            }
        }

        while found.items.len() < filter.limit {
            let instances = match &search.value {
                Some(value) => store.look_up(value.clone(), page.clone()).await?,
                None => store.instances(page.clone()).await?,
            };
            let mut bodies = match phrase {
                Some(_) => self.bodies_by_instance(&instances).await?,
                None => Bodies::new(),
            };

            for instance in &instances {
                found.scanned.messages += 1;
                found.scanned.reached = Some(instance.created);
                found.next = Some(instance.id);

                let own = bodies.remove(&instance.id).unwrap_or_default();
                if self.any_has(own, phrase.as_ref()).await? {
                    found.take(store.items_of(instance.id).await?, &filter);
                }
                if found.items.len() == filter.limit || is_late() {
                    return Ok(found);
                }
            }

            if instances.len() < page.limit {
                found.next = None;
                break;
            }
            page.after = instances.last().map(|instance| instance.id);
        }
        Ok(found)
    }

    /// Indexes stored messages by today's `search_by`, oldest first.
    pub async fn reindex(&self, filter: Filter, by: String) -> Result<Reindexed, MonitorError> {
        let store = self.needed_store()?;
        let catalog = self.broker.catalog();
        let started = Instant::now();
        if let Some(problem) = catalog.check_names(filter.operation.as_deref(), None) {
            return Err(MonitorError::NotFound(problem));
        }
        if filter.after.is_none() {
            let subject = filter.operation.clone().unwrap_or("all".into());
            store
                .note_action(subject, by, "reindex", String::new())
                .await?;
        }

        let mut done = Reindexed {
            next: filter.after,
            ..Reindexed::default()
        };
        loop {
            let page = Filter {
                after: done.next,
                oldest_first: true,
                ..instances_page(&filter)
            };
            let instances = store.instances(page).await?;
            done.next = instances.last().map(|instance| instance.id);

            let mut bodies = self.bodies_by_instance(&instances).await?;
            let mut indexed = Vec::new();
            for instance in instances {
                let operation = catalog.operation(&instance.operation);
                let fields = operation.map_or(&[][..], |operation| &operation.search_by);
                let own = bodies.remove(&instance.id).unwrap_or_default();
                let terms = self.terms_in(own, fields).await?;

                done.messages += 1;
                done.values += terms.len();
                indexed.push((instance, terms));
            }
            store.reindex(indexed).await?;

            if done.next.is_none() || started.elapsed() > MAX_RUN_TIME {
                return Ok(done);
            }
        }
    }

    /// The instance of the item `after`, and those of its items that follow that one.
    async fn rest_of_message(
        &self,
        after: TransactionId,
    ) -> Result<(TransactionId, Vec<Item>), MonitorError> {
        let store = self.needed_store()?;
        let instance = store.find(after).await?.map_or(after, |item| item.instance);

        let items = store.items_of(instance).await?.into_iter();
        let rest = items.skip_while(|item| item.id != after).skip(1);
        Ok((instance, rest.collect()))
    }

    /// A run may have stopped at a message that lacks the phrase.
    async fn still_has(
        &self,
        items: &[Item],
        phrase: Option<&Arc<Phrase>>,
    ) -> Result<bool, MonitorError> {
        let (Some(item), Some(_)) = (items.first(), phrase) else {
            return Ok(true);
        };
        let bodies = self.needed_store()?.bodies_of(vec![item.instance]).await?;
        self.any_has(bodies, phrase).await
    }

    async fn any_has(
        &self,
        bodies: Vec<StoredBody>,
        phrase: Option<&Arc<Phrase>>,
    ) -> Result<bool, MonitorError> {
        let Some(phrase) = phrase else {
            return Ok(true);
        };

        for body in bodies {
            let phrase = phrase.clone();
            if self.read_text(body, move |text| phrase.is_in(text)).await? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    async fn terms_in(
        &self,
        bodies: Vec<StoredBody>,
        fields: &[String],
    ) -> Result<Terms, MonitorError> {
        let mut terms = Terms::new();
        for body in bodies.into_iter().filter(|_| !fields.is_empty()) {
            let fields = fields.to_vec();
            let collect = move |text: &str| {
                collect_terms(text, &fields, &mut terms);
                terms
            };
            terms = self.read_text(body, collect).await?;
        }
        Ok(terms)
    }

    async fn bodies_by_instance(&self, instances: &[Item]) -> Result<Bodies, MonitorError> {
        let ids = instances.iter().map(|instance| instance.id).collect();
        let mut bodies = Bodies::new();
        for body in self.needed_store()?.bodies_of(ids).await? {
            bodies.entry(body.instance).or_default().push(body);
        }
        Ok(bodies)
    }

    async fn read_text<T: Send + 'static>(
        &self,
        body: StoredBody,
        read: impl FnOnce(&str) -> T + Send + 'static,
    ) -> Result<T, MonitorError> {
        let size = body.segment.size;
        let mut reservation = self.broker.memory().reservation();
        let reserved = reservation.grow(size + body.segment.stored_size);
        reserved.map_err(|refusal| MonitorError::Refused(refusal.explanation))?;

        let payload = self.needed_store()?.load(body).await?;
        tokio::task::consume_budget().await;
        Ok(cpu_pool::run_if_large(size, move || read(&payload.text())).await)
    }
}

impl Found {
    /// Adds those of a message's items that match, as far as there is room.
    fn take(&mut self, items: Vec<Item>, filter: &Filter) {
        for item in items {
            if self.items.len() == filter.limit {
                return;
            }

            self.next = Some(item.id);
            if filter.matches(&item) {
                self.items.push(item);
            }
        }
    }
}

/// A batch of instances, by the parts of `filter` that an instance shares with its contracts.
fn instances_page(filter: &Filter) -> Filter {
    Filter {
        statuses: Vec::new(),
        node: None,
        target: None,
        limit: BATCH_MESSAGES,
        ..filter.clone()
    }
}
