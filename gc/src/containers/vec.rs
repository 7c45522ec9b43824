//! The growable list.

#![forbid(unsafe_code)]

use std::cmp::Ordering;
use std::fmt;
use std::ops::RangeBounds;

use super::store::{Editor, Kind, Store};
use crate::{GcRef, GcRefMut, Local, Mode, Mutation, Trace, Tracer};

/// A `Vec` in a cell, for long lists of heap pointers.
///
/// The collector traces a `GcRefCell<Vec<T>>` whole after any write, in one pause. Here it traces
/// only the elements that were written, and a full collection goes through the rest in pieces.
///
/// ```
/// use ephemeron::{GcVec, prelude::*};
///
/// Heap::new().mutate(|mc| {
///     let rows = mc.alloc(GcVec::from_iter((0..1000).map(|n| mc.alloc(n))));
///     rows.push(mc, mc.alloc(1000));
///     rows.replace(mc, 0, mc.alloc(7));
///     assert_eq!((rows.len(), *rows.borrow()[0]), (1001, 7));
/// });
/// ```
///
/// # Panics
///
/// Where `Vec` would, and where a [`GcRefCell`](crate::GcRefCell) would: every method borrows the
/// list, mutably if it takes the [`Mutation`]. So a predicate or comparison must not use the list.
/// An iterator that is passed in is finished first, and may.
#[derive(Trace)]
#[trace(crate = crate)]
pub struct GcVec<'gc, T, M: Mode = Local>(#[trace(flatten)] Store<'gc, T, (), M>);

impl<'gc, T: Trace<'gc>> Kind<'gc, T> for () {
    #[inline]
    fn show(tracer: &mut impl Tracer<'gc>, index: usize, item: &T) {
        tracer.element(index, item);
    }
}

/// Borrows `list` for several changes.
#[inline]
#[track_caller]
pub fn edit<'a, 'gc, T, M: Mode>(
    mc: &Mutation<'gc, M>,
    list: &'a GcVec<'gc, T, M>,
) -> Editor<'a, T, M> {
    list.0.edit(mc)
}

impl<'gc, T, M: Mode> GcVec<'gc, T, M> {
    /// An empty list.
    pub fn new() -> Self {
        Vec::new().into()
    }

    /// An empty list with room for `capacity` items.
    pub fn with_capacity(capacity: usize) -> Self {
        Vec::with_capacity(capacity).into()
    }

    /// Borrows the items, for anything that only reads: `list.borrow().binary_search(..)`.
    #[inline]
    #[track_caller]
    pub fn borrow(&self) -> GcRef<'_, Vec<T>, M> {
        self.0.items()
    }

    /// The number of items.
    #[track_caller]
    pub fn len(&self) -> usize {
        self.borrow().len()
    }

    /// Whether there are no items.
    #[track_caller]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Borrows the item at `index` mutably, which counts as writing it.
    #[track_caller]
    pub fn get_mut(&self, mc: &Mutation<'gc, M>, index: usize) -> Option<GcRefMut<'_, T, M>> {
        let items = edit(mc, self);
        (index < items.len()).then(|| items.into_item(index))
    }

    /// Puts `item` at `index`, and returns the item that was there.
    #[inline]
    #[track_caller]
    pub fn replace(&self, mc: &Mutation<'gc, M>, index: usize, item: T) -> T {
        std::mem::replace(edit(mc, self).item_mut(index), item)
    }

    /// Appends `item`.
    #[inline]
    #[track_caller]
    pub fn push(&self, mc: &Mutation<'gc, M>, item: T) {
        edit(mc, self).push(item);
    }

    /// Removes and returns the last item.
    #[inline]
    #[track_caller]
    pub fn pop(&self, mc: &Mutation<'gc, M>) -> Option<T> {
        edit(mc, self).pop()
    }

    /// Inserts `item` at `index`, which may be the length.
    #[track_caller]
    pub fn insert(&self, mc: &Mutation<'gc, M>, index: usize, item: T) {
        edit(mc, self).insert(index, item);
    }

    /// Removes and returns the item at `index`.
    #[track_caller]
    pub fn remove(&self, mc: &Mutation<'gc, M>, index: usize) -> T {
        edit(mc, self).remove(index)
    }

    /// Removes and returns the item at `index`, whose place the last item takes.
    #[track_caller]
    pub fn swap_remove(&self, mc: &Mutation<'gc, M>, index: usize) -> T {
        edit(mc, self).swap_remove(index)
    }

    /// Exchanges two items.
    #[track_caller]
    pub fn swap(&self, mc: &Mutation<'gc, M>, a: usize, b: usize) {
        edit(mc, self).swap(a, b);
    }

    /// Appends `items`.
    #[track_caller]
    pub fn extend(&self, mc: &Mutation<'gc, M>, items: impl IntoIterator<Item = T>) {
        let added = Vec::from_iter(items);
        edit(mc, self).append(added);
    }

    /// Puts `items` in the place of those in `range`, and returns those.
    #[track_caller]
    pub fn splice(
        &self,
        mc: &Mutation<'gc, M>,
        range: impl RangeBounds<usize>,
        items: impl IntoIterator<Item = T>,
    ) -> Vec<T> {
        let added = Vec::from_iter(items);
        let mut items = edit(mc, self);
        let range = items.range(&range);
        items.splice(range, added)
    }

    /// Removes and returns the items in `range`.
    #[track_caller]
    pub fn drain(&self, mc: &Mutation<'gc, M>, range: impl RangeBounds<usize>) -> Vec<T> {
        self.splice(mc, range, [])
    }

    /// Removes all but the first `len` items.
    #[track_caller]
    pub fn truncate(&self, mc: &Mutation<'gc, M>, len: usize) {
        let _dropped_with_nothing_borrowed = edit(mc, self).split_off(len);
    }

    /// Removes every item, and frees the buffer.
    #[track_caller]
    pub fn clear(&self, mc: &Mutation<'gc, M>) {
        self.truncate(mc, 0);
    }

    /// Removes the items that `keep` rejects. If that panics, it removes none.
    #[track_caller]
    pub fn retain(&self, mc: &Mutation<'gc, M>, keep: impl FnMut(&T) -> bool) {
        let mut removed = Vec::new();
        let mut items = edit(mc, self);
        let verdicts = Vec::from_iter(items.iter().map(keep));
        items.retain_by(&verdicts, |_, mut run| removed.append(&mut run));
    }

    /// Reverses the order of the items.
    #[track_caller]
    pub fn reverse(&self, mc: &Mutation<'gc, M>) {
        self.rewrite(mc, <[T]>::reverse);
    }

    /// Sorts the items. Equal ones keep their order.
    #[track_caller]
    pub fn sort(&self, mc: &Mutation<'gc, M>)
    where
        T: Ord,
    {
        self.rewrite(mc, <[T]>::sort);
    }

    /// Sorts the items with `compare`. Equal ones keep their order.
    #[track_caller]
    pub fn sort_by(&self, mc: &Mutation<'gc, M>, compare: impl FnMut(&T, &T) -> Ordering) {
        self.rewrite(mc, |items| items.sort_by(compare));
    }

    /// Sorts the items by `key`. Equal ones keep their order.
    #[track_caller]
    pub fn sort_by_key<K: Ord>(&self, mc: &Mutation<'gc, M>, key: impl FnMut(&T) -> K) {
        self.rewrite(mc, |items| items.sort_by_key(key));
    }

    /// Makes room for `additional` more items.
    #[track_caller]
    pub fn reserve(&self, mc: &Mutation<'gc, M>, additional: usize) {
        edit(mc, self).reserve(additional);
    }

    /// Frees the room that no item uses.
    #[track_caller]
    pub fn shrink_to_fit(&self, mc: &Mutation<'gc, M>) {
        edit(mc, self).shrink_to_fit();
    }

    /// The items of a list that is not in the heap.
    pub fn into_inner(self) -> Vec<T> {
        self.0.into_items()
    }

    #[track_caller]
    fn rewrite(&self, mc: &Mutation<'gc, M>, change: impl FnOnce(&mut [T])) {
        let mut items = edit(mc, self);
        let len = items.len();
        change(items.slice_mut(0..len));
    }
}

impl<T: Clone, M: Mode> GcVec<'_, T, M> {
    /// A clone of the item at `index`.
    #[inline]
    #[track_caller]
    pub fn get(&self, index: usize) -> Option<T> {
        self.borrow().get(index).cloned()
    }

    /// Clones of the items. The list is borrowed until the iterator is dropped.
    #[track_caller]
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = T> + ExactSizeIterator {
        self.0.copies(T::clone)
    }

    /// Clones of all the items.
    #[track_caller]
    pub fn to_vec(&self) -> Vec<T> {
        self.borrow().clone()
    }
}

impl<T, M: Mode> From<Vec<T>> for GcVec<'_, T, M> {
    fn from(items: Vec<T>) -> Self {
        Self(Store::new(items, ()))
    }
}

impl<T, M: Mode> FromIterator<T> for GcVec<'_, T, M> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Vec::from_iter(items).into()
    }
}

impl<T, M: Mode> Default for GcVec<'_, T, M> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T: fmt::Debug, M: Mode> fmt::Debug for GcVec<'_, T, M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.debug(f, <[T]>::fmt)
    }
}
