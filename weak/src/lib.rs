//! The weak tables and events behind [`ephemeron`](https://docs.rs/ephemeron). Depend on that crate
//! instead.

#![forbid(unsafe_code)]

// The derive names this path.
extern crate ephemeron_gc as ephemeron;

mod adoption;
mod clean_ups;
mod closing;
mod dependent_handle;
#[doc(hidden)]
pub mod diagnostics;
mod ending;
mod entry;
mod event;
mod id;
mod listener_list;
mod listener_object;
mod manager;
mod observable;
mod owners;
mod pending;
pub mod reactive;
mod subscribe;
mod subscribers;
mod subscription;
mod table;
pub mod task;

#[doc(hidden)]
pub use closing::CleanUp;
pub use closing::{adopt, close, is_closed, on_close};
pub use dependent_handle::DependentHandle;
#[doc(inline)]
pub use diagnostics::Ending;
pub use event::{Event, EventView};
pub use id::SubscriptionId;
pub use listener_list::ListenerList;
pub use listener_object::{SubscribeListener, WeakEventListener};
pub use manager::{ManagedEvent, WeakEventManager};
pub use observable::{
    ListChange, ListSpan, ObservableList, ObservableProperty, PropertyChangedEvent, PropertyEvent,
};
pub use owners::disconnect;
pub use subscribe::Subscribe;
#[doc(hidden)]
pub use subscribe::{listen_as, name_of};
pub use subscription::Subscription;
pub use table::{ConditionalWeakTable, DuplicateKey};

#[cfg(feature = "gc-arena")]
gc_arena::static_collect!(SubscriptionId);
#[cfg(feature = "gc-arena")]
gc_arena::static_collect!(<M> Subscription<M> where M: ephemeron::Mode);
