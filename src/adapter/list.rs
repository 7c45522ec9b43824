//! A list as a toolkit has been told of it.
//!
//! A live view is up to date whenever it is read, and so runs ahead of its announcements. A list
//! widget reads its model at any time, and must find exactly what it has been told. So it gets a copy,
//! which changes one announcement at a time.

use std::cell::Cell;
use std::fmt;
use std::mem::take;
use std::ops::Range;

use crate::reactive::{ListView, LiveList, Property, untracked};
use crate::{Gc, GcRefCell, Leaf, ListChange, ListSpan, Mutation, Subscribe, Trace, closure};

/// An update with more changes than this is told as one run replaced, since each change costs time in
/// proportion to the list. A run replaced by a longer one than this is told as a removal and then an
/// insertion, which spares a toolkit from searching the new rows for the old.
const FEW: usize = 64;

/// What has just happened to a [`ShownList`].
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
/// The handle is `Copy`. An update of more than 64 changes is told as the replacement of the whole run
/// that they span.
#[derive(Trace)]
pub struct ShownList<'gc, T: 'gc>(Gc<'gc, State<'gc, T>>);

type Tell = Box<dyn Fn(RowChange<'_>)>;

#[derive(Trace)]
struct State<'gc, T> {
    view: ListView<'gc, T>,
    rows: GcRefCell<'gc, Vec<T>>,
    /// The first changes of the update that is being announced, and the span of them all.
    changes: GcRefCell<'gc, Vec<ListChange<T>>>,
    span: Cell<Option<ListSpan>>,
    is_telling: Cell<bool>,
    caught_up: Property<'gc, ()>,
    tell: Leaf<Tell>,
}

impl<'gc, T: Trace<'gc> + Clone> ShownList<'gc, T> {
    /// Copies `list`, and follows it for as long as `owner` lives. `tell` is called after each change.
    #[track_caller]
    pub fn new<O: ?Sized>(
        mc: &Mutation<'gc>,
        owner: Gc<'gc, O>,
        list: &impl LiveList<'gc, T>,
        tell: impl Fn(RowChange<'_>) + 'static,
    ) -> Self {
        let view = list.view(mc);
        let state = mc.alloc(State {
            view,
            rows: GcRefCell::new(untracked(mc, || view.to_vec(mc))),
            changes: GcRefCell::default(),
            span: Cell::new(None),
            is_telling: Cell::new(false),
            caught_up: Property::with_equality(mc, (), |(), ()| false).named("rows"),
            tell: Leaf(Box::new(tell) as Tell),
        });
        let hear = closure!(mc, [state], |mc, change: &ListChange<T>| state.hear(mc, change));
        view.changed().add_while(mc, owner, hear);
        Self(state)
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.0.rows.borrow().len()
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// A clone of the item in row `index`.
    pub fn get(&self, index: usize) -> Option<T> {
        self.0.rows.borrow().get(index).cloned()
    }

    /// The first row whose item `is_wanted` accepts.
    pub fn position(&self, is_wanted: impl FnMut(&T) -> bool) -> Option<usize> {
        self.0.rows.borrow().iter().position(is_wanted)
    }

    /// Whether the widget has heard of every change to the list. An effect that asks runs again after
    /// each update.
    pub fn is_up_to_date(&self, mc: &Mutation<'gc>) -> bool {
        self.0.caught_up.get(mc);
        !self.0.is_telling.get() && !untracked(mc, || self.0.view.has_queued_changes(mc))
    }
}

impl<'gc, T: Trace<'gc> + Clone> State<'gc, T> {
    fn hear(&self, mc: &Mutation<'gc>, change: &ListChange<T>) {
        let span = self.span.take().map_or(change.span(), |earlier| earlier.then(change.span()));
        if self.changes.borrow().len() <= FEW {
            self.changes.borrow_mut(mc).push(change.clone());
        }
        if self.view.has_queued_changes(mc) {
            return self.span.set(Some(span));
        }
        let changes = take(&mut *self.changes.borrow_mut(mc));
        self.is_telling.set(true);
        if changes.len() <= FEW {
            changes.iter().for_each(|change| self.apply(mc, change));
        } else {
            let added = self.items(mc, span.index..span.index + span.added);
            self.splice(mc, span.index, span.removed, &added);
        }
        self.is_telling.set(false);
        self.caught_up.set(mc, ());
    }

    fn items(&self, mc: &Mutation<'gc>, run: Range<usize>) -> Vec<T> {
        // Finding one item costs about as much as copying sixteen.
        if run.len() < self.view.len(mc) / 16 {
            run.filter_map(|index| self.view.get(mc, index)).collect()
        } else {
            self.view.to_vec(mc).drain(run).collect()
        }
    }

    fn apply(&self, mc: &Mutation<'gc>, change: &ListChange<T>) {
        let ListSpan { index, removed, .. } = change.span();
        let reorder = |from: &[usize]| {
            change.apply_to(&mut self.rows.borrow_mut(mc));
            (self.tell)(RowChange::Reordered { index, from });
        };
        match change {
            ListChange::Reordered { from, .. } => reorder(from),
            ListChange::Moved { from, to, .. } => {
                let shift = if from < to { 1 } else { removed - 1 };
                reorder(&(0..removed).map(|row| (row + shift) % removed).collect::<Vec<_>>());
            }
            _ => self.splice(mc, index, removed, change.added()),
        }
    }

    fn splice(&self, mc: &Mutation<'gc>, index: usize, removed: usize, added: &[T]) {
        if removed > 0 && added.len() > FEW {
            self.splice(mc, index, removed, &[]);
            return self.splice(mc, index, 0, added);
        }
        self.rows.borrow_mut(mc).splice(index..index + removed, added.iter().cloned());
        (self.tell)(RowChange::Spliced { index, removed, added: added.len() });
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
        f.debug_struct("ShownList").field("len", &self.0.rows.borrow().len()).finish()
    }
}
