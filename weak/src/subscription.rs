//! Naming a subscription, and ending it on drop.

use std::fmt;
use std::ops::Range;

use ephemeron::internal::{self, AnyList};
use ephemeron::{Gc, Local, Mode, Mutation, Trace, WeakRoot};

use crate::roster;

/// Names one subscription, for [`unsubscribe`](crate::Subscribe::unsubscribe). Dropping it does
/// nothing, and no other subscription ever has the same id, in this heap or another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Trace)]
pub struct SubscriptionId {
    heap: u64,
    first: u64,
    /// A multicast delegate takes one serial for each entry.
    count: u32,
}

impl SubscriptionId {
    #[inline]
    pub(crate) fn new(mc: &Mutation<'_, impl Mode>, first: u64, count: u32) -> Self {
        Self { heap: internal::heap_id(mc), first, count }
    }

    /// The serials that it covers in its own heap.
    pub(crate) fn all_serials(self) -> Range<u64> {
        self.first..self.first + u64::from(self.count)
    }

    /// The serials that it covers in the heap of `mc`.
    #[inline]
    pub(crate) fn serials(self, mc: &Mutation<'_, impl Mode>) -> Range<u64> {
        let count = if self.heap == internal::heap_id(mc) { self.count } else { 0 };
        self.first..self.first + u64::from(count)
    }
}

/// Ends a subscription when it is dropped, at once, as [`disconnect`](crate::disconnect) does.
///
/// [`Subscribe::guard`](crate::Subscribe::guard) makes one. It keeps nothing alive, so it can be
/// stored anywhere, in the listener too, and may outlive the source and the heap.
///
/// ```
/// use ephemeron::prelude::*;
///
/// Heap::new().mutate(|mc| {
///     let tick = Event::<()>::new();
///     let id = tick.add(mc, Delegate::from_fn(mc, |_, _| {}));
///     let guard = tick.guard(mc, id);
///     drop(guard);
///     assert!(tick.is_empty(mc));
/// });
/// ```
#[derive(Trace)]
#[must_use = "dropping a `Subscription` unsubscribes: keep it, or call `detach`"]
pub struct Subscription<M: Mode = Local> {
    list: Option<WeakRoot<AnyList<'static, M>, M>>,
    id: SubscriptionId,
}

impl<M: Mode> Subscription<M> {
    #[track_caller]
    pub(crate) fn new<'gc>(
        mc: &Mutation<'gc, M>,
        list: Option<Gc<'gc, AnyList<'gc, M>>>,
        id: SubscriptionId,
    ) -> Self {
        // In a closure, the handle would be put down to this line and not the caller's.
        let Some(list) = list else { return Self { list: None, id } };
        Self { list: Some(mc.weak_root_long(list)), id }
    }

    /// The subscription that it guards.
    pub fn id(&self) -> SubscriptionId {
        self.id
    }

    /// The list that it was made on, unless that has been freed.
    #[doc(hidden)]
    pub fn source<'gc>(&self, mc: &Mutation<'gc, M>) -> Option<ephemeron::AnyGc<'gc>> {
        self.list.as_ref()?.get(mc).map(Gc::erase)
    }

    /// Whether that list still has it.
    #[doc(hidden)]
    pub fn is_subscribed(&self, mc: &Mutation<'_, M>) -> bool {
        let Some(list) = self.list.as_ref().and_then(|list| list.get(mc)) else { return false };
        let mut is_there = false;
        AnyList::write(list, mc, |entries| {
            is_there = self.id.serials(mc).any(|serial| entries.has_serial(serial));
        });
        is_there
    }

    /// Lets the subscription go on without a guard.
    pub fn detach(mut self) -> SubscriptionId {
        self.list = None;
        self.id
    }
}

impl<M: Mode> Drop for Subscription<M> {
    fn drop(&mut self) {
        if let Some(list) = self.list.take().filter(WeakRoot::is_alive) {
            list.with(|mc, list| roster::cancel_id(mc, list, self.id));
        }
    }
}

impl<M: Mode> fmt::Debug for Subscription<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Subscription").field(&self.id).finish()
    }
}
