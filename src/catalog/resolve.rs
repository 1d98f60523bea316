//! From what a request says to exactly one inbound transaction.

use std::sync::Arc;

use indexmap::IndexMap;
use jiff::civil::Date;

use super::Catalog;
use crate::model::{
    ANONYMOUS, ANY_NODE, Field, IbInfo, Mode, Reason, Refusal, Routing, is_named, list,
};

/// What a request asks for.
#[derive(Clone, Copy, Debug)]
pub struct RoutingQuery<'a> {
    pub node: &'a str,
    pub name: &'a str,
    pub mode: Option<Mode>,
    pub version: Option<&'a str>,
    pub today: Date,
}

/// Effective dates are days in UTC.
pub fn today() -> Date {
    jiff::tz::Offset::UTC
        .to_datetime(jiff::Timestamp::now())
        .date()
}

/// Rows that differ only in date, oldest first. Never empty.
pub(super) struct DatedRoutings(pub Vec<Arc<Routing>>);

impl DatedRoutings {
    pub fn group(transactions: &[Arc<Routing>]) -> Vec<Self> {
        let mut groups: IndexMap<_, Vec<_>> = IndexMap::new();
        for row in transactions {
            groups
                .entry((&row.node, &row.operation, &row.version, row.kind))
                .or_default()
                .push(row.clone());
        }
        groups
            .values_mut()
            .for_each(|rows| rows.sort_by_key(|row| row.effective));
        groups.into_values().map(Self).collect()
    }

    pub fn first(&self) -> &Routing {
        &self.0[0]
    }

    pub fn current(&self, today: Date) -> Option<&Arc<Routing>> {
        self.0.iter().rfind(|row| row.effective <= today)
    }

    pub fn names(&self) -> Vec<String> {
        let plain = self
            .0
            .iter()
            .filter_map(|row| row.external_name.as_ref())
            .chain([&self.first().operation]);
        let mut names: Vec<_> = plain
            .flat_map(|name| [name.clone(), format!("{name}.{}", self.first().version)])
            .collect();
        names.sort();
        names.dedup();
        names
    }
}

impl<'a> RoutingQuery<'a> {
    /// A query that gives nothing but the node and the name.
    pub fn new(node: &'a str, name: &'a str, today: Date) -> Self {
        Self {
            node,
            name,
            mode: None,
            version: None,
            today,
        }
    }

    /// `None` if the request names no operation.
    pub fn of(ib_info: &'a IbInfo, today: Date) -> Option<Self> {
        let (node, name) = (
            ib_info.get(Field::Node).unwrap_or(ANONYMOUS),
            ib_info.get(Field::Operation)?,
        );
        Some(Self {
            node,
            name,
            mode: ib_info.mode(),
            version: ib_info.get(Field::Version),
            today,
        })
    }

    pub(super) fn names(&self, row: &Routing) -> bool {
        let is = |name: &str| is_named(self.name, name, &row.version);
        is(&row.operation) || row.external_name.as_deref().is_some_and(is)
    }

    fn admits(&self, row: &Routing) -> bool {
        self.names(row)
            && self.mode.is_none_or(|mode| mode == row.kind.mode())
            && self.version.is_none_or(|version| version == row.version)
    }
}

impl Catalog {
    pub fn resolve(&self, ask: RoutingQuery) -> Result<Arc<Routing>, Refusal> {
        let mut candidates = self.candidates(ask);
        if candidates.len() > 1 && ask.version.is_none() {
            let is_default =
                |row: &&Arc<Routing>| self.default_version(&row.operation) == Some(&row.version);
            if candidates.iter().any(is_default) {
                candidates.retain(is_default);
            }
        }
        match candidates[..] {
            [only] => Ok(only.clone()),
            [] => Err(self.no_transaction(ask)),
            _ => Err(Refusal::new(
                Reason::AmbiguousTransaction,
                format!(
                    "{} matches {} transactions of the node {}. Add the version (NAME.version) or the OperationType.",
                    ask.name,
                    candidates.len(),
                    ask.node
                ),
            )
            .with_hint(format!("The candidates are {}.", list(&candidates)))),
        }
    }

    /// The active rows that fit, before any default version is applied.
    pub fn candidates(&self, ask: RoutingQuery) -> Vec<&Arc<Routing>> {
        let current = |node| {
            let rows = self
                .histories_of(ask.name, node)
                .filter_map(|history| history.current(ask.today));
            rows.filter(|row| ask.admits(row)).collect::<Vec<_>>()
        };
        // A node's own inactive row shuts it out of the any-node rows too.
        let mut rows = Some(current(ask.node))
            .filter(|own| !own.is_empty())
            .unwrap_or_else(|| current(ANY_NODE));
        rows.retain(|row| row.active);
        rows
    }

    pub(super) fn histories_of(
        &self,
        name: &str,
        node: &str,
    ) -> impl Iterator<Item = &DatedRoutings> {
        let indexes = self.inbound.get(name).and_then(|by_node| by_node.get(node));
        indexes
            .into_iter()
            .flatten()
            .map(|index| &self.histories[*index])
    }

    pub fn default_version(&self, operation: &str) -> Option<&String> {
        self.operation(operation)?.default_version.as_ref()
    }
}
