//! A message's bodies. Their sizes are read first, so that memory and time can be found for them.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use encoding_rs::Encoding;

use super::database::{Database, Query, Rows};
use super::error::{Result, StoreError};
use super::tables::{HEADER_COLUMNS, data_table, header_of, read_header};
use super::transaction::Tx;
use super::value::{Row, columns, damaged, read_all, values};
use super::{Header, Item, Store};
use crate::body::Payload;
use crate::model::TransactionId;

/// Bodies that are no larger than this together are read along with their sizes.
const MAX_INLINE_BYTES: usize = 64 * 1024;
/// The DATASEQNO of a body as it came. Each edit adds one.
pub(super) const ORIGINAL: i64 = 0;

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
    pub(super) owner: TransactionId,
    pub(super) revision: i64,
    pub number: u32,
    /// Unzipped.
    pub size: usize,
    pub stored_size: usize,
}

/// Which of a segment's bodies is meant.
#[derive(Clone, Copy, PartialEq)]
pub enum Revision {
    /// As it came.
    Original,
    /// With any edits.
    Latest,
}

impl Store {
    /// What a contract has to deliver.
    pub async fn content(&self, item: &Item) -> Result<Content> {
        let item = item.clone();
        self.read(&self.deliveries, move |database| content(database, &item))
            .await
    }

    /// The bodies of a live message's segments.
    pub async fn bodies(&self, segments: Vec<StoredSegment>) -> Result<Vec<Payload>> {
        let read = move |database: &mut dyn Database| read_bodies(database, false, &segments);
        self.read(&self.deliveries, read).await
    }

    /// One segment of an item, live or archived.
    pub async fn segment(
        &self,
        item: &Item,
        number: u32,
        revision: Revision,
    ) -> Result<Option<Payload>> {
        let item = item.clone();
        let read = move |database: &mut dyn Database| {
            let mut segments = segments_of(database, &item, revision)?;
            segments.retain(|segment| segment.number == number);
            Ok(read_bodies(database, item.archived, &segments)?.pop())
        };
        self.read(&self.monitor, read).await
    }
}

impl Tx<'_> {
    /// Stores a segment of an instance, or the reply that a contract carries.
    pub(super) fn insert_original(
        &mut self,
        owner: TransactionId,
        number: u32,
        body: &Payload,
    ) -> Result<()> {
        self.insert_revision(owner, number, ORIGINAL, body)
    }

    /// Stores a new body for a segment. The earlier ones are kept.
    pub(super) fn insert_edit(
        &mut self,
        owner: TransactionId,
        number: u32,
        body: &Payload,
    ) -> Result<()> {
        let sql = "SELECT DATASEQNO FROM PSAPMSGPUBDATA \
                   WHERE IBTRANSACTIONID = ?1 AND IB_SEGMENTINDEX = ?2 \
                   ORDER BY DATASEQNO DESC LIMIT 1";
        let latest = match self.database.read_one(sql, values![owner, number])? {
            Some(mut row) => row.int()?,
            None => ORIGINAL,
        };
        self.insert_revision(owner, number, latest + 1, body)
    }

    fn insert_revision(
        &mut self,
        owner: TransactionId,
        number: u32,
        revision: i64,
        body: &Payload,
    ) -> Result<()> {
        let row = columns![
            "IBTRANSACTIONID" => owner,
            "IB_SEGMENTINDEX" => number,
            "SEGMENTNO" => number,
            "SUBSEGMENTNO" => 0,
            "DATASEQNO" => revision,
            "UNCOMPMIMEDATALEN" => body.size(),
            "PSIGW_CONTENTTYPE" => body.content_type().unwrap_or_default(),
            "PSIGW_CHARSET" => body.encoding().name(),
            "MIMEDATALONG" => body.zlib(),
        ];
        self.insert(data_table(false), row)
    }
}

/// The query that reads all of the usual contract's content: one small segment, of its instance.
pub(super) fn usual_content_query(contract: &Item) -> Query<'static> {
    static SQL: LazyLock<String> = LazyLock::new(|| {
        format!(
            "SELECT {HEADER_COLUMNS}, D.IBTRANSACTIONID, DATASEQNO, IB_SEGMENTINDEX, \
             UNCOMPMIMEDATALEN, LENGTH(MIMEDATALONG), \
             UNCOMPMIMEDATALEN, PSIGW_CONTENTTYPE, PSIGW_CHARSET, MIMEDATALONG \
             FROM PSAPMSGPUBHDR H, PSAPMSGPUBDATA D \
             WHERE H.IBTRANSACTIONID = ?1 AND PSIGW_SEGMENTS = 1 AND D.IBTRANSACTIONID = ?1 \
             AND UNCOMPMIMEDATALEN <= {MAX_INLINE_BYTES} \
             AND NOT EXISTS (SELECT 1 FROM PSAPMSGPUBDATA WHERE IBTRANSACTIONID = ?2) \
             AND NOT EXISTS (SELECT 1 FROM PSAPMSGPUBDATA WHERE IBTRANSACTIONID = ?1 \
             AND DATASEQNO > {ORIGINAL})"
        )
    });
    (&SQL, values![contract.instance, contract.id].to_vec())
}

/// `None` for any other contract, and for damage, which [`Store::content`] then reports.
pub(super) fn usual_content(rows: Rows) -> Option<Content> {
    let mut row = rows.ok()?.pop()?;
    Some(Content {
        header: read_header(&mut row).ok()?,
        segments: vec![stored_segment(&mut row).ok()?],
        bodies: Some(vec![read_payload(&mut row).ok()?]),
    })
}

/// How many of an instance's segments have come.
pub(super) fn segments_present(
    database: &mut dyn Database,
    archived: bool,
    instance: TransactionId,
) -> Result<u32> {
    let table = data_table(archived);
    let sql = format!("SELECT COUNT(*) FROM {table} WHERE IBTRANSACTIONID = ?1 AND DATASEQNO = ?2");
    Ok(database.read_count(&sql, values![instance, ORIGINAL])? as u32)
}

/// Reads a length, a content type, a character set and zlib.
pub(super) fn read_payload(row: &mut Row) -> Result<Payload> {
    let size = row.int()?;
    let content_type = row.text()?;
    let charset = row.text()?;
    let zlib = row.blob()?;

    let encoding = Encoding::for_label(charset.as_bytes())
        .ok_or_else(|| damaged("other text", "a character set"))?;
    let content_type = (!content_type.is_empty()).then(|| content_type.into());
    Ok(Payload::zipped(zlib, size, encoding, content_type))
}

fn content(database: &mut dyn Database, item: &Item) -> Result<Content> {
    let segments = segments_of(database, item, Revision::Latest)?;
    let size: usize = segments.iter().map(|segment| segment.size).sum();
    let bodies = if size <= MAX_INLINE_BYTES {
        Some(read_bodies(database, item.archived, &segments)?)
    } else {
        None
    };

    Ok(Content {
        header: header_of(database, item.archived, item.instance)?,
        segments,
        bodies,
    })
}

/// A contract's own rows lie over its instance's, and a later revision over an earlier. A reply
/// has only its own.
pub(super) fn segments_of(
    database: &mut dyn Database,
    item: &Item,
    revision: Revision,
) -> Result<Vec<StoredSegment>> {
    let table = data_table(item.archived);
    let sql = format!(
        "SELECT IBTRANSACTIONID, DATASEQNO, IB_SEGMENTINDEX, UNCOMPMIMEDATALEN, \
         LENGTH(MIMEDATALONG) FROM {table} WHERE IBTRANSACTIONID IN (?1, ?2)"
    );
    let rows = database.read(&sql, values![item.instance, item.id])?;
    let mut stored = read_all(rows, stored_segment).map_err(|error| error.at(table))?;
    stored.sort_by_key(|segment| (segment.owner != item.instance, segment.revision));

    let mut latest = BTreeMap::new();
    for segment in stored {
        let is_original = segment.revision == ORIGINAL;
        let is_reply = is_original && segment.owner != item.instance;
        if is_reply {
            latest.clear();
        }
        if is_original || revision == Revision::Latest {
            latest.insert(segment.number, segment);
        }
    }
    Ok(latest.into_values().collect())
}

pub(super) fn stored_segment(row: &mut Row) -> Result<StoredSegment> {
    Ok(StoredSegment {
        owner: row.id()?,
        revision: row.int()?,
        number: row.int()?,
        size: row.int()?,
        stored_size: row.int()?,
    })
}

pub(super) fn read_bodies(
    database: &mut dyn Database,
    archived: bool,
    segments: &[StoredSegment],
) -> Result<Vec<Payload>> {
    let table = data_table(archived);
    let sql = format!(
        "SELECT UNCOMPMIMEDATALEN, PSIGW_CONTENTTYPE, PSIGW_CHARSET, MIMEDATALONG FROM {table} \
         WHERE IBTRANSACTIONID = ?1 AND IB_SEGMENTINDEX = ?2 AND DATASEQNO = ?3"
    );

    let mut bodies = Vec::new();
    for segment in segments {
        let StoredSegment { owner, number, .. } = *segment;
        let key = values![owner, number, segment.revision];
        let Some(mut row) = database.read_body(&sql, key, segment.stored_size)? else {
            let message = format!("the segment {number} of {owner} is gone");
            return Err(StoreError::new(message));
        };

        let body = read_payload(&mut row);
        bodies.push(body.map_err(|error| error.at(format!("{table}, at {owner}")))?);
    }
    Ok(bodies)
}
