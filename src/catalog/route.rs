//! Where a message goes. It is decided here, once, when the message is admitted.

use std::sync::Arc;

use jiff::civil::Date;

use super::{Catalog, NodeKind, Operation};
use crate::body::Expect;
use crate::model::{
    Destination, IbInfo, Mode, OperationName, Reason, Refusal, Routing, RoutingType, did_you_mean,
    list,
};

/// The way of one message through the gateway.
pub struct Route {
    pub inbound: Arc<Routing>,
    pub operation: Option<Arc<Operation>>,
    /// Never empty. An asynchronous message takes them all. A synchronous call tries them in
    /// order, until one does not decline it.
    pub hops: Vec<Hop>,
    /// The local node takes part. It does not when the sender named another node.
    pub is_for_local_node: bool,
    /// What the body must be, which follows from who receives it.
    pub expect: Expect,
}

/// A destination, and the routing that leads to it: the outbound one for a node, and otherwise
/// the inbound one.
#[derive(Clone)]
pub struct Hop {
    pub destination: Destination,
    pub routing: Arc<Routing>,
}

/// What a route depends on, besides the catalog.
pub struct RouteRequest<'a> {
    pub inbound: Arc<Routing>,
    pub sender: &'a str,
    pub ib_info: &'a IbInfo,
    pub origin: MessageOrigin,
    /// A stub may want to answer it.
    pub is_stubbed: bool,
    pub today: Date,
}

/// How a message came to the gateway.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum MessageOrigin {
    /// From a sender, by any connector but REST.
    Sender,
    /// From a sender by REST, where PeopleSoft takes any text and not only XML.
    RestSender,
    /// The local node publishes it, for the other nodes.
    LocalNode,
}

impl Route {
    pub fn mode(&self) -> Mode {
        self.inbound.kind.mode()
    }

    pub fn destinations(&self) -> impl Iterator<Item = &Destination> {
        self.hops.iter().map(|hop| &hop.destination)
    }

    /// The other systems that it goes to.
    pub fn nodes(&self) -> impl Iterator<Item = &str> {
        self.destinations().filter_map(Destination::node)
    }

    /// Whether any of its routings has conditions, or changes messages.
    pub fn has_rules(&self) -> bool {
        self.inbound.rules.is_some() || self.hops.iter().any(|hop| hop.routing.rules.is_some())
    }

    /// A hop that stays with the local node.
    pub fn local_hop(&self, destination: Destination) -> Hop {
        Hop {
            destination,
            routing: self.inbound.clone(),
        }
    }

    /// The route that is left when the routings' conditions have been judged. Only now need a call
    /// have no more than one target.
    pub fn with_hops(&self, hops: Vec<Hop>) -> Result<Self, Refusal> {
        let to_nodes = hops.iter().filter(|hop| hop.destination.node().is_some());
        let routings: Vec<_> = to_nodes.map(|hop| &hop.routing).collect();
        if self.mode() == Mode::Sync && routings.len() > 1 {
            return Err(several_answers(&self.inbound, &routings));
        }

        Ok(Self {
            inbound: self.inbound.clone(),
            operation: self.operation.clone(),
            hops,
            ..*self
        })
    }

    /// Whether a handler's answer to an asynchronous message is sent back to the sender.
    pub fn has_async_reply(&self) -> bool {
        let operation = self.operation.as_ref();
        self.is_for_local_node && operation.is_some_and(|operation| operation.async_reply)
    }
}

impl Catalog {
    pub fn route(&self, request: RouteRequest) -> Result<Route, Refusal> {
        let chosen = self.chosen_node(request.ib_info)?;
        let to_nodes = self.hops_to_nodes(&request, chosen)?;
        let operation = self.operation(&request.inbound.operation).cloned();

        let is_for_local_node = chosen.is_none() && request.origin != MessageOrigin::LocalNode;
        let local = |destination| Hop {
            destination,
            routing: request.inbound.clone(),
        };
        let to_stub = (is_for_local_node && request.is_stubbed).then(|| local(Destination::Stub));
        let to_handlers = operation
            .iter()
            .filter(|_| is_for_local_node)
            .flat_map(|operation| operation.handlers.keys())
            .map(|name| local(Destination::Handler(name.clone())));

        let is_async = request.inbound.kind.mode() == Mode::Async;
        let mut hops = Vec::new();
        if is_async {
            hops.extend(to_nodes.into_iter().chain(to_handlers).chain(to_stub));
        } else {
            // A stub comes first, so that a test can stand in for part of a real target.
            hops.extend(to_stub.into_iter().chain(to_handlers).chain(to_nodes));
        }
        let is_built_in = operation.as_ref().is_some_and(|it| it.built_in.is_some());
        let has_only_stubs = hops.iter().all(|hop| hop.destination == Destination::Stub);
        if is_built_in && is_for_local_node && !is_async && has_only_stubs {
            hops.push(local(Destination::Application));
        }
        if hops.is_empty() {
            // The stubs can tell a caller best why nothing answers.
            let last_resort = if is_async {
                Destination::Discard
            } else {
                Destination::Stub
            };
            hops.push(local(last_resort));
        }

        let for_peoplesoft = hops.iter().any(|hop| self.is_peoplesoft(&hop.destination));
        let expect = match (for_peoplesoft, request.origin) {
            (false, _) => Expect::AnyText,
            (true, MessageOrigin::RestSender) => Expect::Utf8Text,
            (true, _) => Expect::Xml,
        };
        Ok(Route {
            inbound: request.inbound,
            operation,
            hops,
            is_for_local_node,
            expect,
        })
    }

    /// Today's form of the inbound routing that a stored message came by, active or not. `node`
    /// is the routing's own, which may stand for any sender.
    pub fn routing_from(
        &self,
        node: &str,
        name: OperationName,
        kind: RoutingType,
    ) -> Result<&Routing, Refusal> {
        let today = super::today();
        let mut routings = self
            .inbound_histories(name.operation)
            .filter_map(|history| history.current(today));
        let found = routings.find(|it| it.node == node && it.name() == name && it.kind == kind);

        found.map(Arc::as_ref).ok_or_else(|| {
            let explanation = format!(
                "The routing of {name} from {node}, whose rules this message must pass, is \
                 missing. Put its [[transaction]] back."
            );
            Refusal::new(Reason::NoTransaction, explanation).with_parameters([&name.to_string()])
        })
    }

    /// Whether a destination is PeopleSoft, which takes only XML. The local node stands for it.
    pub fn is_peoplesoft(&self, destination: &Destination) -> bool {
        let Some(name) = destination.node() else {
            return true;
        };
        self.node(name)
            .is_some_and(|node| node.kind == NodeKind::PeopleSoft)
    }

    /// The node that the sender chose, unless it left the choice to the hub.
    pub fn chosen_node<'a>(&self, ib_info: &'a IbInfo) -> Result<Option<&'a str>, Refusal> {
        let local_node = self.local_node();
        let Some(name) = ib_info.destination().filter(|name| *name != local_node) else {
            return Ok(None);
        };
        if self.node(name).is_some() {
            return Ok(Some(name));
        }

        let hint = did_you_mean(name, [local_node])
            .or_else(|| self.nearest_node(name))
            .unwrap_or_else(|| format!("The local node is {local_node}."));
        let problem = "is neither this gateway nor a node that it sends to";
        Err(wrong_destination(name, problem).with_hint(hint))
    }

    fn hops_to_nodes(
        &self,
        request: &RouteRequest,
        chosen: Option<&str>,
    ) -> Result<Vec<Hop>, Refusal> {
        let inbound = &request.inbound;
        let is_live = |routing: &&Arc<Routing>| {
            routing.active && self.node(&routing.node).is_some_and(|node| node.active)
        };
        let mut live = self
            .outbound(inbound.name(), inbound.kind.outbound(), request.today)
            .filter(is_live);
        let has_visited = |node: &str| request.ib_info.visited().any(|visited| visited == node);
        let has_been_at = |node: &str| node == request.sender || has_visited(node);

        let routings: Vec<_> = match chosen {
            None => live.filter(|routing| !has_been_at(&routing.node)).collect(),
            Some(name) => match live.find(|routing| routing.node == name) {
                None => return Err(no_routing_to(name, inbound)),
                Some(_) if has_been_at(name) => return Err(looping(name)),
                Some(routing) => vec![routing],
            },
        };
        let unconditional = routings.iter().filter(|routing| routing.rules.is_none());
        if inbound.kind.mode() == Mode::Sync && unconditional.count() > 1 {
            return Err(several_answers(inbound, &routings));
        }
        if has_visited(self.local_node()) {
            return Err(looping(self.local_node()));
        }

        let hops = routings.into_iter().map(|routing| Hop {
            destination: Destination::Node(routing.node.clone()),
            routing: routing.clone(),
        });
        Ok(hops.collect())
    }
}

fn wrong_destination(name: &str, problem: &str) -> Refusal {
    let explanation = format!(
        "The destination {name} {problem}. Correct To or FinalDestination, or leave them out."
    );
    Refusal::new(Reason::WrongDestination, explanation).with_parameters([name])
}

fn no_routing_to(node: &str, inbound: &Routing) -> Refusal {
    let name = inbound.name();
    let problem = format!("is inactive, or has no active outbound transaction for {name}");
    let hint = format!(
        "Add a [[transaction]] of type {} for it.",
        inbound.kind.outbound()
    );
    wrong_destination(node, &problem).with_hint(hint)
}

fn looping(node: &str) -> Refusal {
    let explanation =
        format!("The message has already been at {node}. Remove the routing that sends it back.");
    Refusal::new(Reason::Loop, explanation)
}

fn several_answers(inbound: &Routing, outbound: &[&Arc<Routing>]) -> Refusal {
    let explanation = format!(
        "A synchronous call has one answer, and {inbound} has {} targets. Name one in To.",
        outbound.len()
    );
    let nodes = list(outbound.iter().map(|routing| &routing.node));
    Refusal::new(Reason::AmbiguousTransaction, explanation)
        .with_hint(format!("The candidates are {nodes}."))
}
