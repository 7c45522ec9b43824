//! Where asynchronous calls run.

use std::cell::Cell;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};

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

/// The pool behind `begin_invoke` and `begin_work`: a [rayon](https://docs.rs/rayon-core) pool of
/// its own, started on first use, with a thread for each core and at least four.
///
/// # Panics
///
/// Spawning panics if the system refuses to start the threads.
#[cfg(all(feature = "thread-pool", not(loom)))]
#[derive(Clone, Copy, Debug, Default)]
pub struct DefaultPool;

#[cfg(all(feature = "thread-pool", not(loom)))]
impl Pool for DefaultPool {
    fn spawn(&self, job: Job) {
        // Not rayon's global pool: jobs may block, and would stall the program's parallel loops.
        static POOL: std::sync::OnceLock<rayon_core::ThreadPool> = std::sync::OnceLock::new();
        let start = || {
            rayon_core::ThreadPoolBuilder::new()
                .num_threads(std::thread::available_parallelism().map_or(1, usize::from).max(4))
                .thread_name(|index| format!("ephemeron-pool-{index}"))
                .build()
                .expect("the thread pool could not start: pass a `Pool` of your own")
        };
        POOL.get_or_init(start).spawn_fifo(|| job.run());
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
pub(super) fn contain(code: impl FnOnce()) {
    if let Err(payload) = catch_unwind(AssertUnwindSafe(code)) {
        // A payload's own `Drop` may panic too.
        catch_unwind(AssertUnwindSafe(|| drop(payload))).unwrap_or_else(std::mem::forget);
    }
}
