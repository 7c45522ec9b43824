//! A set of positions in a list, whose size follows what is in it and not the list's length.

#![forbid(unsafe_code)]

use std::collections::BTreeMap;
use std::ops::Range;

const BITS: usize = u64::BITS as usize;
/// A run this long is not turned into bits to make way for a shorter one.
const LONG_RUN: usize = 4096;

/// One run, which makes appending and "all of them" cheap, and a sparse bitmap for the rest.
#[derive(Default)]
pub(super) struct IndexSet {
    run: Range<usize>,
    /// No word is zero.
    words: BTreeMap<usize, u64>,
}

impl IndexSet {
    pub(super) fn is_empty(&self) -> bool {
        self.run.is_empty() && self.words.is_empty()
    }

    #[inline]
    pub(super) fn insert(&mut self, range: Range<usize>) {
        if self.run.is_empty() {
            self.run = range;
        } else if range.start <= self.run.end && self.run.start <= range.end {
            self.run = self.run.start.min(range.start)..self.run.end.max(range.end);
        } else if !range.is_empty() {
            self.insert_apart(range);
        }
    }

    fn insert_apart(&mut self, mut range: Range<usize>) {
        if self.run.len() <= range.len().max(LONG_RUN) {
            std::mem::swap(&mut self.run, &mut range);
        }
        for start in range.clone().step_by(BITS) {
            self.insert_bits(start, lowest(range.end - start));
        }
    }

    /// Inserts `start + n` for each bit `n`.
    fn insert_bits(&mut self, start: usize, bits: u64) {
        let wide = u128::from(bits) << (start % BITS);
        for (word, bits) in (start / BITS..).zip([wide as u64, (wide >> BITS) as u64]) {
            if bits != 0 {
                *self.words.entry(word).or_default() |= bits;
            }
        }
    }

    /// Takes out some consecutive positions, 64 at most.
    pub(super) fn take_some(&mut self) -> Option<Range<usize>> {
        if !self.run.is_empty() {
            // From the front, so that a long run is read in the order of memory.
            let end = self.run.start + self.run.len().min(BITS);
            return Some(std::mem::replace(&mut self.run.start, end)..end);
        }
        let mut word = self.words.last_entry()?;
        let skipped = word.get().trailing_zeros() as usize;
        let len = (word.get() >> skipped).trailing_ones() as usize;
        let start = word.key() * BITS + skipped;
        *word.get_mut() &= !lowest(skipped + len);
        if *word.get() == 0 {
            word.remove();
        }
        Some(start..start + len)
    }

    /// Follows the list, in which `added` items have taken the place of those at `removed`. Their
    /// positions may or may not be in the set afterwards.
    pub(super) fn splice(&mut self, removed: Range<usize>, added: usize) {
        let shifted = |at: usize| match at.checked_sub(removed.end) {
            Some(beyond) => removed.start + added + beyond,
            None => at.min(removed.start),
        };
        self.run = shifted(self.run.start)..shifted(self.run.end);
        for (word, bits) in self.words.split_off(&(removed.start / BITS)) {
            let start = word * BITS;
            self.insert_bits(start, bits & lowest(removed.start.saturating_sub(start)));
            let skipped = removed.end.saturating_sub(start);
            if skipped < BITS {
                self.insert_bits(shifted(start + skipped), bits >> skipped);
            }
        }
    }
}

/// A word with its `count` lowest bits set, or all of them.
fn lowest(count: usize) -> u64 {
    if count < BITS { (1 << count) - 1 } else { u64::MAX }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn positions_follow_their_items() {
        let edges = [0, 1, 63, 64, 65, 127, 130, 200];
        let ranges =
            edges.iter().flat_map(|&a| edges.map(|b| a..b)).filter(|it| it.start <= it.end);
        for (removed, added) in ranges.flat_map(|range| edges.map(|added| (range.clone(), added))) {
            let (mut set, mut model) = (IndexSet::default(), vec![false; 300]);
            for range in [0..2, 60..131, 299..300, 135..136, 190..210] {
                model[range.clone()].fill(true);
                set.insert(range);
            }
            set.splice(removed.clone(), added);
            set.insert(removed.start..removed.start + added);
            model.splice(removed, vec![true; added]);

            let mut found = vec![false; model.len()];
            std::iter::from_fn(|| set.take_some()).for_each(|range| found[range].fill(true));
            assert!(found == model && set.is_empty());
        }
    }
}
