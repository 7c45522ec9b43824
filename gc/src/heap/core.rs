//! The state behind a heap and all of its handles.
//!
//! Locks nest in the order gate, collection, handles, space.

use std::sync::atomic::AtomicU64;

use super::gate::Gate;
use super::stats::Stats;
use super::{HeapBuilder, Pacing};
use crate::collector::{Collector, Pacer};
use crate::heap::handle::Handles;
use crate::inspect::Probes;
use crate::space::Space;
use crate::sys::mode::Lock;
use crate::sys::mode::primitives::{Atomic, Counter};
use crate::sys::sync::Ordering::Relaxed;
use crate::{Mode, Shared};

pub(crate) struct Core<M: Mode> {
    /// Unique in the process.
    pub(crate) id: u64,
    pub(crate) settings: HeapBuilder,
    pub(crate) gate: Gate<M>,
    pub(super) collection: Lock<Collecting, M>,
    pub(crate) handles: Lock<Handles, M>,
    pub(super) space: Lock<Space, M>,
    /// A copy of the space's total, for scope exits to read without its lock.
    allocated: M::U64,
    /// Bytes that objects own outside their cells: now, and ever.
    external: M::U64,
    ever_external: M::U64,
    /// The bytes ever allocated to rebuild old tables and listener lists.
    outgrown: M::U64,
    pub(super) serial: M::U64,
    /// The newest cancellation since the last pause.
    pub(crate) cancellations: M::Pointer,
    /// How many objects have been closed.
    pub(crate) closes: M::U64,
    pub(crate) probes: Probes,
}

/// What only a pause changes.
pub(super) struct Collecting {
    pub(super) collector: Collector,
    pub(super) pacer: Pacer,
    pub(super) stats: Stats,
}

// SAFETY: I10. Every part is behind a lock or atomic, and points only to `Send + Sync` objects.
unsafe impl Send for Core<Shared> {}
// SAFETY: I10. As for `Send`.
unsafe impl Sync for Core<Shared> {}

impl<M: Mode> Core<M> {
    pub(super) fn new(mut settings: HeapBuilder) -> Self {
        // Not loom's: ids order nothing, and a loom atomic cannot be a static.
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        settings.verify |= settings.pacing == Pacing::Stress;
        let pacer = Pacer::new(settings.pacing, settings.limit);
        Self {
            id: NEXT_ID.fetch_add(1, Relaxed),
            gate: Gate::new(pacer.due_at(false)),
            collection: Lock::new(Collecting {
                collector: Collector::new(),
                pacer,
                stats: Stats::default(),
            }),
            handles: Lock::new(Handles::default()),
            space: Lock::new(Space::new(settings.verify)),
            allocated: Atomic::new(0),
            external: Atomic::new(0),
            ever_external: Atomic::new(0),
            outgrown: Atomic::new(0),
            serial: Atomic::new(0),
            cancellations: Atomic::new(std::ptr::null_mut()),
            closes: Atomic::new(0),
            probes: Probes::default(),
            settings,
        }
    }

    pub(super) fn with_space<R>(&self, body: impl FnOnce(&mut Space) -> R) -> R {
        let mut space = self.space.lock();
        let result = body(&mut space);
        self.allocated.store(space.usage.allocated_bytes, Relaxed);
        result
    }

    #[inline]
    pub(super) fn ever_allocated(&self) -> u64 {
        self.allocated.load(Relaxed).saturating_add(self.ever_external())
    }

    #[inline]
    pub(super) fn ever_external(&self) -> u64 {
        self.ever_external.load(Relaxed)
    }

    pub(super) fn external(&self) -> usize {
        usize::try_from(self.external.load(Relaxed)).unwrap_or(usize::MAX)
    }

    pub(crate) fn add_external(&self, bytes: usize) {
        /// Far more than makes any collection due, and small enough that the total cannot wrap.
        const MOST_DEBT: u64 = 1 << 30;
        self.external.add(bytes as u64);
        self.ever_external.add(MOST_DEBT.min(bytes as u64));
    }

    pub(crate) fn count_outgrown(&self, bytes: usize) {
        self.outgrown.add(bytes as u64);
    }

    pub(super) fn outgrown(&self) -> u64 {
        self.outgrown.load(Relaxed)
    }

    pub(crate) fn remove_external(&self, bytes: usize) {
        self.external.add((bytes as isize as u64).wrapping_neg());
    }
}
