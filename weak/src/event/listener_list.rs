//! A list of weak listeners.

use std::fmt;

use ephemeron_gc::internal::{Retention, deliver};
use ephemeron_gc::{AnyGc, Local, Mode, Mutation, Trace};

use super::raise::Raise;
use super::storage::{Array, Handler, LazyList, Subscribers};
use super::subscribe::{Subscribe, SubscriberLists};
use crate::id::SubscriptionId;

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
pub struct ListenerList<'gc, A: ?Sized + 'gc, M: Mode = Local>(pub(super) LazyList<'gc, A, M>);

impl<'gc, A: ?Sized, M: Mode> ListenerList<'gc, A, M> {
    /// An empty list, which has allocated nothing.
    pub fn new() -> Self {
        Self(LazyList::default())
    }

    /// Calls the listeners that the list has now: WPF's `DeliverEvent`. A panic ends the raise.
    #[inline]
    #[track_caller]
    pub fn deliver(&self, mc: &Mutation<'gc, M>, sender: Option<AnyGc<'gc>>, args: &A) {
        deliver(
            mc,
            sender,
            #[inline(always)]
            || Raise::call_list(mc, self, args),
        );
    }

    /// Removes every listener, as [`Event::clear`](crate::Event::clear) does.
    pub fn clear(&self, mc: &Mutation<'gc, M>) {
        self.weak(mc).into_iter().for_each(|list| list.clear(mc));
    }

    /// Whether there are no listeners.
    pub fn is_empty(&self, mc: &Mutation<'gc, M>) -> bool {
        self.weak_count(mc) == 0
    }

    #[inline(always)]
    pub(super) fn subscribers(&self, mc: &Mutation<'gc, M>) -> Option<Subscribers<'gc, A, M>> {
        self.0.get(mc).map(Subscribers)
    }

    #[inline(always)]
    fn get_or_make(
        &self,
        mc: &Mutation<'gc, M>,
        retention: Retention,
        on_emptied: Option<Handler<'gc, (), M>>,
    ) -> Subscribers<'gc, A, M> {
        Subscribers(self.0.get_or_init(mc, || Array::for_listeners(mc, retention, on_emptied)))
    }
}

/// The subscriptions of a `list` that keeps its listeners alive. This must be its first use.
#[inline]
pub fn strong_subscribers<'gc, A: ?Sized, M: Mode>(
    mc: &Mutation<'gc, M>,
    list: &ListenerList<'gc, A, M>,
) -> Subscribers<'gc, A, M> {
    list.get_or_make(mc, Retention::Strong, None)
}

/// The subscriptions of a `list` that reports when it empties. This must be its first use.
///
/// `on_emptied` runs at once when the program removes the last listener. If that one died, or was
/// closed or disconnected, it runs after the collection that finds out. It should check again that the
/// list is empty.
#[inline]
pub fn subscribers_with_hook<'gc, A: ?Sized, M: Mode>(
    mc: &Mutation<'gc, M>,
    list: &ListenerList<'gc, A, M>,
    on_emptied: Handler<'gc, (), M>,
) -> Subscribers<'gc, A, M> {
    list.get_or_make(mc, Retention::UntilUnreachable, Some(on_emptied))
}

impl<'gc, A: ?Sized, M: Mode> SubscriberLists<'gc, A, M> for ListenerList<'gc, A, M> {
    #[inline]
    fn weak(&self, mc: &Mutation<'gc, M>) -> Option<Subscribers<'gc, A, M>> {
        self.subscribers(mc)
    }

    #[inline(always)]
    fn adding(
        &self,
        mc: &Mutation<'gc, M>,
        add: impl FnOnce(Subscribers<'gc, A, M>) -> SubscriptionId,
    ) -> SubscriptionId {
        add(self.get_or_make(mc, Retention::UntilUnreachable, None))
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
