//! The changes that need not know the type of an entry: making room, removing and compacting.

#![forbid(unsafe_code)]

use crate::array::MAX_ENTRIES;
use crate::array::buffer::{Buffer, CHUNK, Draft, Index, Shape};
use crate::array::entry::SHORT;
use crate::array::storage::{HAS_COMPANIONS, LOST_KEYS, Locked, Phase};
use crate::heap::or_panic;
use crate::sys::Allocation;
use crate::{Mode, Mutation};

/// What a [`Writer`](super::Writer) of any type can do.
#[expect(missing_debug_implementations, reason = "it lives inside one call")]
pub struct AnyWriter<'a, 'gc, M: Mode> {
    pub(in crate::array) mc: &'a Mutation<'gc, M>,
    pub(in crate::array) array: Locked<'a, 'gc, M>,
    pub(in crate::array) has_removed: bool,
}

impl<M: Mode> AnyWriter<'_, '_, M> {
    /// Whether no entry is present.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.array.counts().present() == 0
    }

    /// Whether [`set_has_companions`](Self::set_has_companions) has been called.
    #[inline]
    pub fn has_companions(&self) -> bool {
        self.array.storage.has(HAS_COMPANIONS)
    }

    /// Notes that the array's user keeps records elsewhere, which have to go with its entries.
    pub fn set_has_companions(&self) {
        self.array.storage.set(HAS_COMPANIONS);
    }

    #[inline(always)]
    #[track_caller]
    pub(super) fn reserve(&mut self, more: usize) {
        // Most lists have one listener.
        if more == 1 && self.array.buffer().is_none() {
            return self.make_room_for_one();
        }
        let allowed = MAX_ENTRIES - self.array.counts().present() as usize;
        if more > allowed.min(self.array.room() as usize) {
            self.grow(more);
        }
    }

    #[inline(always)]
    pub(super) fn remove(&mut self, index: usize) {
        // A listener that leaves as soon as it came, or a hook that has run, then leaves no gap.
        let is_young = self.array.storage.phase.get() != Phase::Clearing
            && index >= self.array.storage.survived.get() as usize;
        if is_young && self.array.retract(index) {
            self.mc.note_lost_pointer(true);
        } else if self.array.remove(index) {
            self.has_removed = true;
            self.mc.note_lost_pointer(self.array.storage.is_recent(index));
        }
    }

    #[inline(never)]
    pub(super) fn clear(&mut self) {
        self.mc.count_entry_steps(self.end());
        (0..self.end()).for_each(|index| self.remove(index));
    }

    /// One more than the index of the last entry, present or not.
    #[inline]
    pub fn end(&self) -> usize {
        self.array.counts().appended() as usize
    }

    /// Removing must work at the heap's limit too, so this does not ask for room.
    #[cold]
    #[inline(never)]
    pub(in crate::array) fn add_index(&mut self, index: Index) {
        self.move_to(self.array.shape(self.array.buffer().map_or(0, Buffer::capacity), index));
    }

    #[inline(never)]
    #[track_caller]
    fn make_room_for_one(&mut self) {
        let shape = self.array.shape(1, Index::None);
        let size = shape.size::<M>();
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
        let is_churned =
            !self.array.storage.take(LOST_KEYS) && counts.removed() as usize > present / 8;
        let is_old = self.array.storage.old.get() > 0 && !is_churned;
        let spare = if is_old { present / 3 } else { present };
        // A short array that keeps changing should not be rebuilt for each change.
        let least = if counts.removed() > 0 { SHORT as usize } else { 0 };
        let capacity = (present + more.max(spare).max(least)).min(MAX_ENTRIES / 2 * 3) as u32;
        let shape =
            self.array.shape(capacity, self.array.buffer().map_or(Index::None, Buffer::index));
        or_panic(self.mc.check_room(shape.size::<M>()));
        if is_old {
            self.mc.core().count_outgrown(shape.size::<M>());
        }
        let old_size = self.array.buffer().map_or(0, |it| it.shape().size::<M>());
        if counts.removed() == 0 && self.array.enlarge(capacity) {
            return self.mc.core().add_external(shape.size::<M>() - old_size);
        }
        self.move_to(shape);
    }

    #[track_caller]
    fn move_to(&mut self, shape: Shape) {
        let draft = or_panic(Draft::new(shape).ok_or_else(|| self.mc.full(shape.size::<M>())));
        let (size, steps) = (draft.size(), self.end());
        draft.expect_lookups();
        let old = self.array.move_to(draft);
        self.count_move(steps, size, old);
    }

    #[cold]
    #[inline(never)]
    pub(in crate::array) fn compact(&mut self) {
        // The collector does it in slices: now, or after the destructors, which may have a time limit.
        let is_hurried = self.end() > CHUNK as usize && self.mc.is_cleaning_up();
        if is_hurried || self.array.storage.phase.get() == Phase::Clearing {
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

impl<M: Mode> Drop for AnyWriter<'_, '_, M> {
    #[inline]
    fn drop(&mut self) {
        if self.has_removed && self.array.counts().is_sparse() {
            self.compact();
        }
    }
}
