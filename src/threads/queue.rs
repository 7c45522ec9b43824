//! The queue between a dispatcher and its ports.
//!
//! Messages and the wake-up hook are users' values, so none is dropped or called under the lock.

use std::any::Any;
use std::collections::VecDeque;
use std::mem;
use std::panic::Location;
use std::time::Duration;

use ephemeron_gc::internal::sync::{self, Arc, Condvar, Deadline, Mutex, MutexGuard};
use rustc_hash::FxHashSet;

use super::{HAS_THREADS, PostError};

/// Names a handler that stays on the dispatcher's thread.
pub(super) type RouteId = u64;
pub(super) type Parcel = Box<dyn Any + Send>;
pub(super) type Hook = std::sync::Arc<dyn Fn() + Send + Sync>;
pub(super) type Site = &'static Location<'static>;

pub(super) struct Message {
    /// Without a route, the parcel is a closure to call.
    pub(super) lease: Option<Arc<Lease>>,
    pub(super) parcel: Parcel,
    pub(super) site: Site,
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
    has_room: Condvar,
    has_messages: Condvar,
    capacity: usize,
    /// The dispatcher's thread, which would wait for room for ever.
    home: usize,
}

#[derive(Default)]
struct State {
    messages: VecDeque<Message>,
    /// How many have left the queue, so that nested drains agree on where each ends.
    taken: u64,
    is_closed: bool,
    hook: Option<Hook>,
    /// Whether the hook has run since the last drain began.
    is_woken: bool,
    /// Threads that wait on either condition. With none, a signal's system call is saved.
    waiters: usize,
    last_route: RouteId,
    open_routes: FxHashSet<RouteId>,
    /// Routes whose handlers the dispatcher has yet to drop.
    closed_routes: Vec<RouteId>,
    /// Whether those are worth a drain, because they own users' lambdas.
    wakes_for_closed_routes: bool,
}

impl State {
    fn accepts(&self, route: Option<RouteId>) -> bool {
        !self.is_closed && route.is_none_or(|route| self.open_routes.contains(&route))
    }
}

impl Queue {
    pub(super) fn new(capacity: usize) -> Self {
        Self {
            state: Mutex::new(State::default()),
            has_room: Condvar::new(),
            has_messages: Condvar::new(),
            capacity,
            home: sync::thread_token(),
        }
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        sync::lock(&self.state)
    }

    pub(super) fn post<T>(
        &self,
        route: Option<RouteId>,
        when_full: WhenFull,
        value: T,
        wrap: impl FnOnce(T) -> Message,
    ) -> Result<(), PostError<T>> {
        let mut state = self.lock();
        loop {
            if !state.accepts(route) {
                return Err(PostError::Closed(value));
            } else if state.messages.len() < self.capacity {
                break;
            }
            match (when_full, sync::thread_token() == self.home) {
                (WhenFull::Overflow, _) | (WhenFull::WaitOrOverflow, true) => break,
                (WhenFull::Refuse, _) | (WhenFull::Wait, true) => {
                    return Err(PostError::Full(value));
                }
                (WhenFull::Wait | WhenFull::WaitOrOverflow, false) => {}
            }
            state.waiters += 1;
            state = sync::wait(&self.has_room, state);
            state.waiters -= 1;
        }
        state.messages.push_back(wrap(value));
        if state.waiters > 0 {
            self.has_messages.notify_one();
        }
        wake(state);
        Ok(())
    }

    pub(super) fn wake_for_closed_routes(&self) {
        self.lock().wakes_for_closed_routes = true;
    }

    pub(super) fn set_hook(&self, hook: Hook) {
        let mut state = self.lock();
        let _old = state.hook.replace(hook);
        state.is_woken = false;
        wake(state);
    }

    /// Returns the position at which this drain ends. Later messages run the hook again.
    pub(super) fn begin_drain(&self) -> u64 {
        let mut state = self.lock();
        state.is_woken = false;
        state.taken + state.messages.len() as u64
    }

    pub(super) fn take_before(&self, end: u64) -> Option<Message> {
        let mut state = self.lock();
        let message = (state.taken < end).then(|| state.messages.pop_front())??;
        state.taken += 1;
        if state.waiters > 0 {
            self.has_room.notify_one();
        }
        Some(message)
    }

    /// Runs the hook for what a drain left behind, and gives back the memory of a burst.
    pub(super) fn end_drain(&self) {
        const KEPT_SLOTS: usize = 1024;
        let mut state = self.lock();
        if state.messages.is_empty() {
            state.messages.shrink_to(KEPT_SLOTS);
        }
        wake(state);
    }

    pub(super) fn wait_for_message(&self, timeout: Duration) -> bool {
        let deadline = Deadline::after(timeout);
        let mut state = self.lock();
        while HAS_THREADS && state.messages.is_empty() && !state.is_closed {
            state.waiters += 1;
            state = sync::wait_until(&self.has_messages, &self.state, state, deadline);
            state.waiters -= 1;
            if deadline.has_passed() {
                break;
            }
        }
        !state.messages.is_empty()
    }

    pub(super) fn len(&self) -> usize {
        self.lock().messages.len()
    }

    pub(super) fn for_each_site(&self, visit: impl FnMut(Site)) {
        self.lock().messages.iter().map(|message| message.site).for_each(visit);
    }

    pub(super) fn accepts(&self, route: Option<RouteId>) -> bool {
        self.lock().accepts(route)
    }

    pub(super) fn close_route(&self, route: RouteId) {
        let mut state = self.lock();
        if state.open_routes.remove(&route) {
            state.closed_routes.push(route);
            if state.waiters > 0 {
                self.has_room.notify_all();
            }
            if state.wakes_for_closed_routes {
                wake(state);
            }
        }
    }

    pub(super) fn take_closed_routes(&self) -> Vec<RouteId> {
        mem::take(&mut self.lock().closed_routes)
    }

    pub(super) fn close(&self) {
        let mut state = self.lock();
        state.is_closed = true;
        let unwanted = (mem::take(&mut state.messages), state.hook.take());
        drop(state);
        self.has_room.notify_all();
        self.has_messages.notify_all();
        drop(unwanted);
    }
}

fn wake(mut state: MutexGuard<'_, State>) {
    let has_closed = state.wakes_for_closed_routes && !state.closed_routes.is_empty();
    if (has_closed || !state.messages.is_empty()) && !mem::replace(&mut state.is_woken, true) {
        let hook = state.hook.clone();
        drop(state);
        hook.inspect(|hook| hook());
    }
}

/// Closes a route when it is dropped.
pub(super) struct Lease {
    pub(super) queue: Arc<Queue>,
    pub(super) route: RouteId,
}

impl Lease {
    pub(super) fn of_new_route(queue: &Arc<Queue>) -> Self {
        let mut state = queue.lock();
        state.last_route += 1;
        let route = state.last_route;
        state.open_routes.insert(route);
        Self { queue: queue.clone(), route }
    }

    /// A second lease. The route closes with whichever goes first.
    pub(super) fn twin(&self) -> Self {
        Self { queue: self.queue.clone(), route: self.route }
    }

    pub(super) fn post<T: Send + 'static>(
        this: &Arc<Self>,
        when_full: WhenFull,
        site: Site,
        value: T,
    ) -> Result<(), PostError<T>> {
        let wrap = |value| Message { lease: Some(this.clone()), parcel: Box::new(value), site };
        this.queue.post(Some(this.route), when_full, value, wrap)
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
