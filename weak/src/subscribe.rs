//! The ways to listen weakly, which every kind of event shares.

use std::panic::Location;

use ephemeron::internal::{self, Callee};
use ephemeron::{Delegate, Fits, Gc, Method, Mode, Mutation, Rootable};

use crate::roster::{Roster, target_of};
use crate::{Subscription, SubscriptionId};

/// Where an event keeps its subscriptions. Users cannot name it, which seals [`Subscribe`].
pub trait Rosters<'gc, A: ?Sized + 'gc, M: Mode> {
    /// The weak subscriptions, if there have been any.
    fn weak(&self, mc: &Mutation<'gc, M>) -> Option<Roster<'gc, A, M>>;

    /// The strong subscriptions, if there have been any.
    fn strong(&self, _: &Mutation<'gc, M>) -> Option<Roster<'gc, A, M>> {
        None
    }

    /// Lets `add` append to the weak subscriptions.
    fn adding(
        &self,
        mc: &Mutation<'gc, M>,
        add: impl FnOnce(Roster<'gc, A, M>) -> SubscriptionId,
    ) -> SubscriptionId;
}

/// Weak subscription, to an [`Event`](crate::Event) or anything like one.
///
/// A weak subscription keeps neither its source nor its owner alive. Its handler lives exactly as
/// long as both do, and the collector removes the entry when either dies. Until then an unreachable
/// owner is still called; [`disconnect`](crate::disconnect) stops that at once.
///
/// | The handler is | Use |
/// |---|---|
/// | a method of the listener | [`add_weak`](Self::add_weak) |
/// | a lambda that needs only the listener | [`listen`](Self::listen) |
/// | a lambda that needs other objects too | [`add_while`](Self::add_while) with `closure!` |
///
/// Handlers are called in the order of subscription, and duplicates count. Adding and removing are
/// safe inside a handler: once the weak handlers' turn has come, those subscribed at that moment are
/// called. Both take amortised constant time.
pub trait Subscribe<'gc, A: ?Sized + 'gc, M: Mode>: Rosters<'gc, A, M> {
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

    /// Calls `lambda` with `owner` for as long as `owner` lives.
    ///
    /// The lambda may own ordinary values, which are dropped with the subscription. It should not
    /// capture a `Root` of its owner, which would then never die. It cannot capture a `Gc`: if the
    /// compiler says that "`mc` escapes", use [`add_while`](Self::add_while) with `closure!`.
    #[inline]
    #[track_caller]
    fn listen<T: Rootable<'gc> + ?Sized>(
        &self,
        mc: &Mutation<'gc, M>,
        owner: Gc<'gc, T>,
        lambda: impl Fn(Gc<'gc, T>, &Mutation<'gc, M>, &A) + Fits<M> + 'static,
    ) -> SubscriptionId {
        add_owned(self, mc, owner, &[Callee::bound(mc, owner, lambda)])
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
        self.adding(mc, |roster| roster.add(mc, handlers, target_of, site))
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
        self.weak(mc).is_some_and(|roster| roster.remove_run(mc, &[handler], None))
    }

    /// Undoes [`add_weak_delegate`](Self::add_weak_delegate) for each entry of `handler`, and says
    /// whether any was subscribed.
    fn remove_weak_delegate(
        &self,
        mc: &Mutation<'gc, M>,
        handler: Delegate<'gc, A, (), M>,
    ) -> bool {
        let Some(roster) = self.weak(mc) else { return false };
        handler.callees(mc).chunks(1).filter(|entry| roster.remove_run(mc, entry, None)).count() > 0
    }

    /// Removes a subscription of this event, weak or strong, and says whether it was there.
    #[inline]
    fn unsubscribe(&self, mc: &Mutation<'gc, M>, id: SubscriptionId) -> bool {
        let remove = |roster: Roster<'gc, A, M>| roster.remove_id(mc, id);
        self.weak(mc).is_some_and(remove) || self.strong(mc).is_some_and(remove)
    }

    /// Whether a subscription of this event is still in place.
    fn is_subscribed(&self, mc: &Mutation<'gc, M>, id: SubscriptionId) -> bool {
        holder(self, mc, id).is_some()
    }

    /// A guard that ends the subscription when it is dropped. If `id` is not subscribed to this
    /// event, the guard does nothing.
    #[track_caller]
    fn guard(&self, mc: &Mutation<'gc, M>, id: SubscriptionId) -> Subscription<M> {
        Subscription::new(mc, holder(self, mc, id).map(|roster| roster.0.erase()), id)
    }

    /// The number of weak handlers. One whose owner is unreachable counts until it is collected.
    fn weak_count(&self, mc: &Mutation<'gc, M>) -> usize {
        self.weak(mc).map_or(0, |roster| roster.len(mc))
    }
}

#[inline]
#[track_caller]
fn add_owned<'gc, T: ?Sized, A: ?Sized, M: Mode>(
    event: &(impl Rosters<'gc, A, M> + ?Sized),
    mc: &Mutation<'gc, M>,
    owner: Gc<'gc, T>,
    handlers: &[Callee<'gc, A, (), M>],
) -> SubscriptionId {
    let (owner, site) = (Some(internal::identity(owner)), Location::caller());
    event.adding(mc, |roster| roster.add(mc, handlers, |_| owner, site))
}

fn holder<'gc, A: ?Sized, M: Mode>(
    event: &(impl Rosters<'gc, A, M> + ?Sized),
    mc: &Mutation<'gc, M>,
    id: SubscriptionId,
) -> Option<Roster<'gc, A, M>> {
    event.weak(mc).into_iter().chain(event.strong(mc)).find(|roster| roster.contains(mc, id))
}
