//! Naming a subscription.

use std::ops::Range;

use ephemeron_gc::{Mode, Mutation, Trace, internal};

/// Names one subscription, for [`unsubscribe`](crate::Subscribe::unsubscribe). Dropping it does
/// nothing, and no other subscription ever has the same id, in this heap or another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Trace)]
pub struct SubscriptionId {
    heap: u64,
    first: u64,
    /// A multicast delegate takes one serial for each entry.
    count: u32,
}

impl SubscriptionId {
    #[inline]
    pub(crate) fn new(mc: &Mutation<'_, impl Mode>, first: u64, count: u32) -> Self {
        Self { heap: internal::heap_id(mc), first, count }
    }

    /// Itself, unless it covers no handler.
    pub(crate) fn if_any(self) -> Option<Self> {
        (self.count > 0).then_some(self)
    }

    /// The serials that it covers in its own heap.
    pub(crate) fn all_serials(self) -> Range<u64> {
        self.first..self.first + u64::from(self.count)
    }

    /// The serials that it covers in the heap of `mc`.
    #[inline]
    pub(crate) fn serials(self, mc: &Mutation<'_, impl Mode>) -> Range<u64> {
        let count = if self.heap == internal::heap_id(mc) { self.count } else { 0 };
        self.first..self.first + u64::from(count)
    }
}
