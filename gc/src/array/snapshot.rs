//! Reading all of an ephemeron array, as it was at one moment, without a lock.

use std::slice;

use super::Item;
use super::buffer::{Counts, Entry, PRESENT};
use super::storage::Storage;
use crate::Mode;
use crate::sys::mode::primitives::Atomic;
use crate::sys::sync::Ordering::Acquire;

/// A stamp that no entry has, which sends them all down the careful path.
const NO_STAMP: u32 = u32::MAX - 1;

/// The entries that were present when it was taken, in order, whatever has happened since.
#[expect(missing_debug_implementations, reason = "it lives inside one call")]
pub struct Snapshot<'a, 'gc, K: ?Sized + 'gc, V, M: Mode> {
    entries: slice::Iter<'a, Entry<'gc, K, V, M>>,
    /// The stamp of an entry that needs no further check.
    plain: u32,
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
    pub(super) fn of(storage: Option<&'a Storage<'gc, K, V, M>>) -> Self {
        let buffer = storage.and_then(Storage::buffer);
        let (entries, counts) = buffer.map(|buffer| buffer.read()).unwrap_or_default();
        Self::over(storage, entries, counts)
    }

    /// `entries` are some of those that were read from `storage` with `counts`.
    #[inline]
    pub(super) fn over(
        storage: Option<&'a Storage<'gc, K, V, M>>,
        entries: &'a [Entry<'gc, K, V, M>],
        counts: Counts,
    ) -> Self {
        let plain = if storage.is_some_and(|s| s.is_enrolled.get()) { NO_STAMP } else { PRESENT };
        Self { entries: entries.iter(), plain, counts, storage }
    }
}

impl<'gc, K: ?Sized, V: Copy, M: Mode> Iterator for Snapshot<'_, 'gc, K, V, M> {
    type Item = (Item<'gc, K, V>, Standing);

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        loop {
            let entry = self.entries.next()?;
            let stamp = entry.stamp.load(Acquire);
            if stamp == self.plain {
                return Some((Item { key: entry.key, value: entry.value }, Standing::Present));
            }
            if self.counts.includes(stamp)
                && let Some(item) = self.storage?.item(entry)
            {
                return Some((item, Standing::Doubtful));
            }
        }
    }
}
