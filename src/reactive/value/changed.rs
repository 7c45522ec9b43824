//! The change event of a property or computed value.

use std::cell::Cell;
use std::fmt;

use ephemeron_gc::internal::{FirstPanic, Serial, deliver, detached};
use ephemeron_weak::internal::{Raise, SubscriberLists, Subscribers};

use super::announcer::{self, News, Slot};
use crate::reactive::Computed;
use crate::reactive::graph::Node;
use crate::{GcRefCell, ListenerList, Local, Mutation, Subscribe, SubscriptionId, Trace};

/// What a [`Changed`] event carries.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Trace)]
pub struct Change<T> {
    /// The value that listeners last heard of.
    pub old: T,
    /// The value now.
    pub new: T,
}

/// The event of a [`Property`](crate::reactive::Property) or [`Computed`]. Listen through [`Subscribe`].
///
/// It is raised when effects run, so a batch is one change, or none if it ends where it began. A
/// listener that subscribes meanwhile hears only how the value differs from what it was then. One
/// listener's panic is passed on once the others have heard the change.
///
/// A subscription keeps a computed value evaluated while its owner and one of the properties or lists
/// behind the value are alive. It keeps none of those alive.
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

/// What the listeners of a value have heard.
#[derive(Trace)]
struct Heard<'gc, T> {
    value: Computed<'gc, T>,
    last: GcRefCell<'gc, Option<T>>,
    /// For listeners that joined while a change was waiting: their first serial, and the value then.
    late: GcRefCell<'gc, Vec<(Serial, T)>>,
    /// The version of the value that the newest listeners know.
    known: Cell<u64>,
}

impl<'gc, T: Trace<'gc> + Clone> Heard<'gc, T> {
    /// Tells each listener how `new` differs from the value that it knows.
    fn tell(&self, mc: &Mutation<'gc>, listeners: &ListenerList<'gc, Change<T>>, last: T, new: T) {
        let mut panic = FirstPanic::default();
        let mut tell = |listeners: Raise<'_, 'gc, Change<T>, Local>, old: T, new: T| {
            if !self.value.0.body().equal(&old, &new) {
                listeners.call_catching(&Change { old, new }, &mut panic);
            }
        };
        let (mut rest, mut old) = (Raise::begin(mc, listeners), last);
        if !self.late.borrow().is_empty() {
            for (first, known) in self.late.replace(mc, Vec::new()) {
                let (earlier, later) = rest.split_at(first);
                tell(earlier, old, new.clone());
                (rest, old) = (later, known);
            }
        }
        tell(rest, old, new);
        panic.resume();
    }
}

impl<'gc, T: Trace<'gc> + Clone> News<'gc> for Heard<'gc, T> {
    type Change = Change<T>;

    fn subject(&self) -> Node<'gc> {
        self.value.node()
    }

    fn slot(&self, mc: &Mutation<'gc>) -> &Slot<'gc, Change<T>> {
        self.value.0.make_annex(mc)
    }

    fn announce(&self, mc: &Mutation<'gc>, listeners: &ListenerList<'gc, Change<T>>) {
        let new = self.value.get(mc);
        self.known.set(self.subject().version.get());
        if let Some(last) = self.last.replace(mc, Some(new.clone())) {
            detached(mc, || deliver(mc, None, || self.tell(mc, listeners, last, new)));
        }
    }

    /// The next listeners start from the present value, if the others have yet to hear of it. Setting
    /// the value back is then a change for them alone.
    fn before_subscribing(&self, mc: &Mutation<'gc>) -> bool {
        let version = self.subject().version.get();
        let is_late = self.known.replace(version) != version;
        if is_late {
            let now = self.value.peek(mc);
            self.late.borrow_mut(mc).push((Serial::next(mc), now));
        }
        is_late
    }
}

impl<'gc, T: Trace<'gc> + Clone> SubscriberLists<'gc, Change<T>, Local> for Changed<'gc, T> {
    fn weak(&self, mc: &Mutation<'gc>) -> Option<Subscribers<'gc, Change<T>, Local>> {
        announcer::listeners(mc, self.0.0.annex()?)
    }

    fn adding(
        &self,
        mc: &Mutation<'gc>,
        add: impl FnOnce(Subscribers<'gc, Change<T>, Local>) -> SubscriptionId,
    ) -> SubscriptionId {
        let value = self.0;
        let (last, late) = Default::default();
        let news = || Heard { value, last, late, known: Cell::new(0) };
        announcer::subscribe(mc, value.node(), value.0.make_annex(mc), news, add)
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
