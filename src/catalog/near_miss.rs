//! Why a request found no routing, and what would have.

use std::sync::Arc;

use serde::Serialize;

use super::resolve::DatedRoutings;
use super::{Catalog, RoutingQuery};
use crate::model::{ANY_NODE, OperationName, Reason, Refusal, Routing, did_you_mean, list};

/// A refusal compares a name with at most this many others, so that its cost does not grow with
/// the catalog.
const MAX_COMPARED: usize = 400;
/// The same for nodes, whose names are fewer, and for what an administrator asks.
const MAX_COMPARED_UNSORTED: usize = 2000;
const MAX_OBJECTIONS: usize = 4;

/// One routing of the name that was asked for, and why it is not the one.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Candidate {
    pub transaction: Arc<Routing>,
    /// Null for the transaction that matches.
    pub objection: Option<String>,
}

impl Catalog {
    /// Every inbound routing that goes by the name, whatever its node, version or date.
    pub fn candidates_of_name(&self, query: RoutingQuery) -> Vec<Candidate> {
        let resolved = self.resolve(query).ok();
        let rivals = self.candidates(query);
        let why_outranked = |routing: &Arc<Routing>| {
            let is_rival = rivals.iter().any(|rival| Arc::ptr_eq(rival, routing));
            match &resolved {
                _ if !is_rival => "the node's own transaction comes first",
                None => "it fits, but so does another",
                Some(chosen) if chosen.operation == routing.operation => {
                    "it is not the default version"
                }
                Some(_) => "another operation of that name fits better",
            }
        };

        let by_node = self.inbound.get(self.bare_name(query.name)).into_iter();
        let mut indexes: Vec<_> = by_node
            .flat_map(|by_node| by_node.values().flatten())
            .collect();
        indexes.sort();

        let mut candidates = Vec::new();
        for history in indexes.into_iter().map(|index| &self.histories[*index]) {
            for routing in history.0.iter().take(MAX_COMPARED - candidates.len()) {
                let is_chosen = resolved
                    .as_ref()
                    .is_some_and(|chosen| Arc::ptr_eq(chosen, routing));
                let objection = self
                    .objection(query, history, routing)
                    .unwrap_or_else(|| why_outranked(routing).into());
                candidates.push(Candidate {
                    transaction: routing.clone(),
                    objection: (!is_chosen).then_some(objection),
                });
            }
        }
        candidates
    }

    /// For a stub, a fault, an expectation or a filter: why it can match nothing, if it names what
    /// the catalog does not have.
    pub fn check_names(&self, operation: Option<&str>, node: Option<&str>) -> Option<String> {
        if let Some(problem) = operation.and_then(|name| self.check_operation(name)) {
            return Some(problem);
        }

        let node = node?;
        if self.node(node).is_some() || node == self.local_node() {
            return None;
        }
        Some(matches_nothing("node", node, self.nearest_node(node)))
    }

    pub fn nearest_node(&self, name: &str) -> Option<String> {
        let nodes = self.definitions.nodes.keys().map(String::as_str);
        did_you_mean(name, nodes.take(MAX_COMPARED_UNSORTED))
    }

    pub(super) fn no_routing(&self, query: RoutingQuery) -> Refusal {
        let RoutingQuery { node, name, .. } = query;
        let mode = query
            .mode
            .map(|mode| format!(" {mode}"))
            .unwrap_or_default();
        let version = query
            .version
            .map(|version| format!(" in version {version}"))
            .unwrap_or_default();
        let explanation =
            format!("The node {node} has no active inbound{mode} transaction for {name}{version}.");

        let hint = self
            .near_miss(query)
            .unwrap_or_else(|| "Add a [[transaction]] for it, of type IA or IS.".into());
        Refusal::new(Reason::NoTransaction, explanation)
            .with_parameters([name])
            .with_hint(hint)
    }

    fn check_operation(&self, text: &str) -> Option<String> {
        let name = self.parse_name(text);
        let mut routings = self.definitions.transactions.iter();
        if self.has_operation(name.operation) {
            let is_known = name.version.is_none() || routings.any(|routing| routing.name() == name);
            return (!is_known).then(|| matches_nothing("operation", text, None));
        }

        if let Some(history) = self.inbound_histories(text).next() {
            let operation = &history.first().operation;
            return Some(format!(
                "{text} is an external name, so this matches nothing. Write its operation, \
                 {operation}."
            ));
        }

        let known = routings.map(|routing| routing.operation.as_str());
        let stem = OperationName::guess(text).operation;
        let near = did_you_mean(stem, known.take(MAX_COMPARED_UNSORTED));
        Some(matches_nothing("operation", text, near))
    }

    fn near_miss(&self, query: RoutingQuery) -> Option<String> {
        let name = self.bare_name(query.name);
        let node = query.node;

        let objections: Vec<_> = self
            .histories_of(name, node)
            .chain(self.histories_of(name, ANY_NODE))
            .filter_map(|history| {
                let routing = history
                    .current(query.today)
                    .map_or(history.first(), Arc::as_ref);
                let objection = self.objection(query, history, routing)?;
                Some(format!("There is {routing}, but {objection}."))
            })
            .take(MAX_OBJECTIONS)
            .collect();
        if !objections.is_empty() {
            return Some(objections.join(" "));
        }

        if let Some(by_node) = self.inbound.get(name) {
            // One more than `list` shows, so that it says "and more".
            let mut owners: Vec<_> = by_node.keys().take(9).collect();
            owners.sort();
            return Some(format!(
                "{name} belongs to {}. Send as that node, or add a [[transaction]] for {node}.",
                list(owners)
            ));
        }
        if name == self.local_node() {
            return Some(format!(
                "That is this gateway's node. In a REST path it is told from the operation by the \
                 version: {name}/OPERATION.v1/."
            ));
        }
        if self.outbound.contains_key(name) {
            return Some(format!(
                "{name} has only outbound transactions. Add one of type IA or IS for {node}."
            ));
        }

        did_you_mean(query.name, self.neighbours(query.name))
            .or_else(|| did_you_mean(name, self.neighbours(name)))
    }

    /// Why `routing` does not fit, if it does not.
    fn objection(
        &self,
        query: RoutingQuery,
        history: &DatedRoutings,
        routing: &Routing,
    ) -> Option<String> {
        let Routing {
            node,
            version,
            effective,
            ..
        } = routing;
        if node != query.node && node != ANY_NODE {
            return Some(format!("it belongs to the node {node}"));
        }

        let after_name = query.name.strip_prefix(self.bare_name(query.name));
        let in_name = after_name.and_then(|rest| rest.strip_prefix('.'));
        let mut asked_for = in_name.into_iter().chain(query.version);
        match asked_for.find(|asked| asked != version) {
            Some(asked) if asked.eq_ignore_ascii_case(version) => {
                return Some(format!(
                    "the request says {asked}, and only the case differs: write {version}"
                ));
            }
            Some(asked) => return Some(format!("the request asks for version {asked}")),
            None => {}
        }

        let mode = routing.kind.mode();
        if let Some(asked) = query.mode.filter(|asked| *asked != mode) {
            return Some(format!("the request says {asked}, and it is {mode}"));
        }

        if *effective > query.today {
            return Some(format!("it is not effective until {effective}"));
        }
        if let Some(current) = history.current(query.today)
            && current.effective > *effective
        {
            return Some(format!("the row of {} replaced it", current.effective));
        }

        if !routing.active {
            return Some(format!(
                "it is inactive for the node {node}: set active = true"
            ));
        }
        if !routing.goes_by(query.name) {
            return Some(format!(
                "since {effective} it goes by {}",
                routing.wire_name()
            ));
        }
        None
    }

    /// The name without its version, whether or not the catalog has that version.
    fn bare_name<'a>(&self, text: &'a str) -> &'a str {
        let is_known =
            |name: &str| self.inbound.contains_key(name) || self.outbound.contains_key(name);
        let stems = || OperationName::readings(text).map(|name| name.operation);

        match stems().find(|stem| is_known(stem)) {
            Some(stem) => stem,
            None if self.inbound.contains_key(text) => text,
            None => stems().last().unwrap_or(text),
        }
    }

    /// The inbound names that sort nearest to `name`.
    fn neighbours(&self, name: &str) -> impl Iterator<Item = &str> {
        let names = &self.inbound_names;
        let lower = name.to_lowercase();
        let place = names.partition_point(|known| known.to_lowercase() < lower);

        let first = place
            .saturating_sub(MAX_COMPARED / 2)
            .min(names.len().saturating_sub(MAX_COMPARED));
        names[first..].iter().take(MAX_COMPARED).map(String::as_str)
    }
}

fn matches_nothing(noun: &str, name: &str, near: Option<String>) -> String {
    let problem = format!("The catalog has no {noun} {name}, so this matches nothing.");
    match near {
        Some(near) => format!("{problem} {near}"),
        None => problem,
    }
}
