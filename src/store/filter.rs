//! Which items or calls a listing is of, and the WHERE clause for that.

use std::time::Duration;

use jiff::Timestamp;

use super::database::Database;
use super::error::Result;
use super::value::Value;
use super::{Count, Item, Total};
use crate::model::{Kind, Status, TransactionId};

/// How far the clock that made an id may be from the one that dated its row.
const MAX_CLOCK_SKEW: Duration = Duration::from_secs(3600);

/// Where rows have to be counted one by one, counting stops here.
pub(super) const MAX_COUNTED: usize = 10_000;

/// Which items are meant. Every part that is given must hold.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    pub kind: Option<Kind>,
    pub statuses: Vec<Status>,
    pub operation: Option<String>,
    pub version: Option<String>,
    /// The sender, or the target.
    pub node: Option<String>,
    pub sender: Option<String>,
    pub target: Option<String>,
    pub queue: Option<String>,
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
    /// Leaves out what came after this id.
    pub through: Option<TransactionId>,
    /// Continues a listing after this id.
    pub after: Option<TransactionId>,
    pub oldest_first: bool,
    pub archived: bool,
    pub limit: usize,
}

/// What a table calls the columns that a [`Filter`] looks at.
pub(super) struct FilterColumns<'a> {
    pub id: &'a str,
    pub target: &'a str,
    pub created: &'a str,
}

/// A WHERE clause in the making.
#[derive(Default)]
pub(super) struct Conditions<'a> {
    conditions: Vec<String>,
    parameters: Vec<Value<'a>>,
}

impl Filter {
    /// Whether an item that is already at hand is meant. Paging does not count.
    pub fn matches(&self, item: &Item) -> bool {
        self.has_state(item.kind, item.status)
            && self.has_names(&item.operation, &item.queue, &item.sender, &item.target)
            && allows(&self.version, &item.version)
            && self.since.is_none_or(|since| item.created >= since)
            && self.until.is_none_or(|until| item.created < until)
            && self.through.is_none_or(|through| item.id <= through)
            && (item.archived || !self.archived)
    }

    /// Whether the items that `count` stands for have the kind, the status and the names.
    pub(super) fn could_match(&self, count: &Count) -> bool {
        self.has_state(count.kind, count.status)
            && self.has_names(&count.operation, &count.queue, &count.sender, &count.target)
    }

    /// Whether every item of a count that could match does.
    pub(super) fn follows_counts(&self) -> bool {
        let has_period = self.since.is_some() || self.until.is_some() || self.through.is_some();
        !self.archived && !has_period && self.version.is_none()
    }

    /// One page of what several reads have found, each of them a page.
    pub(super) fn merged_page(&self, mut items: Vec<Item>) -> Vec<Item> {
        items.sort_by_key(|item| item.id);
        if !self.oldest_first {
            items.reverse();
        }
        items.truncate(self.limit);
        items
    }

    fn has_state(&self, kind: Kind, status: Status) -> bool {
        self.kind.is_none_or(|wanted| wanted == kind)
            && (self.statuses.is_empty() || self.statuses.contains(&status))
    }

    fn has_names(&self, operation: &str, queue: &str, sender: &str, target: &str) -> bool {
        allows(&self.operation, operation)
            && allows(&self.queue, queue)
            && allows(&self.sender, sender)
            && allows(&self.target, target)
            && (allows(&self.node, sender) || allows(&self.node, target))
    }
}

fn allows(wanted: &Option<String>, name: &str) -> bool {
    wanted.as_ref().is_none_or(|wanted| wanted == name)
}

/// Counts the rows of a statement whose LIMIT is [`MAX_COUNTED`].
pub(super) fn count_rows(
    database: &mut dyn Database,
    sql: &str,
    parameters: &[Value],
) -> Result<Total> {
    let count = database.read_count(&format!("SELECT COUNT(*) FROM ({sql}) R"), parameters)?;
    Ok(Total {
        count,
        is_exact: count < MAX_COUNTED,
    })
}

impl<'a> Conditions<'a> {
    /// Adds a condition that has no parameter.
    pub fn add(&mut self, condition: String) {
        self.conditions.push(condition);
    }

    /// Adds a condition if there is a value for it. Each `?` in it stands for that value.
    pub fn add_if(&mut self, condition: &str, value: Option<impl Into<Value<'a>>>) {
        if let Some(value) = value {
            let placeholder = self.parameter(value.into());
            self.add(condition.replace('?', &placeholder));
        }
    }

    /// Adds the parts of `filter` that items and calls share, and its order and limit. Returns the
    /// statement from WHERE on, and its parameters.
    pub fn finish(
        mut self,
        filter: &'a Filter,
        columns: FilterColumns,
    ) -> (String, Vec<Value<'a>>) {
        let FilterColumns {
            id,
            target,
            created,
        } = columns;

        self.add_if("IB_OPERATIONNAME = ?", filter.operation.as_ref());
        self.add_if("VERSIONNAME = ?", filter.version.as_ref());
        let either_end = format!("(PUBNODE = ? OR {target} = ?)");
        self.add_if(&either_end, filter.node.as_ref());
        self.add_if("PUBNODE = ?", filter.sender.as_ref());
        self.add_if(&format!("{target} = ?"), filter.target.as_ref());
        self.add_if(&format!("{id} <= ?"), filter.through);
        self.add_if(&format!("{created} >= ?"), filter.since);
        self.add_if(&format!("{created} < ?"), filter.until);

        // Ids are ordered by time, so these two narrow the scan.
        let earliest = filter
            .since
            .and_then(|time| time.checked_sub(MAX_CLOCK_SKEW).ok());
        let latest = filter
            .until
            .and_then(|time| time.checked_add(MAX_CLOCK_SKEW).ok());
        self.add_if(&format!("{id} >= ?"), earliest.map(TransactionId::first_at));
        self.add_if(&format!("{id} < ?"), latest.map(TransactionId::first_at));

        self.page(id, filter.after, filter.oldest_first, filter.limit)
    }

    /// As [`Self::finish`], with only an order by the column `id`, and a page of that.
    pub fn page(
        mut self,
        id: &str,
        after: Option<TransactionId>,
        oldest_first: bool,
        limit: usize,
    ) -> (String, Vec<Value<'a>>) {
        let (beyond, direction) = if oldest_first {
            (">", "ASC")
        } else {
            ("<", "DESC")
        };
        self.add_if(&format!("{id} {beyond} ?"), after);

        let limit = self.parameter(limit.into());
        let mut sql = format!("ORDER BY {id} {direction} LIMIT {limit}");
        if !self.conditions.is_empty() {
            sql = format!("WHERE {} {sql}", self.conditions.join(" AND "));
        }
        (sql, self.parameters)
    }

    /// Returns the value's placeholder.
    fn parameter(&mut self, value: Value<'a>) -> String {
        self.parameters.push(value);
        format!("?{}", self.parameters.len())
    }
}
