//! The accounting of the memory that message bodies take.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use bytesize::ByteSize;

use super::{Reason, Refusal};

/// A number of bytes that many tasks share.
#[derive(Clone, Debug)]
pub struct MemoryBudget {
    counters: Arc<Counters>,
    limit: usize,
}

#[derive(Debug, Default)]
struct Counters {
    used: AtomicUsize,
    promised: AtomicUsize,
}

/// The part of a [`MemoryBudget`] that one task uses. It is given back on drop.
#[derive(Debug)]
pub struct MemoryReservation {
    budget: MemoryBudget,
    held: usize,
}

/// Room that is set aside for a large body which is still to come.
///
/// A promise holds back only other promises, never a [`MemoryReservation`]. So large bodies do
/// not crowd each other out halfway, and one that never comes keeps no small message out.
#[derive(Debug)]
pub struct MemoryPromise {
    budget: MemoryBudget,
    left: usize,
}

impl MemoryBudget {
    pub fn new(limit: usize) -> Self {
        Self {
            counters: Arc::default(),
            limit,
        }
    }

    pub fn unlimited() -> Self {
        Self::new(usize::MAX)
    }

    /// A reservation of nothing so far.
    pub fn reservation(&self) -> MemoryReservation {
        MemoryReservation {
            budget: self.clone(),
            held: 0,
        }
    }

    /// Sets `bytes` aside, if they fit beside all that is used and all that is promised.
    pub fn promise(&self, bytes: usize) -> Option<MemoryPromise> {
        let add = |promised: usize| {
            let promised = promised.checked_add(bytes)?;
            (promised.saturating_add(self.used()) <= self.limit).then_some(promised)
        };
        let promised = &self.counters.promised;
        promised.fetch_update(Relaxed, Relaxed, add).ok()?;

        Some(MemoryPromise {
            budget: self.clone(),
            left: bytes,
        })
    }

    pub fn used(&self) -> usize {
        self.counters.used.load(Relaxed)
    }

    pub fn limit(&self) -> usize {
        self.limit
    }

    /// Why a message that needs `bytes` in all cannot have them. What could never fit is
    /// `too-large`, and what does not fit just now is `busy`.
    pub fn refusal(&self, bytes: usize) -> Refusal {
        let size = ByteSize(self.limit as u64);
        if bytes > self.limit {
            let explanation = format!(
                "This message needs more than the {size} that all bodies in flight share \
                 (limits.memory). Send it in segments, or raise the limit."
            );
            return Refusal::new(Reason::TooLarge, explanation);
        }

        let explanation = format!(
            "The bodies in flight fill the {size} that they share (limits.memory). \
             Send again later."
        );
        Refusal::new(Reason::Busy, explanation)
    }
}

impl MemoryReservation {
    /// Takes `bytes` more.
    pub fn grow(&mut self, bytes: usize) -> Result<(), Refusal> {
        let MemoryBudget { counters, limit } = &self.budget;
        let add = |used: usize| used.checked_add(bytes).filter(|sum| sum <= limit);
        if counters.used.fetch_update(Relaxed, Relaxed, add).is_err() {
            return Err(self.budget.refusal(self.held.saturating_add(bytes)));
        }

        self.held += bytes;
        Ok(())
    }

    pub fn release(&mut self, bytes: usize) {
        let bytes = bytes.min(self.held);
        self.held -= bytes;
        self.budget.counters.used.fetch_sub(bytes, Relaxed);
    }

    pub fn shrink_to(&mut self, bytes: usize) {
        self.release(self.held.saturating_sub(bytes));
    }

    pub fn held(&self) -> usize {
        self.held
    }

    pub fn budget(&self) -> &MemoryBudget {
        &self.budget
    }
}

impl Drop for MemoryReservation {
    fn drop(&mut self) {
        self.release(self.held);
    }
}

impl MemoryPromise {
    /// Gives up `bytes` of the promise, because they are now in a reservation.
    pub fn release(&mut self, bytes: usize) {
        let bytes = bytes.min(self.left);
        self.left -= bytes;
        self.budget.counters.promised.fetch_sub(bytes, Relaxed);
    }
}

impl Drop for MemoryPromise {
    fn drop(&mut self) {
        self.release(self.left);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn holding(budget: &MemoryBudget, bytes: usize) -> MemoryReservation {
        let mut reservation = budget.reservation();
        reservation.grow(bytes).unwrap();
        reservation
    }

    #[test]
    fn what_does_not_fit_just_now_is_busy() {
        let budget = MemoryBudget::new(100);
        let _first = holding(&budget, 70);

        let refusal = budget.reservation().grow(40).unwrap_err();
        assert_eq!(refusal.reason, Reason::Busy);
    }

    #[test]
    fn what_could_never_fit_is_too_large() {
        let mut reservation = holding(&MemoryBudget::new(100), 70);

        assert_eq!(reservation.grow(40).unwrap_err().reason, Reason::TooLarge);
    }

    #[test]
    fn a_reservation_is_given_back_on_drop() {
        let budget = MemoryBudget::new(100);
        drop(holding(&budget, 70));

        assert_eq!(budget.used(), 0);
    }

    #[test]
    fn a_promise_must_fit_beside_what_is_used_and_promised() {
        let budget = MemoryBudget::new(100);
        let _used = holding(&budget, 30);
        let first = budget.promise(40);

        assert!(budget.promise(31).is_none());
        drop(first);
        assert!(budget.promise(70).is_some());
    }

    #[test]
    fn a_promise_holds_back_no_reservation() {
        let budget = MemoryBudget::new(100);
        let _promise = budget.promise(100).unwrap();

        assert!(budget.reservation().grow(100).is_ok());
    }
}
