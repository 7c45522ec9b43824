//! A list that announces each change.

use std::collections::VecDeque;
use std::fmt;

use ephemeron::internal::sync::thread_token;
use ephemeron::{GcRef, GcRefCell, Local, Mode, Mutation, Trace};

use crate::{Event, EventView, Subscribe};

/// What happened to an [`ObservableList`]. Applied in order, these reproduce the list.
#[derive(Clone, Debug, PartialEq, Eq, Trace)]
#[non_exhaustive]
pub enum ListChange<T> {
    /// An item was inserted.
    Added {
        /// Where it is.
        index: usize,
        /// The item.
        item: T,
    },
    /// An item was removed.
    Removed {
        /// Where it was.
        index: usize,
        /// The item.
        item: T,
    },
    /// An item took the place of another.
    Replaced {
        /// The place.
        index: usize,
        /// The item that was there.
        old: T,
        /// The item that is there.
        new: T,
    },
    /// An item was taken out and inserted elsewhere.
    Moved {
        /// Where it was.
        from: usize,
        /// Where it is.
        to: usize,
        /// The item.
        item: T,
    },
    /// Every item was removed.
    Cleared {
        /// What the list held.
        items: Vec<T>,
    },
}

/// A `Vec` that raises a [`ListChange`] after each change: .NET's `ObservableCollection`.
///
/// Every handler sees the changes in the order in which they were made. On a shared heap, a change
/// made while another thread is announcing one is left for that thread to announce.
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
/// As in .NET, a handler may change the list only if it is the only handler, since the others would
/// be told of an index that no longer holds. Otherwise the change panics, as does one with an index
/// out of range, and the list stays as it was.
#[derive(Trace)]
pub struct ObservableList<'gc, T, M: Mode = Local> {
    #[trace(flatten)]
    items: GcRefCell<'gc, Vec<T>, M>,
    outbox: GcRefCell<'gc, Outbox<T>, M>,
    changed: Event<'gc, ListChange<T>, M>,
}

/// Changes that are made and not yet announced. It is locked after `items`.
#[derive(Trace)]
struct Outbox<T> {
    changes: VecDeque<ListChange<T>>,
    /// The thread that is announcing.
    announcer: Option<usize>,
}

impl<'gc, T, M: Mode> ObservableList<'gc, T, M> {
    /// An empty list.
    pub fn new() -> Self {
        Vec::new().into()
    }

    /// The event that carries each change.
    pub fn changed(&self) -> &EventView<'gc, ListChange<T>, M> {
        self.changed.view()
    }

    /// Borrows the items, as [`GcRefCell::borrow`] does. End the borrow before the next change.
    #[track_caller]
    pub fn borrow(&self) -> GcRef<'_, Vec<T>, M> {
        self.items.borrow()
    }

    /// The number of items.
    pub fn len(&self) -> usize {
        self.borrow().len()
    }

    /// Whether there are no items.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }
}

impl<'gc, T: Clone, M: Mode> ObservableList<'gc, T, M> {
    /// A clone of the item at `index`.
    pub fn get(&self, index: usize) -> Option<T> {
        self.borrow().get(index).cloned()
    }

    /// Appends `item`.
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
    #[track_caller]
    pub fn remove_item(&self, mc: &Mutation<'gc, M>, item: &T) -> Option<T>
    where
        T: PartialEq,
    {
        self.take(mc, |items| items.iter().position(|other| other == item))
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
            (std::mem::replace(&mut items[index], item), Some(change))
        })
    }

    /// Moves the item at `from` so that it is at `to`.
    #[track_caller]
    pub fn move_item(&self, mc: &Mutation<'gc, M>, from: usize, to: usize) {
        self.change(mc, |items| {
            let item = items[from].clone();
            if from < to {
                items[from..=to].rotate_left(1);
            } else {
                items[to..=from].rotate_right(1);
            }
            ((), (from != to).then_some(ListChange::Moved { from, to, item }))
        });
    }

    /// Removes every item. An empty list raises nothing.
    #[track_caller]
    pub fn clear(&self, mc: &Mutation<'gc, M>) {
        self.change(mc, |items| {
            ((), (!items.is_empty()).then(|| ListChange::Cleared { items: std::mem::take(items) }))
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

    #[track_caller]
    fn change<R>(
        &self,
        mc: &Mutation<'gc, M>,
        edit: impl FnOnce(&mut Vec<T>) -> (R, Option<ListChange<T>>),
    ) -> R {
        let this_thread = Some(thread_token());
        let is_nested = self.outbox.borrow().announcer == this_thread;
        assert!(
            !is_nested || self.changed.strong_count(mc) + self.changed.weak_count(mc) <= 1,
            "a handler changed an `ObservableList` that has other handlers, which would hear the \
             changes out of order: make the change after the one being announced has returned",
        );
        let (result, announces) = {
            let mut items = self.items.borrow_mut(mc);
            let (result, change) = edit(&mut items);
            let mut outbox = self.outbox.borrow_mut(mc);
            outbox.changes.extend(change);
            outbox.announcer = outbox.announcer.or(this_thread);
            (result, outbox.announcer == this_thread)
        };
        if announces {
            let mut turn = Turn { list: self, mc, is_to_end: !is_nested };
            while let Some(change) = turn.next_change() {
                self.changed.raise(mc, &change);
            }
        }
        result
    }
}

/// A thread's turn to announce, which ends when the outbox is empty or a handler panics.
struct Turn<'a, 'gc, T: 'gc, M: Mode> {
    list: &'a ObservableList<'gc, T, M>,
    mc: &'a Mutation<'gc, M>,
    is_to_end: bool,
}

impl<T, M: Mode> Turn<'_, '_, T, M> {
    fn next_change(&mut self) -> Option<ListChange<T>> {
        let mut outbox = self.list.outbox.borrow_mut(self.mc);
        let change = outbox.changes.pop_front();
        // Under the same lock, or another thread could leave a change that nobody announces.
        if change.is_none() && std::mem::take(&mut self.is_to_end) {
            outbox.announcer = None;
        }
        change
    }
}

impl<T, M: Mode> Drop for Turn<'_, '_, T, M> {
    fn drop(&mut self) {
        if self.is_to_end {
            self.list.outbox.borrow_mut(self.mc).announcer = None;
        }
    }
}

impl<T, M: Mode> From<Vec<T>> for ObservableList<'_, T, M> {
    fn from(items: Vec<T>) -> Self {
        let outbox = Outbox { changes: VecDeque::new(), announcer: None };
        Self { items: items.into(), outbox: outbox.into(), changed: Event::new() }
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
        f.debug_tuple("ObservableList").field(&self.items).finish()
    }
}
