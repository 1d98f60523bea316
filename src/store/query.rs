//! What the monitor reads: items, messages, lanes and the overview.

use std::collections::BTreeSet;

use super::content::segments_present;
use super::database::Database;
use super::domain::read_domains;
use super::error::Result;
use super::filter::{Conditions, FilterColumns, MAX_COUNTED, count_rows};
use super::history::with_history;
use super::lane::{Lane, THIS_LANE};
use super::pause::read_pauses;
use super::tables::{ITEM_TABLES, ItemTable, contracts_of, find_item, find_live, header_of};
use super::value::{Row, Value, read_all};
use super::{Count, Filter, Item, LaneState, Message, Overview, Store, Total};
use crate::model::{Kind, Status, TransactionId};

impl Store {
    /// Looks in the archive too.
    pub async fn find(&self, id: TransactionId) -> Result<Option<Item>> {
        self.read(&self.monitor, move |database| find(database, id))
            .await
    }

    /// Newest first, unless the filter says otherwise.
    pub async fn list(&self, filter: Filter) -> Result<Vec<Item>> {
        self.read(&self.monitor, move |database| list(database, &filter))
            .await
    }

    /// How many items match, on all pages.
    pub async fn total(&self, filter: Filter) -> Result<Total> {
        self.read(&self.monitor, move |database| total(database, &filter))
            .await
    }

    /// Those of `items` that are still live, as they are now.
    pub async fn reread(&self, items: Vec<(Kind, TransactionId)>) -> Result<Vec<Item>> {
        let read = move |database: &mut dyn Database| {
            let mut found = Vec::new();
            for (kind, id) in &items {
                found.extend(find_live(database, *kind, *id)?);
            }
            Ok(found)
        };
        self.read(&self.monitor, read).await
    }

    /// The whole message that `item` is part of. `None` if it has been moved since `item` was read.
    pub async fn message(&self, item: &Item) -> Result<Option<Message>> {
        let Item {
            archived, instance, ..
        } = *item;
        let read = move |database: &mut dyn Database| message(database, archived, instance);
        self.read(&self.monitor, read).await
    }

    /// `None` if nothing is unfinished in the item's lane.
    pub async fn lane(&self, item: &Item) -> Result<Option<LaneState>> {
        let item = item.clone();
        let read = move |database: &mut dyn Database| lane_state(database, Lane::of(&item));
        self.read(&self.monitor, read).await
    }

    pub async fn overview(&self) -> Result<Overview> {
        self.read(&self.monitor, overview).await
    }
}

pub(super) fn find(database: &mut dyn Database, id: TransactionId) -> Result<Option<Item>> {
    for archived in [false, true] {
        for kind in Kind::ALL {
            if let Some(item) = find_item(database, *kind, archived, id)? {
                return Ok(Some(item));
            }
        }
    }
    Ok(None)
}

pub(super) fn list(database: &mut dyn Database, filter: &Filter) -> Result<Vec<Item>> {
    let mut items = Vec::new();
    for (table, status) in places_to_look(database, filter)? {
        let (sql, parameters) = select(table, filter, status);
        items.extend(table.items(filter.archived, database.read(&sql, &parameters)?)?);
    }

    Ok(filter.merged_page(items))
}

fn total(database: &mut dyn Database, filter: &Filter) -> Result<Total> {
    if filter.follows_counts() {
        let matching = counts(database)?
            .into_iter()
            .filter(|count| filter.could_match(count));
        return Ok(Total {
            count: matching.map(|count| count.count as usize).sum(),
            is_exact: true,
        });
    }

    let filter = Filter {
        after: None,
        limit: MAX_COUNTED,
        ..filter.clone()
    };
    let mut total = Total {
        count: 0,
        is_exact: true,
    };
    for (table, status) in places_to_look(database, &filter)? {
        let (sql, parameters) = select(table, &filter, status);
        let part = count_rows(database, &sql, &parameters)?;
        total.count += part.count;
        total.is_exact &= part.is_exact;
    }
    Ok(total)
}

/// Each table with one status at a time, so that each is read from its index in order.
fn places_to_look(
    database: &mut dyn Database,
    filter: &Filter,
) -> Result<Vec<(&'static ItemTable, Option<Status>)>> {
    // The counts spare a scan of a live table that has no such rows.
    let mut counts = counts(database)?;
    counts.retain(|count| filter.could_match(count));
    let may_have = |kind: Kind, status: Option<Status>| {
        let is_counted =
            |count: &Count| count.kind == kind && status.is_none_or(|only| only == count.status);
        filter.archived || counts.iter().any(is_counted)
    };

    let mut statuses: BTreeSet<_> = filter.statuses.iter().copied().map(Some).collect();
    if statuses.is_empty() {
        statuses.insert(None);
    }

    let mut places = Vec::new();
    for table in &ITEM_TABLES {
        if filter.kind.is_none_or(|kind| kind == table.kind) {
            let possible = statuses
                .iter()
                .filter(|status| may_have(table.kind, **status));
            places.extend(possible.map(|status| (table, *status)));
        }
    }
    Ok(places)
}

fn select<'f>(
    table: &ItemTable,
    filter: &'f Filter,
    status: Option<Status>,
) -> (String, Vec<Value<'f>>) {
    let mut conditions = Conditions::default();
    if let Some(status) = status {
        conditions.add(table.has_status(status));
    }
    conditions.add_if("QUEUENAME = ?", filter.queue.as_ref());

    let columns = FilterColumns {
        id: "IBTRANSACTIONID",
        target: table.target,
        created: "CREATEDTTM",
    };
    let (rest, parameters) = conditions.finish(filter, columns);
    (table.select(filter.archived, &rest), parameters)
}

fn message(
    database: &mut dyn Database,
    archived: bool,
    id: TransactionId,
) -> Result<Option<Message>> {
    let Some(instance) = find_item(database, Kind::Instance, archived, id)? else {
        return Ok(None);
    };

    let mut contracts = Vec::new();
    for contract in contracts_of(database, archived, id)? {
        contracts.push(with_history(database, contract)?);
    }
    Ok(Some(Message {
        header: header_of(database, archived, id)?,
        instance: with_history(database, instance)?,
        contracts,
        segments_present: segments_present(database, archived, id)?,
    }))
}

fn lane_state(database: &mut dyn Database, lane: Lane) -> Result<Option<LaneState>> {
    let sql = format!("SELECT DUE FROM PSIGW_LANE WHERE {THIS_LANE}");
    let Some(mut row) = database.read_one(&sql, &lane.key())? else {
        return Ok(None);
    };

    let due = row.time()?;
    Ok(lane.head(database)?.map(|head| LaneState { head, due }))
}

fn overview(database: &mut dyn Database) -> Result<Overview> {
    let sql = "SELECT DISTINCT MSGNODENAME FROM PSNODESDOWN ORDER BY MSGNODENAME";
    let nodes_down = read_all(database.read(sql, &[])?, Row::text)?;

    Ok(Overview {
        counts: counts(database)?,
        pauses: read_pauses(database)?,
        nodes_down,
        domains: read_domains(database)?,
    })
}

fn counts(database: &mut dyn Database) -> Result<Vec<Count>> {
    let sql = "SELECT KIND, QUEUENAME, IB_OPERATIONNAME, PUBNODE, TARGET, STATUS, ITEMS \
               FROM PSIGW_COUNT WHERE ITEMS > 0 \
               ORDER BY IB_OPERATIONNAME, KIND, TARGET, PUBNODE, STATUS";

    let counts = read_all(database.read(sql, &[])?, |row| {
        Ok(Count {
            kind: row.kind()?,
            queue: row.text()?,
            operation: row.text()?,
            sender: row.text()?,
            target: row.text()?,
            status: row.status()?,
            count: row.int()?,
        })
    });
    counts.map_err(|error| error.at("PSIGW_COUNT"))
}
