//! When to collect, which generation, and how much at a time. It reads no clock.
//!
//! The pacer's measure of time is *debt*: the bytes that the program allocates, and a charge for each
//! write, call and opaque value (see [`Totals`]). A pause is due when enough has built up since the
//! last. So the collector's work follows the program's, and a program that does nothing pays nothing.
//!
//! With no collection in progress, a pause starts one of the oldest generation that is due:
//!
//! | Generation | Is due when |
//! |---|---|
//! | 0 | the nursery is full. It grows while a write has left a long container to trace. |
//! | 1 | enough has survived generation 0, or after a number of young collections. |
//! | 2 | the bytes or the opaque values that survive have grown by half since the last. Or something old may have died, and the program has since allocated or called a lot. |
//!
//! The last rule is a guess, so each collection that it starts in vain lengthens the wait.
//!
//! # Every collection ends
//!
//! Between two slices, a program can make more work for the collector than any fixed rate pays for.
//! So each collection has a deadline, and past it every slice is longer than the one before (see
//! [`Progress`]). No scope runs during a slice, so the work that it faces is finite, and a long enough
//! slice finishes it. This holds for the slices that the program asks for, too.
//!
//! # The bound on memory
//!
//! A full collection starts when the heap is 1.5 times its live size, and its deadline is at twice
//! that size. A slice that is late by two bytes takes one more step, and a whole heap takes about a
//! step for every eight bytes, so a collection ends before the heap has grown by another quarter. The
//! heap therefore stays within 2.5 times its live size, plus a few MiB and what a few scopes allocate.
//! A thread that marks beside the scopes gets a head start of the live size on top of that.

#![forbid(unsafe_code)]

mod owned;
mod progress;
pub(super) mod schedule;
mod totals;

pub(crate) use owned::Owned;
use progress::{Estimate, Progress};
pub(crate) use totals::Totals;
use totals::to_usize;

use crate::MAX_GENERATION;
use crate::collector::trace::DESCRIPTOR_WEIGHT;
use crate::space::Budget;

/// When a heap collects without being asked.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Pacing {
    /// At scope exits, in step with what the program does and in short slices. It reads no clock, so
    /// a program collects at the same points in every run.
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
/// Generation 1 is collected when it holds this much, or after this many young collections.
const MIDDLE_BYTES: usize = 1024 * 1024;
const MIDDLE_INTERVAL: u32 = 16;
/// This many more opaque values may survive before an older generation is collected for their sake.
const SPARE_OPAQUE: usize = 64;
/// A large heap allows one more for each so many bytes, which bounds the marking that each can cause.
const HEAP_BYTES_PER_OPAQUE: usize = 64 * 1024;
/// This many more files and sockets may survive, however large the heap is: a process has only so many.
const SPARE_DESCRIPTORS: usize = 48;
/// Old garbage is looked for after this many times the heap's size, doubled up to so many times.
const FULL_INTERVAL: u64 = 6;
const MOST_BACKOFF: u32 = 4;
/// A program that calls a listener for each so many bytes that it allocates looks for old garbage
/// after once the heap's size, since dead listeners cost it time.
const ALLOCATION_PER_CALL: u64 = 2048;
/// A collection that removes this many dead entries was worth it, however little it freed.
const WORTHWHILE_ENTRIES: usize = 128;
/// Once a large table has been rebuilt, the shortest slice is this many times longer. New entries fill
/// its spare room without paying for steps, and it would be rebuilt again before its dead ones go.
const HASTE_AFTER_REBUILD: usize = 4;
/// The nursery for each step of a rescan that cannot be sliced.
const BYTES_PER_HEAVY_STEP: usize = 64;
/// How far a pause may be overdue before new scopes have to wait for it.
const OVERDUE_BYTES: usize = 16 << 20;

/// What a plan depends on, besides the [`Totals`].
#[derive(Clone, Copy, Default)]
pub(crate) struct Situation {
    /// Whether anything that has survived a collection can have died since the last full one began.
    pub(crate) may_have_old_garbage: bool,
    /// The steps of the rescans that the next collection cannot slice.
    pub(crate) heavy_steps: usize,
}

pub(crate) struct Pacer {
    pub(crate) pacing: Pacing,
    limit: usize,
    slice: usize,
    nursery: usize,
    /// The least in use since the last collection of generation 2, and of generation 1.
    live: usize,
    old: usize,
    /// The opaque values that survived the last full collection, and the steps that it took.
    live_opaque: usize,
    full_steps: usize,
    young_collections: u32,
    /// The totals when the last pause, marking and full collection ended.
    at_pause: Totals,
    at_marked: Totals,
    at_full: Totals,
    /// Of the collection in progress, or else of the last.
    progress: Progress,
    /// The most allocated between two pauses, lately.
    burst: usize,
    /// What was in use when a full collection began on a guess.
    before_guess: Option<usize>,
    backoff: u32,
}

/// Deciding to collect.
impl Pacer {
    pub(crate) fn new(pacing: Pacing, limit: usize, is_shared: bool) -> Self {
        Self {
            pacing,
            limit,
            slice: SLICE_BYTES[usize::from(is_shared)],
            nursery: NURSERY_BYTES,
            live: 0,
            old: 0,
            live_opaque: 0,
            full_steps: 0,
            young_collections: 0,
            at_pause: Totals::default(),
            at_marked: Totals::default(),
            at_full: Totals::default(),
            progress: Progress::default(),
            burst: 0,
            before_guess: None,
            backoff: 0,
        }
    }

    /// The debt at which the next pause is due, and that at which new scopes have to wait for it.
    pub(crate) fn due_at(&self, in_progress: bool) -> (u64, u64) {
        let interval = if in_progress { self.slice } else { self.nursery };
        let due = match self.pacing {
            Pacing::Manual => u64::MAX,
            Pacing::Stress => return (0, u64::MAX),
            _ => self.at_pause.debt() + interval.min(self.limit / 8) as u64,
        };
        (due, due.saturating_add(OVERDUE_BYTES.min(self.headroom(self.at_pause) / 8) as u64))
    }

    /// The generation to start collecting, unless the nursery should grow instead.
    pub(crate) fn choose(&mut self, now: Totals, situation: Situation) -> Option<usize> {
        let survived = self.survived(now);
        // Destructors free memory after the pause that measured it.
        self.live = self.live.min(survived);
        self.old = self.old.min(survived);

        if survived.saturating_add(self.outgrown(now)) > self.full_threshold() {
            return Some(MAX_GENERATION);
        }
        if situation.may_have_old_garbage {
            if now.opaque[2] > self.live_opaque.saturating_add(self.spare_opaque())
                || self.is_short_of_descriptors(now)
            {
                return Some(MAX_GENERATION);
            } else if self.is_time_to_guess(now, survived) {
                self.before_guess = Some(survived);
                return Some(MAX_GENERATION);
            }
        }
        self.nursery =
            self.nursery_for(situation.heavy_steps, survived).min(self.headroom(now) / 4);
        if self.nursery > self.debt(now).max(NURSERY_BYTES) {
            return None;
        }
        let is_middle_due = survived - self.old > MIDDLE_BYTES
            || now.opaque[1] > SPARE_OPAQUE
            || self.young_collections >= MIDDLE_INTERVAL;
        Some(usize::from(is_middle_due))
    }

    /// The bytes of the old tables and listener lists that have been rebuilt since the last full
    /// collection. Dead entries fill room that is already counted, so only a rebuild gives them away.
    fn outgrown(&self, now: Totals) -> usize {
        to_usize(now.outgrown - self.at_full.outgrown)
    }

    fn full_threshold(&self) -> usize {
        let growth = (self.live / 2).max(MIDDLE_BYTES);
        self.live.saturating_add(growth.min(self.headroom(self.at_full) / 3))
    }

    /// How many opaque values may grow old between two full collections.
    fn spare_opaque(&self) -> usize {
        SPARE_OPAQUE.max(self.live_opaque / 2).max(self.live / HEAP_BYTES_PER_OPAQUE)
    }

    fn is_short_of_descriptors(&self, now: Totals) -> bool {
        let live = self.at_full.descriptors;
        now.descriptors > live.saturating_add(SPARE_DESCRIPTORS.max(live / 4))
    }

    fn is_time_to_guess(&self, now: Totals, survived: usize) -> bool {
        let size = (survived.max(MIDDLE_BYTES / 4) as u64) << self.backoff;
        let allocated = now.allocated - self.at_full.allocated;
        let calls = now.calls - self.at_full.calls;
        let for_calls = (allocated.min(calls.saturating_mul(ALLOCATION_PER_CALL)))
            .saturating_add(calls.saturating_mul(progress::BYTES_PER_CALL as u64));
        // A call takes a nanosecond, so the wait for calls backs off twice as fast.
        allocated / FULL_INTERVAL > size || for_calls >> self.backoff > size
    }

    fn nursery_for(&self, heavy_steps: usize, survived: usize) -> usize {
        let room = self.live.saturating_mul(2).saturating_sub(survived);
        let most = room.clamp(survived / 4, survived);
        heavy_steps.saturating_mul(BYTES_PER_HEAVY_STEP).min(most).max(NURSERY_BYTES)
    }

    /// The empty blocks worth keeping: what the program will use before its next full collection.
    pub(crate) fn reserve(&self, now: Totals) -> usize {
        let growth = (self.live / 4).saturating_mul(9).saturating_sub(now.in_use);
        growth.saturating_add(self.burst.saturating_add(self.burst / 4).max(Self::IDLE_RESERVE))
    }

    /// The empty blocks that a heap keeps even when it is idle.
    pub(crate) const IDLE_RESERVE: usize = 2 * NURSERY_BYTES;

    /// What is in use, without what was allocated after the last marking.
    fn survived(&self, now: Totals) -> usize {
        let outgrown = to_usize(now.outgrown - self.at_marked.outgrown);
        now.in_use.saturating_sub(now.allocated_since(self.at_marked).saturating_sub(outgrown))
    }

    fn headroom(&self, at: Totals) -> usize {
        self.limit.saturating_sub(at.limited)
    }

    fn debt(&self, now: Totals) -> usize {
        to_usize(now.debt() - self.at_pause.debt())
    }

    pub(crate) fn new_bytes(&self, now: Totals) -> usize {
        now.allocated_since(self.at_pause)
    }
}

/// Following a collection.
impl Pacer {
    /// Notes the start of a collection, whoever asked for it. With `is_concurrent`, a thread will mark
    /// beside the scopes.
    pub(crate) fn began(&mut self, generation: usize, now: Totals, is_concurrent: bool) {
        let to_deadline = self.live.saturating_mul(2).saturating_sub(now.in_use);
        let room = self.headroom(now);
        let runway = to_deadline.clamp(now.in_use / 8, now.in_use / 3).max(NURSERY_BYTES);
        let estimate = (generation == MAX_GENERATION).then(|| {
            let unforeseen = self.survived(now).saturating_sub(self.full_threshold());
            let steps = self.full_steps.saturating_add(unforeseen / progress::HEAP_BYTES_PER_STEP);
            let has_files = self.is_short_of_descriptors(now);
            let spare_opaque =
                if has_files { SPARE_DESCRIPTORS * DESCRIPTOR_WEIGHT } else { self.spare_opaque() };
            Estimate { steps, spare_opaque }
        });
        let head_start = if is_concurrent { self.live.max(OVERDUE_BYTES) } else { 0 };
        self.progress =
            Progress::new(now, runway.min(room / 4), head_start.min(room / 2), estimate);
    }

    /// Whether there is room to leave the marking to a thread beside the scopes.
    pub(crate) fn may_hand_over(&self, now: Totals) -> bool {
        self.progress.is_in_head_start(now) && !self.is_near_limit(now)
    }

    fn is_near_limit(&self, now: Totals) -> bool {
        self.headroom(now) / 8 < self.new_bytes(now).max(self.burst)
    }

    /// The budget of an automatic slice. `is_first` says that this pause began the collection, and
    /// `hands_over` that a thread beside the scopes will do the work that comes next.
    pub(crate) fn budget(&self, now: Totals, is_first: bool, hands_over: bool) -> Budget {
        if self.is_near_limit(now) {
            return Budget::unlimited();
        } else if hands_over {
            return Budget::of(progress::HANDOVER_STEPS);
        }
        let mut steps = self.progress.steps_paid_for(self.at_pause, now);
        if is_first {
            // The nursery filled over many scopes, and the last of them should not pay for all.
            let debt = self.debt(now).max(NURSERY_BYTES);
            steps = totals::scale(steps, debt - NURSERY_BYTES / 3 * 2, debt);
        }
        let haste = if self.outgrown(now) > self.live / 4 { HASTE_AFTER_REBUILD } else { 1 };
        Budget::of(steps.max(haste * self.slice / progress::BYTES_PER_STEP))
    }

    /// The steps that this pause has to take on top of its budget, because the collection is late.
    pub(crate) fn late_steps(&mut self, now: Totals, is_marking: bool) -> usize {
        if is_marking && self.debt(now) > 0 {
            self.progress.note_interruption(now);
        }
        self.progress.late_steps(now, self.pacing != Pacing::Manual)
    }

    pub(crate) fn marked(&mut self, now: Totals) {
        self.at_marked = now;
    }

    /// Notes the end of a collection, which removed `entries` dead entries.
    pub(crate) fn collected(&mut self, generation: usize, now: Totals, entries: usize) {
        let survived = self.survived(now);
        self.young_collections = self.young_collections.saturating_add(1);
        if generation >= 1 {
            self.young_collections = 0;
            self.old = survived;
        }
        if generation < MAX_GENERATION {
            return;
        }
        // Some of what was allocated during the marking was kept, though it had died by the end.
        let floating = self.at_marked.allocated_since(self.progress.start);
        self.live = survived - floating.min(survived / 8);
        self.live_opaque = now.opaque[1].saturating_add(now.opaque[2]);
        (self.at_full, self.full_steps) = (now, self.progress.steps_taken(now));
        if let Some(before) = self.before_guess.take() {
            let has_freed_much = before.saturating_sub(survived) >= before / 16;
            self.backoff = match entries {
                _ if has_freed_much || entries >= WORTHWHILE_ENTRIES => 0,
                0 => MOST_BACKOFF.min(self.backoff + 1),
                _ => 1,
            };
        }
    }

    /// Notes the end of a pause that has worked, which settles the debt so far.
    pub(crate) fn paused(&mut self, now: Totals) {
        self.burst = self.new_bytes(now).max(self.burst - self.burst / 16);
        (self.at_pause, self.nursery) = (now, NURSERY_BYTES);
    }

    pub(crate) fn forget_bursts(&mut self) {
        self.burst = 0;
    }
}

#[cfg(test)]
mod tests;
