//! The `tracing` span of a pause.

use std::time::Duration;

use super::Pause;

/// What a pause that collected did, to be told once the heap runs again.
pub(in crate::heap) struct Summary {
    generation: usize,
    length: Duration,
    bytes_before: usize,
    bytes_after: usize,
    finished: bool,
}

impl Summary {
    pub(in crate::heap) fn of(
        pause: &Pause<'_, impl crate::Mode>,
        bytes_before: usize,
    ) -> Option<Self> {
        pause.generation.map(|generation| Self {
            generation,
            length: pause.state.stats.pauses[generation].last,
            bytes_before,
            bytes_after: pause.totals().limited,
            finished: pause.state.collector.in_progress().is_none(),
        })
    }

    /// A subscriber is user code, so the span comes after the pause and has its length as a field.
    pub(in crate::heap) fn emit(&self) {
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
