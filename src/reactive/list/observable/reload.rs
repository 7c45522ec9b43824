//! Giving an [`ObservableList`] new contents, while keeping the items whose keys remain.

use std::collections::HashMap;
use std::hash::Hash;

use crate::{Mode, Mutation};

use super::{ListChange, ObservableList};
use crate::reactive::batch;
use crate::reactive::list::rows::{Diff, Row};

/// Up to this many changes are made one at a time, so that the other items do not count as written.
const FEW: usize = 8;

impl<'gc, T: Clone, M: Mode> ObservableList<'gc, T, M> {
    /// Makes the list equal to `items`, with as few changes as it can.
    ///
    /// An item stays, and so keeps its row in every view, if `items` has an equal one with the same
    /// `key`. To keep an item whose key remains though its contents differ, use
    /// [`reload_with`](Self::reload_with). Neither `key` nor `==` may use the list.
    ///
    /// ```
    /// use ephemeron::{ListChange, ObservableList, prelude::*};
    ///
    /// Heap::new().mutate(|mc| {
    ///     let list = mc.alloc(ObservableList::from(vec![(1, "Ada"), (2, "Grace")]));
    ///     list.changed().listen(mc, list, |_, _, change| {
    ///         assert_eq!(*change, ListChange::Added { index: 1, item: (3, "Edsger") });
    ///     });
    ///     list.reload(mc, [(1, "Ada"), (3, "Edsger"), (2, "Grace")], |&(id, _)| id);
    /// });
    /// ```
    ///
    /// # Panics
    ///
    /// If two of `items` have the same key. The list then stays as it was.
    #[track_caller]
    pub fn reload<K: Eq + Hash>(
        &self,
        mc: &Mutation<'gc, M>,
        items: impl IntoIterator<Item = T>,
        mut key: impl FnMut(&T) -> K,
    ) where
        T: PartialEq,
    {
        let items = Vec::from_iter(items);
        let keys = Keys::new(items.iter().map(&mut key));
        self.become_by_key(mc, items, |old, items| {
            let at = keys.find(&key(old))?;
            (items[at] == *old).then_some(at)
        });
    }

    /// `successor` says which of `new` an item of the list stands for, if any.
    #[track_caller]
    fn become_by_key(
        &self,
        mc: &Mutation<'gc, M>,
        new: Vec<T>,
        mut successor: impl FnMut(&T, &[T]) -> Option<usize>,
    ) {
        let end = |len| Row::try_from(len).expect("`reload` takes fewer than 2^32 items in all");
        self.change(mc, |items| {
            // The rows of the present items are their positions, and those of the new ones follow.
            let old_len = end(items.len());
            let mut rows = Vec::from_iter(old_len..end(items.len() + new.len()));
            let mut stays = vec![false; items.len()];
            for (item, row) in items.iter().zip(0..) {
                if let Some(at) = successor(item, &new).filter(|&at| rows[at] >= old_len) {
                    (rows[at], stays[row as usize]) = (row, true);
                }
            }
            let item = |row: Row| match row.checked_sub(old_len) {
                Some(at) => new[at as usize].clone(),
                None => items[row as usize].clone(),
            };
            let survives = |row| stays.get(row as usize) == Some(&true);
            let diff = Diff::whole(&Vec::from_iter(0..old_len), &rows, survives, true);
            let changes = diff.describe(item, item);

            let is_splice = |change: &ListChange<T>| {
                !matches!(change, ListChange::Moved { .. } | ListChange::Reordered { .. })
            };
            let edits = if changes.len() <= FEW && changes.iter().all(is_splice) {
                let edit = |change: &ListChange<T>| {
                    let span = change.span();
                    (span.index..span.index + span.removed, change.added().to_vec())
                };
                changes.iter().map(edit).collect()
            } else {
                vec![(0..items.len(), rows.iter().map(|&row| item(row)).collect())]
            };
            let gone = edits.into_iter().map(|(range, added)| items.splice(range, added));
            (Vec::from_iter(gone), changes)
        });
    }
}

impl<'gc, T: Clone> ObservableList<'gc, T> {
    /// Gives the list one item for each of `records`, in their order and in one batch.
    ///
    /// An item whose key is among the records' stays, and `update` is given it with its record. For
    /// each other record, `make` makes an item. `item_key` must not use the list.
    ///
    /// ```
    /// use ephemeron::{ObservableList, prelude::*, reactive::prelude::*};
    ///
    /// Heap::new().mutate(|mc| {
    ///     let ada = (1, Property::new(mc, "Ada"));
    ///     let people = ObservableList::from(vec![ada]);
    ///     people.reload_with(
    ///         mc,
    ///         [(2, "Grace"), (1, "Ada Lovelace")],
    ///         |person| person.0,
    ///         |record| record.0,
    ///         |(id, name)| (id, Property::new(mc, name)),
    ///         |person, (_, name)| _ = person.1.set(mc, name),
    ///     );
    ///     assert_eq!((people.len(), ada.1.get(mc)), (2, "Ada Lovelace"));
    /// });
    /// ```
    ///
    /// # Panics
    ///
    /// If two records have the same key. Nothing has then been made, updated or changed.
    #[track_caller]
    pub fn reload_with<R, K: Eq + Hash>(
        &self,
        mc: &Mutation<'gc>,
        records: impl IntoIterator<Item = R>,
        mut item_key: impl FnMut(&T) -> K,
        record_key: impl FnMut(&R) -> K,
        mut make: impl FnMut(R) -> T,
        mut update: impl FnMut(&T, R),
    ) {
        let records = Vec::from_iter(records);
        let keys = Keys::new(records.iter().map(record_key));
        let mut kept = vec![None; records.len()];
        for item in self.peek().iter() {
            if let Some(at) = keys.find(&item_key(item)) {
                kept[at].get_or_insert_with(|| item.clone());
            }
        }
        batch(mc, || {
            let mut updates = Vec::new();
            let new = records.into_iter().zip(kept).map(|(record, kept)| match kept {
                Some(item) => {
                    updates.push((item.clone(), record));
                    item
                }
                None => make(record),
            });
            // The keys are matched again, since `make` may have changed the list.
            self.become_by_key(mc, new.collect(), |old, _| keys.find(&item_key(old)));
            updates.into_iter().for_each(|(item, record)| update(&item, record));
        });
    }
}

/// The position of each key among the new items. They may come from a server, so the hash is keyed.
struct Keys<K>(HashMap<K, usize>);

impl<K: Eq + Hash> Keys<K> {
    #[track_caller]
    fn new(keys: impl ExactSizeIterator<Item = K>) -> Self {
        let mut positions = HashMap::with_capacity(keys.len());
        for (at, key) in keys.enumerate() {
            if let Some(first) = positions.insert(key, at) {
                panic!(
                    "the list cannot be reloaded, because the new items at {first} and {at} have a \
                     duplicate key: remove one, or use a key that tells them apart"
                );
            }
        }
        Self(positions)
    }

    fn find(&self, key: &K) -> Option<usize> {
        self.0.get(key).copied()
    }
}
