//! Starting a task, and awaiting it.

use std::any::type_name;
use std::fmt;
use std::panic::Location;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use crate::{Gc, Local, Mode, Mutation, Rootable, Trace, WeakRoot};
use ephemeron_gc::internal::sync::{self, Mutex};

use super::mode::Output;
use super::runtime::Runtime;
use super::state::{Origin, Stop, TaskCell, Work};
use super::{HandlerOutput, Runnable, Site, TaskError, TaskFuture, TaskMode};

/// Runs the future that `start` returns on the heap's executor, for as long as `owner` lives.
///
/// `start` gets a weak handle of `owner`. The future is dropped when `owner` is closed or collected,
/// or the heap is dropped. It should not hold a `Root` of `owner` across an `await`, since `owner`
/// could then not be collected. If `owner` is closed already, the future is never polled.
///
/// ```
/// use ephemeron::{close, prelude::*, task::{self, TaskError}};
/// use futures::{executor::LocalPool, future::pending, task::LocalSpawnExt};
///
/// let (heap, mut pool) = (Heap::new(), LocalPool::new());
/// let spawner = pool.spawner();
/// task::set_executor(&heap, move |task| _ = spawner.spawn_local(task));
///
/// let page = heap.mutate(|mc| mc.root(mc.alloc("inbox")));
/// let (length, endless) = page.with(|mc, page| {
///     let length = task::spawn(mc, page, |page| async move { page.with(|_, page| page.len()) });
///     (length, task::spawn(mc, page, |_| pending::<()>()))
/// });
/// assert_eq!(pool.run_until(length).unwrap(), Some(5));
///
/// page.with(|mc, page| close(mc, page));
/// assert!(matches!(pool.run_until(endless), Err(TaskError::Cancelled)));
/// ```
///
/// # Panics
///
/// If the heap has no [executor](super::set_executor).
#[track_caller]
pub fn spawn<'gc, T: Rootable<'gc> + ?Sized, F: TaskFuture<M>, M: TaskMode>(
    mc: &Mutation<'gc, M>,
    owner: Gc<'gc, T>,
    start: impl FnOnce(WeakRoot<T::Static, M>) -> F,
) -> Task<F::Output, M> {
    let task = Task::new(mc, Runtime::with_executor(mc), owner, start);
    task.handle.schedule();
    task
}

/// Like [`spawn`], but returns the task as a future, to await or to pass to any executor yourself.
/// The heap needs no executor.
///
/// ```
/// use ephemeron::{prelude::*, task::{self, TaskError}};
/// use futures::{executor::block_on, future::pending};
///
/// let heap = Heap::new();
/// let endless = heap.mutate(|mc| task::bind(mc, mc.alloc("a page"), |_| pending::<()>()));
/// heap.collect();
/// assert!(matches!(block_on(endless), Err(TaskError::Cancelled)));
/// ```
#[track_caller]
pub fn bind<'gc, T: Rootable<'gc> + ?Sized, F: TaskFuture<M>, M: TaskMode>(
    mc: &Mutation<'gc, M>,
    owner: Gc<'gc, T>,
    start: impl FnOnce(WeakRoot<T::Static, M>) -> F,
) -> Bound<F::Output, M> {
    let task = Task::new(mc, Runtime::of(mc), owner, start);
    Bound { runnable: Runnable::of(task.handle.0.clone()), task }
}

/// Like [`spawn`], for a future that fails as a handler does: by returning an error too.
#[track_caller]
pub(crate) fn spawn_handler<'gc, T: ?Sized, F, M: TaskMode>(
    mc: &Mutation<'gc, M>,
    owner: Gc<'gc, T>,
    name: &'static str,
    site: Site,
    future: F,
) -> Task<(), M>
where
    F: TaskFuture<M, Output: HandlerOutput>,
{
    let origin = Origin { name, site };
    let work = Work { future: future.into_handler(), ticket: None };
    let handle = Handle(TaskCell::new(mc, Runtime::with_executor(mc), owner, origin, work));
    handle.schedule();
    Task { handle, output: Arc::new(Mutex::new(Some(()))) }
}

/// The taker of a task's outcome.
pub(super) struct Handle<M: TaskMode>(pub(super) Arc<TaskCell<M>>);

impl<M: TaskMode> Handle<M> {
    pub(super) fn schedule(&self) {
        if !self.0.has_ended() {
            self.0.runtime.spawn(Runnable::of(self.0.clone()));
        }
    }
}

impl<M: TaskMode> Drop for Handle<M> {
    fn drop(&mut self) {
        self.0.detach();
    }
}

/// The handle of a task from [`spawn`], and a future of its output.
///
/// Dropping it leaves the task running, since the task belongs to its owner. A panic then goes to
/// [`on_failure`](super::on_failure). It keeps nothing alive, so the owner may store it.
#[derive(Trace)]
pub struct Task<R: 'static, M: Mode + TaskMode = Local> {
    #[trace(skip)]
    handle: Handle<M>,
    #[trace(skip)]
    output: Output<R>,
}

impl<R, M: TaskMode> Task<R, M> {
    #[track_caller]
    fn new<'gc, T: Rootable<'gc> + ?Sized, F: TaskFuture<M, Output = R>>(
        mc: &Mutation<'gc, M>,
        runtime: Arc<Runtime<M>>,
        owner: Gc<'gc, T>,
        start: impl FnOnce(WeakRoot<T::Static, M>) -> F,
    ) -> Self {
        let output = Arc::new(Mutex::new(None));
        let future = start(mc.weak_root(owner)).into_task(output.clone());
        let origin = Origin { name: type_name::<F>(), site: Location::caller() };
        let task = TaskCell::new(mc, runtime, owner, origin, Work { future, ticket: None });
        Self { handle: Handle(task), output }
    }

    /// Drops the task's future: at once, or if it is being polled, when that poll returns.
    pub fn cancel(&self) {
        self.handle.0.stop(Stop::Cancelled);
    }

    /// Whether the task has ended, in any way, and its future has been dropped.
    pub fn is_finished(&self) -> bool {
        self.handle.0.has_ended()
    }
}

impl<R, M: TaskMode> Future for Task<R, M> {
    type Output = Result<R, TaskError>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let output = |()| sync::lock(&self.output).take().expect("a task that succeeds has output");
        self.handle.0.poll_outcome(context.waker()).map_ok(output)
    }
}

impl<R, M: TaskMode> fmt::Debug for Task<R, M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Task")
            .field("site", &format_args!("{}", self.handle.0.origin.site))
            .field("is_finished", &self.is_finished())
            .finish()
    }
}

/// A future that is dropped when its owner is closed or collected. [`bind`] makes one.
#[must_use = "a future does nothing unless it is awaited"]
pub struct Bound<R: 'static, M: TaskMode = Local> {
    runnable: Runnable<M>,
    task: Task<R, M>,
}

impl<R, M: TaskMode> Future for Bound<R, M> {
    type Output = Result<R, TaskError>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        std::task::ready!(Pin::new(&mut self.runnable).poll(context));
        Pin::new(&mut self.task).poll(context)
    }
}

impl<R, M: TaskMode> fmt::Debug for Bound<R, M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Bound").field(&self.task).finish()
    }
}
