//! From what a request says to exactly one inbound routing.

use std::sync::Arc;

use http::Method;
use indexmap::IndexMap;
use jiff::civil::Date;

use super::Catalog;
use crate::model::{
    ANONYMOUS, ANY_NODE, Field, IbInfo, Mode, OperationName, Reason, Refusal, Routing, list,
};

/// What a request asks for.
#[derive(Clone, Copy, Debug)]
pub struct RoutingQuery<'a> {
    pub node: &'a str,
    /// An operation or an external name, with or without its version.
    pub name: &'a str,
    pub mode: Option<Mode>,
    pub version: Option<&'a str>,
    /// Of a request on the REST connector.
    pub method: Option<&'a Method>,
    pub today: Date,
}

/// Routings that differ only in their effective date, oldest first. Never empty.
pub(super) struct DatedRoutings(pub Vec<Arc<Routing>>);

/// Effective dates are days in UTC.
pub fn today() -> Date {
    let now = jiff::Timestamp::now();
    jiff::tz::Offset::UTC.to_datetime(now).date()
}

impl Catalog {
    pub fn resolve(&self, query: RoutingQuery) -> Result<Arc<Routing>, Refusal> {
        let mut candidates = self.candidates(query);
        if let Some(method) = query.method {
            prefer(&mut candidates, |routing| {
                let operation = self.operation(&routing.operation);
                let rest = operation.and_then(|operation| operation.rest.as_ref());
                rest.is_some_and(|rest| rest.takes(method))
            });
        }
        if query.version.is_none() {
            prefer(&mut candidates, |routing| {
                self.default_version(&routing.operation) == Some(&routing.version)
            });
        }

        match candidates[..] {
            [only] => Ok(only.clone()),
            [] => Err(self.no_routing(query)),
            _ => Err(self.ambiguous(query, &candidates)),
        }
    }

    /// The active routings that fit, before the method or a default version picks among them.
    pub fn candidates(&self, query: RoutingQuery) -> Vec<&Arc<Routing>> {
        let fitting = |node| -> Vec<_> {
            self.histories_of(query.name, node)
                .filter_map(|history| history.current(query.today))
                .filter(|routing| query.fits(routing))
                .collect()
        };

        // A node's own inactive routing shuts it out of those for any node too.
        let mut routings = fitting(query.node);
        if routings.is_empty() {
            routings = fitting(ANY_NODE);
        }
        routings.retain(|routing| routing.active);
        routings
    }

    pub fn default_version(&self, operation: &str) -> Option<&String> {
        self.operation(operation)?.default_version.as_ref()
    }

    pub(super) fn histories_of(
        &self,
        name: &str,
        node: &str,
    ) -> impl Iterator<Item = &DatedRoutings> {
        let indexes = self.inbound.get(name).and_then(|by_node| by_node.get(node));
        let indexes = indexes.into_iter().flatten();
        indexes.map(|index| &self.histories[*index])
    }

    /// The inbound routings that go by `name`, whatever their node.
    pub(super) fn inbound_histories(&self, name: &str) -> impl Iterator<Item = &DatedRoutings> {
        let by_node = self.inbound.get(name).into_iter();
        let indexes = by_node.flat_map(|by_node| by_node.values().flatten());
        indexes.map(|index| &self.histories[*index])
    }

    fn ambiguous(&self, query: RoutingQuery, candidates: &[&Arc<Routing>]) -> Refusal {
        let methods: Vec<_> = candidates
            .iter()
            .filter_map(|routing| self.operation(&routing.operation)?.rest.as_ref())
            .collect();
        if let Some(method) = query.method
            && !methods.is_empty()
            && !methods.iter().any(|rest| rest.takes(method))
        {
            return wrong_method(query.name, method, methods.iter().map(|rest| &rest.method));
        }

        let explanation = format!(
            "{} matches {} transactions of the node {}. Add the version (NAME.version) or the \
             OperationType.",
            query.name,
            candidates.len(),
            query.node
        );
        Refusal::new(Reason::AmbiguousTransaction, explanation)
            .with_hint(format!("The candidates are {}.", list(candidates)))
    }
}

pub(super) fn wrong_method<'a>(
    name: &str,
    given: &Method,
    allowed: impl IntoIterator<Item = &'a Method>,
) -> Refusal {
    let explanation = format!("{name} is not called with {given}.");
    Refusal::new(Reason::NoTransaction, explanation)
        .with_parameters([name])
        .with_hint(format!("Use {}.", list(allowed)))
}

/// Narrows several candidates to the preferred ones, if there are any.
fn prefer(candidates: &mut Vec<&Arc<Routing>>, is_preferred: impl Fn(&Routing) -> bool) {
    if candidates.len() > 1 && candidates.iter().any(|routing| is_preferred(routing)) {
        candidates.retain(|routing| is_preferred(routing));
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
            method: None,
            today,
        }
    }

    /// `None` if the request names no operation.
    pub fn of(ib_info: &'a IbInfo, today: Date) -> Option<Self> {
        let node = ib_info.get(Field::Node).unwrap_or(ANONYMOUS);
        Some(Self {
            mode: ib_info.mode(),
            version: ib_info.get(Field::Version),
            ..Self::new(node, ib_info.get(Field::Operation)?, today)
        })
    }

    fn fits(&self, routing: &Routing) -> bool {
        routing.goes_by(self.name)
            && self.mode.is_none_or(|mode| mode == routing.kind.mode())
            && self
                .version
                .is_none_or(|version| version == routing.version)
    }
}

impl DatedRoutings {
    pub fn group(routings: &[Arc<Routing>]) -> Vec<Self> {
        let mut groups: IndexMap<_, Vec<_>> = IndexMap::new();
        for routing in routings {
            let key = (
                &routing.node,
                &routing.operation,
                &routing.version,
                routing.kind,
            );
            groups.entry(key).or_default().push(routing.clone());
        }

        for group in groups.values_mut() {
            group.sort_by_key(|routing| routing.effective);
        }
        groups.into_values().map(Self).collect()
    }

    pub fn first(&self) -> &Routing {
        &self.0[0]
    }

    pub fn current(&self, today: Date) -> Option<&Arc<Routing>> {
        self.0.iter().rfind(|routing| routing.effective <= today)
    }

    /// Every name that a request may use for them, at any date.
    pub fn names(&self) -> Vec<String> {
        let first = self.first();
        let external_names = self
            .0
            .iter()
            .filter_map(|routing| routing.external_name.as_ref());

        let mut names = Vec::new();
        for name in external_names.chain([&first.operation]) {
            names.push(name.clone());
            names.push(OperationName::new(name, &first.version).to_string());
        }
        names.sort();
        names.dedup();
        names
    }
}
