//! Changing an ephemeron array. Readers see all of one writer's changes or none.

#![forbid(unsafe_code)]

use super::buffer::{Buffer, CHUNK, Draft, Index, Shape};
use super::entry::{Entry, Item, SHORT, address};
use super::storage::{HAS_COMPANIONS, IS_TRACED, LOST_KEYS, Locked, Phase, Storage};
use super::{MAX_ENTRIES, ended_count};
use crate::heap::or_panic;
use crate::sys::Allocation;
use crate::{Gc, Mode, Mutation};

/// The right to change an array. An index that it returns lasts until it next appends or searches.
#[expect(missing_debug_implementations, reason = "it lives inside one call")]
pub struct Writer<'a, 'gc, K: ?Sized + 'gc, V: Copy + 'gc, M: Mode> {
    pub(super) mc: &'a Mutation<'gc, M>,
    storage: Gc<'gc, Storage<'gc, K, V, M>>,
    pub(super) array: Locked<'a, 'gc, K, V, M>,
    pub(super) has_removed: bool,
}

impl<'a, 'gc, K: ?Sized, V: Copy, M: Mode> Writer<'a, 'gc, K, V, M> {
    #[inline]
    pub(super) fn new(mc: &'a Mutation<'gc, M>, storage: Gc<'gc, Storage<'gc, K, V, M>>) -> Self {
        mc.pin();
        Self { mc, storage, array: Gc::get_ref(storage).lock(), has_removed: false }
    }

    /// Whether no entry is present.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.array.counts().present() == 0
    }

    /// Whether [`set_has_companions`](Self::set_has_companions) has been called.
    #[inline]
    pub fn has_companions(&self) -> bool {
        self.storage.has(HAS_COMPANIONS)
    }

    /// Notes that the array's user keeps records elsewhere, which have to go with its entries.
    pub fn set_has_companions(&mut self) {
        self.storage.set(HAS_COMPANIONS);
    }

    /// Makes room for `more` entries, so that appending them neither fails nor publishes early.
    #[inline(always)]
    #[track_caller]
    pub fn reserve(&mut self, more: usize) {
        // Most lists have one listener, and this much is worked out at compile time.
        if more == 1 && self.array.buffer().is_none() {
            return self.make_room_for_one();
        }
        let allowed = MAX_ENTRIES - self.array.counts().present() as usize;
        if more > allowed.min(self.array.room() as usize) {
            self.grow(more);
        }
    }

    /// Appends an entry, unless its key is closed. One with no key stays until it is removed.
    #[inline(always)]
    #[track_caller]
    pub fn push(&mut self, key: Option<Gc<'gc, K>>, value: V) {
        self.reserve(1);
        self.push_reserved(key, value);
    }

    #[inline(always)]
    pub(super) fn push_reserved(&mut self, key: Option<Gc<'gc, K>>, value: V) {
        if ended_count(self.mc) != 0 && self.storage.is_closed(key) {
            return;
        }
        self.array.append(key, value);
        if self.storage.take(IS_TRACED) {
            self.mc.remember(self.storage.object(), 0);
        }
    }

    /// Removes the entry at `index`, if it is present. Snapshots taken earlier still include it.
    #[inline(always)]
    pub fn remove(&mut self, index: usize) {
        // A listener that leaves as soon as it came, or a hook that has run, then leaves no gap.
        let is_young = self.storage.phase.get() != Phase::Clearing
            && index >= self.storage.survived.get() as usize;
        if is_young && self.array.retract(index) {
            self.mc.note_garbage();
        } else if self.array.remove(index) {
            self.has_removed = true;
            self.mc.note_garbage();
        }
    }

    /// Removes every entry.
    pub fn clear(&mut self) {
        self.mc.count_entry_steps(self.end());
        (0..self.end()).for_each(|index| self.remove(index));
    }

    /// One more than the index of the last entry, present or not.
    #[inline]
    pub fn end(&self) -> usize {
        self.array.counts().appended() as usize
    }

    /// The entry at `index`, if it is present.
    #[inline(always)]
    pub fn get(&self, index: usize) -> Option<Item<'gc, K, V>> {
        self.item(self.array.entries().get(index)?)
    }

    #[inline(always)]
    fn item(&self, entry: &Entry<'gc, K, V, M>) -> Option<Item<'gc, K, V>> {
        let buffer = self.array.buffer().filter(|_| entry.is_present())?;
        (self.storage.is_settled(self.mc) || self.storage.can_hand_out(buffer, entry))
            .then_some(Item { key: entry.key, value: entry.value })
    }

    /// The last present entry before `index`.
    pub fn previous(&self, index: usize) -> Option<(usize, Item<'gc, K, V>)> {
        let mut steps = (0..index.min(self.end())).rev().inspect(|_| self.mc.count_entry_steps(1));
        steps.find_map(|index| Some((index, self.get(index)?)))
    }

    /// The newest entry under `key` that `accept` takes. Amortised constant time for each entry
    /// under that key: the first search of a long array builds an index.
    #[inline]
    pub fn find(
        &mut self,
        key: Option<Gc<'gc, K>>,
        mut accept: impl FnMut(&Self, usize, V) -> bool,
    ) -> Option<(usize, V)> {
        if self.array.buffer()?.index() == Index::None && self.end() > SHORT as usize {
            self.add_index(Index::ByKey);
        }
        let (buffer, wanted) = (self.array.buffer()?, address(key));
        let published = buffer.counts();
        let mut chain = buffer.chain(wanted);
        let mut newest_first = self.array.entries().iter().enumerate().rev();
        // One loop for both ways of searching, so that `accept` is inlined.
        loop {
            let (index, entry) = match &mut chain {
                Some(chain) => chain.next_in(published),
                None => newest_first.next(),
            }?;
            self.mc.count_entry_steps(1);
            if entry.address() == wanted
                && let Some(Item { value, .. }) = self.item(entry)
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

    /// Removing must work at the heap's limit too, so this does not ask for room.
    #[cold]
    pub(super) fn add_index(&mut self, index: Index) {
        self.move_to(Shape::new(self.array.buffer().map_or(0, Buffer::capacity), index));
    }

    #[inline(never)]
    #[track_caller]
    fn make_room_for_one(&mut self) {
        let shape = Shape::new(1, Index::None);
        let size = shape.size::<K, V, M>();
        or_panic(self.mc.check_room(size));
        self.array.install_first(or_panic(Draft::new(shape).ok_or_else(|| self.mc.full(size))));
        self.mc.core().add_external(size);
    }

    #[cold]
    #[inline(never)]
    #[track_caller]
    fn grow(&mut self, more: usize) {
        let counts = self.array.counts();
        let present = counts.present() as usize;
        assert!(
            more <= MAX_ENTRIES - present,
            "a table or listener list cannot have over {MAX_ENTRIES} entries: split it",
        );
        // An old array may be full of entries that are dead and not yet collected, so it gets less
        // room, and growing it hastens the collection that would find out.
        // That is not so of one that the program itself has filled with removed entries.
        let is_churned = !self.storage.take(LOST_KEYS) && counts.removed() as usize > present / 8;
        let is_old = self.storage.old.get() > 0 && !is_churned;
        let spare = if is_old { present / 3 } else { present };
        // A short array that keeps changing should not be rebuilt for each change.
        let least = if counts.removed() > 0 { SHORT as usize } else { 0 };
        let capacity = (present + more.max(spare).max(least)).min(MAX_ENTRIES / 2 * 3) as u32;
        let shape = Shape::new(capacity, self.array.buffer().map_or(Index::None, Buffer::index));
        or_panic(self.mc.check_room(shape.size::<K, V, M>()));
        if is_old {
            self.mc.core().count_outgrown(shape.size::<K, V, M>());
        }
        let old_size = self.array.buffer().map_or(0, |it| it.shape().size::<K, V, M>());
        if counts.removed() == 0 && self.array.enlarge(capacity) {
            return self.mc.core().add_external(shape.size::<K, V, M>() - old_size);
        }
        self.move_to(shape);
    }

    #[track_caller]
    fn move_to(&mut self, shape: Shape) {
        let draft =
            or_panic(Draft::new(shape).ok_or_else(|| self.mc.full(shape.size::<K, V, M>())));
        let (size, steps) = (draft.size(), self.end());
        let old = self.array.move_to(draft);
        self.count_move(steps, size, old);
    }

    #[cold]
    pub(super) fn compact(&mut self) {
        // The collector does it in slices: now, or after the destructors, which may have a time limit.
        let is_hurried = self.end() > CHUNK as usize && self.mc.is_cleaning_up();
        if is_hurried || self.storage.phase.get() == Phase::Clearing {
            return;
        }
        let steps = self.end();
        if let Some((size, old)) = self.array.compact() {
            self.count_move(steps, size, Some(old));
        }
    }

    fn count_move(&self, steps: usize, new_size: usize, old: Option<Allocation>) {
        self.mc.core().add_external(new_size);
        old.into_iter().for_each(|old| self.mc.retire(old));
        self.mc.count_entry_steps(steps);
    }
}

impl<K: ?Sized, V: Copy, M: Mode> Drop for Writer<'_, '_, K, V, M> {
    #[inline]
    fn drop(&mut self) {
        if self.has_removed && self.array.counts().is_sparse() {
            self.compact();
        }
    }
}
