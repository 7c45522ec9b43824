//! What one thread needs while it is inside a scope. Contexts are pooled, with their blocks.

use std::cell::{Cell, RefCell};
use std::ptr::{self, NonNull};

use super::core::Core;
use super::gate::{Duty, Entry};
use super::{HeapDropped, HeapRef, Mutation};
use crate::Mode;
use crate::collector::Written;
use crate::delegate::Sender;
use crate::inspect::Probe;
use crate::space::Cursors;
use crate::sys::mode::primitives::Pin;

pub(crate) struct Context<M: Mode> {
    pub(super) cursors: Cursors,
    /// Borrowed from whoever opened the outermost scope.
    heap: Cell<*const HeapRef<M>>,
    core: Cell<*const Core<M>>,
    pub(super) written: RefCell<Vec<Written>>,
    pub(super) pin: RefCell<Option<M::Pin>>,
    pub(crate) sender: Cell<Option<Sender>>,
    pub(crate) deliveries: Cell<u32>,
    /// The scopes that are open inside the outermost.
    nested: Cell<usize>,
    /// The bytes of the buffers in `pin`, which count until the scope ends.
    pub(super) retired: Cell<usize>,
    pub(super) is_limit_waived: Cell<bool>,
    /// Work in tables and listener lists that the heap's statistics do not yet include.
    pub(super) entry_steps: Cell<u64>,
}

impl<M: Mode> Context<M> {
    #[cold]
    pub(super) fn leak_new() -> NonNull<Self> {
        NonNull::from(Box::leak(Box::new(Self {
            cursors: Cursors::new(),
            heap: Cell::new(ptr::null()),
            core: Cell::new(ptr::null()),
            written: RefCell::default(),
            pin: RefCell::new(None),
            sender: Cell::new(None),
            deliveries: Cell::new(0),
            nested: Cell::new(0),
            retired: Cell::new(0),
            is_limit_waived: Cell::new(false),
            entry_steps: Cell::new(0),
        })))
    }
}

impl<M: Mode> Mutation<'_, M> {
    #[inline]
    pub(crate) fn heap_ref(&self) -> &HeapRef<M> {
        // SAFETY: I1. A `Mutation` exists only inside the scope that set this and borrows it.
        unsafe { &*self.context.heap.get() }
    }

    #[inline]
    pub(crate) fn core(&self) -> &Core<M> {
        // SAFETY: I1. As in `heap_ref`.
        unsafe { &*self.context.core.get() }
    }
}

/// Leaves the heap when dropped, on a panic too.
struct Outermost<'a, M: Mode> {
    heap: &'a HeapRef<M>,
    context: NonNull<Context<M>>,
}

impl<M: Mode> HeapRef<M> {
    /// Opens a scope, as [`Heap::mutate`](crate::Heap::mutate) does.
    ///
    /// # Errors
    ///
    /// If the heap has been dropped.
    #[inline]
    pub fn try_mutate<R>(
        &self,
        body: impl for<'gc> FnOnce(&Mutation<'gc, M>) -> R,
    ) -> Result<R, HeapDropped> {
        let core = self.core();
        let is_observed = core.probes.is_on(Probe::Scopes);
        if is_observed {
            self.announce_scope();
        }
        let (context, outermost, _nested) = match core.gate.enter()? {
            Entry::Nested(context) => (context, None, Some(Nested::open(context))),
            Entry::Outermost(context) => (context, Some(Outermost::open(self, context)), None),
        };
        if is_observed && outermost.is_some() {
            self.ask_observers();
        }
        // SAFETY: I1, I10. `Mutation` is a transparent `Context`, and this one is this thread's
        // until its outermost scope ends. The brand is fresh, since `body` takes any.
        Ok(body(unsafe { context.cast().as_ref() }))
    }

    #[cold]
    #[inline(never)]
    fn ask_observers(&self) {
        if let Some(generation) = self.core().probes.collection_after_scope() {
            self.core().gate.request(generation);
        }
    }
}

/// Counts a nested scope, which a stackful coroutine could make outlast the outermost.
struct Nested<M: Mode>(NonNull<Context<M>>);

impl<M: Mode> Nested<M> {
    #[inline]
    fn open(context: NonNull<Context<M>>) -> Self {
        let scope = Self(context);
        scope.count().update(|count| count + 1);
        scope
    }

    #[inline]
    fn count(&self) -> &Cell<usize> {
        // SAFETY: I10. The outermost scope has the context, and cannot end while this is counted.
        unsafe { &self.0.as_ref().nested }
    }
}

impl<M: Mode> Drop for Nested<M> {
    #[inline]
    fn drop(&mut self) {
        self.count().update(|count| count - 1);
    }
}

/// Unwinding would free what the nested scope still borrows.
#[cold]
fn ended_out_of_order() -> ! {
    use std::io::Write;
    let message = "a scope ended before one nested in it: do not suspend a coroutine in a scope";
    let _ = writeln!(std::io::stderr(), "{message}");
    std::process::abort()
}

impl<'a, M: Mode> Outermost<'a, M> {
    #[inline]
    fn open(heap: &'a HeapRef<M>, context: NonNull<Context<M>>) -> Self {
        let scope = Self { heap, context };
        scope.context().heap.set(heap);
        scope.context().core.set(heap.core());
        scope.context().pin.replace(Some(M::Pin::new()));
        scope
    }

    #[inline]
    fn context(&self) -> &Context<M> {
        // SAFETY: I10. The gate gave it to this thread, which has not left.
        unsafe { self.context.as_ref() }
    }
}

impl<M: Mode> Drop for Outermost<'_, M> {
    #[inline]
    fn drop(&mut self) {
        let (context, core) = (self.context(), self.heap.core());
        if context.nested.get() > 0 {
            ended_out_of_order();
        }
        // Deliveries that coroutines interleave can restore a stale sender.
        context.sender.set(None);
        context.pin.take();
        if context.retired.get() > 0 {
            core.remove_external(context.retired.take());
        }
        match core.gate.leave(core.ever_allocated()) {
            None => {}
            Some(Duty::Pause(world)) => self.heap.pace(world),
            Some(Duty::TearDown(world)) => self.heap.tear_down(world).resume(),
        }
    }
}
