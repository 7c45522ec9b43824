//! The writes that the barrier saw, which serve both young collections and incremental marking.

use rustc_hash::FxHashSet;

use super::{Marker, recycle};
use crate::space::ObjectPtr;

/// A write to an object that had been traced.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Written {
    pub(crate) owner: ObjectPtr,
    /// Where the cell was, or zero. It only picks an element of a slice, and is never followed.
    pub(crate) address: usize,
}

#[derive(Default)]
pub(super) struct Remembered {
    /// Writes since marking last ended. The first `rescanned` have been seen by this marking.
    recent: Vec<Written>,
    rescanned: usize,
    /// Earlier writes to generation 2, which may now point into generation 1.
    old: FxHashSet<Written>,
    /// Objects traced whole in this pause, so that many writes to one cost one trace.
    traced: FxHashSet<ObjectPtr>,
}

impl Remembered {
    pub(super) fn absorb(&mut self, writes: &mut Vec<Written>) {
        self.recent.extend_from_slice(writes);
        recycle(writes);
    }

    pub(super) fn begin(&mut self, marker: &mut Marker) {
        self.rescanned = 0;
        if marker.generation() == 1 {
            self.traced.clear();
            for mut written in self.old.iter().copied() {
                rescan(&mut written, &mut self.traced, marker);
            }
        }
    }

    /// Traces again whatever was written since the last pause.
    pub(super) fn rescan_recent(&mut self, marker: &mut Marker) {
        self.traced.clear();
        self.traced.shrink_to(super::SCRATCH_CAPACITY);
        for written in &mut self.recent[self.rescanned..] {
            rescan(written, &mut self.traced, marker);
        }
        self.rescanned = self.recent.len();
    }

    /// Keeps the writes whose owners the coming sweep leaves in generation 2.
    pub(super) fn finish(&mut self, generation: usize) {
        if generation > 0 {
            self.old.clear();
            self.old.shrink_to(super::SCRATCH_CAPACITY.max(self.recent.len()));
        }
        let least = if generation > 0 { 1 } else { 2 };
        let ends_old = |w: &&Written| w.owner.is_marked() && w.owner.generation() >= least;
        self.old.extend(self.recent.iter().filter(ends_old));
        recycle(&mut self.recent);
        self.rescanned = 0;
    }

    pub(super) fn owners(&self) -> impl Iterator<Item = ObjectPtr> {
        self.old.iter().chain(&self.recent).map(|written| written.owner)
    }
}

/// An unmarked owner needs nothing: if it is reached, it is traced whole.
fn rescan(written: &mut Written, traced: &mut FxHashSet<ObjectPtr>, marker: &mut Marker) {
    let owner = written.owner;
    if !owner.is_marked() {
        return;
    }
    marker.spend(1);
    let vtable = marker.open(owner);
    // SAFETY: I4, I5. The owner is allocated, and this is its vtable.
    if !unsafe { (vtable.trace_around)(owner, written.address, marker) } {
        written.address = 0;
        if traced.insert(owner) {
            // SAFETY: I4, I5. As above.
            unsafe { (vtable.trace)(owner, marker) };
        }
    }
}
