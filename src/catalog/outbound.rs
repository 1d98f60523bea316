//! The routings that send messages out.

use std::sync::Arc;

use jiff::civil::Date;

use super::{Catalog, Node};
use crate::model::{OperationName, Reason, Refusal, Routing, RoutingType};

impl Catalog {
    /// The current routings, active or not, that send one version of an operation out.
    pub fn outbound(
        &self,
        name: OperationName,
        kind: RoutingType,
        today: Date,
    ) -> impl Iterator<Item = &Arc<Routing>> {
        let indexes = self.outbound.get(name.operation).into_iter().flatten();
        indexes
            .filter_map(move |index| self.histories[*index].current(today))
            .filter(move |routing| routing.name() == name && routing.kind == kind)
    }

    /// The node that a message is bound for. The config may have changed since that was decided.
    pub fn target_node(&self, name: &str) -> Result<&Node, Refusal> {
        let Some(node) = self.node(name) else {
            let explanation = format!("The node {name} is no longer in the config. Put it back.");
            return Err(Refusal::new(Reason::UnknownNode, explanation));
        };

        if !node.active {
            let explanation = format!("The node {name} is inactive. Set active = true on it.");
            return Err(Refusal::new(Reason::InactiveNode, explanation));
        }
        Ok(node)
    }

    /// The routing that takes a message to `node` today, or why there is none.
    pub fn routing_to(
        &self,
        node: &str,
        name: OperationName,
        kind: RoutingType,
    ) -> Result<&Routing, Refusal> {
        self.target_node(node)?;

        let mut routings = self.outbound(name, kind, super::today());
        let problem = match routings.find(|routing| routing.node == node) {
            Some(routing) if routing.active => return Ok(routing),
            Some(_) => "is inactive. Set active = true on its transaction".to_owned(),
            None => format!("is missing. Add a [[transaction]] of type {kind}"),
        };

        let explanation = format!("The routing of {name} to {node} {problem}.");
        Err(Refusal::new(Reason::NoTransaction, explanation).with_parameters([&name.to_string()]))
    }
}
