//! Which stored messages or logged calls a request means.

use jiff::Timestamp;
use serde::Deserialize;

use super::csv::Format;
use crate::catalog::Catalog;
use crate::model::{HumanDuration, Kind, TransactionId};
use crate::store::Filter;

pub(super) const USUAL_PAGE: usize = 100;
pub(super) const LARGEST_PAGE: usize = 10_000;

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Selection {
    kind: Option<Kind>,
    /// Separated by commas.
    status: Option<String>,
    operation: Option<String>,
    node: Option<String>,
    queue: Option<String>,
    since: Option<String>,
    until: Option<String>,
    after: Option<TransactionId>,
    #[serde(default)]
    oldest_first: bool,
    #[serde(default)]
    archived: bool,
    limit: Option<usize>,
    #[serde(default)]
    pub format: Format,
}

impl Selection {
    pub fn is_everything(&self) -> bool {
        self.kind.is_none()
            && [
                &self.status,
                &self.operation,
                &self.node,
                &self.queue,
                &self.since,
                &self.until,
            ]
            .iter()
            .all(|part| part.is_none())
    }

    pub fn filter(self, catalog: &Catalog) -> Result<Filter, String> {
        let named = self
            .operation
            .as_deref()
            .map(|name| catalog.split_version(name));
        let (operation, version) = (
            named.map(|(name, _)| name.into()),
            named.and_then(|(_, version)| version).map(Into::into),
        );
        let Self {
            kind,
            node,
            queue,
            after,
            oldest_first,
            archived,
            ..
        } = self;
        let statuses = self
            .status
            .iter()
            .flat_map(|statuses| statuses.split(','))
            .map(str::parse)
            .collect::<Result<_, _>>()?;
        let (since, until) = (
            self.since.as_deref().map(moment).transpose()?,
            self.until.as_deref().map(moment).transpose()?,
        );
        let limit = self.limit.unwrap_or(USUAL_PAGE).min(LARGEST_PAGE);
        Ok(Filter {
            kind,
            statuses,
            operation,
            version,
            node,
            queue,
            since,
            until,
            after,
            oldest_first,
            archived,
            limit,
        })
    }
}

/// A timestamp, a date or time in UTC, or a span before now.
fn moment(text: &str) -> Result<Timestamp, String> {
    let civil = || jiff::tz::Offset::UTC.to_timestamp(text.parse().ok()?).ok();
    let ago = || Some(Timestamp::now() - text.parse::<HumanDuration>().ok()?.0);
    text.parse()
        .ok()
        .or_else(civil)
        .or_else(ago)
        .ok_or_else(|| {
            format!("\"{text}\" is not a time such as 2026-03-25, 2026-03-25T14:00Z or 2h")
        })
}
