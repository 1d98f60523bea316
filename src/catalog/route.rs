//! From an inbound transaction to the outbound ones that carry it on.

use std::sync::Arc;

use jiff::civil::Date;

use super::Catalog;
use crate::model::{IbInfo, Mode, Reason, Refusal, Routing, RoutingType, list};

impl Catalog {
    /// The current rows, active or not, that send one version of an operation out.
    pub fn outbound(
        &self,
        operation: &str,
        version: &str,
        kind: RoutingType,
        today: Date,
    ) -> impl Iterator<Item = &Arc<Routing>> {
        let histories = self
            .outbound
            .get(operation)
            .into_iter()
            .flatten()
            .map(|index| &self.histories[*index]);
        histories
            .filter_map(move |history| history.current(today))
            .filter(move |row| row.version == version && row.kind == kind)
    }

    /// The node that the sender chose, unless it left the choice to the hub.
    pub fn chosen_destination<'a>(&self, ib_info: &'a IbInfo) -> Result<Option<&'a str>, Refusal> {
        match ib_info
            .destination()
            .filter(|name| *name != self.local_node())
        {
            Some(name) if self.node(name).is_none() => {
                let near = crate::model::did_you_mean(name, [self.local_node()])
                    .or_else(|| self.nearest_node(name));
                Err(
                    wrong_destination(name, "is neither this gateway nor a node that it sends to")
                        .with_hint(near.unwrap_or_else(|| {
                            format!("The local node is {}.", self.local_node())
                        })),
                )
            }
            chosen => Ok(chosen),
        }
    }

    /// The targets of a message. None means that it stays with the local node.
    pub fn route(
        &self,
        inbound: &Routing,
        sender: &str,
        ib_info: &IbInfo,
        today: Date,
    ) -> Result<Vec<Arc<Routing>>, Refusal> {
        let is_live = |row: &&Arc<Routing>| {
            row.active && self.node(&row.node).is_some_and(|node| node.active)
        };
        let mut live = self
            .outbound(
                &inbound.operation,
                &inbound.version,
                inbound.kind.outbound(),
                today,
            )
            .filter(is_live);
        let has_been =
            |node: &str| node == sender || ib_info.visited().any(|visited| visited == node);
        let looping = |node| {
            let explanation = format!(
                "The message has already been at {node}. Remove the routing that sends it back."
            );
            Refusal::new(Reason::Loop, explanation)
        };
        let targets: Vec<_> = match self.chosen_destination(ib_info)? {
            None => live.filter(|row| !has_been(&row.node)).cloned().collect(),
            Some(name) => {
                let row = live.find(|row| row.node == name).ok_or_else(|| {
                    wrong_destination(
                        name,
                        &format!(
                            "is inactive, or has no active outbound transaction for {}",
                            inbound.versioned_name()
                        ),
                    )
                    .with_hint(format!(
                        "Add a [[transaction]] of type {} for it.",
                        inbound.kind.outbound()
                    ))
                })?;
                vec![
                    (!has_been(name))
                        .then(|| row.clone())
                        .ok_or_else(|| looping(name))?,
                ]
            }
        };
        if inbound.kind.mode() == Mode::Sync && targets.len() > 1 {
            let explanation = format!(
                "A synchronous call has one answer, and {inbound} has {} targets. Name one in To.",
                targets.len()
            );
            let nodes = list(targets.iter().map(|row| &row.node));
            return Err(Refusal::new(Reason::AmbiguousTransaction, explanation)
                .with_hint(format!("The candidates are {nodes}.")));
        }
        if ib_info
            .visited()
            .any(|visited| visited == self.local_node())
        {
            return Err(looping(self.local_node()));
        }
        Ok(targets)
    }
}

fn wrong_destination(name: &str, problem: &str) -> Refusal {
    let explanation = format!(
        "The destination {name} {problem}. Correct To or FinalDestination, or leave them out."
    );
    Refusal::new(Reason::WrongDestination, explanation).with_parameters([name])
}
