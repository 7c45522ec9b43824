//! Reading all of an ephemeron array, as it was at one moment, without a lock.

#![forbid(unsafe_code)]

use super::Retention;
use super::buffer::{Buffer, Slot};
use super::entry::{Counts, Entry, Item, PRESENT};
use super::storage::Storage;
use super::typed::Typed;
use crate::sys::mode::primitives::Atomic;
use crate::sys::sync::Ordering::Acquire;
use crate::{Mode, Mutation};

/// The test that nothing has ended since a snapshot was taken: the heap's count of endings only grows.
pub(crate) struct Unchanged<'a, M: Mode> {
    endings: &'a M::U64,
    count: u64,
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
        Self { endings, count: endings.load(Acquire) }
    }

    /// Whether no key that was present has since ended or been found dead.
    #[inline(always)]
    pub(crate) fn holds(self) -> bool {
        self.endings.load(Acquire) == self.count
    }

    /// Whether that holds, and the entry with `stamp` is present, which is a stamp of zero. Nearly
    /// every entry passes, and then needs no other test.
    #[inline(always)]
    fn holds_for(self, stamp: &M::U32) -> bool {
        u64::from(stamp.load(Acquire)).wrapping_add(self.endings.load(Acquire)) == self.count
    }
}

/// The entries that were present when it was taken, in order, whatever has happened since.
#[expect(missing_debug_implementations, reason = "it lives inside one call")]
pub struct Snapshot<'a, 'gc, K: ?Sized + 'gc, V, M: Mode> {
    /// Those that are left. A caller may skip some.
    pub(crate) entries: &'a [Entry<'gc, K, V, M>],
    pub(crate) unchanged: Unchanged<'a, M>,
    counts: Counts,
    source: Option<(&'a Storage<'gc, M>, Buffer<'a, M>)>,
}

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
    pub(super) fn of(mc: &'a Mutation<'gc, M>, array: Option<&'a Typed<'gc, K, V, M>>) -> Self {
        // Read before the entries. It fails them all if some may be waiting to be cleared.
        let mut unchanged = Unchanged::now(mc);
        if !array.is_some_and(|array| array.storage.is_settled(mc)) {
            unchanged.count = u64::MAX;
        }
        let Some((array, (buffer, entries, counts))) = array.zip(array.and_then(|it| it.read(mc)))
        else {
            return Self { entries: &[], unchanged, counts: Counts::default(), source: None };
        };
        if !M::SHARED {
            // Even an empty snapshot holds its buffer, which must then stay where it is.
            buffer.header().shown.set(counts.appended().max(1));
        }
        Self { entries, unchanged, counts, source: Some((&array.storage, buffer)) }
    }

    /// Some of the next entries, none of which was removed before the snapshot was taken. It may stop
    /// at the first that is not `alike`.
    #[inline(always)]
    pub(crate) fn without_gaps(&self, alike: impl Fn(V) -> bool) -> &'a [Entry<'gc, K, V, M>] {
        if self.counts.removed() == 0 {
            return self.entries;
        }
        // The limit keeps what is read here in the cache.
        let most = if self.unchanged.holds() { 256 } else { 0 };
        let next = self.entries.iter().take(most);
        &self.entries[..next.take_while(|it| it.head.is_present() && alike(it.value)).count()]
    }

    /// The same snapshot, of `entries` alone.
    #[inline(always)]
    pub(super) fn with_entries(&self, entries: &'a [Entry<'gc, K, V, M>]) -> Self {
        Self { entries, ..*self }
    }

    /// The value of the one entry of `array`, if it has had no other and is certainly present.
    /// The caller is about to call it.
    #[inline(always)]
    pub(super) fn sole(mc: &Mutation<'gc, M>, array: &Typed<'gc, K, V, M>) -> Option<V> {
        let (_, entries, counts) = array.storage.is_settled(mc).then(|| array.read(mc))??;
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
            if self.unchanged.holds_for(&entry.head.stamp) {
                return Some((Item { key: entry.key, value: entry.value }, Presence::Present));
            }
            let ((storage, buffer), stamp) = (self.source?, entry.head.stamp.load(Acquire));
            if self.counts.includes(stamp) && storage.can_hand_out(buffer, Slot::of(entry)) {
                let item = Item { key: entry.key, value: entry.value };
                let presence = if stamp == PRESENT { Presence::Present } else { Presence::Unknown };
                return Some((item, presence));
            }
        }
    }
}
