//! Starting a task, and awaiting it.

use std::any::{Any, type_name};
use std::fmt;
use std::future::poll_fn;
use std::marker::PhantomData;
use std::panic::Location;
use std::pin::Pin;
use std::task::{Context, Poll};

use ephemeron_gc::internal::{self, Callee, Identity, note_made};
use ephemeron_weak::internal::is_cleaning_up;

use super::error::{BoxError, sealed::Sealed};
use super::runtime::Runtime;
use super::state::{Origin, Stop, TaskCell};
use super::{HandlerOutput, Runnable, Site, TaskError, TaskFuture, TaskMode, TaskOutput, owner};
use crate::{Gc, Local, Mode, Mutation, Rootable, Trace, WeakRoot};

/// Runs the future that `start` returns on the heap's executor, for as long as `owner` lives.
///
/// `start` gets a weak handle of `owner`. The future is dropped when `owner` is closed or collected,
/// or the heap is dropped. It should not hold a `Root` of `owner` across an `await`, since `owner`
/// could then not be collected. If `owner` is closed already, the future is never polled.
///
/// If an effect of `owner` spawns it, it is also cancelled before that effect runs again.
///
/// An `Err` that nobody awaits goes to the [failure hook](super::on_failure), as a panic does. For
/// an output that is not a [`TaskOutput`], use [`spawn_value`].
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
pub fn spawn<'gc, T: Rootable<'gc> + ?Sized, F: TaskFuture<M, Output: TaskOutput>, M: TaskMode>(
    mc: &Mutation<'gc, M>,
    owner: Gc<'gc, T>,
    start: impl FnOnce(WeakRoot<T::Static, M>) -> F,
) -> Task<F::Output, M> {
    fn error_in<R: TaskOutput>(output: Box<dyn Any>) -> Option<BoxError> {
        output.downcast::<R>().ok()?.into_error()
    }
    let origin = Origin {
        error_in: <F::Output as Sealed>::CAN_FAIL.then_some(error_in::<F::Output>),
        ..origin::<F>(Location::caller())
    };
    let future = start(mc.weak_root(owner)).into_task();
    Task::of(Handle::spawn(mc, internal::identity(owner), origin, future))
}

/// Like [`spawn`], for an output of any type. The output is not looked into, so await it.
///
/// ```
/// use ephemeron::{prelude::*, task};
/// use futures::{executor::LocalPool, task::LocalSpawnExt};
///
/// let (heap, mut pool) = (Heap::new(), LocalPool::new());
/// let spawner = pool.spawner();
/// task::set_executor(&heap, move |task| _ = spawner.spawn_local(task));
///
/// let page = heap.mutate(|mc| mc.root(mc.alloc("inbox")));
/// let rows = page.with(|mc, page| task::spawn_value(mc, page, |_| async { vec![1, 2] }));
/// assert_eq!(pool.run_until(rows).unwrap(), [1, 2]);
/// ```
///
/// # Panics
///
/// If the heap has no [executor](super::set_executor).
#[track_caller]
#[must_use = "await the task for its output, or use `spawn`"]
pub fn spawn_value<'gc, T: Rootable<'gc> + ?Sized, F: TaskFuture<M>, M: TaskMode>(
    mc: &Mutation<'gc, M>,
    owner: Gc<'gc, T>,
    start: impl FnOnce(WeakRoot<T::Static, M>) -> F,
) -> Task<F::Output, M> {
    let future = start(mc.weak_root(owner)).into_task();
    Task::of(Handle::spawn(mc, internal::identity(owner), origin::<F>(Location::caller()), future))
}

/// Like [`spawn_value`], but returns the task as a future, to await or to pass to any executor yourself.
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
    let future = start(mc.weak_root(owner)).into_task();
    let (runtime, origin) = (Runtime::of(mc), origin::<F>(Location::caller()));
    let handle = Handle::of(TaskCell::new(runtime, origin, future));
    handle.attach(mc, runtime, internal::identity(owner));
    Bound { runnable: Runnable::of(handle.0.clone()), task: Task::of(handle) }
}

/// Like [`spawn`], for the library's own wrapper of a user's future, which is at `site`.
///
/// `last` is dropped after the future, and not while its panic unwinds. So a panic of what `last`
/// sets off is a failure of its own.
#[track_caller]
pub(crate) fn spawn_handler<'gc, T: ?Sized>(
    mc: &Mutation<'gc>,
    owner: Gc<'gc, T>,
    (name, site): (&'static str, Site),
    future: impl TaskFuture<Local, Output: HandlerOutput>,
    last: impl Sized + 'static,
) -> Task<()> {
    let mut in_order = (future.into_handler(), last);
    let future = Box::pin(poll_fn(move |context| {
        // Naming the field alone would leave `last` out of the closure.
        let both = &mut in_order;
        both.0.as_mut().poll(context)
    }));
    let origin = Origin { name, site, error_in: None };
    Task::of(Handle::spawn(mc, internal::identity(owner), origin, future))
}

pub(super) fn origin<F>(site: Site) -> Origin {
    Origin { name: type_name::<F>(), site, error_in: None }
}

/// A task that an effect has started for its own owner, and cancels before it runs again.
#[derive(Trace)]
#[trace(role = Storage("{task}"))]
struct MadeByRun<M: Mode + TaskMode>(#[trace(skip)] TaskCell<M>);

/// The taker of a task's outcome.
pub(super) struct Handle<M: TaskMode>(pub(super) TaskCell<M>);

impl<M: TaskMode> Handle<M> {
    /// The one handle of `task`, which has not been started.
    pub(super) fn of(task: TaskCell<M>) -> Self {
        task.lock().has_handle = true;
        Self(task)
    }

    /// Gives the task to `owner`, and says whether `owner` is open.
    #[track_caller]
    fn attach<'gc>(
        &self,
        mc: &Mutation<'gc, M>,
        runtime: &Runtime<M>,
        owner: Gc<'gc, Identity>,
    ) -> bool {
        let is_open = owner::attach(mc, runtime, owner, &self.0);
        note_made(mc, owner, |mc| {
            let task = mc.alloc(MadeByRun(self.0.clone()));
            Callee::opaque::<Identity, _, _>(task, |task, _, ()| task.0.stop(Stop::Cancelled))
        });
        is_open
    }

    #[track_caller]
    fn spawn<'gc>(
        mc: &Mutation<'gc, M>,
        owner: Gc<'gc, Identity>,
        origin: Origin,
        future: Pin<Box<M::Future>>,
    ) -> Self {
        let runtime = Runtime::of(mc);
        let executor = runtime.executor();
        let handle = Self::of(TaskCell::new(runtime, origin, future));
        if is_cleaning_up() {
            handle.0.lock().links().must_start = true;
        }
        if handle.attach(mc, runtime, owner) {
            executor(Runnable::of(handle.0.clone()));
        }
        handle
    }
}

impl<M: TaskMode> Drop for Handle<M> {
    fn drop(&mut self) {
        self.0.detach();
    }
}

/// The handle of a task from [`spawn`], and a future of its output.
///
/// Dropping it leaves the task running, since the task belongs to its owner. A failure then goes to
/// [`on_failure`](super::on_failure). It keeps nothing alive, so the owner may store it.
#[derive(Trace)]
pub struct Task<R: 'static, M: Mode + TaskMode = Local> {
    #[trace(skip)]
    handle: Handle<M>,
    #[trace(skip)]
    output: PhantomData<fn() -> R>,
}

impl<R, M: TaskMode> Task<R, M> {
    fn of(handle: Handle<M>) -> Self {
        Self { handle, output: PhantomData }
    }

    /// Drops the task's future: at once, or if it is being polled, when that poll returns.
    pub fn cancel(&self) {
        self.handle.0.stop(Stop::Cancelled);
    }

    /// Whether the task has ended, in any way, and its future has been dropped.
    pub fn is_finished(&self) -> bool {
        self.handle.0.lock().has_ended()
    }
}

impl<R, M: TaskMode> Future for Task<R, M> {
    type Output = Result<R, TaskError>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let value = std::task::ready!(self.handle.0.poll_outcome(context.waker())).into_result()?;
        Poll::Ready(Ok(*M::into_any(value).downcast().expect("a task gives its own output")))
    }
}

impl<R, M: TaskMode> fmt::Debug for Task<R, M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let site = self.handle.0.lock().origin.site;
        f.debug_struct("Task")
            .field("site", &format_args!("{site}"))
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
        // The handle is polled while the task waits too, so that a deadlock is traced through it.
        _ = Pin::new(&mut self.runnable).poll(context);
        Pin::new(&mut self.task).poll(context)
    }
}

impl<R, M: TaskMode> fmt::Debug for Bound<R, M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Bound").field(&self.task).finish()
    }
}

impl<R, M: TaskMode> Unpin for Task<R, M> {}
