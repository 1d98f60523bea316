//! Between a [`Destination`] and the strings that stand for it in a contract's row.

use serde::{Deserialize, Serialize};

use super::{Count, Item};
use crate::catalog::{Catalog, Hop};
use crate::model::{Destination, Kind};

/// The ACTIONNAME of a contract that a stub handles.
const STUB: &str = "STUB";
/// The ACTIONNAME of a contract that has nothing to run. Its routing is empty, which tells it
/// from a handler of that name.
const NO_HANDLER: &str = "NONE";
/// The ROUTINGDEFNNAME of the contract that carries an asynchronous reply. It goes to the sender,
/// which tells it from a routing of that name.
const ASYNC_REPLY: &str = "ASYNC_REPLY";

/// A contract that is yet to be made, as it is stored in its instance's plan.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct PlannedContract {
    pub kind: Kind,
    pub target: String,
    pub routing: String,
}

/// One system that contracts are delivered to. It has its own workers, and its own outages.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum TargetId {
    Node(String),
    /// Handlers of different operations are different systems, even under one name.
    Handler {
        operation: String,
        name: String,
    },
}

impl PlannedContract {
    /// The plan for a route. That of a message that goes nowhere is empty.
    pub fn all(hops: &[Hop]) -> Vec<Self> {
        let stub_is_shadowed = hops
            .iter()
            .any(|hop| matches!(&hop.destination, Destination::Handler(name) if name == STUB));

        let mut contracts = Vec::new();
        for Hop {
            destination,
            routing,
        } in hops
        {
            let (kind, target) = match destination {
                Destination::Node(name) => (Kind::Publication, name.as_str()),
                Destination::Handler(name) => (Kind::Subscription, name.as_str()),
                Destination::Stub if !stub_is_shadowed => (Kind::Subscription, STUB),
                Destination::Stub
                | Destination::Application
                | Destination::Discard
                | Destination::Reply(_) => continue,
            };
            contracts.push(Self {
                kind,
                target: target.into(),
                routing: routing.routing_name(),
            });
        }
        contracts
    }

    pub fn discard() -> Self {
        Self {
            kind: Kind::Subscription,
            target: NO_HANDLER.into(),
            routing: String::new(),
        }
    }

    pub fn reply_to(sender: &str) -> Self {
        Self {
            kind: Kind::Publication,
            target: sender.into(),
            routing: ASYNC_REPLY.into(),
        }
    }

    pub fn is_discard(&self) -> bool {
        is_discard(self.kind, &self.target, &self.routing)
    }
}

impl Item {
    /// Where a contract goes, or `None` for an instance. The row of a stub is the same as that of
    /// a handler named STUB, so the catalog has to tell them apart.
    pub fn destination(&self, catalog: &Catalog) -> Option<Destination> {
        let target = self.target.clone();
        let has_handler = || {
            let operation = catalog.operation(&self.operation);
            operation.is_some_and(|operation| operation.handlers.contains_key(&self.target))
        };

        Some(match self.kind {
            Kind::Instance => return None,
            Kind::Publication if self.routing == ASYNC_REPLY && target == self.sender => {
                Destination::Reply(target)
            }
            Kind::Publication => Destination::Node(target),
            _ if is_discard(self.kind, &target, &self.routing) => Destination::Discard,
            Kind::Subscription if target == STUB && !has_handler() => Destination::Stub,
            Kind::Subscription => Destination::Handler(target),
        })
    }

    pub fn target_id(&self) -> TargetId {
        TargetId::new(self.kind, &self.target, &self.operation)
    }
}

impl Count {
    pub fn target_id(&self) -> TargetId {
        TargetId::new(self.kind, &self.target, &self.operation)
    }
}

impl TargetId {
    pub(super) fn new(kind: Kind, target: &str, operation: &str) -> Self {
        match kind {
            Kind::Publication => Self::Node(target.into()),
            Kind::Subscription | Kind::Instance => Self::Handler {
                operation: operation.into(),
                name: target.into(),
            },
        }
    }

    /// The kind of its contracts.
    pub fn kind(&self) -> Kind {
        match self {
            Self::Node(_) => Kind::Publication,
            Self::Handler { .. } => Kind::Subscription,
        }
    }

    pub fn name(&self) -> &str {
        let (Self::Node(name) | Self::Handler { name, .. }) = self;
        name
    }
}

fn is_discard(kind: Kind, target: &str, routing: &str) -> bool {
    kind == Kind::Subscription && target == NO_HANDLER && routing.is_empty()
}
