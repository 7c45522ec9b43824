//! Layer 4: the heap, its scopes, the pauses between them, and the branded types that users hold.

mod builder;
mod cell;
mod core;
pub(crate) mod endings;
mod error;
pub(crate) mod graph;
mod handle;
mod pause;
pub(crate) mod pointer;
mod pressure;
pub(crate) mod probes;
mod reference;
mod scope;
mod stats;

use std::ops::ControlFlow;
use std::time::Duration;

pub use builder::HeapBuilder;
pub use cell::{AtomicGc, BorrowError, GcCell, GcRef, GcRefCell, GcRefMut};
pub use error::{HeapDropped, HeapFull};
pub use handle::{Finalize, Root, WeakRoot, finalize_next};
pub use pause::background::{BackgroundCollector, mark_concurrently};
use pause::cleanup::CleanUpPlan;
pub use pointer::gc::{Identity, identity};
pub use pressure::MemoryPressure;
pub use reference::{Collection, HeapRef};
pub(crate) use scope::alloc::or_panic;
pub(crate) use scope::context::Sender;
pub(crate) use scope::gate::Refusal;
pub use scope::moment::{is_allocated_since, with_moment};
pub use scope::mutation::Mutation;
pub use stats::{PauseStats, Stats};

pub use crate::collector::Pacing;
use crate::space::Budget;
use crate::sys::FirstPanic;
use crate::{Fits, Local, Mode, Shared};

/// A garbage-collected heap, and the only owner of its objects.
///
/// Objects are used inside scopes, which [`mutate`](Self::mutate) opens, and collected between
/// them. Dropping the heap runs the clean-ups that are left and drops every object once. Handles that
/// remain report [`HeapDropped`].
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
    #[cfg_attr(loom, track_caller)]
    pub fn mutate<R>(&self, body: impl for<'gc> FnOnce(&Mutation<'gc, M>) -> R) -> R {
        self.inner.try_mutate(body).expect("a heap is open until it is dropped")
    }

    /// Opens a scope for each call of `step`, until that breaks, so that long work is collected as
    /// it goes. What must outlast a step is held in a [`Root`].
    ///
    /// ```
    /// use ephemeron::prelude::*;
    /// use std::ops::ControlFlow::{Break, Continue};
    ///
    /// let (heap, mut lines) = (Heap::new(), 0..100_000);
    /// heap.mutate_in_steps(|mc| {
    ///     let Some(line) = lines.next() else { return Break(()) };
    ///     mc.alloc([line; 100]);
    ///     Continue(())
    /// });
    /// assert!(heap.stats().total_memory < 1 << 20);
    /// ```
    ///
    /// # Panics
    ///
    /// Inside a scope, where nothing could be collected. See [`Mutation::after_scope`].
    #[track_caller]
    pub fn mutate_in_steps<R>(
        &self,
        step: impl for<'gc> FnMut(&Mutation<'gc, M>) -> ControlFlow<R>,
    ) -> R {
        self.inner.try_mutate_in_steps(step).expect("a heap is open until it is dropped")
    }

    /// Frees everything unreachable, runs its destructors and finalizers, and returns spare memory
    /// to the system.
    ///
    /// Inside a scope, that happens when the outermost ends. On a shared heap it waits half a
    /// second at most for other threads' scopes.
    #[cfg_attr(loom, track_caller)]
    pub fn collect(&self) -> Collection {
        self.inner.collect()
    }

    /// Like [`collect`](Self::collect), for `generation` and the younger ones. Survivors grow one
    /// generation older. It takes over an older collection that is still marking.
    ///
    /// # Panics
    ///
    /// If `generation` is over [`MAX_GENERATION`](crate::MAX_GENERATION).
    #[track_caller]
    pub fn collect_generation(&self, generation: usize) -> Collection {
        self.inner.collect_generation(generation)
    }

    /// Spends about `time` on a full collection, with its destructors and finalizers.
    ///
    /// Call it until it returns `Done`: all that was unreachable at the first of those calls is then
    /// gone. It collects whether or not there is garbage. An event loop wants
    /// [`collect_idle`](Self::collect_idle) instead.
    pub fn collect_for(&self, time: Duration) -> Collection {
        self.inner.collect_for(time)
    }

    /// Spends about `time` on freeing garbage, if there can be any.
    ///
    /// | Answer | Means | Call it again |
    /// |---|---|---|
    /// | `Done` | Nothing unreachable is left. It says so at once if nothing can have died. | when [`on_garbage`](Self::on_garbage) says |
    /// | `InProgress` | There is more to do. | when next idle |
    /// | `Resting(wait)` | It has had a tenth of the time, as in a program that animates. | after `wait` |
    /// | `Deferred` | A scope is open. | when that has ended |
    ///
    /// ```
    /// use ephemeron::prelude::*;
    /// use std::{cell::Cell, rc::Rc, time::Duration};
    ///
    /// let (heap, wants_idle) = (Heap::new(), Rc::new(Cell::new(false)));
    /// let flag = wants_idle.clone();
    /// heap.on_garbage(move || flag.set(true));
    ///
    /// heap.mutate(|mc| _ = mc.alloc("a closed window"));
    /// while wants_idle.get() {
    ///     wants_idle.set(heap.collect_idle(Duration::from_millis(2)) != Collection::Done);
    /// }
    /// assert_eq!(heap.stats().objects, 0);
    /// ```
    pub fn collect_idle(&self, time: Duration) -> Collection {
        self.inner.collect_idle(time)
    }

    /// Whether [`collect_idle`](Self::collect_idle) has work left, by the scopes that have ended.
    ///
    /// It does none of that work. A test runs its event loop until this is false, and so need not
    /// guess how long the loop takes to free what it can.
    ///
    /// ```
    /// use ephemeron::prelude::*;
    /// use std::time::Duration;
    ///
    /// let heap = Heap::new();
    /// heap.mutate(|mc| _ = mc.alloc("a closed window"));
    /// while heap.may_have_garbage() {
    ///     heap.collect_idle(Duration::from_millis(2)); // a turn of the event loop
    /// }
    /// assert_eq!(heap.stats().objects, 0);
    /// ```
    pub fn may_have_garbage(&self) -> bool {
        self.inner.may_have_garbage()
    }

    /// Has `hook` tell an event loop when [`collect_idle`](Self::collect_idle) has work.
    ///
    /// It is called once after each `Done`, when something may have died: a handle was dropped, a
    /// pointer overwritten, an entry removed, an owner closed, a finalizer run or an object
    /// allocated. It is called now if that is so already. A scope that only reads does not call it,
    /// and nor does dropping an `Rc` listener, which the heap cannot see.
    ///
    /// It runs outside any scope, on a thread that used the heap, and should only schedule the work.
    /// A heap may have several hooks, and keeps them until it is dropped.
    pub fn on_garbage(&self, hook: impl Fn() + Fits<M> + 'static) {
        self.inner.on_garbage(hook);
    }

    /// Does about `steps` of [work](Stats::collector_steps) on the collection in progress, or on a
    /// new one of `generation`. Unlike [`collect_for`](Self::collect_for), it is repeatable.
    /// If the program makes work for the collection faster than the slices do it, they get longer.
    ///
    /// # Panics
    ///
    /// If `generation` is over [`MAX_GENERATION`](crate::MAX_GENERATION).
    #[track_caller]
    pub fn collect_slice(&self, generation: usize, steps: usize) -> Collection {
        reference::assert_generation(generation);
        let slice = self.inner.pause(reference::PATIENCE, |pause| {
            pause.begin(generation);
            let is_finished = pause.advance(&mut Budget::of(steps.max(1)))?;
            pause.return_memory(&mut Budget::of(steps.max(1)));
            Ok(is_finished)
        });
        match slice {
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
        let ran = self.inner.clean_up(CleanUpPlan::ALL, &mut panics);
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
        let mut panics = self.inner.close_owners();
        if let Some(world) = self.inner.core().gate.close() {
            panics.merge(self.inner.tear_down(world));
        }
        panics.resume();
    }
}
