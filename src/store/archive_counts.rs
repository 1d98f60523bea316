//! How much archiving and purging would take, for a dry run.

use jiff::Timestamp;

use super::Store;
use super::database::Database;
use super::error::Result;
use super::tables::{contract_tables, item_table};
use super::value::{read_all, values};
use crate::model::Kind;

impl Store {
    /// How many messages of each queue [`Self::archive`] would take.
    pub async fn count_finished(&self, before: Timestamp) -> Result<Vec<(String, usize)>> {
        let table = item_table(Kind::Instance);
        let mut sql = format!(
            "SELECT QUEUENAME, COUNT(*) FROM {} WHERE CREATEDTTM < ?1 AND NOT ({})",
            table.name,
            table.is_unfinished()
        );
        for contracts in contract_tables() {
            sql += &format!(
                " AND NOT EXISTS (SELECT 1 FROM {} WHERE IBPUBTRANSACTID = {}.IBTRANSACTIONID AND {})",
                contracts.name,
                table.name,
                contracts.is_unfinished()
            );
        }
        sql += " GROUP BY QUEUENAME";

        let read = move |database: &mut dyn Database| {
            read_all(database.read(&sql, values![before])?, |row| {
                Ok((row.text()?, row.int()?))
            })
        };
        self.read(&self.monitor, read).await
    }

    /// How many messages [`Self::purge`] would take.
    pub async fn count_archived(&self, before: Timestamp) -> Result<usize> {
        let sql = "SELECT COUNT(*) FROM PSAPMSGARCHPH WHERE CREATEDTTM < ?1";
        let read = move |database: &mut dyn Database| database.read_count(sql, values![before]);
        self.read(&self.monitor, read).await
    }

    /// How many calls [`Self::purge_calls`] would take.
    pub async fn count_calls(&self, before: Timestamp) -> Result<usize> {
        let sql = "SELECT COUNT(*) FROM PSIBLOGHDR WHERE PUBLISHTIMESTAMP < ?1";
        let read = move |database: &mut dyn Database| database.read_count(sql, values![before]);
        self.read(&self.monitor, read).await
    }
}
