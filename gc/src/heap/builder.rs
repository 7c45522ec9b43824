//! A heap's settings.

use super::{Heap, Pacing};
use crate::Mode;
use crate::collector::{Collector, FINALIZING_STEPS, Paused};
use crate::sys::clock::{self, Clock};

pub(super) type Verifier = fn(&Collector, &Paused<'_>);
const VERIFIER: Verifier = Collector::verify;

/// Configures a heap.
///
/// ```
/// use ephemeron::{Heap, HeapBuilder, Pacing};
///
/// let heap: Heap = HeapBuilder::new().pacing(Pacing::Manual).limit(64 << 20).build();
/// # drop(heap);
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct HeapBuilder {
    pub(super) pacing: Pacing,
    pub(super) limit: usize,
    pub(super) verify: bool,
    /// Named only by the settings that need it, so that other programs do not link it.
    pub(super) verifier: Option<Verifier>,
    pub(super) defer_finalizers: bool,
    pub(super) defer_destructors: bool,
    pub(super) concurrent_marking: bool,
    pub(crate) clock: Clock,
    pub(crate) finalizing_steps: usize,
}

impl HeapBuilder {
    /// The settings of [`Heap::new`] and [`Heap::shared`].
    pub fn new() -> Self {
        Self {
            pacing: Pacing::Automatic,
            limit: usize::MAX,
            verify: false,
            verifier: None,
            defer_finalizers: false,
            defer_destructors: false,
            concurrent_marking: false,
            clock: clock::system,
            finalizing_steps: FINALIZING_STEPS,
        }
    }

    /// Sets when the heap collects without being asked.
    #[inline]
    pub fn pacing(self, pacing: Pacing) -> Self {
        let verifier = if pacing == Pacing::Stress { Some(VERIFIER) } else { self.verifier };
        Self { pacing, verifier, ..self }
    }

    /// Caps the bytes of blocks in use, table and listener storage, and reported memory pressure.
    ///
    /// Past the cap, [`try_alloc`](crate::Mutation::try_alloc) fails and other allocation panics.
    /// Either way, a full collection runs when the scope ends. Blocks are 16 KiB, and each size of
    /// object takes its own. What objects [own](crate::Stats::owned_memory) is not counted.
    ///
    /// Removing a subscription is never refused. It may pass the cap, to index a long list.
    pub fn limit(self, bytes: usize) -> Self {
        Self { limit: bytes, ..self }
    }

    /// Poisons freed cells and checks the whole heap after each collection, whatever the pacing.
    /// [`Pacing::Stress`] always does.
    pub fn verify(self, verify: bool) -> Self {
        Self { verify, verifier: Some(VERIFIER), ..self }
    }

    /// Leaves finalizers queued until [`Heap::run_finalizers`], instead of running them after each
    /// collection.
    pub fn defer_finalizers(self, defer_finalizers: bool) -> Self {
        Self { defer_finalizers, ..self }
    }

    /// Runs destructors only from the calls that collect, and never at a scope's exit.
    ///
    /// A scope can end in the middle of a toolkit's signal, where dropping a widget is not safe.
    /// With this, dead objects wait for [`collect_idle`](Heap::collect_idle), another `collect`
    /// method outside any scope, or the heap's drop. They keep their memory until then.
    pub fn defer_destructors(self, defer_destructors: bool) -> Self {
        Self { defer_destructors, ..self }
    }

    /// Has a shared heap's [background collector](Heap::collect_in_background) mark generations 1
    /// and 2 while scopes run, so that threads stop only briefly. It does nothing without one.
    ///
    /// Hand-written `Trace` impls, tables and listener lists are still traced in pauses. If the
    /// collector falls behind, the threads that allocate help it.
    pub fn concurrent_marking(self, concurrent_marking: bool) -> Self {
        Self { concurrent_marking, ..self }
    }

    /// Makes a local heap.
    pub fn build(self) -> Heap {
        self.build_in()
    }

    /// Makes a shared heap.
    pub fn build_shared(self) -> Heap<crate::Shared> {
        self.build_in()
    }

    /// Makes a heap of either mode.
    pub fn build_in<M: Mode>(self) -> Heap<M> {
        Heap::with_settings(self)
    }
}

impl Default for HeapBuilder {
    fn default() -> Self {
        Self::new()
    }
}
