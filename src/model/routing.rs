use std::fmt;

use jiff::civil::Date;
use serde::Serialize;

use super::keywords;

/// The node name of a transaction that is open to every sender.
pub const ANY_NODE: &str = "*";
/// The node that a request with no requesting node comes from.
pub const ANONYMOUS: &str = "ANONYMOUS";

keywords! {
    pub enum RoutingType {
        InboundAsync = "IA",
        InboundSync = "IS",
        OutboundAsync = "OA",
        OutboundSync = "OS",
    }
}

keywords! {
    /// A request's OperationType.
    pub enum Mode {
        Sync = "sync",
        Async = "async",
        Ping = "ping",
    }
}

keywords! {
    /// How much of a synchronous call is kept.
    #[derive(Default)]
    pub enum LogLevel {
        Header = "header",
        Detail = "detail",
        #[default]
        None = "none",
    }
}

/// A PSNODETRX row.
#[derive(Clone, Debug, Serialize)]
pub struct Routing {
    pub node: String,
    pub operation: String,
    pub version: String,
    #[serde(rename = "type")]
    pub kind: RoutingType,
    pub external_name: Option<String>,
    pub effective: Date,
    pub active: bool,
    pub log: LogLevel,
    pub routing: Option<String>,
}

/// Whether `given` is `operation`, alone or with its version.
pub fn is_named(given: &str, operation: &str, version: &str) -> bool {
    given
        .strip_prefix(operation)
        .is_some_and(|rest| rest.is_empty() || rest.strip_prefix('.') == Some(version))
}

impl RoutingType {
    pub fn is_inbound(self) -> bool {
        matches!(self, Self::InboundAsync | Self::InboundSync)
    }

    pub fn mode(self) -> Mode {
        match self {
            Self::InboundAsync | Self::OutboundAsync => Mode::Async,
            Self::InboundSync | Self::OutboundSync => Mode::Sync,
        }
    }

    pub fn outbound(self) -> Self {
        if self.mode() == Mode::Async {
            Self::OutboundAsync
        } else {
            Self::OutboundSync
        }
    }
}

impl Routing {
    /// PeopleSoft's date for "since always".
    pub const ALWAYS: Date = jiff::civil::date(1900, 1, 1);

    pub fn new(node: &str, operation: &str, version: &str, kind: RoutingType) -> Self {
        Self {
            node: node.into(),
            operation: operation.into(),
            version: version.into(),
            kind,
            external_name: None,
            effective: Self::ALWAYS,
            active: true,
            log: LogLevel::None,
            routing: None,
        }
    }

    /// `NAME.version`.
    pub fn versioned_name(&self) -> String {
        [&self.operation, ".", &self.version].concat()
    }

    /// The name that the other side knows: the external name if there is one.
    pub fn wire_name(&self) -> String {
        self.external_name
            .clone()
            .unwrap_or_else(|| self.versioned_name())
    }

    /// Its ROUTINGDEFNNAME.
    pub fn routing_name(&self) -> String {
        let node = if self.node == ANY_NODE {
            "ANY"
        } else {
            &self.node
        };
        self.routing
            .clone()
            .unwrap_or_else(|| format!("{node}_{}_{}_{}", self.operation, self.version, self.kind))
    }
}

impl fmt::Display for Routing {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}.{} ({})", self.operation, self.version, self.kind)
    }
}
