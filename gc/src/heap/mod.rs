//! The heap, its scopes, and the pauses between them.

mod alloc;
mod background;
mod builder;
pub(crate) mod cell;
mod cleanup;
mod context;
mod core;
mod error;
mod gate;
pub(crate) mod handle;
mod identity;
mod mutation;
mod pause;
pub(crate) mod pointer;
mod pressure;
pub(crate) mod probes;
mod reference;
#[cfg(feature = "tracing")]
mod span;
mod stats;
mod turnstile;

use std::time::{Duration, Instant};

use crate::sys::Restore;
pub(crate) use alloc::or_panic;
pub use background::BackgroundCollector;
pub use builder::HeapBuilder;
pub(crate) use cleanup::FirstPanic;
pub use error::{HeapDropped, HeapFull};
pub use identity::{Identity, identity};
pub use mutation::Mutation;
pub use pressure::MemoryPressure;
pub use reference::{Collection, HeapRef};
pub use stats::{PauseStats, Stats};

use crate::collector::Budget;
pub use crate::collector::Pacing;
use crate::{Local, MAX_GENERATION, Mode, Shared};

/// The work that [`Heap::collect_for`] does between looks at the clock: some tens of microseconds.
const TIMED_SLICE: usize = 4096;

/// A garbage-collected heap, and the only owner of its objects.
///
/// Objects are used inside scopes, which [`mutate`](Self::mutate) opens, and collected between
/// them. Dropping the heap drops every object once; handles that remain report [`HeapDropped`].
///
/// If a destructor, finalizer or `Trace` impl panics, the collection is put in order and the panic
/// goes on from the call that collected. The heap stays usable.
///
/// ```
/// use ephemeron::prelude::*;
///
/// let heap = Heap::new();
/// let kept = heap.mutate(|mc| {
///     mc.alloc("garbage");
///     mc.root(mc.alloc("kept"))
/// });
/// heap.collect();
/// assert_eq!(heap.stats().objects, 1);
/// assert_eq!(kept.with(|_, text| *text), "kept");
/// ```
#[derive(Debug)]
pub struct Heap<M: Mode = Local> {
    inner: HeapRef<M>,
}

impl Heap {
    /// A heap for one thread. It takes values that are not `Send`.
    pub fn new() -> Self {
        HeapBuilder::new().build()
    }
}

impl Heap<Shared> {
    /// A heap on which threads open scopes in parallel. It takes only `Send + Sync` values.
    pub fn shared() -> Self {
        HeapBuilder::new().build_shared()
    }
}

impl<M: Mode> Heap<M> {
    fn with_settings(settings: HeapBuilder) -> Self {
        Self { inner: HeapRef(M::counted(core::Core::new(settings))) }
    }

    /// Opens a scope. Scopes nest, and the heap may collect when the outermost ends.
    ///
    /// Nothing is freed inside a scope, so split long work into several.
    #[inline]
    pub fn mutate<R>(&self, body: impl for<'gc> FnOnce(&Mutation<'gc, M>) -> R) -> R {
        self.inner.try_mutate(body).expect("a heap is open until it is dropped")
    }

    /// Frees everything unreachable, runs its destructors and finalizers, and returns spare memory
    /// to the system.
    ///
    /// Inside a scope, that happens when the outermost ends. On a shared heap it waits half a
    /// second at most for other threads' scopes.
    pub fn collect(&self) -> Collection {
        self.inner.collect()
    }

    /// Like [`collect`](Self::collect), for `generation` and the younger ones. Survivors grow one
    /// generation older. It takes over an older collection that is still marking.
    ///
    /// # Panics
    ///
    /// If `generation` is over [`MAX_GENERATION`].
    #[track_caller]
    pub fn collect_generation(&self, generation: usize) -> Collection {
        self.inner.collect_generation(generation)
    }

    /// Spends about `time` on the collection in progress, or on a new full one. Destructors count.
    ///
    /// A frame loop can call it with its idle time, leaving less for the pauses at scope exits.
    pub fn collect_for(&self, time: Duration) -> Collection {
        let started = Instant::now();
        loop {
            let patience = time.saturating_sub(started.elapsed()).min(reference::PATIENCE);
            let progress = self.slice(MAX_GENERATION, TIMED_SLICE, patience);
            if progress != Collection::InProgress || started.elapsed() >= time {
                return progress;
            }
        }
    }

    /// Does about `steps` of [work](Stats::collector_steps) on the collection in progress, or on a
    /// new one of `generation`. Unlike [`collect_for`](Self::collect_for), it is repeatable.
    ///
    /// # Panics
    ///
    /// If `generation` is over [`MAX_GENERATION`].
    #[track_caller]
    pub fn collect_slice(&self, generation: usize, steps: usize) -> Collection {
        reference::assert_generation(generation);
        self.slice(generation, steps, reference::PATIENCE)
    }

    fn slice(&self, generation: usize, steps: usize, patience: Duration) -> Collection {
        let budget = Budget::of(steps.max(1));
        match self.inner.pause(patience, |pause| pause.advance(generation, budget)) {
            Ok(true) => Collection::Done,
            Ok(false) => Collection::InProgress,
            Err(_) => Collection::Deferred,
        }
    }

    /// Runs the queued finalizers, for a heap that [defers](HeapBuilder::defer_finalizers) them.
    ///
    /// Returns `false`, with nothing run, inside a scope, a destructor or a finalizer.
    pub fn run_finalizers(&self) -> bool {
        let mut panics = FirstPanic::default();
        let ran = self.inner.clean_up(true, &mut panics);
        panics.resume();
        ran
    }

    /// Objects, memory, collections and pauses.
    pub fn stats(&self) -> Stats {
        self.inner.stats()
    }

    /// A reference that does not keep the heap alive.
    pub fn downgrade(&self) -> HeapRef<M> {
        self.inner.clone()
    }
}

impl<M: Mode> Default for Heap<M> {
    fn default() -> Self {
        HeapBuilder::new().build_in()
    }
}

impl<M: Mode> AsRef<HeapRef<M>> for Heap<M> {
    fn as_ref(&self) -> &HeapRef<M> {
        &self.inner
    }
}

impl<M: Mode> Drop for Heap<M> {
    fn drop(&mut self) {
        if let Some(world) = self.inner.core().gate.close() {
            self.inner.tear_down(world).resume();
        }
    }
}
