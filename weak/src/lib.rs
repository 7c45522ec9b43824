//! The weak tables, events and owners behind [`ephemeron`](https://docs.rs/ephemeron). Depend on that
//! crate instead.

#![forbid(unsafe_code)]

// The derive names this path.
extern crate ephemeron_gc as ephemeron;

mod diagnostics;
mod event;
mod id;
#[doc(hidden)]
pub mod internal;
mod owner;
mod table;

pub use diagnostics::Ending;
pub use event::guard::Subscription;
pub use event::listener_list::ListenerList;
pub use event::manager::{ManagedEvent, WeakEventManager};
pub use event::source::{Event, EventView};
pub use event::subscribe::{Subscribe, WeakEventListener};
pub use id::SubscriptionId;
pub use owner::close::{adopt, close, disconnect, is_closed, on_close};
pub use table::{ConditionalWeakTable, DuplicateKey};

#[cfg(feature = "gc-arena")]
gc_arena::static_collect!(SubscriptionId);
#[cfg(feature = "gc-arena")]
gc_arena::static_collect!(<M> Subscription<M> where M: ephemeron_gc::Mode);
