//! An entry, and the counts that say which entries a reader has.

#![forbid(unsafe_code)]

use crate::sys::mode::primitives::Atomic;
use crate::sys::sync::Ordering::{Acquire, Relaxed};
use crate::{Gc, Mode};

/// The stamp of an entry that is in the array. A removed one has its place in the order of removal.
pub(super) const PRESENT: u32 = 0;
/// The stamp of an entry that was copied to a newer buffer, where it may since have been removed.
pub(super) const MOVED: u32 = u32::MAX;
/// Ends a hash chain.
pub(super) const END: u32 = u32::MAX;
/// Arrays up to this long are searched without an index, and not worth compacting.
pub(super) const SHORT: u32 = 8;

/// The head comes first, where code that does not know `K` and `V` finds it.
#[repr(C)]
pub(crate) struct Entry<'gc, K: ?Sized, V, M: Mode> {
    pub(super) head: Head<M>,
    /// Both dangle once the entry is removed and a pause has passed.
    pub(crate) value: V,
    pub(super) key: Option<Gc<'gc, K>>,
}

impl<K: ?Sized, V, M: Mode> Entry<'_, K, V, M> {
    /// Whether its key is at `wanted`, and it was still present when `counts` were published.
    #[inline]
    pub(super) fn has(&self, wanted: usize, counts: Counts) -> bool {
        address(self.key) == wanted && counts.includes(self.head.stamp.load(Acquire))
    }
}

/// The part of an entry that changes.
pub(super) struct Head<M: Mode> {
    pub(super) stamp: M::U32,
    pub(super) next: M::U32,
}

impl<M: Mode> Head<M> {
    #[inline]
    pub(super) fn is_present(&self) -> bool {
        self.stamp.load(Relaxed) == PRESENT
    }
}

#[inline]
pub(super) fn address<K: ?Sized>(key: Option<Gc<'_, K>>) -> usize {
    key.map_or(0, |key| Gc::as_ptr(key).addr())
}

/// A copy of an entry.
#[expect(missing_debug_implementations, reason = "keys need not be `Debug`")]
pub struct Item<'gc, K: ?Sized + 'gc, V> {
    /// What the entry's life depends on.
    pub key: Option<Gc<'gc, K>>,
    /// What it holds.
    pub value: V,
}

/// The entries appended, in the low half, and those removed. A writer keeps them in one word too: the
/// processor stalls when it loads a word that was just stored in halves.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Counts(pub(super) u64);

impl Counts {
    #[inline]
    pub(super) fn appended(self) -> u32 {
        self.0 as u32
    }

    #[inline]
    pub(super) fn removed(self) -> u32 {
        (self.0 >> 32) as u32
    }

    /// These counts, after more appends and removals.
    #[inline]
    pub(super) fn plus(self, appended: u32, removed: u32) -> Self {
        Self(self.0 + (u64::from(removed) << 32 | u64::from(appended)))
    }

    #[inline]
    pub(super) fn present(self) -> u32 {
        self.appended() - self.removed()
    }

    /// Whether an entry with `stamp` was still present when these counts were published.
    #[inline]
    pub(super) fn includes(self, stamp: u32) -> bool {
        stamp.wrapping_sub(1) >= self.removed()
    }

    /// Compacting costs the present entries, so it waits until more than that have been removed.
    #[inline]
    pub(super) fn is_sparse(self) -> bool {
        self.removed() > self.present().max(SHORT)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_include_what_was_removed_or_moved_after_them() {
        let counts = Counts::default().plus(9, 2);
        assert_eq!(counts.present(), 7);
        let included = [PRESENT, 1, 2, 3, MOVED].map(|stamp| counts.includes(stamp));
        assert_eq!(included, [true, false, false, true, true]);
    }
}
