//! The change event of a property or computed value.
//!
//! It is an effect, the *announcer*, that reads the value, compares it with a clone of the last and
//! calls the listeners. The value holds it from the first subscription until the last has ended.

use std::fmt;

use ephemeron::internal::{Admitted, Callee, Retention};
use ephemeron::{Gc, GcRefCell, Local, Mutation, Trace};

use super::graph::{self, Behavior, Description, Kind, Node};
use super::{Computed, retain};
use crate::roster::{Array, Roster};
use crate::subscribe::Rosters;
use crate::{ListenerList, Subscribe, SubscriptionId};

/// What a [`Changed`] event carries.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Trace)]
pub struct Change<T> {
    /// The value that listeners last heard of.
    pub old: T,
    /// The value now.
    pub new: T,
}

/// The event of a [`Property`](super::Property) or [`Computed`]. Listen through [`Subscribe`].
///
/// It is raised when effects run, so a batch is one change, or none if it ends where it began. A
/// subscription keeps a computed value alive and evaluated, until it ends or its owner does.
///
/// ```
/// use ephemeron::{prelude::*, reactive::prelude::*};
/// use std::cell::RefCell;
///
/// Heap::new().mutate(|mc| {
///     let (a, heard) = (Property::new(mc, 1), mc.alloc(RefCell::new(Vec::new())));
///     let (double, triple) = (a.map(mc, |a| 2 * a), a.map(mc, |a| 3 * a));
///     computed!(mc, [double, triple], double.get(mc) + triple.get(mc))
///         .changed()
///         .listen(mc, heard, |heard, _, sum| heard.borrow_mut().push((sum.old, sum.new)));
///     a.set(mc, 10);
///     assert_eq!(*heard.borrow(), [(5, 50)]);
/// });
/// ```
pub struct Changed<'gc, T: 'gc>(pub(super) Computed<'gc, T>);

#[derive(Trace)]
#[trace(role = Storage("{listeners}"))]
pub(super) struct Announcer<'gc, T> {
    value: Computed<'gc, T>,
    last: GcRefCell<'gc, Option<T>>,
    #[trace(flatten)]
    listeners: ListenerList<'gc, Change<T>>,
}

type AnnouncerNode<'gc, T> = Gc<'gc, Node<'gc, Announcer<'gc, T>>>;

impl<'gc, T: Trace<'gc> + Clone> Announcer<'gc, T> {
    fn start(mc: &Mutation<'gc>, value: Computed<'gc, T>) -> AnnouncerNode<'gc, T> {
        let body = Self { value, last: GcRefCell::new(None), listeners: ListenerList::new() };
        let this = Node::new_in(mc, value.0.graph, Kind::Effect, body);
        let on_emptied = Callee::opaque::<(), _, _>(this, |this, mc, ()| Self::stop(mc, this));
        this.body.listeners.0.get_or_init(mc, || {
            Array::new(mc, Retention::UntilUnreachable, Admitted::thread_safe(), Some(on_emptied))
        });
        value.0.body.state().changed.set(mc, Some(this));
        this
    }

    fn stop(mc: &Mutation<'gc>, this: AnnouncerNode<'gc, T>) {
        let current = &this.body.value.0.body.state().changed;
        // The collector queues this call, and somebody may have subscribed since.
        if this.body.listeners.is_empty(mc) && current.get().is_some_and(|it| Gc::ptr_eq(it, this))
        {
            current.set(mc, None);
            graph::release(mc, Node::erase(this));
        }
    }
}

impl<'gc, T: Clone> Behavior<'gc> for Announcer<'gc, T> {
    fn describe(&self) -> Description {
        self.value.0.body.describe().of_kind("change event of")
    }

    fn update(&self, mc: &Mutation<'gc>) -> bool {
        let new = self.value.get(mc);
        if let Some(old) = self.last.replace(mc, Some(new.clone()))
            && !self.value.0.body.equal(&old, &new)
        {
            self.value.0.graph.untracked(|| self.listeners.deliver(mc, None, &Change { old, new }));
        }
        false
    }
}

impl<'gc, T: Trace<'gc> + Clone> Rosters<'gc, Change<T>, Local> for Changed<'gc, T> {
    fn weak(&self, mc: &Mutation<'gc>) -> Option<Roster<'gc, Change<T>, Local>> {
        self.0.0.body.state().changed.get()?.body.listeners.weak(mc)
    }

    fn adding(
        &self,
        mc: &Mutation<'gc>,
        add: impl FnOnce(Roster<'gc, Change<T>, Local>) -> SubscriptionId,
    ) -> SubscriptionId {
        let existing = self.0.0.body.state().changed.get();
        let announcer = existing.unwrap_or_else(|| Announcer::start(mc, self.0));
        let roster = announcer.body.listeners.weak(mc).expect("it is made with the announcer");
        let (id, node) = (add(roster), Node::erase(announcer));
        // A property that nobody else holds will never change.
        if self.0.0.kind != Kind::Source {
            retain::while_subscribed(mc, roster, id, node);
        }
        if announcer.body.listeners.is_empty(mc) {
            // The owner was closed.
            Announcer::stop(mc, announcer);
        } else if existing.is_none() {
            graph::refresh(mc, node);
        }
        id
    }
}

impl<'gc, T: Trace<'gc> + Clone> Subscribe<'gc, Change<T>, Local> for Changed<'gc, T> {}

impl<T> Clone for Changed<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Changed<'_, T> {}

impl<T> fmt::Debug for Changed<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Changed").field(&self.0).finish()
    }
}
