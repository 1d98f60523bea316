//! The audit trail: who did what.

use jiff::Timestamp;

use super::database::Database;
use super::error::Result;
use super::filter::{Conditions, MAX_COUNTED, count_rows};
use super::transaction::Tx;
use super::value::{Row, Value, columns, read_all, values};
use super::{ActionRecord, Store, Total};
use crate::model::TransactionId;

const SELECT_ACTIONS: &str =
    "SELECT ACTIONID, ACTIONDTTM, OPRID, ACTION, SUBJECT, DETAIL, ITEMS FROM PSIGW_ACTION";

/// Which records are meant. Every part that is given must hold.
#[derive(Clone, Default)]
pub struct ActionFilter {
    /// A bulk action is one record, and not one for each of its items.
    pub is_grouped: bool,
    /// Only the items of this bulk action.
    pub bulk: Option<TransactionId>,
    pub action: Option<String>,
    /// Part of the name, the subject or the detail, in any case.
    pub text: Option<String>,
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
    pub after: Option<TransactionId>,
    pub oldest_first: bool,
    pub limit: usize,
}

/// One action on many items, which may take many commits.
#[derive(Clone)]
pub struct Bulk {
    id: TransactionId,
    /// How its items were chosen.
    subject: String,
}

impl Bulk {
    pub fn new(subject: String) -> Self {
        Self {
            id: TransactionId::generate(),
            subject,
        }
    }
}

impl Store {
    /// Newest first, unless the filter says otherwise.
    pub async fn actions(&self, filter: ActionFilter) -> Result<Vec<ActionRecord>> {
        let read = move |database: &mut dyn Database| {
            let (sql, parameters) = select(&filter);
            action_records(database.read(&sql, &parameters)?)
        };
        self.read(&self.monitor, read).await
    }

    /// How many records match, on all pages.
    pub async fn total_actions(&self, filter: ActionFilter) -> Result<Total> {
        let filter = ActionFilter {
            after: None,
            limit: MAX_COUNTED,
            ..filter
        };
        let read = move |database: &mut dyn Database| {
            let (sql, parameters) = select(&filter);
            count_rows(database, &sql, &parameters)
        };
        self.read(&self.monitor, read).await
    }

    /// Records an action that has no item.
    pub async fn note_action(
        &self,
        subject: String,
        by: String,
        action: &'static str,
        detail: String,
    ) -> Result<()> {
        let record = move |tx: &mut Tx| tx.record_action(&subject, &by, action, &detail, None);
        self.writer.run(Vec::new(), record).await
    }
}

impl Tx<'_> {
    pub(super) fn record_action(
        &mut self,
        subject: &str,
        by: &str,
        action: &str,
        detail: &str,
        part_of: Option<&Bulk>,
    ) -> Result<()> {
        let bulk_id = part_of.map(|bulk| bulk.id.text()).unwrap_or_default();
        let row = columns![
            "ACTIONID" => TransactionId::generate(),
            "SUBJECT" => subject,
            "ACTIONDTTM" => self.now,
            "OPRID" => by,
            "ACTION" => action,
            "DETAIL" => detail,
            "BULKID" => &bulk_id,
        ];
        self.insert("PSIGW_ACTION", row)
    }

    /// Adds this commit's items to a bulk action's own record, so that it is true after a crash.
    pub(super) fn record_bulk(
        &mut self,
        bulk: &Bulk,
        by: &str,
        action: &str,
        items: usize,
    ) -> Result<()> {
        if items == 0 {
            return Ok(());
        }

        let sql = "INSERT INTO PSIGW_ACTION AS A \
                   (ACTIONID, SUBJECT, ACTIONDTTM, OPRID, ACTION, DETAIL, ITEMS) \
                   VALUES (?1, ?2, ?3, ?4, ?5, ' ', ?6) \
                   ON CONFLICT (ACTIONID) DO UPDATE SET ITEMS = A.ITEMS + ?6";
        self.write(
            sql,
            values![bulk.id, &bulk.subject, self.now, by, action, items],
        )
    }
}

/// What was done to one item, oldest first.
pub(super) fn actions_on(
    database: &mut dyn Database,
    id: TransactionId,
) -> Result<Vec<ActionRecord>> {
    let sql = format!("{SELECT_ACTIONS} WHERE SUBJECT = ?1 ORDER BY ACTIONID");
    action_records(database.read(&sql, values![id])?)
}

fn select(filter: &ActionFilter) -> (String, Vec<Value<'_>>) {
    let mut conditions = Conditions::default();
    match filter.bulk {
        Some(bulk) => conditions.add_if("BULKID = ?", Some(bulk)),
        None if filter.is_grouped => conditions.add("BULKID = ' '".into()),
        None => conditions.add("ITEMS = 0".into()),
    }
    conditions.add_if("ACTION = ?", filter.action.as_ref());
    conditions.add_if("ACTIONDTTM >= ?", filter.since);
    conditions.add_if("ACTIONDTTM < ?", filter.until);
    conditions.add_if(
        "LOWER(OPRID || ' ' || SUBJECT || ' ' || DETAIL) LIKE LOWER(?) ESCAPE '!'",
        filter.text.as_deref().map(containing),
    );

    let (rest, parameters) =
        conditions.page("ACTIONID", filter.after, filter.oldest_first, filter.limit);
    (format!("{SELECT_ACTIONS} {rest}"), parameters)
}

/// A pattern for LIKE, in which `text` stands only for itself.
fn containing(text: &str) -> Value<'static> {
    let literal = text
        .replace('!', "!!")
        .replace('%', "!%")
        .replace('_', "!_");
    Value::from(&format!("%{literal}%")).to_static()
}

fn action_records(rows: Vec<Row>) -> Result<Vec<ActionRecord>> {
    let records = read_all(rows, |row| {
        Ok(ActionRecord {
            id: row.id()?,
            at: row.time()?,
            by: row.text()?,
            action: row.text()?,
            subject: row.text()?,
            detail: row.text()?,
            items: Some(row.int()?).filter(|items| *items > 0),
        })
    });
    records.map_err(|error| error.at("PSIGW_ACTION"))
}
