//! Subscriptions whose end can be waited for.
//!
//! A raise keeps no record of the calls that it is making, and should not pay for one. So the record
//! belongs to the subscription: its handler notes its thread on the way in and out, under a lock that
//! also says whether the subscription has ended. Once it has, the record can only shrink.
//!
//! A thread must not wait for a call that cannot return before it does. That is its own call, further
//! up the stack, and any call whose thread is itself waiting for this one, directly or through others.
//! Each waiter enters what it waits for in one table for the heap, and first leaves out the threads
//! from which that table leads back to itself. So the table never has a cycle.

use std::fmt;
use std::sync::Arc;

use ephemeron_gc::internal;
use ephemeron_gc::internal::sync::{self, Condvar, Mutex};
use ephemeron_weak::internal::{listen_as, name_of};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::{Gc, Rootable, Shared, Subscribe, SubscriptionId, Trace};
use crate::{Mutation, Subscription};

/// As [`Subscribe::listen`], with a guard that can wait.
#[track_caller]
pub(crate) fn listen_joinable<'gc, T: Rootable<'gc> + ?Sized, A: ?Sized + 'gc>(
    event: &(impl Subscribe<'gc, A, Shared> + ?Sized),
    mc: &Mutation<'gc, Shared>,
    owner: Gc<'gc, T>,
    handler: impl Fn(Gc<'gc, T>, &Mutation<'gc, Shared>, &A) + Send + Sync + 'static,
) -> JoinableSubscription {
    let calls = Arc::new(Calls::default());
    let theirs = calls.clone();
    let id = listen_as(event, mc, owner, name_of(&handler), move |owner, mc, args| {
        theirs.run(|| handler(owner, mc, args));
    });
    JoinableSubscription::new(mc, event.guard(mc, id), calls)
}

/// A [`Subscription`] that can also wait for the calls that other threads have begun.
/// [`listen_joinable`](crate::bridge::SubscribeExt::listen_joinable) makes one.
///
/// Dropping it unsubscribes without waiting. It keeps nothing alive, so the listener may store it.
#[derive(Trace)]
#[must_use = "dropping a `JoinableSubscription` unsubscribes"]
pub struct JoinableSubscription {
    id: SubscriptionId,
    #[trace(skip)]
    guard: Mutex<Option<Subscription<Shared>>>,
    #[trace(skip)]
    calls: Arc<Calls>,
    #[trace(skip)]
    waits: Arc<Mutex<Waits>>,
}

impl JoinableSubscription {
    #[inline]
    fn new(mc: &Mutation<'_, Shared>, guard: Subscription<Shared>, calls: Arc<Calls>) -> Self {
        #[derive(Trace)]
        #[trace(role = Service("{heap}"))]
        struct HeapWaits(#[trace(skip)] Arc<Mutex<Waits>>);

        let make = || HeapWaits(Arc::new(Mutex::new(Waits::default())));
        let waits = internal::hidden_singleton(mc, 0, make).0.clone();
        Self { id: guard.id(), guard: Mutex::new(Some(guard)), calls, waits }
    }

    /// The subscription that it guards.
    pub fn id(&self) -> SubscriptionId {
        self.id
    }

    /// Ends the subscription, if nothing else has, and blocks until the calls that other threads have
    /// begun have returned. No call starts afterwards.
    ///
    /// It does not wait for a call that could never return meanwhile: one further up this thread's
    /// stack, or one that is itself waiting here for this thread. It returns `false` if such a call
    /// is still running, and `true` if none is, so that what the handler uses can be freed.
    ///
    /// Like any wait, it deadlocks if the caller holds a lock or a borrow that the handler needs.
    #[inline] // So that a program with no shared heap does not compile that heap's events.
    pub fn unsubscribe_and_wait(&self) -> bool {
        sync::lock(&self.calls.state).has_ended = true;
        let guard = sync::lock(&self.guard).take();
        drop(guard);

        let this_thread = sync::thread_token();
        let awaited = sync::lock(&self.waits).begin(this_thread, &self.calls);
        let mut state = sync::lock(&self.calls.state);
        while state.threads.iter().any(|thread| awaited.contains(thread)) {
            state = sync::wait(&self.calls.returned, state);
        }
        let is_quiet = state.threads.is_empty();
        drop(state);
        sync::lock(&self.waits).0.remove(&this_thread);
        is_quiet
    }
}

impl fmt::Debug for JoinableSubscription {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("JoinableSubscription").field(&self.id).finish()
    }
}

/// From [`sync::thread_token`].
type Thread = usize;

#[derive(Default)]
struct Calls {
    state: Mutex<CallState>,
    returned: Condvar,
}

#[derive(Default)]
struct CallState {
    has_ended: bool,
    /// The thread of each running call.
    threads: Vec<Thread>,
}

impl Calls {
    fn run(&self, call: impl FnOnce()) {
        struct Running<'a>(&'a Calls, Thread);
        impl Drop for Running<'_> {
            fn drop(&mut self) {
                let mut state = sync::lock(&self.0.state);
                let index = state.threads.iter().rposition(|&thread| thread == self.1);
                state.threads.swap_remove(index.expect("a running call is on record"));
                if state.has_ended {
                    self.0.returned.notify_all();
                }
            }
        }
        let (thread, mut state) = (sync::thread_token(), sync::lock(&self.state));
        if !state.has_ended {
            state.threads.push(thread);
            drop(state);
            let _running = Running(self, thread);
            call();
        }
    }

    fn threads(&self) -> Vec<Thread> {
        sync::lock(&self.state).threads.clone()
    }
}

/// For each waiting thread, the subscription and the threads whose calls of it are awaited.
#[derive(Default)]
struct Waits(FxHashMap<Thread, (Arc<Calls>, Vec<Thread>)>);

impl Waits {
    /// Enters `waiter`, and returns the threads that it may wait for.
    fn begin(&mut self, waiter: Thread, calls: &Arc<Calls>) -> Vec<Thread> {
        let mut awaited = calls.threads();
        awaited.retain(|&thread| !self.leads(thread, waiter));
        self.0.insert(waiter, (calls.clone(), awaited.clone()));
        awaited
    }

    /// Whether `from` is `to`, or cannot go on until `to` does.
    fn leads(&self, from: Thread, to: Thread) -> bool {
        let (mut stack, mut seen) = (vec![from], FxHashSet::default());
        while let Some(thread) = stack.pop() {
            if thread == to {
                return true;
            }
            if let Some((calls, awaited)) = self.0.get(&thread).filter(|_| seen.insert(thread)) {
                // A call that has returned holds up nobody, though its waiter may not be awake yet.
                stack.extend(calls.threads().into_iter().filter(|it| awaited.contains(it)));
            }
        }
        false
    }
}
