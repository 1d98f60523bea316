//! The checked, immutable definitions, and what can be asked of them. No I/O.

mod entries;
mod near_miss;
mod outbound;
mod remote;
mod resolve;
mod rest;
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
pub use remote::{KafkaTopic, Sasl, SaslMechanism, SftpServer};
use resolve::DatedRoutings;
pub use resolve::{RoutingQuery, today};
pub use route::{Hop, MessageOrigin, Route, RouteRequest};
pub use uri_template::UriTemplate;

use crate::model::{Mode, OperationName, Routing, Secret};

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
    /// Indexes into `histories`, by every name that a request may use, and then by node.
    inbound: HashMap<String, HashMap<String, Vec<usize>>>,
    /// Indexes into `histories`, by operation.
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
                    let by_node = inbound.entry(name).or_default();
                    by_node.entry(first.node.clone()).or_default().push(index);
                }
            } else {
                let indexes = outbound.entry(first.operation.clone()).or_default();
                indexes.push(index);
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

    /// Whether some routing has exactly this operation.
    pub fn has_operation(&self, name: &str) -> bool {
        self.outbound.contains_key(name)
            || self
                .inbound_histories(name)
                .any(|history| history.first().operation == name)
    }

    /// Whether a request may use this name, which may be an external one.
    pub fn has_inbound_name(&self, name: &str) -> bool {
        self.inbound.contains_key(name)
    }

    /// Reads a name that a person gave as `NAME` or `NAME.version`.
    pub fn parse_name<'a>(&self, text: &'a str) -> OperationName<'a> {
        if self.has_operation(text) {
            return OperationName::unversioned(text);
        }

        OperationName::readings(text)
            .find(|name| self.has_operation(name.operation))
            .unwrap_or(OperationName::unversioned(text))
    }

    /// The schemas or the rowset of one version of an operation.
    pub fn messages(&self, operation: &str, version: &str) -> Option<&Messages> {
        self.operation(operation)?.versions.get(version)
    }

    /// The messages of `OPERATION.version`, or of an operation's default or only version.
    pub fn messages_named(&self, text: &str) -> Option<&Messages> {
        let versioned = OperationName::readings(text)
            .find_map(|name| self.messages(name.operation, name.version?));
        if versioned.is_some() {
            return versioned;
        }

        let operation = self.operation(text)?;
        if operation.versions.len() == 1 {
            return operation.versions.values().next();
        }
        operation.versions.get(operation.default_version.as_ref()?)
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
            .filter(|routing| routing.kind.mode() == Mode::Async);
        asynchronous
            .map(|routing| self.queue_name(&routing.operation))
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
