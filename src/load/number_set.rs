//! Which messages of a long run were sent, and which arrived.

use std::collections::BTreeMap;

/// A set of numbers whose size grows only with its gaps.
#[derive(Clone, Default)]
pub(super) struct NumberSet {
    /// The start of each run of numbers, and the number just past its end.
    runs: BTreeMap<u64, u64>,
}

impl NumberSet {
    /// Returns false if the number was there already.
    pub fn insert(&mut self, number: u64) -> bool {
        let start = match self.runs.range(..=number).next_back() {
            Some((_, &end)) if number < end => return false,
            Some((&start, &end)) if number == end => start,
            _ => number,
        };

        let next = number + 1;
        let end = self.runs.remove(&next).unwrap_or(next);
        self.runs.insert(start, end);
        true
    }

    pub fn highest(&self) -> Option<u64> {
        self.runs.last_key_value().map(|(_, end)| end - 1)
    }

    /// How many of these numbers `other` lacks.
    pub fn count_missing_from(&self, other: &Self) -> u64 {
        self.runs
            .iter()
            .map(|(&start, &end)| end - start - other.count_between(start, end))
            .sum()
    }

    fn count_between(&self, start: u64, end: u64) -> u64 {
        self.runs
            .range(..end)
            .rev()
            .take_while(|&(_, &run_end)| run_end > start)
            .map(|(&run_start, &run_end)| end.min(run_end) - start.max(run_start))
            .sum()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn it_agrees_with_a_plain_set() {
        let mut random = fastrand::Rng::with_seed(3);
        let mut ours = [NumberSet::default(), NumberSet::default()];
        let mut plain = [BTreeSet::new(), BTreeSet::new()];

        for _ in 0..2000 {
            let side = random.usize(..2);
            let number = random.u64(..300);

            assert_eq!(ours[side].insert(number), plain[side].insert(number));
            assert_eq!(ours[side].highest(), plain[side].last().copied());
            assert_eq!(
                ours[0].count_missing_from(&ours[1]),
                plain[0].difference(&plain[1]).count() as u64
            );
        }
    }
}
