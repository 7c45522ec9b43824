//! The change event of a property or computed value.

use std::cell::Cell;
use std::fmt;

use crate::{Gc, GcRefCell, Local, Mutation, Trace};
use ephemeron_gc::internal::{Serial, deliver};

use super::Computed;
use super::announcer::{self, Announce, Seat};
use super::graph::{self, Behavior, Description, Kind, Node};
use crate::{ListenerList, Subscribe, SubscriptionId};
use ephemeron_weak::internal::Raise;
use ephemeron_weak::internal::SubscriberLists;
use ephemeron_weak::internal::Subscribers;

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
/// listener that subscribes meanwhile hears only how the value differs from what it was then. A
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
    /// For listeners that joined while a change was waiting: their first serial, and the value then.
    late: GcRefCell<'gc, Vec<(Serial, T)>>,
    /// The version of the value that the newest listeners know.
    known: Cell<u64>,
    #[trace(flatten)]
    listeners: ListenerList<'gc, Change<T>>,
}

impl<'gc, T: Trace<'gc> + Clone> Announcer<'gc, T> {
    /// Has the next listeners start from the present value, if the others have yet to hear of it.
    fn admit_late(this: Gc<'gc, Node<'gc, Self>>, mc: &Mutation<'gc>) {
        let Self { value, late, known, .. } = &this.body;
        graph::refresh(mc, value.node());
        if known.get() != value.0.version.get() {
            let now = value.peek(mc);
            known.set(value.0.version.get());
            late.borrow_mut(mc).push((Serial::next(mc), now));
            // Setting the value back is a change for them alone.
            this.graph.force(mc, Node::erase(this));
        }
    }

    /// Tells each listener how `new` differs from the value that it knows.
    #[cold]
    fn announce_to_each(&self, mc: &Mutation<'gc>, last: Option<T>, new: &T) {
        let known = last
            .map(|old| (Serial::default(), old))
            .into_iter()
            .chain(self.late.replace(mc, Vec::new()));
        let changes = Vec::from_iter(known.map(|(first, old)| {
            let differs = !self.value.0.body.equal(&old, new);
            (first, differs.then(|| Change { old, new: new.clone() }))
        }));
        deliver(mc, None, || {
            Raise::begin(mc, &self.listeners).for_each(|serial, handler| {
                let begun = changes.partition_point(|&(first, _)| first <= serial);
                if let Some((_, Some(change))) = changes[..begun].last() {
                    handler.call(mc, change);
                }
            });
        });
    }
}

impl<'gc, T: Trace<'gc> + Clone> Announce<'gc> for Announcer<'gc, T> {
    type Change = Change<T>;

    fn listeners(&self) -> &ListenerList<'gc, Change<T>> {
        &self.listeners
    }

    fn seat(&self) -> &Seat<'gc, Self> {
        &self.value.0.body.state().changed
    }

    fn must_be_kept(&self) -> bool {
        self.value.0.kind != Kind::Source
    }
}

impl<'gc, T: Trace<'gc> + Clone> Behavior<'gc> for Announcer<'gc, T> {
    fn describe(&self) -> Description {
        self.value.0.body.describe().of_kind("change event of")
    }

    fn is_wanted(&self, mc: &Mutation<'gc>) -> bool {
        self.keep_if_heard(mc)
    }

    fn update(&self, mc: &Mutation<'gc>) -> bool {
        let new = self.value.get(mc);
        let last = self.last.replace(mc, Some(new.clone()));
        self.known.set(self.value.0.version.get());
        if !self.late.borrow().is_empty() {
            self.value.0.graph.untracked(|| self.announce_to_each(mc, last, &new));
        } else if let Some(old) = last
            && !self.value.0.body.equal(&old, &new)
        {
            self.value.0.graph.untracked(|| self.listeners.deliver(mc, None, &Change { old, new }));
        }
        false
    }
}

impl<'gc, T: Trace<'gc> + Clone> SubscriberLists<'gc, Change<T>, Local> for Changed<'gc, T> {
    fn weak(&self, mc: &Mutation<'gc>) -> Option<Subscribers<'gc, Change<T>, Local>> {
        announcer::listeners(mc, &self.0.0.body.state().changed)
    }

    fn adding(
        &self,
        mc: &Mutation<'gc>,
        add: impl FnOnce(Subscribers<'gc, Change<T>, Local>) -> SubscriptionId,
    ) -> SubscriptionId {
        let (value, seat) = (self.0, &self.0.0.body.state().changed);
        if let Some(announcer) = seat.get().filter(|_| value.0.graph.is_updating()) {
            Announcer::admit_late(announcer, mc);
        }
        let body = || Announcer {
            value,
            last: GcRefCell::new(None),
            late: GcRefCell::default(),
            known: Cell::new(0),
            listeners: ListenerList::new(),
        };
        announcer::subscribe(mc, value.node(), seat, body, add)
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
