//! A list of weak listeners.

use std::fmt;

use ephemeron_gc::internal::{Retention, deliver};
use ephemeron_gc::{AnyGc, HandlerPanic, Local, Mode, Mutation, Trace};

use super::entry::{Handler, LazyList};
use super::pending::{Pending, isolate};
use super::subscribe::Rosters;
use super::subscribers::Subscribers;
use crate::{Subscribe, SubscriptionId};

/// Weak listeners, in order, that take `&A`. Add to it through [`Subscribe`].
///
/// An [`Event`](crate::Event) and a [`WeakEventManager`](crate::WeakEventManager) keep their weak
/// listeners in one. Use it directly for a source that should accept no strong handler at all.
///
/// ```
/// use ephemeron::{ListenerList, prelude::*};
/// use std::cell::Cell;
///
/// Heap::new().mutate(|mc| {
///     let (list, total) = (ListenerList::<u32>::new(), mc.alloc(Cell::new(0)));
///     list.listen(mc, total, |total, _, amount| total.set(total.get() + amount));
///     list.deliver(mc, None, &5);
///     assert_eq!(total.get(), 5);
/// });
/// ```
#[derive(Trace)]
pub struct ListenerList<'gc, A: ?Sized + 'gc, M: Mode = Local>(
    #[doc(hidden)] pub LazyList<'gc, A, M>,
);

impl<'gc, A: ?Sized, M: Mode> ListenerList<'gc, A, M> {
    /// An empty list, which has allocated nothing.
    pub fn new() -> Self {
        Self(LazyList::default())
    }

    /// Calls the listeners that the list has now. A panic stops the delivery.
    #[inline]
    #[track_caller]
    pub fn deliver(&self, mc: &Mutation<'gc, M>, sender: Option<AnyGc<'gc>>, args: &A) {
        deliver(
            mc,
            sender,
            #[inline(always)]
            || Pending::call_all(&self.0, mc, args),
        );
    }

    /// Like [`deliver`](Self::deliver), but calls every listener and returns the panics.
    #[must_use = "these are the handlers that panicked"]
    #[track_caller]
    pub fn deliver_isolated(
        &self,
        mc: &Mutation<'gc, M>,
        sender: Option<AnyGc<'gc>>,
        args: &A,
    ) -> Vec<HandlerPanic> {
        isolate(mc, sender, args, |call| self.for_each(mc, call))
    }

    /// Removes every listener, as [`Event::clear`](crate::Event::clear) does.
    pub fn clear(&self, mc: &Mutation<'gc, M>) {
        self.weak(mc).into_iter().for_each(|list| list.clear(mc));
    }

    /// Whether there are no listeners.
    pub fn is_empty(&self, mc: &Mutation<'gc, M>) -> bool {
        self.weak_count(mc) == 0
    }

    #[inline]
    pub(crate) fn for_each(&self, mc: &Mutation<'gc, M>, call: impl FnMut(Handler<'gc, A, M>)) {
        Pending::of(&self.0, mc).for_each(call);
    }
}

impl<'gc, A: ?Sized, M: Mode> Rosters<'gc, A, M> for ListenerList<'gc, A, M> {
    #[inline]
    fn weak(&self, mc: &Mutation<'gc, M>) -> Option<Subscribers<'gc, A, M>> {
        self.0.get(mc).map(Subscribers)
    }

    #[inline(always)]
    fn adding(
        &self,
        mc: &Mutation<'gc, M>,
        add: impl FnOnce(Subscribers<'gc, A, M>) -> SubscriptionId,
    ) -> SubscriptionId {
        add(Subscribers::of(&self.0, mc, Retention::UntilUnreachable))
    }
}

impl<'gc, A: ?Sized, M: Mode> Subscribe<'gc, A, M> for ListenerList<'gc, A, M> {}

impl<A: ?Sized, M: Mode> Default for ListenerList<'_, A, M> {
    fn default() -> Self {
        Self::new()
    }
}

impl<A: ?Sized, M: Mode> fmt::Debug for ListenerList<'_, A, M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ListenerList").finish_non_exhaustive()
    }
}
