//! All that the project's own tests may use beyond the public API. It needs the feature `test-hooks`.

use std::time::Duration;

use crate::HeapBuilder;
#[cfg(loom)]
pub use crate::internal::sync::model::Atomic;
pub use crate::internal::{
    Meter, Moment, is_allocated_since, mark_concurrently, with_moment, with_sliced_finalizing,
};

/// Gives a heap a clock that a test controls. It is also read in pauses, so it must not use the heap.
pub fn with_clock(mut builder: HeapBuilder, clock: fn() -> Duration) -> HeapBuilder {
    builder.clock = clock;
    builder
}
