//! A ring of the latest requests, bounded in bytes.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;

use super::entry::MAX_KEPT_BYTES;
use super::{Completion, Entry, Space};
use crate::model::Routing;

/// The requests of all spaces, numbered in the order of their arrival.
#[derive(Default)]
pub struct Journal(Mutex<Ring>);

/// What a space has lost to the journal's bound.
#[derive(Clone, Default)]
pub struct Evictions {
    pub count: u64,
    pub refused: u64,
    /// Of the accepted requests, by operation. The catalog bounds them.
    routings: foldhash::HashMap<String, Vec<Arc<Routing>>>,
}

#[derive(Default)]
struct Ring {
    slots: VecDeque<Slot>,
    last_number: u64,
    size: usize,
    capacity: usize,
}

struct Slot {
    number: u64,
    size: usize,
    entry: Arc<Entry>,
}

impl Journal {
    /// Returns the entry's number, by which it is completed later if it is still pending.
    pub fn append(&self, mut entry: Entry) -> u64 {
        // One large body must not push out everything else.
        let mut size = entry.footprint();
        if size > 3 * MAX_KEPT_BYTES && size > self.0.lock().capacity / 2 {
            entry.clip();
            size = entry.footprint();
        }
        let entry = Arc::new(entry);

        let mut ring = self.0.lock();
        ring.last_number += 1;
        let number = ring.last_number;
        ring.slots.push_back(Slot {
            number,
            size,
            entry,
        });
        ring.grow(size);
        number
    }

    pub fn complete(&self, number: u64, completion: Completion) {
        let mut ring = self.0.lock();
        let Ok(index) = ring.slots.binary_search_by_key(&number, |slot| slot.number) else {
            return;
        };

        let size = completion.footprint();
        let slot = &mut ring.slots[index];
        slot.size += size;
        let _ = slot.entry.completion.set(completion);
        ring.grow(size);
    }

    /// A space's entries numbered above `after`, oldest first, and what it has lost.
    pub fn read(&self, space: &Arc<Space>, after: u64) -> (Vec<(u64, Arc<Entry>)>, Evictions) {
        let ring = self.0.lock();
        let first = ring.slots.partition_point(|slot| slot.number <= after);
        let entries = ring
            .slots
            .range(first..)
            .filter(|slot| Arc::ptr_eq(&slot.entry.space, space))
            .map(|slot| (slot.number, slot.entry.clone()));

        (entries.collect(), space.evictions.lock().clone())
    }

    pub(super) fn set_capacity(&self, capacity: usize) {
        self.0.lock().capacity = capacity;
    }

    pub(super) fn forget(&self, space: &Arc<Space>) {
        let mut ring = self.0.lock();
        ring.slots
            .retain(|slot| !Arc::ptr_eq(&slot.entry.space, space));
        ring.size = ring.slots.iter().map(|slot| slot.size).sum();
        *space.evictions.lock() = Evictions::default();
    }
}

impl Ring {
    fn grow(&mut self, size: usize) {
        self.size += size;
        while self.size > self.capacity {
            let Some(Slot { size, entry, .. }) = self.slots.pop_front() else {
                return;
            };
            self.size -= size;
            entry.space.evictions.lock().add(&entry);
        }
    }
}

impl Evictions {
    /// Whether an accepted request was lost: one that goes by `name`, or any.
    pub(super) fn has_accepted(&self, name: Option<&str>) -> bool {
        let mut routings = self.routings.values().flatten();
        routings.any(|routing| name.is_none_or(|name| routing.goes_by(name)))
    }

    /// An entry that is still pending could turn out either way, so it counts as both.
    fn add(&mut self, entry: &Entry) {
        self.count += 1;
        if !entry.is_accepted() {
            self.refused += 1;
        }

        let Some(routing) = entry.routing.as_ref().filter(|_| entry.refusal().is_none()) else {
            return;
        };
        let is_alike = |known: &Arc<Routing>| {
            known.version == routing.version && known.external_name == routing.external_name
        };
        if !self
            .routings
            .get(&routing.operation)
            .is_some_and(|known| known.iter().any(is_alike))
        {
            self.routings
                .entry(routing.operation.clone())
                .or_default()
                .push(routing.clone());
        }
    }
}
