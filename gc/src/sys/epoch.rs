//! Freeing a replaced buffer once no scope can be reading it.
//!
//! On a local heap that is when the scope ends. A shared heap has a crossbeam-epoch collector of its
//! own: the process-wide one would run other crates' destructors wherever we pin or flush.
//!
//! In a loom model it is at the next pause: a debug build of crossbeam-epoch overflows loom's stacks.

use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use crossbeam_epoch::{Collector, Guard, LocalHandle};

use super::Allocation;
use super::mode::{Lock, Mode};

/// Smaller buffers can wait for their thread's bag of garbage to fill.
const FLUSH_BYTES: usize = 4096;

/// One heap's retired buffers.
pub(crate) struct Reclaimer<M: Mode> {
    collector: Lock<Option<Collector>, M>,
    /// Not loom's: it orders nothing.
    bytes: Arc<AtomicUsize>,
}

/// One scope's share in a [`Reclaimer`]. It changes threads only while it is not pinned.
#[derive(Default)]
pub(crate) struct Participant {
    is_pinned: Cell<bool>,
    guard: RefCell<Option<Guard>>,
    handle: RefCell<Option<LocalHandle>>,
    retired: Cell<Vec<Retired>>,
}

impl Participant {
    #[inline(never)]
    fn end_pin(&self) {
        self.is_pinned.set(false);
        self.guard.take();
    }
}

struct Retired {
    allocation: Allocation,
    bytes: Arc<AtomicUsize>,
}

impl Drop for Retired {
    fn drop(&mut self) {
        self.bytes.fetch_sub(self.allocation.size(), Relaxed);
    }
}

impl<M: Mode> Reclaimer<M> {
    const USES_EPOCHS: bool = M::SHARED && !cfg!(loom);

    pub(crate) fn new() -> Self {
        Self { collector: Lock::new(None), bytes: Arc::default() }
    }

    /// The bytes that are retired and not yet freed.
    pub(crate) fn bytes(&self) -> usize {
        self.bytes.load(Relaxed)
    }

    /// Keeps what is retired from now on readable, until [`Self::unpin`].
    #[inline(always)]
    pub(crate) fn pin(&self, participant: &Participant) {
        if Self::USES_EPOCHS && !participant.is_pinned.get() {
            self.begin_pin(participant);
        }
    }

    #[inline(never)]
    fn begin_pin(&self, participant: &Participant) {
        let mut handle = participant.handle.borrow_mut();
        let register = || self.collector.lock().get_or_insert_default().register();
        participant.guard.replace(Some(handle.get_or_insert_with(register).pin()));
        participant.is_pinned.set(true);
    }

    #[inline(always)]
    pub(crate) fn unpin(&self, participant: &Participant) {
        if Self::USES_EPOCHS && participant.is_pinned.get() {
            participant.end_pin();
        }
    }

    pub(crate) fn retire(&self, participant: &Participant, allocation: Allocation) {
        let size = allocation.size();
        self.bytes.fetch_add(size, Relaxed);
        let retired = Retired { allocation, bytes: Arc::clone(&self.bytes) };
        if Self::USES_EPOCHS {
            self.pin(participant);
            let guard = participant.guard.borrow();
            let guard = guard.as_ref().expect("it has just been pinned");
            guard.defer(move || drop(retired));
            if size >= FLUSH_BYTES {
                guard.flush();
            }
        } else {
            let mut all = participant.retired.take();
            all.push(retired);
            participant.retired.set(all);
        }
    }

    /// Frees what the outermost scope of a local heap has retired, as that scope ends.
    pub(crate) fn free_local(&self, participant: &Participant) {
        if !M::SHARED {
            participant.retired.take();
        }
    }

    /// Frees everything, given every participant and none pinned. A collector runs all that was
    /// deferred when its last handle goes, and the next scope makes a new one.
    pub(crate) fn free_all<'a>(&self, participants: impl Iterator<Item = &'a Participant>) {
        participants
            .for_each(|participant| drop((participant.handle.take(), participant.retired.take())));
        self.collector.lock().take();
    }
}
