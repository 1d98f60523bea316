//! How long things have waited, and how far a lane has come.

use jiff::Timestamp;

use super::database::Database;
use super::error::Result;
use super::lane::NEVER;
use super::tables::{ITEM_TABLES, contract_tables, item_table};
use super::value::{read_all, values};
use super::{Item, Store};
use crate::model::{Kind, Status};

/// The lanes of one target in one queue that are blocked, or those that are not.
#[derive(Clone, Debug)]
pub struct Waiting {
    pub kind: Kind,
    pub target: String,
    pub queue: String,
    pub is_blocked: bool,
    pub lanes: usize,
    /// When the oldest of their heads was created.
    pub oldest: Timestamp,
}

/// Deliveries to one target that are under way.
pub struct Attempts {
    pub kind: Kind,
    pub target: String,
    /// One of them is not its contract's first.
    pub has_retries: bool,
    pub oldest: Timestamp,
}

impl Store {
    /// It reads the head of every lane, so it takes long if there are very many.
    pub async fn waiting(&self) -> Result<Vec<Waiting>> {
        self.read(&self.monitor, waiting).await
    }

    pub async fn attempts(&self) -> Result<Vec<Attempts>> {
        self.read(&self.monitor, attempts).await
    }

    /// The sequence number of the newest item in this one's lane that is Done, if one came after it.
    pub async fn overtaken_by(&self, item: &Item) -> Result<Option<i64>> {
        let item = item.clone();
        let read = move |database: &mut dyn Database| match overtaken_by(database, &item, false)? {
            None => overtaken_by(database, &item, true),
            live => Ok(live),
        };
        self.read(&self.monitor, read).await
    }
}

fn waiting(database: &mut dyn Database) -> Result<Vec<Waiting>> {
    let mut waiting = Vec::new();
    for table in &ITEM_TABLES {
        let head = format!(
            "SELECT CREATEDTTM FROM {} I WHERE {} = L.TARGET AND I.QUEUENAME = L.QUEUENAME \
             AND PSIGW_LANE = L.LANE AND {} ORDER BY QUEUESEQID LIMIT 1",
            table.name,
            table.target,
            table.is_unfinished()
        );
        let sql = format!(
            "SELECT TARGET, QUEUENAME, CASE WHEN DUE = ?2 THEN 1 ELSE 0 END, COUNT(*), \
             COALESCE(MIN(({head})), MIN(DUE)) FROM PSIGW_LANE L WHERE KIND = ?1 GROUP BY 1, 2, 3"
        );

        let rows = database.read(&sql, values![table.kind, NEVER])?;
        waiting.extend(read_all(rows, |row| {
            Ok(Waiting {
                kind: table.kind,
                target: row.text()?,
                queue: row.text()?,
                is_blocked: row.int::<u8>()? == 1,
                lanes: row.int()?,
                oldest: row.time()?,
            })
        })?);
    }
    Ok(waiting)
}

fn attempts(database: &mut dyn Database) -> Result<Vec<Attempts>> {
    let mut attempts = Vec::new();
    for table in contract_tables() {
        for status in [Status::Started, Status::Working] {
            let sql = format!(
                "SELECT {}, MAX(RETRYCOUNT), MIN(LASTUPDDTTM) FROM {} WHERE {} GROUP BY 1",
                table.target,
                table.name,
                table.has_status(status)
            );
            attempts.extend(read_all(database.read(&sql, &[])?, |row| {
                Ok(Attempts {
                    kind: table.kind,
                    target: row.text()?,
                    has_retries: row.int::<u32>()? > 0,
                    oldest: row.time()?,
                })
            })?);
        }
    }
    Ok(attempts)
}

fn overtaken_by(database: &mut dyn Database, item: &Item, archived: bool) -> Result<Option<i64>> {
    let table = item_table(item.kind);
    let instance = table.instance;
    let mut parameters = values![
        &item.target,
        &item.queue,
        &item.lane,
        item.sequence,
        item.instance
    ]
    .to_vec();

    // No index has the items that are Done by lane, but one has the instances by subqueue.
    let mut in_subqueue = String::new();
    if !item.subqueue.is_empty() {
        parameters.push((&item.subqueue).into());
        in_subqueue = format!(
            "AND {instance} IN (SELECT IBTRANSACTIONID FROM {} \
             WHERE SUBQUEUE = ?6 AND SUBQUEUE <> ' ')",
            item_table(Kind::Instance).named(archived)
        );
    }

    let sql = format!(
        "SELECT QUEUESEQID FROM {} WHERE {} = ?1 AND QUEUENAME = ?2 AND PSIGW_LANE = ?3 \
         AND QUEUESEQID > ?4 AND {instance} > ?5 AND {} {in_subqueue} \
         ORDER BY {instance} DESC LIMIT 1",
        table.named(archived),
        table.target,
        table.has_status(Status::Done)
    );
    let row = database.read_one(&sql, &parameters)?;
    row.map(|mut row| row.int()).transpose()
}
