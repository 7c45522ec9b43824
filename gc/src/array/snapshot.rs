//! Reading all of an ephemeron array, as it was at one moment, without a lock.

#![forbid(unsafe_code)]

use super::Retention;
use super::buffer::Buffer;
use super::entry::{Counts, Entry, Item, PRESENT};
use super::storage::Storage;
use crate::sys::mode::primitives::Atomic;
use crate::sys::sync::Ordering::Acquire;
use crate::{Mode, Mutation};

/// The test that nearly every entry of a snapshot passes, and that then needs no other.
///
/// An entry's stamp is zero while it is present, and the heap's count of endings only grows. So
/// their sum is the count that the snapshot began with exactly if neither has changed.
pub(crate) struct Unchanged<'a, M: Mode> {
    endings: &'a M::U64,
    sum: u64,
}

impl<M: Mode> Clone for Unchanged<'_, M> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<M: Mode> Copy for Unchanged<'_, M> {}

impl<'a, M: Mode> Unchanged<'a, M> {
    /// A test that holds until something next ends.
    #[inline(always)]
    pub(crate) fn now(mc: &'a Mutation<'_, M>) -> Self {
        let endings = &mc.core().endings;
        Self { endings, sum: endings.load(Acquire) }
    }

    /// Whether the entry with `stamp` is present, with a key that has neither ended nor been found dead.
    #[inline(always)]
    pub(crate) fn holds_for(self, stamp: &M::U32) -> bool {
        u64::from(stamp.load(Acquire)).wrapping_add(self.endings.load(Acquire)) == self.sum
    }
}

/// The entries that were present when it was taken, in order, whatever has happened since.
#[expect(missing_debug_implementations, reason = "it lives inside one call")]
pub struct Snapshot<'a, 'gc, K: ?Sized + 'gc, V, M: Mode> {
    /// Those that are left. A caller may skip some.
    pub(crate) entries: &'a [Entry<'gc, K, V, M>],
    pub(crate) unchanged: Unchanged<'a, M>,
    counts: Counts,
    source: Option<Source<'a, 'gc, K, V, M>>,
}

type Source<'a, 'gc, K, V, M> = (&'a Storage<'gc, K, V, M>, Buffer<'a, 'gc, K, V, M>);

/// Whether an entry of a snapshot is known to be in its array still.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Presence {
    /// It is.
    Present,
    /// It may have been removed since.
    Unknown,
}

impl<'a, 'gc, K: ?Sized, V: Copy, M: Mode> Snapshot<'a, 'gc, K, V, M> {
    #[inline(always)]
    pub(super) fn of(mc: &'a Mutation<'gc, M>, storage: Option<&'a Storage<'gc, K, V, M>>) -> Self {
        // Read before the entries. It fails them all if some may be waiting to be cleared.
        let endings = &mc.core().endings;
        let sum =
            Some(endings.load(Acquire)).filter(|_| storage.is_some_and(|it| it.is_settled(mc)));
        let unchanged = Unchanged { endings, sum: sum.unwrap_or(u64::MAX) };
        let source = storage.and_then(|storage| Some((storage, storage.buffer(mc)?)));
        let (entries, counts) = source.map(|(_, buffer)| buffer.read()).unwrap_or_default();
        if !M::SHARED {
            // Even an empty snapshot holds its buffer, which must then stay where it is.
            source.inspect(|(_, buffer)| buffer.header().shown.set(counts.appended().max(1)));
        }
        Self { entries, unchanged, counts, source }
    }

    /// The same snapshot, of `entries` alone.
    #[inline(always)]
    pub(super) fn with_entries(&self, entries: &'a [Entry<'gc, K, V, M>]) -> Self {
        Self { entries, ..*self }
    }

    /// The value of the one entry of `storage`, if it has had no other and is certainly present.
    /// The caller is about to call it.
    #[inline(always)]
    pub(super) fn sole(mc: &Mutation<'gc, M>, storage: &Storage<'gc, K, V, M>) -> Option<V> {
        let (entries, counts) = storage.is_settled(mc).then(|| storage.buffer(mc))??.read();
        let is_sole = counts == Counts::default().plus(1, 0);
        entries.first().filter(|_| is_sole).map(|entry| entry.value).inspect(|_| mc.note_calls(1))
    }

    /// Tells the pacer that its entries are about to be called. Weak ones may be dead, and a source
    /// that is raised should pay for finding out.
    #[inline(always)]
    pub fn note_calls(&self, mc: &Mutation<'gc, M>) {
        if self.source.is_some_and(|(storage, _)| storage.retention != Retention::Strong) {
            mc.note_calls(self.counts.present() as usize);
        }
    }
}

impl<'gc, K: ?Sized, V: Copy, M: Mode> Iterator for Snapshot<'_, 'gc, K, V, M> {
    type Item = (Item<'gc, K, V>, Presence);

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        loop {
            let entry = self.entries.split_off_first()?;
            if self.unchanged.holds_for(&entry.stamp) {
                return Some((Item { key: entry.key, value: entry.value }, Presence::Present));
            }
            let ((storage, buffer), stamp) = (self.source?, entry.stamp.load(Acquire));
            if self.counts.includes(stamp) && storage.can_hand_out(buffer, entry) {
                let item = Item { key: entry.key, value: entry.value };
                let presence = if stamp == PRESENT { Presence::Present } else { Presence::Unknown };
                return Some((item, presence));
            }
        }
    }
}
