//! Lanes: the lines in which items wait, and their rows in PSIGW_LANE.
//!
//! A lane has a row for as long as it has unfinished items. The row's DUE is when its head may
//! start, or when its claim runs out, so finding work never means searching the items.

use std::sync::LazyLock;
use std::time::Duration;

use super::Item;
use super::database::{Database, Query};
use super::error::{Cause, Result};
use super::tables::item_table;
use super::transaction::Tx;
use super::value::{Value, values};
use crate::model::{Kind, Status};

/// The DUE of a lane whose head waits for a person.
pub(super) const NEVER: &str = "9000-01-01 00:00:00.000000";
/// Picks a lane's row, by the first four parameters.
pub(super) const THIS_LANE: &str = "KIND = ?1 AND TARGET = ?2 AND QUEUENAME = ?3 AND LANE = ?4";

/// Items that are worked on one at a time, in order.
#[derive(Clone, Copy)]
pub(super) struct Lane<'a> {
    pub kind: Kind,
    pub target: &'a str,
    pub queue: &'a str,
    pub name: &'a str,
}

impl<'a> Lane<'a> {
    pub fn of(item: &'a Item) -> Self {
        Self {
            kind: item.kind,
            target: &item.target,
            queue: &item.queue,
            name: &item.lane,
        }
    }

    /// The parameters of [`THIS_LANE`].
    pub fn key(self) -> Vec<Value<'a>> {
        self.key_and(&[])
    }

    /// The parameters of [`THIS_LANE`], and `more` behind them.
    pub fn key_and(self, more: &[Value<'a>]) -> Vec<Value<'a>> {
        [values![self.kind, self.target, self.queue, self.name], more].concat()
    }

    /// Its first unfinished item.
    pub fn head(self, database: &mut dyn Database) -> Result<Option<Item>> {
        Ok(self.front(database, 1)?.pop())
    }

    /// Its first unfinished items.
    pub fn front(self, database: &mut dyn Database, limit: usize) -> Result<Vec<Item>> {
        let (sql, parameters) = self.front_query(limit);
        item_table(self.kind).items(false, database.read(sql, &parameters)?)
    }

    pub fn front_query(self, limit: usize) -> Query<'a> {
        let sql = &item_table(self.kind).statements().front_of_lane;
        (
            sql,
            values![self.target, self.queue, self.name, limit].to_vec(),
        )
    }

    fn head_status_query(self) -> Query<'a> {
        let sql = &item_table(self.kind).statements().status_of_head;
        (sql, values![self.target, self.queue, self.name].to_vec())
    }
}

impl Tx<'_> {
    /// Nothing is paused, and nothing waits in the lane, so a new item could start at once.
    pub(super) fn is_clear(&mut self, lane: Lane) -> Result<bool> {
        if self.is_paused(lane.kind, lane.queue, lane.target) {
            return Ok(false);
        }
        if !self.has_any_lane_beside(lane)? {
            return Ok(true);
        }

        let sql = format!("SELECT 1 FROM PSIGW_LANE WHERE {THIS_LANE}");
        Ok(self.database.read_one(&sql, &lane.key())?.is_none())
    }

    /// Makes sure that the lane of a new item exists. One that does keeps its due time.
    pub(super) fn join_lane(&mut self, lane: Lane) -> Result<()> {
        self.has_lanes.insert((lane.kind, lane.queue.into()), true);
        if !self.is_paused(lane.kind, lane.queue, lane.target) {
            self.effects.made_work = true;
        }

        let sql = "INSERT INTO PSIGW_LANE (KIND, TARGET, QUEUENAME, LANE, DUE, CLAIM) \
                   VALUES (?1, ?2, ?3, ?4, ?5, ' ') ON CONFLICT DO NOTHING";
        self.write(sql, &lane.key_and(values![self.now]))
    }

    /// Ends the claims on lanes. A lane whose head is then in Retry is due after its wait.
    pub(super) fn release(&mut self, lanes: &[(Lane, Duration)]) -> Result<()> {
        static FREE: LazyLock<String> = LazyLock::new(|| {
            format!("UPDATE PSIGW_LANE SET CLAIM = ' ', DUE = ?5 WHERE {THIS_LANE}")
        });
        static DELETE: LazyLock<String> =
            LazyLock::new(|| format!("DELETE FROM PSIGW_LANE WHERE {THIS_LANE}"));

        let queries: Vec<_> = lanes
            .iter()
            .map(|(lane, _)| lane.head_status_query())
            .collect();
        let heads = self.database.read_together(&queries)?;

        for (&(lane, wait), head) in lanes.iter().zip(heads) {
            let Some(mut head) = head?.pop() else {
                self.write(&DELETE, &lane.key())?;
                continue;
            };

            let due = match head.status() {
                Ok(Status::Retry) => (self.now + wait).into(),
                Ok(status) if status.is_blocked() => NEVER.into(),
                // Claiming reports damage. Here it would undo the work that came before it.
                Ok(_) | Err(_) => self.now.into(),
            };
            self.write(&FREE, &lane.key_and(&[due]))?;
        }
        Ok(())
    }

    /// Brings an unclaimed lane's row in line with its head.
    pub(super) fn settle_lane(&mut self, lane: Lane) -> Result<()> {
        let head = match lane.head(self.database) {
            // Claiming reports it. Here it would undo the work that came before it.
            Err(error) if error.cause == Cause::Damaged => {
                return self.set_due(lane, self.now.into());
            }
            head => head?,
        };
        let Some(head) = head else {
            let sql = format!("DELETE FROM PSIGW_LANE WHERE {THIS_LANE} AND CLAIM = ' '");
            return self.write(&sql, &lane.key());
        };

        if head.status == Status::Retry {
            // It keeps the due time that it has, unless something before it had blocked the lane.
            let sql = format!("UPDATE PSIGW_LANE SET DUE = ?5 WHERE {THIS_LANE} AND DUE = ?6");
            self.write(&sql, &lane.key_and(values![self.now, NEVER]))
        } else if head.status.is_blocked() {
            self.set_due(lane, NEVER.into())
        } else {
            self.set_due(lane, self.now.into())
        }
    }

    pub(super) fn set_due<'a>(&mut self, lane: Lane<'a>, due: Value<'a>) -> Result<()> {
        self.has_lanes.insert((lane.kind, lane.queue.into()), true);

        let sql = "INSERT INTO PSIGW_LANE AS L (KIND, TARGET, QUEUENAME, LANE, DUE, CLAIM) \
                   VALUES (?1, ?2, ?3, ?4, ?5, ' ') ON CONFLICT (KIND, TARGET, QUEUENAME, LANE) \
                   DO UPDATE SET DUE = ?5 WHERE L.CLAIM = ' '";
        self.write(sql, &lane.key_and(&[due]))
    }

    /// Whether the lane's queue may have a lane of the same kind. The database is asked only once.
    fn has_any_lane_beside(&mut self, lane: Lane) -> Result<bool> {
        let key = (lane.kind, lane.queue.into());
        if let Some(known) = self.has_lanes.get(&key) {
            return Ok(*known);
        }

        let sql = "SELECT 1 FROM PSIGW_LANE \
                   WHERE KIND = ?1 AND TARGET = ?2 AND QUEUENAME = ?3 LIMIT 1";
        let parameters = values![lane.kind, lane.target, lane.queue];
        let exists = self.database.read_one(sql, parameters)?.is_some();
        self.has_lanes.insert(key, exists);
        Ok(exists)
    }
}
