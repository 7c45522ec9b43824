//! What the tasks of one heap share: the executor, the failure hook and the nursery.

use std::collections::VecDeque;
use std::fmt;
use std::ops::DerefMut;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use ephemeron_gc::internal::graph::working;
use ephemeron_gc::internal::{self, detached_here};

use super::failure::{Failure, Report};
use super::gather::Waiter;
use super::owner::Nursery;
use super::state::{Stop, TaskCell};
use super::{Site, TaskError, TaskFn, TaskMode};
use crate::{AnyGc, Gc, HeapRef, Local, Mode, Mutation, Trace};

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
        heap.as_ref().try_mutate(|mc| Runtime::of(mc).lock().executor.replace(executor));
}

/// Executors and hooks are users' values, so neither is called or dropped under the lock.
#[derive(Clone)]
pub(super) struct Runtime<M: TaskMode>(M::Locked<State<M>>);

pub(super) struct State<M: TaskMode> {
    pub(super) heap: HeapRef<M>,
    pub(super) nursery: Nursery<M>,
    pub(super) awaiting_update: Vec<Waiter<M>>,
    /// In the order of their changes, each with the address of its observable.
    pub(super) awaiting_announcers: VecDeque<(usize, Waiter<M>)>,
    executor: Option<M::Executor>,
    hook: Option<Arc<M::Hook>>,
}

/// The runtime's place in the heap.
#[derive(Trace)]
#[trace(role = Service("{heap}"))]
pub(super) struct RuntimeObject<M: Mode + TaskMode>(#[trace(skip)] Owned<M>);

struct Owned<M: TaskMode>(Runtime<M>);

impl<M: TaskMode> Drop for Owned<M> {
    /// An executor may own its tasks, which own the runtime.
    fn drop(&mut self) {
        let _executor = self.0.lock().executor.take();
    }
}

impl<M: TaskMode> Runtime<M> {
    pub(super) fn of<'gc>(mc: &Mutation<'gc, M>) -> &'gc Self {
        /// A singleton is `Send + Sync`, which a pointer to a local heap's object is only if erased.
        #[derive(Trace)]
        #[trace(role = Service("{heap}"))]
        struct Tasks<'gc>(AnyGc<'gc>);

        let tasks = internal::hidden_singleton(mc, 1, || {
            let state = State {
                heap: mc.heap(),
                nursery: Nursery::EMPTY,
                awaiting_update: Vec::new(),
                awaiting_announcers: VecDeque::new(),
                executor: None,
                hook: None,
            };
            let object = RuntimeObject(Owned(Self(M::locked(state))));
            Tasks(Gc::erase(internal::alloc(mc, object, M::admit_runtime())))
        });
        let object = tasks.0.downcast::<RuntimeObject<M>>(mc).expect("a heap has one mode");
        &Gc::get_ref(object).0.0
    }

    pub(super) fn lock(&self) -> impl DerefMut<Target = State<M>> {
        M::lock(&self.0)
    }

    /// The executor, which the heap must have.
    #[track_caller]
    pub(super) fn executor(&self) -> M::Executor {
        let executor = self.lock().executor.clone();
        let Some(executor) = executor else {
            panic!("this heap has no executor: call `task::set_executor` first")
        };
        executor
    }

    /// Passes on an error that nobody awaits.
    ///
    /// It goes through the executor because it may come to light in a destructor or in `close`,
    /// where neither a panic nor a hook's dialog belongs.
    #[cold]
    pub(super) fn report(&self, error: TaskError, site: Site) {
        let report = self.prepare_report("a task", site, error);
        let report = Box::new((report, self.lock().heap.clone()));
        let (runnable, executor) =
            (Runnable(Some(Job::Failure(report))), self.lock().executor.clone());
        if let Some(executor) = executor {
            executor(runnable);
        }
    }

    pub(super) fn prepare_report(
        &self,
        what: &'static str,
        site: Site,
        error: TaskError,
    ) -> Report<M> {
        let hook = self.lock().hook.clone();
        Report { failure: Failure::new(what, site, &error), error, hook }
    }

    pub(super) fn replace_hook(&self, hook: Arc<M::Hook>) -> Option<Arc<M::Hook>> {
        self.lock().hook.replace(hook)
    }
}

/// A task, for an executor to poll: what the function given to [`set_executor`] receives.
///
/// On a shared heap it is `Send`. Dropping it ends the task as [`Abandoned`](TaskError::Abandoned).
#[must_use = "dropping a `Runnable` abandons its task: pass it to an executor"]
pub struct Runnable<M: TaskMode = Local>(Option<Job<M>>);

enum Job<M: TaskMode> {
    Task(TaskCell<M>),
    Failure(Box<(Report<M>, HeapRef<M>)>),
}

impl<M: TaskMode> Runnable<M> {
    pub(super) fn of(task: TaskCell<M>) -> Self {
        Self(Some(Job::Task(task)))
    }
}

impl<M: TaskMode> Future for Runnable<M> {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        if let Some(Job::Task(task)) = &self.0 {
            std::task::ready!(task.run(context));
        }
        if let Some(Job::Failure(report)) = self.0.take() {
            let (report, heap) = *report;
            // The error may hold a `Root`, which a leak check on another thread should not blame.
            let _working = working(&heap);
            detached_here(|| report.deliver_or_panic());
        }
        Poll::Ready(())
    }
}

impl<M: TaskMode> Drop for Runnable<M> {
    fn drop(&mut self) {
        match self.0.take() {
            Some(Job::Task(task)) => task.stop(Stop::Abandoned),
            Some(Job::Failure(report)) => report.0.deliver_or_print(),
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
