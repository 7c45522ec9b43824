//! Awaiting the async handlers of a raise.
//!
//! A raise is synchronous and stays on its thread. So the raiser opens a list in a thread-local, and
//! each async handler that is called meanwhile adds its task. Other handlers and raises pay nothing.

use std::any::Any;
use std::cell::RefCell;
use std::collections::VecDeque;
use std::fmt;
use std::panic::Location;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use crate::{Gc, HandlerPanic, Local, Mutation, Rootable};
use ephemeron_gc::internal::{self, sync};

use super::handle::Handle;
use super::runtime::Runtime;
use super::{Failures, Site, TaskError, TaskMode};
use crate::Event;

/// Runs `raise`, and returns a future of all the async handlers that it has started on this thread,
/// through nested raises too.
///
/// It is for whatever raises on your behalf, such as a property's `set`. For an event, there is
/// [`Event::raise_async`].
pub fn gather<M: TaskMode>(mc: &Mutation<'_, M>, raise: impl FnOnce()) -> Handlers<M> {
    let handles = Box::new(VecDeque::<Handle<M>>::new());
    let _outer = Restore(replace(Some(Gathering { heap: internal::heap_id(mc), handles })));
    raise();
    let handles = replace(None).and_then(|gathering| gathering.handles.downcast().ok());
    let running = handles.map(|handles| *handles).unwrap_or_default();
    Handlers { runtime: Runtime::of(mc), running, failures: Vec::new() }
}

/// Raising an [`Event`] so that its async handlers can be awaited. It is in the preludes.
pub trait RaiseAsync<'gc, A: ?Sized, M: TaskMode> {
    /// Calls every handler now, whichever panic, and returns a future that completes when the async
    /// ones have, with each failure of either kind.
    ///
    /// ```
    /// use ephemeron::prelude::*;
    /// use ephemeron::task::{self, ListenAsync, Overlap};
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

    /// Like [`raise_async`](Self::raise_async), with a [`sender`](Mutation::sender).
    fn raise_async_from<S: Rootable<'gc> + ?Sized>(
        &self,
        mc: &Mutation<'gc, M>,
        sender: Gc<'gc, S>,
        args: &A,
    ) -> Handlers<M>;
}

impl<'gc, A: ?Sized, M: TaskMode> RaiseAsync<'gc, A, M> for Event<'gc, A, M> {
    #[track_caller]
    fn raise_async(&self, mc: &Mutation<'gc, M>, args: &A) -> Handlers<M> {
        Handlers::of_isolated(mc, || self.raise_isolated(mc, args))
    }

    #[track_caller]
    fn raise_async_from<S: Rootable<'gc> + ?Sized>(
        &self,
        mc: &Mutation<'gc, M>,
        sender: Gc<'gc, S>,
        args: &A,
    ) -> Handlers<M> {
        Handlers::of_isolated(mc, || self.raise_isolated_from(mc, sender, args))
    }
}

/// A future of the async handlers that a raise has started, and of their failures.
///
/// A run that is cancelled, by a later raise or by its owner's end, has not failed. The handlers run
/// whether or not this is awaited. If it is dropped first, their failures go to
/// [`on_failure`](super::on_failure).
#[must_use = "await it for the handlers' failures, or use `raise`"]
pub struct Handlers<M: TaskMode = Local> {
    runtime: Arc<Runtime<M>>,
    running: VecDeque<Handle<M>>,
    failures: Vec<(TaskError, Site)>,
}

impl<M: TaskMode> Handlers<M> {
    #[track_caller]
    fn of_isolated(mc: &Mutation<'_, M>, raise: impl FnOnce() -> Vec<HandlerPanic>) -> Self {
        let (mut panics, site) = (Vec::new(), Location::caller());
        let mut handlers = gather(mc, || panics = raise());
        handlers.failures.extend(panics.into_iter().map(|it| (TaskError::Panicked(it), site)));
        handlers
    }
}

impl<M: TaskMode> Future for Handlers<M> {
    type Output = Result<(), Failures>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let Self { running, failures, .. } = self.get_mut();
        while let Some(Handle(task)) = running.front() {
            match std::task::ready!(task.poll_outcome(context.waker())) {
                Ok(()) | Err(TaskError::Cancelled) => {}
                Err(error) => failures.push((error, task.origin.site)),
            }
            running.pop_front();
        }
        let failures: Vec<_> = failures.drain(..).map(|(error, _)| error).collect();
        Poll::Ready(if failures.is_empty() { Ok(()) } else { Err(Failures(failures)) })
    }
}

impl<M: TaskMode> Drop for Handlers<M> {
    fn drop(&mut self) {
        self.failures.drain(..).for_each(|(error, site)| self.runtime.report(error, site));
    }
}

impl<M: TaskMode> fmt::Debug for Handlers<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Handlers").finish_non_exhaustive()
    }
}

struct Gathering {
    heap: u64,
    /// A `VecDeque<Handle<M>>`, for that heap's mode.
    handles: Box<dyn Any>,
}

sync::thread_local! {
    #[allow(clippy::missing_const_for_thread_local, reason = "loom's macro has no such form")]
    static GATHERING: RefCell<Option<Gathering>> = RefCell::new(None);
}

fn replace(gathering: Option<Gathering>) -> Option<Gathering> {
    GATHERING.try_with(|current| current.replace(gathering)).ok().flatten()
}

struct Restore(Option<Gathering>);

impl Drop for Restore {
    fn drop(&mut self) {
        replace(self.0.take());
    }
}

/// Gives a handler's task to the raiser that is gathering them, or else detaches it.
pub(super) fn offer<M: TaskMode>(mc: &Mutation<'_, M>, handle: Handle<M>) {
    let mut current = Restore(replace(None));
    if let Some(gathering) = current.0.as_mut().filter(|it| it.heap == internal::heap_id(mc))
        && let Some(handles) = gathering.handles.downcast_mut::<VecDeque<Handle<M>>>()
    {
        handles.push_back(handle);
    }
}

/// Polls a task. What it raises is its own affair, even if a handler's nested event loop polls it.
pub(super) fn suspended<R>(poll: impl FnOnce() -> R) -> R {
    let _outer = Restore(replace(None));
    poll()
}
