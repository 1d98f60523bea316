//! How a service's operations come into the catalog.

use std::sync::Arc;

use indexmap::IndexSet;

use super::Service;
use crate::catalog::{BuiltIn, Definitions, Messages, Rest};
use crate::model::{ANY_NODE, Routing, RoutingType};

/// An operation that a service brings.
pub(super) struct Offer {
    pub service: Service,
    /// For any node.
    pub routing: Routing,
    /// The name of the WSDL that has it.
    pub wsdl: Option<String>,
    pub rest: Option<Rest>,
    pub messages: Option<Messages>,
}

impl Offer {
    pub fn new(service: Service, operation: &str, version: &str) -> Self {
        Self {
            service,
            routing: Routing::new(ANY_NODE, operation, version, RoutingType::InboundSync),
            wsdl: None,
            rest: None,
            messages: None,
        }
    }

    /// Returns the operations that the service is to answer: the config's own if it has
    /// transactions for this, and otherwise the one that is added. Whatever the config says of an
    /// operation stands. The first `written` transactions are the config's.
    pub fn install(
        &self,
        definitions: &mut Definitions,
        written: usize,
    ) -> Result<Vec<String>, String> {
        let mut routings = self.own_routings(definitions, written);
        if let Some(routing) = routings.iter().find(|it| it.kind != self.routing.kind) {
            return Err(format!(
                "it answers calls, so the transaction {routing} must have the type IS."
            ));
        }

        let mut access = BuiltIn::Restricted;
        if routings.is_empty() {
            access = BuiltIn::Open;
            routings.push(self.routing.clone().into());
            definitions.transactions.extend_from_slice(&routings);
        }

        let mut names = IndexSet::new();
        for routing in routings {
            let entry = definitions.operations.entry(routing.operation.clone());
            let operation = Arc::make_mut(entry.or_default());
            operation.built_in = Some(access);
            operation.service = operation.service.take().or(self.wsdl.clone());
            operation.rest = operation.rest.take().or(self.rest.clone());
            if let Some(messages) = &self.messages {
                let version = operation.versions.entry(routing.version.clone());
                version.or_insert_with(|| messages.clone());
            }
            names.insert(routing.operation.clone());
        }
        Ok(names.into_iter().collect())
    }

    /// The inbound routings that go by one of its names, or take its request.
    fn own_routings(&self, definitions: &Definitions, written: usize) -> Vec<Arc<Routing>> {
        fn root_of(messages: &Messages) -> Option<&str> {
            Some(&messages.request.as_ref()?.element)
        }

        let request_root = self.messages.as_ref().and_then(root_of);
        let takes_its_request = |routing: &Routing| {
            let operation = definitions.operations.get(&routing.operation);
            let messages = operation.and_then(|it| it.versions.get(&routing.version));
            // Only a component's roots, which hold its name, belong to one service alone.
            matches!(self.service, Service::Component(..))
                && messages.is_some_and(|messages| root_of(messages) == request_root)
        };

        let (operation, wire_name) = (&self.routing.operation, self.routing.wire_name());
        let is_own = |routing: &&Arc<Routing>| {
            let is_named = routing.goes_by(operation) || routing.goes_by(&wire_name);
            routing.kind.is_inbound() && (is_named || takes_its_request(routing))
        };
        let routings = definitions.transactions[..written].iter();
        routings.filter(is_own).cloned().collect()
    }
}
