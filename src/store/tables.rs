//! The three tables that hold items, under one set of names, and the reads that differ only in
//! those names.

use std::sync::LazyLock;

use super::database::Database;
use super::error::{Result, StoreError};
use super::lane::THIS_LANE;
use super::value::{Row, damaged, read_all, values};
use super::{Header, Item};
use crate::model::{Kind, Status, TransactionId};

/// The table of one kind of item, and what it calls the columns that all three have.
pub(super) struct ItemTable {
    pub kind: Kind,
    pub name: &'static str,
    pub archive: &'static str,
    pub status: &'static str,
    pub instance: &'static str,
    /// An instance has no such column, and no routing, so for it these two select a blank.
    pub target: &'static str,
    routing: &'static str,
}

/// The statements of the hot paths, formatted once.
pub(super) struct Statements {
    /// Takes an id.
    pub find_live: String,
    /// Takes an id, a status, its string, the retries, the time and the machine.
    pub set_status: String,
    /// Takes the target, the queue, the lane and a limit.
    pub front_of_lane: String,
    /// Takes the target, the queue and the lane.
    pub status_of_head: String,
    /// Takes a lane's key, a claim and an id. Gives a row if the lane is so claimed, with the
    /// item's status or NULL.
    pub status_if_claimed: String,
}

/// In the order of [`Kind`].
pub(super) static ITEM_TABLES: [ItemTable; 3] = [
    ItemTable {
        kind: Kind::Instance,
        name: "PSAPMSGPUBHDR",
        archive: "PSAPMSGARCHPH",
        status: "PUBSTATUS",
        instance: "IBTRANSACTIONID",
        target: "' '",
        routing: "' '",
    },
    ItemTable {
        kind: Kind::Publication,
        name: "PSAPMSGPUBCON",
        archive: "PSAPMSGARCHPC",
        status: "PUBCONSTATUS",
        instance: "IBPUBTRANSACTID",
        target: "SUBNODE",
        routing: "ROUTINGDEFNNAME",
    },
    ItemTable {
        kind: Kind::Subscription,
        name: "PSAPMSGSUBCON",
        archive: "PSAPMSGARCHSC",
        status: "SUBCONSTATUS",
        instance: "IBPUBTRANSACTID",
        target: "ACTIONNAME",
        routing: "ROUTINGDEFNNAME",
    },
];

pub(super) fn item_table(kind: Kind) -> &'static ItemTable {
    &ITEM_TABLES[kind as usize]
}

pub(super) fn contract_tables() -> [&'static ItemTable; 2] {
    [Kind::Publication, Kind::Subscription].map(item_table)
}

/// The table of the bodies.
pub(super) fn data_table(archived: bool) -> &'static str {
    if archived {
        "PSAPMSGARCHPD"
    } else {
        "PSAPMSGPUBDATA"
    }
}

impl ItemTable {
    pub fn named(&self, archived: bool) -> &'static str {
        if archived { self.archive } else { self.name }
    }

    /// The condition that an item still holds its place in its lane.
    ///
    /// A planner uses a partial index only if it finds the index's own condition in the statement,
    /// with numbers and not parameters. This is that of the `_LANE` indexes.
    pub fn is_unfinished(&self) -> String {
        let done = Status::Done.code();
        let cancelled = Status::Cancelled.code();
        format!("{} NOT IN ({done}, {cancelled})", self.status)
    }

    /// The condition that an item has `status`, with that of the `_STATUS` indexes spelled out.
    pub fn has_status(&self, status: Status) -> String {
        let column = self.status;
        let mut condition = format!("{column} = {}", status.code());
        if status != Status::Done {
            condition += &format!(" AND {column} <> {}", Status::Done.code());
        }
        condition
    }

    /// Selects what [`Self::items`] reads. `rest` starts with the WHERE clause.
    pub fn select(&self, archived: bool, rest: &str) -> String {
        let Self {
            status,
            target,
            instance,
            routing,
            ..
        } = self;
        let table = self.named(archived);
        format!(
            "SELECT IBTRANSACTIONID, {instance}, IB_OPERATIONNAME, VERSIONNAME, PUBNODE, {target}, \
             {routing}, QUEUENAME, SUBQUEUE, QUEUESEQID, {status}, RETRYCOUNT, CREATEDTTM, \
             LASTUPDDTTM, MACHINENAME, PSIGW_LANE FROM {table} {rest}"
        )
    }

    pub fn items(&self, archived: bool, rows: Vec<Row>) -> Result<Vec<Item>> {
        let table = self.named(archived);
        read_all(rows, |row| {
            let id = row.id().map_err(|error| error.at(table))?;
            self.item(id, archived, row)
                .map_err(|error| error.at(format!("{table}, at {id}")))
        })
    }

    pub fn statements(&self) -> &'static Statements {
        static ALL: LazyLock<[Statements; 3]> =
            LazyLock::new(|| ITEM_TABLES.each_ref().map(ItemTable::format_statements));
        &ALL[self.kind as usize]
    }

    fn item(&self, id: TransactionId, archived: bool, row: &mut Row) -> Result<Item> {
        Ok(Item {
            id,
            kind: self.kind,
            archived,
            instance: row.id()?,
            operation: row.text()?,
            version: row.text()?,
            sender: row.text()?,
            target: row.text()?,
            routing: row.text()?,
            queue: row.text()?,
            subqueue: row.text()?,
            sequence: row.int()?,
            status: row.status()?,
            retries: row.int()?,
            created: row.time()?,
            updated: row.time()?,
            machine: row.text()?,
            lane: row.text()?,
        })
    }

    fn format_statements(&self) -> Statements {
        let Self {
            name,
            status,
            target,
            ..
        } = self;
        let in_lane = format!(
            "WHERE {target} = ?1 AND QUEUENAME = ?2 AND PSIGW_LANE = ?3 AND {} \
             ORDER BY QUEUESEQID",
            self.is_unfinished()
        );

        Statements {
            find_live: self.select(false, BY_ID),
            set_status: format!(
                "UPDATE {name} SET {status} = ?2, STATUSSTRING = ?3, RETRYCOUNT = ?4, \
                 LASTUPDDTTM = ?5, MACHINENAME = ?6 {BY_ID}"
            ),
            front_of_lane: self.select(false, &format!("{in_lane} LIMIT ?4")),
            status_of_head: format!("SELECT {status} FROM {name} {in_lane} LIMIT 1"),
            status_if_claimed: format!(
                "SELECT (SELECT {status} FROM {name} WHERE IBTRANSACTIONID = ?6) \
                 FROM PSIGW_LANE WHERE {THIS_LANE} AND CLAIM = ?5"
            ),
        }
    }
}

const BY_ID: &str = "WHERE IBTRANSACTIONID = ?1";

pub(super) fn find_item(
    database: &mut dyn Database,
    kind: Kind,
    archived: bool,
    id: TransactionId,
) -> Result<Option<Item>> {
    let table = item_table(kind);
    let rows = if archived {
        database.read(&table.select(true, BY_ID), values![id])?
    } else {
        database.read(&table.statements().find_live, values![id])?
    };
    Ok(table.items(archived, rows)?.pop())
}

pub(super) fn find_live(
    database: &mut dyn Database,
    kind: Kind,
    id: TransactionId,
) -> Result<Option<Item>> {
    find_item(database, kind, false, id)
}

pub(super) fn find_live_or_archived(
    database: &mut dyn Database,
    kind: Kind,
    id: TransactionId,
) -> Result<Option<Item>> {
    match find_live(database, kind, id)? {
        None => find_item(database, kind, true, id),
        live => Ok(live),
    }
}

/// An instance's contracts of both kinds, oldest first.
pub(super) fn contracts_of(
    database: &mut dyn Database,
    archived: bool,
    instance: TransactionId,
) -> Result<Vec<Item>> {
    let mut contracts = Vec::new();
    for table in contract_tables() {
        let sql = table.select(archived, "WHERE IBPUBTRANSACTID = ?1");
        let rows = database.read(&sql, values![instance])?;
        contracts.extend(table.items(archived, rows)?);
    }
    contracts.sort_by_key(|contract| contract.id);
    Ok(contracts)
}

pub(super) fn header_of(
    database: &mut dyn Database,
    archived: bool,
    instance: TransactionId,
) -> Result<Header> {
    let table = item_table(Kind::Instance).named(archived);
    let sql = format!("SELECT {HEADER_COLUMNS} FROM {table} {BY_ID}");
    let Some(mut row) = database.read_one(&sql, values![instance])? else {
        return Err(StoreError::new(format!("the instance {instance} is gone")));
    };
    read_header(&mut row).map_err(|error| error.at(format!("{table}, at {instance}")))
}

/// What [`read_header`] reads.
pub(super) const HEADER_COLUMNS: &str = "EXTOPERATIONNAME, EXTERNALMESSAGEID, ORIGPUBNODE, \
    DESTPUBNODE, PUBLISHER, PUBROUTINGTRAIL, PSIGW_SEGMENTS, PSIGW_PLAN";

pub(super) fn read_header(row: &mut Row) -> Result<Header> {
    Ok(Header {
        external_name: row.text()?,
        external_message_id: row.text()?,
        original_node: row.text()?,
        destination: row.text()?,
        publisher: row.text()?,
        trail: row.text()?,
        segments: row.int()?,
        plan: serde_json::from_str(&row.text()?).map_err(|_| damaged("other text", "a plan"))?,
    })
}
