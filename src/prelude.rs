//! What most programs need: `use ephemeron::prelude::*`.
//!
//! It serves a program with events and closing. [`reactive::prelude`](crate::reactive::prelude) adds
//! view models. For a shared heap, use [`sync::prelude`](crate::sync::prelude) instead.

pub use crate::bridge::SubscribeExt;
pub use crate::delegate::OptionalDelegate;
pub use crate::event::{SubscriptionId, disconnect};
pub use crate::heap::{AnyGc, Collection};
pub use crate::task::RaiseAsync;
pub use crate::{
    ConditionalWeakTable, Delegate, Event, Gc, GcCell, GcRefCell, Heap, Mutation, Root, Subscribe,
    Subscription, Trace, WeakEventManager, WeakRoot, adopt, close, closure, is_closed, on_close,
};
