//! Reading a message's bodies. Their sizes are read first, so that memory can be found for them.

use std::collections::BTreeMap;

use super::query::header_of;
use super::sql::{Database, Result, StoreError, values};
use super::tables::{data_table, payload};
use super::{Header, Item, Store};
use crate::body::Payload;
use crate::model::TransactionId;

/// Bodies that are no larger than this together are read along with their sizes.
const MAX_INLINE_BYTES: usize = 64 * 1024;

/// A message as a contract delivers it.
pub struct Content {
    pub header: Header,
    /// With any edits, in order. A message that was released before it was whole has gaps.
    pub segments: Vec<StoredSegment>,
    /// The segments' bodies, if they are small. [`Store::bodies`] reads the others.
    pub bodies: Option<Vec<Payload>>,
}

/// One row of a message's data. A row never changes, so equal values stand for equal bodies.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct StoredSegment {
    /// The instance, or the contract that has an edit or a reply of its own.
    owner: TransactionId,
    revision: i64,
    pub number: u32,
    /// Unzipped.
    pub size: usize,
    pub stored_size: usize,
}

impl Store {
    pub async fn content(&self, item: &Item) -> Result<Content> {
        let item = item.clone();
        let read = move |database: &mut dyn Database| {
            let segments = segments_of(database, &item, true)?;
            let size: usize = segments.iter().map(|segment| segment.size).sum();
            let bodies = if size <= MAX_INLINE_BYTES {
                Some(read_bodies(database, item.archived, &segments)?)
            } else {
                None
            };

            let header = header_of(database, item.archived, item.instance)?;
            Ok(Content {
                header,
                segments,
                bodies,
            })
        };
        self.read(&self.deliveries, read).await
    }

    /// The bodies of a live message's segments.
    pub async fn bodies(&self, segments: Vec<StoredSegment>) -> Result<Vec<Payload>> {
        let read = move |database: &mut dyn Database| read_bodies(database, false, &segments);
        self.read(&self.deliveries, read).await
    }

    /// One segment, with its edits or as it came.
    pub async fn segment(&self, item: &Item, number: u32, edited: bool) -> Result<Option<Payload>> {
        let item = item.clone();
        let read = move |database: &mut dyn Database| {
            let mut segments = segments_of(database, &item, edited)?;
            segments.retain(|segment| segment.number == number);
            Ok(read_bodies(database, item.archived, &segments)?.pop())
        };
        self.read(&self.monitor, read).await
    }
}

/// A contract's own rows lie over its instance's, and a later revision over an earlier. A reply
/// has only its own.
fn segments_of(
    database: &mut dyn Database,
    item: &Item,
    edited: bool,
) -> Result<Vec<StoredSegment>> {
    let sql = format!(
        "SELECT IBTRANSACTIONID, DATASEQNO, IB_SEGMENTINDEX, UNCOMPMIMEDATALEN, \
         LENGTH(MIMEDATALONG) FROM {} WHERE IBTRANSACTIONID IN (?1, ?2)",
        data_table(item.archived)
    );
    let mut rows = Vec::new();
    for mut row in database.read(&sql, values![item.instance, item.id])? {
        rows.push(StoredSegment {
            owner: row.id()?,
            revision: row.int(),
            number: row.count(),
            size: row.int().try_into().map_err(StoreError::new)?,
            stored_size: row.int().try_into().map_err(StoreError::new)?,
        });
    }
    rows.sort_by_key(|row| (row.owner != item.instance, row.revision));

    let mut latest = BTreeMap::new();
    for row in rows {
        let is_reply = row.owner != item.instance && row.revision == 0;
        if is_reply {
            latest.clear();
        }
        if edited || row.revision == 0 {
            latest.insert(row.number, row);
        }
    }
    Ok(latest.into_values().collect())
}

fn read_bodies(
    database: &mut dyn Database,
    archived: bool,
    segments: &[StoredSegment],
) -> Result<Vec<Payload>> {
    let sql = format!(
        "SELECT UNCOMPMIMEDATALEN, PSIGW_CONTENTTYPE, PSIGW_CHARSET, MIMEDATALONG FROM {} \
         WHERE IBTRANSACTIONID = ?1 AND IB_SEGMENTINDEX = ?2 AND DATASEQNO = ?3",
        data_table(archived)
    );

    let mut bodies = Vec::new();
    for StoredSegment {
        owner,
        revision,
        number,
        ..
    } in segments
    {
        let mut row = database
            .read_bodies(&sql, values![*owner, *number, *revision])?
            .pop()
            .ok_or_else(|| StoreError::new(format!("the segment {number} of {owner} is gone")))?;
        bodies.push(payload(&mut row));
    }
    Ok(bodies)
}
