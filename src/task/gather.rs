//! Awaiting the async handlers of a raise.
//!
//! A raise is synchronous and stays on its thread. So the raiser opens a list in a thread-local, and
//! each async handler that is called meanwhile adds its task. Other handlers and raises pay nothing.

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
use super::{Failures, Site, TaskError, TaskMode};
use crate::{Event, Local, Mutation};

/// Runs `raise`, and returns a future of all the async handlers that it has started on this thread,
/// through nested raises too.
///
/// It is for whatever raises on your behalf, such as a property's `set`. For an event, there is
/// [`raise_async`](RaiseAsync::raise_async).
pub fn gather<M: TaskMode>(mc: &Mutation<'_, M>, raise: impl FnOnce()) -> Handlers<M> {
    let heap = internal::heap_id(mc);
    let outer = M::ambient(|ambient| {
        ambient.gathering.replace(Gathering {
            heap,
            polls: ambient.polls,
            handles: VecDeque::new(),
        })
    });
    let _outer = Restore(outer.flatten());
    raise();
    let inner = M::ambient(|ambient| ambient.gathering.take()).flatten();
    let running = inner.map(|inner| inner.handles).unwrap_or_default();
    Handlers { runtime: Runtime::of(mc).clone(), running, failures: Vec::new() }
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
        handlers.failures.extend(panics.into_iter().map(|it| (TaskError::Panicked(it), site)));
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
    failures: Vec<(TaskError, Site)>,
}

impl<M: TaskMode> Future for Handlers<M> {
    type Output = Result<(), Failures>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let Self { running, failures, .. } = self.get_mut();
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
        let failures: Vec<_> = failures.drain(..).map(|(error, _)| error).collect();
        Poll::Ready(if failures.is_empty() { Ok(()) } else { Err(Failures(failures)) })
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
}

/// Puts back the gathering that was open before, even after a panic.
struct Restore<M: TaskMode>(Option<Gathering<M>>);

impl<M: TaskMode> Drop for Restore<M> {
    fn drop(&mut self) {
        let _inner = M::ambient(|ambient| mem::replace(&mut ambient.gathering, self.0.take()));
    }
}

/// Gives a handler's new run to the raiser that is gathering them, if there is one.
pub(super) fn offer<M: TaskMode>(mc: &Mutation<'_, M>, run: &TaskCell<M>) {
    M::ambient(|ambient| {
        if let Some(gathering) = &mut ambient.gathering
            && gathering.heap == internal::heap_id(mc)
            && gathering.polls == ambient.polls
        {
            gathering.handles.push_back(Handle::of(run.clone()));
        }
    });
}
