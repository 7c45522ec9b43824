//! The state behind a heap and all of its handles.
//!
//! Locks nest in the order gate, collection, handles, space.

use std::marker::PhantomData;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::endings::Endings;
use super::pause::garbage::Garbage;
use super::pause::timed::Timing;
use super::probes::Probes;
use super::scope::context::ContextPtr;
use super::scope::gate::Gate;
use super::stats::Stats;
use super::{HeapBuilder, Pacing};
use crate::Mode;
use crate::collector::handles::Handles;
use crate::collector::{Collector, Owned, Pacer, Totals};
use crate::space::Space;
use crate::sys::Reclaimer;
use crate::sys::mode::Lock;
use crate::sys::mode::primitives::Atomic;

/// Far more than makes any collection due, and small enough that no total can wrap.
const MOST_DEBT: u64 = 1 << 30;
const MOST_OPAQUE: u64 = 1 << 16;

pub(crate) struct Core<M: Mode> {
    /// Unique in the process.
    pub(crate) id: u64,
    pub(crate) settings: HeapBuilder,
    pub(crate) gate: Gate<ContextPtr<M>, M>,
    pub(super) collection: Lock<Collecting, M>,
    pub(crate) handles: Lock<Handles, M>,
    pub(super) space: Lock<Space, M>,
    pub(super) reclaimer: Reclaimer<M>,
    pub(super) garbage: Garbage<M>,
    /// A copy of the space's total, for scope exits to read without its lock, and all other debt.
    allocated: Tally<M>,
    other_debt: Tally<M>,
    /// The bytes outside cells that the limit counts, but for retired buffers.
    external: Tally<M>,
    /// What the objects made since the last pause own.
    pub(super) new_owned: Tally<M>,
    /// Counts for the pacer's [`Totals`].
    ever_outside: Tally<M>,
    outgrown: Tally<M>,
    writes: Tally<M>,
    calls: Tally<M>,
    opaque_made: Tally<M>,
    /// When the clock next calls for a slice, in nanoseconds.
    pub(super) next_slice: Tally<M>,
    pub(crate) serial: M::U64,
    /// The newest cancellation since the last pause.
    pub(crate) cancellations: M::Pointer,
    /// How many objects have been closed.
    pub(crate) closes: M::U64,
    /// How many closes and cancellations there have been, so that a delivery watches one word.
    pub(crate) endings: M::U64,
    pub(crate) owners: Endings<M>,
    pub(crate) probes: Probes,
}

/// What only a pause changes, or the marker that runs beside the scopes.
pub(super) struct Collecting {
    pub(super) collector: Collector,
    pub(super) pacer: Pacer,
    pub(super) timing: Timing,
    pub(super) stats: Stats,
    /// Whether a full collection has ended that the observers have not heard of.
    pub(super) is_unannounced: bool,
}

/// A count that orders nothing, and so is not loom's.
pub(super) struct Tally<M>(AtomicU64, PhantomData<M>);

impl<M: Mode> Tally<M> {
    fn new() -> Self {
        Self(AtomicU64::new(0), PhantomData)
    }

    #[inline]
    pub(super) fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }

    #[inline]
    pub(super) fn set(&self, value: u64) {
        self.0.store(value, Relaxed);
    }

    #[inline]
    fn add(&self, amount: u64) {
        if !M::SHARED {
            self.set(self.get().wrapping_add(amount));
        } else if amount != 0 {
            self.0.fetch_add(amount, Relaxed);
        }
    }

    pub(super) fn bytes(&self) -> usize {
        usize::try_from(self.get()).unwrap_or(usize::MAX)
    }
}

impl<M: Mode> Core<M> {
    pub(super) fn new(mut settings: HeapBuilder) -> Self {
        // Not loom's: ids order nothing, and a loom atomic cannot be a static.
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        settings.verify |= settings.pacing == Pacing::Stress;
        settings.concurrent_marking &= M::SHARED;
        let pacer = Pacer::new(settings.pacing, settings.limit, M::SHARED);
        Self {
            id: NEXT_ID.fetch_add(1, Relaxed),
            gate: Gate::new(pacer.due_at(false)),
            collection: Lock::new(Collecting {
                collector: Collector::default(),
                pacer,
                timing: Timing::default(),
                stats: Stats::default(),
                is_unannounced: false,
            }),
            handles: Lock::new(Handles::default()),
            space: Lock::new(Space::new(settings.verify)),
            reclaimer: Reclaimer::new(),
            garbage: Garbage::new(),
            allocated: Tally::new(),
            other_debt: Tally::new(),
            external: Tally::new(),
            new_owned: Tally::new(),
            ever_outside: Tally::new(),
            outgrown: Tally::new(),
            writes: Tally::new(),
            calls: Tally::new(),
            opaque_made: Tally::new(),
            next_slice: Tally::new(),
            serial: Atomic::new(0),
            cancellations: Atomic::new(std::ptr::null_mut()),
            closes: Atomic::new(0),
            endings: Atomic::new(0),
            owners: Endings::new(),
            probes: Probes::default(),
            settings,
        }
    }

    pub(super) fn with_space<R>(&self, body: impl FnOnce(&mut Space) -> R) -> R {
        let mut space = self.space.lock();
        let result = body(&mut space);
        self.allocated.set(space.usage.allocated_bytes);
        result
    }

    /// The pacer's measure of time.
    #[inline]
    pub(super) fn debt(&self) -> u64 {
        self.allocated.get().saturating_add(self.other_debt.get())
    }

    /// Counts what a scope did besides taking cells.
    #[inline]
    pub(super) fn add_debt(&self, owned: Owned, writes: u64, calls: u64) {
        let opaque = (owned.opaque as u64).min(MOST_OPAQUE);
        let owned = (owned.bytes as u64).min(MOST_DEBT);
        self.opaque_made.add(opaque);
        self.new_owned.add(owned);
        self.ever_outside.add(owned);
        self.writes.add(writes);
        self.calls.add(calls);
        self.other_debt.add(owned + Totals::debt_for(writes, calls, opaque));
    }

    /// The pacer's totals, without what the space knows.
    pub(super) fn history(&self) -> Totals {
        Totals {
            opaque_made: self.opaque_made.get(),
            allocated: self.ever_outside.get(),
            outgrown: self.outgrown.get(),
            writes: self.writes.get(),
            calls: self.calls.get(),
            ..Totals::default()
        }
    }

    pub(super) fn external(&self) -> usize {
        self.external.bytes().saturating_add(self.reclaimer.bytes())
    }

    pub(crate) fn add_external(&self, bytes: usize) {
        self.external.add(bytes as u64);
        self.ever_outside.add(MOST_DEBT.min(bytes as u64));
        self.other_debt.add(MOST_DEBT.min(bytes as u64));
    }

    pub(crate) fn remove_external(&self, bytes: usize) {
        self.external.add((bytes as u64).wrapping_neg());
    }

    /// Corrects the count, for what a pause has allocated and freed.
    pub(super) fn change_external(&self, from: usize, to: usize) {
        self.external.add((to as u64).wrapping_sub(from as u64));
    }

    pub(crate) fn count_outgrown(&self, bytes: usize) {
        self.outgrown.add(bytes as u64);
    }
}
