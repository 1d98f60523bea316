//! The checked, immutable definitions, and what can be asked of them. No I/O.

mod entries;
mod near_miss;
mod resolve;
mod route;
mod uri_template;

#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::sync::Arc;

pub use entries::*;
use foldhash::HashMap;
use indexmap::IndexMap;
pub use near_miss::Candidate;
use resolve::DatedRoutings;
pub use resolve::{RoutingQuery, today};
pub use uri_template::UriTemplate;

use crate::model::{Mode, Routing, Secret};

/// Entries by name, in the order of the config.
pub type Named<T> = IndexMap<String, T, foldhash::fast::RandomState>;

/// Everything that a catalog is made from.
#[derive(Clone, Default)]
pub struct Definitions {
    pub local_node: String,
    pub nodes: Named<Arc<Node>>,
    pub transactions: Vec<Arc<Routing>>,
    pub operations: Named<Arc<Operation>>,
    pub users: Named<Secret>,
    pub queues: Named<Queue>,
    pub services: Named<Service>,
}

/// Definitions, indexed so that a look-up takes the same time whatever their number.
pub struct Catalog {
    definitions: Definitions,
    histories: Vec<DatedRoutings>,
    /// By every name that a request may use, then by node.
    inbound: HashMap<String, HashMap<String, Vec<usize>>>,
    /// By operation.
    outbound: HashMap<String, Vec<usize>>,
    /// The keys of `inbound`, sorted without regard to case, for near misses.
    inbound_names: Vec<String>,
}

impl Catalog {
    pub fn new(definitions: Definitions) -> Self {
        let histories = DatedRoutings::group(&definitions.transactions);
        let mut inbound: HashMap<String, HashMap<String, Vec<usize>>> = HashMap::default();
        let mut outbound: HashMap<String, Vec<usize>> = HashMap::default();
        for (index, history) in histories.iter().enumerate() {
            let first = history.first();
            if first.kind.is_inbound() {
                for name in history.names() {
                    inbound
                        .entry(name)
                        .or_default()
                        .entry(first.node.clone())
                        .or_default()
                        .push(index);
                }
            } else {
                outbound
                    .entry(first.operation.clone())
                    .or_default()
                    .push(index);
            }
        }
        let mut inbound_names: Vec<_> = inbound.keys().cloned().collect();
        inbound_names.sort_by_cached_key(|name| (name.to_lowercase(), name.clone()));
        Self {
            definitions,
            histories,
            inbound,
            outbound,
            inbound_names,
        }
    }

    pub fn definitions(&self) -> &Definitions {
        &self.definitions
    }

    pub fn local_node(&self) -> &str {
        &self.definitions.local_node
    }

    pub fn node(&self, name: &str) -> Option<&Arc<Node>> {
        self.definitions.nodes.get(name)
    }

    pub fn operation(&self, name: &str) -> Option<&Arc<Operation>> {
        self.definitions.operations.get(name)
    }

    /// Whether some transaction has exactly this operation.
    pub fn has_operation(&self, name: &str) -> bool {
        let mut inbound = self
            .inbound
            .get(name)
            .into_iter()
            .flat_map(|by_node| by_node.values().flatten());
        self.outbound.contains_key(name)
            || inbound.any(|index| self.histories[*index].first().operation == name)
    }

    /// The operation and the version in a name that a person gave as `NAME` or `NAME.version`.
    pub fn split_version<'a>(&self, name: &'a str) -> (&'a str, Option<&'a str>) {
        let mut dots = name
            .match_indices('.')
            .map(|(dot, _)| dot)
            .filter(|_| !self.has_operation(name));
        dots.find(|dot| self.has_operation(&name[..*dot]))
            .map_or((name, None), |dot| (&name[..dot], Some(&name[dot + 1..])))
    }

    /// The schemas or the rowset of a transaction's version.
    pub fn messages(&self, operation: &str, version: &str) -> Option<&Messages> {
        self.operation(operation)?.versions.get(version)
    }

    /// The messages of `OPERATION.version`, or of an operation's default or only version.
    pub fn messages_named(&self, name: &str) -> Option<&Messages> {
        let versioned = name
            .match_indices('.')
            .find_map(|(dot, _)| self.messages(&name[..dot], &name[dot + 1..]));
        let by_default = || self.messages(name, self.default_version(name)?);
        versioned.or_else(by_default).or_else(|| {
            self.operation(name)
                .filter(|operation| operation.versions.len() == 1)?
                .versions
                .values()
                .next()
        })
    }

    /// A valid request body, if the operation has a rowset or a schema.
    pub fn example(&self, name: &str, rows: usize, seed: u64) -> Option<String> {
        let messages = self.messages_named(name)?;
        messages
            .rowset
            .as_ref()
            .map(|rowset| rowset.generate(rows, seed))
            .or_else(|| Some(messages.request.as_ref()?.example()))
    }

    /// The name of an operation's queue. One with no queue has its own.
    pub fn queue_name<'a>(&'a self, operation: &'a str) -> &'a str {
        self.operation(operation)
            .and_then(|operation| operation.queue.as_deref())
            .unwrap_or(operation)
    }

    /// The queues that are defined, and those that asynchronous operations have of their own.
    pub fn queue_names(&self) -> BTreeSet<&str> {
        let asynchronous = self
            .definitions
            .transactions
            .iter()
            .filter(|row| row.kind.mode() == Mode::Async);
        asynchronous
            .map(|row| self.queue_name(&row.operation))
            .chain(self.definitions.queues.keys().map(String::as_str))
            .collect()
    }

    pub fn queue(&self, name: &str) -> &Queue {
        static DEFAULT: Queue = Queue {
            ordered: true,
            partition_by: Vec::new(),
            archive: true,
        };
        self.definitions.queues.get(name).unwrap_or(&DEFAULT)
    }

    /// The name of an operation's service. One with no service is its own.
    pub fn service_name<'a>(&'a self, operation: &'a str) -> &'a str {
        self.operation(operation)
            .and_then(|operation| operation.service.as_deref())
            .unwrap_or(operation)
    }
}
