//! Finding messages from indexes, whether they are live or archived.
//!
//! The values of `search_by` fields are in PSIGW_SEARCH. A subqueue and an ExternalMessageID are
//! looked up where they are stored anyway, so that accepting a message writes no more rows for them.

use std::collections::BTreeSet;

use super::database::Database;
use super::error::Result;
use super::filter::Conditions;
use super::query::find;
use super::tables::{contracts_of, find_live_or_archived, header_of};
use super::transaction::Tx;
use super::value::{Row, columns, read_all, values};
use super::{Filter, Header, Item, NewMessage, Store};
use crate::body::search::{Terms, term};
use crate::model::{Kind, Status, TransactionId};

/// Each table that holds a value as it was sent, and the condition on it. That of a partial index
/// is spelled out, so that the planner takes the index.
const SENT_VALUES: [(&str, &str); 3] = [
    ("PSAPMSGPUBHDR", "SUBQUEUE = ? AND SUBQUEUE <> ' '"),
    ("PSAPMSGARCHPH", "SUBQUEUE = ? AND SUBQUEUE <> ' '"),
    (
        "PSAPMSGARCHPH",
        "EXTERNALMESSAGEID = ? AND EXTERNALMESSAGEID <> ' '",
    ),
];

/// PSIGW_SEEN's key begins with a sender and an operation, all of which the counts name. With a
/// subquery, and not a join, a planner has to look each pair up.
const SELECT_BY_KEY: &str = "SELECT ID FROM (SELECT (SELECT IBTRANSACTIONID FROM PSIGW_SEEN S \
    WHERE S.PUBNODE = C.PUBNODE AND S.IB_OPERATIONNAME = C.IB_OPERATIONNAME AND S.MESSAGEKEY = ?2 \
    LIMIT 1) AS ID \
    FROM (SELECT DISTINCT PUBNODE, IB_OPERATIONNAME FROM PSIGW_COUNT WHERE KIND = ?1) C) K \
    WHERE ID IS NOT NULL";

impl Store {
    /// One page of the instances that have `value`. Of `page`, only the paging counts.
    pub async fn look_up(&self, value: String, page: Filter) -> Result<Vec<Item>> {
        let read = move |database: &mut dyn Database| {
            let mut instances = Vec::new();
            for id in ids_with(database, &value, &page)? {
                instances.extend(find_live_or_archived(database, Kind::Instance, id)?);
            }
            Ok(instances)
        };
        self.read(&self.monitor, read).await
    }

    /// An instance and then its contracts, or nothing if it is gone.
    pub async fn items_of(&self, id: TransactionId) -> Result<Vec<Item>> {
        let read = move |database: &mut dyn Database| {
            let Some(instance) = find_live_or_archived(database, Kind::Instance, id)? else {
                return Ok(Vec::new());
            };
            let contracts = contracts_of(database, instance.archived, id)?;
            Ok([vec![instance], contracts].concat())
        };
        self.read(&self.monitor, read).await
    }

    /// Gives each instance these terms in place of those that it has.
    pub async fn reindex(&self, instances: Vec<(Item, Terms)>) -> Result<()> {
        let queues = instances.iter().map(|(it, _)| it.queue.clone()).collect();
        let job = move |tx: &mut Tx| {
            let mut instances = instances.iter();
            instances.try_for_each(|(instance, terms)| tx.reindex(instance, terms))
        };
        self.writer.run(queues, job).await
    }
}

impl Tx<'_> {
    pub(super) fn index_new(&mut self, message: &NewMessage) -> Result<()> {
        // A scope stands before the key in PSIGW_SEEN, where it then cannot be looked up.
        let key = &message.header.external_message_id;
        let key = (!message.scope.is_empty() && !key.is_empty()).then(|| term(key));
        let key = key.filter(|key| !message.terms.contains(key));

        for term in message.terms.iter().chain(&key) {
            self.insert(
                "PSIGW_SEARCH",
                columns!["TERM" => term, "IBTRANSACTIONID" => message.id],
            )?;
        }
        Ok(())
    }

    /// Adds terms that an instance may have already.
    pub(super) fn index_more(&mut self, instance: TransactionId, terms: &Terms) -> Result<()> {
        let sql = "INSERT INTO PSIGW_SEARCH (TERM, IBTRANSACTIONID) VALUES (?1, ?2) \
                   ON CONFLICT DO NOTHING";
        terms
            .iter()
            .try_for_each(|term| self.write(sql, values![term, instance]))
    }

    pub(super) fn unindex(&mut self, instance: TransactionId) -> Result<()> {
        self.write(
            "DELETE FROM PSIGW_SEARCH WHERE IBTRANSACTIONID = ?1",
            values![instance],
        )
    }

    fn reindex(&mut self, seen: &Item, terms: &Terms) -> Result<()> {
        let Some(instance) = find_live_or_archived(self.database, Kind::Instance, seen.id)? else {
            return Ok(());
        };
        let header = header_of(self.database, instance.archived, instance.id)?;

        // One that was on Hold may have got another segment since its bodies were read.
        if seen.status != Status::Hold {
            self.unindex(instance.id)?;
        }
        self.index_more(instance.id, &(terms | &header_terms(&header)))
    }
}

/// A replay is found by all that finds its original.
pub(super) fn header_terms(header: &Header) -> Terms {
    let key = Some(term(&header.external_message_id)).filter(|key| !key.is_empty());
    let original = header.plan.replay_of.map(TransactionId::text);
    key.into_iter().chain(original).collect()
}

/// One page from each index, merged and cut to one page again.
fn ids_with(database: &mut dyn Database, value: &str, page: &Filter) -> Result<Vec<TransactionId>> {
    let mut ids = ids_in(database, ("PSIGW_SEARCH", "TERM = ?"), &term(value), page)?;

    for spelling in BTreeSet::from([value.into(), value.to_uppercase(), value.to_lowercase()]) {
        for index in SENT_VALUES {
            ids.extend(ids_in(database, index, &spelling, page)?);
        }
        let rows = database.read(SELECT_BY_KEY, values![Kind::Instance, &spelling])?;
        ids.extend(read_all(rows, Row::id)?);
    }
    if let Ok(id) = value.parse() {
        ids.extend(find(database, id)?.map(|item| item.instance));
    }

    ids.sort();
    ids.dedup();
    if page.oldest_first {
        ids.retain(|id| page.after.is_none_or(|after| *id > after));
    } else {
        ids.retain(|id| page.after.is_none_or(|after| *id < after));
        ids.reverse();
    }
    ids.truncate(page.limit);
    Ok(ids)
}

fn ids_in(
    database: &mut dyn Database,
    (table, condition): (&str, &str),
    value: &str,
    page: &Filter,
) -> Result<Vec<TransactionId>> {
    let mut conditions = Conditions::default();
    conditions.add_if(condition, Some(value));

    let id = "IBTRANSACTIONID";
    let (rest, parameters) = conditions.page(id, page.after, page.oldest_first, page.limit);
    let rows = database.read(&format!("SELECT {id} FROM {table} {rest}"), &parameters)?;
    read_all(rows, Row::id)
}
