//! Turns a request's choice of messages or logged calls into the store's filter.

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::Offset;

use super::api::Selection;
use crate::catalog::Catalog;
use crate::model::HumanDuration;
use crate::store::Filter;

const DEFAULT_PAGE_ROWS: usize = 100;
const MAX_PAGE_ROWS: usize = 10_000;

impl Selection {
    /// Whether it leaves nothing out.
    pub(super) fn is_everything(&self) -> bool {
        let parts = [
            &self.status,
            &self.operation,
            &self.node,
            &self.queue,
            &self.since,
            &self.until,
        ];
        self.kind.is_none() && parts.iter().all(|part| part.is_none())
    }

    pub(super) fn into_filter(self, catalog: &Catalog) -> Result<Filter, String> {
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
            queue: self.queue,
            since: self.since.as_deref().map(parse_time).transpose()?,
            until: self.until.as_deref().map(parse_time).transpose()?,
            after: self.after,
            oldest_first: self.oldest_first,
            archived: self.archived,
            limit: page_rows(self.limit),
        })
    }
}

/// How many rows a page has, given a request's `limit`.
pub(super) fn page_rows(limit: Option<usize>) -> usize {
    limit.unwrap_or(DEFAULT_PAGE_ROWS).min(MAX_PAGE_ROWS)
}

/// Reads a timestamp, a date or time in UTC, or a duration before now.
fn parse_time(text: &str) -> Result<Timestamp, String> {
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
