//! The methods of [`ObservableList`] that change many items, and announce them as ranges.

use std::cmp::Ordering;
use std::ops::RangeBounds;

use crate::{Mode, Mutation};

use super::change::permute;
use super::{ListChange, ObservableList};

/// Each of these raises one change, or none if it changed nothing, unless it says otherwise. An
/// iterator is finished first, and may read the list. A predicate or comparison must not use the
/// list, which stays as it was if one panics.
impl<'gc, T: Clone, M: Mode> ObservableList<'gc, T, M> {
    /// Appends `items`.
    ///
    /// ```
    /// use ephemeron::{ObservableList, prelude::*};
    ///
    /// Heap::new().mutate(|mc| {
    ///     let list = mc.alloc(ObservableList::<u32>::new());
    ///     list.changed().listen(mc, list, |_, _, change| assert_eq!(change.added().len(), 1000));
    ///     list.extend(mc, 0..1000);
    /// });
    /// ```
    #[track_caller]
    pub fn extend(&self, mc: &Mutation<'gc, M>, items: impl IntoIterator<Item = T>) {
        let added = Vec::from_iter(items);
        let stored = added.clone();
        self.change(mc, |items| {
            let index = items.len();
            items.append(stored);
            ((), ListChange::spliced(index, Vec::new(), added))
        });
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
        let stored = added.clone();
        self.change(mc, |items| {
            let range = items.range(&range);
            let change = ListChange::spliced(range.start, items[range.clone()].to_vec(), added);
            (items.splice(range, stored), change)
        })
    }

    /// Removes and returns the items in `range`.
    #[track_caller]
    pub fn drain(&self, mc: &Mutation<'gc, M>, range: impl RangeBounds<usize>) -> Vec<T> {
        self.splice(mc, range, [])
    }

    /// Removes all but the first `len` items.
    #[track_caller]
    pub fn truncate(&self, mc: &Mutation<'gc, M>, len: usize) {
        self.change(mc, |items| {
            let removed = items.split_off(len);
            ((), ListChange::spliced(len, removed, Vec::new()))
        });
    }

    /// Removes the items that `keep` rejects. It raises one change for each run of them.
    #[track_caller]
    pub fn retain(&self, mc: &Mutation<'gc, M>, keep: impl FnMut(&T) -> bool) {
        self.change(mc, |items| {
            let verdicts = Vec::from_iter(items.iter().map(keep));
            let mut changes = Vec::new();
            items.retain_by(&verdicts, |index, removed| {
                changes.extend(ListChange::spliced(index, removed, Vec::new()));
            });
            ((), changes)
        });
    }

    /// Exchanges two items. Unless they are neighbours, it raises two moves.
    #[track_caller]
    pub fn swap(&self, mc: &Mutation<'gc, M>, a: usize, b: usize) {
        let (low, high) = (a.min(b), a.max(b));
        self.change(mc, |items| {
            let moved = |item: &T, from, to| ListChange::Moved { from, to, item: item.clone() };
            let (first, last) = (&items[low], &items[high]);
            let up = (low < high).then(|| moved(first, low, high));
            let down = (low + 1 < high).then(|| moved(last, high - 1, low));
            items.swap(low, high);
            ((), up.into_iter().chain(down))
        });
    }

    /// Reverses the order of the items.
    #[track_caller]
    pub fn reverse(&self, mc: &Mutation<'gc, M>) {
        self.reorder(mc, |_, positions| positions.reverse());
    }

    /// Sorts the items, once. Equal ones keep their order.
    #[track_caller]
    pub fn sort(&self, mc: &Mutation<'gc, M>)
    where
        T: Ord,
    {
        self.sort_by(mc, T::cmp);
    }

    /// Sorts the items with `compare`, once. Equal ones keep their order.
    #[track_caller]
    pub fn sort_by(&self, mc: &Mutation<'gc, M>, mut compare: impl FnMut(&T, &T) -> Ordering) {
        self.reorder(mc, |items, positions| {
            positions.sort_by(|&a, &b| compare(&items[a], &items[b]));
        });
    }

    /// Gives the items the order that `arrange` gives their positions.
    #[track_caller]
    fn reorder(&self, mc: &Mutation<'gc, M>, arrange: impl FnOnce(&[T], &mut [usize])) {
        self.change(mc, |items| {
            let mut from = Vec::from_iter(0..items.len());
            arrange(items, &mut from);
            let has_moved = |(to, from): (usize, &usize)| to != *from;
            let Some(index) = from.iter().enumerate().position(has_moved) else {
                return ((), None);
            };
            let last = from.iter().enumerate().rposition(has_moved).unwrap_or(index);
            let from = Vec::from_iter(from[index..=last].iter().map(|from| from - index));
            permute(items.slice_mut(index..last + 1), &from);
            ((), Some(ListChange::Reordered { index, from }))
        });
    }
}
