//! The writes that the barrier logged, which serve both young collections and sliced marking.
//!
//! Every collection rescans the *recent* writes. An owner that is in generation 2 afterwards may
//! then point into generation 1, so its write is kept as *old*, for the next collection of that
//! generation. Nothing is thrown away until marking has ended, since it may be abandoned.

#![forbid(unsafe_code)]

use rustc_hash::FxHashMap;

use super::Marker;
use crate::space::{Budget, ObjectPtr};
use crate::sys::Segmented;

/// The new writes that a pause rescans on top of its budget, so that a small budget gets somewhere.
const FREE_WRITES: usize = 1024;

/// Owners are loaded this many at a time, so that their cache misses overlap.
const BATCH: usize = 32;
/// The steps that it takes to get at a written object, and at its marks alone. Neither is cached.
const RESCAN_COST: usize = 7;
const AGE_COST: usize = 3;
/// The steps that a write costs a collection of generation 1 or 2, beyond its free rescan.
pub(super) const STEPS_PER_WRITE: usize = RESCAN_COST + AGE_COST + 2;

/// A write to an object that had been traced.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Written {
    pub(crate) owner: ObjectPtr,
    /// Where the cell was, or zero. It only picks a part of the owner, and is never followed.
    pub(crate) address: usize,
}

#[derive(Default)]
pub(super) struct Remembered {
    recent: Log,
    old: Log,
    /// Heavy rescans wait for the end of marking, or they would be repeated in every slice.
    heavy: Segmented<Written>,
    /// The steps of the heavy rescans that the next collection has to do.
    heavy_steps: FxHashMap<usize, usize>,
    free: usize,
}

#[derive(Default)]
struct Log {
    waiting: Segmented<Written>,
    rescanned: Segmented<Written>,
}

impl Log {
    fn next(&mut self) -> Option<Written> {
        self.waiting.pop_front().inspect(|&written| self.rescanned.push(written))
    }

    fn rewind(&mut self) {
        self.waiting.append(&mut self.rescanned);
    }

    fn iter(&self) -> impl Iterator<Item = &Written> {
        self.waiting.iter().chain(self.rescanned.iter())
    }
}

impl Remembered {
    /// Takes the writes of one thread's scopes.
    pub(super) fn absorb(&mut self, writes: &mut Segmented<Written>, marker: &mut Marker) {
        let heavy = writes.iter().take(FREE_WRITES).filter_map(|&it| marker.heavy_rescan(it));
        self.heavy_steps.extend(heavy);
        self.free = self.free.saturating_add(writes.len()).min(FREE_WRITES);
        self.recent.waiting.append(writes);
        marker.expect_new_writes();
    }

    pub(super) fn heavy_steps(&self) -> usize {
        self.heavy_steps.values().fold(0, |sum, &steps| sum.saturating_add(steps))
    }

    /// Makes all the new writes free in this pause, or none if there are over `allowances` times the
    /// usual number. Says whether they are free.
    pub(super) fn free_all_or_none(&mut self, allowances: usize) -> bool {
        let waiting = self.recent.waiting.len();
        let are_few = waiting <= allowances * FREE_WRITES;
        self.free = if are_few { waiting } else { 0 };
        are_few
    }

    /// Rescans what is free in this pause.
    pub(super) fn catch_up(&mut self, marker: &mut Marker) {
        let (before, free) = (marker.budget.spent(), std::mem::take(&mut self.free));
        (0..free.min(self.recent.waiting.len()).div_ceil(BATCH))
            .for_each(|_| self.rescan_some(marker));
        marker.budget.extend(marker.budget.spent_since(before));
    }

    fn has_recent(&self) -> bool {
        !self.recent.waiting.is_empty()
    }

    pub(super) fn has_waiting(&self, generation: usize) -> bool {
        self.has_recent() || (generation == 1 && !self.old.waiting.is_empty())
    }

    /// Rescans some of the writes that are waiting.
    pub(super) fn rescan_some(&mut self, marker: &mut Marker) {
        let log = if self.has_recent() { &mut self.recent } else { &mut self.old };
        let mut batch = [None; BATCH];
        for slot in &mut batch {
            *slot = log.next().inspect(|written| written.owner.prefetch());
        }
        batch.into_iter().flatten().for_each(|written| self.rescan(written, marker));
    }

    fn rescan(&mut self, written: Written, marker: &mut Marker) {
        marker.spend(RESCAN_COST);
        if marker.heavy_rescan(written).is_some() {
            self.heavy.push(written);
        } else {
            marker.rescan(written);
        }
    }

    pub(super) fn has_heavy(&self) -> bool {
        !self.heavy.is_empty()
    }

    /// It cannot be sliced, so it is free: marking must be able to end before the next write.
    pub(super) fn rescan_heavy(&mut self, marker: &mut Marker) {
        let before = marker.budget.spent();
        self.heavy.pop().into_iter().for_each(|written| marker.rescan(written));
        marker.budget.extend(marker.budget.spent_since(before).saturating_sub(1));
    }

    pub(super) fn end_marking(&mut self, generation: usize) {
        if generation > 0 {
            self.old.rescanned.append(&mut self.old.waiting);
        }
        self.heavy_steps.clear();
        self.free = 0;
    }

    /// Keeps the writes whose owners the sweep will leave in generation 2. Says whether it finished.
    pub(super) fn age(&mut self, generation: usize, budget: &mut Budget) -> bool {
        let least = if generation > 0 { 1 } else { 2 };
        while !budget.is_spent() {
            if let Some(written) = self.recent.rescanned.pop() {
                if written.owner.is_marked() && written.owner.generation() >= least {
                    self.old.waiting.push(written);
                }
            } else if std::iter::from_fn(|| self.old.rescanned.pop()).take(64).count() == 0 {
                return true;
            }
            budget.spend(AGE_COST);
        }
        false
    }

    pub(super) fn abandon_marking(&mut self) {
        self.recent.rewind();
        self.old.rewind();
        self.heavy = Segmented::default();
    }

    pub(super) fn owners(&self) -> impl Iterator<Item = ObjectPtr> {
        self.old.iter().chain(self.recent.iter()).map(|written| written.owner)
    }
}
