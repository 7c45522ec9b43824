//! The change event of a view.
//!
//! It is an effect, the *announcer*, that reads the view and calls the listeners with the changes
//! that updates have queued. The view holds it from the first subscription until the last has ended,
//! and describes its changes only meanwhile.

use std::collections::VecDeque;
use std::fmt;

use ephemeron::internal::{Admitted, Callee, Retention, deliver};
use ephemeron::{Gc, GcRefCell, Local, Mutation, Trace};

use super::contents::Contents;
use crate::observable::{HeldPanic, Stamped};
use crate::pending::Pending;
use crate::reactive::graph::{self, Behavior, Description, Kind, Node};
use crate::reactive::retain;
use crate::roster::{Array, Roster};
use crate::subscribe::Rosters;
use crate::{ListChange, ListenerList, Subscribe, SubscriptionId};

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

    fn start(mc: &Mutation<'gc>, view: Gc<'gc, Contents<'gc, T>>) -> AnnouncerNode<'gc, T> {
        let body = Self { view, queue: GcRefCell::default(), listeners: ListenerList::new() };
        let this = Node::new_in(mc, view.node().graph, Kind::Effect, body);
        let on_emptied = Callee::opaque::<(), _, _>(this, |this, mc, ()| Self::stop(mc, this));
        this.body.listeners.0.get_or_init(mc, || {
            Array::new(mc, Retention::UntilUnreachable, Admitted::thread_safe(), Some(on_emptied))
        });
        view.changed.set(mc, Some(this));
        this
    }

    fn stop(mc: &Mutation<'gc>, this: AnnouncerNode<'gc, T>) {
        let current = &this.body.view.changed;
        // The collector queues this call, and somebody may have subscribed since.
        if this.body.listeners.is_empty(mc) && current.get().is_some_and(|it| Gc::ptr_eq(it, this))
        {
            current.set(mc, None);
            graph::release(mc, Node::erase(this));
        }
    }

    /// What listeners cause meanwhile waits for the next run, so the graph can tell if it never ends.
    fn announce_queued(&self, mc: &Mutation<'gc>) {
        let (count, mut panic) = (self.queue.borrow().len(), HeldPanic::default());
        for stamped in std::iter::from_fn(|| self.queue.borrow_mut(mc).pop_front()).take(count) {
            let mut tell = |serial, handler| stamped.tell(mc, serial, handler, &mut panic);
            Pending::of(&self.listeners.0, mc).run(&mut tell, |_, _| false);
        }
        self.queue.borrow_mut(mc).shrink_to_fit();
        panic.resume();
    }
}

impl<'gc, T: Trace<'gc>> Behavior<'gc> for Announcer<'gc, T> {
    fn describe(&self) -> Description {
        self.view.node().body.describe().of_kind("change event of the list view")
    }

    fn update(&self, mc: &Mutation<'gc>) -> bool {
        self.view.read(mc);
        self.view.node().graph.untracked(|| deliver(mc, None, || self.announce_queued(mc)));
        false
    }
}

impl<'gc, T: Trace<'gc>> Rosters<'gc, ListChange<T>, Local> for ListChanged<'gc, T> {
    fn weak(&self, mc: &Mutation<'gc>) -> Option<Roster<'gc, ListChange<T>, Local>> {
        self.0.changed.get()?.body.listeners.weak(mc)
    }

    fn adding(
        &self,
        mc: &Mutation<'gc>,
        add: impl FnOnce(Roster<'gc, ListChange<T>, Local>) -> SubscriptionId,
    ) -> SubscriptionId {
        // Or the listener would hear of changes that are older than it.
        graph::refresh(mc, self.0.node());
        let existing = self.0.changed.get();
        let announcer = existing.unwrap_or_else(|| Announcer::start(mc, self.0));
        let roster = announcer.body.listeners.weak(mc).expect("it is made with the announcer");
        let (id, node) = (add(roster), Node::erase(announcer));
        retain::while_subscribed(mc, roster, id, node);
        if announcer.body.listeners.is_empty(mc) {
            // The owner was closed.
            Announcer::stop(mc, announcer);
        } else if existing.is_none() {
            graph::refresh(mc, node);
        }
        id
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
