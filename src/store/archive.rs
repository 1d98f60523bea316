//! APPMSGARCH: finished messages leave the live tables, and old ones leave the store.
//!
//! The work goes in batches that are small enough to keep senders waiting only briefly, and to fit
//! on a disk that is nearly full.

use std::collections::HashMap;
use std::sync::Arc;

use jiff::Timestamp;

use super::database::{Database, padded_ids, placeholders};
use super::error::Result;
use super::query::list;
use super::sync_log::list_calls;
use super::tables::{ITEM_TABLES, contracts_of, data_table, find_item, item_table};
use super::transaction::Tx;
use super::value::values;
use super::{Filter, Item, LoggedCall, Store};
use crate::model::{Kind, Status, TransactionId};

const MAX_BATCH_ENTRIES: usize = 100;
/// A larger message is a batch by itself.
const MAX_BATCH_BYTES: usize = 1 << 20;
/// About what an item takes without its body.
const ITEM_BYTES: usize = 512;

/// How many messages or calls left their tables.
#[derive(Clone, Copy, Default)]
pub struct Removed {
    pub to_archive: usize,
    pub deleted: usize,
}

/// Where one of them went.
#[derive(Clone, Copy)]
enum Fate {
    Archived,
    Deleted,
    Left,
}

impl Store {
    /// Moves the finished messages created before `before` to the archive, or deletes them where
    /// `keeps(queue)` is false.
    pub async fn archive(
        &self,
        before: Timestamp,
        keeps: Arc<dyn Fn(&str) -> bool + Send + Sync>,
    ) -> Result<Removed> {
        let filter = Filter {
            statuses: vec![Status::Done, Status::Cancelled],
            ..older_than(before)
        };
        let copies = self.read(&self.monitor, ArchiveCopies::prepare).await?;

        self.sweep(filter, move |tx, instance: &Item| {
            let copies = keeps(&instance.queue).then_some(&copies);
            tx.remove_message(instance, copies)
        })
        .await
    }

    /// Deletes the archived messages created before `before`. Returns how many.
    pub async fn purge(&self, before: Timestamp) -> Result<usize> {
        let filter = Filter {
            archived: true,
            ..older_than(before)
        };
        let removed = self.sweep(filter, |tx, instance| tx.remove_message(instance, None));
        Ok(removed.await?.deleted)
    }

    /// Deletes the logged calls made before `before`. Returns how many.
    pub async fn purge_calls(&self, before: Timestamp) -> Result<usize> {
        let removed = self.sweep(older_than(before), |tx, call: &LoggedCall| {
            tx.delete_call(call.id)?;
            Ok(Fate::Deleted)
        });
        Ok(removed.await?.deleted)
    }

    /// Gives `remove` each entry that the filter finds, and counts those that it removed.
    async fn sweep<T: Entry>(
        &self,
        filter: Filter,
        remove: impl Fn(&mut Tx, &T) -> Result<Fate> + Send + Sync + 'static,
    ) -> Result<Removed> {
        let removed = self.sweep_pages(filter, Arc::new(remove)).await;
        // After a failure too, since the batches before it have freed space.
        if !matches!(
            removed,
            Ok(Removed {
                to_archive: 0,
                deleted: 0
            })
        ) {
            self.shrink().await;
        }
        removed
    }

    async fn sweep_pages<T: Entry>(
        &self,
        mut filter: Filter,
        remove: Remove<T>,
    ) -> Result<Removed> {
        let mut removed = Removed::default();
        loop {
            let page_filter = filter.clone();
            let read = move |database: &mut dyn Database| batches::<T>(database, &page_filter);
            let page = self.read(&self.monitor, read).await?;

            let Some(last) = page.iter().flatten().last() else {
                return Ok(removed);
            };
            filter.after = Some(last.id());
            for batch in page {
                for fate in self.remove_batch(batch, remove.clone()).await? {
                    match fate {
                        Fate::Archived => removed.to_archive += 1,
                        Fate::Deleted => removed.deleted += 1,
                        Fate::Left => {}
                    }
                }
            }
        }
    }

    async fn remove_batch<T: Entry>(&self, batch: Vec<T>, remove: Remove<T>) -> Result<Vec<Fate>> {
        // On a full disk this fails, and the batch may still fit in the log as it is.
        let _ = self.writer.maintain(|database| database.checkpoint()).await;

        let queues = batch.iter().filter_map(T::queue).collect();
        let job = move |tx: &mut Tx| batch.iter().map(|entry| remove(tx, entry)).collect();
        self.writer.run(queues, job).await
    }

    /// Space that cannot be given back is still used again, so a failure is only logged.
    async fn shrink(&self) {
        loop {
            match self.writer.maintain(|database| database.shrink()).await {
                Ok(true) => {}
                Ok(false) => return,
                Err(error) => return tracing::warn!("the store's file did not shrink: {error}"),
            }
        }
    }
}

type Remove<T> = Arc<dyn Fn(&mut Tx, &T) -> Result<Fate> + Send + Sync>;

/// What is removed as a whole: a message, given by its instance, or a logged call.
trait Entry: Sized + Send + 'static {
    fn list(database: &mut dyn Database, filter: &Filter) -> Result<Vec<Self>>;
    fn id(&self) -> TransactionId;
    /// The queue that must be locked to remove it.
    fn queue(&self) -> Option<String>;
    /// Statements that each select an entry's id and some of its bytes, for the entries whose ids
    /// are in the list `ids`.
    fn size_queries(filter: &Filter, ids: &str) -> Vec<String>;
}

impl Entry for Item {
    fn list(database: &mut dyn Database, filter: &Filter) -> Result<Vec<Self>> {
        list(database, filter)
    }

    fn id(&self) -> TransactionId {
        self.id
    }

    fn queue(&self) -> Option<String> {
        Some(self.queue.clone())
    }

    /// A contract has a body of its own if it was edited, or is a reply.
    fn size_queries(filter: &Filter, ids: &str) -> Vec<String> {
        let data = data_table(filter.archived);
        let mut queries = Vec::new();
        for table in &ITEM_TABLES {
            let items = table.named(filter.archived);
            let instance = table.instance;
            queries.push(format!(
                "SELECT {instance}, (SELECT COALESCE(SUM(LENGTH(MIMEDATALONG)), 0) + {ITEM_BYTES} \
                 FROM {data} D WHERE D.IBTRANSACTIONID = I.IBTRANSACTIONID) \
                 FROM {items} I WHERE {instance} IN ({ids})"
            ));
        }
        queries
    }
}

impl Entry for LoggedCall {
    fn list(database: &mut dyn Database, filter: &Filter) -> Result<Vec<Self>> {
        list_calls(database, filter)
    }

    fn id(&self) -> TransactionId {
        self.id
    }

    fn queue(&self) -> Option<String> {
        None
    }

    fn size_queries(_: &Filter, ids: &str) -> Vec<String> {
        vec![format!(
            "SELECT GUID, LENGTH(PUBDATALONG) FROM PSIBLOGDATA WHERE GUID IN ({ids})"
        )]
    }
}

fn older_than(time: Timestamp) -> Filter {
    Filter {
        kind: Some(Kind::Instance),
        until: Some(time),
        oldest_first: true,
        limit: MAX_BATCH_ENTRIES,
        ..Filter::default()
    }
}

/// One page of entries, in order, cut into batches by their bytes.
fn batches<T: Entry>(database: &mut dyn Database, filter: &Filter) -> Result<Vec<Vec<T>>> {
    let entries = T::list(database, filter)?;
    let sizes = stored_bytes(database, filter, &entries)?;

    let mut batches: Vec<Vec<T>> = Vec::new();
    let mut batch_bytes = 0;
    for entry in entries {
        let bytes = sizes.get(&entry.id()).copied().unwrap_or_default();
        batch_bytes += bytes;
        match batches.last_mut() {
            Some(batch) if batch_bytes <= MAX_BATCH_BYTES => batch.push(entry),
            _ => {
                batches.push(vec![entry]);
                batch_bytes = bytes;
            }
        }
    }
    Ok(batches)
}

fn stored_bytes<T: Entry>(
    database: &mut dyn Database,
    filter: &Filter,
    entries: &[T],
) -> Result<HashMap<TransactionId, usize>> {
    let ids = padded_ids(entries.iter().map(T::id), MAX_BATCH_ENTRIES);

    let mut sizes = HashMap::new();
    for sql in T::size_queries(filter, &placeholders(1..=ids.len())) {
        for mut row in database.read(&sql, &ids)? {
            let id = row.id()?;
            *sizes.entry(id).or_default() += row.int::<usize>()?;
        }
    }
    Ok(sizes)
}

/// The statements that copy an item's rows to the archive, by the name of the live table.
///
/// They are made from the columns that the tables have, so that a migration which adds one to both
/// need do nothing more for its values to be kept.
struct ArchiveCopies(HashMap<&'static str, String>);

impl ArchiveCopies {
    fn prepare(database: &mut dyn Database) -> Result<Self> {
        let items = ITEM_TABLES.iter().map(|table| (table.name, table.archive));
        let data = (data_table(false), data_table(true));

        let mut statements = HashMap::new();
        for (live, archive) in items.chain([data]) {
            let archived_columns = database.columns_of(archive)?;
            let mut columns = database.columns_of(live)?;
            columns.retain(|column| archived_columns.contains(column));

            let columns = columns.join(", ");
            let sql = format!(
                "INSERT INTO {archive} ({columns}) SELECT {columns} FROM {live} \
                 WHERE IBTRANSACTIONID = ?1"
            );
            statements.insert(live, sql);
        }
        Ok(Self(statements))
    }
}

impl Tx<'_> {
    /// Removes a message from where it is, if all of it is finished. With `copies`, it goes to the
    /// archive.
    fn remove_message(&mut self, seen: &Item, copies: Option<&ArchiveCopies>) -> Result<Fate> {
        // It may have been resubmitted, or removed by another process, since it was read.
        let Some(instance) = find_item(self.database, seen.kind, seen.archived, seen.id)? else {
            return Ok(Fate::Left);
        };
        let mut items = contracts_of(self.database, seen.archived, seen.id)?;
        items.push(instance);
        if !items.iter().all(|item| item.status.is_finished()) {
            return Ok(Fate::Left);
        }

        for item in &items {
            self.remove_item(item, copies)?;
        }
        let sql = "DELETE FROM PSIGW_SEEN WHERE IBTRANSACTIONID = ?1";
        self.write(sql, values![seen.id])?;
        if copies.is_some() {
            return Ok(Fate::Archived);
        }

        self.unindex(seen.id)?;
        Ok(Fate::Deleted)
    }

    fn remove_item(&mut self, item: &Item, copies: Option<&ArchiveCopies>) -> Result<()> {
        let id = values![item.id];
        let own_table = item_table(item.kind).named(item.archived);
        for table in [own_table, data_table(item.archived)] {
            if let Some(ArchiveCopies(statements)) = copies {
                self.write(&statements[table], id)?;
            }
            let sql = format!("DELETE FROM {table} WHERE IBTRANSACTIONID = ?1");
            self.write(&sql, id)?;
        }

        if copies.is_none() {
            self.delete_history(item.id)?;
        }
        if !item.archived {
            self.count(item, -1);
        }
        Ok(())
    }
}
