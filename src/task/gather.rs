//! Awaiting the async handlers of a raise.
//!
//! A raise is synchronous and stays on its thread. So the raiser opens a list in a thread-local, and
//! each async handler that is called meanwhile adds its task. Other handlers and raises pay nothing.
//!
//! A property that is set during an update calls its listeners only when that update ends. The raiser
//! then also leaves a [`Postponed`] list with the heap, which gets every run that the update's effects
//! and listeners start. If several lists want one run, all but the first get a follower of it.

use std::collections::VecDeque;
use std::fmt;
use std::mem;
use std::panic::Location;
use std::pin::Pin;
use std::task::{Context, Poll, Waker};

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
///
/// A property that is set inside a [batch](crate::reactive::batch) or an effect announces its change
/// when the update ends. The future then also includes every async handler that starts there.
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
    let postponed_writes = || mc.as_local().map(|mc| mc.graph().postponed_writes.get());
    let before = postponed_writes();
    raise();
    let inner = M::ambient(|ambient| ambient.gathering.take()).flatten();
    let running = inner.map(|inner| inner.handles).unwrap_or_default();
    let runtime = Runtime::of(mc).clone();
    let update = mc.as_local().filter(|_| postponed_writes() != before);
    let postponed = update.and_then(|mc| Postponed::until_the_update_ends(mc, &runtime));
    Handlers { runtime, running, postponed, failures: Vec::new() }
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
}

/// Puts back the gathering that was open before, even after a panic.
struct Restore<M: TaskMode>(Option<Gathering<M>>);

impl<M: TaskMode> Drop for Restore<M> {
    fn drop(&mut self) {
        let _inner = M::ambient(|ambient| mem::replace(&mut ambient.gathering, self.0.take()));
    }
}

/// The runs that an update starts as it ends, for a raiser whose writes it has postponed.
#[derive(Clone)]
pub(super) struct Postponed<M: TaskMode>(M::Locked<PostponedRuns<M>>);

struct PostponedRuns<M: TaskMode> {
    handles: Vec<Handle<M>>,
    has_update_ended: bool,
    raiser: Option<Waker>,
}

impl<M: TaskMode> Postponed<M> {
    /// A new list, unless the writes were in a batch of the raiser's own, which has ended.
    fn until_the_update_ends(mc: &Mutation<'_>, runtime: &Runtime<M>) -> Option<Self> {
        let graph = mc.graph();
        if graph.holds.get() == 0 && graph.depth.get() == 0 {
            return None;
        }
        let runs = PostponedRuns { handles: Vec::new(), has_update_ended: false, raiser: None };
        let (list, runtime) = (Self(M::locked(runs)), runtime.clone());
        runtime.lock().postponed.push(list.clone());
        graph.is_unsettled.set(true);
        graph.afterwards.borrow_mut().push(Box::new(move || {
            let lists = mem::take(&mut runtime.lock().postponed);
            lists.iter().for_each(Self::finish);
        }));
        Some(list)
    }

    fn finish(&self) {
        let mut runs = M::lock(&self.0);
        runs.has_update_ended = true;
        let raiser = runs.raiser.take();
        drop(runs);
        raiser.into_iter().for_each(Waker::wake);
    }

    fn poll_handles(&self, waker: &Waker) -> Poll<Vec<Handle<M>>> {
        let mut runs = M::lock(&self.0);
        if runs.has_update_ended {
            return Poll::Ready(mem::take(&mut runs.handles));
        }
        runs.raiser = Some(waker.clone());
        Poll::Pending
    }
}

/// Gives a handler's new run to each raiser that is gathering them.
#[inline]
pub(super) fn offer<M: TaskMode>(mc: &Mutation<'_, M>, runtime: &Runtime<M>, run: &TaskCell<M>) {
    let mut is_taken = false;
    let mut handle =
        || Handle::of(if mem::replace(&mut is_taken, true) { run.follow() } else { run.clone() });
    M::ambient(|ambient| {
        if let Some(gathering) = &mut ambient.gathering
            && gathering.heap == internal::heap_id(mc)
            && gathering.polls == ambient.polls
        {
            gathering.handles.push_back(handle());
        }
    });
    if mc.as_local().is_some_and(|mc| mc.graph().queue_began.get() != 0) {
        for list in &runtime.lock().postponed {
            M::lock(&list.0).handles.push(handle());
        }
    }
}
