//! What one thread needs while it is inside a scope, and the step from that to a [`Mutation`].
//!
//! Contexts are pooled in the gate, with their blocks. One points at nothing that a caller owns, so
//! a scope that never ends, as in a forgotten coroutine, leaks the heap and does no more.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::ops::Deref;
use std::ptr::NonNull;

use super::core::Core;
use super::gate::World;
use super::{HeapRef, Mutation};
use crate::collector::handles::Job;
use crate::collector::trace::Meter;
use crate::collector::{PauseToken, VTable, Written};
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
pub(super) struct Growable {
    pub(super) object: ObjectPtr,
    pub(super) vtable: &'static VTable,
    pub(super) owned: usize,
}

pub(crate) struct Context<M: Mode> {
    pub(super) cursors: Cursors,
    /// A cycle, which tearing the heap down breaks.
    pub(super) heap: HeapRef<M>,
    pub(super) epoch: Participant,
    pub(crate) sender: Cell<Option<Sender>>,
    pub(crate) deliveries: Cell<u32>,
    /// The scopes that are open inside the outermost.
    pub(super) nested: Cell<usize>,
    pub(super) is_limit_waived: Cell<bool>,
    pub(super) written: RefCell<Segmented<Written>>,
    /// Work in tables and listener lists that the heap's statistics do not yet include.
    pub(super) entry_steps: Cell<u64>,
    /// Whether the outermost scope has anything in `news` to tell as it ends.
    pub(super) has_news: Cell<bool>,
    pub(super) news: News,
    /// Growable objects of earlier scopes. Every pause empties it, since it may free them.
    pub(super) watched: RefCell<VecDeque<Growable>>,
}

#[derive(Default)]
pub(super) struct News {
    /// The kinds of [garbage](super::garbage) that it may have made.
    pub(super) garbage: Cell<u32>,
    pub(super) writes: Cell<u64>,
    pub(super) calls: Cell<u64>,
    pub(super) owned: Cell<usize>,
    pub(super) growable: RefCell<Vec<Growable>>,
    pub(super) afterwards: RefCell<Vec<Box<dyn FnOnce()>>>,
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
    pub(super) fn new(heap: &HeapRef<M>) -> Self {
        Self(NonNull::from(Box::leak(Box::new(Context {
            cursors: Cursors::new(),
            heap: heap.clone(),
            epoch: Participant::default(),
            sender: Cell::new(None),
            deliveries: Cell::new(0),
            nested: Cell::new(0),
            is_limit_waived: Cell::new(false),
            written: RefCell::default(),
            entry_steps: Cell::new(0),
            has_news: Cell::new(false),
            news: News::default(),
            watched: RefCell::default(),
        }))))
    }

    /// Runs `body` in the scope for which the gate has just lent this.
    #[inline]
    pub(super) fn run<R>(self, body: impl for<'gc> FnOnce(&Mutation<'gc, M>) -> R) -> R {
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
    pub(super) fn with_token<R>(&self, work: impl FnOnce(&PauseToken) -> R) -> R {
        // SAFETY: I3. The gate makes a world only with no scope open, and opens none without it.
        work(&unsafe { PauseToken::new() })
    }

    /// Ends the last pause of a heap.
    pub(super) fn dissolve(self) {
        // SAFETY: I10. Each was leaked from a box, and the gate never hands one out again.
        self.contexts().for_each(|context| drop(unsafe { Box::from_raw(context.0.as_ptr()) }));
    }
}

impl<M: Mode> Context<M> {
    /// What the `new` objects have gained, and as many earlier ones: a page may be loaded in a later
    /// scope, and dead pages pile up only while more are made.
    pub(super) fn measure_growth(&self, new: &mut Vec<Growable>) -> usize {
        let (mut watched, mut grown) = (self.watched.borrow_mut(), 0_usize);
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
    fn growth(&mut self) -> usize {
        let mut meter = Meter::sampling();
        // SAFETY: I1, I5. Nothing is freed before a pause, and it was allocated as a `Trace` type.
        unsafe { self.vtable.measure(self.object, &mut meter) };
        let grown = meter.bytes().saturating_sub(self.owned);
        self.owned += grown;
        grown
    }
}

impl<M: Mode> Mutation<'_, M> {
    /// Runs a job of this heap's.
    pub(super) fn run_job(&self, job: &Job) {
        // The scope keeps the object from here on.
        self.core().handles.lock().remove_root(job.root);
        self.note_garbage();
        // SAFETY: I1. The job was made for this object and this heap.
        unsafe { (job.run)(job.object, NonNull::from(self).cast()) }
    }
}
