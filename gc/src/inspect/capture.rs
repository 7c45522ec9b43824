//! Stopping a heap to copy out its graph.

use std::time::Duration;

use super::copier::{Copier, Detail};
use super::graph::Graph;
use super::numbering::Numbering;
use crate::collector::Paused;
use crate::heap::Refusal;
use crate::heap::probes::ScopeObserver;
use crate::sys::sync::Deadline;
use crate::{HeapRef, MAX_GENERATION, Mode};

/// How long a test waits for other threads' scopes. An answer matters more to it than speed.
pub(super) const PATIENCE: Duration = Duration::from_secs(5);

/// How many collections in a row may free nothing, since a finalizer can register itself for ever.
const FRUITLESS_COLLECTIONS: u32 = 4;

/// Why a heap could not be looked at.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unavailable {
    /// This thread has a scope open.
    InScope,
    /// Another thread has.
    Busy,
    /// The heap is gone.
    Dropped,
}

impl From<Refusal> for Unavailable {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::InScope => Self::InScope,
            Refusal::Busy => Self::Busy,
            Refusal::Dropped => Self::Dropped,
        }
    }
}

impl ScopeObserver {
    /// Gives `show` the graph of a heap of mode `M` just before a scope opens, if no other is open.
    /// All that the program can reach is then reachable from a root.
    pub fn graph_before<M: Mode>(show: impl Fn(Graph) + Send + Sync + 'static) -> Self {
        Self::Before(Box::new(move |heap| {
            let capture = |heap: &HeapRef<M>| {
                capture_with(heap, Duration::ZERO, Detail::Pointers, |_, _| ()).ok()
            };
            if let Some((graph, ())) = heap.downcast_ref().and_then(capture) {
                show(graph);
            }
        }))
    }
}

/// Collects until destructors and finalizers, which may drop roots, let go of nothing more.
///
/// It waits for those that other threads are running, and for the other work that they have
/// [announced](super::working). Work that outlasts its patience is treated as never ending.
pub fn collect_all<M: Mode>(heap: &HeapRef<M>) -> Result<(), Unavailable> {
    let (workers, mut deadline) = (&heap.core().probes.workers, None);
    let (mut fewest, mut fruitless) = (usize::MAX, 0);
    while fruitless < FRUITLESS_COLLECTIONS {
        let (objects, has_queued, is_busy) = heap.pause(PATIENCE, |pause| {
            let is_busy = workers.are_busy() && !deadline.is_some_and(Deadline::has_passed);
            pause.collect(MAX_GENERATION)?;
            let Paused { space, handles, .. } = &pause.heap;
            Ok((space.usage.objects, space.has_doomed() || handles.has_jobs(true), is_busy))
        })?;
        // Another thread may have taken some of what this collection queued.
        if is_busy || (has_queued && workers.are_busy()) {
            workers.wait(*deadline.get_or_insert_with(|| Deadline::after(PATIENCE)));
        }
        if !has_queued && !is_busy {
            break;
        }
        fruitless = if objects < fewest { 0 } else { fruitless + 1 };
        fewest = fewest.min(objects);
    }
    Ok(())
}

/// The heap's graph as it is now.
pub fn capture<M: Mode>(heap: &HeapRef<M>) -> Result<Graph, Unavailable> {
    capture_with(heap, PATIENCE, Detail::Sizes, |_, _| ()).map(|(graph, ())| graph)
}

/// Also runs `also` in the same pause, with the node of each object.
pub(super) fn capture_with<M: Mode, R>(
    heap: &HeapRef<M>,
    patience: Duration,
    detail: Detail,
    also: impl FnOnce(&mut Paused<'_>, &Numbering) -> R,
) -> Result<(Graph, R), Unavailable> {
    let core = heap.core();
    Ok(heap.pause(patience, |pause| {
        pause.complete()?;
        let copier = Copier::run(core.id, &pause.heap, detail);
        let result = also(&mut pause.heap, &copier.nodes);
        let epoch = core.probes.epoch() + u64::from(pause.has_collected());
        Ok((Graph { epoch, ..copier.graph }, result))
    })?)
}
