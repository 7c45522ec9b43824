//! What the tasks of one heap share: the executor and the failure hook.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use crate::{AnyGc, Gc, HeapRef, Local, Mode, Mutation, Trace};
use ephemeron_gc::internal;
use ephemeron_gc::internal::sync::{self, Mutex};

use super::failure::{Failure, Report};
use super::state::{Stop, TaskCell};
use super::{Site, TaskError, TaskFn, TaskMode, gather};

/// Has the tasks of `heap` run by `spawn`, which passes each to an executor. It replaces any earlier
/// one, for the tasks that start from now on.
///
/// `spawn` is called inside a scope, so it should queue the task and not wait for it.
///
/// | Executor | `spawn` |
/// |---|---|
/// | tokio, shared heap | `move \|task\| _ = handle.spawn(task)` |
/// | tokio, local heap | `\|task\| _ = tokio::task::spawn_local(task)` |
/// | futures' `LocalPool` | `move \|task\| _ = spawner.spawn_local(task)` |
/// | glib | `\|task\| _ = glib::spawn_future_local(task)` |
pub fn set_executor<M: TaskMode>(
    heap: &impl AsRef<HeapRef<M>>,
    spawn: impl Fn(Runnable<M>) + TaskFn<M>,
) {
    let executor = spawn.into_executor();
    let _replaced =
        heap.as_ref().try_mutate(|mc| sync::lock(&Runtime::of(mc).0).executor.replace(executor));
}

/// Executors and hooks are users' values, so neither is called or dropped under the lock.
pub(super) struct Runtime<M: TaskMode>(Mutex<State<M>>);

struct State<M: TaskMode> {
    executor: Option<Arc<M::Executor>>,
    hook: Option<Arc<M::Hook>>,
}

/// The runtime's place in the heap.
#[derive(Trace)]
#[trace(role = Service("{heap}"))]
pub(super) struct RuntimeSlot<M: Mode + TaskMode>(#[trace(skip)] HeapsRuntime<M>);

struct HeapsRuntime<M: TaskMode>(Arc<Runtime<M>>);

impl<M: TaskMode> Drop for HeapsRuntime<M> {
    /// An executor may own its tasks, which own the runtime.
    fn drop(&mut self) {
        let _executor = sync::lock(&self.0.0).executor.take();
    }
}

impl<M: TaskMode> Runtime<M> {
    pub(super) fn of(mc: &Mutation<'_, M>) -> Arc<Self> {
        /// A singleton is `Send + Sync`, which a pointer to a local heap's slot is only if erased.
        #[derive(Trace)]
        #[trace(role = Service("{heap}"))]
        struct Tasks<'gc>(AnyGc<'gc>);

        let tasks = internal::hidden_singleton(mc, 1, || {
            let state = State { executor: None, hook: None };
            let slot = RuntimeSlot(HeapsRuntime(Arc::new(Self(Mutex::new(state)))));
            Tasks(Gc::erase(internal::alloc(mc, slot, M::admit_runtime())))
        });
        tasks.0.downcast::<RuntimeSlot<M>>(mc).expect("a heap has one mode").0.0.clone()
    }

    /// The runtime of a heap that has an executor.
    #[track_caller]
    pub(super) fn with_executor(mc: &Mutation<'_, M>) -> Arc<Self> {
        let runtime = Self::of(mc);
        let has_executor = sync::lock(&runtime.0).executor.is_some();
        assert!(has_executor, "this heap has no executor: call `task::set_executor` first");
        runtime
    }

    pub(super) fn spawn(&self, runnable: Runnable<M>) {
        let executor = sync::lock(&self.0).executor.clone();
        if let Some(executor) = executor {
            executor(runnable);
        }
    }

    /// Passes on an error that nobody awaits, if it is a failure.
    ///
    /// It goes through the executor because it may come to light in a destructor or in `close`,
    /// where neither a panic nor a hook's dialog belongs.
    pub(super) fn report(&self, error: TaskError, site: Site) {
        if error.is_failure() {
            self.spawn(Runnable(Some(Job::Failure(self.prepare_report("a task", site, error)))));
        }
    }

    pub(super) fn prepare_report(
        &self,
        what: &'static str,
        site: Site,
        error: TaskError,
    ) -> Report<M> {
        let hook = sync::lock(&self.0).hook.clone();
        Report { failure: Failure::new(what, site, &error), error, hook }
    }

    pub(super) fn replace_hook(&self, hook: Arc<M::Hook>) -> Option<Arc<M::Hook>> {
        sync::lock(&self.0).hook.replace(hook)
    }
}

/// A task, for an executor to poll: what the function given to [`set_executor`] receives.
///
/// On a shared heap it is `Send`. Dropping it ends the task as [`Abandoned`](TaskError::Abandoned).
#[must_use = "dropping a `Runnable` abandons its task: pass it to an executor"]
pub struct Runnable<M: TaskMode = Local>(Option<Job<M>>);

enum Job<M: TaskMode> {
    Task(Arc<TaskCell<M>>),
    Failure(Report<M>),
}

impl<M: TaskMode> Runnable<M> {
    pub(super) fn of(task: Arc<TaskCell<M>>) -> Self {
        Self(Some(Job::Task(task)))
    }
}

impl<M: TaskMode> Future for Runnable<M> {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        if let Some(Job::Task(task)) = &self.0 {
            std::task::ready!(gather::suspended(|| task.run(context)));
        }
        if let Some(Job::Failure(report)) = self.0.take() {
            report.deliver_or_panic();
        }
        Poll::Ready(())
    }
}

impl<M: TaskMode> Drop for Runnable<M> {
    fn drop(&mut self) {
        match self.0.take() {
            Some(Job::Task(task)) => task.stop(Stop::Abandoned),
            Some(Job::Failure(report)) => report.deliver_or_print(),
            None => {}
        }
    }
}

impl<M: TaskMode> Unpin for Runnable<M> {}

impl<M: TaskMode> fmt::Debug for Runnable<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Runnable").finish_non_exhaustive()
    }
}
