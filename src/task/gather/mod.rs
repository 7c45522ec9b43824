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
pub(super) use postponed::Postponed;
pub(crate) use postponed::{caught_up, left_to};

/// Runs `raise`, and returns a future of all the async handlers that it has started on this thread,
/// through nested raises too.
///
/// It is for whatever raises on your behalf, such as a property's `set`. For an event, there is
/// [`raise_async`](RaiseAsync::raise_async).
///
/// A property that is set inside a [batch](crate::reactive::batch) or an effect announces its change
/// when the update ends. The future then also includes every async handler that starts there. So it
/// does for an observable list or property that is still announcing an earlier change, on any thread.
pub fn gather<M: TaskMode>(mc: &Mutation<'_, M>, raise: impl FnOnce()) -> Handlers<M> {
    let (runtime, heap) = (Runtime::of(mc), internal::heap_id(mc));
    let outer = M::ambient(|ambient| {
        let (polls, handles, postponed) = (ambient.polls, VecDeque::new(), Vec::new());
        ambient.gathering.replace(Gathering { heap, polls, handles, postponed })
    });
    let _outer = Restore(outer.flatten());
    let postponed_writes = || mc.as_local().map(|mc| mc.graph().postponed_writes.get());
    let before = postponed_writes();
    raise();
    let inner = M::ambient(|ambient| ambient.gathering.take()).flatten();
    let (running, mut postponed) = inner.map(|it| (it.handles, it.postponed)).unwrap_or_default();
    let update = mc.as_local().filter(|_| postponed_writes() != before);
    postponed.extend(update.and_then(|mc| Postponed::until_the_update_ends(mc, runtime)));
    Handlers { runtime: runtime.clone(), running, postponed, failures: Vec::new() }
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
    postponed: Vec<Postponed<M>>,
    failures: Vec<(TaskError, Site)>,
}

impl<M: TaskMode> Future for Handlers<M> {
    type Output = Result<(), Failures>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let Self { running, postponed, failures, .. } = self.get_mut();
        while let Some(list) = postponed.last() {
            running.extend(std::task::ready!(list.poll_handles(context.waker())));
            postponed.pop();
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
    /// The announcements that it has left changes to.
    postponed: Vec<Postponed<M>>,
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
        let mut own = &[][..];
        if let Some(gathering) = ambient.gathering_in(mc) {
            gathering.handles.push_back(handle());
            own = &gathering.postponed;
        }
        for list in &runtime.lock().postponed {
            if list.wants_runs(mc) && !own.iter().any(|own| own.is(list)) {
                list.add(handle());
            }
        }
    });
}
