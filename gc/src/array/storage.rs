//! The heap object behind an ephemeron array, and the one way that its entries move.

use std::cell::Cell;
use std::marker::PhantomData;

use super::buffer::{Buffer, Counts, Entry, Index, MOVED};
use super::{Item, Retention};
use crate::delegate::Callee;
use crate::sys::Allocation;
use crate::sys::mode::primitives::Atomic;
use crate::sys::sync::Ordering::{Acquire, Relaxed, Release};
use crate::{Gc, Invariant, Mode};

/// Arrays up to this long are searched without an index, and not worth compacting.
pub(super) const SHORT: u32 = 8;

/// Positions among the entries, which compaction has to keep in step.
#[derive(Clone, Copy)]
pub(super) enum Watermark {
    /// Entries before this have survived a collection, and so have their keys and values.
    Survived,
    /// Entries before this are in generation 2.
    Old,
    /// The collection in progress covers entries from `Floor`, and has scanned up to `Scanned`.
    Floor,
    Scanned,
    /// The first entry that `take_unseen` has not returned, or `ALL_SEEN`.
    Unseen,
}

pub(super) const ALL_SEEN: u32 = u32::MAX;

/// The cells are written under the latch or in a pause. `is_enrolled` is written only in a pause.
pub(super) struct Storage<'gc, K: ?Sized + 'gc, V, M: Mode> {
    buffer: M::Pointer,
    pub(super) tag: M::U64,
    /// The heap's count of closes when the array was last known to have no closed key.
    pub(super) closes_seen: M::U64,
    pub(super) on_emptied: Option<Gc<'gc, Callee<'gc, (), (), M>>>,
    marks: [Cell<u32>; 5],
    /// Whether nothing has been appended since the marker saw it: the array's write barrier.
    pub(super) is_traced: Cell<bool>,
    /// Whether the collection in progress has yet to clear this array's dead entries.
    pub(super) is_enrolled: Cell<bool>,
    pub(super) retention: Retention,
    pub(super) latch: M::Latch,
    entries: Invariant<(V, K)>,
}

impl<'gc, K: ?Sized, V: Copy, M: Mode> Storage<'gc, K, V, M> {
    pub(super) fn new(
        retention: Retention,
        on_emptied: Option<Gc<'gc, Callee<'gc, (), (), M>>>,
        closes: u64,
    ) -> Self {
        Self {
            buffer: Atomic::new(std::ptr::null_mut()),
            tag: Atomic::new(0),
            closes_seen: Atomic::new(closes),
            on_emptied,
            marks: [0, 0, 0, 0, ALL_SEEN].map(Cell::new),
            is_traced: Cell::new(false),
            is_enrolled: Cell::new(false),
            retention,
            latch: M::Latch::default(),
            entries: PhantomData,
        }
    }

    #[inline]
    pub(super) fn watermark(&self, mark: Watermark) -> &Cell<u32> {
        &self.marks[mark as usize]
    }

    /// The current buffer. Only a scope or a pause has a `&Storage`, and it outlasts neither (I13).
    #[inline]
    pub(super) fn buffer(&self) -> Option<Buffer<'_, 'gc, K, V, M>> {
        // SAFETY: I13. A replaced buffer is freed only after the scopes that could read it.
        unsafe { Buffer::at(self.buffer.load(Acquire)) }
    }

    /// A copy of an entry that was present in this scope, unless its key is closed or dead (I8).
    #[inline]
    pub(super) fn item(&self, entry: &Entry<'gc, K, V, M>) -> Option<Item<'gc, K, V>> {
        let is_lost = self.is_enrolled.get()
            && (entry.key.zip(self.retention.weakness()))
                .is_some_and(|(key, weakness)| key.object().is_lost_to(weakness));
        (!is_lost && !self.is_closed(entry.key))
            .then_some(Item { key: entry.key, value: entry.value })
    }

    /// Whether closing has ended the entries under `key`.
    #[inline]
    pub(super) fn is_closed(&self, key: Option<Gc<'gc, K>>) -> bool {
        self.retention != Retention::UntilFreed && key.is_some_and(|key| key.object().is_closed())
    }

    /// Moves the present entries to `new`, and returns the old buffer for the caller to retire.
    ///
    /// # Safety
    ///
    /// The caller holds the latch or is in a pause, and all its changes are published. `new` is
    /// empty and has room for those entries, or is `None` if there are none.
    pub(super) unsafe fn move_to(
        &self,
        new: Option<Buffer<'_, 'gc, K, V, M>>,
    ) -> Option<Allocation> {
        let old = self.buffer();
        let (entries, counts) = old.map(Buffer::read).unwrap_or_default();
        let before = self.marks.each_ref().map(Cell::get);
        let (mut after, mut appended) = (before, 0);
        let Some(new) = new else {
            self.marks.iter().filter(|mark| mark.get() != ALL_SEEN).for_each(|mark| mark.set(0));
            self.buffer.store(std::ptr::null_mut(), Release);
            // SAFETY: I13. It has just been replaced.
            return old.map(|old| unsafe { old.into_allocation() });
        };
        for (index, entry) in (0..).zip(entries) {
            if entry.is_present() {
                // SAFETY: I13. The caller is the only writer and made room.
                unsafe { new.append(appended, entry.key, entry.value) };
                appended += 1;
                // A delivery that is reading the old buffer will not see later stamps.
                entry.stamp.store(MOVED, Relaxed);
            } else {
                for (after, before) in after.iter_mut().zip(before) {
                    *after -= u32::from(index < before && before != ALL_SEEN);
                }
            }
        }
        self.marks.iter().zip(after).for_each(|(mark, position)| mark.set(position));
        debug_assert_eq!(appended, counts.present());
        // SAFETY: I13. That many were appended above.
        unsafe { new.publish(Counts { appended, removed: 0 }) };
        self.buffer.store(new.start(), Release);
        // SAFETY: I13. It has just been replaced.
        old.map(|old| unsafe { old.into_allocation() })
    }

    /// Moves to a smaller buffer if most entries are removed. Returns the new size and old buffer.
    ///
    /// # Safety
    ///
    /// The caller holds the latch or is in a pause, and all its changes are published.
    #[inline(never)]
    pub(super) unsafe fn compact(&self) -> Option<(usize, Allocation)> {
        let old = self.buffer()?;
        let present = old.counts().present();
        let capacity = present + present / 4;
        let index = if present > SHORT { old.index() } else { Index::None };
        let (new, size) = match present {
            0 => (None, 0),
            // With no memory to spare, the array just stays as it is.
            _ => {
                let size = Buffer::<K, V, M>::size(capacity, index);
                (Some(Buffer::allocate(capacity, index)?), size)
            }
        };
        // SAFETY: I13. Passed on from the caller, and `new` has room.
        Some((size, unsafe { self.move_to(new) }?))
    }
}

/// The vtable frees the buffer. This only puts the object among those with destructors.
impl<K: ?Sized, V, M: Mode> Drop for Storage<'_, K, V, M> {
    fn drop(&mut self) {}
}

/// Compacting costs the present entries, so it waits until more than that have been removed.
#[inline]
pub(super) fn is_sparse(counts: Counts) -> bool {
    counts.removed > counts.present().max(SHORT)
}
