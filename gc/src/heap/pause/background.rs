//! A thread that does a shared heap's collecting.

use std::any::Any;
use std::fmt;
use std::io;
use std::time::Duration;

use crate::Shared;
use crate::heap::{Heap, HeapRef};
use crate::space::Budget;
use crate::sys::FirstPanic;
use crate::sys::sync::Ordering::Relaxed;
use crate::sys::sync::{self, Arc, AtomicBool, Deadline, Mutex, thread};

/// The marking between looks at the gate, for which a pause may have to wait.
pub(super) const CONCURRENT_STEPS: usize = 512;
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
    /// Starts a thread that runs the heap's [automatic](crate::Pacing::Automatic) pauses, and the
    /// destructors and finalizers after them, in place of the threads that leave scopes.
    ///
    /// It also finishes a collection that is in progress when the program goes idle. Scopes wait
    /// out each pause, which [concurrent marking](crate::HeapBuilder::concurrent_marking) makes
    /// short. If the thread falls 16 MiB of allocation behind, or an eighth of the room under the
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
    /// If the system refuses to start a thread, as WebAssembly always does.
    pub fn collect_in_background(&self) -> io::Result<BackgroundCollector> {
        if cfg!(all(target_family = "wasm", target_os = "unknown")) {
            let message = "WebAssembly has no threads: call `collect_idle` from the event loop";
            return Err(io::Error::new(io::ErrorKind::Unsupported, message));
        }
        let worker = Arc::new(Worker {
            heap: self.downgrade(),
            is_dismissed: AtomicBool::new(false),
            panics: Mutex::new(FirstPanic::default()),
        });
        let threads_worker = worker.clone();
        let builder = sync::thread_builder().name("ephemeron-collector".into());
        let thread = builder.spawn(move || threads_worker.run())?;
        worker.heap.core().gate.add_helper();
        Ok(BackgroundCollector { worker, thread: Some(thread) })
    }
}

impl Worker {
    fn run(&self) {
        let core = self.heap.core();
        let (mut next_slice, is_dismissed) = (None, || self.is_dismissed.load(Relaxed));
        while core.gate.await_summons(next_slice, is_dismissed) {
            // After a refusal the summons still stands, unless another thread has collected.
            if let Ok(world) = core.gate.stop(PATIENCE) {
                let panics = self.heap.pace(world);
                sync::lock(&self.panics).merge(panics);
            }
            while core.settings.concurrent_marking
                && core.gate.await_running(is_dismissed)
                && mark_concurrently(&self.heap, CONCURRENT_STEPS)
            {}
            let collector = &core.collection.lock().collector;
            // The sooner marking is handed the new writes, the fewer there are.
            let is_handover = core.settings.concurrent_marking
                && collector.in_progress().is_some()
                && collector.suits_concurrent_marking();
            let rest = if is_handover { Duration::ZERO } else { REST };
            let is_finalizing = || {
                !core.settings.defer_finalizers && core.handles.lock().has_unfinished_finalizer()
            };
            let is_unfinished = collector.in_progress().is_some() || is_finalizing();
            next_slice = is_unfinished.then(|| Deadline::after(rest));
        }
    }

    fn take_panics(&self) -> FirstPanic {
        std::mem::take(&mut sync::lock(&self.panics))
    }
}

/// Does about `steps` of an older collection's marking while scopes run, and says whether more can
/// be done without a pause.
///
/// # Panics
///
/// If the heap was not built for that.
pub fn mark_concurrently(heap: &HeapRef<Shared>, steps: usize) -> bool {
    let (core, mut budget) = (heap.core(), Budget::of(steps));
    assert!(core.settings.concurrent_marking, "build the heap with `concurrent_marking(true)`");
    // A pause takes this lock too, so the two never overlap.
    let state = &mut *core.collection.lock();
    let has_more = state.collector.generation() > 0
        && state.collector.mark_concurrently(&mut budget, || core.space.lock());
    state.stats.collector_steps += budget.spent() as u64;
    has_more
}

impl BackgroundCollector {
    /// The first panic on the thread since the last call. The panic hook has seen every one.
    pub fn take_panic(&self) -> Option<Box<dyn Any + Send>> {
        self.worker.take_panics().into_payload()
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
