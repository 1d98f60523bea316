//! A ring of the latest requests, bounded in bytes. Entries hold shared buffers, and are formatted only when read.

use std::collections::{HashSet, VecDeque};
use std::net::SocketAddr;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use bytes::Bytes;
use jiff::Timestamp;
use parking_lot::Mutex;

use super::Space;
use crate::body::Payload;
use crate::connector::{Connector, Head};
use crate::model::{
    ANONYMOUS, Field, IbInfo, MemoryBudget, Pairs, Refusal, RequestContext, Routing, TransactionId,
    is_named,
};
use crate::stub::{Call, ConnectionFault};

/// What an entry takes besides its buffers, roughly.
const OVERHEAD: usize = 900;
/// Of a reply, of a body as it was sent, and of a body too large for the ring, only this much is kept.
pub const KEPT: usize = 64 * 1024;

pub struct Entry {
    pub space: Arc<Space>,
    pub at: Timestamp,
    pub id: TransactionId,
    pub peer: Option<SocketAddr>,
    pub connector: Connector,
    pub head: Head,
    /// With stars for passwords.
    pub ib_info: IbInfo,
    pub transaction: Option<Arc<Routing>>,
    pub variables: Pairs,
    /// The first segment as it was sent, unless that is what `bodies` holds.
    pub sent: Option<Bytes>,
    pub bodies: Vec<Payload>,
    /// `bodies` holds only the start.
    pub is_clipped: bool,
    pub lacks_subqueue: bool,
    pub breakage: Option<ConnectionFault>,
    /// Empty while a handler or a target is at work.
    pub ending: OnceLock<Completion>,
}

pub struct Completion {
    pub refusal: Option<Refusal>,
    /// The message that was acknowledged. For a repeat it is an earlier request's.
    pub message: Option<TransactionId>,
    pub status: u16,
    pub reply: Bytes,
    pub took: Duration,
}

/// What a space has lost to the bound.
#[derive(Clone, Default)]
pub struct Evictions {
    pub count: u64,
    pub refused: u64,
    /// Of the accepted requests. The catalog bounds it.
    pub operations: HashSet<String>,
}

#[derive(Default)]
pub struct Journal(Mutex<Ring>);

#[derive(Default)]
struct Ring {
    /// Each with its number and its size.
    entries: VecDeque<(u64, usize, Arc<Entry>)>,
    last_number: u64,
    size: usize,
    capacity: usize,
}

impl Entry {
    pub fn refusal(&self) -> Option<&Refusal> {
        self.ending.get()?.refusal.as_ref()
    }

    pub fn is_accepted(&self) -> bool {
        self.ending
            .get()
            .is_some_and(|ending| ending.refusal.is_none())
    }

    pub fn message(&self) -> TransactionId {
        self.ending
            .get()
            .and_then(|ending| ending.message)
            .unwrap_or(self.id)
    }

    pub fn node(&self) -> Option<&str> {
        self.ib_info
            .get(Field::Node)
            .or(self.transaction.as_ref().map(|_| ANONYMOUS))
    }

    /// The operation and the version: the transaction's, or else as the request gave them.
    pub fn operation(&self) -> (Option<&str>, Option<&str>) {
        if let Some(row) = &self.transaction {
            return (Some(&row.operation), Some(&row.version));
        }
        let name = self.ib_info.get(Field::Operation);
        let split = name
            .filter(|name| !name.contains('/'))
            .and_then(|name| name.split_once('.'));
        (
            split.map(|(name, _)| name).or(name),
            self.ib_info
                .get(Field::Version)
                .or(split.map(|(_, version)| version)),
        )
    }

    /// `name` is `NAME` or `NAME.version`.
    pub fn is_of(&self, name: &str) -> bool {
        let (operation, version) = self.operation();
        operation.is_some_and(|operation| is_named(name, operation, version.unwrap_or_default()))
    }

    /// Each segment, as a stub's conditions would see it.
    pub fn calls(&self, memory: &MemoryBudget) -> impl Iterator<Item = Call> {
        let (operation, version) = self.operation();
        let context = RequestContext {
            query: self.head.query(),
            headers: self.head.headers(),
            variables: self.variables.clone(),
            ..RequestContext::default()
        };
        let bodies = self
            .bodies
            .iter()
            .cloned()
            .chain(self.bodies.is_empty().then(|| Payload::from_text("", None)));
        bodies.map(move |body| {
            Call::new(
                self.node().unwrap_or_default(),
                operation.unwrap_or_default(),
                version.unwrap_or_default(),
                context.clone(),
                body,
                memory.reservation(),
            )
        })
    }

    fn size(&self) -> usize {
        let bodies: usize = self.bodies.iter().map(|body| body.footprint() + 100).sum();
        OVERHEAD + self.head.footprint() + self.sent.as_ref().map_or(0, Bytes::len) + bodies
    }
}

impl Completion {
    fn size(&self) -> usize {
        self.reply.len()
            + self
                .refusal
                .as_ref()
                .map_or(0, |refusal| refusal.explanation.len() * 3)
    }
}

/// The start of `bytes`, sharing nothing with a larger buffer.
pub fn start_of(bytes: &Bytes) -> Bytes {
    if bytes.len() <= KEPT {
        bytes.clone()
    } else {
        Bytes::copy_from_slice(&bytes[..KEPT])
    }
}

impl Journal {
    pub(super) fn set_capacity(&self, capacity: usize) {
        self.0.lock().capacity = capacity;
    }

    /// Returns the entry's number, with which it is finished later if it has no ending yet.
    pub fn append(&self, mut entry: Entry) -> u64 {
        // One large body must not push out everything else.
        if entry.size() > 2 * KEPT && entry.size() > self.0.lock().capacity / 2 {
            entry.bodies = entry
                .bodies
                .iter()
                .take(1)
                .map(|body| Payload::from_text(body.start(KEPT).0, None))
                .collect();
            entry.is_clipped = true;
        }
        let size = entry.size() + entry.ending.get().map_or(0, Completion::size);
        let entry = Arc::new(entry);
        let mut ring = self.0.lock();
        ring.last_number += 1;
        let number = ring.last_number;
        ring.entries.push_back((number, size, entry));
        ring.grow(size);
        number
    }

    pub fn finish(&self, number: u64, ending: Completion) {
        let (size, mut ring) = (ending.size(), self.0.lock());
        if let Ok(index) = ring
            .entries
            .binary_search_by_key(&number, |(number, ..)| *number)
        {
            let (_, held, entry) = &mut ring.entries[index];
            *held += size;
            let _ = entry.ending.set(ending);
            ring.grow(size);
        }
    }

    /// A space's entries numbered above `after`, oldest first, and what it has lost.
    pub fn read(&self, space: &Arc<Space>, after: u64) -> (Vec<(u64, Arc<Entry>)>, Evictions) {
        let ring = self.0.lock();
        let later = ring.entries.range(
            ring.entries
                .partition_point(|(number, ..)| *number <= after)..,
        );
        let own = later.filter(|(.., entry)| Arc::ptr_eq(&entry.space, space));
        (
            own.map(|(number, _, entry)| (*number, entry.clone()))
                .collect(),
            space.evictions.lock().clone(),
        )
    }

    pub(super) fn forget(&self, space: &Arc<Space>) {
        let mut ring = self.0.lock();
        ring.entries
            .retain(|(.., entry)| !Arc::ptr_eq(&entry.space, space));
        ring.size = ring.entries.iter().map(|(_, size, _)| size).sum();
        *space.evictions.lock() = Evictions::default();
    }
}

impl Ring {
    fn grow(&mut self, size: usize) {
        self.size += size;
        while self.size > self.capacity {
            let Some((_, size, entry)) = self.entries.pop_front() else {
                return;
            };
            self.size -= size;
            let mut evictions = entry.space.evictions.lock();
            evictions.count += 1;
            // An entry with no ending yet could turn out either way.
            evictions.refused += u64::from(
                entry
                    .ending
                    .get()
                    .is_none_or(|ending| ending.refusal.is_some()),
            );
            if let Some(row) = entry.transaction.as_ref().filter(|row| {
                entry.refusal().is_none() && !evictions.operations.contains(&row.operation)
            }) {
                evictions.operations.insert(row.operation.clone());
            }
        }
    }
}
