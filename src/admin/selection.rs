//! Turns a request's choice of messages or logged calls into the store's filter.

use std::collections::BTreeSet;

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::Offset;

use super::api::Selection;
use crate::catalog::Catalog;
use crate::model::{HumanDuration, TransactionId};
use crate::store::Filter;

const DEFAULT_PAGE_ROWS: usize = 100;
const MAX_PAGE_ROWS: usize = 10_000;

impl Selection {
    /// Whether it leaves nothing out.
    pub(super) fn is_everything(&self) -> bool {
        let others = [&self.status, &self.since, &self.until];
        self.kind.is_none() && !self.has_names() && others.iter().all(|part| part.is_none())
    }

    pub fn has_names(&self) -> bool {
        let names = [
            &self.operation,
            &self.node,
            &self.from,
            &self.to,
            &self.queue,
        ];
        names.iter().any(|name| name.is_some())
    }

    pub(super) fn is_search(&self) -> bool {
        self.search.is_some() || self.contains.is_some()
    }

    pub(super) fn into_filter(mut self, catalog: &Catalog) -> Result<Filter, String> {
        if self.any_case {
            for node in [&mut self.node, &mut self.from, &mut self.to] {
                respell(node, node_names(catalog));
            }
            respell(&mut self.operation, operation_names(catalog));
            respell(&mut self.queue, catalog.queue_names());
        }

        let name = self.operation.as_deref();
        let name = name.map(|name| catalog.parse_name(name));
        let statuses = match &self.status {
            Some(words) => words.split(',').map(str::parse).collect::<Result<_, _>>()?,
            None => Vec::new(),
        };

        Ok(Filter {
            kind: self.kind,
            statuses,
            operation: name.map(|name| name.operation.into()),
            version: name.and_then(|name| name.version).map(Into::into),
            node: self.node,
            sender: self.from,
            target: self.to,
            queue: self.queue,
            since: self.since.as_deref().map(parse_time).transpose()?,
            until: self.until.as_deref().map(parse_time).transpose()?,
            through: self.through,
            after: self.after,
            oldest_first: self.oldest_first,
            archived: self.archived,
            limit: page_rows(self.limit),
        })
    }
}

/// Gives a name the case of the one known name that it equals in any case.
pub(super) fn respell(
    given: &mut Option<String>,
    known: impl IntoIterator<Item = impl Into<String>>,
) {
    let Some(name) = given else {
        return;
    };

    let lower = name.to_lowercase();
    let known = known.into_iter().map(Into::<String>::into);
    let mut alike: BTreeSet<_> = known
        .filter(|known| known.to_lowercase() == lower)
        .collect();
    if alike.len() == 1 {
        *given = alike.pop_first();
    }
}

/// Those of handlers too, which stand where nodes do.
pub(super) fn node_names(catalog: &Catalog) -> impl Iterator<Item = &str> {
    let definitions = catalog.definitions();
    let handlers = definitions
        .operations
        .values()
        .flat_map(|it| it.handlers.keys());
    let names = definitions.nodes.keys().chain(handlers).map(String::as_str);
    names.chain([catalog.local_node()])
}

/// With and without their versions.
pub(super) fn operation_names(catalog: &Catalog) -> impl Iterator<Item = String> {
    let routings = catalog.definitions().transactions.iter();
    routings.flat_map(|routing| [routing.operation.clone(), routing.name().to_string()])
}

/// Only a full page can have another after it.
pub(super) fn next_after<T>(
    rows: &[T],
    limit: usize,
    id: fn(&T) -> TransactionId,
) -> Option<TransactionId> {
    rows.last().filter(|_| rows.len() == limit).map(id)
}

/// How many rows a page has, given a request's `limit`.
pub(super) fn page_rows(limit: Option<usize>) -> usize {
    limit.unwrap_or(DEFAULT_PAGE_ROWS).min(MAX_PAGE_ROWS)
}

/// Reads a timestamp, a date or time in UTC, or a duration before now.
pub(super) fn parse_time(text: &str) -> Result<Timestamp, String> {
    if let Ok(timestamp) = text.parse() {
        return Ok(timestamp);
    }
    if let Ok(civil) = text.parse::<DateTime>()
        && let Ok(timestamp) = Offset::UTC.to_timestamp(civil)
    {
        return Ok(timestamp);
    }
    if let Ok(HumanDuration(age)) = text.parse() {
        return Ok(Timestamp::now() - age);
    }
    Err(format!(
        "\"{text}\" is not a time such as 2026-03-25, 2026-03-25T14:00Z or 2h"
    ))
}
