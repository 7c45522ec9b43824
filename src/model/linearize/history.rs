//! Whether some order of a run's calls explains their results.

use std::ops::Range;

/// One operation of a run.
pub(super) struct Call<R> {
    pub(super) operation: usize,
    pub(super) thread: usize,
    /// From its start to its return, by a clock that all threads share.
    pub(super) time: Range<usize>,
    pub(super) result: R,
}

/// Whether `calls` can be put in an order in which `state` gives the same results, and in which no call
/// comes before one that returned before it started. This is Wing and Gong's search.
pub(super) fn is_linearizable<S: Clone, R: PartialEq>(
    calls: &[&Call<R>],
    state: &S,
    apply: &impl Fn(&mut S, usize) -> R,
) -> bool {
    let Some(first_return) = calls.iter().map(|call| call.time.end).min() else { return true };
    calls.iter().enumerate().filter(|(_, call)| call.time.start < first_return).any(|(at, call)| {
        let mut state = state.clone();
        apply(&mut state, call.operation) == call.result
            && is_linearizable(&[&calls[..at], &calls[at + 1..]].concat(), &state, apply)
    })
}
