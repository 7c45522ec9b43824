//! What a view shows, whatever its kind, and who follows it.

use std::cell::{Cell, RefCell};

use crate::{Gc, GcCell, GcVec, Local, Mutation, Trace};
use ephemeron_gc::internal::{Admitted, EphemeronArray, LazyArray, Retention};

use super::announcer::AnnouncerNode;
use super::inbox::{Inbox, Reasons};
use super::sequence::{Row, Sequence};
use crate::reactive::graph::{self, AnyNode};

/// A value for some rows.
#[derive(Trace)]
pub(super) struct Column<'gc, T>(pub(super) GcVec<'gc, Option<T>>);

impl<'gc, T: Trace<'gc>> Column<'gc, T> {
    pub(super) fn new() -> Self {
        Self(GcVec::new())
    }

    pub(super) fn has(&self, row: Row) -> bool {
        self.0.borrow().get(row as usize).is_some_and(Option::is_some)
    }

    pub(super) fn get(&self, row: Row) -> Option<T>
    where
        T: Clone,
    {
        self.0.get(row as usize).flatten()
    }

    /// Returns the old value, for the caller to drop with nothing borrowed.
    pub(super) fn replace(&self, mc: &Mutation<'gc>, row: Row, value: Option<T>) -> Option<T> {
        if value.is_none() && !self.has(row) {
            return None;
        }
        (self.0.len()..=row as usize).for_each(|_| self.0.push(mc, None));
        self.0.replace(mc, row as usize, value)
    }
}

#[derive(Trace)]
#[trace(role = Named("ListView"))]
pub(super) struct Contents<'gc, T> {
    /// The node that keeps this up to date. It is set just after both are made.
    #[trace(flatten)]
    pub(super) node: GcCell<'gc, Option<AnyNode<'gc>>>,
    pub(super) order: RefCell<Sequence>,
    /// Every row in `order` has one, except in the middle of an update.
    pub(super) items: Column<'gc, T>,
    pub(super) changed: GcCell<'gc, Option<AnnouncerNode<'gc, T>>>,
    /// This is a mirror, and has missed a change.
    pub(super) is_out_of_step: Cell<bool>,
    /// The inboxes of the views made from this one, which it does not keep alive.
    followers: LazyArray<'gc, Inbox<'gc>, (), Local>,
}

impl<'gc, T: Trace<'gc>> Contents<'gc, T> {
    #[track_caller]
    pub(super) fn new(mc: &Mutation<'gc>) -> Gc<'gc, Self> {
        mc.alloc(Self {
            node: GcCell::new(None),
            order: RefCell::default(),
            items: Column::new(),
            changed: GcCell::new(None),
            is_out_of_step: Cell::new(false),
            followers: LazyArray::default(),
        })
    }

    pub(super) fn node(&self) -> AnyNode<'gc> {
        self.node.get().expect("a view is made with its node")
    }

    /// Brings it up to date, and makes it a source of the run in progress.
    #[track_caller]
    pub(super) fn read(&self, mc: &Mutation<'gc>) {
        assert!(
            !self.is_out_of_step.get(),
            "this view missed a change to its list, because cloning an item panicked: make the \
             list's views again",
        );
        graph::read(mc, self.node());
    }

    pub(super) fn item(&self, row: Row) -> T
    where
        T: Clone,
    {
        self.items.get(row).expect("a row that is shown has an item")
    }

    #[track_caller]
    pub(super) fn add_follower(&self, mc: &Mutation<'gc>, inbox: Gc<'gc, Inbox<'gc>>) {
        // A view that a finalizer revives must still follow.
        let make = || EphemeronArray::new(mc, Retention::UntilFreed, Admitted::checked(), None);
        self.followers.get_or_init(mc, make).write(mc, |inboxes| inboxes.push(Some(inbox), ()));
    }

    pub(super) fn tell_followers(
        &self,
        mc: &Mutation<'gc>,
        rows: impl Iterator<Item = Row> + Clone,
        reasons: Reasons,
    ) {
        for inbox in self.followers.snapshot(mc).filter_map(|(follower, _)| follower.key) {
            inbox.add(rows.clone(), reasons);
        }
    }
}
