//! A heap's settings.

use super::{Heap, Pacing};
use crate::Mode;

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
    pub(super) defer_finalizers: bool,
}

impl HeapBuilder {
    /// The settings of [`Heap::new`] and [`Heap::shared`].
    pub fn new() -> Self {
        Self {
            pacing: Pacing::Automatic,
            limit: usize::MAX,
            verify: false,
            defer_finalizers: false,
        }
    }

    /// Sets when the heap collects without being asked.
    pub fn pacing(self, pacing: Pacing) -> Self {
        Self { pacing, ..self }
    }

    /// Caps the bytes of blocks in use, table and listener storage, and reported memory pressure.
    ///
    /// Past the cap, [`try_alloc`](crate::Mutation::try_alloc) fails and other allocation panics.
    /// Either way, a full collection runs when the scope ends. Blocks are 16 KiB, and each size of
    /// object takes its own.
    ///
    /// Removing a subscription is never refused. It may pass the cap, to index a long list.
    pub fn limit(self, bytes: usize) -> Self {
        Self { limit: bytes, ..self }
    }

    /// Poisons freed cells and checks the whole heap after each collection, whatever the pacing.
    /// [`Pacing::Stress`] always does.
    pub fn verify(self, verify: bool) -> Self {
        Self { verify, ..self }
    }

    /// Leaves finalizers queued until [`Heap::run_finalizers`], instead of running them after each
    /// collection.
    pub fn defer_finalizers(self, defer_finalizers: bool) -> Self {
        Self { defer_finalizers, ..self }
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
