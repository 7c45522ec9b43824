//! What a heap reports about itself.

use std::time::Duration;

use super::HeapRef;
use crate::{MAX_GENERATION, Mode};

/// A heap's counters at one moment, from [`Heap::stats`](crate::Heap::stats).
///
/// Objects count until they are swept, so collect first for a figure without garbage. The newest
/// objects of other threads' open scopes are not yet included.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// The objects in the heap, but for the few that the library keeps for itself.
    pub objects: usize,
    /// The objects ever allocated.
    pub allocated_objects: u64,
    /// The bytes of objects, table and listener storage, and reported memory pressure.
    pub total_memory: usize,
    /// `total_memory`, and the free space in the heap's blocks.
    pub reserved_memory: usize,
    /// The bytes that objects own outside the heap, in `String`s, `Vec`s, `Box`es and the like. It
    /// is measured when an object is allocated and when it is marked, from a sample of a long
    /// container. It drives pacing, and is no part of `total_memory`.
    pub owned_memory: usize,
    /// Finished collections, by generation. As in .NET, each counts for the younger ones too.
    pub collections: [u64; MAX_GENERATION + 1],
    /// Pauses, by the oldest generation that each worked on.
    pub pauses: [PauseStats; MAX_GENERATION + 1],
    /// The generation of a collection that has begun and not finished.
    pub collecting: Option<usize>,
    /// Finalizers that are queued and have not finished, the library's own included.
    pub pending_finalizers: usize,
    /// How often a pause was put off because a scope on another thread did not end in time.
    pub stalls: u64,
    /// The collector's work so far: about one step for each object, element, entry or handle visited.
    /// Unlike time it is repeatable, so tests can compare it. Its scale may change.
    pub collector_steps: u64,
    /// The same for adding to and removing from tables and listener lists.
    pub entry_steps: u64,
}

/// The pauses of one generation. Destructors and finalizers run after a pause, and are not in it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct PauseStats {
    /// How many there were.
    pub count: u64,
    /// Their sum.
    pub total: Duration,
    /// The longest.
    pub longest: Duration,
    /// The latest.
    pub last: Duration,
}

impl Stats {
    pub(super) fn record_pause(&mut self, generation: usize, length: Duration) {
        let pauses = &mut self.pauses[generation];
        pauses.count += 1;
        pauses.total += length;
        pauses.longest = pauses.longest.max(length);
        pauses.last = length;
    }
}

impl<M: Mode> HeapRef<M> {
    /// The heap's counters, as from [`Heap::stats`](crate::Heap::stats).
    pub fn stats(&self) -> Stats {
        let core = self.core();
        let (mut entry_steps, mut owned) = (0, core.new_owned.bytes());
        core.gate.for_each_quiet_context(|context| {
            core.with_space(|space| context.cursors.commit(space));
            entry_steps += context.entry_steps.get();
            owned = owned.saturating_add(context.news.owned.get().bytes);
        });
        let stalls = core.gate.stalls();
        let (state, handles, space) =
            (core.collection.lock(), core.handles.lock(), core.space.lock());
        let (usage, external) = (space.usage, core.external());
        Stats {
            objects: usage.objects.saturating_sub(handles.hidden_objects),
            allocated_objects: usage.allocated_objects,
            total_memory: external.saturating_add(usage.bytes),
            reserved_memory: external
                .saturating_add(usage.block_bytes)
                .saturating_add(space.free_bytes()),
            owned_memory: owned.saturating_add(state.collector.owned()),
            collections: state.collector.counts,
            collecting: state.collector.in_progress(),
            pending_finalizers: handles.pending_finalizers(),
            stalls,
            entry_steps: state.stats.entry_steps + entry_steps,
            ..state.stats.clone()
        }
    }
}
