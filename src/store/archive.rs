//! APPMSGARCH: finished messages leave the live tables, in batches small enough to keep senders waiting only briefly.

use std::sync::Arc;

use jiff::Timestamp;

use super::query::{contracts_of, find_in};
use super::sql::{Result, values};
use super::tables::{data_table, table};
use super::transaction::Tx;
use super::{Filter, Item, Store};
use crate::model::{Kind, Status};

const BATCH: usize = 100;

impl Store {
    /// Moves the finished messages created before `before`, or deletes them where `keeps(queue)` is false. Returns how many.
    pub async fn archive(
        &self,
        before: Timestamp,
        keeps: Arc<dyn Fn(&str) -> bool + Send + Sync>,
    ) -> Result<usize> {
        let filter = Filter {
            statuses: vec![Status::Done, Status::Cancelled],
            ..instances_before(before)
        };
        self.for_each_instance(filter, move |tx, instance| {
            tx.retire(instance, keeps(&instance.queue))
        })
        .await
    }

    /// Deletes the archived messages created before `before`. Returns how many.
    pub async fn purge(&self, before: Timestamp) -> Result<usize> {
        self.for_each_instance(
            Filter {
                archived: true,
                ..instances_before(before)
            },
            |tx, instance| tx.retire(instance, false),
        )
        .await
    }

    async fn for_each_instance(
        &self,
        mut filter: Filter,
        retire: impl Fn(&mut Tx, &Item) -> Result<bool> + Clone + Send + 'static,
    ) -> Result<usize> {
        let mut retired = 0;
        loop {
            let batch = self.list(filter.clone()).await?;
            let Some(last) = batch.last() else {
                return Ok(retired);
            };
            filter.after = Some(last.id);
            let (queues, retire) = (
                batch
                    .iter()
                    .map(|instance| instance.queue.clone())
                    .collect(),
                retire.clone(),
            );
            let job = move |tx: &mut Tx| {
                batch
                    .iter()
                    .map(|instance| retire(tx, instance).map(usize::from))
                    .sum::<Result<usize>>()
            };
            retired += self.writer.run(queues, job).await?;
        }
    }
}

fn instances_before(before: Timestamp) -> Filter {
    Filter {
        kind: Some(Kind::Instance),
        until: Some(before),
        oldest_first: true,
        limit: BATCH,
        ..Filter::default()
    }
}

impl Tx<'_> {
    /// Removes a message from where it is, if all of it is finished. With `keep`, it goes to the archive.
    fn retire(&mut self, seen: &Item, keep: bool) -> Result<bool> {
        let mut items = contracts_of(self.database, seen.archived, seen.id)?;
        let Some(instance) = find_in(self.database, Kind::Instance, seen.archived, seen.id)? else {
            return Ok(false);
        };
        items.push(instance);
        if !items.iter().all(|item| item.status.is_finished()) {
            return Ok(false);
        }
        for item in &items {
            let (rows, id) = (table(item.kind), values![item.id]);
            for (here, archive) in [
                (rows.named(item.archived), rows.archive),
                (data_table(item.archived), data_table(true)),
            ] {
                if keep {
                    self.write(
                        &format!(
                            "INSERT INTO {archive} SELECT * FROM {here} WHERE IBTRANSACTIONID = ?1"
                        ),
                        id,
                    )?;
                }
                self.write(
                    &format!("DELETE FROM {here} WHERE IBTRANSACTIONID = ?1"),
                    id,
                )?;
            }
            if !keep {
                self.write("DELETE FROM PSIBERR WHERE IBTRANSACTIONID = ?1", id)?;
                self.write("DELETE FROM PSIBERRP WHERE IBTRANSACTIONID = ?1", id)?;
                self.write("DELETE FROM PSIGW_ACTION WHERE SUBJECT = ?1", id)?;
            }
            if !item.archived {
                self.count(item, -1);
            }
        }
        self.write(
            "DELETE FROM PSIGW_SEEN WHERE IBTRANSACTIONID = ?1",
            values![seen.id],
        )?;
        Ok(true)
    }
}
