//! Reading all of an ephemeron array, as it was at one moment, without a lock.

use std::slice;

use super::Item;
use super::buffer::{Counts, Entry, PRESENT};
use super::storage::Storage;
use crate::sys::mode::primitives::Atomic;
use crate::sys::sync::Ordering::Acquire;
use crate::{Mode, Mutation};

/// The test that nearly every entry of a snapshot passes, and that then needs no other.
///
/// An entry's stamp is zero while it is present, and the heap's count of closes only grows. So
/// their sum is the count that the array has caught up with exactly if neither has changed.
pub(crate) struct Unchanged<'a, M: Mode> {
    closes: &'a M::U64,
    sum: u64,
}

impl<M: Mode> Clone for Unchanged<'_, M> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<M: Mode> Copy for Unchanged<'_, M> {}

impl<'a, M: Mode> Unchanged<'a, M> {
    /// Make it before reading the entries. It fails them all if some are waiting to be cleared.
    #[inline(always)]
    pub(super) fn of<'gc, K: ?Sized, V>(
        mc: &'a Mutation<'gc, M>,
        storage: Option<&Storage<'gc, K, V, M>>,
    ) -> Self {
        let storage = storage.filter(|storage| !storage.is_enrolled.get());
        let sum = storage.map_or(u64::MAX, |storage| storage.closes_seen.load(Acquire));
        Self { closes: &mc.core().closes, sum }
    }

    /// Whether `entry` is present, with a key that is neither closed nor found dead.
    #[inline(always)]
    pub(crate) fn holds_for<K: ?Sized, V>(self, entry: &Entry<'_, K, V, M>) -> bool {
        u64::from(entry.stamp.load(Acquire)).wrapping_add(self.closes.load(Acquire)) == self.sum
    }
}

/// The entries that were present when it was taken, in order, whatever has happened since.
#[expect(missing_debug_implementations, reason = "it lives inside one call")]
pub struct Snapshot<'a, 'gc, K: ?Sized + 'gc, V, M: Mode> {
    entries: slice::Iter<'a, Entry<'gc, K, V, M>>,
    unchanged: Unchanged<'a, M>,
    counts: Counts,
    storage: Option<&'a Storage<'gc, K, V, M>>,
}

/// Whether an entry of a snapshot is known to be in its array still.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    /// It is.
    Present,
    /// It may have been removed since.
    Doubtful,
}

impl<'a, 'gc, K: ?Sized, V: Copy, M: Mode> Snapshot<'a, 'gc, K, V, M> {
    #[inline]
    pub(super) fn of(mc: &'a Mutation<'gc, M>, storage: Option<&'a Storage<'gc, K, V, M>>) -> Self {
        let unchanged = Unchanged::of(mc, storage);
        let buffer = storage.and_then(Storage::buffer);
        let (entries, counts) = buffer.map(|buffer| buffer.read()).unwrap_or_default();
        Self::over(storage, entries, counts, unchanged)
    }

    /// `entries` are some of those that were read from `storage` with `counts`.
    #[inline]
    pub(super) fn over(
        storage: Option<&'a Storage<'gc, K, V, M>>,
        entries: &'a [Entry<'gc, K, V, M>],
        counts: Counts,
        unchanged: Unchanged<'a, M>,
    ) -> Self {
        Self { entries: entries.iter(), unchanged, counts, storage }
    }
}

impl<'gc, K: ?Sized, V: Copy, M: Mode> Iterator for Snapshot<'_, 'gc, K, V, M> {
    type Item = (Item<'gc, K, V>, Standing);

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        loop {
            let entry = self.entries.next()?;
            if self.unchanged.holds_for(entry) {
                return Some((Item { key: entry.key, value: entry.value }, Standing::Present));
            }
            let stamp = entry.stamp.load(Acquire);
            if self.counts.includes(stamp)
                && let Some(item) = self.storage?.item(entry)
            {
                let standing =
                    if stamp == PRESENT { Standing::Present } else { Standing::Doubtful };
                return Some((item, standing));
            }
        }
    }
}
