//! The same types with [`Shared`] filled in, for a heap that threads use in parallel.
//!
//! ```
//! use ephemeron::sync::prelude::*;
//! use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
//!
//! let heap = Heap::shared();
//! let (tick, total) = heap.mutate(|mc| {
//!     let (tick, total) = (mc.alloc(Event::<u32>::new()), mc.alloc(AtomicU32::new(0)));
//!     tick.listen(mc, total, |total, _, amount| _ = total.fetch_add(*amount, Relaxed));
//!     (mc.root(tick), mc.root(total))
//! });
//! std::thread::scope(|threads| {
//!     for _ in 0..4 {
//!         threads.spawn(|| tick.with(|mc, tick| tick.raise(mc, &1)));
//!     }
//! });
//! assert_eq!(total.with(|_, total| total.load(Relaxed)), 4);
//! ```

pub use ephemeron_gc::Tagged;

use crate::Shared;

/// Declares `Name<params>` as `crate::Name<params, Shared>`.
macro_rules! aliases {
    ($($name:ident<$($lifetime:lifetime)? $(,)? $($param:ident $(= $default:ty)?),*>;)*) => {$(
        #[doc = concat!("[`", stringify!($name), "`](crate::", stringify!($name), ") on a shared heap.")]
        pub type $name<$($lifetime,)? $($param $(= $default)?),*> =
            crate::$name<$($lifetime,)? $($param,)* Shared>;
    )*};
}

aliases! {
    Action<'gc, A = ()>;
    AtomicGc<'gc, T>;
    ConditionalWeakTable<'gc, K, V>;
    Delegate<'gc, A, R = ()>;
    DependentHandle<K, V>;
    Event<'gc, A>;
    EventHandler<'gc, A = ()>;
    EventView<'gc, A>;
    Func<'gc, A, R>;
    GcCell<'gc, T>;
    GcMap<'gc, K, V>;
    GcRefCell<'gc, T>;
    GcVec<'gc, T>;
    Heap<>;
    HeapRef<>;
    ListenerList<'gc, A>;
    MemoryPressure<>;
    Mutation<'gc>;
    NativeCallback<A, R>;
    ObservableList<'gc, T>;
    ObservableProperty<'gc, T>;
    Predicate<'gc, A>;
    PropertyChangedEvent<'gc>;
    Root<T>;
    Subscription<>;
    WeakEventManager<'gc, S, A>;
    WeakRoot<T>;
}

/// [`MethodTable`](crate::dotnet::binding::MethodTable) on a shared heap.
pub type MethodTable<'gc> = crate::dotnet::binding::MethodTable<'gc, Shared>;
/// [`Callback`](crate::bridge::Callback) on a shared heap.
pub type Callback<A, R = ()> = crate::bridge::Callback<A, R, Shared>;
/// [`NextRaise`](crate::bridge::NextRaise) on a shared heap.
pub type NextRaise<T> = crate::bridge::NextRaise<T, Shared>;
/// [`RaiseStream`](crate::bridge::RaiseStream) on a shared heap.
pub type RaiseStream<T> = crate::bridge::RaiseStream<T, Shared>;

/// [`Task`](crate::task::Task) on a shared heap.
pub type Task<R> = crate::task::Task<R, Shared>;

/// The [prelude](crate::prelude) for a shared heap.
pub mod prelude {
    pub use super::{
        ConditionalWeakTable, Delegate, Event, GcCell, GcRefCell, Heap, Mutation, Root,
        Subscription, WeakEventManager, WeakRoot,
    };
    pub use crate::bridge::SubscribeExt;
    pub use crate::delegate::OptionalDelegate;
    pub use crate::event::{SubscriptionId, disconnect};
    pub use crate::heap::{AnyGc, Collection};
    pub use crate::task::RaiseAsync;
    pub use crate::{Gc, Subscribe, Trace, adopt, close, closure, is_closed, on_close};
}
