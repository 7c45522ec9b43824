//! Ending a subscription on drop.

use std::fmt;

use ephemeron_gc::internal::AnyList;
use ephemeron_gc::{Gc, Local, Mode, Mutation, Trace, WeakRoot};

use super::storage;
use crate::id::SubscriptionId;

/// Ends a subscription when it is dropped, at once: a raise under way skips it.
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
    #[inline]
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
    pub fn source<'gc>(&self, mc: &Mutation<'gc, M>) -> Option<ephemeron_gc::AnyGc<'gc>> {
        self.list.as_ref()?.get(mc).map(Gc::erase)
    }

    /// Whether that list still has it.
    #[doc(hidden)]
    pub fn is_subscribed(&self, mc: &Mutation<'_, M>) -> bool {
        let Some(list) = self.list.as_ref().and_then(|list| list.get(mc)) else { return false };
        AnyList::has_any(list, mc, self.id.serials)
    }

    /// Lets the subscription go on without a guard.
    pub fn detach(mut self) -> SubscriptionId {
        self.list = None;
        self.id
    }
}

impl<M: Mode> Drop for Subscription<M> {
    #[inline]
    fn drop(&mut self) {
        if let Some(list) = &self.list {
            list.with(|mc, list| storage::cancel(mc, list, self.id.serials));
        }
    }
}

impl<M: Mode> fmt::Debug for Subscription<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Subscription").field(&self.id).finish()
    }
}
