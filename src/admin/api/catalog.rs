//! The definitions, without their secrets.

use serde::{Deserialize, Serialize};

use crate::catalog::{Candidate, NodeKind};
use crate::model::{Mode, Reason, Routing, keywords};

keywords! {
    /// What a node must present when it sends.
    pub enum Authentication {
        Password = "password",
        Certificate = "certificate",
    }
}

keywords! {
    /// What transactions can be sorted by.
    pub enum TransactionOrder {
        Node = "node",
        Operation = "operation",
        Type = "type",
    }
}

/// Which transactions to list. Nodes, operations and queues are always listed whole.
#[derive(Default, Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct CatalogQuery {
    /// Narrows the transactions, by part of a node, NAME.version or external name, in any case.
    pub search: Option<String>,
    /// By default they are in the order of the config.
    pub sort: Option<TransactionOrder>,
    pub descending: bool,
    pub offset: Option<usize>,
    pub limit: Option<usize>,
}

/// The definitions that the gateway serves.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Catalog {
    pub local_node: String,
    pub nodes: Vec<Node>,
    pub operations: Vec<Operation>,
    pub queues: Vec<Queue>,
    pub transactions: Vec<Routing>,
    /// How many transactions match, before `offset` and `limit`.
    pub total: usize,
}

/// A system that sends or receives.
#[derive(Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Node {
    pub name: String,
    pub kind: NodeKind,
    pub active: bool,
    pub authentication: Vec<Authentication>,
    /// Its URLs without their queries, or its folder.
    pub targets: Vec<String>,
}

/// What the config says about an operation, beyond its transactions.
#[derive(Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Operation {
    pub name: String,
    pub default_version: Option<String>,
    pub queue: String,
    pub service: String,
    /// One of these must sign in.
    pub users: Option<Vec<String>>,
    pub rest: Option<Rest>,
    pub handlers: Vec<Handler>,
}

/// How an operation is reached through REST.
#[derive(Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Rest {
    pub method: String,
    pub templates: Vec<String>,
}

/// An HTTP endpoint that handles an operation.
#[derive(Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Handler {
    pub name: String,
    /// Its URLs, without their queries.
    pub targets: Vec<String>,
}

/// Where asynchronous messages wait.
#[derive(Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Queue {
    pub name: String,
    pub ordered: bool,
    pub partition_by: Vec<String>,
    pub archive: bool,
}

/// What a request would say about itself.
#[derive(Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct ResolveQuery {
    pub node: Option<String>,
    pub operation: String,
    #[serde(rename = "type")]
    pub mode: Option<Mode>,
    pub version: Option<String>,
}

/// The transaction that a request would resolve to, or why there is none.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Resolution {
    /// With a `reason` too, it resolves and is then refused.
    pub transaction: Option<Routing>,
    /// The nodes that it would be sent on to.
    pub targets: Vec<String>,
    pub candidates: Vec<Candidate>,
    pub reason: Option<Reason>,
    pub explanation: Option<String>,
}
