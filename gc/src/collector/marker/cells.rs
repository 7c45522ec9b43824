//! The marker's side of the [barrier](crate::collector::barrier): arming cells, and rescanning no
//! more of a written object than it must.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Marker, Reason};
use crate::collector::barrier::{Due, Word};
use crate::collector::trace::visit::Visit;
use crate::collector::vtable::Typed;
use crate::collector::{Barrier, Written};
use crate::space::ObjectPtr;
use crate::sys::sync::{Ordering, fence};
use crate::{MAX_GENERATION, Mode};

/// A rescan of this many steps is worth a hash lookup, not to be repeated for each write.
const COSTLY: usize = 32;
/// One of this many is worth putting off.
const HEAVY: usize = 4096;

/// How one collection treats cells.
#[derive(Clone, Copy, Default)]
pub(in crate::collector) struct CellRules {
    /// What the written cells get, and what this collection is due for.
    pub(super) written: Due,
    due: Option<Due>,
    /// An abandoned marking has armed cells whose contents are no longer marked.
    pub(super) follows_abandoned: bool,
}

impl CellRules {
    /// `finished` is the number of earlier collections of generation 1 or 2.
    pub(in crate::collector) fn new(
        generation: usize,
        finished: u64,
        follows_abandoned: bool,
    ) -> Self {
        let next = Due::in_collection(finished + 1);
        let (written, due) = match generation {
            0 => (next, None),
            _ => (Due::in_collection(finished + 2), Some(next)),
        };
        Self { written, due, follows_abandoned }
    }
}

#[derive(Default)]
pub(super) struct Cells {
    pub(super) rules: CellRules,
    /// The work in hand was begun before and cut short, and may have armed cells.
    pub(super) is_distrusted: bool,
    /// This is a rescan, outside any cell that has to be traced.
    pub(super) skips_armed: bool,
    /// Counts the cells met, to tell whether one has others inside.
    pub(super) seen: usize,
    /// Whether a pointer has been met since the marker last entered a cell.
    pub(super) saw_pointer: bool,
    /// Counts the elements put off by `resume_later`.
    pub(super) promised: usize,
    /// The costly objects and elements rescanned since writes last came in.
    rescanned: FxHashSet<(ObjectPtr, Option<usize>)>,
    /// The steps that a heavy rescan takes, by the address of its cell or object. It only guides
    /// pacing, so it may be out of date until the next full collection.
    heavy: FxHashMap<usize, usize>,
}

impl Cells {
    pub(super) fn begin(&mut self, generation: usize, rules: CellRules) {
        self.rules = rules;
        self.rescanned = FxHashSet::default();
        if generation == MAX_GENERATION {
            self.heavy = FxHashMap::default();
        }
    }

    /// What a cell with `word` is armed with once it is traced, and whether that changes nothing.
    #[inline(always)]
    fn next_due(&self, owner: ObjectPtr, word: Word) -> (Due, bool) {
        let is_trusted = !(self.is_distrusted | self.rules.follows_abandoned);
        match word.due() {
            _ if !(word.is_armed_for(owner) && is_trusted) => (self.rules.written, false),
            due if Some(due) == self.rules.due => (Due::NEVER, false),
            due => (due, true),
        }
    }

    pub(super) fn promise(&mut self, elements: usize) {
        self.promised = self.promised.wrapping_add(elements);
    }

    #[cold]
    fn note_heavy(&mut self, address: usize, steps: usize) {
        self.heavy.insert(address, steps);
    }
}

impl Marker {
    #[inline(always)]
    pub(super) fn meet_cell<M: Mode>(&mut self, barrier: &Barrier<M>) {
        self.cells.seen = self.cells.seen.wrapping_add(1);
        self.visits.meet_cell(barrier.address());
    }

    #[inline(always)]
    pub(super) fn trace_cell<M: Mode>(
        &mut self,
        barrier: &Barrier<M>,
        contents: impl FnOnce(&mut Self),
    ) {
        self.meet_cell(barrier);
        let (owner, word) = (self.current(), barrier.word());
        let ((due, is_unchanged), cells) = (self.cells.next_due(owner, word), &mut self.cells);
        let skipped_armed = cells.skips_armed;
        if skipped_armed && is_unchanged && !word.has_inner_cells() {
            return;
        }
        cells.skips_armed &= is_unchanged;
        cells.saw_pointer = false;
        let (seen, spent) = (cells.seen, self.budget.spent());
        let was_in_cell = std::mem::replace(&mut self.visits.is_in_cell, true);

        self.trace_part(self.is_sorting() && due == self.cells.rules.written, contents);

        (self.cells.skips_armed, self.visits.is_in_cell) = (skipped_armed, was_in_cell);
        let has_inner_cells = self.cells.seen != seen;
        let is_empty = !(self.cells.saw_pointer | has_inner_cells | self.needs_pause);
        barrier.arm(owner, if is_empty { Due::EMPTY } else { due }, has_inner_cells);
        if self.budget.spent_since(spent) > HEAVY {
            self.cells.note_heavy(barrier.address(), self.budget.spent_since(spent));
        }
    }

    /// An atomic cell is never skipped, so its due bits only say whether its pointer is recent.
    #[inline]
    pub(super) fn trace_atomic_cell<M: Mode>(
        &mut self,
        barrier: &Barrier<M>,
        contents: impl FnOnce(&mut Self),
    ) {
        if M::SHARED && self.is_concurrent {
            self.arm_atomic_cell(barrier);
            return contents(self);
        }
        self.meet_cell(barrier);
        let (due, _) = self.cells.next_due(self.current(), barrier.word());
        barrier.arm(self.current(), due, false);
        self.trace_part(self.is_sorting() && due == self.cells.rules.written, contents);
    }

    /// Arms a cell that has no lock, before its pointer is loaded. Its writers store and then take
    /// the word, so with a fence on each side, one of the two sees the other (I15).
    #[inline]
    pub(super) fn arm_atomic_cell<M: Mode>(&mut self, barrier: &Barrier<M>) {
        self.meet_cell(barrier);
        if M::SHARED && self.is_concurrent {
            barrier.arm_atomically(self.current());
            fence(Ordering::SeqCst);
        } else {
            barrier.arm(self.current(), Due::NEVER, false);
        }
    }

    /// An unmarked owner needs nothing: if it is reached, it is traced whole.
    pub(super) fn rescan_owner(&mut self, Written { owner, address }: Written) {
        if !self.has_reached(owner) {
            // The program has had a revived owner in its hands, so that was reachable.
            if owner.is_marked() {
                self.has_kept_for_a_write = true;
                self.pointer(owner);
            }
            return;
        }
        self.reason = Reason::Written;
        let typed = self.open(owner);
        let element = typed.locate(address, self);
        let rescanned = &self.cells.rescanned;
        // A later rescan has skipped the cells that a postponed one armed, so it cannot stand in.
        let may_skip = address != 0 && !self.cells.is_distrusted;
        if may_skip && !rescanned.is_empty() && rescanned.contains(&(owner, element)) {
            return self.forward_address(owner, address);
        }
        let (spent, promised) = (self.budget.spent(), self.cells.promised);
        let part = element.map_or(0..0, |index| index..index + 1);
        self.visits.begin_rescan(part.clone(), address);
        self.retrace(typed, part);
        let in_containers = self.visits.end();

        let promised = self.cells.promised.wrapping_sub(promised);
        let steps = self.budget.spent_since(spent).saturating_add(promised);
        let steps = steps.saturating_sub(in_containers);
        // An object that logs itself, with no address, knows what is new to it.
        if steps > COSTLY && address != 0 && !self.needs_pause {
            self.cells.rescanned.insert((owner, element));
            if steps > HEAVY && !self.cells.heavy.contains_key(&address) {
                self.cells.note_heavy(owner.addr(), steps);
            }
        }
    }

    /// Traces `part` of an object, or all of it if that is empty, but not its unwritten cells.
    #[inline]
    pub(super) fn retrace(&mut self, typed: Typed, part: Range<usize>) {
        self.cells.skips_armed = true;
        if part.is_empty() {
            typed.trace(self)
        } else {
            typed.resume(part, self)
        }
        self.cells.skips_armed = false;
    }

    /// Lets every object be rescanned again, for writes that have just come in.
    pub(in crate::collector) fn expect_new_writes(&mut self) {
        if !self.cells.rescanned.is_empty() {
            self.cells.rescanned = FxHashSet::default();
        }
    }

    /// If rescanning for `written` is known to be heavy, what stands for that rescan, and its steps.
    #[inline]
    pub(in crate::collector) fn heavy_rescan(&self, written: Written) -> Option<(usize, usize)> {
        if self.cells.heavy.is_empty() {
            return None;
        }
        let steps = |key| Some((key, *self.cells.heavy.get(&key)?));
        steps(written.address).or_else(|| steps(written.owner.addr()))
    }
}
