//! Reading all of an ephemeron array, as it was at one moment, without a lock.

#![forbid(unsafe_code)]

use super::Retention;
use super::buffer::{Buffer, Slot};
use super::entry::{Counts, Entry, Item, PRESENT};
use super::storage::Storage;
use super::typed::{Reading, Typed};
use crate::sys::mode::primitives::Atomic;
use crate::sys::sync::Ordering::Acquire;
use crate::{Mode, Mutation};

/// The heap's count of endings, which only grows. While it is the same, no key that was present has
/// ended or been found dead, and no subscription has been cancelled.
#[derive(Clone, Copy)]
pub(crate) struct Unchanged(u64);

impl Unchanged {
    /// A test that never holds.
    const NEVER: Self = Self(u64::MAX);

    /// A test that holds until something next ends.
    #[inline(always)]
    pub(crate) fn now<M: Mode>(endings: &M::U64) -> Self {
        Self(endings.load(Acquire))
    }

    #[inline(always)]
    pub(crate) fn holds<M: Mode>(self, endings: &M::U64) -> bool {
        endings.load(Acquire) == self.0
    }

    /// Whether that holds, and the entry with `stamp` is present, which is a stamp of zero.
    #[inline(always)]
    fn holds_for<M: Mode>(self, endings: &M::U64, stamp: &M::U32) -> bool {
        u64::from(stamp.load(Acquire)).wrapping_add(endings.load(Acquire)) == self.0
    }
}

/// The entries that were present when it was taken, in order, whatever has happened since.
#[expect(missing_debug_implementations, reason = "it lives inside one call")]
pub struct Snapshot<'a, 'gc, K: ?Sized + 'gc, V, M: Mode> {
    /// Those that are left. A caller may skip some.
    pub(crate) entries: &'a [Entry<'gc, K, V, M>],
    pub(crate) unchanged: Unchanged,
    endings: &'a M::U64,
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
        let endings = &mc.core().endings;
        let mut unchanged = Unchanged::now::<M>(endings);
        if !array.is_some_and(|array| array.storage.is_settled(mc)) {
            unchanged = Unchanged::NEVER;
        }
        let Some((array, reading)) = array.zip(array.and_then(|it| it.read(mc))) else {
            return Self {
                entries: &[],
                unchanged,
                endings,
                counts: Counts::default(),
                source: None,
            };
        };
        Self::holding(endings, unchanged, &array.storage, reading)
    }

    /// A snapshot, if the array has no entry that is removed or may be waiting to be. The code that
    /// reads it is then much shorter.
    #[inline(always)]
    pub(super) fn dense(mc: &'a Mutation<'gc, M>, array: &'a Typed<'gc, K, V, M>) -> Option<Self> {
        let endings = &mc.core().endings;
        let unchanged = Unchanged::now::<M>(endings);
        let reading = array.storage.is_settled(mc).then(|| array.read(mc))??;
        (reading.2.removed() == 0)
            .then(|| Self::holding(endings, unchanged, &array.storage, reading))
    }

    #[inline(always)]
    fn holding(
        endings: &'a M::U64,
        unchanged: Unchanged,
        storage: &'a Storage<'gc, M>,
        (buffer, entries, counts): Reading<'a, 'gc, K, V, M>,
    ) -> Self {
        if !M::SHARED {
            // Even an empty snapshot holds its buffer, which must then stay where it is.
            buffer.header().shown.set(counts.appended().max(1));
        }
        Self { entries, unchanged, endings, counts, source: Some((storage, buffer)) }
    }

    /// Whether no entry is left.
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// Passes over the next entries that were removed before the snapshot was taken, and counts some of
    /// those that then follow with no such gap.
    #[inline(always)]
    pub(crate) fn next_stretch(&mut self) -> usize {
        if self.counts.removed() == 0 {
            return self.entries.len();
        }
        let is_in =
            |entry: &&Entry<'gc, K, V, M>| self.counts.includes(entry.head.stamp.load(Acquire));
        self.entries = &self.entries[self.entries.iter().take_while(|it| !is_in(it)).count()..];
        // The limit keeps what is read here in the cache.
        self.entries.iter().take(256).take_while(is_in).count()
    }

    /// The same snapshot, of `entries` alone.
    #[inline(always)]
    pub(super) fn with_entries(&self, entries: &'a [Entry<'gc, K, V, M>]) -> Self {
        Self { entries, ..*self }
    }

    /// The value of the one entry of `array`, if it has had no other and is certainly present.
    /// The caller is about to call it.
    #[inline(always)]
    pub(super) fn sole(mc: &Mutation<'gc, M>, array: &'a Typed<'gc, K, V, M>) -> Option<&'a V> {
        let (_, entries, counts) = array.storage.is_settled(mc).then(|| array.read(mc))??;
        let is_sole = counts == Counts::default().plus(1, 0);
        entries.first().filter(|_| is_sole).map(|entry| &entry.value).inspect(|_| mc.note_calls(1))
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
            if self.unchanged.holds_for::<M>(self.endings, &entry.head.stamp) {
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
