//! When to collect, which generation, and how much at a time.

use super::Budget;

/// When a heap collects without being asked.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Pacing {
    /// At scope exits, in step with allocation. Older generations are collected in slices.
    #[default]
    Automatic,
    /// Never. For tests that count collections, and loops that collect in their idle time.
    Manual,
    /// At every scope exit, the young generation and then all of them. Freed cells are poisoned and
    /// the heap is verified. It is slow, and finds code that relies on garbage staying around.
    Stress,
}

/// Allocation between young collections: small enough to stay in the level 2 cache.
const NURSERY_BYTES: usize = 384 * 1024;
/// Allocation between slices of an older collection.
const SLICE_BYTES: usize = 128 * 1024;
/// A slice does one unit of work for this many bytes, so marking outruns the smallest objects.
const BYTES_PER_WORK: usize = 5;
/// Generation 1 is collected when it holds this much, or after this many young collections.
const MIDDLE_BYTES: usize = 1024 * 1024;
const MIDDLE_INTERVAL: u32 = 16;
/// Old garbage is also found with no growth, after this many times its size has been allocated.
const FULL_INTERVAL: u64 = 256;

/// The heap's size as a pause begins or ends, in bytes, with what objects own outside it.
#[derive(Clone, Copy)]
pub(crate) struct Memory {
    pub(crate) in_use: usize,
    pub(crate) ever_allocated: u64,
    /// The part of that which went to rebuild old tables and listener lists.
    pub(crate) outgrown: u64,
}

pub(crate) struct Pacer {
    pub(crate) pacing: Pacing,
    limit: usize,
    /// The least in use since the last collection of generation 2, and of generation 1.
    live: usize,
    old: usize,
    young_collections: u32,
    allocated_at_pause: u64,
    allocated_at_full: u64,
    outgrown_at_full: u64,
    /// Allocated since the collection in progress began, and so possibly garbage that it keeps.
    floating: usize,
    /// The most allocated between two pauses, lately.
    burst: usize,
}

impl Pacer {
    pub(crate) fn new(pacing: Pacing, limit: usize) -> Self {
        Self {
            pacing,
            limit,
            live: 0,
            old: 0,
            young_collections: 0,
            allocated_at_pause: 0,
            allocated_at_full: 0,
            outgrown_at_full: 0,
            floating: 0,
            burst: 0,
        }
    }

    /// The generation to collect if no collection is in progress, and the work to do now.
    pub(crate) fn plan(&mut self, memory: Memory, in_progress: bool) -> (usize, Budget) {
        let new = self.new_bytes(memory);
        self.floating = if in_progress { self.floating.saturating_add(new) } else { 0 };
        let survived = memory.in_use.saturating_sub(new);
        // Destructors free memory after the pause that measured it.
        self.live = self.live.min(survived);
        self.old = self.old.min(survived);

        let since_full = memory.ever_allocated - self.allocated_at_full;
        let is_stale = since_full / FULL_INTERVAL > survived.max(MIDDLE_BYTES / 4) as u64;
        // Dead entries fill room that is already counted, so only a rebuild gives them away.
        let outgrown = memory.outgrown - self.outgrown_at_full;
        let is_overgrown = survived as u64 + outgrown > self.full_threshold() as u64;
        let generation = if is_overgrown || is_stale {
            2
        } else {
            let is_due = survived - self.old > MIDDLE_BYTES;
            usize::from(is_due || self.young_collections >= MIDDLE_INTERVAL)
        };
        let is_tight = memory.in_use > self.limit - self.limit / 4;
        if is_tight || (generation == 0 && !in_progress) {
            return (generation, Budget::unlimited());
        }
        // Tables and listener lists cost more to mark, and double when dead entries pile up.
        let is_behind = memory.in_use / 2 > self.live.max(MIDDLE_BYTES);
        let bytes_per_work = if is_behind { 1 } else { BYTES_PER_WORK };
        (generation, Budget::of(new.max(SLICE_BYTES) / bytes_per_work))
    }

    pub(crate) fn collected(&mut self, generation: usize, memory: Memory) {
        self.young_collections = self.young_collections.saturating_add(1);
        if generation >= 1 {
            self.young_collections = 0;
            self.old = memory.in_use;
        }
        if generation == 2 {
            self.live = memory.in_use - std::mem::take(&mut self.floating).min(memory.in_use / 2);
            self.allocated_at_full = memory.ever_allocated;
            self.outgrown_at_full = memory.outgrown;
        }
    }

    pub(crate) fn paused(&mut self, memory: Memory) {
        self.burst = self.new_bytes(memory).max(self.burst - self.burst / 16);
        self.allocated_at_pause = memory.ever_allocated;
    }

    pub(crate) fn forget_bursts(&mut self) {
        self.burst = 0;
    }

    /// The total allocation at which the next pause is due.
    pub(crate) fn due_at(&self, in_progress: bool) -> u64 {
        let interval = if in_progress { SLICE_BYTES } else { NURSERY_BYTES };
        match self.pacing {
            Pacing::Automatic => self.allocated_at_pause + interval.min(self.limit / 8) as u64,
            Pacing::Manual => u64::MAX,
            Pacing::Stress => 0,
        }
    }

    /// The empty blocks worth keeping: what the program will use before its next full collection.
    pub(crate) fn reserve(&self, memory: Memory) -> usize {
        let growth = (2 * self.live).saturating_sub(memory.in_use);
        growth + (self.burst + self.burst / 4).max(2 * NURSERY_BYTES)
    }

    fn new_bytes(&self, memory: Memory) -> usize {
        usize::try_from(memory.ever_allocated - self.allocated_at_pause).unwrap_or(usize::MAX)
    }

    /// Marking adds up to 0.6 times the live size to this, which keeps the heap within 2.5 times.
    fn full_threshold(&self) -> usize {
        let growth = (self.live / 2).max(MIDDLE_BYTES);
        self.live + growth.min(self.limit.saturating_sub(self.live) / 3)
    }
}
