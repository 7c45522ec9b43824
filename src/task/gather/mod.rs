//! Awaiting the async handlers of a raise.
//!
//! A raise is synchronous and stays on its thread. So the raiser opens a list in a thread-local, and
//! each async handler that is called meanwhile adds its task. Other handlers and raises pay nothing.

mod postponed;

use std::collections::VecDeque;
use std::fmt;
use std::mem;
use std::panic::Location;
use std::pin::Pin;
use std::task::{Context, Poll};

use ephemeron_gc::internal;

use super::handle::Handle;
use super::runtime::Runtime;
use super::state::{Outcome, Stop, TaskCell};
use super::waiting::Ambient;
use super::{Failures, Site, TaskError, TaskMode};
use crate::{Event, Local, Mutation};
use postponed::Postponed;
pub(super) use postponed::Waiter;
pub(crate) use postponed::{Waiters, wait_for_announcer};

/// Runs `raise`, and returns a future of all the async handlers that it has started on this thread,
/// through nested raises too.
///
/// It is for whatever raises on your behalf, such as a property's `set`. For an event, there is
/// [`raise_async`](RaiseAsync::raise_async).
///
/// A property that is set inside a [batch](crate::reactive::batch) or an effect announces its change
/// when the update ends. The future then also includes every async handler that starts there. A
/// change that an observable list or property has to announce later, on any thread, is waited for too.
pub fn gather<M: TaskMode>(mc: &Mutation<'_, M>, raise: impl FnOnce()) -> Handlers<M> {
    let (running, postponed) = collect(mc, None, raise);
    Handlers { runtime: Runtime::of(mc).clone(), running, postponed, failures: Vec::new() }
}

/// The runs that `raise` starts, and the list that gets those which it leaves for later.
#[inline]
fn collect<M: TaskMode>(
    mc: &Mutation<'_, M>,
    postponed: Option<Postponed<M>>,
    raise: impl FnOnce(),
) -> (VecDeque<Handle<M>>, Option<Postponed<M>>) {
    let outer = M::ambient(|ambient| {
        let (heap, polls, handles) = (internal::heap_id(mc), ambient.polls, VecDeque::new());
        ambient.gathering.replace(Gathering { heap, polls, handles, postponed })
    });
    let _outer = Restore(outer.flatten());
    let postponed_writes = || mc.as_local().map(|mc| mc.graph().postponed_writes.get());
    let before = postponed_writes();
    raise();
    let inner = M::ambient(|ambient| ambient.gathering.take()).flatten();
    let (running, mut postponed) = inner.map(|it| (it.handles, it.postponed)).unwrap_or_default();
    if let Some(local) = mc.as_local().filter(|_| postponed_writes() != before) {
        postponed::wait_for_the_update(local, Runtime::of(mc), &mut postponed);
    }
    (running, postponed)
}

/// Raising an [`Event`] so that its async handlers can be awaited. It is in the preludes.
pub trait RaiseAsync<'gc, A: ?Sized, M: TaskMode> {
    /// Calls every handler now, whichever panic, and returns a future that completes when the async
    /// ones have, with each failure of either kind.
    ///
    /// ```
    /// use ephemeron::prelude::*;
    /// use ephemeron::task::{self, Overlap};
    /// use futures::{executor::LocalPool, task::LocalSpawnExt};
    ///
    /// let (heap, mut pool) = (Heap::new(), LocalPool::new());
    /// let spawner = pool.spawner();
    /// task::set_executor(&heap, move |task| _ = spawner.spawn_local(task));
    ///
    /// let (_editor, saved) = heap.mutate(|mc| {
    ///     let (saving, editor) = (Event::<()>::new(), mc.alloc("editor"));
    ///     saving.listen_async(mc, editor, Overlap::All, |_, ()| async { Err("the disk is full") });
    ///     (mc.root(editor), saving.raise_async(mc, &()))
    /// });
    /// let failures = pool.run_until(saved).unwrap_err();
    /// assert_eq!(failures.to_string(), "a handler failed: the disk is full");
    /// ```
    fn raise_async(&self, mc: &Mutation<'gc, M>, args: &A) -> Handlers<M>;
}

impl<'gc, A: ?Sized, M: TaskMode> RaiseAsync<'gc, A, M> for Event<'gc, A, M> {
    #[track_caller]
    fn raise_async(&self, mc: &Mutation<'gc, M>, args: &A) -> Handlers<M> {
        let (mut panics, site) = (Vec::new(), Location::caller());
        let mut handlers = gather(mc, || panics = self.raise_isolated(mc, args));
        for panic in panics {
            handlers.failures.push((TaskError::Panicked(panic), site));
        }
        handlers
    }
}

/// A future of the async handlers that a raise has started, and of their failures.
///
/// A run whose owner ends before it does has failed, with [`TaskError::Cancelled`]. One that a later
/// raise [replaces](super::Overlap::Latest) has not. The handlers run whether or not this is awaited.
/// If it is dropped first, their errors and panics go to the [failure hook](super::on_failure).
#[must_use = "await it for the handlers' failures, or use `raise`"]
pub struct Handlers<M: TaskMode = Local> {
    runtime: Runtime<M>,
    running: VecDeque<Handle<M>>,
    postponed: Option<Postponed<M>>,
    failures: Vec<(TaskError, Site)>,
}

impl<M: TaskMode> Future for Handlers<M> {
    type Output = Result<(), Failures>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let Self { running, postponed, failures, .. } = self.get_mut();
        if let Some(list) = postponed {
            running.extend(std::task::ready!(list.poll_handles(context.waker())));
            *postponed = None;
        }
        while let Some(Handle(task)) = running.front() {
            match std::task::ready!(task.poll_outcome(context.waker())) {
                Outcome::Returned(_) | Outcome::Stopped(Stop::Cancelled) => {}
                other => {
                    let site = task.lock().origin.site;
                    failures.extend(other.into_result().err().map(|error| (error, site)));
                }
            }
            running.pop_front();
        }
        if failures.is_empty() {
            return Poll::Ready(Ok(()));
        }
        Poll::Ready(Err(Failures(failures.drain(..).map(|(error, _)| error).collect())))
    }
}

impl<M: TaskMode> Drop for Handlers<M> {
    fn drop(&mut self) {
        let failures = self.failures.drain(..).filter(|(error, _)| error.is_failure());
        failures.for_each(|(error, site)| self.runtime.report(error, site));
    }
}

impl<M: TaskMode> fmt::Debug for Handlers<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Handlers").finish_non_exhaustive()
    }
}

impl<M: TaskMode> Unpin for Handlers<M> {}

/// The runs that a call of [`gather`] has collected so far.
pub(super) struct Gathering<M: TaskMode> {
    heap: u64,
    /// What a task raises is not gathered, even if a handler's nested event loop polls it.
    polls: usize,
    handles: VecDeque<Handle<M>>,
    postponed: Option<Postponed<M>>,
}

impl<M: TaskMode> Ambient<M> {
    /// The gathering that a raise in `mc` adds to.
    #[inline]
    fn gathering_in(&mut self, mc: &Mutation<'_, M>) -> Option<&mut Gathering<M>> {
        self.gathering
            .as_mut()
            .filter(|it| it.heap == internal::heap_id(mc) && it.polls == self.polls)
    }
}

/// Puts back the gathering that was open before, even after a panic.
struct Restore<M: TaskMode>(Option<Gathering<M>>);

impl<M: TaskMode> Drop for Restore<M> {
    fn drop(&mut self) {
        let _inner = M::ambient(|ambient| mem::replace(&mut ambient.gathering, self.0.take()));
    }
}

/// Gives a handler's new run to each raiser that is gathering them.
#[inline]
pub(super) fn offer<M: TaskMode>(mc: &Mutation<'_, M>, runtime: &Runtime<M>, run: &TaskCell<M>) {
    let mut is_taken = false;
    let mut handle =
        || Handle::of(if mem::replace(&mut is_taken, true) { run.follow() } else { run.clone() });
    M::ambient(|ambient| {
        let own = ambient.gathering_in(mc).and_then(|gathering| {
            gathering.handles.push_back(handle());
            gathering.postponed.as_ref()
        });
        if mc.as_local().is_some_and(|mc| mc.graph().queue_began.get() != 0) {
            let state = runtime.lock();
            let others = state.awaiting_update.iter().map(|waiter| &waiter.0);
            others
                .filter(|list| own.is_none_or(|own| !own.is(list)))
                .for_each(|it| it.add([handle()]));
        }
    });
}
