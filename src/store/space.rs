//! The messages that were accepted in one of the harness's spaces.

use super::accept::in_scope;
use super::database::Database;
use super::error::Result;
use super::lane::Lane;
use super::tables::ITEM_TABLES;
use super::value::{read_all, values};
use super::{Item, Store};

impl Store {
    /// The first unfinished items of each of a scope's lanes.
    pub async fn unfinished_in(&self, scope: &str, per_lane: usize) -> Result<Vec<Item>> {
        let prefix = in_scope(scope, "");
        let read = move |database: &mut dyn Database| unfinished(database, &prefix, per_lane);
        self.read(&self.monitor, read).await
    }
}

fn unfinished(database: &mut dyn Database, prefix: &str, per_lane: usize) -> Result<Vec<Item>> {
    let sql = format!(
        "SELECT TARGET, QUEUENAME, LANE FROM PSIGW_LANE WHERE KIND = ?1 AND substr(LANE, 1, {}) = ?2",
        prefix.chars().count()
    );

    let mut items = Vec::new();
    for table in &ITEM_TABLES {
        let rows = database.read(&sql, values![table.kind, prefix])?;
        let lanes = read_all(rows, |row| Ok([row.text()?, row.text()?, row.text()?]))?;
        for [target, queue, name] in &lanes {
            let lane = Lane {
                kind: table.kind,
                target,
                queue,
                name,
            };
            items.extend(lane.front(database, per_lane)?);
        }
    }
    Ok(items)
}
