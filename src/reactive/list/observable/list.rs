//! A list that announces each change.

use std::fmt;

use crate::{Gc, GcRef, GcVec, Local, Mode, Mutation, Trace};
use ephemeron_gc::internal::{self, Editor, FirstPanic, deliver};

use super::outbox::Outbox;
use super::{ListChange, Watchers};
use crate::EventView;
use crate::reactive::graph::{Node, Observable};
use crate::reactive::list::stage::close_retired;

/// What messages call a list.
const KIND: &str = "`ObservableList`";

/// A longer move is a removal and an insertion, so that the items between do not count as written.
const SHORT_MOVE: usize = 256;

/// A `Vec` that raises a [`ListChange`] after each change: .NET's `ObservableCollection`.
///
/// Every handler hears every change that is made while it is subscribed, in order. Any handler may
/// change the list. That change is made at once and announced after the one in progress, as is a
/// change from another thread, so the list may be ahead of the change that a handler is given.
///
/// It costs the collector what a [`GcVec`] does. [`LiveList`](crate::reactive::LiveList) makes
/// views of it. On a local heap, an effect, a computed value or a view that reads it depends on it.
///
/// ```
/// use ephemeron::{ListChange, ObservableList, prelude::*};
/// use std::cell::Cell;
///
/// Heap::new().mutate(|mc| {
///     let (prices, total) = (ObservableList::<u32>::new(), mc.alloc(Cell::new(0)));
///     prices.changed().listen(mc, total, |total, _, change| {
///         if let ListChange::Added { item, .. } = change {
///             total.set(total.get() + item);
///         }
///     });
///     prices.push(mc, 5);
///     prices.push(mc, 7);
///     assert_eq!((prices.len(), total.get()), (2, 12));
/// });
/// ```
///
/// # Panics
///
/// A change panics, and the list stays as it was, if an index is out of range or if handlers keep
/// answering each other's changes: past 131,072 items and four times the list's length. A handler's
/// panic is passed on once every handler has heard every change.
#[derive(Trace)]
pub struct ObservableList<'gc, T, M: Mode = Local> {
    #[trace(flatten)]
    items: GcVec<'gc, T, M>,
    /// It is locked after `items`.
    #[trace(flatten)]
    outbox: Outbox<'gc, T, M>,
    source: Observable<'gc, M>,
    /// The copy that views are made from. It is told of a change before anything can read it.
    pub(crate) mirror: Watchers<'gc, ListChange<T>, M>,
}

impl<'gc, T, M: Mode> ObservableList<'gc, T, M> {
    /// An empty list.
    pub fn new() -> Self {
        Vec::new().into()
    }

    /// The event that carries each change.
    pub fn changed(&self) -> &EventView<'gc, ListChange<T>, M> {
        self.outbox.changed.view()
    }

    /// Borrows the items, as [`GcVec::borrow`] does. End the borrow before the next change.
    #[inline]
    #[track_caller]
    pub fn borrow(&self) -> GcRef<'_, Vec<T>, M> {
        self.source.track(KIND);
        self.peek()
    }

    /// [Borrows](Self::borrow) the items, without making a dependency.
    #[inline]
    #[track_caller]
    pub fn peek(&self) -> GcRef<'_, Vec<T>, M> {
        self.items.borrow()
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
}

impl<'gc, T> ObservableList<'gc, T> {
    /// The same as [`borrow`](Self::borrow).
    #[track_caller]
    pub fn read(&self, _: &Mutation<'gc>) -> GcRef<'_, Vec<T>> {
        self.borrow()
    }

    #[track_caller]
    pub(crate) fn node(&self, mc: &Mutation<'gc>) -> Node<'gc> {
        self.source.node(mc, KIND)
    }
}

impl<'gc, T: Clone, M: Mode> ObservableList<'gc, T, M> {
    /// A clone of the item at `index`.
    #[track_caller]
    pub fn get(&self, index: usize) -> Option<T> {
        self.borrow().get(index).cloned()
    }

    /// Appends `item`.
    #[inline]
    #[track_caller]
    pub fn push(&self, mc: &Mutation<'gc, M>, item: T) {
        self.change(mc, |items| {
            items.push(item.clone());
            ((), Some(ListChange::Added { index: items.len() - 1, item }))
        });
    }

    /// Inserts `item` at `index`, which may be the length.
    #[track_caller]
    pub fn insert(&self, mc: &Mutation<'gc, M>, index: usize, item: T) {
        self.change(mc, |items| {
            items.insert(index, item.clone());
            ((), Some(ListChange::Added { index, item }))
        });
    }

    /// Removes and returns the item at `index`.
    #[track_caller]
    pub fn remove(&self, mc: &Mutation<'gc, M>, index: usize) -> T {
        self.change(mc, |items| {
            let item = items[index].clone();
            (items.remove(index), Some(ListChange::Removed { index, item }))
        })
    }

    /// Removes and returns the first item that equals `item`.
    ///
    /// For a `Gc` that compares the objects' values: see [`remove_identical`](Self::remove_identical).
    #[track_caller]
    pub fn remove_item(&self, mc: &Mutation<'gc, M>, item: &T) -> Option<T>
    where
        T: PartialEq,
    {
        self.remove_first(mc, |other| other == item)
    }

    /// Removes and returns the first item that `matches`, which must not use the list.
    #[track_caller]
    pub fn remove_first(
        &self,
        mc: &Mutation<'gc, M>,
        matches: impl FnMut(&T) -> bool,
    ) -> Option<T> {
        self.take(mc, |items| items.iter().position(matches))
    }

    /// Removes and returns the last item.
    #[track_caller]
    pub fn pop(&self, mc: &Mutation<'gc, M>) -> Option<T> {
        self.take(mc, |items| items.len().checked_sub(1))
    }

    /// Puts `item` at `index`, and returns the item that was there.
    #[track_caller]
    pub fn replace(&self, mc: &Mutation<'gc, M>, index: usize, item: T) -> T {
        self.change(mc, |items| {
            let (old, new) = (items[index].clone(), item.clone());
            let change = ListChange::Replaced { index, old, new };
            (std::mem::replace(items.item_mut(index), item), Some(change))
        })
    }

    /// Moves the item at `from` so that it is at `to`.
    #[track_caller]
    pub fn move_item(&self, mc: &Mutation<'gc, M>, from: usize, to: usize) {
        self.change(mc, |items| {
            let (item, _in_bounds) = (items[from].clone(), &items[to]);
            if from.abs_diff(to) > SHORT_MOVE {
                let moved = items.remove(from);
                items.insert(to, moved);
            } else if from < to {
                items.slice_mut(from..to + 1).rotate_left(1);
            } else {
                items.slice_mut(to..from + 1).rotate_right(1);
            }
            ((), (from != to).then_some(ListChange::Moved { from, to, item }))
        });
    }

    /// Removes every item. An empty list raises nothing.
    #[track_caller]
    pub fn clear(&self, mc: &Mutation<'gc, M>) {
        self.change(mc, |items| {
            ((), (!items.is_empty()).then(|| ListChange::Cleared { items: items.split_off(0) }))
        });
    }

    #[track_caller]
    fn take(&self, mc: &Mutation<'gc, M>, find: impl FnOnce(&[T]) -> Option<usize>) -> Option<T> {
        self.change(mc, |items| {
            let removed = find(items).map(|index| {
                let item = items[index].clone();
                (items.remove(index), ListChange::Removed { index, item })
            });
            removed.unzip()
        })
    }

    /// Lets `edit` change the items and say how, and announces that. Whatever can panic in `edit`
    /// comes before its first write.
    #[inline]
    #[track_caller]
    pub(super) fn change<R, Changes: IntoIterator<Item = ListChange<T>>>(
        &self,
        mc: &Mutation<'gc, M>,
        edit: impl FnOnce(&mut Editor<'_, T, M>) -> (R, Changes),
    ) -> R {
        // Nesting too deeply is refused here, while nothing has changed.
        deliver(mc, None, || {});
        let mut first = None;
        let (mut items, mut panic) = (internal::edit(mc, &self.items), FirstPanic::default());
        let mut posting = self.outbox.begin(mc, &mut first);
        let (result, changes) = edit(&mut items);
        let mut has_views = false;
        for change in changes {
            if !self.mirror.is_empty(mc) {
                self.mirror.tell(mc, &change, &mut panic);
                has_views = true;
            }
            posting.post(change, items.len());
        }
        let turn = posting.finish();
        drop(items);
        if let Some(turn) = turn {
            // Whatever the items are, views may have made objects of them.
            self.source.changing(mc, true, || {
                internal::detached(mc, || deliver(mc, None, || turn.announce(&mut panic)));
                if let Some(mc) = mc.as_local().filter(|_| has_views) {
                    panic.catch(|| close_retired(mc));
                }
                panic.resume();
            });
        }
        result
    }
}

impl<'gc, T: ?Sized, M: Mode> ObservableList<'gc, Gc<'gc, T>, M> {
    /// Removes the first pointer to the very object `item`, and says whether there was one.
    #[track_caller]
    pub fn remove_identical(&self, mc: &Mutation<'gc, M>, item: Gc<'gc, T>) -> bool {
        self.remove_first(mc, |&other| Gc::ptr_eq(other, item)).is_some()
    }
}

impl<T, M: Mode> From<Vec<T>> for ObservableList<'_, T, M> {
    fn from(items: Vec<T>) -> Self {
        let (source, mirror) = (Observable::default(), Watchers::new());
        Self { items: items.into(), outbox: Outbox::new(), source, mirror }
    }
}

impl<T, M: Mode> FromIterator<T> for ObservableList<'_, T, M> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Vec::from_iter(items).into()
    }
}

impl<T, M: Mode> Default for ObservableList<'_, T, M> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T: fmt::Debug, M: Mode> fmt::Debug for ObservableList<'_, T, M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.source.track(KIND);
        f.debug_tuple("ObservableList").field(&self.items).finish()
    }
}
