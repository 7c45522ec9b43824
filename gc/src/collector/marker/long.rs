//! Tracing a long container in pieces, by its [backlog](crate::collector::backlog).
//!
//! The marker reaches a container only by tracing its owner. Each such *visit* has an allowance of
//! steps for the containers in it, and one that has work left asks for another visit. A visit skips
//! the owner's unwritten cells, and its allowance is at least what the rest of the owner costs, so
//! visits at most double the work.
//!
//! Cells inside elements are logged under the same owner, and a visit brings their addresses:
//!
//! | The container holds | A write to such a cell |
//! |---|---|
//! | cells in its own buffer | has the element at that address traced. |
//! | some cells elsewhere, as behind a `Box` | has every element traced, in pieces. |
//! | cells, and is itself *nested* in a cell or a slice | has it traced whole, as any cell is. It can move, and might then miss the visit. |

use std::mem::{replace, take};
use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Marker, Reason, Task};
use crate::Mode;
use crate::collector::backlog::{Ledger, SHORT};
use crate::collector::barrier::Due;
use crate::collector::{Backlog, Barrier};
use crate::space::ObjectPtr;

#[derive(Default)]
pub(super) struct Visits {
    /// Numbers the markings, abandoned ones too.
    marking: u64,
    /// The part of a slice that is being traced. It is empty for a whole object.
    pub(super) part: Range<usize>,
    pub(super) is_in_cell: bool,
    /// The steps that this visit may yet spend on elements, and those that it has.
    allowance: usize,
    spent: usize,
    /// The written cells that this visit is for.
    addresses: Vec<usize>,
    /// A container in the element being traced has work left.
    is_cut_short: bool,
    /// The addresses of the outermost container's elements, and whether a cell lay elsewhere.
    buffer: Range<usize>,
    saw_distant_cell: bool,
    /// By owner, part, and whether it is revived. Each has a task.
    planned: FxHashMap<(ObjectPtr, Range<usize>, bool), Planned>,
    /// The owners with a container that needs every address.
    wanting_addresses: FxHashSet<ObjectPtr>,
}

#[derive(Default)]
struct Planned {
    allowance: usize,
    addresses: Vec<usize>,
}

impl Visits {
    /// The state in which the next marking starts.
    pub(super) fn next(&self) -> Self {
        Self { marking: self.marking + 1, ..Self::default() }
    }

    #[inline(always)]
    pub(super) fn meet_cell(&mut self, address: usize) {
        self.saw_distant_cell |= !self.buffer.contains(&address);
    }

    /// Makes the rescan for a write at `address` a visit.
    #[inline]
    pub(super) fn begin_rescan(&mut self, part: Range<usize>, address: usize) {
        (self.part, self.allowance, self.spent) = (part, Marker::PIECE, 0);
        self.addresses.push(address);
    }

    /// Returns the steps that the visit spent on elements.
    #[inline]
    pub(super) fn end(&mut self) -> usize {
        (self.part, self.allowance) = (0..0, 0);
        self.addresses.clear();
        self.spent
    }
}

impl Marker {
    #[inline]
    pub(super) fn trace_long_cell<T, M: Mode>(
        &mut self,
        barrier: &Barrier<M>,
        backlog: &Backlog,
        items: &[T],
        show: impl Fn(&mut Self, usize, &T),
    ) {
        if items.len() > SHORT {
            let mut ledger = backlog.lock();
            let ledger = &mut **ledger.get_or_insert_with(|| Box::new(Ledger::new(items.len())));
            if !ledger.is_void && ledger.has_cells && self.is_nested() {
                *ledger = Ledger::new(items.len());
                ledger.is_void = true;
                // It is then armed as if it had been written.
                barrier.disarm();
                self.recent.give_up();
            }
            if !ledger.is_void {
                self.meet_cell(barrier);
                barrier.arm(self.current(), Due::NEVER, true);
                let Range { start, end } = items.as_ptr_range();
                let show = |marker: &mut Self, index| show(marker, index, &items[index]);
                return self.visit(ledger, start.addr()..end.addr(), items.len(), &show);
            }
        }
        self.trace_cell(barrier, |marker| {
            marker.spend(items.len());
            items.iter().enumerate().for_each(|(index, item)| show(marker, index, item));
        });
    }

    /// Takes a write whose rescan is skipped, because the owner has just had one.
    pub(super) fn forward_address(&mut self, owner: ObjectPtr, address: usize) {
        if self.visits.wanting_addresses.contains(&owner) {
            self.plan_visit().addresses.push(address);
        }
    }

    pub(super) fn revisit(&mut self, owner: ObjectPtr, part: Range<usize>) {
        let key = (owner, part.clone(), self.is_reviving);
        let Planned { allowance, addresses } = self.visits.planned.remove(&key).unwrap_or_default();
        let (visits, before) = (&mut self.visits, self.budget.spent());
        (visits.part, visits.addresses) = (part.clone(), addresses);
        (visits.allowance, visits.spent) = (allowance.max(Self::PIECE), 0);
        (self.current, self.reason) = (Some(owner), Reason::Written);
        self.retrace(self.parking.look_up(owner).0, part);

        if self.needs_pause {
            let planned = self.visits.planned.entry(key.clone()).or_default();
            planned.addresses.append(&mut self.visits.addresses);
        }
        let on_elements = self.visits.end();
        if let Some(next) = self.visits.planned.get_mut(&key) {
            next.allowance = self.budget.spent_since(before).saturating_sub(on_elements);
        }
    }

    fn is_nested(&self) -> bool {
        self.visits.is_in_cell || !self.visits.part.is_empty()
    }

    fn plan_visit(&mut self) -> &mut Planned {
        let key = (self.current(), self.visits.part.clone(), self.is_reviving);
        if !self.visits.planned.contains_key(&key) {
            self.lists().tasks.push(Task::Revisit(key.0, key.1.clone()));
        }
        self.visits.planned.entry(key).or_default()
    }

    fn visit(&mut self, ledger: &mut Ledger, buffer: Range<usize>, len: usize, show: Show<'_>) {
        ledger.absorb_tail(len);
        self.enroll(ledger, len);
        let is_outermost = !self.is_nested();
        if is_outermost {
            self.find_written_cells(ledger, &buffer, len);
            (self.visits.buffer, self.visits.saw_distant_cell) = (buffer, false);
        }
        let (seen, skipped_armed) = (self.cells.seen, take(&mut self.cells.skips_armed));
        let was_in_cell = replace(&mut self.visits.is_in_cell, true);
        let was_cut_short = take(&mut self.visits.is_cut_short);

        let is_finished = self.trace_backlog(ledger, len, show);

        (self.cells.skips_armed, self.visits.is_in_cell) = (skipped_armed, was_in_cell);
        self.visits.is_cut_short = was_in_cell && (was_cut_short || !is_finished);
        ledger.has_cells |= self.cells.seen != seen;
        // One in a short slice is nested in some visits alone, and those do not see where cells lie.
        ledger.has_distant_cells |=
            ledger.has_cells && (!is_outermost || self.visits.saw_distant_cell);
        if is_outermost && ledger.has_cells {
            self.visits.wanting_addresses.insert(self.current());
        }
        // What is postponed is done again anyway.
        if !is_finished && !self.needs_pause {
            self.plan_visit();
        }
    }

    /// Adds every element to the backlog, if what is known of them does not hold for this marking.
    fn enroll(&mut self, ledger: &mut Ledger, len: usize) {
        let (owner, pass) = (self.current(), self.visits.marking * 2 + u64::from(self.is_reviving));
        let has_moved = replace(&mut ledger.owner, owner.addr()) != owner.addr();
        let is_new_pass = replace(&mut ledger.pass, pass) != pass;
        let is_unknown = has_moved || (is_new_pass && self.cells.rules.follows_abandoned);
        if is_unknown && owner.generation() > 0 {
            ledger.written.insert(0..len);
        } else if is_unknown || (is_new_pass && owner.generation() <= self.generation) {
            ledger.unscanned.insert(0..len);
        }
    }

    /// Adds the elements that may hold the written cells that this visit is for.
    fn find_written_cells(&mut self, ledger: &mut Ledger, buffer: &Range<usize>, len: usize) {
        let owner = self.current();
        let is_in_owner = |address: usize| address.wrapping_sub(owner.addr()) < owner.size();
        for &address in &self.visits.addresses {
            if buffer.contains(&address) {
                let index = (address - buffer.start) / (buffer.len() / len);
                ledger.written.insert(index..index + 1);
            } else if ledger.has_distant_cells && !is_in_owner(address) {
                // They need not become due, since an old write is replayed and comes here again.
                ledger.unscanned.insert(0..len);
                // The search waits for the next visit, by which time other such writes have joined it.
                self.visits.allowance = 0;
            }
        }
    }

    /// Traces elements while the allowance lasts, and says whether none is left.
    fn trace_backlog(&mut self, ledger: &mut Ledger, len: usize, show: Show<'_>) -> bool {
        let rules = self.cells.rules;
        let Ledger { unscanned, written, due: [even, odd], .. } = ledger;
        let (due_next, other) = if rules.written.is_even() { (even, odd) } else { (odd, even) };
        let due_now = (self.generation > 0).then_some((other, None));
        for (set, mut then) in
            [(written, Some(due_next)), (unscanned, None)].into_iter().chain(due_now)
        {
            while let Some(Range { start, end }) = set.take_some() {
                let end = end.min(len).max(start);
                let reached = self.trace_run(start..end, show);
                then.iter_mut().for_each(|then| then.insert(start..reached));
                if reached < end {
                    set.insert(reached..end);
                    return false;
                }
            }
        }
        true
    }

    /// Returns the first index that it has not traced to the end.
    fn trace_run(&mut self, run: Range<usize>, show: Show<'_>) -> usize {
        for index in run.clone() {
            let before = self.budget.spent();
            if self.visits.allowance == 0 {
                return index;
            }
            self.spend(1);
            show(self, index);
            if take(&mut self.visits.is_cut_short) || self.needs_pause {
                return index;
            }
            let (steps, visits) = (self.budget.spent_since(before), &mut self.visits);
            visits.allowance = visits.allowance.saturating_sub(steps);
            visits.spent = visits.spent.saturating_add(steps);
        }
        run.end
    }
}

/// Traces the element at an index.
type Show<'a> = &'a dyn Fn(&mut Marker, usize);
