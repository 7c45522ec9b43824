//! Layer 3: what is reachable, and when to find out. It sees objects as raw pointers.
//!
//! Read [`cycle`] first, then [`marker`], [`barrier`] and [`parking`].

mod backlog;
mod barrier;
mod cycle;
pub(crate) mod handles;
mod index_set;
mod marker;
mod pacing;
mod parking;
mod remembered;
pub(crate) mod trace;
mod verify;
mod vtable;
pub(crate) mod walker;

pub use backlog::Backlog;
pub(crate) use backlog::Splice;
pub use barrier::Barrier;
pub(crate) use barrier::Word;
pub(crate) use cycle::{Collector, FINALIZING_STEPS, Paused};
pub(crate) use marker::{Marker, Reason};
pub use pacing::Pacing;
pub(crate) use pacing::schedule::{IdleShare, ResponsiveSchedule};
pub(crate) use pacing::{Owned, Pacer, Situation, Totals};
pub(crate) use remembered::Written;
pub(crate) use vtable::{Callback, Freed, PauseToken, Scan, VTable, destroy_next, owned_bytes};

use crate::space::{Budget, ObjectPtr, Space};
use crate::sys::Allocation;

/// What an object with weak references needs to clear them, once marking has ended.
pub(crate) struct Clearing<'a> {
    /// The oldest generation being collected.
    pub(crate) generation: usize,
    pub(crate) budget: &'a mut Budget,
    /// The bytes that objects have outside their cells, and that the heap's limit counts.
    pub(crate) external: &'a mut usize,
    /// The dead entries removed so far, by which the pacer judges a collection.
    pub(crate) removed: &'a mut usize,
    handles: &'a mut handles::Handles,
    space: &'a mut Space,
}

impl Clearing<'_> {
    /// Has `run` called with `object`, in a scope, after this pause.
    pub(crate) fn queue_hook(&mut self, object: ObjectPtr, run: Callback) {
        self.handles.queue_hook(object, run);
    }

    /// Frees `buffer`, in pieces if it is large. The caller takes it off `external`.
    pub(crate) fn release(&mut self, buffer: Allocation) {
        self.space.release(buffer);
    }
}
