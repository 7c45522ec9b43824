//! One bit for each cell of a block.

use std::cell::Cell;

pub(super) const WORDS: usize = 16;

pub(super) type Words = [u64; WORDS];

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
    words.iter().map(|word| word.count_ones() as usize).sum()
}

/// The positions of the set bits, ascending.
pub(super) fn ones(words: Words) -> impl Iterator<Item = usize> {
    words.into_iter().enumerate().flat_map(|(i, mut word)| {
        std::iter::from_fn(move || {
            let bit = (word != 0).then(|| word.trailing_zeros() as usize)?;
            word &= word - 1;
            Some(i * 64 + bit)
        })
    })
}
