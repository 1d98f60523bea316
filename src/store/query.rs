//! Reading.

use super::sql::{Database, Result, Row, StoreError, Value, values};
use super::tables::{ERROR_COLUMNS, TABLES, Table, data_table, error_record, table};
use super::transaction::{Lane, THIS_LANE, read_pauses};
use super::{
    ActionRecord, Count, Domain, Filter, Header, Item, ItemHistory, LaneState, Message, Overview,
    Store,
};
use crate::model::{Kind, Status, TransactionId};

const SELECT_ACTIONS: &str = "SELECT ACTIONDTTM, OPRID, ACTION, SUBJECT, DETAIL FROM PSIGW_ACTION";

impl Store {
    /// Looks in the archive too.
    pub async fn find(&self, id: TransactionId) -> Result<Option<Item>> {
        let find = move |database: &mut dyn Database| {
            let mut places = [false, true]
                .into_iter()
                .flat_map(|archived| Kind::ALL.iter().map(move |kind| (*kind, archived)));
            places
                .find_map(|(kind, archived)| find_in(database, kind, archived, id).transpose())
                .transpose()
        };
        self.read(&self.monitor, find).await
    }

    /// Newest first, unless the filter says otherwise.
    pub async fn list(&self, filter: Filter) -> Result<Vec<Item>> {
        let list = move |database: &mut dyn Database| {
            let counts = counts(database)?;
            let mut items = Vec::new();
            for table in TABLES
                .iter()
                .filter(|table| filter.kind.is_none_or(|kind| kind == table.kind))
            {
                // One status at a time, so that each is read from its index in order.
                for status in filter
                    .statuses
                    .iter()
                    .map(Some)
                    .chain(filter.statuses.is_empty().then_some(None))
                {
                    if filter.archived
                        || counts
                            .iter()
                            .any(|count| filter.could_match(count, table.kind, status))
                    {
                        items.extend(list_in(database, table, &filter, status)?);
                    }
                }
            }
            items.sort_by(|a, b| {
                if filter.oldest_first {
                    a.id.cmp(&b.id)
                } else {
                    b.id.cmp(&a.id)
                }
            });
            items.dedup_by_key(|item| item.id);
            items.truncate(filter.limit);
            Ok(items)
        };
        self.read(&self.monitor, list).await
    }

    /// The whole message that `item` is part of. `None` if it has been moved since `item` was read.
    pub async fn message(&self, item: &Item) -> Result<Option<Message>> {
        let (id, archived) = (item.instance, item.archived);
        let read = move |database: &mut dyn Database| {
            let Some(instance) = find_in(database, Kind::Instance, archived, id)? else {
                return Ok(None);
            };
            let contracts = contracts_of(database, archived, id)?;
            Ok(Some(Message {
                header: header_of(database, archived, id)?,
                instance: history(database, instance)?,
                contracts: contracts
                    .into_iter()
                    .map(|contract| history(database, contract))
                    .collect::<Result<_>>()?,
                segments_present: segments_present(database, archived, id)?,
            }))
        };
        self.read(&self.monitor, read).await
    }

    pub async fn lane(&self, item: &Item) -> Result<Option<LaneState>> {
        let item = item.clone();
        let read = move |database: &mut dyn Database| {
            let lane = Lane::of(&item);
            let due = database.read_one(
                &format!("SELECT DUE FROM PSIGW_LANE WHERE {THIS_LANE}"),
                &lane.and(&[]),
            )?;
            Ok(lane
                .front(database, 1)?
                .pop()
                .zip(due)
                .map(|(head, mut due)| LaneState {
                    head,
                    due: due.time(),
                }))
        };
        self.read(&self.monitor, read).await
    }

    pub async fn overview(&self) -> Result<Overview> {
        let read = |database: &mut dyn Database| {
            let domains = database.read(
                "SELECT MACHINENAME, APPSERVER_PATH FROM PSAPMSGDOMSTAT ORDER BY 1, 2",
                &[],
            )?;
            Ok(Overview {
                counts: counts(database)?,
                pauses: read_pauses(database)?,
                nodes_down: database
                    .read(
                        "SELECT DISTINCT MSGNODENAME FROM PSNODESDOWN ORDER BY 1",
                        &[],
                    )?
                    .iter_mut()
                    .map(Row::text)
                    .collect(),
                domains: domains
                    .into_iter()
                    .map(|mut row| Domain {
                        machine: row.text(),
                        path: row.text(),
                    })
                    .collect(),
            })
        };
        self.read(&self.monitor, read).await
    }

    /// What people did, newest first.
    pub async fn actions(&self, limit: usize) -> Result<Vec<ActionRecord>> {
        let sql = format!("{SELECT_ACTIONS} ORDER BY ACTIONID DESC LIMIT ?1");
        self.read(&self.monitor, move |database| {
            Ok(database
                .read(&sql, values![limit])?
                .into_iter()
                .map(action_record)
                .collect())
        })
        .await
    }
}

impl Filter {
    /// Spares a scan of a table that has no such rows.
    fn could_match(&self, count: &Count, kind: Kind, status: Option<&Status>) -> bool {
        count.kind == kind
            && status.is_none_or(|status| *status == count.status)
            && self
                .operation
                .as_ref()
                .is_none_or(|operation| *operation == count.operation)
            && self
                .queue
                .as_ref()
                .is_none_or(|queue| *queue == count.queue)
            && self
                .node
                .as_ref()
                .is_none_or(|node| *node == count.sender || *node == count.target)
    }
}

/// A WHERE clause in the making. `?` in a condition stands for its value.
#[derive(Default)]
pub(super) struct Conditions<'a> {
    text: String,
    pub values: Vec<Value<'a>>,
}

impl<'a> Conditions<'a> {
    pub fn add(&mut self, condition: &str, value: Option<impl Into<Value<'a>>>) {
        if let Some(value) = value {
            self.values.push(value.into());
            self.text += &format!(
                " AND {}",
                condition.replace('?', &format!("?{}", self.values.len()))
            );
        }
    }

    /// The clause, with the filter's paging over the column `id`.
    pub fn paged(&mut self, id: &str, filter: &Filter) -> String {
        let (beyond, direction) = if filter.oldest_first {
            (">", "ASC")
        } else {
            ("<", "DESC")
        };
        self.add(&format!("{id} {beyond} ?"), filter.after);
        // Ids are ordered by time, so these two narrow the scan. They allow for clocks that differ by an hour.
        let hour = std::time::Duration::from_secs(3600);
        self.add(
            &format!("{id} >= ?"),
            filter
                .since
                .and_then(|since| since.checked_sub(hour).ok())
                .map(TransactionId::first_at),
        );
        self.add(
            &format!("{id} < ?"),
            filter
                .until
                .and_then(|until| until.checked_add(hour).ok())
                .map(TransactionId::first_at),
        );
        self.values.push(filter.limit.into());
        format!(
            "WHERE 1 = 1{} ORDER BY {id} {direction} LIMIT ?{}",
            self.text,
            self.values.len()
        )
    }
}

fn list_in(
    database: &mut dyn Database,
    table: &Table,
    filter: &Filter,
    status: Option<&Status>,
) -> Result<Vec<Item>> {
    let mut conditions = Conditions::default();
    if let Some(status) = status {
        // Spelt out, so that the planner sees that the partial index applies.
        let unless_done = if *status == Status::Done {
            String::new()
        } else {
            format!(" AND {} <> 4", table.status)
        };
        conditions.text += &format!(" AND {} = {}{unless_done}", table.status, status.code());
    }
    conditions.add("IB_OPERATIONNAME = ?", filter.operation.as_ref());
    conditions.add("VERSIONNAME = ?", filter.version.as_ref());
    conditions.add(
        &format!("(PUBNODE = ? OR {} = ?)", table.target),
        filter.node.as_ref(),
    );
    conditions.add("QUEUENAME = ?", filter.queue.as_ref());
    conditions.add("CREATEDTTM >= ?", filter.since);
    conditions.add("CREATEDTTM < ?", filter.until);
    let sql = table.select(
        filter.archived,
        &conditions.paged("IBTRANSACTIONID", filter),
    );
    table.items(filter.archived, database.read(&sql, &conditions.values)?)
}

fn counts(database: &mut dyn Database) -> Result<Vec<Count>> {
    let sql = "SELECT KIND, QUEUENAME, IB_OPERATIONNAME, PUBNODE, TARGET, STATUS, ITEMS FROM PSIGW_COUNT WHERE ITEMS > 0 ORDER BY 3, 1, 5, 4, 6";
    let count = |mut row: Row| {
        Ok(Count {
            kind: row.kind(),
            queue: row.text(),
            operation: row.text(),
            sender: row.text(),
            target: row.text(),
            status: row.status()?,
            count: row.int(),
        })
    };
    database.read(sql, &[])?.into_iter().map(count).collect()
}

pub(super) fn find_in(
    database: &mut dyn Database,
    kind: Kind,
    archived: bool,
    id: TransactionId,
) -> Result<Option<Item>> {
    let rows = database.read(
        &table(kind).select(archived, "WHERE IBTRANSACTIONID = ?1"),
        values![id],
    )?;
    Ok(table(kind).items(archived, rows)?.pop())
}

pub(super) fn contracts_of(
    database: &mut dyn Database,
    archived: bool,
    instance: TransactionId,
) -> Result<Vec<Item>> {
    let mut contracts = Vec::new();
    for table in &TABLES[1..] {
        contracts.extend(table.items(
            archived,
            database.read(
                &table.select(archived, "WHERE IBPUBTRANSACTID = ?1"),
                values![instance],
            )?,
        )?);
    }
    contracts.sort_by_key(|contract| contract.id);
    Ok(contracts)
}

pub(super) fn segments_present(
    database: &mut dyn Database,
    archived: bool,
    instance: TransactionId,
) -> Result<u32> {
    let sql = format!(
        "SELECT COUNT(*) FROM {} WHERE IBTRANSACTIONID = ?1 AND DATASEQNO = 0",
        data_table(archived)
    );
    Ok(database
        .read_one(&sql, values![instance])?
        .map_or(0, |mut row| row.count()))
}

pub(super) fn header_of(
    database: &mut dyn Database,
    archived: bool,
    instance: TransactionId,
) -> Result<Header> {
    let sql = format!(
        "SELECT EXTOPERATIONNAME, EXTERNALMESSAGEID, ORIGPUBNODE, DESTPUBNODE, PUBLISHER, PUBROUTINGTRAIL, PSIGW_SEGMENTS, PSIGW_PLAN \
         FROM {} WHERE IBTRANSACTIONID = ?1",
        table(Kind::Instance).named(archived)
    );
    let mut row = database
        .read_one(&sql, values![instance])?
        .ok_or_else(|| StoreError::new(format!("the instance {instance} is gone")))?;
    Ok(Header {
        external_name: row.text(),
        external_message_id: row.text(),
        original_node: row.text(),
        destination: row.text(),
        publisher: row.text(),
        trail: row.text(),
        segments: row.count(),
        plan: serde_json::from_str(&row.text()).map_err(StoreError::new)?,
    })
}

fn history(database: &mut dyn Database, item: Item) -> Result<ItemHistory> {
    let errors = database.read(
        &format!("SELECT {ERROR_COLUMNS} FROM PSIBERR WHERE IBTRANSACTIONID = ?1 ORDER BY SEQNO"),
        values![item.id],
    )?;
    let actions = database.read(
        &format!("{SELECT_ACTIONS} WHERE SUBJECT = ?1 ORDER BY ACTIONID"),
        values![item.id],
    )?;
    Ok(ItemHistory {
        item,
        errors: errors.into_iter().map(error_record).collect(),
        actions: actions.into_iter().map(action_record).collect(),
    })
}

fn action_record(mut row: Row) -> ActionRecord {
    ActionRecord {
        at: row.time(),
        by: row.text(),
        action: row.text(),
        subject: row.text(),
        detail: row.text(),
    }
}
