//! One collection, as a state machine that can stop between any two steps.
//!
//! 1. **Marking** follows pointers from the roots and from remembered writes. Objects made
//!    meanwhile start unmarked, and each pause first rescans what was written and rooted since the
//!    last one. No stack needs scanning, so marking ends as soon as a pause runs out of work. That
//!    pause also revives finalizable objects and clears weak handles.
//! 2. **Clearing** removes dead entries from tables, listener lists and in-heap weak pointers.
//!    Until it has, they ask an object's fate before handing it out.
//! 3. **Sweeping** frees cells, block by block, and queues destructors.
//!
//! A collection of generation 0 is the same machine, run in one pause.

mod barrier;
mod budget;
pub(crate) mod handles;
mod marker;
mod pacer;
mod remembered;
pub(crate) mod trace;
mod verify;
pub(crate) mod walker;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::thread;

pub use barrier::Barrier;
pub(crate) use budget::Budget;
pub(crate) use marker::{Holder, Marker, Task};
pub use pacer::Pacing;
pub(crate) use pacer::{Memory, Pacer};
use remembered::Remembered;
pub(crate) use remembered::Written;

use crate::collector::trace::visit::Visit;
use crate::space::Space;
use handles::Handles;

/// The entries that a scratch buffer keeps after a peak.
const SCRATCH_CAPACITY: usize = 1024;

/// Empties a scratch buffer, and shrinks it if it has grown large.
pub(crate) fn recycle<T>(buffer: &mut Vec<T>) {
    buffer.clear();
    buffer.shrink_to(SCRATCH_CAPACITY);
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Idle,
    Marking,
    Clearing,
    Sweeping,
}

/// The rest of the heap, lent to the collector for a pause.
pub(crate) struct Territory<'a> {
    pub(crate) space: &'a mut Space,
    pub(crate) handles: &'a mut Handles,
    /// The bytes that objects own outside their cells.
    pub(crate) external: usize,
}

/// What a holder of weak references needs to clear them.
pub(crate) struct Clearing<'a> {
    pub(crate) generation: usize,
    pub(crate) budget: &'a mut Budget,
    pub(crate) handles: &'a mut Handles,
    pub(crate) external: &'a mut usize,
}

pub(crate) struct Collector {
    phase: Phase,
    marker: Marker,
    remembered: Remembered,
    /// An abandoned marking leaves wrong marks up to this generation, which the next must cover.
    owed: usize,
    /// Finished collections that covered each generation.
    pub(crate) counts: [u64; 3],
}

impl Collector {
    pub(crate) fn new() -> Self {
        Self {
            phase: Phase::Idle,
            marker: Marker::default(),
            remembered: Remembered::default(),
            owed: 0,
            counts: [0; 3],
        }
    }

    /// The generation of the collection in progress.
    pub(crate) fn in_progress(&self) -> Option<usize> {
        (self.phase != Phase::Idle).then_some(self.marker.generation)
    }

    /// The generation of the collection in progress, or else of the last.
    pub(crate) fn generation(&self) -> usize {
        self.marker.generation
    }

    pub(crate) fn absorb(&mut self, writes: &mut Vec<Written>) {
        self.remembered.absorb(writes);
    }

    /// Continues the collection in progress, or starts one of `generation`, and says whether it
    /// finished. If a `trace` panics, marking is abandoned and nothing is freed.
    pub(crate) fn advance(
        &mut self,
        generation: usize,
        budget: &mut Budget,
        heap: &mut Territory<'_>,
    ) -> thread::Result<bool> {
        if matches!(self.phase, Phase::Idle | Phase::Marking) {
            self.marker.budget = *budget;
            let marking = catch_unwind(AssertUnwindSafe(|| self.mark(generation, heap)));
            *budget = self.marker.budget;
            marking.inspect_err(|_| self.abandon_marking(heap.space))?;
        }
        let generation = self.marker.generation;
        if self.phase == Phase::Clearing {
            let (handles, external) = (&mut *heap.handles, &mut heap.external);
            if self.marker.clear(&mut Clearing { generation, budget, handles, external }) {
                self.phase = Phase::Sweeping;
            }
        }
        if self.phase == Phase::Sweeping && heap.space.sweep(generation, budget) {
            self.phase = Phase::Idle;
            self.counts[..=generation].iter_mut().for_each(|count| *count += 1);
        }
        Ok(self.phase == Phase::Idle)
    }

    /// Gives up a marking in progress, whose marks may keep objects that have died since.
    pub(crate) fn abandon_marking(&mut self, space: &mut Space) {
        if self.phase == Phase::Marking {
            self.marker.abandon();
            space.reprieve();
            self.owed = self.marker.generation;
            self.phase = Phase::Idle;
        }
    }

    /// Restores every header, so that a heap can drop its objects in any phase.
    pub(crate) fn shut_down(&mut self) {
        self.marker.abandon();
        self.remembered = Remembered::default();
        self.phase = Phase::Idle;
    }

    fn mark(&mut self, generation: usize, heap: &mut Territory<'_>) {
        let Self { marker, remembered, .. } = self;
        let before = marker.budget.spent();
        if self.phase == Phase::Idle {
            self.phase = Phase::Marking;
            marker.generation = generation.max(std::mem::take(&mut self.owed));
            heap.space.reset_marks(marker.generation);
            heap.handles.begin_marking(marker);
            remembered.begin(marker);
        }
        heap.handles.mark_new_roots(marker);
        remembered.rescan_recent(marker);
        // Were catching up charged to the budget, a busy program could keep marking from ending.
        marker.budget.extend(marker.budget.spent() - before);
        if marker.drain() {
            self.finish_marking(heap);
        }
    }

    fn finish_marking(&mut self, heap: &mut Territory<'_>) {
        let generation = self.marker.generation;
        let dying = heap.handles.unmarked_finalizable(generation);
        heap.space.condemn(generation, !dying.is_empty());
        dying.iter().for_each(|&object| self.marker.pointer(object));

        let mut budget = std::mem::replace(&mut self.marker.budget, Budget::unlimited());
        self.marker.drain();
        budget.spend(self.marker.budget.spent());
        budget.spend(heap.handles.finish_marking(generation, &dying, self.counts[0] + 1));
        if !dying.is_empty() {
            // A program can get at a revived object and refer to it weakly again. Clearing ends
            // first, or that reference would be taken for one that the object has lost.
            let mut all = Budget::unlimited();
            let (handles, external) = (&mut *heap.handles, &mut heap.external);
            self.marker.clear(&mut Clearing { generation, budget: &mut all, handles, external });
            budget.spend(all.spent());
        }
        self.marker.budget = budget;

        self.remembered.finish(generation);
        self.phase = Phase::Clearing;
    }
}
