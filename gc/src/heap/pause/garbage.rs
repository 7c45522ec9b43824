//! Knowing whether there may be anything to free, and telling an event loop.
//!
//! An object dies only when a handle is dropped, a traced pointer is overwritten, an entry is
//! removed, an owner is closed or a finalizer has run, or else it was garbage from its allocation.
//! Each of those sets a bit here, on a path that is slow already. A collection clears, as it begins,
//! the bits that it covers. So with no bit set and no work unfinished, the heap has no garbage.
//!
//! The bit says how old the dead can be. A pointer that was stored lately is *recent*, and losing one
//! kills nothing in generation 2, unless a collection has said that something there may depend on them.
//!
//! `collect_idle` *arms* the hooks when it finds that. The next bit to be set makes them *due*, and
//! they are called by the next thread to pass here outside a scope.

#![forbid(unsafe_code)]

// Not loom's: the gate and the handle table's lock order what matters.
use std::sync::atomic::Ordering::{AcqRel, Relaxed};
use std::sync::atomic::{AtomicBool, AtomicU32};

use crate::heap::HeapRef;
use crate::space::ObjectPtr;
use crate::sys::FirstPanic;
use crate::sys::mode::Lock;
use crate::{Fits, Mode};

/// Something may have died in generation 0, up to generation 1, or in any generation.
pub(in crate::heap) const YOUNG: u32 = 1;
pub(in crate::heap) const MIDDLE: u32 = 1 << 1;
pub(in crate::heap) const OLD: u32 = 1 << 2;
pub(in crate::heap) const ANY_AGE: u32 = YOUNG | MIDDLE | OLD;
/// A collection is in progress.
pub(in crate::heap) const COLLECTING: u32 = 1 << 3;
/// Destructors, finalizers or memory to return were left at the last pause.
pub(in crate::heap) const UNFINISHED: u32 = 1 << 4;
const WORK: u32 = ANY_AGE | COLLECTING | UNFINISHED;
/// Generation 2 may depend on recent pointers, so `MIDDLE` brings `OLD` with it.
pub(in crate::heap) const DEPENDENT: u32 = 1 << 5;
const ARMED: u32 = 1 << 6;
const DUE: u32 = 1 << 7;

/// The bit for the loss of a pointer.
#[inline]
pub(in crate::heap) fn bit_for_pointer(is_recent: bool) -> u32 {
    if is_recent { MIDDLE } else { OLD }
}

type Hook<M> = <M as crate::sys::mode::primitives::Primitives>::Counted<Box<dyn Fn()>>;

pub(in crate::heap) struct Garbage<M: Mode> {
    state: AtomicU32,
    /// The threads that are running destructors and finalizers.
    cleaners: AtomicU32,
    /// How often any has begun to. It wraps.
    clean_ups: AtomicU32,
    /// Whether a pause has kept empty memory for the program's next burst. That wakes nobody, but
    /// `collect_idle` gives it back.
    has_spare_memory: AtomicBool,
    hooks: Lock<Vec<Hook<M>>, M>,
}

impl<M: Mode> Garbage<M> {
    pub(in crate::heap) fn new() -> Self {
        Self {
            state: AtomicU32::new(0),
            cleaners: AtomicU32::new(0),
            clean_ups: AtomicU32::new(0),
            has_spare_memory: AtomicBool::new(false),
            hooks: Lock::new(Vec::new()),
        }
    }

    /// Whether any of `bits` is set.
    #[inline]
    pub(in crate::heap) fn has(&self, bits: u32) -> bool {
        self.state.load(Relaxed) & bits != 0
    }

    #[inline]
    pub(in crate::heap) fn has_work(&self) -> bool {
        self.has(WORK)
    }

    #[inline]
    pub(in crate::heap) fn note(&self, bits: u32) {
        if self.state.load(Relaxed) & bits != bits {
            self.change(0, bits);
        }
    }

    /// The bit for the loss of a pointer that is recent for as long as `object` is not old.
    #[inline]
    pub(in crate::heap) fn bit_for(&self, object: ObjectPtr) -> u32 {
        // A collection in progress may have marked it, and will then make it older. And if one of
        // generation 2 is called for already, its age is not worth loading.
        if self.has(OLD | COLLECTING) { OLD } else { bit_of_generation(object) }
    }

    /// Only for a pause.
    pub(in crate::heap) fn set_progress(&self, bits: u32) {
        if self.state.load(Relaxed) & (COLLECTING | UNFINISHED) != bits {
            self.change(COLLECTING | UNFINISHED, bits);
        }
    }

    /// Only for the pause that begins a collection.
    pub(in crate::heap) fn begin_collection(&self, generation: usize) {
        self.change([YOUNG, YOUNG | MIDDLE, ANY_AGE | DEPENDENT][generation], 0);
    }

    fn change(&self, cleared: u32, set: u32) {
        let _ = self.state.fetch_update(AcqRel, Relaxed, |state| {
            let mut state = state & !cleared | set;
            if state & (MIDDLE | DEPENDENT) == MIDDLE | DEPENDENT {
                state |= OLD;
            }
            Some(if state & ARMED != 0 && state & WORK != 0 { state & !ARMED | DUE } else { state })
        });
    }

    /// Arms the hooks if there is nothing to do, and says whether that is so.
    pub(in crate::heap) fn arm_if_clean(&self) -> bool {
        let arm = |state| (state & WORK == 0).then_some(state & DEPENDENT | ARMED);
        self.state.fetch_update(AcqRel, Relaxed, arm).is_ok()
    }

    pub(super) fn note_spare_memory(&self, has_some: bool) {
        self.has_spare_memory.store(has_some, Relaxed);
    }

    pub(super) fn has_spare_memory(&self) -> bool {
        self.has_spare_memory.load(Relaxed)
    }

    /// Runs `clean_up`, which does not panic.
    pub(super) fn while_cleaning_up(&self, clean_up: impl FnOnce()) {
        self.cleaners.fetch_add(1, Relaxed);
        self.clean_ups.store(self.clean_ups().wrapping_add(1), Relaxed);
        clean_up();
        self.cleaners.fetch_sub(1, Relaxed);
    }

    pub(super) fn clean_ups(&self) -> u32 {
        self.clean_ups.load(Relaxed)
    }

    pub(super) fn is_cleaning_up(&self) -> bool {
        self.cleaners.load(Relaxed) > 0
    }

    pub(in crate::heap) fn drop_hooks(&self) {
        let hooks = std::mem::take(&mut *self.hooks.lock());
        drop(hooks);
    }
}

#[inline(never)]
fn bit_of_generation(object: ObjectPtr) -> u32 {
    YOUNG << object.generation()
}

impl<M: Mode> HeapRef<M> {
    /// As [`Heap::may_have_garbage`](crate::Heap::may_have_garbage). A dropped heap has none.
    pub fn may_have_garbage(&self) -> bool {
        self.core().garbage.has_work() && self.is_alive()
    }

    /// As [`Heap::on_garbage`](crate::Heap::on_garbage). A dropped heap never calls it.
    pub fn on_garbage(&self, hook: impl Fn() + Fits<M> + 'static) {
        let (garbage, hook) = (&self.core().garbage, M::counted(Box::new(hook) as Box<dyn Fn()>));
        if !self.is_alive() {
            return;
        }
        garbage.hooks.lock().push(hook);
        if !garbage.arm_if_clean() {
            // Hooks that have been told already hear it again, which does no harm.
            garbage.change(0, DUE);
            self.call_garbage_hooks_if_due();
        }
    }

    /// For a thread that holds no lock of ours.
    #[inline]
    pub(in crate::heap) fn call_garbage_hooks_if_due(&self) {
        if self.core().garbage.has(DUE) {
            self.call_garbage_hooks();
        }
    }

    #[cold]
    #[inline(never)]
    fn call_garbage_hooks(&self) {
        let core = self.core();
        let take_turn = || core.garbage.state.fetch_and(!DUE, AcqRel) & DUE != 0;
        if core.gate.is_in_scope() || !take_turn() {
            return;
        }
        let (hooks, mut panics) = (core.garbage.hooks.lock().clone(), FirstPanic::default());
        for hook in hooks {
            panics.catch(&**hook);
        }
        panics.resume();
    }
}
