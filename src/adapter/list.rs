//! A list as a toolkit has been told of it.
//!
//! A live view is up to date whenever it is read, and so runs ahead of its announcements. A list
//! widget reads its model at any time, and must find exactly what it has been told. So it gets a copy,
//! which changes one announcement at a time.

use std::cell::Cell;
use std::collections::VecDeque;
use std::fmt;

use ephemeron_gc::internal::FirstPanic;

use crate::reactive::list::Replica;
use crate::reactive::{ListView, LiveList, Property, untracked};
use crate::{Gc, GcRefCell, ListChange, ListSpan, Mutation, Subscribe, Trace, closure};

/// What has just happened to a [`ShownList`], for a toolkit that needs only positions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RowChange<'a> {
    /// A run of rows has taken the place of another.
    Spliced {
        /// Where both runs begin.
        index: usize,
        /// How many rows were there.
        removed: usize,
        /// How many rows are there.
        added: usize,
    },
    /// A run of rows have changed places among themselves.
    Reordered {
        /// Where the run begins.
        index: usize,
        /// The row at `index + i` was at `index + from[i]`.
        from: &'a [usize],
    },
}

/// The rows of a list widget: a copy of a live list that is never ahead of what the widget has heard.
///
/// An item that stays in the list is never reported as removed and added, however large the update,
/// so its widget can keep its focus and its text. The handle is `Copy`.
///
/// ```
/// use ephemeron::{ObservableList, adapter::ShownList, prelude::*};
/// use std::cell::RefCell;
///
/// Heap::new().mutate(|mc| {
///     let (names, labels) = (ObservableList::new(), mc.alloc(RefCell::new(Vec::<&str>::new())));
///     ShownList::listen(mc, labels, &names, |labels, mc, rows| {
///         rows.catch_up(mc, |change| change.apply_to(&mut labels.borrow_mut()));
///     });
///     names.extend(mc, ["Ada", "Grace"]);
///     assert_eq!(*labels.borrow(), ["Ada", "Grace"]);
/// });
/// ```
#[derive(Trace)]
pub struct ShownList<'gc, T: 'gc>(Gc<'gc, State<'gc, T>>);

#[derive(Trace)]
#[trace(role = Named("ShownList"))]
struct State<'gc, T> {
    view: ListView<'gc, T>,
    rows: Replica<'gc, T>,
    pending: GcRefCell<'gc, VecDeque<ListChange<T>>>,
    is_telling: Cell<bool>,
    caught_up: Property<'gc, ()>,
}

impl<'gc, T: Trace<'gc> + Clone> ShownList<'gc, T> {
    /// Copies `list`, and follows it for as long as `owner` lives.
    ///
    /// `on_update` is called once for each update of the list. The copy stays as it was until
    /// [`catch_up`](Self::catch_up) is called, then or when the toolkit is ready.
    #[track_caller]
    pub fn listen<O: ?Sized>(
        mc: &Mutation<'gc>,
        owner: Gc<'gc, O>,
        list: &impl LiveList<'gc, T>,
        on_update: impl Fn(Gc<'gc, O>, &Mutation<'gc>, Self) + 'static,
    ) -> Self {
        let view = list.view(mc);
        let state = mc.alloc(State {
            view,
            rows: Replica::new(mc, untracked(mc, || view.to_vec(mc))),
            pending: GcRefCell::default(),
            is_telling: Cell::new(false),
            caught_up: Property::with_equality(mc, (), |(), ()| false).named("rows"),
        });
        let hear = closure!(mc, [state, owner], |mc, change: &ListChange<T>| {
            let change = change.clone();
            state.pending.borrow_mut(mc).push_back(change);
            if !state.view.has_queued_changes(mc) {
                on_update(owner, mc, Self(state));
            }
        });
        view.changed().add_while(mc, owner, hear);
        Self(state)
    }

    /// As [`listen`](Self::listen), but it catches up at once, and calls `tell` after each change.
    #[track_caller]
    pub fn new<O: ?Sized>(
        mc: &Mutation<'gc>,
        owner: Gc<'gc, O>,
        list: &impl LiveList<'gc, T>,
        tell: impl Fn(RowChange<'_>) + 'static,
    ) -> Self {
        Self::listen(mc, owner, list, move |_, mc, rows| {
            rows.catch_up(mc, |change| {
                let ListSpan { index, removed, added } = change.span();
                match change {
                    ListChange::Reordered { from, .. } => {
                        tell(RowChange::Reordered { index, from })
                    }
                    ListChange::Moved { from, to, .. } => {
                        let shift = if from < to { 1 } else { removed - 1 };
                        let from = Vec::from_iter((shift..removed).chain(0..shift));
                        tell(RowChange::Reordered { index, from: &from });
                    }
                    _ => tell(RowChange::Spliced { index, removed, added }),
                }
            });
        })
    }

    /// Makes each pending change to the copy, and calls `tell` after each.
    ///
    /// `tell` may read the copy and change the list. A call from inside `tell` does nothing, since the
    /// outer call goes on until nothing is pending.
    ///
    /// # Panics
    ///
    /// With the first panic of `tell`, once it has been told of every change.
    pub fn catch_up(&self, mc: &Mutation<'gc>, mut tell: impl FnMut(&ListChange<T>)) {
        let State { rows, pending, is_telling, caught_up, .. } = &*self.0;
        if is_telling.replace(true) {
            return;
        }
        let mut panic = FirstPanic::default();
        while let Some(change) = { pending.borrow_mut(mc).pop_front() } {
            panic.catch(|| {
                let change = change;
                let _gone = rows.apply(mc, &change);
                tell(&change);
            });
        }
        pending.borrow_mut(mc).shrink_to(1);
        is_telling.set(false);
        panic.catch(|| _ = caught_up.set(mc, ()));
        panic.resume();
    }

    /// The number of changes that [`catch_up`](Self::catch_up) would report.
    pub fn pending(&self) -> usize {
        self.0.pending.borrow().len()
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.0.rows.len()
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// A clone of the item in row `index`.
    pub fn get(&self, index: usize) -> Option<T> {
        self.0.rows.get(index)
    }

    /// Clones of the items, in order. Finish with it before the next [`catch_up`](Self::catch_up).
    pub fn iter(&self) -> impl Iterator<Item = T> {
        self.0.rows.iter()
    }

    /// The first row whose item `is_wanted` accepts.
    pub fn position(&self, mut is_wanted: impl FnMut(&T) -> bool) -> Option<usize> {
        self.iter().position(|item| is_wanted(&item))
    }

    /// Whether the widget has heard of every change to the list. An effect that asks runs again after
    /// each [`catch_up`](Self::catch_up).
    pub fn is_up_to_date(&self, mc: &Mutation<'gc>) -> bool {
        self.0.caught_up.get(mc);
        let is_behind = self.0.is_telling.get() || self.pending() > 0;
        !is_behind && !untracked(mc, || self.0.view.has_queued_changes(mc))
    }
}

impl<T> Clone for ShownList<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for ShownList<'_, T> {}

impl<T> fmt::Debug for ShownList<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ShownList").finish_non_exhaustive()
    }
}
