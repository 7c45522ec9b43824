//! A thread that does a shared heap's collecting.

use std::any::Any;
use std::fmt;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use super::{FirstPanic, Heap, HeapRef, Pacing};
use crate::Shared;
use crate::sys::sync::Ordering::Relaxed;
use crate::sys::sync::{self, Arc, AtomicBool, Deadline, Mutex, thread};

/// The allocation by which the thread may fall behind before other threads collect again.
const SLACK_BYTES: usize = 16 << 20;
/// How long the thread waits for scopes to end before it checks whether it is still wanted.
const PATIENCE: Duration = Duration::from_millis(20);
/// The gap between the slices of a collection that no allocation is driving.
const REST: Duration = Duration::from_millis(2);

/// Keeps a thread collecting a shared heap. [`Heap::collect_in_background`] makes one.
///
/// Dropping it ends and joins the thread, and scope exits collect again. It does not keep the heap
/// alive.
///
/// # Panics
///
/// If a destructor, finalizer or `Trace` impl panics on the thread, collection goes on. Dropping the
/// guard continues the first such panic, unless it has been [taken](Self::take_panic).
#[must_use = "dropping a `BackgroundCollector` ends its thread"]
pub struct BackgroundCollector {
    worker: Arc<Worker>,
    thread: Option<thread::JoinHandle<()>>,
}

struct Worker {
    heap: HeapRef<Shared>,
    /// Ordered by the gate's lock.
    is_dismissed: AtomicBool,
    panics: Mutex<FirstPanic>,
}

impl Heap<Shared> {
    /// Starts a thread that runs the heap's [automatic](Pacing::Automatic) pauses, and the
    /// destructors and finalizers after them, in place of the threads that leave scopes.
    ///
    /// It also finishes a collection that is in progress when the program goes idle. Scopes still
    /// wait out each pause. If the thread falls 16 MiB of allocation behind, or an eighth of the
    /// heap's limit, other threads collect too. A collection that is asked for runs as before.
    ///
    /// ```
    /// use ephemeron::sync::prelude::*;
    ///
    /// let heap = Heap::shared();
    /// let _collector = heap.collect_in_background()?;
    /// while heap.stats().collections[0] == 0 {
    ///     heap.mutate(|mc| _ = mc.alloc([0_u64; 32]));
    /// }
    /// # Ok::<(), std::io::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the system refuses to start a thread.
    pub fn collect_in_background(&self) -> io::Result<BackgroundCollector> {
        let worker = Arc::new(Worker {
            heap: self.downgrade(),
            is_dismissed: AtomicBool::new(false),
            panics: Mutex::new(FirstPanic::default()),
        });
        let threads_worker = worker.clone();
        let builder = thread::Builder::new().name("ephemeron-collector".into());
        let thread = builder.spawn(move || threads_worker.run())?;
        let core = worker.heap.core();
        core.gate.add_helper(match core.settings.pacing {
            Pacing::Automatic => SLACK_BYTES.min(core.settings.limit / 8) as u64,
            Pacing::Manual | Pacing::Stress => 0,
        });
        Ok(BackgroundCollector { worker, thread: Some(thread) })
    }
}

impl Worker {
    fn run(&self) {
        let core = self.heap.core();
        let mut next_slice = None;
        while core.gate.await_summons(next_slice, || self.is_dismissed.load(Relaxed)) {
            // After a refusal the summons still stands, unless another thread has collected.
            if let Ok(world) = core.gate.stop(PATIENCE) {
                let mut panics = FirstPanic::default();
                panics.keep(catch_unwind(AssertUnwindSafe(|| self.heap.pace(world))));
                sync::lock(&self.panics).merge(panics);
            }
            let is_collecting = core.collection.lock().collector.in_progress().is_some();
            next_slice = is_collecting.then(|| Deadline::after(REST));
        }
    }

    fn take_panics(&self) -> FirstPanic {
        std::mem::take(&mut sync::lock(&self.panics))
    }
}

impl BackgroundCollector {
    /// The first panic on the thread since the last call. The panic hook has seen every one.
    pub fn take_panic(&self) -> Option<Box<dyn Any + Send>> {
        catch_unwind(AssertUnwindSafe(|| self.worker.take_panics().resume())).err()
    }
}

impl Drop for BackgroundCollector {
    fn drop(&mut self) {
        self.worker.is_dismissed.store(true, Relaxed);
        self.worker.heap.core().gate.remove_helper();
        // A guard that is stored in the heap can be dropped by its own thread.
        let other = self.thread.take().filter(|it| it.thread().id() != thread::current().id());
        let mut later = FirstPanic::default();
        later.keep(other.map_or(Ok(()), thread::JoinHandle::join));
        let mut panics = self.worker.take_panics();
        panics.merge(later);
        panics.resume();
    }
}

impl fmt::Debug for BackgroundCollector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("BackgroundCollector").field(&self.worker.heap).finish()
    }
}
