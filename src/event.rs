//! What goes with an [`Event`](crate::Event), a [`WeakEventManager`](crate::WeakEventManager) and a
//! [`ConditionalWeakTable`](crate::ConditionalWeakTable).

pub use ephemeron_gc::MAX_ENTRIES;
pub use ephemeron_weak::{
    DuplicateKey, EventView, ListenerList, ManagedEvent, SubscriptionId, WeakEventListener,
    disconnect,
};
