//! Which items or calls a listing is of, and the WHERE clause for that.

use std::time::Duration;

use jiff::Timestamp;

use super::Count;
use super::value::Value;
use crate::model::{Kind, Status, TransactionId};

/// How far the clock that made an id may be from the one that dated its row.
const MAX_CLOCK_SKEW: Duration = Duration::from_secs(3600);

/// Which items are meant. Every part that is given must hold.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    pub kind: Option<Kind>,
    pub statuses: Vec<Status>,
    pub operation: Option<String>,
    pub version: Option<String>,
    /// The sender, or the target.
    pub node: Option<String>,
    pub queue: Option<String>,
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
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
    /// Whether the items that `count` stands for have the operation, the queue and the node.
    pub(super) fn could_match(&self, count: &Count) -> bool {
        let allows = |wanted: &Option<String>, name: &String| {
            wanted.as_ref().is_none_or(|wanted| wanted == name)
        };
        allows(&self.operation, &count.operation)
            && allows(&self.queue, &count.queue)
            && (allows(&self.node, &count.sender) || allows(&self.node, &count.target))
    }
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

        let (beyond, direction) = if filter.oldest_first {
            (">", "ASC")
        } else {
            ("<", "DESC")
        };
        self.add_if(&format!("{id} {beyond} ?"), filter.after);

        let limit = self.parameter(filter.limit.into());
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
