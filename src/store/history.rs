//! What happened to an item: its errors, beside what people did to it.

use super::audit::actions_on;
use super::database::Database;
use super::error::Result;
use super::transaction::Tx;
use super::value::{Row, columns, read_all, values};
use super::{ErrorRecord, Item, ItemHistory};
use crate::model::{Refusal, TransactionId};

/// The PSIGW_REASON of the row that says by what a contract was filtered out. It is no error.
const FILTERED: &str = "filtered";

/// A table of errors. The two differ only in their names.
#[derive(Clone, Copy)]
pub(super) struct ErrorTable {
    name: &'static str,
    id: &'static str,
}

impl ErrorTable {
    pub const OF_ITEMS: Self = Self {
        name: "PSIBERR",
        id: "IBTRANSACTIONID",
    };
    pub const OF_CALLS: Self = Self {
        name: "PSIBLOGERR",
        id: "GUID",
    };

    /// The errors of one item or call, oldest first.
    pub fn read(self, database: &mut dyn Database, id: TransactionId) -> Result<Vec<ErrorRecord>> {
        let sql = format!(
            "SELECT ERRORTIMESTAMP, MESSAGE_SET_NBR, MESSAGE_NBR, PSIGW_REASON, PSIGW_EXPLANATION \
             FROM {} WHERE {} = ?1 ORDER BY SEQNO",
            self.name, self.id
        );
        let rows = database.read(&sql, values![id])?;
        read_all(rows, error_record).map_err(|error| error.at(self.name))
    }
}

impl Tx<'_> {
    /// Adds an error to an item's. An attempt that used up no retry may be repeated for weeks, so
    /// if it fails as the last one did, that error only gets the new time.
    pub(super) fn record_error(
        &mut self,
        id: TransactionId,
        error: &Refusal,
        is_uncounted: bool,
    ) -> Result<()> {
        let sql = "SELECT SEQNO, PSIGW_REASON FROM PSIBERR WHERE IBTRANSACTIONID = ?1 \
                   ORDER BY SEQNO DESC LIMIT 1";
        let Some(mut last) = self.database.read_one(sql, values![id])? else {
            return self.insert_error(ErrorTable::OF_ITEMS, id, 1, error);
        };
        let number: i64 = last.int()?;
        let is_repeat = is_uncounted && last.text()? == error.reason.word();
        if !is_repeat {
            return self.insert_error(ErrorTable::OF_ITEMS, id, number + 1, error);
        }

        let sql = "UPDATE PSIBERR SET ERRORTIMESTAMP = ?3, PSIGW_EXPLANATION = ?4 \
                   WHERE IBTRANSACTIONID = ?1 AND SEQNO = ?2";
        let explanation = error.full_explanation();
        self.write(sql, values![id, number, self.now, &explanation])
    }

    /// It is kept beside the contract's errors, under the number 0, which none of those has.
    pub(super) fn record_filtering(&mut self, id: TransactionId, explanation: &str) -> Result<()> {
        let row = columns![
            "IBTRANSACTIONID" => id,
            "IB_SEGMENTINDEX" => 1,
            "SEQNO" => 0,
            "ERRORTIMESTAMP" => self.now,
            "MESSAGE_SET_NBR" => 0,
            "MESSAGE_NBR" => 0,
            "PSIGW_REASON" => FILTERED,
            "PSIGW_EXPLANATION" => explanation,
        ];
        self.insert("PSIBERR", row)
    }

    /// Adds an error and its parameters.
    pub(super) fn insert_error(
        &mut self,
        table: ErrorTable,
        id: TransactionId,
        number: i64,
        error: &Refusal,
    ) -> Result<()> {
        let explanation = error.full_explanation();
        let row = columns![
            table.id => id,
            "IB_SEGMENTINDEX" => 1,
            "SEQNO" => number,
            "ERRORTIMESTAMP" => self.now,
            "MESSAGE_SET_NBR" => u32::from(error.number().set),
            "MESSAGE_NBR" => error.number().number,
            "PSIGW_REASON" => error.reason.word(),
            "PSIGW_EXPLANATION" => &explanation,
        ];
        self.insert(table.name, row)?;

        for (position, parameter) in (1_i64..).zip(&error.parameters) {
            let row = columns![
                "IBTRANSACTIONID" => id,
                "SEQNO" => number,
                "PARM_SEQ" => position,
                "MESSAGE_PARM" => parameter,
            ];
            self.insert("PSIBERRP", row)?;
        }
        Ok(())
    }

    pub(super) fn delete_history(&mut self, id: TransactionId) -> Result<()> {
        for sql in [
            "DELETE FROM PSIBERR WHERE IBTRANSACTIONID = ?1",
            "DELETE FROM PSIBERRP WHERE IBTRANSACTIONID = ?1",
            "DELETE FROM PSIGW_ACTION WHERE SUBJECT = ?1",
        ] {
            self.write(sql, values![id])?;
        }
        Ok(())
    }
}

pub(super) fn with_history(database: &mut dyn Database, item: Item) -> Result<ItemHistory> {
    let mut errors = ErrorTable::OF_ITEMS.read(database, item.id)?;
    let filtered = errors.extract_if(.., |row| row.reason == FILTERED).last();
    let actions = actions_on(database, item.id)?;

    Ok(ItemHistory {
        item,
        errors,
        actions,
        filtered: filtered.map(|row| row.explanation),
    })
}

fn error_record(row: &mut Row) -> Result<ErrorRecord> {
    Ok(ErrorRecord {
        at: row.time()?,
        set: row.int()?,
        number: row.int()?,
        reason: row.text()?,
        explanation: row.text()?,
    })
}
