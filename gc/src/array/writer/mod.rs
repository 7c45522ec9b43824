//! Changing an ephemeron array. Readers see all of one writer's changes or none.
//!
//! This file has the changes that depend on the type of an entry, and `any.rs` the others.

mod any;
mod value_index;

use std::ops::Deref;

pub use any::AnyWriter;

use super::buffer::{Index, Slot};
use super::ended_count;
use super::entry::{Entry, Item, SHORT, address};
use super::storage::IS_TRACED;
use super::typed::Typed;
use crate::{Gc, Mode, Mutation};

/// The right to change an array. An index that it returns lasts until it next appends or searches.
#[expect(missing_debug_implementations, reason = "it lives inside one call")]
pub struct Writer<'a, 'gc, K: ?Sized + 'gc, V: Copy + 'gc, M: Mode> {
    object: Gc<'gc, Typed<'gc, K, V, M>>,
    any: AnyWriter<'a, 'gc, M>,
}

impl<'a, 'gc, K: ?Sized, V: Copy, M: Mode> Writer<'a, 'gc, K, V, M> {
    #[inline]
    pub(super) fn new(mc: &'a Mutation<'gc, M>, object: Gc<'gc, Typed<'gc, K, V, M>>) -> Self {
        mc.pin();
        let array = Gc::get_ref(object).any().lock();
        Self { object, any: AnyWriter { mc, array, has_removed: false } }
    }

    /// Every entry, present or not.
    #[inline(always)]
    pub(super) fn entries(&self) -> &'a [Entry<'gc, K, V, M>] {
        // SAFETY: I13. The array that is locked is the object's.
        self.array.slots().map_or(&[], |slots| unsafe { slots.typed() })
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
        if ended_count(self.mc) != 0 && self.object.storage.is_closed(key.map(Gc::object)) {
            return;
        }
        // SAFETY: I13. The array that is locked is the object's.
        unsafe { self.any.array.append(key, value) };
        if self.object.storage.take(IS_TRACED) {
            self.mc.remember(self.object.object(), 0);
        }
    }

    /// Makes room for `more` entries, so that appending them neither fails nor publishes early.
    #[inline(always)]
    #[track_caller]
    pub fn reserve(&mut self, more: usize) {
        self.any.reserve(more);
    }

    /// Removes the entry at `index`, if it is present. Snapshots taken earlier still include it.
    #[inline(always)]
    pub fn remove(&mut self, index: usize) {
        self.any.remove(index);
    }

    /// Removes every entry.
    pub fn clear(&mut self) {
        self.any.clear();
    }

    /// Removes the entries that closing or disconnecting has ended. That makes no new garbage.
    #[inline]
    pub fn remove_ended(&mut self) {
        self.any.remove_ended();
    }

    /// Compacts the array, for a caller that is about to read all of it, if skipping the removed
    /// entries in each such reading would soon cost more.
    pub fn close_gaps(&mut self) {
        self.any.close_gaps();
    }

    /// The entry at `index`, if it is present.
    #[inline(always)]
    pub fn get(&self, index: usize) -> Option<Item<'gc, K, V>> {
        self.item(self.entries().get(index)?)
    }

    #[inline(always)]
    fn item(&self, entry: &Entry<'gc, K, V, M>) -> Option<Item<'gc, K, V>> {
        let (storage, buffer) = (self.array.storage, self.array.buffer()?);
        let is_held =
            || storage.is_settled(self.mc) || storage.can_hand_out(buffer, Slot::of(entry));
        (entry.head.is_present() && is_held())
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
            self.any.add_index(Index::ByKey);
        }
        let (buffer, wanted) = (self.array.buffer()?, address(key));
        let published = buffer.counts();
        let mut chain = buffer.chain(wanted);
        let entries = self.entries();
        let mut newest_first = (0..entries.len()).rev();
        // One loop for both ways of searching, so that `accept` is inlined.
        loop {
            let index = match &mut chain {
                Some(chain) => chain.next_in(published)?.0,
                None => newest_first.next()?,
            };
            let entry = &entries[index];
            self.mc.count_entry_steps(1);
            if address(entry.key) == wanted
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
}

/// There is no `DerefMut`, with which two writers of different types could exchange their arrays.
impl<'a, 'gc, K: ?Sized, V: Copy, M: Mode> Deref for Writer<'a, 'gc, K, V, M> {
    type Target = AnyWriter<'a, 'gc, M>;

    #[inline(always)]
    fn deref(&self) -> &Self::Target {
        &self.any
    }
}
