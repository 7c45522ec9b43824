//! Objects with finalizers: registered, then dying, then queued.
//!
//! An object's state is a byte in its block, so no step has to look it up. It has one entry in the
//! lists here for as long as it is `LISTED`. Suppressing leaves that entry, for the next collection of
//! its generation to drop. So the byte is zero again before the object can be freed.

use crate::MAX_GENERATION;
use crate::collector::{Callback, Marker};
use crate::space::{Fate, ObjectPtr};
use crate::sys::Segmented;

const LISTED: u8 = 1;
const REGISTERED: u8 = 1 << 1;
/// The collection in progress has found it unreachable.
const DYING: u8 = 1 << 2;
/// It was registered again between the end of marking and its turn to be queued.
const RENEWED: u8 = 1 << 3;
/// Its finalizer is queued, and has not been suppressed since.
const QUEUED: u8 = 1 << 4;

/// The entries that are visited together.
pub(super) const BATCH: usize = if cfg!(any(test, miri, fuzzing)) { 4 } else { 128 };

type Entry = (ObjectPtr, Callback);
/// An object is of its list's generation, or older.
type ByGeneration = [Segmented<Entry>; MAX_GENERATION + 1];

#[derive(Default)]
pub(super) struct Finalizers {
    listed: ByGeneration,
    /// The entries that the marking in progress has visited.
    reached: ByGeneration,
    dying: Segmented<Entry>,
    /// How many of `listed` the marking in progress covers.
    covered: usize,
    /// The entries made during it, since this was last taken.
    new: usize,
    pub(super) pending: usize,
}

impl Finalizers {
    #[inline]
    pub(super) fn register(&mut self, object: ObjectPtr, run: Callback) {
        let old = object.update_finalizing(|state| {
            let is_renewed = state & DYING != 0 && object.fate() == Fate::Revived;
            state | LISTED | REGISTERED | if is_renewed { RENEWED } else { 0 }
        });
        if old & LISTED == 0 {
            self.listed[0].push((object, run));
            self.new = self.new.wrapping_add(1);
        }
    }

    pub(super) fn suppress(&mut self, object: ObjectPtr) {
        if object.finalizing() != 0 {
            // Once marking has ended, registering again has to wait for the next collection.
            let verdict = if object.fate() == Fate::Revived { DYING } else { 0 };
            object.update_finalizing(|state| state & !(REGISTERED | RENEWED | verdict));
            self.dequeue(object);
        }
    }

    /// Says whether the finalizer of `object` was still to run.
    #[inline]
    pub(super) fn dequeue(&mut self, object: ObjectPtr) -> bool {
        let was_queued = object.update_finalizing(|state| state & !QUEUED) & QUEUED != 0;
        self.pending -= usize::from(was_queued);
        was_queued
    }

    /// Every object that has an entry.
    pub(super) fn objects(&self) -> impl Iterator<Item = ObjectPtr> {
        let lists = self.listed.iter().chain(&self.reached).chain([&self.dying]);
        lists.flat_map(|list| list.iter().map(|&(object, _)| object))
    }

    pub(super) fn begin_marking(&mut self, generation: usize) {
        (self.covered, self.new) = (generation + 1, 0);
    }

    pub(super) fn has_unvisited(&self) -> bool {
        self.listed[..self.covered].iter().any(|list| !list.is_empty())
    }

    /// How many entries have been made since the last call. They are visited next.
    pub(super) fn take_new(&mut self) -> usize {
        std::mem::take(&mut self.new)
    }

    /// Visits up to `most` entries of one generation, and revives their unreachable objects.
    pub(super) fn revive_some(&mut self, marker: &mut Marker, most: usize) {
        let mut lists = self.listed[..self.covered].iter_mut().zip(&mut self.reached);
        let Some((listed, reached)) = lists.find(|(listed, _)| !listed.is_empty()) else { return };
        marker.spend(listed.len().min(most));
        for (object, run) in std::iter::from_fn(|| listed.pop_front()).take(most) {
            let is_reached = marker.has_reached(object);
            let old = object.update_finalizing(|state| match state & REGISTERED {
                0 => state & !LISTED,
                _ => state | if is_reached { 0 } else { DYING },
            });
            if old & REGISTERED == 0 {
                continue;
            } else if is_reached {
                reached.push((object, run));
            } else {
                self.dying.push((object, run));
                marker.revive(object);
            }
        }
    }

    pub(super) fn end_marking(&mut self) {
        self.covered = 0;
        for (generation, reached) in self.reached.iter_mut().enumerate() {
            self.listed[MAX_GENERATION.min(generation + 1)].append(reached);
        }
    }

    pub(super) fn has_dying(&self) -> bool {
        !self.dying.is_empty()
    }

    /// Takes one dying object, and returns its finalizer unless it was reached or suppressed.
    #[inline]
    pub(super) fn queue_one(&mut self) -> Option<Entry> {
        let (object, run) = self.dying.pop_front()?;
        let is_revived = object.fate() == Fate::Revived;
        let is_due = |state| is_revived && state & (REGISTERED | DYING) == REGISTERED | DYING;
        let stays = |state| state & if is_due(state) { RENEWED } else { REGISTERED } != 0;
        let old = object.update_finalizing(|state| {
            let queued = if is_due(state) { QUEUED } else { state & QUEUED };
            queued | if stays(state) { LISTED | REGISTERED } else { 0 }
        });
        if stays(old) {
            self.listed[0].push((object, run));
        }
        self.pending += usize::from(is_due(old) && old & QUEUED == 0);
        is_due(old).then_some((object, run))
    }

    pub(super) fn abandon_marking(&mut self) {
        self.covered = 0;
        self.listed.iter_mut().zip(&mut self.reached).for_each(|(to, from)| to.append(from));
        for (object, _) in self.dying.iter() {
            object.update_finalizing(|state| state & !DYING);
        }
        self.listed[0].append(&mut self.dying);
    }
}
