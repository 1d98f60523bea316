use std::fmt;

use jiff::civil::Date;
use serde::Serialize;

use super::{OperationName, keywords};

/// The node name of a routing that is open to every sender.
pub const ANY_NODE: &str = "*";
/// The node that a request with no requesting node comes from.
pub const ANONYMOUS: &str = "ANONYMOUS";

keywords! {
    /// Which way a routing carries messages, and whether their senders wait for an answer.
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

/// Lets one version of an operation come in from a node, or go out to one. It is a
/// `[[transaction]]` in the config, and a PSNODETRX row in PeopleSoft.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Routing {
    pub node: String,
    pub operation: String,
    pub version: String,
    #[serde(rename = "type")]
    pub kind: RoutingType,
    pub external_name: Option<String>,
    #[cfg_attr(test, schemars(with = "String"))]
    pub effective: Date,
    pub active: bool,
    pub log: LogLevel,
    pub routing: Option<String>,
    /// Set if it has conditions, or changes its messages.
    #[serde(skip)]
    pub rules: Option<RulesId>,
}

/// The place of a routing's rules among those of its config.
#[derive(Clone, Copy, Debug)]
pub struct RulesId(pub usize);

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

    pub fn inbound(self) -> Self {
        if self.mode() == Mode::Async {
            Self::InboundAsync
        } else {
            Self::InboundSync
        }
    }

    pub fn outbound(self) -> Self {
        Self::outbound_for(self.mode())
    }

    pub fn outbound_for(mode: Mode) -> Self {
        if mode == Mode::Async {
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
            rules: None,
        }
    }

    pub fn name(&self) -> OperationName<'_> {
        OperationName::new(&self.operation, &self.version)
    }

    /// Whether `text` is its operation or its external name, alone or with its version.
    pub fn goes_by(&self, text: &str) -> bool {
        let is_named = |name: &str| OperationName::new(name, &self.version).is_named_by(text);
        is_named(&self.operation) || self.external_name.as_deref().is_some_and(is_named)
    }

    /// `NAME.version`.
    pub fn versioned_name(&self) -> String {
        self.name().to_string()
    }

    /// The name that the other side knows: the external name if there is one.
    pub fn wire_name(&self) -> String {
        self.external_name
            .clone()
            .unwrap_or_else(|| self.versioned_name())
    }

    /// Its ROUTINGDEFNNAME.
    pub fn routing_name(&self) -> String {
        if let Some(name) = &self.routing {
            return name.clone();
        }

        let node = match self.node.as_str() {
            ANY_NODE => "ANY",
            node => node,
        };
        format!("{node}_{}_{}_{}", self.operation, self.version, self.kind)
    }
}

impl fmt::Display for Routing {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} ({})", self.name(), self.kind)
    }
}
