//! Size classes, and the constants of a block's layout.

use std::alloc::Layout;

pub(crate) const BLOCK_BYTES: usize = 16 * 1024;
pub(super) const HEADER_BYTES: usize = 8;
/// Where a block's first payload starts. Its alignment is the most that a class can offer.
pub(super) const FIRST_PAYLOAD: usize = 768;
/// The bytes of a block that cells can take.
pub(super) const CELL_AREA: usize = BLOCK_BYTES - FIRST_PAYLOAD + HEADER_BYTES;
const MAX_ALIGN: usize = 256;

/// Cell sizes, header included: steps of at most a third, then sizes that divide a block well.
pub(super) const SIZES: [usize; 34] = [
    16, 24, 32, 40, 48, 56, 64, 72, 80, 88, 96, 104, 112, 128, 160, 192, 224, 256, 320, 384, 448,
    512, 640, 768, 896, 1024, 1280, 1536, 1920, 2560, 3072, 3840, 5120, 7808,
];

/// How many of them go up by eight bytes.
const EVENLY_SPACED: usize = 13;

const _: () = assert!(SIZES[EVENLY_SPACED - 1] - HEADER_BYTES == 8 * EVENLY_SPACED);
const _: () = assert!(FIRST_PAYLOAD.is_multiple_of(MAX_ALIGN));
const _: () = assert!(BLOCK_BYTES / SIZES[0] <= super::block::MOST_CELLS);
const _: () = assert!(Class::COUNT <= u128::BITS as usize);

/// What the collector has to do for an object. Each kind has blocks of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    /// Nothing: marking it does not even load it.
    Leaf,
    /// Trace it.
    Traced,
    /// Trace it, and run its destructor.
    Dropped,
}

const KINDS: [Kind; 3] = [Kind::Leaf, Kind::Traced, Kind::Dropped];

/// A cell size and a kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Class(u8);

impl Class {
    pub(super) const COUNT: usize = SIZES.len() * KINDS.len();

    /// No class holds a larger payload.
    pub(crate) const MOST_BYTES: usize = SIZES[SIZES.len() - 1] - HEADER_BYTES;

    /// The smallest class for `payload`, or `None` for a large object.
    #[inline]
    pub(crate) const fn of(payload: Layout, kind: Kind) -> Option<Self> {
        // The first sizes go up by a word, so the search can begin at its answer.
        let words = payload.size().saturating_sub(1) / 8;
        let mut i = if words < EVENLY_SPACED { words } else { EVENLY_SPACED };
        while i < SIZES.len() && payload.align() <= MAX_ALIGN {
            if SIZES[i] - HEADER_BYTES >= payload.size() && SIZES[i] & (payload.align() - 1) == 0 {
                return Some(Self::of_size(i, kind));
            }
            i += 1;
        }
        None
    }

    #[inline]
    pub(super) const fn index(self) -> usize {
        self.0 as usize
    }

    pub(super) const fn of_size(size_index: usize, kind: Kind) -> Self {
        Self((size_index * KINDS.len()) as u8 + kind as u8)
    }

    #[inline]
    pub(super) const fn size_index(self) -> usize {
        self.index() / KINDS.len()
    }

    #[inline]
    pub(super) const fn cell_bytes(self) -> usize {
        SIZES[self.size_index()]
    }

    /// The most alignment that an object of this class can ask for.
    #[inline]
    pub(super) const fn align(self) -> usize {
        1 << (self.cell_bytes() | MAX_ALIGN).trailing_zeros()
    }

    pub(super) const fn cells(self) -> usize {
        CELL_AREA / self.cell_bytes()
    }

    pub(super) const fn kind(self) -> Kind {
        KINDS[self.index() % KINDS.len()]
    }

    /// The classes of this kind whose cells hold one of this class, wherever they start.
    pub(super) fn roomy_enough(self) -> ClassSet {
        /// A bit for each class of the first kind.
        const FIRST_KIND: u128 = ((1 << Class::COUNT) - 1) / ((1 << KINDS.len()) - 1);
        let needed = self.cell_bytes() + self.align() - HEADER_BYTES;
        let too_small =
            SIZES[self.size_index()..].iter().take_while(|&&size| size < needed).count();
        let first = Self::of_size(self.size_index() + too_small, self.kind());
        ClassSet(FIRST_KIND << first.index())
    }
}

/// A set of classes. As an iterator, it gives the smallest first.
#[derive(Clone, Copy, Default)]
pub(super) struct ClassSet(u128);

impl ClassSet {
    #[inline]
    pub(super) fn with(self, class: Class) -> Self {
        Self(self.0 | 1 << class.index())
    }

    pub(super) fn without(self, class: Class) -> Self {
        Self(self.0 & !(1 << class.index()))
    }

    #[inline]
    pub(super) fn among(self, others: Self) -> Self {
        Self(self.0 & others.0)
    }
}

impl Iterator for ClassSet {
    type Item = Class;

    #[inline]
    fn next(&mut self) -> Option<Class> {
        let first = self.0.trailing_zeros() as u8;
        self.0 &= self.0.checked_sub(1)?;
        Some(Class(first))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_small_layout_gets_aligned_cells_that_hold_it_and_fit_the_block() {
        for align in (0..=8).map(|bits| 1 << bits) {
            for size in (0..9000).step_by(align) {
                let layout = Layout::from_size_align(size, align).unwrap();
                let Some(class) = Class::of(layout, Kind::Traced) else {
                    assert!(size + HEADER_BYTES > 5120, "{layout:?} has no class");
                    continue;
                };
                let bytes = class.cell_bytes();
                assert_eq!(class.kind(), Kind::Traced);
                assert!(bytes >= size + HEADER_BYTES && class.align() % align == 0);
                assert!(FIRST_PAYLOAD - HEADER_BYTES + class.cells() * bytes <= BLOCK_BYTES);
            }
        }
    }

    #[test]
    fn an_alignment_that_no_block_offers_makes_a_large_object() {
        assert_eq!(Class::of(Layout::from_size_align(8, 2 * MAX_ALIGN).unwrap(), Kind::Leaf), None);
    }
}
