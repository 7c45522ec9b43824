//! How long the slices of one collection are.
//!
//! A collection has a *runway*: the bytes by which the heap may grow before it should have ended. What
//! the program does pays for steps, at a rate that normally ends it three quarters of the way along.
//!
//! It is *late* once the heap has grown by more than the runway. It is also late once its marking has
//! taken far more steps than the heap could need if it stood still, which catches a program that
//! writes and does not allocate. Either way, the lateness grows with each slice, and so do the slices.

use super::totals::{DEBT_PER_OPAQUE, Totals, scale, to_usize};
use crate::collector::remembered::STEPS_PER_WRITE;

/// A young collection takes a step for this many new bytes, so it outruns the smallest objects.
pub(super) const BYTES_PER_STEP: usize = 5;
/// Marking a heap of the smallest objects takes a step for this many bytes.
pub(super) const HEAP_BYTES_PER_STEP: usize = 8;
/// A call to a listener that may be dead pays as much as allocating this many bytes.
pub(super) const BYTES_PER_CALL: usize = 64;
/// The most steps that calls and opaque values pay for in one slice. They are only a suspicion of
/// garbage, which is not worth a long pause.
const MOST_STEPS_ON_SUSPICION: usize = 100_000;
/// The steps of a pause that only hands over to the marker that runs beside the threads.
pub(super) const HANDOVER_STEPS: usize = 1024;

/// A late slice takes one more step for this many bytes past the runway.
const LATE_BYTES_PER_STEP: usize = 2;
/// A marking is repeating itself once it has taken a step for this many bytes, and at least so many.
const REPEATING_BYTES_PER_STEP: usize = 3;
const LEAST_REPEATING_STEPS: usize = 128 * 1024;
/// Each slice of such a marking is this much longer than the last.
const STEPS_PER_INTERRUPTION: usize = 8 * 1024;

/// What is expected of a full collection.
#[derive(Clone, Copy)]
pub(super) struct Estimate {
    pub(super) steps: usize,
    /// How many opaque values may be made before it should have ended.
    pub(super) spare_opaque: usize,
}

#[derive(Default)]
pub(super) struct Progress {
    pub(super) start: Totals,
    runway: usize,
    /// The growth that comes before the runway, in which a thread beside the scopes marks alone.
    head_start: usize,
    estimate: Option<Estimate>,
    /// How often the program has made more work for a marking that is repeating itself.
    interruptions: usize,
}

impl Progress {
    pub(super) fn new(
        start: Totals,
        runway: usize,
        head_start: usize,
        estimate: Option<Estimate>,
    ) -> Self {
        Self { start, runway, head_start, estimate, interruptions: 0 }
    }

    pub(super) fn is_in_head_start(&self, now: Totals) -> bool {
        now.growth_since(self.start) < self.head_start
    }

    /// The steps so far, without those that writes have paid for.
    pub(super) fn steps_taken(&self, now: Totals) -> usize {
        let steps = to_usize(now.steps - self.start.steps);
        steps - Self::steps_for_writes(self.start, now).min(steps / 2)
    }

    /// The steps that the program has paid for between two moments.
    pub(super) fn steps_paid_for(&self, from: Totals, to: Totals) -> usize {
        let (growth, opaque) = (to.growth_since(from), to_usize(to.opaque_made - from.opaque_made));
        let (for_growth, for_opaque) = match self.estimate {
            Some(Estimate { steps, spare_opaque }) => {
                // A collection that outlasts its estimate speeds up, to cover a heap that has doubled.
                let beyond = self.steps_taken(to).saturating_sub(steps / 3 * 2);
                let steps = (steps / 3).saturating_mul(4).max(beyond.saturating_mul(5));
                (scale(steps, growth, self.runway), scale(steps, opaque, spare_opaque))
            }
            None => {
                (growth / BYTES_PER_STEP, scale(opaque, DEBT_PER_OPAQUE as usize, BYTES_PER_STEP))
            }
        };
        let for_calls = scale(to_usize(to.calls - from.calls), BYTES_PER_CALL, BYTES_PER_STEP);
        let on_suspicion = for_opaque.saturating_add(for_calls).min(MOST_STEPS_ON_SUSPICION);
        for_growth.saturating_add(Self::steps_for_writes(from, to)).saturating_add(on_suspicion)
    }

    fn steps_for_writes(from: Totals, to: Totals) -> usize {
        to_usize(to.writes - from.writes).saturating_mul(STEPS_PER_WRITE)
    }

    /// Notes that the program has run between two slices of the marking.
    pub(super) fn note_interruption(&mut self, now: Totals) {
        let most = (self.start.in_use / REPEATING_BYTES_PER_STEP).max(LEAST_REPEATING_STEPS);
        self.interruptions += usize::from(to_usize(now.steps - self.start.steps) > most);
    }

    /// The steps that lateness adds to a slice. Growth counts only if `has_runway`.
    pub(super) fn late_steps(&self, now: Totals, has_runway: bool) -> usize {
        let allowed = self.head_start.saturating_add(self.runway);
        let excess = now.growth_since(self.start).saturating_sub(allowed);
        let for_growth = if has_runway { excess / LATE_BYTES_PER_STEP } else { 0 };
        for_growth.saturating_add(self.interruptions.saturating_mul(STEPS_PER_INTERRUPTION))
    }
}
