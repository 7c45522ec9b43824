//! Naming a subscription.

use std::hash::{Hash, Hasher};

use ephemeron_gc::internal::{self, Serials};
use ephemeron_gc::{Mode, Mutation, Trace};

/// Names one subscription, for [`unsubscribe`](crate::Subscribe::unsubscribe). Dropping it does
/// nothing, and no other subscription ever has the same id, in this heap or another.
#[derive(Clone, Copy, Debug, Trace)]
pub struct SubscriptionId {
    heap: u64,
    /// A multicast delegate takes one for each entry.
    pub(crate) serials: Serials,
}

impl SubscriptionId {
    #[inline]
    pub(crate) fn new(mc: &Mutation<'_, impl Mode>, serials: Serials) -> Self {
        Self { heap: internal::heap_id(mc), serials }
    }

    /// Itself, unless it covers no handler.
    pub(crate) fn if_any(self) -> Option<Self> {
        (!self.serials.is_empty()).then_some(self)
    }

    /// The serials that it covers in the heap of `mc`.
    #[inline]
    pub(crate) fn serials_in(self, mc: &Mutation<'_, impl Mode>) -> Option<Serials> {
        (self.heap == internal::heap_id(mc)).then_some(self.serials)
    }
}

impl PartialEq for SubscriptionId {
    fn eq(&self, other: &Self) -> bool {
        self.heap == other.heap && self.serials.range() == other.serials.range()
    }
}

impl Eq for SubscriptionId {}

impl Hash for SubscriptionId {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.heap, self.serials.range()).hash(state);
    }
}
