//! A reference to a heap that does not keep it alive.

use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::time::Duration;

use super::core::Core;
use super::scope::gate::Refusal;
use crate::collector::trace::{Meter, leaves};
use crate::{Local, MAX_GENERATION, Mode};

/// How long a collection on a shared heap waits for other threads' scopes to end.
pub(crate) const PATIENCE: Duration = Duration::from_millis(500);

/// Reaches a heap without owning it, for handlers, destructors and other threads.
///
/// Once the [`Heap`](crate::Heap) is dropped, its objects are gone and this opens no more scopes.
#[derive(Clone)]
pub struct HeapRef<M: Mode = Local>(pub(super) M::Counted<Core<M>>);

/// How far a request to collect got.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Collection {
    /// The collection finished.
    Done,
    /// A slice ran, and there is more to do.
    InProgress,
    /// A scope was open, on this thread or for too long on another. A whole collection runs when
    /// the last scope ends; a slice is skipped.
    Deferred,
    /// [`collect_idle`](crate::Heap::collect_idle) has had its share of the time. There may be
    /// garbage, so call it again after this long.
    Resting(Duration),
}

impl<M: Mode> HeapRef<M> {
    #[inline]
    pub(crate) fn core(&self) -> &Core<M> {
        &self.0
    }

    /// Whether the `Heap` has not been dropped.
    pub fn is_alive(&self) -> bool {
        self.core().gate.is_open()
    }

    /// As [`Heap::collect`](crate::Heap::collect). A dropped heap has nothing left, and is done.
    #[cfg_attr(loom, track_caller)]
    pub fn collect(&self) -> Collection {
        let closed_before = self.core().owners.closed_when_dead();
        match self.collect_generation(MAX_GENERATION) {
            // The owners that it found dead were kept for their clean-ups, and can go now.
            Collection::Done if self.core().owners.closed_when_dead() != closed_before => {
                self.collect_generation(MAX_GENERATION)
            }
            outcome => outcome,
        }
    }

    /// As [`Heap::collect_generation`](crate::Heap::collect_generation).
    ///
    /// # Panics
    ///
    /// If `generation` is over [`MAX_GENERATION`].
    #[track_caller]
    pub fn collect_generation(&self, generation: usize) -> Collection {
        assert_generation(generation);
        match self.pause(PATIENCE, |pause| pause.collect_on_request(generation)) {
            Ok(()) | Err(Refusal::Dropped) => Collection::Done,
            Err(Refusal::InScope | Refusal::Busy) => {
                self.core().gate.request(generation);
                Collection::Deferred
            }
        }
    }
}

#[track_caller]
pub(super) fn assert_generation(generation: usize) {
    assert!(
        generation <= MAX_GENERATION,
        "there is no generation {generation}: use 0 to `MAX_GENERATION`, which is {MAX_GENERATION}",
    );
}

impl<M: Mode> PartialEq for HeapRef<M> {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.core(), other.core())
    }
}

impl<M: Mode> Eq for HeapRef<M> {}

impl<M: Mode> AsRef<Self> for HeapRef<M> {
    fn as_ref(&self) -> &Self {
        self
    }
}

impl<M: Mode> fmt::Debug for HeapRef<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("HeapRef").field(&self.core().id).finish()
    }
}

impl<M: Mode> UnwindSafe for HeapRef<M> {}
impl<M: Mode> RefUnwindSafe for HeapRef<M> {}

leaves!(with { #[doc(hidden)] fn __measure(&self, _: &mut Meter) {} } [M: Mode] HeapRef<M>);
