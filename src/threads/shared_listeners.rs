//! What a shared heap's dispatcher adds: listeners whose closures stay on its thread.

use std::borrow::Borrow;
use std::convert::identity;
use std::panic::Location;
use std::sync::OnceLock;

use ephemeron_gc::internal::sync::Arc;
use ephemeron_weak::internal::{listen_as, name_of};

use super::queue::{Lease, WhenFull};
use super::{Dispatcher, Port};
use crate::{Gc, Mutation, Object, Rebrand, Root, Rootable, Shared, Subscribe, Subscription};
use crate::{SubscriptionId, WeakRoot, is_closed};

/// An owner whose type outside any scope is `S`, in the later scope in which its handler is called.
type Later<'later, S> = Gc<'later, <S as Rebrand<'later>>::At>;

/// A queued raise. It roots its list, so that "unsubscribed" is never mistaken for "collected".
type Raise<A> = (A, Option<Root<Object, Shared>>);

/// A [`Dispatcher`] for a shared heap: it calls listeners on its own thread,
/// whichever thread raises or posts.
///
/// Each thread that has listeners makes one and calls [`drain`](Dispatcher::drain). The closures given to
/// [`listen`](Dispatcher::listen) and `port` never leave that thread, so they need not be
/// `Send`, and can own a widget or an `Rc`.
///
/// ```
/// use ephemeron::{sync::prelude::*, threads::SharedDispatcher};
/// use std::{cell::RefCell, rc::Rc};
///
/// let heap = Heap::shared();
/// let (dispatcher, label) = (SharedDispatcher::new(&heap), Rc::new(RefCell::new(String::new())));
/// let (logged, _view) = heap.mutate(|mc| {
///     let (logged, view, label) = (mc.alloc(Event::<str>::new()), mc.alloc("view"), label.clone());
///     dispatcher.listen(mc, &*logged, view, move |_, _, line| label.borrow_mut().push_str(line));
///     (mc.root(logged), mc.root(view))
/// });
///
/// std::thread::spawn(move || logged.with(|mc, logged| logged.raise(mc, "done"))).join().unwrap();
/// assert_eq!(dispatcher.drain(), 1);
/// assert_eq!(*label.borrow(), "done");
/// ```
pub type SharedDispatcher = Dispatcher<Shared>;

impl Dispatcher<Shared> {
    /// Subscribes `owner` weakly to `event`, so that each raise, on any thread, queues a copy of its
    /// argument for `handler`. There is no sender.
    ///
    /// Ending the subscription, in any way but the source's collection, also drops the raises that
    /// are queued. It ends with the dispatcher too. If the queue is bounded and full, a raise on
    /// another thread waits for room, inside its scope.
    ///
    /// # Panics
    ///
    /// If `mc` belongs to another heap.
    #[track_caller]
    pub fn listen<'gc, T, S, A>(
        &self,
        mc: &Mutation<'gc, Shared>,
        event: &(impl Subscribe<'gc, A, Shared> + ?Sized),
        owner: Gc<'gc, T>,
        handler: impl for<'later> Fn(Later<'later, S>, &Mutation<'later, Shared>, &A) + 'static,
    ) -> SubscriptionId
    where
        T: Rootable<'gc, Static = S> + ?Sized,
        S: for<'later> Rebrand<'later> + ?Sized + 'static,
        A: ToOwned<Owned: Send + 'static> + ?Sized + 'static,
    {
        let (lease, site) =
            (Arc::new(self.router.lease::<Raise<A::Owned>>(mc)), Location::caller());
        let subscription = std::sync::Arc::new(OnceLock::<Subscription<Shared>>::new());
        let (watched, guard) = (std::sync::Arc::downgrade(&subscription), subscription.clone());
        let (name, call) = (name_of(&handler), on_owner(mc.weak_root(owner), handler));
        self.router.add_owned_route(mc, owner, &lease, move |mc, (args, list): Raise<A::Owned>| {
            let has_ended = list.is_some() && guard.get().is_some_and(|it| !it.is_subscribed(mc));
            !has_ended && call(mc, args.borrow())
        });
        let id = listen_as(event, mc, owner, name, move |_, mc, args| {
            let list = watched.upgrade().and_then(|it| it.get()?.source(mc)).map(|it| mc.root(it));
            let _ = Lease::post(
                &lease,
                WhenFull::WaitOrOverflow,
                site,
                (args.to_owned(), list),
                identity,
            );
        });
        subscription.get_or_init(|| event.guard(mc, id));
        id
    }

    /// A port that calls `handler` with `owner` on this thread, for as long as `owner` lives. It
    /// closes as a local heap's [port](Dispatcher::port) does.
    ///
    /// # Panics
    ///
    /// If `mc` belongs to another heap.
    #[track_caller]
    pub fn port<'gc, T, S, A: Send + 'static>(
        &self,
        mc: &Mutation<'gc, Shared>,
        owner: Gc<'gc, T>,
        handler: impl for<'later> Fn(Later<'later, S>, &Mutation<'later, Shared>, &A) + 'static,
    ) -> Port<A>
    where
        T: Rootable<'gc, Static = S> + ?Sized,
        S: for<'later> Rebrand<'later> + ?Sized + 'static,
    {
        self.router.open_port(
            mc,
            owner,
            name_of(&handler),
            &[],
            on_owner(mc.weak_root(owner), handler),
        )
    }
}

/// Calls `handler` with `owner`, and says whether that was still alive and open.
fn on_owner<S: for<'later> Rebrand<'later> + ?Sized, A: ?Sized>(
    owner: WeakRoot<S, Shared>,
    handler: impl for<'later> Fn(Later<'later, S>, &Mutation<'later, Shared>, &A),
) -> impl Fn(&Mutation<'_, Shared>, &A) -> bool {
    move |mc, args| {
        owner
            .get(mc)
            .filter(|&owner| !is_closed(mc, owner))
            .map(|owner| handler(owner, mc, args))
            .is_some()
    }
}
