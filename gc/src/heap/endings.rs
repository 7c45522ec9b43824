//! What a heap knows of the owners that have been closed or disconnected.

#![forbid(unsafe_code)]

use std::collections::VecDeque;
use std::sync::OnceLock;
// Not loom's: the count only decides whether a collection is repeated.
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use super::{HeapRef, Mutation};
use crate::Mode;
use crate::sys::FirstPanic;
use crate::sys::mode::Lock;

/// Runs the clean-ups that are left in a heap.
pub type CloseAll<M> = for<'gc> fn(&Mutation<'gc, M>);

pub(crate) struct Endings<M: Mode> {
    /// The addresses of the latest, newest first. No other lock is taken under this one.
    pub(crate) recent: Lock<VecDeque<usize>, M>,
    close_all: OnceLock<CloseAll<M>>,
    /// How many owners have been closed because a collection found them dead.
    closed_when_dead: AtomicU32,
}

impl<M: Mode> Endings<M> {
    pub(super) fn new() -> Self {
        Self {
            recent: Lock::new(VecDeque::new()),
            close_all: OnceLock::new(),
            closed_when_dead: AtomicU32::new(0),
        }
    }

    pub(super) fn closed_when_dead(&self) -> u32 {
        self.closed_when_dead.load(Relaxed)
    }
}

/// Has `close_all` run in a last scope when the heap is dropped. A heap keeps the first it is given.
pub fn before_heap_drop<M: Mode>(mc: &Mutation<'_, M>, close_all: CloseAll<M>) {
    mc.core().owners.close_all.get_or_init(|| close_all);
}

/// Says that a dead owner was kept for its clean-ups, which have run. [`HeapRef::collect`] then
/// collects once more, so that a clean-up does not delay the freeing of its owner.
pub fn note_closed_when_dead(mc: &Mutation<'_, impl Mode>) {
    mc.core().owners.closed_when_dead.fetch_add(1, Relaxed);
}

impl<M: Mode> HeapRef<M> {
    /// The first step of dropping the heap, while scopes can still open.
    pub(super) fn close_owners(&self) -> FirstPanic {
        let mut panics = FirstPanic::default();
        if let Some(close_all) = self.core().owners.close_all.get() {
            self.core().handles.lock().is_closing = true;
            // An owner that is half closed goes first, so that its clean-ups keep their order.
            while self.core().handles.lock().has_unfinished_finalizer() && self.is_alive() {
                panics.catch(|| self.try_mutate(|mc| mc.run_next_job(true)));
            }
            panics.catch(|| self.try_mutate(close_all));
        }
        panics
    }
}
