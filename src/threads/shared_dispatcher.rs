//! The end of the queue that stays with one thread of a shared heap.

use std::borrow::Borrow;
use std::fmt;
use std::panic::Location;
use std::sync::OnceLock;
use std::time::Duration;

use ephemeron_gc::internal::sync::Arc;
use ephemeron_weak::internal::{listen_as, name_of};

use super::queue::{Lease, WhenFull};
use super::router::{BUILT_IN, Router, raiser};
use super::{Port, SharedCallPort};
use crate::sync::{Delegate, Event, HeapRef, Mutation, Root, Subscription, WeakRoot};
use crate::{Gc, Object, Rebrand, Rootable, Shared, Subscribe, SubscriptionId};

/// An owner whose type outside any scope is `S`, in the later scope in which its lambda is called.
type Later<'later, S> = Gc<'later, <S as Rebrand<'later>>::At>;

/// A queued raise. It roots its list, so that "unsubscribed" is never mistaken for "collected".
type Raise<A> = (A, Option<Root<Object>>);

/// A [`Dispatcher`](super::Dispatcher) for a shared heap: it calls listeners on its own thread,
/// whichever thread raises or posts.
///
/// Each thread that has listeners makes one and calls [`drain`](Self::drain). The lambdas given to
/// [`listen`](Self::listen) and [`port`](Self::port) never leave that thread, so they need not be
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
pub struct SharedDispatcher(pub(super) Router<Shared>);

impl SharedDispatcher {
    /// A dispatcher for `heap` and this thread, whose queue grows as needed.
    pub fn new(heap: &impl AsRef<HeapRef>) -> Self {
        Self::bounded(heap, usize::MAX)
    }

    /// A dispatcher whose queue holds `capacity` posts, so that other threads cannot outrun it.
    ///
    /// # Panics
    ///
    /// If `capacity` is zero.
    #[track_caller]
    pub fn bounded(heap: &impl AsRef<HeapRef>, capacity: usize) -> Self {
        let router = Router::new(heap.as_ref(), capacity);
        router.queue.wake_for_closed_routes();
        Self(router)
    }

    /// Sets what tells the event loop to [`drain`](Self::drain), such as a send to its proxy.
    ///
    /// The hook runs on any thread with no lock held, once for the first news since a drain began:
    /// a post, or the end of a listener, whose lambda only a drain can drop.
    pub fn on_wake(&self, hook: impl Fn() + Send + Sync + 'static) {
        self.0.queue.set_hook(std::sync::Arc::new(hook));
    }

    /// Subscribes `owner` weakly to `event`, so that each raise, on any thread, queues a copy of its
    /// argument for `lambda`. There is no sender.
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
        mc: &Mutation<'gc>,
        event: &(impl Subscribe<'gc, A, Shared> + ?Sized),
        owner: Gc<'gc, T>,
        lambda: impl for<'later> Fn(Later<'later, S>, &Mutation<'later>, &A) + 'static,
    ) -> SubscriptionId
    where
        T: Rootable<'gc, Static = S> + ?Sized,
        S: for<'later> Rebrand<'later> + ?Sized + 'static,
        A: ToOwned<Owned: Send + 'static> + ?Sized + 'static,
    {
        let (lease, site) = (Arc::new(self.0.lease(mc)), Location::caller());
        let subscription = std::sync::Arc::new(OnceLock::<Subscription>::new());
        let (watched, guard) = (std::sync::Arc::downgrade(&subscription), subscription.clone());
        let (name, call) = (name_of(&lambda), on_owner(mc.weak_root(owner), lambda));
        self.0.add_owned_route(mc, owner, &lease, move |mc, (args, list): Raise<A::Owned>| {
            let has_ended = list.is_some() && guard.get().is_some_and(|it| !it.is_subscribed(mc));
            !has_ended && call(mc, args.borrow())
        });
        let id = listen_as(event, mc, owner, name, move |_, mc, args| {
            let list = watched.upgrade().and_then(|it| it.get()?.source(mc)).map(|it| mc.root(it));
            let _ = Lease::post(&lease, WhenFull::WaitOrOverflow, site, (args.to_owned(), list));
        });
        subscription.get_or_init(|| event.guard(mc, id));
        id
    }

    /// A port that calls `lambda` with `owner` on this thread, for as long as `owner` lives. It
    /// closes as a local heap's [port](super::Dispatcher::port) does.
    ///
    /// # Panics
    ///
    /// If `mc` belongs to another heap.
    #[track_caller]
    pub fn port<'gc, T, S, A: Send + 'static>(
        &self,
        mc: &Mutation<'gc>,
        owner: Gc<'gc, T>,
        lambda: impl for<'later> Fn(Later<'later, S>, &Mutation<'later>, &A) + 'static,
    ) -> Port<A>
    where
        T: Rootable<'gc, Static = S> + ?Sized,
        S: for<'later> Rebrand<'later> + ?Sized + 'static,
    {
        self.0.open_port(mc, owner, name_of(&lambda), None, on_owner(mc.weak_root(owner), lambda))
    }

    /// As [`Dispatcher::delegate_port`](super::Dispatcher::delegate_port).
    ///
    /// # Panics
    ///
    /// If `mc` belongs to another heap.
    #[track_caller]
    pub fn delegate_port<'gc, T: ?Sized, A: Send + 'static>(
        &self,
        mc: &Mutation<'gc>,
        owner: Gc<'gc, T>,
        handler: Delegate<'gc, A>,
    ) -> Port<A> {
        self.0.open_port(mc, owner, BUILT_IN, Some(handler), |_, _| true)
    }

    /// As [`Dispatcher::event_port`](super::Dispatcher::event_port): the event is raised on this
    /// thread.
    ///
    /// # Panics
    ///
    /// If `mc` belongs to another heap.
    #[track_caller]
    pub fn event_port<'gc, S: Rootable<'gc> + ?Sized, A: Send + 'static>(
        &self,
        mc: &Mutation<'gc>,
        source: Gc<'gc, S>,
        event: impl for<'a> Fn(&'a S) -> &'a Event<'gc, A> + Send + Sync + 'static,
    ) -> Port<A> {
        let (raise, is_wanted) = raiser(mc, source, event);
        self.0.open_port(mc, source, BUILT_IN, Some(Delegate::bound(mc, source, raise)), is_wanted)
    }

    /// A port for closures, which is open as long as the dispatcher and its heap live.
    pub fn call_port(&self) -> SharedCallPort {
        SharedCallPort(self.0.queue.clone())
    }

    /// Runs what is queued now, as [`Dispatcher::drain`](super::Dispatcher::drain) does.
    pub fn drain(&self) -> usize {
        self.0.drain()
    }

    /// Blocks until something is queued, for `timeout` at most, and says whether something is.
    pub fn wait(&self, timeout: Duration) -> bool {
        self.0.queue.wait_for_message(timeout)
    }

    /// The number of posts and raises in the queue.
    pub fn pending(&self) -> usize {
        self.0.queue.len()
    }
}

/// Calls `lambda` with `owner`, and says whether that was still alive.
fn on_owner<S: for<'later> Rebrand<'later> + ?Sized, A: ?Sized>(
    owner: WeakRoot<S>,
    lambda: impl for<'later> Fn(Later<'later, S>, &Mutation<'later>, &A),
) -> impl Fn(&Mutation<'_>, &A) -> bool {
    move |mc, args| owner.get(mc).map(|owner| lambda(owner, mc, args)).is_some()
}

impl Drop for SharedDispatcher {
    fn drop(&mut self) {
        self.0.queue.close();
    }
}

impl fmt::Debug for SharedDispatcher {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SharedDispatcher")
            .field("heap", &self.0.heap)
            .field("pending", &self.pending())
            .finish_non_exhaustive()
    }
}
