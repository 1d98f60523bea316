use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use bytesize::ByteSize;

use super::{Reason, Refusal};

/// A number of bytes that many tasks share.
#[derive(Clone, Debug)]
pub struct MemoryBudget {
    used: Arc<AtomicUsize>,
    limit: usize,
}

/// A part of a [`MemoryBudget`], given back on drop.
#[derive(Debug)]
pub struct MemoryReservation {
    budget: MemoryBudget,
    held: usize,
}

impl MemoryBudget {
    pub fn new(limit: usize) -> Self {
        Self {
            used: Arc::default(),
            limit,
        }
    }

    pub fn unlimited() -> Self {
        Self::new(usize::MAX)
    }

    pub fn reservation(&self) -> MemoryReservation {
        MemoryReservation {
            budget: self.clone(),
            held: 0,
        }
    }

    pub fn used(&self) -> usize {
        self.used.load(Relaxed)
    }

    pub fn limit(&self) -> usize {
        self.limit
    }
}

impl MemoryReservation {
    /// Takes `bytes` more. What could never fit is `too-large`; what does not fit just now is `busy`.
    pub fn grow(&mut self, bytes: usize) -> Result<(), Refusal> {
        let MemoryBudget { used, limit } = &self.budget;
        if used
            .fetch_update(Relaxed, Relaxed, |used| {
                used.checked_add(bytes).filter(|sum| sum <= limit)
            })
            .is_ok()
        {
            self.held += bytes;
            return Ok(());
        }
        let size = ByteSize(*limit as u64);
        Err(if self.held.saturating_add(bytes) > *limit {
            Refusal::new(
                Reason::TooLarge,
                format!(
                    "This message needs more than the {size} that all bodies in flight share (limits.memory). Send it in segments, or raise the limit."
                ),
            )
        } else {
            Refusal::new(
                Reason::Busy,
                format!(
                    "The bodies in flight fill the {size} that they share (limits.memory). Send again later."
                ),
            )
        })
    }

    pub fn release(&mut self, bytes: usize) {
        let bytes = bytes.min(self.held);
        self.held -= bytes;
        self.budget.used.fetch_sub(bytes, Relaxed);
    }
}

impl Drop for MemoryReservation {
    fn drop(&mut self) {
        self.release(self.held);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_budget_is_busy_and_an_impossible_size_is_too_large() {
        let budget = MemoryBudget::new(100);
        let (mut first, mut second) = (budget.reservation(), budget.reservation());
        first.grow(70).unwrap();
        assert_eq!(second.grow(40).unwrap_err().reason, Reason::Busy);
        assert_eq!(first.grow(40).unwrap_err().reason, Reason::TooLarge);
        drop(first);
        second.grow(100).unwrap();
        assert_eq!(budget.used(), 100);
    }
}
