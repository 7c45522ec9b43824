//! One collection, as a state machine that can stop between any two steps.
//!
//! 1. **Resetting** leaves marked exactly the objects that are too old to collect.
//! 2. **Marking** follows pointers from the roots and from remembered writes. Objects made
//!    meanwhile start unmarked, and what is written or rooted meanwhile is looked at again. No stack
//!    needs scanning, so marking ends as soon as a pause runs out of work. That instant decides the
//!    fate of every object.
//! 3. **Clearing** removes the dead from weak handles, tables, listener lists and weak pointers, and
//!    queues finalizers. Until it has, those ask an object's fate before handing it out.
//! 4. **Ageing** sorts out the remembered writes that a later collection will need.
//! 5. **Sweeping** frees cells, block by block, and queues destructors.
//!
//! Every generation is collected by this one machine. A young collection usually fits one pause.

#![forbid(unsafe_code)]

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::thread;

use super::handles::Handles;
use super::marker::CellRules;
use super::remembered::Remembered;
use super::{Clearing, Marker, Owned, PauseToken, Written};
use crate::space::{Budget, ObjectPtr, Resetting, Space};
use crate::sys::Segmented;

/// After this many rounds, pauses catch up with the threads.
const MOST_ROUNDS: usize = 12;
/// A round does not count if it has spent this many steps on tracing alone. The marker was then still
/// working through the heap, and not chasing writes.
const PRODUCTIVE_STEPS: usize = 16 * 1024;
/// The clearing that is free when finalizers are due. A few of them then run after the very pause
/// that clears their objects' short weak references.
pub(crate) const FINALIZING_STEPS: usize = 8192;

#[derive(Clone, Copy, Default)]
enum Phase {
    #[default]
    Idle,
    Resetting(Resetting),
    Marking,
    Clearing,
    Ageing,
    Sweeping,
}

/// The rest of the heap, lent to the collector for a pause.
pub(crate) struct Paused<'a> {
    pub(crate) token: &'a PauseToken,
    pub(crate) space: &'a mut Space,
    pub(crate) handles: &'a mut Handles,
    /// The bytes that objects have outside their cells, and that the heap's limit counts.
    pub(crate) external: usize,
    /// [`FINALIZING_STEPS`], unless a test wants small heaps sliced as large ones are.
    pub(crate) finalizing_steps: usize,
    /// Whether the pause should leave what it can to a marker beside the threads.
    pub(crate) hands_over: bool,
}

#[derive(Default)]
pub(crate) struct Collector {
    phase: Phase,
    marker: Marker,
    remembered: Remembered,
    /// An abandoned marking leaves wrong marks up to this generation, which the next must cover.
    owed: Option<usize>,
    /// A *round* of marking beside the threads lasts until it runs out of work. This counts those of
    /// the collection, and the steps that the current one has spent on tracing alone.
    rounds: usize,
    traced_in_round: usize,
    /// What objects own, by generation, as last measured.
    owned: [Owned; 3],
    /// Finished collections that covered each generation.
    pub(crate) counts: [u64; 3],
    /// The dead entries that the latest collection has removed.
    pub(crate) removed_entries: usize,
}

impl Collector {
    /// The generation of the collection in progress.
    pub(crate) fn in_progress(&self) -> Option<usize> {
        (!matches!(self.phase, Phase::Idle)).then_some(self.marker.generation)
    }

    pub(crate) fn is_marking(&self) -> bool {
        matches!(self.phase, Phase::Marking)
    }

    pub(crate) fn has_marked(&self) -> bool {
        matches!(self.phase, Phase::Clearing | Phase::Ageing | Phase::Sweeping)
    }

    /// The generation of the collection in progress, or else of the last.
    pub(crate) fn generation(&self) -> usize {
        self.marker.generation
    }

    /// Whether the latest collection may have kept a handler for the sake of a revived owner, and then
    /// removed its entry, or kept such an owner itself.
    pub(crate) fn may_have_made_garbage(&self) -> bool {
        self.marker.has_kept_for_a_write || (self.marker.has_revived && self.removed_entries > 0)
    }

    /// Whether the latest collection may have left an object in generation 2 that only recent pointers hold.
    pub(crate) fn may_old_depend_on_recent(&self) -> bool {
        self.marker.may_old_depend_on_recent()
    }

    pub(crate) fn owned(&self) -> usize {
        self.owned.iter().fold(0, |sum, owned| sum.saturating_add(owned.bytes))
    }

    /// The opaque values that have survived a collection, by generation.
    pub(crate) fn opaque(&self) -> [usize; 3] {
        self.owned.map(|owned| owned.opaque)
    }

    /// The files and sockets of the objects that have survived a collection.
    pub(crate) fn descriptors(&self) -> usize {
        self.owned[1].descriptors.saturating_add(self.owned[2].descriptors)
    }

    /// The steps of the rescans that the next collection cannot slice.
    pub(crate) fn heavy_steps(&self) -> usize {
        self.remembered.heavy_steps()
    }

    /// Takes in what scopes have done since the last pause.
    pub(crate) fn absorb<'a>(
        &mut self,
        new_owned: usize,
        logs: impl Iterator<Item = impl std::ops::DerefMut<Target = Segmented<Written>> + 'a>,
    ) {
        self.owned[0].bytes = self.owned[0].bytes.saturating_add(new_owned);
        for mut log in logs.filter(|log| !log.is_empty()) {
            self.remembered.absorb(&mut log, &mut self.marker);
        }
    }

    /// Starts a collection of `generation` or older, when none is in progress.
    ///
    /// With `sorts_recent`, it takes the trouble to answer [`Self::may_old_depend_on_recent`].
    pub(crate) fn begin(&mut self, generation: usize, sorts_recent: bool, heap: &mut Paused<'_>) {
        assert!(self.in_progress().is_none());
        let owed = self.owed.take();
        let generation = generation.max(owed.unwrap_or(0));
        let rules = CellRules::new(generation, self.counts[1], owed.is_some());
        self.marker.begin(generation, rules, sorts_recent);
        (self.rounds, self.traced_in_round, self.removed_entries) = (0, 0, 0);
        heap.handles.begin_marking(generation);
        self.phase = match (generation, owed) {
            (0, None) => Phase::Marking,
            _ => Phase::Resetting(heap.space.begin_resetting(generation)),
        };
    }

    /// Continues the collection in progress, and says whether it finished. If a `trace` panics,
    /// marking is abandoned and nothing is freed.
    pub(crate) fn advance(
        &mut self,
        budget: &mut Budget,
        heap: &mut Paused<'_>,
    ) -> thread::Result<bool> {
        let generation = self.marker.generation;
        if let Phase::Resetting(place) = &mut self.phase
            && heap.space.reset_marks(place, budget)
        {
            self.phase = Phase::Marking;
        }
        if self.is_marking() {
            self.marker.budget = *budget;
            let marking = catch_unwind(AssertUnwindSafe(|| self.mark(heap)));
            *budget = self.marker.budget;
            if marking.inspect_err(|_| self.abandon_marking(heap.handles))? {
                self.end_marking(heap, budget);
            }
        }
        if matches!(self.phase, Phase::Clearing) && self.clear(budget, heap) {
            self.phase = Phase::Ageing;
        }
        self.age(budget);
        if matches!(self.phase, Phase::Sweeping) && heap.space.sweep(generation, budget) {
            self.phase = Phase::Idle;
            self.counts[..=generation].iter_mut().for_each(|count| *count += 1);
        }
        Ok(self.in_progress().is_none())
    }

    /// Marks until the budget is spent, and says whether no work is left.
    fn mark(&mut self, heap: &mut Paused<'_>) -> bool {
        let Self { marker, remembered, .. } = self;
        let Paused { handles, hands_over, .. } = heap;
        // Rescanning in a pause that hands over is wasted unless it ends the marking. Each round
        // shows that waiting for fewer writes is less likely to pay.
        let leaves_writes = *hands_over && !remembered.free_all_or_none(self.rounds);
        remembered.catch_up(marker);
        handles.catch_up(marker);
        // Only a pause can visit roots, and the other marker has nothing to trace until one has.
        while *hands_over && handles.has_unmarked_roots() && !marker.budget.is_spent() {
            handles.mark_some_roots(marker);
        }
        loop {
            // Writes come first, so that a long container is traced once for all of those inside it.
            while !leaves_writes && remembered.has_waiting(marker.generation) {
                if marker.budget.is_spent() {
                    return false;
                }
                remembered.rescan_some(marker);
            }
            if !marker.drain() {
                return false;
            }
            let step: fn(&mut _, &mut Handles, &mut _) = if handles.has_unmarked_roots() {
                |_, handles, marker| handles.mark_some_roots(marker)
            } else if marker.has_deferred() {
                |_, _, marker| Marker::resume_deferred(marker)
            } else if leaves_writes {
                return false;
            } else if remembered.has_heavy() {
                |remembered, _, marker| Remembered::rescan_heavy(remembered, marker)
            } else if marker.has_recent() {
                |_, _, marker| Marker::follow_recent(marker)
            } else if handles.has_unvisited_finalizable() {
                |_, handles, marker| handles.revive_some(marker)
            } else {
                return marker.drain_revived();
            };
            if marker.budget.is_spent() {
                return false;
            }
            step(remembered, handles, marker);
        }
    }

    /// Whether a marker beside the threads could do most of what comes next.
    pub(crate) fn suits_concurrent_marking(&self) -> bool {
        match self.phase {
            Phase::Idle => true,
            Phase::Resetting(_) | Phase::Marking => {
                self.generation() > 0 && self.rounds <= MOST_ROUNDS
            }
            Phase::Ageing => self.generation() > 0,
            Phase::Clearing | Phase::Sweeping => false,
        }
    }

    /// Resets marks, marks or ages while scopes run (I15), and says whether more can be done so.
    ///
    /// Only derived and library impls run here, and they do not panic.
    pub(crate) fn mark_concurrently<S: std::ops::Deref<Target = Space>>(
        &mut self,
        budget: &mut Budget,
        lock_space: impl FnOnce() -> S,
    ) -> bool {
        if let Phase::Resetting(place) = &mut self.phase {
            if !lock_space().reset_marks(place, budget) {
                return true;
            }
            self.phase = Phase::Marking;
        }
        if !self.is_marking() {
            self.age(budget);
            return matches!(self.phase, Phase::Ageing);
        }
        let Self { marker, remembered, .. } = self;
        (marker.budget, marker.is_concurrent) = (*budget, true);
        if !marker.drain() {
            let traced = marker.budget.spent_since(budget.spent());
            self.traced_in_round = self.traced_in_round.saturating_add(traced);
        }
        while !marker.budget.is_spent() && remembered.has_waiting(marker.generation) {
            remembered.rescan_some(marker);
            marker.drain();
        }
        (*budget, marker.is_concurrent) = (marker.budget, false);
        if !budget.is_spent() && std::mem::take(&mut self.traced_in_round) < PRODUCTIVE_STEPS {
            self.rounds = self.rounds.saturating_add(1);
        }
        budget.is_spent()
    }

    fn end_marking(&mut self, heap: &mut Paused<'_>, budget: &mut Budget) {
        let generation = self.marker.generation;
        heap.space.condemn(generation);
        heap.handles.end_marking(generation, self.counts[0] + 1);
        self.remembered.end_marking(generation);

        let [young, middle, old] = self.marker.owned;
        let [_, kept_middle, kept_old] = self.owned;
        let [middle, old] = match generation {
            0 => [kept_middle.saturating_add(young), kept_old],
            1 => [young, kept_old.saturating_add(middle)],
            _ => [young, middle.saturating_add(old)],
        };
        self.owned = [Owned::default(), middle, old];
        self.phase = Phase::Clearing;

        if heap.handles.has_dying() {
            let mut free = Budget::of(heap.finalizing_steps);
            if self.clear(&mut free, heap) {
                self.phase = Phase::Ageing;
            }
            budget.spend(free.spent());
        }
    }

    fn clear(&mut self, budget: &mut Budget, heap: &mut Paused<'_>) -> bool {
        let generation = self.marker.generation;
        let Paused { space, handles, external, .. } = heap;
        let removed = &mut self.removed_entries;
        self.marker.clear(&mut Clearing { generation, budget, external, removed, handles, space })
            && handles.clear(budget)
    }

    /// It only reads marks, so it needs no pause.
    fn age(&mut self, budget: &mut Budget) {
        if matches!(self.phase, Phase::Ageing) && self.remembered.age(self.generation(), budget) {
            self.phase = Phase::Sweeping;
        }
    }

    /// Gives up a marking in progress, whose marks may keep objects that have died since.
    pub(crate) fn abandon_marking(&mut self, handles: &mut Handles) {
        if matches!(self.phase, Phase::Resetting(_) | Phase::Marking) {
            self.marker.abandon();
            self.remembered.abandon_marking();
            handles.abandon_marking();
            self.owed = Some(self.marker.generation);
            self.phase = Phase::Idle;
        }
    }

    /// Restores every header, so that a heap can drop its objects in any phase.
    pub(crate) fn shut_down(&mut self) {
        // One that has never marked has changed no header and holds no memory.
        if self.counts[0] == 0 && self.in_progress().is_none() && self.owed.is_none() {
            self.owned = Default::default();
            return;
        }
        self.marker.abandon();
        *self = Self { counts: self.counts, ..Self::default() };
    }

    pub(super) fn remembered_owners(&self) -> impl Iterator<Item = ObjectPtr> {
        self.remembered.owners()
    }
}
