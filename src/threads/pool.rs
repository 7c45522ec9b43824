//! Where asynchronous calls run.

use std::cell::Cell;
use std::fmt;

use ephemeron_gc::internal::catch;
use ephemeron_gc::internal::sync::{self, Arc, Mutex};

/// Runs jobs on other threads. Any `Fn(Job)` is a pool, so adapting one takes a line.
///
/// ```
/// use ephemeron::sync::prelude::*;
/// use ephemeron::threads::{BeginWork, Job};
///
/// let thread_per_job = |job: Job| _ = std::thread::spawn(|| job.run());
/// let heap = Heap::shared();
/// let call = heap.begin_work_on(&thread_per_job, || 6 * 7, |_, _| {}, ());
/// assert_eq!(call.end_invoke().unwrap(), 42);
/// ```
pub trait Pool {
    /// Arranges for [`Job::run`] to be called. A pool that cannot do so drops the job.
    fn spawn(&self, job: Job);
}

impl<F: Fn(Job) + ?Sized> Pool for F {
    fn spawn(&self, job: Job) {
        self(job);
    }
}

/// The pool behind `begin_invoke` and `begin_work`: that of the crate
/// [blocking](https://docs.rs/blocking), which is made for jobs that block.
///
/// It takes jobs in order, starts threads as they are needed, up to 500, and ends idle ones. A
/// thread finishes one job before it takes another, so a handler may wait, or use rayon. In a loom
/// model, each job gets a loom thread.
///
/// # Panics
///
/// Spawning panics on WebAssembly, where it has no threads.
#[cfg(feature = "thread-pool")]
#[derive(Clone, Copy, Debug, Default)]
pub struct DefaultPool;

#[cfg(feature = "thread-pool")]
impl Pool for DefaultPool {
    fn spawn(&self, job: Job) {
        if cfg!(target_family = "wasm") {
            panic!(
                "the default pool has no threads on WebAssembly: pass a `Pool` to the `_on` form"
            );
        }
        #[cfg(not(loom))]
        blocking::unblock(|| job.run()).detach();
        #[cfg(loom)]
        sync::thread_builder().spawn(|| job.run()).expect("loom starts a thread or panics");
    }
}

/// One asynchronous call, for a [`Pool`] to run.
///
/// Dropping it instead completes the call with [`Abandoned`](super::InvokeError::Abandoned).
#[must_use = "dropping a job abandons its call"]
pub struct Job(pub(super) Arc<Task>);

impl Job {
    /// Makes the call and then runs or queues its callback. It does not panic.
    pub fn run(self) {
        let was_in_job = IS_IN_JOB.with(|flag| flag.replace(true));
        self.0.settle(Turn::Run);
        IS_IN_JOB.with(|flag| flag.set(was_in_job));
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        self.0.settle(Turn::Abandon);
    }
}

impl fmt::Debug for Job {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Job").finish_non_exhaustive()
    }
}

sync::thread_local! {
    #[allow(clippy::missing_const_for_thread_local, reason = "loom's macro has no such form")]
    static IS_IN_JOB: Cell<bool> = Cell::new(false);
}

#[derive(Clone, Copy)]
pub(super) enum Turn {
    Run,
    Abandon,
}

type Body = Box<dyn FnOnce(Turn) + Send>;

/// The body of a job, which goes to the first thread that asks.
pub(super) struct Task(Mutex<Option<Body>>);

impl Task {
    pub(super) fn empty() -> Self {
        Self(Mutex::new(None))
    }

    pub(super) fn fill(&self, body: impl FnOnce(Turn) + Send + 'static) {
        *sync::lock(&self.0) = Some(Box::new(body));
    }

    /// Runs the task here if this is a pool's thread, so that jobs that wait for jobs cannot use up
    /// the pool.
    pub(super) fn help(&self) {
        if IS_IN_JOB.with(Cell::get) {
            self.settle(Turn::Run);
        }
    }

    fn settle(&self, turn: Turn) {
        let body = sync::lock(&self.0).take();
        if let Some(body) = body {
            contain(|| body(turn));
        }
    }
}

/// Runs code whose panic has no caller to go to. The panic hook has reported it, as for a detached
/// thread.
pub(crate) fn contain(code: impl FnOnce()) {
    if let Err(payload) = catch(code) {
        // A payload's own `Drop` may panic too.
        catch(|| drop(payload)).unwrap_or_else(std::mem::forget);
    }
}
