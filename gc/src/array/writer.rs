//! Changing an ephemeron array. Readers see all of one writer's changes or none.

use super::buffer::{Buffer, Counts, Entry, Index, address};
use super::storage::{ALL_SEEN, SHORT, Storage, Watermark, is_sparse};
use super::{Item, MAX_ENTRIES, Numbered, close_count};
use crate::heap::or_panic;
use crate::sys::Allocation;
use crate::sys::mode::primitives::Atomic;
use crate::sys::sync::Ordering::{Relaxed, Release};
use crate::{Gc, Mode, Mutation};

/// The right to change an array. An index that it returns lasts until it next appends or searches.
#[expect(missing_debug_implementations, reason = "it lives inside one call")]
pub struct Writer<'a, 'gc, K: ?Sized + 'gc, V: Copy + 'gc, M: Mode> {
    pub(super) mc: &'a Mutation<'gc, M>,
    storage: Gc<'gc, Storage<'gc, K, V, M>>,
    pub(super) buffer: Option<Buffer<'a, 'gc, K, V, M>>,
    counts: Counts,
    published: Counts,
}

impl<'a, 'gc, K: ?Sized, V: Copy, M: Mode> Writer<'a, 'gc, K, V, M> {
    /// # Safety
    ///
    /// The caller holds the latch until the writer is dropped.
    #[inline]
    pub(super) unsafe fn new(
        mc: &'a Mutation<'gc, M>,
        storage: Gc<'gc, Storage<'gc, K, V, M>>,
    ) -> Self {
        let buffer = Gc::get_ref(storage).buffer();
        let counts = buffer.map(Buffer::counts).unwrap_or_default();
        Self { mc, storage, buffer, counts, published: counts }
    }

    /// Whether no entry is present.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.counts.present() == 0
    }

    /// As [`EphemeronArray::tag`](super::EphemeronArray::tag).
    #[inline]
    pub fn tag(&self) -> u64 {
        self.storage.tag.load(Relaxed)
    }

    /// Sets the word that [`EphemeronArray::tag`](super::EphemeronArray::tag) reads.
    #[inline]
    pub fn set_tag(&mut self, tag: u64) {
        self.storage.tag.store(tag, Release);
    }

    /// Makes room for `more` entries, so that appending them neither fails nor publishes early.
    #[inline]
    #[track_caller]
    pub fn reserve(&mut self, more: usize) {
        let room = (self.buffer.map_or(0, Buffer::capacity) - self.counts.appended) as usize;
        if more > room.min(MAX_ENTRIES - self.counts.present() as usize) {
            self.rebuild(more, self.buffer.map_or(Index::None, Buffer::index));
        }
    }

    /// Appends an entry, unless its key is closed. One with no key stays until it is removed.
    #[inline]
    #[track_caller]
    pub fn push(&mut self, key: Option<Gc<'gc, K>>, value: V) {
        if close_count(self.mc) != 0 && self.storage.is_closed(key) {
            return;
        }
        self.reserve(1);
        let index = self.counts.appended;
        // SAFETY: I13. The latch is held, and `reserve` left a buffer with room.
        unsafe { self.buffer.unwrap_unchecked().append(index, key, value) };
        self.counts.appended += 1;
        if self.storage.is_traced.replace(false) {
            self.mc.remember(self.storage.object(), 0);
        }
        let unseen = self.storage.watermark(Watermark::Unseen);
        unseen.set(unseen.get().min(index));
    }

    /// Removes the entry at `index`, if it is present. Snapshots taken earlier still include it.
    #[inline]
    pub fn remove(&mut self, index: usize) {
        if let Some(entry) = self.entries().get(index).filter(|entry| entry.is_present()) {
            self.counts.removed += 1;
            entry.stamp.store(self.counts.removed, Release);
        }
    }

    /// Removes every entry.
    pub fn clear(&mut self) {
        self.mc.count_entry_steps(self.entries().len());
        (0..self.entries().len()).for_each(|index| self.remove(index));
    }

    /// Removes the entries whose keys are closed.
    pub fn remove_closed(&mut self) {
        let closes = close_count(self.mc);
        if self.storage.closes_seen.load(Relaxed) == closes {
            return;
        }
        self.mc.count_entry_steps(self.entries().len());
        for (index, entry) in self.entries().iter().enumerate() {
            if entry.is_present() && self.storage.is_closed(entry.key) {
                self.remove(index);
            }
        }
        self.publish();
        self.storage.closes_seen.store(closes, Release);
        if is_sparse(self.counts) {
            self.compact();
        }
    }

    /// The entry at `index`, if it is present.
    #[inline]
    pub fn get(&self, index: usize) -> Option<Item<'gc, K, V>> {
        let entry = self.entries().get(index).filter(|entry| entry.is_present())?;
        self.storage.item(entry)
    }

    /// The last present entry before `index`.
    pub fn previous(&self, index: usize) -> Option<(usize, Item<'gc, K, V>)> {
        let steps =
            (0..index.min(self.entries().len())).rev().inspect(|_| self.mc.count_entry_steps(1));
        steps.into_iter().find_map(|index| Some((index, self.get(index)?)))
    }

    /// The newest entry under `key` that `accept` takes. Amortised constant time for each entry
    /// under that key: the first search of a long array builds an index.
    #[inline]
    pub fn find(
        &mut self,
        key: Option<Gc<'gc, K>>,
        mut accept: impl FnMut(&Self, usize, V) -> bool,
    ) -> Option<(usize, V)> {
        let mut buffer = self.buffer?;
        if buffer.index() == Index::None && self.counts.appended > SHORT {
            self.add_index(Index::ByKey);
            buffer = self.buffer?;
        }
        let wanted = address(key);
        let mut chain = buffer.bucket(wanted);
        let mut newest_first = self.entries().iter().enumerate().rev();
        // One loop for both ways of searching, so that `accept` is inlined.
        loop {
            let (index, entry) = if let Some(link) = chain {
                // SAFETY: I13. The links are this buffer's.
                let (index, entry) = unsafe { buffer.follow(link) }?;
                if !self.published.includes(entry.stamp.load(Relaxed)) {
                    link.store(entry.next.load(Relaxed), Release);
                    continue;
                }
                chain = Some(&entry.next);
                (index as usize, entry)
            } else {
                newest_first.next()?
            };
            self.mc.count_entry_steps(1);
            if entry.address() == wanted
                && entry.is_present()
                && let Some(Item { value, .. }) = self.storage.item(entry)
                && accept(self, index, value)
            {
                return Some((index, value));
            }
        }
    }

    /// The newest entry under `key`.
    #[inline]
    pub fn find_newest(&mut self, key: Gc<'gc, K>) -> Option<(usize, V)> {
        self.find(Some(key), |_, _, _| true)
    }

    /// Removes the newest entry under `key`, and returns its value.
    #[inline]
    pub fn remove_newest(&mut self, key: Gc<'gc, K>) -> Option<V> {
        let (index, value) = self.find_newest(key)?;
        self.remove(index);
        Some(value)
    }

    /// Whether anything has been appended since [`Self::take_unseen`].
    #[inline]
    pub fn has_unseen(&self) -> bool {
        self.storage.watermark(Watermark::Unseen).get() != ALL_SEEN
    }

    /// Visits the present entries appended since the last call.
    pub fn take_unseen(&mut self, visit: impl FnMut(Item<'gc, K, V>)) {
        let unseen = self.storage.watermark(Watermark::Unseen).get() as usize..self.entries().len();
        self.mc.count_entry_steps(unseen.len());
        unseen.filter_map(|index| self.get(index)).for_each(visit);
        self.storage.watermark(Watermark::Unseen).set(ALL_SEEN);
    }

    #[inline]
    pub(super) fn entries(&self) -> &'a [Entry<'gc, K, V, M>] {
        // SAFETY: I13. Earlier writers published theirs before unlocking, and the rest are ours.
        self.buffer.map_or(&[], |buffer| unsafe { buffer.entries(self.counts.appended) })
    }

    #[inline]
    fn publish(&mut self) {
        if let Some(buffer) = self.buffer {
            if self.counts.removed != self.published.removed {
                self.mc.note_garbage();
            }
            // SAFETY: I13. `counts` covers exactly what has been appended.
            unsafe { buffer.publish(self.counts) };
            self.published = self.counts;
        }
    }

    /// Removing must work at the heap's limit too, so this does not ask for room.
    #[cold]
    pub(super) fn add_index(&mut self, index: Index) {
        let capacity = self.buffer.map_or(0, Buffer::capacity);
        self.move_to(capacity, index);
    }

    #[cold]
    #[inline(never)]
    #[track_caller]
    fn rebuild(&mut self, more: usize, index: Index) {
        let present = self.counts.present() as usize;
        assert!(
            more <= MAX_ENTRIES - present,
            "a table or listener list cannot have over {MAX_ENTRIES} entries: split it",
        );
        // An old array may be full of entries that are dead and not yet collected, so it gets less
        // room, and growing it hastens the collection that would find out.
        let is_old = self.storage.watermark(Watermark::Old).get() > 0;
        let spare = if is_old { present / 3 } else { present };
        // A short array that keeps changing should not be rebuilt for each change.
        let least = if self.counts.removed > 0 { SHORT as usize } else { 0 };
        let capacity = (present + more.max(spare).max(least)).min(MAX_ENTRIES / 2 * 3) as u32;
        let size = Buffer::<K, V, M>::size(capacity, index);
        or_panic(self.mc.check_room(size));
        if is_old {
            self.mc.core().count_outgrown(size);
        }
        self.move_to(capacity, index);
    }

    #[track_caller]
    fn move_to(&mut self, capacity: u32, index: Index) {
        let size = Buffer::<K, V, M>::size(capacity, index);
        let new = or_panic(Buffer::allocate(capacity, index).ok_or_else(|| self.mc.full(size)));
        self.publish();
        // SAFETY: I13. The latch is held, and both callers leave room for the present entries.
        let old = unsafe { self.storage.move_to(Some(new)) };
        self.moved(size, old);
    }

    #[cold]
    fn compact(&mut self) {
        // SAFETY: I13. The latch is held, and `drop` has published.
        if let Some((size, old)) = unsafe { self.storage.compact() } {
            self.moved(size, Some(old));
        }
    }

    fn moved(&mut self, new_size: usize, old: Option<Allocation>) {
        self.mc.core().add_external(new_size);
        old.into_iter().for_each(|old| self.mc.retire(old));
        self.mc.count_entry_steps(self.counts.appended as usize);
        self.buffer = Gc::get_ref(self.storage).buffer();
        self.counts = Counts { appended: self.counts.present(), removed: 0 };
        self.published = self.counts;
    }
}

impl<'gc, K: ?Sized, T: Copy, M: Mode> Writer<'_, 'gc, K, Numbered<T>, M> {
    /// The index of the present entry with `serial`, if entries were appended as they were numbered.
    #[inline]
    pub fn find_serial(&self, serial: u64) -> Option<usize> {
        let entries = self.entries();
        self.mc.count_entry_steps(1);
        // Serials often run without gaps, which puts the entry at a known place.
        let guess = serial.checked_sub(entries.first()?.value.serial)? as usize;
        let index = match entries.get(guess) {
            Some(entry) if entry.value.serial == serial => guess,
            _ => entries.binary_search_by_key(&serial, |entry| entry.value.serial).ok()?,
        };
        self.get(index).map(|_| index)
    }
}

impl<K: ?Sized, V: Copy, M: Mode> Drop for Writer<'_, '_, K, V, M> {
    #[inline]
    fn drop(&mut self) {
        if self.counts != self.published {
            self.publish();
            if is_sparse(self.counts) {
                self.compact();
            }
        }
    }
}
