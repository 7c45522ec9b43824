//! The queue between a dispatcher and its ports.
//!
//! Each route has a buffer of its own type of value, and one list gives the order of the posts. So a
//! post takes one lock and allocates nothing. A drain takes the lock once, to move everything to the
//! dispatcher's side. What it has yet to deliver still counts towards the queue's capacity.
//!
//! Values and the wake-up hook are the user's, so none is dropped or called under the lock. Nor is a
//! [`Lease`], whose destructor takes it.

use std::any::Any;
use std::collections::VecDeque;
use std::mem;
use std::time::Duration;

use ephemeron_gc::internal::Site;
use ephemeron_gc::internal::sync::Ordering::Relaxed;
use ephemeron_gc::internal::sync::{self, Arc, AtomicU64, Condvar, Deadline, Mutex, MutexGuard};
use rustc_hash::FxHashMap;

use super::{HAS_THREADS, PostError};

/// Names a handler that stays on the dispatcher's thread.
pub(super) type RouteId = u64;
/// A `VecDeque` of the values of one route.
pub(super) type Buffer = dyn Any + Send;
pub(super) type Hook = std::sync::Arc<dyn Fn() + Send + Sync>;

/// The entries that an empty buffer keeps room for. The rest of a burst's memory is given back.
pub(super) const SPARE_ROOM: usize = 1024;

/// Consecutive posts from one line to one route.
#[derive(Clone, Copy)]
pub(super) struct Posts {
    /// The route's place among those that have been posted to since the last drain.
    pub(super) place: usize,
    pub(super) count: u64,
    site: Site,
}

struct OpenRoute {
    buffer: Box<Buffer>,
    /// Its place in `State::posted_to`, if it is there.
    place: Option<usize>,
}

/// What a post does about a full queue.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum WhenFull {
    /// On the dispatcher's own thread, it refuses.
    Wait,
    /// On the dispatcher's own thread, it overflows.
    WaitOrOverflow,
    Refuse,
    Overflow,
}

pub(super) struct Queue {
    state: Mutex<State>,
    /// How many posts a drain has taken and not begun to deliver. Only the dispatcher writes it.
    undelivered: AtomicU64,
    has_room: Condvar,
    has_posts: Condvar,
    capacity: Option<u64>,
    /// The dispatcher's thread, which would wait for room for ever.
    home: usize,
}

#[derive(Default)]
struct State {
    order: Vec<Posts>,
    /// The sum of the counts in `order`.
    queued: u64,
    /// The routes in `order`. Their leases keep them open though their ports are dropped.
    posted_to: Vec<Arc<Lease>>,
    open_routes: FxHashMap<RouteId, OpenRoute>,
    is_closed: bool,
    hook: Option<Hook>,
    /// Whether the hook has run since the last drain began.
    is_woken: bool,
    /// Threads that wait on either condition. With none, a signal's system call is saved.
    waiters: usize,
    last_route: RouteId,
    /// Routes whose handlers the dispatcher has yet to drop.
    closed_routes: Vec<RouteId>,
    /// Whether those are worth a drain, because they own users' closures.
    wakes_for_closed_routes: bool,
}

type Guard<'a> = MutexGuard<'a, State>;

impl Queue {
    pub(super) fn new(capacity: Option<usize>, wakes_for_closed_routes: bool) -> Self {
        Self {
            state: Mutex::new(State { wakes_for_closed_routes, ..State::default() }),
            undelivered: AtomicU64::new(0),
            has_room: Condvar::new(),
            has_posts: Condvar::new(),
            capacity: capacity.map(|capacity| capacity as u64),
            home: sync::thread_token(),
        }
    }

    #[inline]
    fn lock(&self) -> Guard<'_> {
        sync::lock(&self.state)
    }

    #[inline]
    fn pending(&self, state: &State) -> u64 {
        state.queued + self.undelivered.load(Relaxed)
    }

    /// Locks the queue once a post may go ahead or its route has closed. `None` refuses the post.
    #[inline]
    fn lock_with_room(&self, route: RouteId, when_full: WhenFull) -> Option<Guard<'_>> {
        match self.capacity {
            None => Some(self.lock()),
            Some(capacity) => self.wait_for_room(capacity, route, when_full),
        }
    }

    fn wait_for_room(
        &self,
        capacity: u64,
        route: RouteId,
        when_full: WhenFull,
    ) -> Option<Guard<'_>> {
        let mut state = self.lock();
        while self.pending(&state) >= capacity && state.open_routes.contains_key(&route) {
            match (when_full, sync::thread_token() == self.home) {
                (WhenFull::Overflow, _) | (WhenFull::WaitOrOverflow, true) => break,
                (WhenFull::Refuse, _) | (WhenFull::Wait, true) => return None,
                (WhenFull::Wait | WhenFull::WaitOrOverflow, false) => {}
            }
            state.waiters += 1;
            state = sync::wait(&self.has_room, state);
            state.waiters -= 1;
        }
        Some(state)
    }

    /// Records a post whose value is in its route's buffer.
    #[inline(always)]
    fn posted(&self, mut state: Guard<'_>, place: usize, site: Site) {
        state.queued += 1;
        match state.order.last_mut() {
            Some(last) if last.place == place && std::ptr::eq(last.site, site) => {
                last.count += 1;
            }
            _ => state.order.push(Posts { place, count: 1, site }),
        }
        if state.waiters > 0 {
            self.has_posts.notify_one();
        }
        if !state.is_woken {
            self.wake(state);
        }
    }

    /// Runs the hook, if a drain has work and has not been asked for.
    fn wake(&self, mut state: Guard<'_>) {
        let has_closed = state.wakes_for_closed_routes && !state.closed_routes.is_empty();
        if (has_closed || self.pending(&state) > 0) && !mem::replace(&mut state.is_woken, true) {
            let hook = state.hook.clone();
            drop(state);
            hook.inspect(|hook| hook());
        }
    }

    pub(super) fn set_hook(&self, hook: Hook) {
        let mut state = self.lock();
        let _old = state.hook.replace(hook);
        state.is_woken = false;
        self.wake(state);
    }

    /// Moves all the posts to the end of `taken`, with `first_place` added to their places. It gives
    /// `take_route` each of their routes in order of place, with its buffer if it is open.
    ///
    /// Later posts run the hook again.
    pub(super) fn begin_drain(
        &self,
        taken: &mut VecDeque<Posts>,
        first_place: usize,
        mut take_route: impl FnMut(Arc<Lease>, Option<&mut Buffer>),
    ) {
        let state = &mut *self.lock();
        state.is_woken = false;
        self.undelivered.store(self.pending(state), Relaxed);
        state.queued = 0;
        taken.extend(state.order.drain(..).map(|it| Posts { place: first_place + it.place, ..it }));
        for lease in state.posted_to.drain(..) {
            let buffer = state.open_routes.get_mut(&lease.route).map(|route| {
                route.place = None;
                &mut *route.buffer
            });
            take_route(lease, buffer);
        }
        state.order.shrink_to(SPARE_ROOM);
        state.posted_to.shrink_to(SPARE_ROOM);
    }

    /// Makes room for one post, as the drain begins to deliver one.
    #[inline]
    pub(super) fn make_room(&self) {
        self.undelivered.store(self.undelivered.load(Relaxed) - 1, Relaxed);
        if self.capacity.is_some() && self.lock().waiters > 0 {
            self.has_room.notify_one();
        }
    }

    /// Runs the hook for what a drain left behind.
    pub(super) fn end_drain(&self) {
        self.wake(self.lock());
    }

    pub(super) fn wait_for_post(&self, timeout: Duration) -> bool {
        let deadline = Deadline::after(timeout);
        let mut state = self.lock();
        while HAS_THREADS && self.pending(&state) == 0 && !state.is_closed {
            state.waiters += 1;
            state = sync::wait_until(&self.has_posts, &self.state, state, deadline);
            state.waiters -= 1;
            if deadline.has_passed() {
                break;
            }
        }
        self.pending(&state) > 0
    }

    pub(super) fn len(&self) -> usize {
        self.pending(&self.lock()) as usize
    }

    /// Tells `visit` how many posts from which line wait for the next drain.
    pub(super) fn for_each_site(&self, mut visit: impl FnMut(Site, usize)) {
        self.lock().order.iter().for_each(|posts| visit(posts.site, posts.count as usize));
    }

    pub(super) fn is_closed(&self) -> bool {
        self.lock().is_closed
    }

    /// Refuses later posts, and drops the values that no drain has taken.
    pub(super) fn close_route(&self, route: RouteId) {
        let mut state = self.lock();
        let Some(_unheard) = state.open_routes.remove(&route) else { return };
        state.closed_routes.push(route);
        if state.waiters > 0 {
            self.has_room.notify_all();
        }
        if state.wakes_for_closed_routes { self.wake(state) } else { drop(state) }
    }

    pub(super) fn take_closed_routes(&self) -> Vec<RouteId> {
        mem::take(&mut self.lock().closed_routes)
    }

    pub(super) fn close(&self) {
        let mut state = self.lock();
        (state.is_closed, state.queued, state.order) = (true, 0, Vec::new());
        let unwanted =
            (mem::take(&mut state.posted_to), mem::take(&mut state.open_routes), state.hook.take());
        drop(state);
        self.has_room.notify_all();
        self.has_posts.notify_all();
        drop(unwanted);
    }
}

/// Closes a route when it is dropped.
pub(super) struct Lease {
    queue: Arc<Queue>,
    pub(super) route: RouteId,
}

impl Lease {
    /// Opens a route for values of type `A`, unless the queue is closed.
    pub(super) fn of_new_route<A: Send + 'static>(queue: &Arc<Queue>) -> Self {
        Self::with_buffer(queue, Box::new(VecDeque::<A>::new()))
    }

    fn with_buffer(queue: &Arc<Queue>, buffer: Box<Buffer>) -> Self {
        let mut state = queue.lock();
        state.last_route += 1;
        let route = state.last_route;
        if !state.is_closed {
            state.open_routes.insert(route, OpenRoute { buffer, place: None });
        }
        Self { queue: queue.clone(), route }
    }

    /// A second lease. The route closes with whichever goes first.
    pub(super) fn twin(&self) -> Self {
        Self { queue: self.queue.clone(), route: self.route }
    }

    /// Queues what `convert` makes of `value`, which is of the route's type.
    #[inline]
    pub(super) fn post<T, A: 'static>(
        this: &Arc<Self>,
        when_full: WhenFull,
        site: Site,
        value: T,
        convert: impl FnOnce(T) -> A,
    ) -> Result<(), PostError<T>> {
        let Some(mut state) = this.queue.lock_with_room(this.route, when_full) else {
            return Err(PostError::Full(value));
        };
        let State { open_routes, posted_to, .. } = &mut *state;
        let Some(route) = open_routes.get_mut(&this.route) else {
            return Err(PostError::Closed(value));
        };
        values_in(&mut *route.buffer).push_back(convert(value));
        let place = *route.place.get_or_insert_with(|| {
            posted_to.push(this.clone());
            posted_to.len() - 1
        });
        this.queue.posted(state, place, site);
        Ok(())
    }

    pub(super) fn is_closed(&self) -> bool {
        !self.queue.lock().open_routes.contains_key(&self.route)
    }

    pub(super) fn close(&self) {
        self.queue.close_route(self.route);
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.close();
    }
}

#[inline]
pub(super) fn values_in<A: 'static>(buffer: &mut Buffer) -> &mut VecDeque<A> {
    buffer.downcast_mut().expect("a route is sent only its own type")
}
