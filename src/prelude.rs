//! What most programs need: `use ephemeron::prelude::*`.
//!
//! It serves a program with events and closing. [`reactive::prelude`](crate::reactive::prelude) adds
//! view models. For a shared heap, use [`sync::prelude`](crate::sync::prelude) instead.

pub use crate::bridge::SubscribeExt;
pub use crate::task::RaiseAsync;
pub use crate::{
    AnyGc, Collection, ConditionalWeakTable, Delegate, Event, Gc, GcCell, GcRefCell, Heap,
    Mutation, OptionalDelegate, Root, Subscribe, Subscription, SubscriptionId, Trace,
    WeakEventManager, WeakRoot, adopt, close, closure, disconnect, is_closed, on_close,
};
