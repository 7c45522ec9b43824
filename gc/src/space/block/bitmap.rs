//! One bit for each cell of a block.

use std::cell::Cell;
use std::ops::Range;

pub(super) const WORDS: usize = 16;

pub(in crate::space) type Words = [u64; WORDS];

#[derive(Default)]
pub(super) struct Bitmap([Cell<u64>; WORDS]);

impl Bitmap {
    #[inline]
    fn word(&self, index: usize) -> &Cell<u64> {
        &self.0[index / 64 % WORDS]
    }

    #[inline]
    pub(super) fn contains(&self, index: usize) -> bool {
        self.word(index).get() >> (index % 64) & 1 != 0
    }

    /// Sets a bit, and says whether it was clear.
    #[inline]
    pub(super) fn insert(&self, index: usize) -> bool {
        let (word, bit) = (self.word(index), 1 << (index % 64));
        let was_clear = word.get() & bit == 0;
        if was_clear {
            word.set(word.get() | bit);
        }
        was_clear
    }

    pub(super) fn remove(&self, index: usize) {
        self.word(index).update(|word| word & !(1 << (index % 64)));
    }

    /// Sets the bits below `end`, and counts those that were clear.
    pub(super) fn fill_to(&self, end: usize) -> usize {
        let mut added = 0;
        for (word, start) in self.0.iter().zip((0..end).step_by(64)) {
            let mask = u64::MAX >> 64_usize.saturating_sub(end - start);
            added += (mask & !word.get()).count_ones() as usize;
            word.set(word.get() | mask);
        }
        added
    }

    /// The first position in `from..end` whose bit equals `value`, or else `end`.
    pub(super) fn find(&self, value: bool, mut from: usize, end: usize) -> usize {
        while from < end {
            let word = if value { self.word(from).get() } else { !self.word(from).get() };
            let ahead = word >> (from % 64);
            if ahead != 0 {
                return end.min(from + ahead.trailing_zeros() as usize);
            }
            from = (from / 64 + 1) * 64;
        }
        end
    }

    /// The first run of clear bits in `from..end`, which is empty if there is none.
    #[inline]
    pub(super) fn clear_run(&self, from: usize, end: usize) -> Range<usize> {
        // Among scattered survivors a run is short, and both of its ends are in this word.
        let ahead = self.word(from).get() >> (from % 64);
        let skipped = ahead.trailing_ones();
        if let rest @ 1.. = ahead.unbounded_shr(skipped) {
            let start = from + skipped as usize;
            return start..end.min(start + rest.trailing_zeros() as usize);
        }
        let start = self.find(false, from, end);
        start..self.find(true, start, end)
    }

    pub(super) fn get(&self) -> Words {
        std::array::from_fn(|i| self.0[i].get())
    }

    pub(super) fn set(&self, words: Words) {
        self.0.iter().zip(words).for_each(|(cell, word)| cell.set(word));
    }
}

pub(super) fn combine(a: Words, b: Words, operation: impl Fn(u64, u64) -> u64) -> Words {
    std::array::from_fn(|i| operation(a[i], b[i]))
}

pub(super) fn count(words: Words) -> usize {
    if is_empty(&words) {
        return 0;
    }
    words.iter().map(|word| word.count_ones() as usize).sum()
}

#[inline]
pub(in crate::space) fn is_empty(words: &Words) -> bool {
    words.iter().fold(0, |all, word| all | word) == 0
}

/// Clears the lowest set bit, and returns its position.
#[inline]
pub(in crate::space) fn take_first(words: &mut Words) -> Option<usize> {
    let (index, word) = words.iter_mut().enumerate().find(|(_, word)| **word != 0)?;
    let bit = word.trailing_zeros() as usize;
    *word &= *word - 1;
    Some(index * 64 + bit)
}

/// The positions of the set bits, ascending.
#[inline]
pub(super) fn ones(words: Words) -> impl Iterator<Item = usize> {
    let (mut index, mut word) = (0, words[0]);
    std::iter::from_fn(move || {
        while word == 0 {
            index += 1;
            word = *words.get(index)?;
        }
        let bit = word.trailing_zeros() as usize;
        word &= word - 1;
        Some(index * 64 + bit)
    })
}

/// `words` with each set bit at the position that `moved` gives.
pub(super) fn renumbered(words: Words, moved: impl Fn(usize) -> usize) -> Words {
    let mut new = Words::default();
    ones(words).map(moved).for_each(|index| new[index / 64] |= 1 << (index % 64));
    new
}

#[cfg(test)]
mod tests {
    use super::*;

    const EDGES: [usize; 7] = [0, 1, 63, 64, 65, 512, WORDS * 64 - 1];

    #[test]
    fn bits_at_the_edges_of_words_are_set_found_and_listed() {
        let bitmap = Bitmap::default();
        for index in EDGES {
            assert_eq!(bitmap.find(true, index, WORDS * 64), WORDS * 64);
            assert!(bitmap.insert(index) && !bitmap.insert(index));
        }
        assert!(ones(bitmap.get()).eq(EDGES));
        assert_eq!((bitmap.find(false, 63, 100), bitmap.find(true, 66, 100)), (66, 100));

        bitmap.remove(64);
        assert_eq!(EDGES.map(|index| bitmap.contains(index)), EDGES.map(|index| index != 64));
    }

    #[test]
    fn filling_counts_only_the_bits_that_were_clear() {
        for end in EDGES {
            let bitmap = Bitmap::default();
            bitmap.insert(1);
            assert_eq!(bitmap.fill_to(end), end - usize::from(end > 1));
            assert_eq!(count(bitmap.get()), end + usize::from(end <= 1));
        }
    }
}
