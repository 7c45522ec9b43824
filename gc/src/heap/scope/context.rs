//! What one thread needs while it is inside a scope, and the step from that to a [`Mutation`].
//!
//! Contexts are pooled in the gate, with their blocks. One points at nothing that a caller owns, so
//! a scope that never ends, as in a forgotten coroutine, leaks the heap and does no more.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::ops::Deref;
use std::ptr::NonNull;

use super::gate::World;
use super::singletons::SingletonCache;
use crate::collector::trace::Meter;
use crate::collector::{Owned, PauseToken, VTable, Written};
use crate::heap::core::Core;
use crate::heap::graph::{OpenScope, Workspace};
use crate::heap::pause::garbage;
use crate::heap::{HeapRef, Mutation};
use crate::space::{Cursors, ObjectPtr};
use crate::sys::{Participant, Segmented};
use crate::{AnyGc, Mode, Shared};

/// The sender of the delivery at `depth`, with its brand taken off. A delivery without one then
/// need only count itself.
#[derive(Clone, Copy)]
pub(crate) struct Sender {
    pub(crate) object: AnyGc<'static>,
    pub(crate) depth: u32,
}

/// How many objects are watched after their scope, until the next pause.
const MOST_WATCHED: usize = 256;

/// A new object with a cell, which may yet be filled.
pub(in crate::heap) struct Growable {
    pub(in crate::heap) object: ObjectPtr,
    pub(in crate::heap) vtable: &'static VTable,
    pub(in crate::heap) owned: Owned,
}

pub(crate) struct Context<M: Mode> {
    pub(in crate::heap) cursors: Cursors,
    /// A cycle, which tearing the heap down breaks.
    pub(in crate::heap) heap: HeapRef<M>,
    pub(in crate::heap) epoch: Participant,
    /// The state of a local heap's dependency graph, with its brand taken off.
    pub(in crate::heap) graph: Workspace<'static>,
    pub(in crate::heap) outer: OpenScope,
    pub(crate) sender: Cell<Option<Sender>>,
    pub(crate) deliveries: Cell<u32>,
    /// The scopes that are open inside the outermost.
    pub(in crate::heap) nested: Cell<usize>,
    pub(in crate::heap) is_limit_waived: Cell<bool>,
    pub(super) singletons: SingletonCache,
    pub(in crate::heap) written: RefCell<Segmented<Written>>,
    /// Work in tables and listener lists that the heap's statistics do not yet include.
    pub(in crate::heap) entry_steps: Cell<u64>,
    /// How many more listeners may be called before the pacer hears of it.
    pub(in crate::heap) calls_left: Cell<usize>,
    /// Whether the outermost scope has anything in `news` to tell as it ends. It is always set if
    /// the clock may call for a collection then.
    pub(in crate::heap) has_news: Cell<bool>,
    pub(in crate::heap) news: News,
    /// Growable objects of earlier scopes. Every pause empties it, since it may free them.
    pub(in crate::heap) watched: RefCell<VecDeque<Growable>>,
}

#[derive(Default)]
pub(in crate::heap) struct News {
    /// The kinds of [garbage](crate::heap::pause::garbage) that it may have made.
    pub(in crate::heap) garbage: Cell<u32>,
    pub(in crate::heap) writes: Cell<u64>,
    pub(in crate::heap) calls: Cell<u64>,
    pub(in crate::heap) owned: Cell<Owned>,
    pub(in crate::heap) growable: RefCell<Vec<Growable>>,
    pub(in crate::heap) afterwards: RefCell<Vec<Box<dyn FnOnce()>>>,
}

/// A context that its gate has not given up. Only the thread that the gate has lent it to uses it:
/// for a scope, for a pause, or under the gate's lock (I10).
pub(crate) struct ContextPtr<M: Mode>(NonNull<Context<M>>);

// SAFETY: I10. Every part is behind a lock or atomic, or is lent to one thread at a time, and holds
// only `Send + Sync` values. A context has others only until its scope ends.
unsafe impl Send for Core<Shared> {}
// SAFETY: I10. As for `Send`.
unsafe impl Sync for Core<Shared> {}

impl<M: Mode> ContextPtr<M> {
    #[cold]
    pub(in crate::heap) fn new(heap: &HeapRef<M>) -> Self {
        Self(NonNull::from(Box::leak(Box::new(Context {
            cursors: Cursors::new(),
            heap: heap.clone(),
            epoch: Participant::default(),
            graph: Workspace::default(),
            outer: OpenScope::default(),
            sender: Cell::new(None),
            deliveries: Cell::new(0),
            nested: Cell::new(0),
            is_limit_waived: Cell::new(false),
            singletons: SingletonCache::default(),
            written: RefCell::default(),
            entry_steps: Cell::new(0),
            calls_left: Cell::new(0),
            has_news: Cell::new(true),
            news: News::default(),
            watched: RefCell::default(),
        }))))
    }

    /// Runs `body` in the scope for which the gate has just lent this.
    #[inline]
    pub(in crate::heap) fn run<R>(self, body: impl for<'gc> FnOnce(&Mutation<'gc, M>) -> R) -> R {
        // SAFETY: I1, I10. `Mutation` is a transparent `Context`, and this one is this thread's
        // until its outermost scope ends. The brand is fresh, since `body` takes any.
        body(unsafe { self.0.cast().as_ref() })
    }
}

impl<M: Mode> Deref for ContextPtr<M> {
    type Target = Context<M>;

    #[inline]
    fn deref(&self) -> &Context<M> {
        // SAFETY: I10. Only `dissolve` frees it, once the gate has given it up.
        unsafe { self.0.as_ref() }
    }
}

impl<M: Mode> Clone for ContextPtr<M> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<M: Mode> Copy for ContextPtr<M> {}

impl<M: Mode> World<ContextPtr<M>> {
    pub(in crate::heap) fn with_token<R>(&self, work: impl FnOnce(&PauseToken) -> R) -> R {
        // SAFETY: I3. The gate makes a world only with no scope open, and opens none without it.
        work(&unsafe { PauseToken::new() })
    }

    /// Ends the last pause of a heap.
    pub(in crate::heap) fn dissolve(self) {
        // SAFETY: I10. Each was leaked from a box, and the gate never hands one out again.
        self.contexts().for_each(|context| drop(unsafe { Box::from_raw(context.0.as_ptr()) }));
    }
}

impl<M: Mode> Context<M> {
    /// What the `new` objects have gained, and as many earlier ones: a page may be loaded in a later
    /// scope, and dead pages pile up only while more are made.
    pub(in crate::heap) fn measure_growth(&self, new: &mut Vec<Growable>) -> Owned {
        let (mut watched, mut grown) = (self.watched.borrow_mut(), Owned::default());
        let earlier = watched.len().min(new.len());
        watched.rotate_left(earlier);
        let latest = earlier + new.len();
        watched.extend(new.drain(..));
        for growable in watched.iter_mut().rev().take(latest) {
            grown = grown.saturating_add(growable.growth());
        }
        let excess = watched.len().saturating_sub(MOST_WATCHED);
        watched.drain(..excess);
        grown
    }
}

impl Growable {
    /// What it has gained since it was last measured. Only in a scope, and before the next pause.
    fn growth(&mut self) -> Owned {
        let mut meter = Meter::sampling();
        // SAFETY: I1, I5. Nothing is freed before a pause, and it was allocated as a `Trace` type.
        unsafe { self.vtable.measure(self.object, &mut meter) };
        let grown = Owned::of(&meter).saturating_sub(self.owned);
        self.owned = self.owned.saturating_add(grown);
        grown
    }
}

impl<M: Mode> Mutation<'_, M> {
    /// Runs the next hook, or else the next finalizer if `finalizers` allows.
    #[inline]
    pub(in crate::heap) fn run_next_job(&self, finalizers: bool) {
        let Some((job, was_kept)) = self.core().handles.lock().next_job(finalizers) else { return };
        // Only a pause clears that bit, and a scope with no news ends more quickly.
        if was_kept && !self.core().garbage.has(garbage::OLD) {
            self.note_garbage();
        }
        // SAFETY: I1. The job was made for this object and this heap.
        unsafe { (job.run)(job.object, NonNull::from(self).cast()) }
    }
}
