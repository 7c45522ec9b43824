//! Marking, with explicit work lists, so that it can stop anywhere and never recurses.
//!
//! An object is white while unmarked, grey while it is marked and on a list, and black once traced.
//! The invariant: a black object points to no white one, unless the barrier has logged it. Long
//! objects are traced in pieces, and stay grey until the last.
//!
//! There are two sets of lists. What only finalizable objects lead to is marked as *revived*, and
//! that waits until no other work is left. The program may run meanwhile, and can get at such an
//! object through a weak reference. If the strong marking then meets it, it is *upgraded* and
//! traced again. So one instant, the end of all marking, decides every fate.
//!
//! Beside running scopes the marker does the same, but some work needs a pause: a hand-written
//! `trace`, a cell that a writer holds, an ephemeron array. Such a piece of work is *postponed*, and
//! done again from its start in the next pause. Marking twice is harmless.

#![forbid(unsafe_code)]

mod cells;
mod distant;
mod long;
mod recent;
mod scanned;
mod worklists;

use std::ops::Range;

use super::parking::Parking;
use super::trace::visit::Visit;
use super::vtable::{Header, Typed, VTable};
use super::{Backlog, Barrier, Clearing, Owned, Written};
use crate::Mode;
use crate::space::{Budget, ObjectPtr};
use crate::sys::Segmented;
pub(super) use cells::CellRules;
use cells::Cells;
use distant::Distant;
use long::Visits;
use recent::Recent;
use worklists::{STACK_LIMIT, Task, Worklists};

/// Why an object is being traced.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Reason {
    /// This collection has reached it.
    #[default]
    Reached,
    /// It was revived, and is now reachable. What it showed before does not count.
    Upgraded,
    /// The barrier logged it. It is older than the collection, or has been reached.
    Written,
}

#[derive(Default)]
pub(crate) struct Marker {
    strong: Worklists,
    revived: Worklists,
    postponed: Segmented<Task>,
    parking: Parking,
    /// Marked objects with weak references, which must hear how marking ends.
    holders: Segmented<ObjectPtr>,
    /// The object being traced, which owns the cells that it shows.
    current: Option<ObjectPtr>,
    reason: Reason,
    /// Whether anything has been revived, and whether that is what is being traced.
    pub(super) has_revived: bool,
    is_reviving: bool,
    /// Whether a revived object was upgraded only because it was written, and so may be garbage.
    pub(super) has_kept_for_a_write: bool,
    pub(super) is_concurrent: bool,
    needs_pause: bool,
    distant: Distant,
    recent: Recent,
    cells: Cells,
    visits: Visits,
    /// What the objects reached own, by their generation before this collection.
    pub(super) owned: [Owned; 3],
    pub(super) generation: usize,
    pub(super) budget: Budget,
}

impl Visit for Marker {
    #[inline(always)]
    fn pointer(&mut self, object: ObjectPtr) {
        self.cells.saw_pointer = true;
        if self.distant.is_near(object) { self.reach(object) } else { self.reach_distant(object) }
    }

    #[inline]
    fn cell<M: Mode>(&mut self, barrier: &Barrier<M>) {
        self.arm_atomic_cell(barrier);
    }

    #[inline]
    fn atomic_cell_with<M: Mode>(
        &mut self,
        barrier: &Barrier<M>,
        contents: impl FnOnce(&mut Self),
    ) {
        self.trace_atomic_cell(barrier, contents);
    }

    #[inline(always)]
    fn cell_with<M: Mode>(&mut self, barrier: &Barrier<M>, contents: impl FnOnce(&mut Self)) {
        self.trace_cell(barrier, contents);
    }

    #[inline]
    fn long_cell<T, M: Mode>(
        &mut self,
        barrier: &Barrier<M>,
        backlog: &Backlog,
        items: &[T],
        show: impl Fn(&mut Self, usize, &T),
    ) {
        self.trace_long_cell(barrier, backlog, items, show);
    }

    #[inline(always)]
    fn ends_of_link(&mut self, is_restless: bool, ends: impl FnOnce(&mut Self)) {
        let is_recent = self.is_sorting() && (is_restless || self.current().generation() == 0);
        self.trace_part(is_recent, ends);
    }

    #[inline]
    fn work(&mut self, elements: usize) {
        self.spend(elements);
    }

    #[inline]
    fn is_concurrent(&self) -> bool {
        self.is_concurrent
    }

    fn postpone(&mut self) {
        self.needs_pause = true;
    }

    #[inline]
    fn admits_hand_written(&mut self) -> bool {
        self.is_in_pause_or_postpone()
    }
}

/// For the collection.
impl Marker {
    /// With `sorts_recent`, it finds out whether old objects depend on [recent] pointers.
    pub(super) fn begin(&mut self, generation: usize, rules: CellRules, sorts_recent: bool) {
        self.recent.begin(generation, sorts_recent);
        if rules.follows_abandoned {
            // Every cell is then armed as if it had been written.
            self.recent.give_up();
        }
        (self.generation, self.owned, self.has_revived) = (generation, Default::default(), false);
        self.has_kept_for_a_write = false;
        self.cells.begin(generation, rules);
        self.visits = self.visits.next();
    }

    /// Traces strongly reachable objects, but not the deferred. Says whether none is left.
    pub(super) fn drain(&mut self) -> bool {
        loop {
            self.trace_stack();
            if self.flush_distant() {
                continue;
            }
            if self.strong.stack.len() > STACK_LIMIT {
                self.strong.split_stack();
                continue;
            }
            let has_postponed = !self.is_concurrent && !self.postponed.is_empty();
            if self.budget.is_spent() {
                return !has_postponed && !self.strong.has_work();
            }
            if has_postponed && let Some(task) = self.postponed.pop() {
                self.cells.is_distrusted = true;
                self.run(task);
                self.cells.is_distrusted = false;
            } else if !self.strong.overflow.is_empty() {
                self.strong.refill_stack();
            } else if let Some(task) = self.strong.tasks.pop() {
                self.run(task);
            } else {
                return true;
            }
        }
    }

    /// The loop that a collection spends its time in.
    fn trace_stack(&mut self) {
        self.reason = Reason::Reached;
        while let Some(object) = self.pop_if(|_| true) {
            self.open(object).trace_run(self);
            if self.needs_pause {
                self.keep_for_pause(Task::Trace(self.current(), Reason::Reached));
            }
        }
    }

    /// Starts on the next object of the stack, if it has `vtable`.
    #[inline(always)]
    pub(super) fn next_of(&mut self, vtable: &VTable) -> Option<ObjectPtr> {
        let may_go_on = !self.needs_pause;
        self.pop_if(|object| may_go_on && Header::is(object, vtable))
    }

    #[inline(always)]
    fn pop_if(&mut self, accept: impl FnOnce(ObjectPtr) -> bool) -> Option<ObjectPtr> {
        let may_go_on = !self.budget.is_spent() && self.strong.stack.len() <= STACK_LIMIT;
        let object = self.strong.stack.pop_if(|&mut object| may_go_on && accept(object))?;
        self.spend(1);
        self.current = Some(object);
        object.prefetch_neighbour();
        Some(object)
    }

    pub(super) fn has_deferred(&self) -> bool {
        !self.strong.deferred.is_empty()
    }

    pub(super) fn resume_deferred(&mut self) {
        if let Some(object) = self.strong.deferred.pop() {
            self.run(Task::Resume(object, 0..0));
        }
    }

    /// Traces again what `written` may have changed.
    pub(super) fn rescan(&mut self, written: Written) {
        let promised = self.cells.promised;
        self.run(Task::Rescan(written));
        // A cell that is not inline costs a whole slice. If that were left for later pauses, one
        // write between each two would keep marking from ever ending.
        if written.address != 0 && self.cells.promised != promised {
            let Some(Task::Resume(object, Range { start, end })) = self.strong.tasks.pop() else {
                unreachable!("a slice's `trace` ends with its promise");
            };
            for start in (start..end).step_by(Self::PIECE) {
                self.run(Task::Resume(object, start..start + Self::PIECE.min(end - start)));
            }
        }
    }

    /// Keeps the unreachable `object` for its finalizer.
    pub(super) fn revive(&mut self, object: ObjectPtr) {
        (self.has_revived, self.is_reviving) = (true, true);
        self.recent.give_up();
        self.distant.forget_place();
        self.pointer(object);
        self.is_reviving = false;
    }

    /// Traces revived objects, and says whether none is left.
    pub(super) fn drain_revived(&mut self) -> bool {
        self.is_reviving = true;
        while !self.budget.is_spent() {
            let lists = &mut self.revived;
            let deferred = || Some(Task::Resume(lists.deferred.pop()?, 0..0));
            match lists.tasks.pop().or_else(deferred) {
                None => break,
                // It has been upgraded since, and the strong marking has seen to it.
                Some(
                    Task::Trace(object, _) | Task::Resume(object, _) | Task::Revisit(object, _),
                ) if !object.is_revived() => {
                    self.spend(1);
                }
                Some(task) => self.run(task),
            }
        }
        self.is_reviving = false;
        self.revived.tasks.is_empty() && self.revived.deferred.is_empty()
    }

    /// After marking: restores headers and clears weak references. Says whether it finished.
    pub(super) fn clear(&mut self, clearing: &mut Clearing<'_>) -> bool {
        while !clearing.budget.is_spent() {
            if !self.parking.unpark_one() {
                let Some(holder) = self.holders.pop() else {
                    self.strong.stack.shrink_to(STACK_LIMIT / 8);
                    return true;
                };
                if !self.parking.look_up(holder).0.settle(Some(clearing)) {
                    self.holders.push(holder);
                }
            }
            clearing.budget.spend(1);
        }
        false
    }

    /// Forgets a marking that will not be finished.
    pub(super) fn abandon(&mut self) {
        while self.parking.unpark_one() {}
        while let Some(holder) = self.holders.pop() {
            self.parking.look_up(holder).0.settle(None);
        }
        let (generation, budget, visits) = (self.generation, self.budget, self.visits.next());
        *self = Self { generation, budget, visits, ..Self::default() };
    }
}

impl Marker {
    #[inline]
    fn current(&self) -> ObjectPtr {
        self.current.expect("an object is being traced")
    }

    fn lists(&mut self) -> &mut Worklists {
        if self.is_reviving { &mut self.revived } else { &mut self.strong }
    }

    /// Marks `object` and has it traced, while nothing has been revived.
    #[inline(always)]
    fn reach(&mut self, object: ObjectPtr) {
        if object.mark() {
            // A key has to be loaded even if it is a leaf, for the values that wait in its header.
            if object.is_leaf() && self.parking.is_empty() {
                self.spend(1);
            } else {
                self.strong.stack.push(object);
            }
        }
    }

    #[inline]
    fn reach_among_revived(&mut self, object: ObjectPtr) {
        let is_new = object.mark();
        if is_new && self.is_reviving {
            object.set_revived(true);
            if !(object.is_leaf() && self.parking.is_empty()) {
                self.revived.tasks.push(Task::Trace(object, Reason::Reached));
            }
        } else if is_new {
            self.strong.stack.push(object);
        } else if !self.is_reviving && object.is_revived() {
            object.set_revived(false);
            self.strong.tasks.push(Task::Trace(object, Reason::Upgraded));
        }
    }

    /// Starts on the marked `object`, releasing whatever waited for it.
    #[inline(always)]
    fn open(&mut self, object: ObjectPtr) -> Typed {
        self.current = Some(object);
        match Header::of(object) {
            Header::Typed(typed) => typed,
            Header::Parked(newest) => self.open_key(object, newest),
        }
    }

    #[inline(never)]
    fn open_key(&mut self, object: ObjectPtr, newest: usize) -> Typed {
        let (key, _) = self.parking.look_up(object);
        if !self.is_reviving {
            key.restore_header();
        }
        self.release(newest);
        key
    }

    /// Follows one value of a key's chain, and leaves the rest for later.
    #[inline]
    fn release(&mut self, link: usize) {
        let (value, previous) = self.parking.link(link);
        previous.into_iter().for_each(|link| self.lists().tasks.push(Task::Release(link)));
        self.pointer(value);
    }

    fn run(&mut self, task: Task) {
        self.spend(1);
        let done = match task {
            Task::Trace(object, reason) => {
                self.reason = reason;
                self.open(object).trace(self);
                task
            }
            Task::Resume(object, Range { start, end }) => {
                let piece = start..end.min(start.saturating_add(Self::PIECE));
                if piece.end < end {
                    self.lists().tasks.push(Task::Resume(object, piece.end..end));
                }
                (self.current, self.visits.part) = (Some(object), piece.clone());
                self.parking.look_up(object).0.resume(piece.clone(), self);
                self.visits.part = 0..0;
                Task::Resume(object, piece)
            }
            Task::Rescan(written) => {
                self.rescan_owner(written);
                task
            }
            Task::Revisit(object, ref part) => {
                self.revisit(object, part.clone());
                task
            }
            Task::Reach(object) => return self.pointer(object),
            Task::Release(link) => return self.release(link),
        };
        if self.needs_pause {
            self.keep_for_pause(done);
        }
    }

    #[cold]
    fn keep_for_pause(&mut self, task: Task) {
        self.needs_pause = false;
        // Doing it again arms every cell as if it had been written.
        self.recent.give_up();
        self.postponed.push(task);
    }
}
