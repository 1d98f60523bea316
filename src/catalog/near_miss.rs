//! Why a request found no transaction, and what would have.

use std::sync::Arc;

use serde::Serialize;

use super::resolve::DatedRoutings;
use super::{Catalog, RoutingQuery};
use crate::model::{ANY_NODE, Reason, Refusal, Routing, did_you_mean, list};

/// A refusal compares a name with at most this many others, so its cost does not grow with the catalog.
const COMPARED: usize = 400;

/// One transaction of the name that was asked for, and why it is not the one.
#[derive(Serialize)]
pub struct Candidate {
    pub transaction: Arc<Routing>,
    /// `None` for the transaction that matches.
    pub objection: Option<String>,
}

impl Catalog {
    /// Every inbound row that goes by the name, whatever its node, version or date.
    pub fn candidates_of_name(&self, ask: RoutingQuery) -> Vec<Candidate> {
        let resolved = self.resolve(ask).ok();
        let rivals = self.candidates(ask);
        let by_node = self.inbound.get(self.bare_name(ask.name));
        let mut indexes: Vec<_> = by_node
            .into_iter()
            .flat_map(|by_node| by_node.values().flatten())
            .collect();
        indexes.sort();
        let rows = indexes.into_iter().map(|index| &self.histories[*index]);
        let rows = rows.flat_map(|history| history.0.iter().map(move |row| (history, row)));
        let verdict = |(history, row): (&DatedRoutings, &Arc<Routing>)| {
            let outranked = match (
                rivals.iter().any(|rival| Arc::ptr_eq(rival, row)),
                &resolved,
            ) {
                (true, Some(_)) => "it is not the default version",
                (true, None) => "it fits, but so does another",
                (false, _) => "the node's own transaction comes first",
            };
            let chosen = resolved
                .as_ref()
                .is_some_and(|resolved| Arc::ptr_eq(resolved, row));
            let objection = (!chosen).then(|| {
                self.objection(ask, history, row)
                    .unwrap_or_else(|| outranked.into())
            });
            Candidate {
                transaction: row.clone(),
                objection,
            }
        };
        rows.take(COMPARED).map(verdict).collect()
    }

    pub(super) fn no_transaction(&self, ask: RoutingQuery) -> Refusal {
        let version = ask
            .version
            .map(|version| format!(" in version {version}"))
            .unwrap_or_default();
        let mode = ask.mode.map(|mode| format!(" {mode}")).unwrap_or_default();
        let explanation = format!(
            "The node {} has no active inbound{mode} transaction for {}{version}.",
            ask.node, ask.name
        );
        let add = "Add a [[transaction]] for it, of type IA or IS.";
        Refusal::new(Reason::NoTransaction, explanation)
            .with_parameters([ask.name])
            .with_hint(self.near_miss(ask).unwrap_or_else(|| add.into()))
    }

    fn near_miss(&self, ask: RoutingQuery) -> Option<String> {
        let name = self.bare_name(ask.name);
        let reachable = self
            .histories_of(name, ask.node)
            .chain(self.histories_of(name, ANY_NODE));
        let objections = reachable.filter_map(|history| {
            let row = history
                .current(ask.today)
                .map_or(history.first(), Arc::as_ref);
            Some(format!(
                "There is {row}, but {}.",
                self.objection(ask, history, row)?
            ))
        });
        let objections: Vec<_> = objections.take(4).collect();
        if !objections.is_empty() {
            return Some(objections.join(" "));
        }
        if let Some(by_node) = self.inbound.get(name) {
            let mut owners: Vec<_> = by_node.keys().take(9).collect();
            owners.sort();
            return Some(format!(
                "{name} belongs to {}. Send as that node, or add a [[transaction]] for {}.",
                list(owners),
                ask.node
            ));
        }
        if name == self.local_node() {
            return Some(format!(
                "That is this gateway's node. In a REST path it is told from the operation by the version: {name}/OPERATION.v1/."
            ));
        }
        if self.outbound.contains_key(name) {
            return Some(format!(
                "{name} has only outbound transactions. Add one of type IA or IS for {}.",
                ask.node
            ));
        }
        did_you_mean(ask.name, self.neighbours(ask.name))
            .or_else(|| did_you_mean(name, self.neighbours(name)))
    }

    fn objection(
        &self,
        ask: RoutingQuery,
        history: &DatedRoutings,
        row: &Routing,
    ) -> Option<String> {
        let in_name = ask
            .name
            .strip_prefix(self.bare_name(ask.name))
            .and_then(|rest| rest.strip_prefix('.'));
        let other_version = [in_name, ask.version]
            .into_iter()
            .flatten()
            .find(|version| *version != row.version);
        let current = history.current(ask.today);
        Some(if row.node != ask.node && row.node != ANY_NODE {
            format!("it belongs to the node {}", row.node)
        } else if let Some(version) = other_version {
            match version.eq_ignore_ascii_case(&row.version) {
                true => format!(
                    "the request says {version}, and only the case differs: write {}",
                    row.version
                ),
                false => format!("the request asks for version {version}"),
            }
        } else if let Some(mode) = ask.mode.filter(|mode| *mode != row.kind.mode()) {
            format!("the request says {mode}, and it is {}", row.kind.mode())
        } else if row.effective > ask.today {
            format!("it is not effective until {}", row.effective)
        } else if let Some(later) = current.filter(|current| current.effective > row.effective) {
            format!("the row of {} replaced it", later.effective)
        } else if !row.active {
            format!(
                "it is inactive for the node {}: set active = true",
                row.node
            )
        } else if !ask.names(row) {
            format!("since {} it goes by {}", row.effective, row.wire_name())
        } else {
            return None;
        })
    }

    /// The name without its version.
    fn bare_name<'a>(&self, name: &'a str) -> &'a str {
        let mut stems = name.match_indices('.').map(|(dot, _)| &name[..dot]);
        let known = stems
            .find(|stem| self.inbound.contains_key(*stem) || self.outbound.contains_key(*stem));
        known
            .or(name
                .rsplit_once('.')
                .map(|(stem, _)| stem)
                .filter(|_| !self.inbound.contains_key(name)))
            .unwrap_or(name)
    }

    fn neighbours(&self, name: &str) -> impl Iterator<Item = &str> {
        let lower = name.to_lowercase();
        let place = self
            .inbound_names
            .partition_point(|known| known.to_lowercase() < lower);
        let first = place
            .saturating_sub(COMPARED / 2)
            .min(self.inbound_names.len().saturating_sub(COMPARED));
        self.inbound_names[first..]
            .iter()
            .take(COMPARED)
            .map(String::as_str)
    }

    /// For a stub, a fault, an expectation or a filter: why it can match nothing, if it names what is not here.
    pub fn check_names(&self, operation: Option<&str>, node: Option<&str>) -> Option<String> {
        let rows = || self.definitions.transactions.iter();
        let problem = |what: &str, name: &str, near: Option<String>| {
            format!(
                "The catalog has no {what} {name}, so this matches nothing. {}",
                near.unwrap_or_default()
            )
            .trim_end()
            .to_owned()
        };
        match operation.map(|name| self.split_version(name)) {
            Some((name, _)) if !self.has_operation(name) => {
                let stem = name.split('.').next().unwrap_or(name);
                Some(problem(
                    "operation",
                    name,
                    did_you_mean(
                        stem,
                        rows().take(COMPARED * 5).map(|row| row.operation.as_str()),
                    ),
                ))
            }
            Some((name, Some(version)))
                if !rows().any(|row| row.operation == name && row.version == version) =>
            {
                Some(problem("operation", &format!("{name}.{version}"), None))
            }
            _ => node
                .filter(|node| self.node(node).is_none() && *node != self.local_node())
                .map(|node| problem("node", node, self.nearest_node(node))),
        }
    }

    pub fn nearest_node(&self, name: &str) -> Option<String> {
        did_you_mean(
            name,
            self.definitions
                .nodes
                .keys()
                .map(String::as_str)
                .take(COMPARED * 5),
        )
    }
}
