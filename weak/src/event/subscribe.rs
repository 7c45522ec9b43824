//! The ways to listen weakly, which every kind of event shares.

use std::marker::PhantomData;
use std::panic::Location;

use ephemeron_gc::internal::{self, Callee};
use ephemeron_gc::{Delegate, Fits, Gc, Local, Method, Mode, Mutation, Rootable};

use super::guard::Subscription;
use super::storage::{Entries, Subscribers, has_handler, target_of};
use crate::id::SubscriptionId;

/// Where an event keeps its subscriptions. Users cannot name it, which seals [`Subscribe`].
pub trait SubscriberLists<'gc, A: ?Sized + 'gc, M: Mode> {
    /// The weak subscriptions, if there have been any.
    fn weak(&self, mc: &Mutation<'gc, M>) -> Option<Subscribers<'gc, A, M>>;

    /// The strong subscriptions, if there have been any.
    fn strong(&self, _: &Mutation<'gc, M>) -> Option<Subscribers<'gc, A, M>> {
        None
    }

    /// Lets `add` append to the weak subscriptions.
    fn adding(
        &self,
        mc: &Mutation<'gc, M>,
        add: impl FnOnce(Subscribers<'gc, A, M>) -> SubscriptionId,
    ) -> SubscriptionId;
}

/// An object that receives events with `&A`: WPF's `IWeakEventListener`.
///
/// Implement it once for each type of argument, and subscribe with [`Subscribe::add_listener`].
///
/// ```
/// use ephemeron::{WeakEventListener, prelude::*};
/// use std::cell::Cell;
///
/// #[derive(Trace, Default)]
/// struct Clock { ticks: Cell<u32> }
///
/// impl WeakEventListener<'_, u32> for Clock {
///     fn receive_weak_event(&self, _: &Mutation<'_>, ticks: &u32) { self.ticks.set(*ticks); }
/// }
///
/// Heap::new().mutate(|mc| {
///     let (tick, clock) = (Event::<u32>::new(), mc.alloc(Clock::default()));
///     tick.add_listener(mc, clock);
///     tick.raise(mc, &7);
///     assert_eq!(clock.ticks.get(), 7);
/// });
/// ```
pub trait WeakEventListener<'gc, A: ?Sized, M: Mode = Local> {
    /// Handles an event. [`Mutation::sender`] tells sources apart.
    fn receive_weak_event(&self, mc: &Mutation<'gc, M>, args: &A);
}

/// Weak subscription, to an [`Event`](crate::Event) or anything like one.
///
/// A weak subscription keeps neither its source nor its owner alive. Its handler lives exactly as
/// long as both do, and the collector removes the entry when either dies. Until then an unreachable
/// owner is still called; [`close`](crate::close) stops that at once.
///
/// | The handler is | Use |
/// |---|---|
/// | a method of the listener | [`add_weak`](Self::add_weak) |
/// | a closure that needs only the listener | [`listen`](Self::listen) |
/// | a closure that needs other objects too | [`add_while`](Self::add_while) with `closure!` |
///
/// Handlers are called in the order of subscription, and duplicates count. Adding and removing are
/// safe inside a handler: a raise calls those that are subscribed when it reaches the weak
/// handlers. Both take amortised constant time.
pub trait Subscribe<'gc, A: ?Sized + 'gc, M: Mode>: SubscriberLists<'gc, A, M> {
    /// Calls `method` on `target` for as long as `target` lives.
    #[inline]
    #[track_caller]
    fn add_weak<T: Rootable<'gc> + ?Sized, Receiver>(
        &self,
        mc: &Mutation<'gc, M>,
        target: Gc<'gc, T>,
        method: impl Method<'gc, T, A, (), M, Receiver>,
    ) -> SubscriptionId {
        add_owned(self, mc, target, &[Callee::method(mc, target, method)])
    }

    /// Calls `closure` with `owner` for as long as `owner` lives.
    ///
    /// The closure may own ordinary values, which are dropped with the subscription. It should not
    /// capture a `Root` of its owner, which would then never die. It cannot capture a `Gc`: if the
    /// compiler says that "`mc` escapes", use [`add_while`](Self::add_while) with `closure!`.
    #[inline]
    #[track_caller]
    fn listen<T: Rootable<'gc> + ?Sized>(
        &self,
        mc: &Mutation<'gc, M>,
        owner: Gc<'gc, T>,
        closure: impl Fn(Gc<'gc, T>, &Mutation<'gc, M>, &A) + Fits<M> + 'static,
    ) -> SubscriptionId {
        add_owned(self, mc, owner, &[Callee::bound(mc, owner, closure)])
    }

    /// As [`listen`](Self::listen), for a function that is generic over the heap's mode.
    ///
    /// There a closure cannot be shown to be `Fits<M>`. One that is `Send + Sync` fits any heap.
    ///
    /// ```
    /// use ephemeron::{Mode, prelude::*};
    /// use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
    ///
    /// fn sum<'gc, M: Mode>(mc: &Mutation<'gc, M>, of: &Event<'gc, u32, M>, to: Gc<'gc, AtomicU32>) {
    ///     of.listen_thread_safe(mc, to, |to, _, amount| _ = to.fetch_add(*amount, Relaxed));
    /// }
    ///
    /// Heap::new().mutate(|mc| sum(mc, &Event::new(), mc.alloc(AtomicU32::new(0))));
    /// Heap::shared().mutate(|mc| sum(mc, &Event::new(), mc.alloc(AtomicU32::new(0))));
    /// ```
    #[inline]
    #[track_caller]
    fn listen_thread_safe<T: Rootable<'gc> + ?Sized>(
        &self,
        mc: &Mutation<'gc, M>,
        owner: Gc<'gc, T>,
        closure: impl Fn(Gc<'gc, T>, &Mutation<'gc, M>, &A) + Send + Sync + 'static,
    ) -> SubscriptionId {
        add_owned(self, mc, owner, &[Callee::thread_safe_bound(mc, owner, closure)])
    }

    /// As [`add_weak`](Self::add_weak), unless the event [`contains`](Self::contains) that method on
    /// that target. Of threads that race to add it, one does.
    ///
    /// ```
    /// use ephemeron::prelude::*;
    ///
    /// fn redraw(_: &&str, _: &Mutation<'_>, _: &()) {}
    ///
    /// Heap::new().mutate(|mc| {
    ///     let (tick, page) = (Event::<()>::new(), mc.alloc("page"));
    ///     assert!(tick.add_weak_if_absent(mc, page, redraw).is_some());
    ///     assert!(tick.add_weak_if_absent(mc, page, redraw).is_none());
    ///     assert!(tick.contains(mc, page, redraw));
    ///     assert_eq!(tick.remove_owner(mc, page), 1);
    /// });
    /// ```
    #[track_caller]
    fn add_weak_if_absent<T: Rootable<'gc> + ?Sized, Receiver>(
        &self,
        mc: &Mutation<'gc, M>,
        target: Gc<'gc, T>,
        method: impl Method<'gc, T, A, (), M, Receiver>,
    ) -> Option<SubscriptionId> {
        let (handler, site) = (Callee::method(mc, target, method), Location::caller());
        if self.strong(mc).is_some_and(|list| list.has_handler(mc, handler)) {
            return None;
        }
        let is_there = |entries: &mut Entries<'_, 'gc, A, M>| has_handler(entries, handler);
        self.adding(mc, |list| list.add_unless(mc, &[handler], target_of, site, is_there)).if_any()
    }

    /// As [`listen`](Self::listen), unless `owner` listens with this closure already.
    ///
    /// Closures are the same if they come from one place in the source, whatever they capture. The
    /// cost follows the number of subscriptions that `owner` has to this event.
    #[track_caller]
    fn listen_if_absent<T: Rootable<'gc> + ?Sized>(
        &self,
        mc: &Mutation<'gc, M>,
        owner: Gc<'gc, T>,
        closure: impl Fn(Gc<'gc, T>, &Mutation<'gc, M>, &A) + Fits<M> + 'static,
    ) -> Option<SubscriptionId> {
        let (handler, site) = (Callee::bound(mc, owner, closure), Location::caller());
        let owner = Some(internal::identity(owner));
        let is_there = |entries: &mut Entries<'_, 'gc, A, M>| {
            entries.find(owner, |_, _, entry| entry.value.has_method_of(&handler)).is_some()
        };
        self.adding(mc, |list| list.add_unless(mc, &[handler], |_| owner, site, is_there)).if_any()
    }

    /// Calls `handler`, and keeps it alive, for as long as `owner` lives. It may capture `owner`.
    #[track_caller]
    fn add_while<T: ?Sized>(
        &self,
        mc: &Mutation<'gc, M>,
        owner: Gc<'gc, T>,
        handler: Delegate<'gc, A, (), M>,
    ) -> SubscriptionId {
        add_owned(self, mc, owner, handler.callees(mc))
    }

    /// Calls each entry of `handler` for as long as its own target lives, as .NET does.
    ///
    /// A static entry stays until it is removed. A closure's target is its closure object, which
    /// dies at the next collection unless something holds it: use [`add_while`](Self::add_while).
    #[track_caller]
    fn add_weak_delegate(
        &self,
        mc: &Mutation<'gc, M>,
        handler: Delegate<'gc, A, (), M>,
    ) -> SubscriptionId {
        let (handlers, site) = (handler.callees(mc), Location::caller());
        self.adding(mc, |list| list.add_for_targets(mc, handlers, site))
    }

    /// Calls `listener` for as long as it lives.
    #[track_caller]
    fn add_listener<L>(&self, mc: &Mutation<'gc, M>, listener: Gc<'gc, L>) -> SubscriptionId
    where
        L: WeakEventListener<'gc, A, M> + Rootable<'gc> + ?Sized,
    {
        let handler = Callee::thread_safe_method(mc, listener, L::receive_weak_event);
        let site = Location::caller();
        self.adding(mc, |list| list.add_for_targets(mc, &[handler], site))
    }

    /// Undoes the last [`add_listener`](Self::add_listener) of `listener` as an `L`, and says
    /// whether there was one.
    fn remove_listener<L>(&self, mc: &Mutation<'gc, M>, listener: Gc<'gc, L>) -> bool
    where
        L: WeakEventListener<'gc, A, M> + Rootable<'gc> + ?Sized,
    {
        let handler = Callee::thread_safe_method(mc, listener, L::receive_weak_event);
        self.weak(mc).is_some_and(|list| list.remove_handler(mc, handler))
    }

    /// Removes the last weak subscription of `method` on `target`, and says whether there was one.
    #[inline]
    fn remove_weak<T: Rootable<'gc> + ?Sized, Receiver>(
        &self,
        mc: &Mutation<'gc, M>,
        target: Gc<'gc, T>,
        method: impl Method<'gc, T, A, (), M, Receiver>,
    ) -> bool {
        let handler = Callee::method(mc, target, method);
        self.weak(mc).is_some_and(|list| list.remove_handler(mc, handler))
    }

    /// Undoes [`add_weak_delegate`](Self::add_weak_delegate) for each entry of `handler`, and says
    /// whether any was subscribed.
    fn remove_weak_delegate(
        &self,
        mc: &Mutation<'gc, M>,
        handler: Delegate<'gc, A, (), M>,
    ) -> bool {
        let Some(list) = self.weak(mc) else { return false };
        handler.callees(mc).iter().filter(|&&entry| list.remove_handler(mc, entry)).count() > 0
    }

    /// Removes a subscription of this event, weak or strong, and says whether it was there.
    #[inline]
    fn unsubscribe(&self, mc: &Mutation<'gc, M>, id: SubscriptionId) -> bool {
        let remove = |list: Subscribers<'gc, A, M>| list.remove_id(mc, id);
        self.weak(mc).is_some_and(remove) || self.strong(mc).is_some_and(remove)
    }

    /// Removes the subscriptions of `owner` to this event, weak or strong, and returns the number of
    /// handlers. For every event at once, use [`disconnect`](crate::disconnect).
    fn remove_owner<T: ?Sized>(&self, mc: &Mutation<'gc, M>, owner: Gc<'gc, T>) -> usize {
        lists(self, mc).map(|list| list.remove_owner(mc, internal::identity(owner))).sum()
    }

    /// Whether `target` is subscribed with `method`, weakly or strongly. Amortised constant time.
    fn contains<T: Rootable<'gc> + ?Sized, Receiver>(
        &self,
        mc: &Mutation<'gc, M>,
        target: Gc<'gc, T>,
        method: impl Method<'gc, T, A, (), M, Receiver>,
    ) -> bool {
        let handler = internal::without_limit(mc, || Callee::method(mc, target, method));
        lists(self, mc).any(|list| list.has_handler(mc, handler))
    }

    /// Whether a subscription of this event is still in place.
    fn is_subscribed(&self, mc: &Mutation<'gc, M>, id: SubscriptionId) -> bool {
        holder(self, mc, id).is_some()
    }

    /// A guard that ends the subscription when it is dropped. If `id` is not subscribed to this
    /// event, the guard does nothing.
    #[inline]
    #[track_caller]
    fn guard(&self, mc: &Mutation<'gc, M>, id: SubscriptionId) -> Subscription<M> {
        Subscription::new(mc, holder(self, mc, id).map(|list| list.0.erase()), id)
    }

    /// The number of weak handlers. One whose owner is unreachable counts until it is collected.
    fn weak_count(&self, mc: &Mutation<'gc, M>) -> usize {
        self.weak(mc).map_or(0, |list| list.len(mc))
    }
}

/// The type of a user's closure, which cannot be written, for [`listen_as`].
pub fn name_of<F>(_: &F) -> PhantomData<F> {
    PhantomData
}

/// As [`Subscribe::listen`], for a `wrapper` of the user's closure, whose name reports will show.
#[track_caller]
pub fn listen_as<'gc, Named, T: Rootable<'gc> + ?Sized, A: ?Sized + 'gc, M: Mode>(
    event: &(impl Subscribe<'gc, A, M> + ?Sized),
    mc: &Mutation<'gc, M>,
    owner: Gc<'gc, T>,
    _name: PhantomData<Named>,
    wrapper: impl Fn(Gc<'gc, T>, &Mutation<'gc, M>, &A) + Fits<M> + 'static,
) -> SubscriptionId {
    add_owned(event, mc, owner, &[Callee::wrapping::<Named, T, _>(mc, owner, wrapper)])
}

#[inline(always)]
#[track_caller]
fn add_owned<'gc, T: ?Sized, A: ?Sized, M: Mode>(
    event: &(impl SubscriberLists<'gc, A, M> + ?Sized),
    mc: &Mutation<'gc, M>,
    owner: Gc<'gc, T>,
    handlers: &[Callee<'gc, A, (), M>],
) -> SubscriptionId {
    let (owner, site) = (Some(internal::identity(owner)), Location::caller());
    // Inlined all the way, the usual single handler needs no loop.
    event.adding(
        mc,
        #[inline(always)]
        |list| list.add_unless(mc, handlers, |_| owner, site, |_| false),
    )
}

#[inline(always)]
fn holder<'gc, A: ?Sized, M: Mode>(
    event: &(impl SubscriberLists<'gc, A, M> + ?Sized),
    mc: &Mutation<'gc, M>,
    id: SubscriptionId,
) -> Option<Subscribers<'gc, A, M>> {
    let weak = event.weak(mc).filter(|list| list.contains(mc, id));
    weak.or_else(|| event.strong(mc).filter(|list| list.contains(mc, id)))
}

pub(crate) fn lists<'gc, A: ?Sized + 'gc, M: Mode>(
    event: &(impl SubscriberLists<'gc, A, M> + ?Sized),
    mc: &Mutation<'gc, M>,
) -> std::iter::Flatten<std::array::IntoIter<Option<Subscribers<'gc, A, M>>, 2>> {
    [event.weak(mc), event.strong(mc)].into_iter().flatten()
}
