//! The handle by which a view is read.

use std::fmt;
use std::hash::{Hash, Hasher};

use ephemeron_gc::internal::identity;

use crate::{Gc, GcCell, GcWeak, Mutation, Trace, closure};

use super::announcer::Queue;
use super::observable::ListChange;
use super::rows::{Column, CommonOrder, Row};
use super::stage::{self, Mirror, Rows};
use super::{ListChanged, LiveList};
use crate::reactive::Computed;
use crate::reactive::graph::Node;
use crate::reactive::value::announcer::Slot;

/// A read-only list that follows another. [`LiveList`] makes one.
///
/// Like a computed value it is brought up to date when it is read, a read makes the running effect
/// or computed value depend on it, and it is collected when nothing holds it. It is a handle: copies
/// are the same view, and are equal.
///
/// # Panics
///
/// A read panics if the view's function does, or if it keeps changing what it reads. The view works
/// again once the cause has gone.
#[derive(Trace)]
pub struct ListView<'gc, T>(pub(super) Gc<'gc, Contents<'gc, T>>);

#[derive(Trace)]
#[trace(role = Named("ListView"))]
pub(super) struct Contents<'gc, T> {
    #[trace(flatten)]
    pub rows: Gc<'gc, Rows<'gc>>,
    /// Once the view is up to date, every row that it shows has one.
    pub items: Gc<'gc, Column<'gc, T>>,
    pub announcer: Slot<'gc, ListChange<T>>,
    /// What the announcer has yet to announce. It lasts as long as the announcer does.
    pub queue: GcCell<'gc, Option<GcWeak<'gc, Queue<'gc, T>>>>,
}

impl<'gc, T: Trace<'gc> + Clone> ListView<'gc, T> {
    /// A view of whichever list `current`, a property or computed value, holds.
    ///
    /// ```
    /// use ephemeron::{ObservableList, prelude::*, reactive::prelude::*};
    ///
    /// Heap::new().mutate(|mc| {
    ///     let (inbox, folder) = (ObservableList::from(vec!["Hello"]), Property::new(mc, None));
    ///     let messages = ListView::follow(mc, folder);
    ///     assert!(messages.is_empty(mc));
    ///     folder.set(mc, Some(inbox.view(mc)));
    ///     assert_eq!(messages.to_vec(mc), ["Hello"]);
    /// });
    /// ```
    #[must_use]
    #[track_caller]
    pub fn follow<L: LiveList<'gc, T> + Trace<'gc> + Clone>(
        mc: &Mutation<'gc>,
        current: impl Into<Computed<'gc, L>>,
    ) -> Self {
        let current = current.into();
        // This keeps the rows if `current` changes to another handle of the same list.
        let view = Computed::new(mc, closure!(mc, [current], |mc, ()| current.get(mc).view(mc)));
        let lists = Mirror::constant(mc, vec![()]);
        lists.map(mc, closure!(mc, [view], |mc, ()| view.get(mc))).flatten(mc)
    }

    /// The number of items.
    #[track_caller]
    pub fn len(&self, mc: &Mutation<'gc>) -> usize {
        self.read(mc).len()
    }

    /// Whether there are no items.
    #[track_caller]
    pub fn is_empty(&self, mc: &Mutation<'gc>) -> bool {
        self.len(mc) == 0
    }

    /// A clone of the item at `index`, in logarithmic time.
    #[track_caller]
    pub fn get(&self, mc: &Mutation<'gc>, index: usize) -> Option<T> {
        let row = self.read(mc).order.borrow().get(index)?;
        self.item(row)
    }

    /// Clones of all the items.
    #[track_caller]
    pub fn to_vec(&self, mc: &Mutation<'gc>) -> Vec<T> {
        let rows = self.read(mc).order.borrow().to_vec();
        rows.into_iter().map(|row| self.shown_item(row)).collect()
    }

    /// The event that carries each change.
    pub fn changed(&self) -> ListChanged<'gc, T> {
        ListChanged(*self)
    }

    /// Whether the view is ahead of its listeners. Inside one, that means more changes will follow.
    ///
    /// An update makes all its changes before the first is announced. A toolkit that reads the list
    /// whenever it is told of a change should use a [`ShownList`](crate::adapter::ShownList).
    #[track_caller]
    pub fn has_queued_changes(&self, mc: &Mutation<'gc>) -> bool {
        self.changed().is_behind(mc)
    }

    #[inline]
    pub(super) fn item(&self, row: Row) -> Option<T> {
        self.0.items.get(row)
    }

    #[inline]
    pub(super) fn shown_item(&self, row: Row) -> T {
        self.item(row).expect("a row that is shown has an item")
    }
}

/// What operators need.
impl<'gc, T: Trace<'gc>> ListView<'gc, T> {
    #[track_caller]
    pub(super) fn new(
        mc: &Mutation<'gc>,
        order: CommonOrder<'gc>,
        items: Gc<'gc, Column<'gc, T>>,
    ) -> Self {
        Self(mc.alloc(Contents {
            rows: mc.alloc(Rows::new(order)),
            items,
            announcer: GcCell::new(None),
            queue: GcCell::new(None),
        }))
    }

    /// A view that gives out its own rows, through [`add`](Self::add).
    #[track_caller]
    pub(super) fn empty(mc: &Mutation<'gc>) -> Self {
        Self::new(mc, mc.alloc(Default::default()), mc.alloc(Column::default()))
    }

    /// A view that shares this one's items.
    #[track_caller]
    pub(super) fn with_own_order(self, mc: &Mutation<'gc>) -> Self {
        Self::new(mc, mc.alloc(Default::default()), self.0.items)
    }

    /// A view that shares this one's order.
    #[track_caller]
    pub(super) fn with_own_items<U: Trace<'gc>>(self, mc: &Mutation<'gc>) -> ListView<'gc, U> {
        ListView::new(mc, self.rows().order, mc.alloc(Column::default()))
    }

    pub(super) fn kept_by(self, mc: &Mutation<'gc>, node: Node<'gc>) -> Self {
        self.rows().node.set(mc, Some(node));
        self
    }

    /// Has it change only when `whole`, the node of a list or a stage, has changed its rows.
    #[track_caller]
    pub(super) fn part_of(self, mc: &Mutation<'gc>, whole: Node<'gc>) -> Self {
        self.rows().whole.set(mc, Some(whole));
        self.kept_by(mc, stage::part(mc, self.0.rows, identity(self.0)))
    }

    #[inline]
    pub(super) fn rows(&self) -> &Rows<'gc> {
        &self.0.rows
    }

    #[inline]
    pub(super) fn items(&self) -> &Column<'gc, T> {
        &self.0.items
    }

    pub(super) fn add(&self, mc: &Mutation<'gc>, item: T) -> Row {
        let row = self.rows().numbers.borrow_mut().take();
        self.items().set(mc, row, item);
        self.rows().come(row);
        row
    }

    pub(super) fn remove(&self, mc: &Mutation<'gc>, row: Row) -> Option<T> {
        self.rows().numbers.borrow_mut().give_back(row);
        self.rows().leave(row);
        self.items().take(mc, row)
    }

    #[track_caller]
    fn read(&self, mc: &Mutation<'gc>) -> &Rows<'gc> {
        self.rows().read(mc);
        // A clean-up may change the list.
        while stage::close_retired(mc) {
            self.rows().read(mc);
        }
        self.rows()
    }
}

impl<T> Clone for ListView<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for ListView<'_, T> {}

impl<T> PartialEq for ListView<'_, T> {
    fn eq(&self, other: &Self) -> bool {
        Gc::ptr_eq(self.0, other.0)
    }
}

impl<T> Eq for ListView<'_, T> {}

impl<T> Hash for ListView<'_, T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        Gc::as_ptr(self.0).hash(state);
    }
}

impl<T> fmt::Debug for ListView<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ListView").finish_non_exhaustive()
    }
}
