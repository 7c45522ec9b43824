//! The dispatcher's side of the queue: the routes that posts take to their handlers.
//!
//! A route is a closure that stays on the dispatcher's thread. The queue knows it by number, and a
//! [`Lease`] closes it when dropped: the port has one, and so has whatever its owner keeps alive.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::convert::identity;
use std::mem;
use std::panic::Location;
use std::rc::Rc;

use ephemeron_gc::internal::sync::{self, Arc, Mutex};
use ephemeron_gc::internal::{self, Site};
use rustc_hash::FxHashMap;

use super::queue::{Buffer, Lease, Posts, Queue, RouteId, SPARE_ROOM, WhenFull, values_in};
use crate::{Gc, HeapRef, Mode, Mutation, Trace};

/// The value of a call port's post.
pub(super) type Call<M> = Box<dyn FnOnce(&Mutation<'_, M>) + Send>;

trait Route<M: Mode> {
    /// Takes all the values in the route's buffer.
    fn take_values(&self, buffer: &mut Buffer);

    /// Delivers the oldest value, and says whether anybody was there to take it.
    fn deliver_next(&self, mc: &Mutation<'_, M>) -> bool;
}

type AnyRoute<M> = Rc<dyn Route<M>>;

struct RouteOf<A, F> {
    values: RefCell<VecDeque<A>>,
    handler: F,
}

impl<A: 'static, M: Mode, F: Fn(&Mutation<'_, M>, A) -> bool> Route<M> for RouteOf<A, F> {
    fn take_values(&self, buffer: &mut Buffer) {
        let (values, posted) = (&mut *self.values.borrow_mut(), values_in(buffer));
        if values.is_empty() { mem::swap(values, posted) } else { values.append(posted) }
    }

    fn deliver_next(&self, mc: &Mutation<'_, M>) -> bool {
        let mut values = self.values.borrow_mut();
        let value = values.pop_front().expect("each post has a value");
        if values.is_empty() {
            values.shrink_to(SPARE_ROOM);
        }
        drop(values);
        (self.handler)(mc, value)
    }
}

pub(super) struct Router<M: Mode> {
    pub(super) heap: HeapRef<M>,
    pub(super) queue: Arc<Queue>,
    /// The route of every call port.
    pub(super) calls: Arc<Lease>,
    routes: RefCell<FxHashMap<RouteId, AnyRoute<M>>>,
    taken: RefCell<Taken<M>>,
}

/// What drains have taken and not delivered. A nested drain, or the one after a panic, goes on with it.
struct Taken<M: Mode> {
    posts: VecDeque<Posts>,
    /// By place. A route that had closed is `None`.
    routes: Vec<(Arc<Lease>, Option<AnyRoute<M>>)>,
}

impl<M: Mode> Router<M> {
    pub(super) fn new(heap: &HeapRef<M>, capacity: Option<usize>) -> Self {
        // A shared heap's routes own closures that only this thread can drop.
        let (heap, queue) = (heap.clone(), Arc::new(Queue::new(capacity, M::SHARED)));
        if heap.try_mutate(|mc| HeapQueues::enrol(mc, &queue)).is_err() {
            queue.close();
        }
        let calls = Arc::new(Lease::of_new_route::<Call<M>>(&queue));
        let router = Self {
            heap,
            queue,
            calls,
            routes: RefCell::default(),
            taken: RefCell::new(Taken { posts: VecDeque::new(), routes: Vec::new() }),
        };
        router.add_route(&router.calls, |mc, call: Call<M>| {
            call(mc);
            true
        });
        router
    }

    pub(super) fn drain(&self) -> usize {
        struct Draining<'a, M: Mode>(&'a Router<M>);
        impl<M: Mode> Drop for Draining<'_, M> {
            fn drop(&mut self) {
                self.0.drop_closed_routes();
                self.0.queue.end_drain();
            }
        }
        self.take_posts();
        let _draining = Draining(self);
        let deliveries = std::iter::from_fn(|| self.deliver_next());
        internal::detached_here(|| deliveries.filter(|&was_heard| was_heard).count())
    }

    fn take_posts(&self) {
        let (routes, taken) = (self.routes.borrow(), &mut *self.taken.borrow_mut());
        self.queue.begin_drain(&mut taken.posts, taken.routes.len(), |lease, buffer| {
            let route = buffer.zip(routes.get(&lease.route)).map(|(buffer, route)| {
                route.take_values(buffer);
                Rc::clone(route)
            });
            taken.routes.push((lease, route));
        });
    }

    /// Delivers one post, if one is left, and says whether it was heard.
    #[inline]
    fn deliver_next(&self) -> Option<bool> {
        let mut taken = self.taken.borrow_mut();
        let Some(posts) = taken.posts.front_mut() else {
            taken.posts.shrink_to(SPARE_ROOM);
            let _finished = mem::take(&mut taken.routes);
            drop(taken);
            return None;
        };
        posts.count -= 1;
        let place = posts.place;
        if posts.count == 0 {
            taken.posts.pop_front();
        }
        let (id, route) = (taken.routes[place].0.route, taken.routes[place].1.clone());
        drop(taken);
        self.queue.make_room();

        let Some(route) = route else { return Some(false) };
        let was_heard = self.heap.try_mutate(|mc| route.deliver_next(mc)) == Ok(true);
        if !was_heard {
            self.queue.close_route(id);
            self.drop_closed_routes();
        }
        Some(was_heard)
    }

    /// Keeps `callback` on this thread, and returns what any thread can call to have it queued.
    #[track_caller]
    pub(super) fn park<A: Send + 'static>(
        &self,
        callback: impl FnOnce(&Mutation<'_, M>, A) + 'static,
    ) -> impl FnOnce(A) + Send + 'static {
        let (lease, callback) = (Lease::of_new_route::<A>(&self.queue), Cell::new(Some(callback)));
        self.add_route(&lease, move |mc, args| callback.take().map(|run| run(mc, args)).is_some());
        let site = Location::caller();
        // A pool's thread must not wait for this one, which may be waiting for the pool.
        move |args| _ = Lease::post(&Arc::new(lease), WhenFull::Overflow, site, args, identity)
    }

    /// Has `handler` take the posts of a route. The route closes when it returns `false`.
    pub(super) fn add_route<A: 'static>(
        &self,
        lease: &Lease,
        handler: impl Fn(&Mutation<'_, M>, A) -> bool + 'static,
    ) {
        let route = Rc::new(RouteOf { values: RefCell::default(), handler });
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
        queues.retain(|queue| !queue.is_closed());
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
        queue.for_each_site(|site, count| *counts.entry(site).or_default() += count);
    }
    let mut counts = Vec::from_iter(counts);
    counts.sort_unstable();
    counts
}
