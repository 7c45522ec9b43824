//! The change event of a view.
//!
//! Its announcer reads the view and calls the listeners with the changes that updates have queued. A
//! view describes its changes only while it has one.

use std::collections::VecDeque;
use std::fmt;

use crate::{Gc, GcRefCell, Local, Mutation, Trace};
use ephemeron_gc::internal::deliver;

use super::contents::Contents;
use super::observable::{HeldPanic, Stamped};
use crate::reactive::announcer::{self, Announce, Seat};
use crate::reactive::graph::{self, Behavior, Description, Node};
use crate::{ListChange, ListenerList, Subscribe, SubscriptionId};
use ephemeron_weak::internal::Raise;
use ephemeron_weak::internal::SubscriberLists;
use ephemeron_weak::internal::Subscribers;

/// The event of a [`ListView`](super::ListView). Listen through [`Subscribe`].
///
/// It is raised when effects run. A listener hears every change made after it subscribed, in order,
/// and keeps the view alive and up to date until the subscription ends or its owner does.
pub struct ListChanged<'gc, T: 'gc>(pub(super) Gc<'gc, Contents<'gc, T>>);

#[derive(Trace)]
#[trace(role = Storage("{listeners}"))]
pub(super) struct Announcer<'gc, T> {
    view: Gc<'gc, Contents<'gc, T>>,
    queue: GcRefCell<'gc, VecDeque<Stamped<T>>>,
    #[trace(flatten)]
    listeners: ListenerList<'gc, ListChange<T>>,
}

pub(super) type AnnouncerNode<'gc, T> = Gc<'gc, Node<'gc, Announcer<'gc, T>>>;

impl<'gc, T: Trace<'gc>> Announcer<'gc, T> {
    pub(super) fn post(
        &self,
        mc: &Mutation<'gc>,
        changes: impl IntoIterator<Item = ListChange<T>>,
    ) {
        self.queue.borrow_mut(mc).extend(changes.into_iter().map(|it| Stamped::now(mc, it)));
    }

    pub(super) fn has_queued_changes(&self) -> bool {
        !self.queue.borrow().is_empty()
    }

    /// What listeners cause meanwhile waits for the next run, so the graph can tell if it never ends.
    fn announce_queued(&self, mc: &Mutation<'gc>) {
        let (count, mut panic) = (self.queue.borrow().len(), HeldPanic::default());
        for stamped in std::iter::from_fn(|| self.queue.borrow_mut(mc).pop_front()).take(count) {
            let tell = |serial, handler| stamped.tell(mc, serial, handler, &mut panic);
            Raise::begin(mc, &self.listeners).for_each(tell);
        }
        self.queue.borrow_mut(mc).shrink_to_fit();
        panic.resume();
    }
}

impl<'gc, T: Trace<'gc>> Announce<'gc> for Announcer<'gc, T> {
    type Change = ListChange<T>;

    fn listeners(&self) -> &ListenerList<'gc, ListChange<T>> {
        &self.listeners
    }

    fn seat(&self) -> &Seat<'gc, Self> {
        &self.view.changed
    }
}

impl<'gc, T: Trace<'gc>> Behavior<'gc> for Announcer<'gc, T> {
    fn describe(&self) -> Description {
        self.view.node().body.describe().of_kind("change event of the list view")
    }

    fn is_wanted(&self, mc: &Mutation<'gc>) -> bool {
        self.keep_if_heard(mc)
    }

    fn update(&self, mc: &Mutation<'gc>) -> bool {
        self.view.read(mc);
        self.view.node().graph.untracked(|| deliver(mc, None, || self.announce_queued(mc)));
        false
    }
}

impl<'gc, T: Trace<'gc>> SubscriberLists<'gc, ListChange<T>, Local> for ListChanged<'gc, T> {
    fn weak(&self, mc: &Mutation<'gc>) -> Option<Subscribers<'gc, ListChange<T>, Local>> {
        announcer::listeners(mc, &self.0.changed)
    }

    fn adding(
        &self,
        mc: &Mutation<'gc>,
        add: impl FnOnce(Subscribers<'gc, ListChange<T>, Local>) -> SubscriptionId,
    ) -> SubscriptionId {
        // Or the listener would hear of changes that are older than it.
        graph::refresh(mc, self.0.node());
        let view = self.0;
        let body =
            || Announcer { view, queue: GcRefCell::default(), listeners: ListenerList::new() };
        announcer::subscribe(mc, view.node(), &view.changed, body, add)
    }
}

impl<'gc, T: Trace<'gc>> Subscribe<'gc, ListChange<T>, Local> for ListChanged<'gc, T> {}

impl<T> Clone for ListChanged<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for ListChanged<'_, T> {}

impl<T> fmt::Debug for ListChanged<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ListChanged").finish_non_exhaustive()
    }
}
