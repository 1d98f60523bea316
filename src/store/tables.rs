//! The three tables that hold items, under one set of names, and the statements that differ only in those names.

use std::sync::LazyLock;

use encoding_rs::{Encoding, UTF_8};

use super::sql::{Result, Row};
use super::{ErrorRecord, Item};
use crate::body::Payload;
use crate::model::Kind;

pub(super) struct Table {
    pub kind: Kind,
    pub name: &'static str,
    pub archive: &'static str,
    pub status: &'static str,
    /// An expression, as the next two.
    pub target: &'static str,
    pub instance: &'static str,
    routing: &'static str,
}

pub(super) const TABLES: [Table; 3] = [
    Table {
        kind: Kind::Instance,
        name: "PSAPMSGPUBHDR",
        archive: "PSAPMSGARCHPH",
        status: "PUBSTATUS",
        target: "' '",
        instance: "IBTRANSACTIONID",
        routing: "' '",
    },
    Table {
        kind: Kind::Publication,
        name: "PSAPMSGPUBCON",
        archive: "PSAPMSGARCHPC",
        status: "PUBCONSTATUS",
        target: "SUBNODE",
        instance: "IBPUBTRANSACTID",
        routing: "ROUTINGDEFNNAME",
    },
    Table {
        kind: Kind::Subscription,
        name: "PSAPMSGSUBCON",
        archive: "PSAPMSGARCHSC",
        status: "SUBCONSTATUS",
        target: "ACTIONNAME",
        instance: "IBPUBTRANSACTID",
        routing: "ROUTINGDEFNNAME",
    },
];

pub(super) fn table(kind: Kind) -> &'static Table {
    &TABLES[kind as usize]
}

pub(super) fn data_table(archived: bool) -> &'static str {
    if archived {
        "PSAPMSGARCHPD"
    } else {
        "PSAPMSGPUBDATA"
    }
}

/// The statements of the hot paths, formatted once.
pub(super) struct Statements {
    pub insert_contract: String,
    pub set_status: String,
    /// Takes the target, the queue, the lane and a limit.
    pub front_of_lane: String,
}

impl Table {
    pub fn named(&self, archived: bool) -> &'static str {
        if archived { self.archive } else { self.name }
    }

    /// Selects what [`Self::items`] reads.
    pub fn select(&self, archived: bool, rest: &str) -> String {
        let Self {
            status,
            target,
            instance,
            routing,
            ..
        } = self;
        format!(
            "SELECT IBTRANSACTIONID, {instance}, IB_OPERATIONNAME, VERSIONNAME, PUBNODE, {target}, {routing}, QUEUENAME, SUBQUEUE, \
             QUEUESEQID, {status}, RETRYCOUNT, CREATEDTTM, LASTUPDDTTM, MACHINENAME, PSIGW_LANE FROM {} {rest}",
            self.named(archived)
        )
    }

    pub fn items(&self, archived: bool, rows: Vec<Row>) -> Result<Vec<Item>> {
        let item = |mut row: Row| {
            Ok(Item {
                id: row.id()?,
                kind: self.kind,
                instance: row.id()?,
                operation: row.text(),
                version: row.text(),
                sender: row.text(),
                target: row.text(),
                routing: row.text(),
                queue: row.text(),
                subqueue: row.text(),
                sequence: row.int(),
                status: row.status()?,
                retries: row.count(),
                created: row.time(),
                updated: row.time(),
                machine: row.text(),
                archived,
                lane: row.text(),
            })
        };
        rows.into_iter().map(item).collect()
    }

    pub fn statements(&self) -> &'static Statements {
        static ALL: LazyLock<[Statements; 3]> =
            LazyLock::new(|| TABLES.map(|table| table.format_statements()));
        &ALL[self.kind as usize]
    }

    fn format_statements(&self) -> Statements {
        let Self {
            name,
            status,
            target,
            ..
        } = self;
        Statements {
            insert_contract: format!("INSERT INTO {name} VALUES (?1, ?2, 1, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?14, ?14, 0, ?15, ?16)"),
            set_status: format!("UPDATE {name} SET {status} = ?2, STATUSSTRING = ?3, RETRYCOUNT = ?4, LASTUPDDTTM = ?5, MACHINENAME = ?6 WHERE IBTRANSACTIONID = ?1"),
            front_of_lane: self.select(false, &format!("WHERE {target} = ?1 AND QUEUENAME = ?2 AND PSIGW_LANE = ?3 AND {status} NOT IN (4, 8) ORDER BY QUEUESEQID LIMIT ?4")),
        }
    }
}

/// Reads a length, a content type, a character set and zlib.
pub(super) fn payload(row: &mut Row) -> Payload {
    let (length, content_type, charset) = (row.int(), row.text(), row.text());
    let encoding = Encoding::for_label(charset.as_bytes()).unwrap_or(UTF_8);
    Payload::zipped(
        row.blob(),
        length.try_into().unwrap_or_default(),
        encoding,
        (!content_type.is_empty()).then(|| content_type.into()),
    )
}

pub(super) const ERROR_COLUMNS: &str =
    "ERRORTIMESTAMP, MESSAGE_SET_NBR, MESSAGE_NBR, PSIGW_REASON, PSIGW_EXPLANATION";

pub(super) fn error_record(mut row: Row) -> ErrorRecord {
    ErrorRecord {
        at: row.time(),
        set: row.count(),
        number: row.count(),
        reason: row.text(),
        explanation: row.text(),
    }
}
