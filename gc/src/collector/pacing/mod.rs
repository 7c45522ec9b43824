//! When to collect, which generation, and how much at a time. It reads no clock.
//!
//! Time here is *debt*: bytes allocated, what those objects own, and a charge for each logged write
//! and for calls to listeners that may be dead. A pause is due when enough has built up since the
//! last, and its budget is in proportion. So the collector's work follows the program's, and a
//! program that does nothing pays nothing.
//!
//! With no collection in progress, a pause starts one of the oldest generation that is due:
//!
//! | Generation | Is due when |
//! |---|---|
//! | 0 | the nursery is full. It grows while a write has left a long container to trace. |
//! | 1 | enough has survived generation 0, or after a number of young collections. |
//! | 2 | the heap has grown by half since the last. Or something old may have died, and the program has since allocated several times the heap's size, or called enough new listeners. |
//!
//! The last rule is a guess, so each cycle that it starts in vain doubles the wait.
//!
//! The invariant: a full collection starts by 1.5 times the live size, and its slices end it within
//! 0.6 more. With the nursery, that keeps a heap under steady churn within 2.5 times.

#![forbid(unsafe_code)]

pub(super) mod schedule;

mod owned;

pub(crate) use owned::Owned;

use super::remembered::STEPS_PER_WRITE;
use crate::MAX_GENERATION;
use crate::space::Budget;

/// When a heap collects without being asked.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Pacing {
    /// At scope exits, in step with allocation and in short slices. It reads no clock, so a program
    /// collects at the same points in every run.
    #[default]
    Automatic,
    /// Never. For tests that count collections, and loops that collect in their idle time.
    Manual,
    /// At every scope exit, the young generation and then all of them. Freed cells are poisoned and
    /// the heap is verified. It is slow, and finds code that relies on garbage staying around.
    Stress,
    /// As `Automatic`, and also by the clock, for a program with no idle hook to call
    /// [`collect_idle`](crate::Heap::collect_idle) from.
    ///
    /// As long as scopes keep ending, garbage of any age goes within a second, or twenty times what a
    /// full collection takes if that is longer. That costs at most 5% of the time, and nothing while
    /// nothing can have died.
    Responsive,
}

/// Debt between young collections: small enough that the new objects stay in the level 2 cache.
const NURSERY_BYTES: usize = 384 * 1024;
/// Debt between slices. Stopping several threads costs more, so a shared heap does it less often.
const SLICE_BYTES: [usize; 2] = [32 * 1024, 128 * 1024];
/// A slice takes one step for this many bytes, so marking outruns the smallest objects.
const BYTES_PER_STEP: usize = 5;
/// Generation 1 is collected when it holds this much, or after this many young collections.
const MIDDLE_BYTES: usize = 1024 * 1024;
const MIDDLE_INTERVAL: u32 = 16;
/// Old garbage is looked for after this many times the heap's size, doubled up to so many times.
const FULL_INTERVAL: u64 = 6;
const MOST_BACKOFF: u32 = 4;
/// A call to a listener that is new since the last full collection pays for marking this many bytes.
const BYTES_PER_CALL: u64 = 2048;
/// A collection that removes this many dead entries was worth it, however little it freed.
const WORTHWHILE_ENTRIES: usize = 128;
/// The nursery for each step of a rescan that cannot be sliced.
const BYTES_PER_HEAVY_STEP: usize = 64;
/// Until a table's rebuild is paid for, each slice does this many times its own work on top.
const ARREARS_RATE: usize = 3;
/// How far a pause may be overdue before new scopes have to wait for it.
const OVERDUE_BYTES: usize = 16 << 20;
/// The steps of a pause that only hands over to the marker that runs beside the threads.
const HANDOVER_STEPS: usize = 1024;

/// The heap's size and history, as a pause begins or ends. Bytes include what objects own.
#[derive(Clone, Copy, Default)]
pub(crate) struct Memory {
    pub(crate) in_use: usize,
    /// The part of that which the heap's limit counts.
    pub(crate) limited: usize,
    pub(crate) ever_allocated: u64,
    /// The part of that which went to rebuild old tables and listener lists.
    pub(crate) outgrown: u64,
    pub(crate) writes: u64,
    pub(crate) calls: u64,
}

impl Memory {
    /// A logged write costs the collector a few cache misses, and a call next to nothing.
    #[inline]
    pub(crate) fn debt_for(writes: u64, calls: u64) -> u64 {
        writes * 96 + calls * 16
    }

    fn debt(self) -> u64 {
        self.ever_allocated + Self::debt_for(self.writes, self.calls)
    }
}

/// What else a plan depends on.
#[derive(Clone, Copy, Default)]
pub(crate) struct Situation {
    pub(crate) in_progress: Option<usize>,
    /// Whether that collection's marking has ended.
    pub(crate) has_marked: bool,
    /// Whether anything that has survived a collection can have died since the last full one began.
    pub(crate) may_have_old_garbage: bool,
    pub(crate) heavy_steps: usize,
    /// Whether a thread will mark the older generations beside the scopes, and has work to get.
    pub(crate) has_concurrent_marker: bool,
}

pub(crate) struct Pacer {
    pub(crate) pacing: Pacing,
    limit: usize,
    slice: usize,
    nursery: usize,
    /// The least in use since the last collection of generation 2, and of generation 1.
    live: usize,
    old: usize,
    young_collections: u32,
    at_pause: Memory,
    at_full: Memory,
    /// Allocated while the latest collection marked, so that it may have kept some that then died.
    floating: usize,
    /// Allocated between the end of its marking and its own end, and so still in generation 0.
    unjudged: usize,
    /// The bytes of rebuilt tables that the collection in progress has not yet worked for.
    arrears: usize,
    /// The steps of the timed pauses since `at_pause`.
    credit: usize,
    /// The most allocated between two pauses, lately.
    burst: usize,
    /// The steps of the last full collection.
    full_steps: u64,
    /// What was in use when a full collection began on a guess.
    before_guess: Option<usize>,
    backoff: u32,
}

fn clamp(bytes: u64) -> usize {
    usize::try_from(bytes).unwrap_or(usize::MAX)
}

impl Pacer {
    pub(crate) fn new(pacing: Pacing, limit: usize, is_shared: bool) -> Self {
        Self {
            pacing,
            limit,
            slice: SLICE_BYTES[usize::from(is_shared)],
            nursery: NURSERY_BYTES,
            live: 0,
            old: 0,
            young_collections: 0,
            at_pause: Memory::default(),
            at_full: Memory::default(),
            floating: 0,
            unjudged: 0,
            arrears: 0,
            credit: 0,
            burst: 0,
            full_steps: 0,
            before_guess: None,
            backoff: 0,
        }
    }

    /// The generation to collect and the work to do now, unless the nursery should grow instead.
    pub(crate) fn plan(&mut self, memory: Memory, now: Situation) -> Option<(usize, Budget)> {
        let (new, debt) = (self.new_bytes(memory), clamp(memory.debt() - self.at_pause.debt()));
        let survived = memory.in_use.saturating_sub(new.saturating_add(self.unjudged));
        // Destructors free memory after the pause that measured it.
        self.live = self.live.min(survived);
        self.old = self.old.min(survived);

        let headroom = self.limit.saturating_sub(memory.limited);
        if now.in_progress.is_some() {
            let since = if now.has_marked { &mut self.unjudged } else { &mut self.floating };
            *since = since.saturating_add(new);
        }
        let generation = now.in_progress.unwrap_or_else(|| self.choose(memory, survived, now));
        if now.in_progress.is_none() && generation < MAX_GENERATION {
            self.nursery = self.nursery_for(now.heavy_steps, survived).min(headroom / 4);
            if debt < self.nursery && self.nursery > NURSERY_BYTES {
                return None;
            }
        }
        self.nursery = NURSERY_BYTES;

        if headroom / 8 < new.max(self.burst) {
            return Some((generation, Budget::unlimited()));
        }
        // One small write can rebuild a huge table. Near the limit, its cost cannot wait.
        let rebuilt = clamp(memory.outgrown - self.at_pause.outgrown).min(new);
        let rebuilt = if headroom / 8 > memory.limited { rebuilt } else { 0 };
        let steps = match generation {
            0 => (debt - rebuilt).max(self.slice) / BYTES_PER_STEP,
            _ if now.has_concurrent_marker && self.floating < self.most_floating(headroom) => {
                HANDOVER_STEPS
            }
            _ => {
                // The nursery filled before the collection began, which does not have to outrun it.
                let nursery = now.in_progress.map_or(NURSERY_BYTES, |_| 0);
                let new = self.with_instalment((new - rebuilt).saturating_sub(nursery), rebuilt);
                let writes = clamp(memory.writes - self.at_pause.writes);
                let rescans = writes.saturating_mul(STEPS_PER_WRITE);
                self.steps_for(new, memory, headroom).saturating_add(rescans)
            }
        };
        Some((generation, Budget::of(steps)))
    }

    /// `new`, and the part of this rebuild and earlier ones that is due with it.
    fn with_instalment(&mut self, new: usize, rebuilt: usize) -> usize {
        let owed = self.arrears.saturating_add(rebuilt);
        let instalment = owed.min(new.max(self.slice).saturating_mul(ARREARS_RATE));
        self.arrears = owed - instalment;
        new.saturating_add(instalment)
    }

    fn choose(&mut self, memory: Memory, survived: usize, now: Situation) -> usize {
        // Dead entries fill room that is already counted, so only a rebuild gives them away.
        let outgrown = clamp(memory.outgrown - self.at_full.outgrown);
        if survived.saturating_add(outgrown) > self.full_threshold() {
            return MAX_GENERATION;
        }
        let size = (survived.max(MIDDLE_BYTES / 4) as u64) << self.backoff;
        let calls = (memory.calls - self.at_full.calls).saturating_mul(BYTES_PER_CALL);
        let is_stale = (memory.ever_allocated - self.at_full.ever_allocated) / FULL_INTERVAL > size
            || calls.min(memory.debt() - self.at_full.debt()) > size;
        if is_stale && now.may_have_old_garbage {
            self.before_guess = Some(survived);
            return MAX_GENERATION;
        }
        usize::from(survived - self.old > MIDDLE_BYTES || self.young_collections >= MIDDLE_INTERVAL)
    }

    fn nursery_for(&self, heavy_steps: usize, survived: usize) -> usize {
        let room = (self.live / 4).saturating_mul(9).saturating_sub(survived);
        let most = room.clamp(survived / 2, survived);
        heavy_steps.saturating_mul(BYTES_PER_HEAVY_STEP).min(most).max(NURSERY_BYTES)
    }

    /// The steps of an older collection that `new` bytes pay for.
    fn steps_for(&self, new: usize, memory: Memory, headroom: usize) -> usize {
        // Large objects, and those that own much, take few steps for their bytes.
        let lean = clamp(self.live as u64 / 5 * 2 / self.full_steps.max(1)).min(1024);
        // Tables and listener lists cost more to mark, and double when dead entries pile up.
        let is_behind = memory.in_use / 2 > self.live.max(MIDDLE_BYTES);
        let bytes_per_step = lean.max(BYTES_PER_STEP) / if is_behind { BYTES_PER_STEP } else { 1 };
        // Under a limit, it has to end within a quarter of the room that is left.
        let most_steps = self.full_steps.max(memory.limited as u64 / 8);
        let before_limit = most_steps.saturating_mul(new as u64) / (headroom as u64 / 4).max(1);
        (new / bytes_per_step).max(self.slice / BYTES_PER_STEP).max(clamp(before_limit))
    }

    /// What may be allocated during a concurrent marking, before the threads have to help.
    fn most_floating(&self, headroom: usize) -> usize {
        (self.live / 4 * 3).max(OVERDUE_BYTES).min(headroom / 2)
    }

    /// Notes the end of a collection, which took `steps` and removed `entries` dead entries.
    pub(crate) fn collected(
        &mut self,
        generation: usize,
        memory: Memory,
        steps: u64,
        entries: usize,
    ) {
        let survived = memory.in_use.saturating_sub(self.unjudged);
        self.young_collections = self.young_collections.saturating_add(1);
        if generation >= 1 {
            self.young_collections = 0;
            self.old = survived;
        }
        if generation < MAX_GENERATION {
            return;
        }
        self.live = survived - self.floating.min(survived / 8);
        (self.at_full, self.full_steps) = (memory, steps);
        if let Some(before) = self.before_guess.take() {
            let freed = before.saturating_sub(survived);
            let was_in_vain = freed < before / 16 && entries < WORTHWHILE_ENTRIES;
            self.backoff = if was_in_vain { MOST_BACKOFF.min(self.backoff + 1) } else { 0 };
        }
    }

    pub(crate) fn paused(&mut self, memory: Memory) {
        self.burst = self.new_bytes(memory).max(self.burst - self.burst / 16);
        (self.at_pause, self.credit) = (memory, 0);
        self.nursery = NURSERY_BYTES;
    }

    /// Notes a timed pause in the middle of a collection. The debt stands until such pauses have
    /// worked it off, or very short ones would put off every slice and the collection never end.
    pub(crate) fn paused_for(&mut self, steps: usize, memory: Memory) {
        self.credit = self.credit.saturating_add(steps);
        if self.credit >= clamp(memory.debt() - self.at_pause.debt()) / BYTES_PER_STEP {
            self.paused(memory);
        }
    }

    pub(crate) fn forget_bursts(&mut self) {
        self.burst = 0;
    }

    /// Notes the start of a collection, whoever asked for it.
    pub(crate) fn began(&mut self) {
        (self.floating, self.unjudged, self.arrears) = (0, 0, 0);
    }

    /// The debt at which the next pause is due, and that at which new scopes have to wait for it.
    pub(crate) fn due_at(&self, in_progress: bool) -> (u64, u64) {
        let interval = if in_progress { self.slice } else { self.nursery };
        let due = match self.pacing {
            Pacing::Manual => u64::MAX,
            Pacing::Stress => return (0, u64::MAX),
            _ => self.at_pause.debt() + interval.min(self.limit / 8) as u64,
        };
        let grace = OVERDUE_BYTES.min(self.limit.saturating_sub(self.at_pause.limited) / 8);
        (due, due.saturating_add(grace as u64))
    }

    /// The empty blocks worth keeping: what the program will use before its next full collection.
    pub(crate) fn reserve(&self, memory: Memory) -> usize {
        let growth = self.live.saturating_mul(2).saturating_sub(memory.in_use);
        growth.saturating_add(self.burst.saturating_add(self.burst / 4).max(2 * NURSERY_BYTES))
    }

    pub(crate) fn new_bytes(&self, memory: Memory) -> usize {
        clamp(memory.ever_allocated - self.at_pause.ever_allocated)
    }

    fn full_threshold(&self) -> usize {
        let growth = (self.live / 2).max(MIDDLE_BYTES);
        self.live.saturating_add(growth.min(self.limit.saturating_sub(self.at_full.limited) / 3))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIB: usize = 1 << 20;

    /// A heap of `live` bytes, in which all that is new dies.
    struct Program(Pacer, Memory);

    impl Program {
        fn new(live: usize) -> Self {
            let mut pacer = Pacer::new(Pacing::Automatic, usize::MAX, false);
            let memory = Memory { in_use: live, limited: live, ..Memory::default() };
            pacer.collected(MAX_GENERATION, memory, live as u64 / 24, 0);
            pacer.paused(memory);
            Self(pacer, memory)
        }

        /// Allocates until a pause is due, and returns the generation that it collects.
        fn pause(&mut self, now: Situation) -> Option<usize> {
            let Self(pacer, memory) = self;
            memory.ever_allocated = pacer.due_at(false).0;
            let in_use = memory.in_use.saturating_add(pacer.new_bytes(*memory));
            let (generation, _) = pacer.plan(Memory { in_use, ..*memory }, now)?;
            pacer.collected(generation, *memory, 1, 0);
            pacer.paused(*memory);
            Some(generation)
        }

        /// The heaps' worth of allocation until the next full collection.
        fn until_full(&mut self, now: Situation) -> Option<u64> {
            let start = self.1.ever_allocated;
            (0..100_000).find(|_| self.pause(now) == Some(MAX_GENERATION))?;
            Some((self.1.ever_allocated - start) / self.1.in_use as u64)
        }
    }

    #[test]
    fn a_guess_needs_a_reason_and_waits_twice_as_long_after_each_failure() {
        let suspicious = Situation { may_have_old_garbage: true, ..Situation::default() };
        assert_eq!(Program::new(16 * MIB).until_full(Situation::default()), None);
        let mut program = Program::new(16 * MIB);
        assert_eq!(
            [(); 6].map(|()| program.until_full(suspicious).unwrap()),
            [6, 12, 24, 48, 96, 96]
        );
    }

    #[test]
    fn the_nursery_grows_with_a_heavy_rescan_but_not_past_the_live_size() {
        for (heavy_steps, nursery) in [(100_000, 6_400_000), (usize::MAX, 16 * MIB as u64)] {
            let (mut program, now) =
                (Program::new(16 * MIB), Situation { heavy_steps, ..Situation::default() });
            assert_eq!([program.pause(now), program.pause(now)], [None, Some(0)]);
            assert_eq!(program.1.ever_allocated, nursery);
        }
    }

    #[test]
    fn a_heap_that_fills_most_of_the_address_space_overflows_nothing() {
        let live = usize::MAX / 8 * 5;
        let Program(pacer, memory) = Program::new(live);
        assert!(pacer.full_threshold() > live && pacer.reserve(memory) > live / 2);
        assert!(pacer.steps_for(MIB, memory, usize::MAX - live) >= MIB / 1024);
    }
}
