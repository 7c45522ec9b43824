//! What the pacer knows of a heap.

/// A logged write costs the collector a few cache misses, and a call next to nothing.
const DEBT_PER_WRITE: u64 = 96;
const DEBT_PER_CALL: u64 = 16;
/// An opaque value may hold a large buffer or a scarce handle, so a few dozen fill the nursery.
pub(super) const DEBT_PER_OPAQUE: u64 = 8 * 1024;

/// A heap's size and history at one moment. Bytes include what objects own.
#[derive(Clone, Copy, Default)]
pub(crate) struct Totals {
    pub(crate) in_use: usize,
    /// The part of `in_use` that the heap's limit counts.
    pub(crate) limited: usize,
    /// The [opaque](super::Owned::opaque) values in generations 1 and 2, by generation.
    pub(crate) opaque: [usize; 3],
    /// The files and sockets among them.
    pub(crate) descriptors: usize,

    /// The bytes ever allocated, and those of them that went to rebuild old tables and listener lists.
    pub(crate) allocated: u64,
    pub(crate) outgrown: u64,
    /// The writes that the barrier has logged.
    pub(crate) writes: u64,
    /// The calls to listeners and effects that were made while something could be dead.
    pub(crate) calls: u64,
    pub(crate) opaque_made: u64,
    /// The collector's steps.
    pub(crate) steps: u64,
}

impl Totals {
    /// The debt for what a program does besides allocating bytes.
    #[inline]
    pub(crate) fn debt_for(writes: u64, calls: u64, opaque: u64) -> u64 {
        writes * DEBT_PER_WRITE + calls * DEBT_PER_CALL + opaque * DEBT_PER_OPAQUE
    }

    pub(super) fn debt(self) -> u64 {
        self.allocated + Self::debt_for(self.writes, self.calls, self.opaque_made)
    }

    pub(super) fn allocated_since(self, earlier: Self) -> usize {
        to_usize(self.allocated - earlier.allocated)
    }

    /// How much the heap has grown by allocation. A buffer that replaces another counts only for the
    /// difference, so one small write that rebuilds a huge table does not cause a long slice.
    pub(super) fn growth_since(self, earlier: Self) -> usize {
        self.allocated_since(earlier).min(self.in_use.saturating_sub(earlier.in_use))
    }
}

pub(super) fn to_usize(count: u64) -> usize {
    usize::try_from(count).unwrap_or(usize::MAX)
}

/// `amount * part / whole`, which saturates.
pub(super) fn scale(amount: usize, part: usize, whole: usize) -> usize {
    to_usize((amount as u64).saturating_mul(part as u64) / (whole as u64).max(1))
}
