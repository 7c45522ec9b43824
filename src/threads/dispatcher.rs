//! The end of the queue that stays with a local heap.

use std::cell::{Cell, RefCell};
use std::fmt;
use std::rc::Rc;
use std::time::Duration;

use ephemeron_gc::internal;
use ephemeron_gc::internal::sync::{self, Arc, Mutex};
use rustc_hash::FxHashMap;

use super::queue::{Lease, Message, Parcel, Queue, RouteId, WhenFull};
use super::{CallPort, Port};
use crate::{Delegate, Event, Gc, HeapRef, Leaf, ListenerList, Mutation, Rootable, Subscribe};
use crate::{Trace, closure};

/// Delivers one parcel, and says whether anybody was there to take it.
type Route = Rc<dyn Fn(&Mutation<'_>, Parcel) -> bool>;

/// Runs what other threads post to a local heap, on the heap's thread and in order.
///
/// It hands out [`Port`]s, which are `Send`, and the event loop calls [`drain`](Self::drain).
/// Dropping the dispatcher or the heap closes every port and drops what is still queued.
///
/// ```
/// use ephemeron::{prelude::*, threads::Dispatcher};
/// use std::cell::Cell;
///
/// let heap = Heap::new();
/// let dispatcher = Dispatcher::new(&heap);
/// let (bar, progress) = heap.mutate(|mc| {
///     let bar = mc.alloc(Cell::new(0));
///     (mc.root(bar), dispatcher.port(mc, bar, |bar, _, percent: &u32| bar.set(*percent)))
/// });
///
/// std::thread::scope(|threads| _ = threads.spawn(|| progress.post(50).unwrap()));
/// assert_eq!(dispatcher.drain(), 1);
/// assert_eq!(bar.with(|_, bar| bar.get()), 50);
///
/// drop(bar);
/// heap.collect();
/// assert!(progress.post(100).is_err());
/// ```
pub struct Dispatcher {
    heap: HeapRef,
    queue: Arc<Queue>,
    routes: RefCell<FxHashMap<RouteId, Route>>,
}

impl Dispatcher {
    /// A dispatcher for `heap` whose queue grows as needed.
    pub fn new(heap: &impl AsRef<HeapRef>) -> Self {
        Self::bounded(heap, usize::MAX)
    }

    /// A dispatcher whose queue holds `capacity` posts, so that workers cannot outrun the loop.
    ///
    /// # Panics
    ///
    /// If `capacity` is zero.
    #[track_caller]
    pub fn bounded(heap: &impl AsRef<HeapRef>, capacity: usize) -> Self {
        assert!(capacity > 0, "a dispatcher's queue needs a capacity of at least 1");
        let (heap, queue) = (heap.as_ref().clone(), Arc::new(Queue::new(capacity)));
        if heap.try_mutate(|mc| HeapQueues::enrol(mc, &queue)).is_err() {
            queue.close();
        }
        Self { heap, queue, routes: RefCell::default() }
    }

    /// Sets what tells the event loop to [`drain`](Self::drain), such as a send to its proxy.
    ///
    /// The hook runs on the posting thread with no lock held, once for the first post since a drain
    /// began. If something is already queued, it also runs now.
    pub fn on_wake(&self, hook: impl Fn() + Send + Sync + 'static) {
        self.queue.set_hook(std::sync::Arc::new(hook));
    }

    /// A port that calls `lambda` with `owner`, for as long as `owner` lives.
    ///
    /// This is a weak subscription, as from [`listen`](Subscribe::listen). The port closes when
    /// `owner` is collected, or at the first delivery after it is [disconnected](crate::disconnect).
    /// The lambda cannot capture a `Gc`: pass a [`closure!`](crate::closure) or a method's delegate
    /// to [`delegate_port`](Self::delegate_port) instead.
    ///
    /// # Panics
    ///
    /// If `mc` belongs to another heap.
    #[track_caller]
    pub fn port<'gc, T: Rootable<'gc> + ?Sized, A: Send + 'static>(
        &self,
        mc: &Mutation<'gc>,
        owner: Gc<'gc, T>,
        lambda: impl Fn(Gc<'gc, T>, &Mutation<'gc>, &A) + 'static,
    ) -> Port<A> {
        self.delegate_port(mc, owner, Delegate::bound(mc, owner, lambda))
    }

    /// Like [`port`](Self::port), for any delegate. `owner` keeps it alive, as with
    /// [`add_while`](Subscribe::add_while).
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
        self.open_port(mc, owner, handler, Rc::new(Cell::new(true)))
    }

    /// A port that raises an event of `source`, with `source` as the sender.
    ///
    /// It closes as a [`port`](Self::port) owned by `source` does, and also when a delivery finds
    /// that the event had handlers and has lost them all. To outlast listeners that come and go,
    /// raise the event from a `port`.
    ///
    /// ```
    /// use ephemeron::{prelude::*, threads::Dispatcher};
    ///
    /// #[derive(Trace, Default)]
    /// struct Download<'gc> { progressed: Event<'gc, u32> }
    ///
    /// let heap = Heap::new();
    /// let dispatcher = Dispatcher::new(&heap);
    /// let (_download, port) = heap.mutate(|mc| {
    ///     let download = mc.alloc(Download::default());
    ///     download.progressed.listen(mc, mc.alloc("a view"), |_, _, _| {});
    ///     (mc.root(download), dispatcher.event_port(mc, download, |it| &it.progressed))
    /// });
    /// heap.collect(); // Nothing holds the view.
    /// port.post(1).unwrap();
    /// dispatcher.drain();
    /// assert!(port.is_closed());
    /// ```
    ///
    /// # Panics
    ///
    /// If `mc` belongs to another heap.
    #[track_caller]
    pub fn event_port<'gc, S: Rootable<'gc> + ?Sized, A: Send + 'static>(
        &self,
        mc: &Mutation<'gc>,
        source: Gc<'gc, S>,
        event: impl for<'a> Fn(&'a S) -> &'a Event<'gc, A> + 'static,
    ) -> Port<A> {
        let is_wanted = Rc::new(Cell::new(true));
        let (report, had_handlers) = (is_wanted.clone(), Cell::new(!event(&source).is_empty(mc)));
        let raise = Delegate::bound(mc, source, move |source, mc, args| {
            let event = event(&source);
            let has_handlers = !event.is_empty(mc);
            report.set(!had_handlers.replace(has_handlers) || has_handlers);
            event.raise_from(mc, source, args);
        });
        self.open_port(mc, source, raise, is_wanted)
    }

    /// A port for closures, which is open as long as the dispatcher and its heap live.
    pub fn call_port(&self) -> CallPort {
        CallPort(self.queue.clone())
    }

    /// Runs what is queued now, each in a scope of its own, and returns how many were delivered.
    ///
    /// What is posted meanwhile waits for the next drain, so a busy worker cannot hold the loop. If
    /// a handler panics, the rest stay queued and the wake-up hook runs again.
    pub fn drain(&self) -> usize {
        struct Draining<'a>(&'a Dispatcher);
        impl Drop for Draining<'_> {
            fn drop(&mut self) {
                self.0.drop_closed_routes();
                self.0.queue.end_drain();
            }
        }
        let (end, _draining) = (self.queue.begin_drain(), Draining(self));
        std::iter::from_fn(|| self.queue.take_before(end))
            .map(|message| self.heap.try_mutate(|mc| self.deliver(mc, message)))
            .filter(|&was_heard| was_heard == Ok(true))
            .count()
    }

    /// Blocks until something is queued, for `timeout` at most, and says whether something is.
    pub fn wait(&self, timeout: Duration) -> bool {
        self.queue.wait_for_message(timeout)
    }

    /// The number of posts in the queue.
    pub fn pending(&self) -> usize {
        self.queue.len()
    }

    fn deliver(&self, mc: &Mutation<'_>, message: Message) -> bool {
        match message {
            Message::Call(call) => {
                call(mc);
                true
            }
            Message::Routed(lease, parcel) => {
                let route = self.routes.borrow().get(&lease.route).cloned();
                let was_heard = route.is_some_and(|route| route(mc, parcel));
                if !was_heard {
                    self.queue.close_route(lease.route);
                    self.drop_closed_routes();
                }
                was_heard
            }
        }
    }

    #[track_caller]
    fn open_port<'gc, T: ?Sized, A: Send + 'static>(
        &self,
        mc: &Mutation<'gc>,
        owner: Gc<'gc, T>,
        handler: Delegate<'gc, A>,
        is_wanted: Rc<Cell<bool>>,
    ) -> Port<A> {
        assert!(
            mc.heap() == self.heap,
            "this dispatcher belongs to another heap: make its ports in a scope of that heap",
        );
        let lease = Lease::of_new_route(&self.queue);
        // The subscription owns a lease, so the collection that frees the owner closes the port.
        let owners_lease = lease.twin();
        let forward = closure!(mc, [handler], |mc, args: &Leaf<A>| {
            let _ = &owners_lease;
            handler.invoke(mc, args);
        });
        let list = mc.alloc(ListenerList::<Leaf<A>>::new());
        list.add_while(mc, owner, forward);
        let list = mc.root(list);
        self.add_route(&lease, move |mc, args: A| {
            let list = list.get(mc);
            let has_owner = !list.is_empty(mc);
            list.deliver(mc, None, &Leaf(args));
            has_owner && is_wanted.get()
        });
        Port::new(lease)
    }

    /// Keeps `callback` on this thread, and returns what any thread can call to have it queued.
    pub(super) fn park<A: Send + 'static>(
        &self,
        callback: impl FnOnce(&Mutation<'_>, A) + 'static,
    ) -> impl FnOnce(A) + Send + 'static {
        let (lease, callback) = (Lease::of_new_route(&self.queue), Cell::new(Some(callback)));
        self.add_route(&lease, move |mc, args| callback.take().map(|run| run(mc, args)).is_some());
        // A pool's thread must not wait for this one, which may be waiting for the pool.
        move |args| _ = Lease::post(&Arc::new(lease), WhenFull::Overflow, args)
    }

    fn add_route<A: 'static>(
        &self,
        lease: &Lease,
        route: impl Fn(&Mutation<'_>, A) -> bool + 'static,
    ) {
        self.drop_closed_routes();
        let route: Route = Rc::new(move |mc, parcel| {
            route(mc, *parcel.downcast().expect("a route is sent only its own type"))
        });
        self.routes.borrow_mut().insert(lease.route, route);
    }

    fn drop_closed_routes(&self) {
        for id in self.queue.take_closed_routes() {
            // A callback's destructor may use the dispatcher, so the borrow ends first.
            let route = self.routes.borrow_mut().remove(&id);
            drop(route);
        }
    }
}

impl Drop for Dispatcher {
    fn drop(&mut self) {
        self.queue.close();
    }
}

impl fmt::Debug for Dispatcher {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Dispatcher")
            .field("heap", &self.heap)
            .field("pending", &self.pending())
            .finish_non_exhaustive()
    }
}

/// Lives in the heap, so that dropping the heap closes its dispatchers' queues.
#[derive(Trace)]
struct HeapQueues(#[trace(skip)] Mutex<Vec<Arc<Queue>>>);

impl HeapQueues {
    fn enrol(mc: &Mutation<'_>, queue: &Arc<Queue>) {
        let this = internal::hidden_singleton(mc, 0, || Self(Mutex::new(Vec::new())));
        let mut queues = sync::lock(&this.0);
        queues.retain(|queue| queue.accepts(None));
        queues.push(queue.clone());
    }
}

impl Drop for HeapQueues {
    fn drop(&mut self) {
        sync::lock(&self.0).iter().for_each(|queue| queue.close());
    }
}
