//! What the dispatchers of both kinds of heap share: the routes that posts take to their handlers.
//!
//! A route is a closure that stays on the dispatcher's thread. The queue knows it by number, and a
//! [`Lease`] closes it when dropped: the port has one, and so has whatever its owner keeps alive.

use std::cell::{Cell, RefCell};
use std::marker::PhantomData;
use std::panic::Location;
use std::rc::Rc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use ephemeron_gc::internal::sync::{self, Arc, Mutex};
use ephemeron_gc::internal::{self, Admitted, Callee, Identity, MadeAt};
use ephemeron_weak::internal::CleanUp;
use rustc_hash::FxHashMap;

use super::Port;
use super::queue::{Lease, Message, Parcel, Queue, RouteId, Site, WhenFull};
use crate::{Delegate, Event, Fits, Gc, HeapRef, Leaf, ListenerList, Mode, Mutation, Rootable};
use crate::{Subscribe, Trace};

/// Delivers one parcel, and says whether anybody was there to take it.
type Route<M> = Rc<dyn Fn(&Mutation<'_, M>, Parcel) -> bool>;

/// The parcel of a post that has no route.
pub(super) type Call<M> = Box<dyn FnOnce(&Mutation<'_, M>) + Send>;

/// The name of a port that has no lambda of the user's.
pub(super) const BUILT_IN: PhantomData<Lease> = PhantomData;

pub(super) struct Router<M: Mode> {
    pub(super) heap: HeapRef<M>,
    pub(super) queue: Arc<Queue>,
    routes: RefCell<FxHashMap<RouteId, Route<M>>>,
}

impl<M: Mode> Router<M> {
    #[track_caller]
    pub(super) fn new(heap: &HeapRef<M>, capacity: usize) -> Self {
        assert!(capacity > 0, "a dispatcher's queue needs a capacity of at least 1");
        let (heap, queue) = (heap.clone(), Arc::new(Queue::new(capacity)));
        if heap.try_mutate(|mc| HeapQueues::enrol(mc, &queue)).is_err() {
            queue.close();
        }
        Self { heap, queue, routes: RefCell::default() }
    }

    pub(super) fn drain(&self) -> usize {
        struct Draining<'a, M: Mode>(&'a Router<M>);
        impl<M: Mode> Drop for Draining<'_, M> {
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

    fn deliver(&self, mc: &Mutation<'_, M>, Message { lease, parcel, .. }: Message) -> bool {
        let Some(lease) = lease else {
            parcel.downcast::<Call<M>>().expect("a call port is of its dispatcher's mode")(mc);
            return true;
        };
        let route = self.routes.borrow().get(&lease.route).cloned();
        let was_heard = route.is_some_and(|route| route(mc, parcel));
        if !was_heard {
            self.queue.close_route(lease.route);
            self.drop_closed_routes();
        }
        was_heard
    }

    /// A lease for a route that is about to be added.
    #[track_caller]
    pub(super) fn lease(&self, mc: &Mutation<'_, M>) -> Lease {
        assert!(
            mc.heap() == self.heap,
            "this dispatcher belongs to another heap: make its ports in a scope of that heap",
        );
        Lease::of_new_route(&self.queue)
    }

    /// A port that is a weak subscription of `owner`. Each post goes to `handler` and then to `then`,
    /// which says whether the port is still wanted.
    #[track_caller]
    pub(super) fn open_port<'gc, T: ?Sized, A: Send + 'static, Named>(
        &self,
        mc: &Mutation<'gc, M>,
        owner: Gc<'gc, T>,
        _name: PhantomData<Named>,
        handler: Option<Delegate<'gc, A, (), M>>,
        then: impl Fn(&Mutation<'_, M>, &A) -> bool + 'static,
    ) -> Port<A>
    where
        Forward<'gc, A, M>: Fits<M>,
    {
        let lease = self.lease(mc);
        let forward = mc.alloc(Forward { handler, _lease: lease.twin() });
        let forward = Callee::opaque_wrapping::<Named, Identity, _, _>(forward, Forward::invoke);
        let (list, made_at) = (ListenerList::new(), MadeAt::caller());
        let port = PortObject::<A, M> { list, lease: lease.twin(), made_at };
        let port = internal::alloc(mc, port, Admitted::thread_safe());
        port.list.add_while(mc, owner, Delegate::from_callees(mc, &[forward]));
        let hook = Callee::opaque::<Identity, _, _>(port, |port, _, ()| port.lease.close());
        let port = mc.weak_root(port);
        self.add_hooked_route(mc, owner, hook, &lease, move |mc, args: A| {
            let Some(port) = port.get(mc) else { return false };
            let (list, args) = (&port.list, Leaf(args));
            let has_owner = !list.is_empty(mc);
            list.deliver(mc, None, &args);
            has_owner && then(mc, &args)
        });
        Port::new(lease)
    }

    /// Adds a route that closes the moment `owner` is closed, or when it is collected.
    #[track_caller]
    pub(super) fn add_owned_route<'gc, T: ?Sized, A: 'static>(
        &self,
        mc: &Mutation<'gc, M>,
        owner: Gc<'gc, T>,
        lease: &Lease,
        route: impl Fn(&Mutation<'_, M>, A) -> bool + 'static,
    ) {
        let hook = internal::alloc(mc, ClosesRoute(lease.twin()), Admitted::thread_safe());
        let hook = Callee::opaque::<Identity, _, _>(hook, |hook, _, ()| hook.0.close());
        self.add_hooked_route(mc, owner, hook, lease, route);
    }

    /// Adds a route, and has `owner` keep the `hook` that closes it for as long as the route lasts.
    #[track_caller]
    fn add_hooked_route<'gc, T: ?Sized, A: 'static>(
        &self,
        mc: &Mutation<'gc, M>,
        owner: Gc<'gc, T>,
        hook: Callee<'gc, (), (), M>,
        lease: &Lease,
        route: impl Fn(&Mutation<'_, M>, A) -> bool + 'static,
    ) {
        let clean_up = CleanUp::register(mc, owner, hook).guard(mc);
        let (queue, id) = (self.queue.clone(), lease.route);
        self.add_route(lease, move |mc, args| {
            let _held = &clean_up;
            queue.accepts(Some(id)) && route(mc, args)
        });
    }

    /// Keeps `callback` on this thread, and returns what any thread can call to have it queued.
    #[track_caller]
    pub(super) fn park<A: Send + 'static>(
        &self,
        callback: impl FnOnce(&Mutation<'_, M>, A) + 'static,
    ) -> impl FnOnce(A) + Send + 'static {
        let (lease, callback) = (Lease::of_new_route(&self.queue), Cell::new(Some(callback)));
        self.add_route(&lease, move |mc, args| callback.take().map(|run| run(mc, args)).is_some());
        let site = Location::caller();
        // A pool's thread must not wait for this one, which may be waiting for the pool.
        move |args| _ = Lease::post(&Arc::new(lease), WhenFull::Overflow, site, args)
    }

    fn add_route<A: 'static>(
        &self,
        lease: &Lease,
        route: impl Fn(&Mutation<'_, M>, A) -> bool + 'static,
    ) {
        let route: Route<M> = Rc::new(move |mc, parcel| {
            route(mc, *parcel.downcast().expect("a route is sent only its own type"))
        });
        self.routes.borrow_mut().insert(lease.route, route);
        self.drop_closed_routes();
    }

    fn drop_closed_routes(&self) {
        for id in self.queue.take_closed_routes() {
            // A callback's destructor may use the dispatcher, so the borrow ends first.
            let route = self.routes.borrow_mut().remove(&id);
            drop(route);
        }
    }
}

/// A port's one subscription. Only its owner keeps this alive, so it goes without a drain.
#[derive(Trace)]
#[trace(role = Named("Port"))]
struct PortObject<'gc, A: 'static, M: Mode> {
    #[trace(flatten)]
    list: ListenerList<'gc, Leaf<A>, M>,
    #[trace(skip)]
    lease: Lease,
    made_at: MadeAt,
}

/// The handler of a port's subscription. Its lease closes the port once the subscription is gone.
#[derive(Trace)]
#[trace(role = Closure)]
pub(super) struct Forward<'gc, A: 'static, M: Mode> {
    handler: Option<Delegate<'gc, A, (), M>>,
    #[trace(skip)]
    _lease: Lease,
}

impl<'gc, A, M: Mode> Forward<'gc, A, M> {
    fn invoke(this: Gc<'gc, Self>, mc: &Mutation<'gc, M>, args: &Leaf<A>) {
        this.handler.inspect(|handler| handler.invoke(mc, args));
    }
}

#[derive(Trace)]
#[trace(role = Storage("{port}"))]
struct ClosesRoute(#[trace(skip)] Lease);

/// The two halves of an event's port: the handler that raises, and the test of whether the event
/// has lost the handlers that it had.
#[expect(clippy::type_complexity, reason = "an alias cannot name a closure's type")]
pub(super) fn raiser<'gc, S: Rootable<'gc> + ?Sized, A: 'static, M: Mode, E>(
    mc: &Mutation<'gc, M>,
    source: Gc<'gc, S>,
    event: E,
) -> (
    impl Fn(Gc<'gc, S>, &Mutation<'gc, M>, &A) + 'static + use<'gc, S, A, M, E>,
    impl Fn(&Mutation<'_, M>, &A) -> bool + 'static + use<'gc, S, A, M, E>,
)
where
    E: for<'a> Fn(&'a S) -> &'a Event<'gc, A, M> + 'static,
{
    let is_wanted = std::sync::Arc::new(AtomicBool::new(true));
    let (report, had_handlers) = (is_wanted.clone(), AtomicBool::new(!event(&source).is_empty(mc)));
    let raise = move |source: Gc<'gc, S>, mc: &Mutation<'gc, M>, args: &A| {
        let event = event(&source);
        let has_handlers = !event.is_empty(mc);
        report.store(!had_handlers.swap(has_handlers, Relaxed) || has_handlers, Relaxed);
        event.raise_from(mc, source, args);
    };
    (raise, move |_: &Mutation<'_, M>, _: &A| is_wanted.load(Relaxed))
}

/// Lives in the heap, so that dropping the heap closes its dispatchers' queues.
#[derive(Trace)]
#[trace(role = Service("{heap}"))]
struct HeapQueues(#[trace(skip)] Mutex<Vec<Arc<Queue>>>);

impl HeapQueues {
    fn of<'gc>(mc: &Mutation<'gc, impl Mode>) -> Gc<'gc, Self> {
        internal::hidden_singleton(mc, 0, || Self(Mutex::new(Vec::new())))
    }

    fn enrol(mc: &Mutation<'_, impl Mode>, queue: &Arc<Queue>) {
        let this = Self::of(mc);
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

/// How many posts wait in the heap's dispatchers, by the line that posted them, in order of line.
pub(crate) fn queued_posts<M: Mode>(heap: &HeapRef<M>) -> Vec<(Site, usize)> {
    let queues = heap.try_mutate(|mc| sync::lock(&HeapQueues::of(mc).0).clone());
    let mut counts = FxHashMap::default();
    for queue in queues.unwrap_or_default() {
        queue.for_each_site(|site| *counts.entry(site).or_default() += 1);
    }
    let mut counts = Vec::from_iter(counts);
    counts.sort_unstable();
    counts
}
