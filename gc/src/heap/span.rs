//! The `tracing` span of a pause.

use std::time::Duration;

use super::pause::Pause;

/// What a pause that collected did, to be told once the heap runs again.
pub(super) struct Summary {
    generation: usize,
    length: Duration,
    bytes_before: usize,
    bytes_after: usize,
    finished: bool,
}

impl Summary {
    pub(super) fn of(pause: &Pause<'_, impl crate::Mode>, bytes_before: usize) -> Option<Self> {
        pause.generation.map(|generation| Self {
            generation,
            length: pause.state.stats.pauses[generation].last,
            bytes_before,
            bytes_after: pause.memory().limited,
            finished: pause.state.collector.in_progress().is_none(),
        })
    }

    /// A subscriber is user code, so the span comes after the pause and has its length as a field.
    pub(super) fn emit(&self) {
        let Self { generation, length, bytes_before, bytes_after, finished } = *self;
        let pause_ns = u64::try_from(length.as_nanos()).unwrap_or(u64::MAX);
        let _span = tracing::debug_span!(
            target: "ephemeron",
            "collection",
            generation,
            pause_ns,
            bytes_before,
            bytes_after,
            finished,
        )
        .entered();
    }
}
