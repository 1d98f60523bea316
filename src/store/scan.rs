//! Going through messages and their bodies a page at a time, live and archived alike.

use std::collections::BTreeSet;

use super::content::{read_bodies, read_payload, stored_segment};
use super::database::{Database, padded_ids, placeholders};
use super::error::Result;
use super::query::list;
use super::tables::{ITEM_TABLES, data_table};
use super::value::{Row, read_all};
use super::{Filter, Item, Store, StoredSegment};
use crate::body::Payload;
use crate::model::{Kind, TransactionId};

/// The bodies of so many messages are read with one statement.
const MESSAGES_PER_READ: usize = 100;
/// A body that takes more room than this is read by itself.
const MAX_INLINE_BYTES: usize = 32 * 1024;

/// A segment of a message as it came, an edit of one, or a reply.
pub struct StoredBody {
    pub instance: TransactionId,
    pub segment: StoredSegment,
    archived: bool,
    /// `None` for a large one.
    payload: Option<Payload>,
}

impl Store {
    /// One page of instances from the live tables and the archive together, or with
    /// `filter.archived` from the archive alone.
    pub async fn instances(&self, filter: Filter) -> Result<Vec<Item>> {
        let read = move |database: &mut dyn Database| {
            let mut instances = Vec::new();
            for archived in BTreeSet::from([filter.archived, true]) {
                let filter = Filter {
                    kind: Some(Kind::Instance),
                    archived,
                    ..filter.clone()
                };
                instances.extend(list(database, &filter)?);
            }

            Ok(filter.merged_page(instances))
        };
        self.read(&self.monitor, read).await
    }

    /// Every body of these messages. [`Self::load`] gives their contents.
    pub async fn bodies_of(&self, instances: Vec<TransactionId>) -> Result<Vec<StoredBody>> {
        let read = move |database: &mut dyn Database| {
            let mut bodies = Vec::new();
            for ids in instances.chunks(MESSAGES_PER_READ) {
                for archived in [false, true] {
                    bodies.extend(bodies_in(database, archived, ids)?);
                }
            }
            Ok(bodies)
        };
        self.read(&self.monitor, read).await
    }

    pub async fn load(&self, body: StoredBody) -> Result<Payload> {
        if let Some(payload) = body.payload {
            return Ok(payload);
        }

        let segments = [body.segment];
        let read = move |database: &mut dyn Database| {
            // It may have been archived since it was listed.
            let mut bodies = read_bodies(database, body.archived, &segments)
                .or_else(|_| read_bodies(database, true, &segments))?;
            Ok(bodies.remove(0))
        };
        self.read(&self.monitor, read).await
    }
}

fn bodies_in(
    database: &mut dyn Database,
    archived: bool,
    ids: &[TransactionId],
) -> Result<Vec<StoredBody>> {
    let parameters = padded_ids(ids.iter().copied(), MESSAGES_PER_READ);
    let list = placeholders(1..=MESSAGES_PER_READ);
    let data = data_table(archived);

    let mut bodies = Vec::new();
    for table in &ITEM_TABLES {
        let items = table.named(archived);
        let instance = table.instance;
        let sql = format!(
            "SELECT I.{instance}, D.IBTRANSACTIONID, DATASEQNO, D.IB_SEGMENTINDEX, \
             UNCOMPMIMEDATALEN, LENGTH(MIMEDATALONG), \
             UNCOMPMIMEDATALEN, PSIGW_CONTENTTYPE, PSIGW_CHARSET, \
             CASE WHEN LENGTH(MIMEDATALONG) <= {MAX_INLINE_BYTES} THEN MIMEDATALONG END \
             FROM {items} I CROSS JOIN {data} D \
             WHERE I.{instance} IN ({list}) AND D.IBTRANSACTIONID = I.IBTRANSACTIONID"
        );
        let rows = database.read(&sql, &parameters)?;
        let read = read_all(rows, |row| stored_body(row, archived));
        bodies.extend(read.map_err(|error| error.at(data))?);
    }
    Ok(bodies)
}

fn stored_body(row: &mut Row, archived: bool) -> Result<StoredBody> {
    let instance = row.id()?;
    let segment = stored_segment(row)?;
    let is_inline = segment.stored_size <= MAX_INLINE_BYTES;

    Ok(StoredBody {
        instance,
        segment,
        archived,
        payload: is_inline.then(|| read_payload(row)).transpose()?,
    })
}
