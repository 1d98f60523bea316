//! Everything in a config that is not the catalog.
//!
//! Doc comments here become the JSON Schema's descriptions.

use bytesize::ByteSize;
use http::Uri;
use serde::Deserialize;

use crate::body;
use crate::body::zip::Limit;
use crate::model::{HumanDuration, Secret, keywords};

/// How a gateway runs, whatever its catalog holds.
#[derive(Clone)]
pub struct Settings {
    pub limits: Limits,
    pub delivery: DeliverySettings,
    pub archive: ArchiveSettings,
    pub access: Access,
    pub webhooks: Vec<Webhook>,
    /// The senders' listener: a PEM certificate chain and its key.
    pub tls: Option<(Vec<u8>, Vec<u8>)>,
    /// `None` leaves it to the address: yes on loopback.
    pub full_explanations: Option<bool>,
}

/// Who may use the admin listener.
#[derive(Clone, Default)]
pub struct Access {
    /// Allows everything.
    pub token: Option<Secret>,
    /// Sees no bodies and takes no actions.
    pub read_token: Option<Secret>,
    pub operators: Vec<Operator>,
    /// A token is needed even when the last one has been taken away.
    pub is_never_open: bool,
    /// Host names to answer under, besides localhost and IP addresses.
    pub hosts: Vec<String>,
    pub tls: bool,
}

impl Access {
    /// If not, whoever reaches the listener may do everything.
    pub fn needs_token(&self) -> bool {
        self.token.is_some() || !self.operators.is_empty() || self.is_never_open
    }
}

/// Somebody with a token of their own.
#[derive(Clone)]
pub struct Operator {
    pub name: String,
    pub token: Secret,
    pub role: OperatorRole,
}

keywords! {
    /// What an operator may do.
    pub enum OperatorRole {
        /// Sees no bodies and takes no actions.
        View = "view",
        /// Sees bodies, and steers the messages that there are.
        Operate = "operate",
        /// May also make and delete messages, and change stubs, faults and rows.
        Admin = "admin",
    }
}

/// Where alerts go.
#[derive(Clone)]
pub struct Webhook {
    /// Its path is often a key, so only its host is ever shown.
    pub url: Uri,
    pub after: HumanDuration,
    pub backlog_age: HumanDuration,
}

/// Bounds on what senders may ask of the gateway.
#[derive(Clone, PartialEq, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// One request's body on the wire, and one target's reply.
    #[cfg_attr(test, schemars(with = "String"))]
    pub body: ByteSize,
    /// One request's body after unzipping.
    #[cfg_attr(test, schemars(with = "String"))]
    pub decoded: ByteSize,
    /// All bodies in flight together.
    #[cfg_attr(test, schemars(with = "String"))]
    pub memory: ByteSize,
    /// One request's URL and headers.
    #[cfg_attr(test, schemars(with = "String"))]
    pub headers: ByteSize,
    /// MIME parts, or content sections, in one request.
    pub mime_parts: usize,
    /// Nested elements in a body or an envelope.
    pub xml_depth: u32,
    /// Open connections. At the limit, the one that has been idle longest makes room.
    pub connections: usize,
    /// How long a connection may stay open without a whole request head.
    pub idle: HumanDuration,
    /// How long a body may stall, or lag behind 8 KiB a second.
    pub slow_sender: HumanDuration,
    /// Synchronous calls in handlers at once, as an application server has. No limit by default.
    pub handlers: Option<usize>,
    /// How long a call waits for a free handler before it gets `busy`.
    pub handler_wait: HumanDuration,
    /// One step of a transform.
    pub transform_time: HumanDuration,
    /// Stylesheets and commands that run at once.
    pub transform_processes: usize,
    /// The journal of all spaces together. The oldest entries make room.
    #[cfg_attr(test, schemars(with = "String"))]
    pub journal: ByteSize,
    /// What all spaces keep of their own: written rows, polled results and process runs.
    #[cfg_attr(test, schemars(with = "String"))]
    pub records: ByteSize,
    /// Unfinished instances and contracts, past which senders get `busy`. No limit by default.
    pub backlog: Option<u64>,
    /// The same, for the disk space of their messages' bodies.
    #[cfg_attr(test, schemars(with = "Option<String>"))]
    pub backlog_size: Option<ByteSize>,
    /// Spaces in use at once.
    pub spaces: usize,
    /// How long an unused space lives.
    pub space_idle: HumanDuration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            body: ByteSize::mib(64),
            decoded: ByteSize::mib(256),
            memory: ByteSize::mib(512),
            headers: ByteSize::kib(32),
            mime_parts: 1000,
            xml_depth: 256,
            connections: 10_000,
            idle: HumanDuration::seconds(60),
            slow_sender: HumanDuration::seconds(30),
            handlers: None,
            handler_wait: HumanDuration::seconds(10),
            transform_time: HumanDuration::seconds(30),
            // More than one target's workers, so that its slow steps leave room for others'.
            transform_processes: 12,
            journal: ByteSize::mib(32),
            records: ByteSize::gib(1),
            backlog: None,
            backlog_size: None,
            spaces: 1000,
            space_idle: HumanDuration::seconds(3600),
        }
    }
}

impl Limits {
    /// A size as a length in memory.
    pub fn bytes(size: ByteSize) -> usize {
        usize::try_from(size.0).unwrap_or(usize::MAX)
    }

    /// The limits that decoding a body observes.
    pub fn for_bodies(&self) -> body::DecodeLimits {
        body::DecodeLimits {
            wire: Limit::new(Self::bytes(self.body), "limits.body"),
            decoded: Limit::new(Self::bytes(self.decoded), "limits.decoded"),
            xml_depth: self.xml_depth,
            parts: self.mime_parts,
        }
    }
}

/// How contracts are delivered and retried.
#[derive(Clone, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct DeliverySettings {
    /// For one attempt at a target or a handler.
    pub timeout: HumanDuration,
    /// The first wait before a retry. Later ones double, up to a minute.
    pub retry_delay: HumanDuration,
    /// Past this many counted retries, a contract goes to Timeout.
    pub max_retries: u32,
    /// Deliveries at once to one node or handler, from one gateway.
    pub workers: usize,
    /// How long a silent gateway keeps its work before another takes it over.
    pub lease: HumanDuration,
}

impl Default for DeliverySettings {
    fn default() -> Self {
        Self {
            timeout: HumanDuration::seconds(50),
            retry_delay: HumanDuration::seconds(1),
            max_retries: 5,
            workers: 8,
            lease: HumanDuration::seconds(9),
        }
    }
}

/// When finished messages are archived and deleted.
#[derive(Clone, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct ArchiveSettings {
    /// How often archiving and purging run.
    pub every: HumanDuration,
    /// Finished messages older than this leave the live tables.
    pub after: HumanDuration,
    /// Archived messages older than this are deleted. By default they are kept.
    pub purge_after: Option<HumanDuration>,
    /// Logged synchronous calls older than this are deleted.
    pub log_retention: HumanDuration,
}

impl Default for ArchiveSettings {
    fn default() -> Self {
        const WEEK: HumanDuration = HumanDuration::seconds(7 * 86_400);
        Self {
            every: HumanDuration::seconds(3600),
            after: WEEK,
            purge_after: None,
            log_retention: WEEK,
        }
    }
}
