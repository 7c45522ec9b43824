//! A generational tracing collector with .NET-style delegates, weak events and view models.
//!
//! ```
//! use ephemeron::prelude::*;
//! use std::cell::Cell;
//!
//! let heap = Heap::new();
//! let (tick, clock) = heap.mutate(|mc| {
//!     let (tick, clock) = (mc.alloc(Event::<u32>::new()), mc.alloc(Cell::new(0)));
//!     tick.listen(mc, clock, |clock, _, &now| clock.set(now));
//!     (mc.root(tick), mc.root(clock))
//! });
//! tick.with(|mc, tick| tick.raise(mc, &12));
//! assert_eq!(clock.with(|_, clock| clock.get()), 12);
//!
//! drop(clock);
//! heap.collect(); // Nobody unsubscribed, and the clock and its handler are gone.
//! assert!(tick.with(|mc, tick| tick.is_empty(mc)));
//! ```
//!
//! Objects live in a [`Heap`] and are used inside *scopes*, through [`Gc`] pointers. A [`Root`]
//! holds one between scopes. Collection runs only when no scope is open: it marks from the roots,
//! clears weak references, sweeps, and then runs destructors and finalizers, which may use the heap.
//! A heap belongs to one thread unless it is [shared](sync).
//!
//! | To | See |
//! |---|---|
//! | put a type in the heap | [`Trace`](macro@Trace), [`GcCell`], [`GcRefCell`], [`heap`], [`trace`] |
//! | announce and listen | [`Event`], [`Subscribe`], [`WeakEventManager`], [`event`] |
//! | end a view and all that it owns | [`close`], [`adopt`], [`on_close`] |
//! | pass methods and closures | [`Delegate`], [`closure!`], [`delegate`] |
//! | attach data to objects | [`ConditionalWeakTable`] |
//! | build a view model | [`reactive`] |
//! | port a program from .NET | [`dotnet`] |
//! | run async work for an owner | [`task`] |
//! | decide when to collect | [`heap::HeapBuilder`], [`Heap::collect_idle`] |
//! | use threads | [`sync`], [`threads`], [`model`] |
//! | work with `Rc`, toolkits, async and gc-arena | [`bridge`] |
//! | join a toolkit's event loop | [`adapter`] |
//! | find out why something is alive | [`testing`] |
//!
//! # Features
//!
//! | Feature | Adds |
//! |---|---|
//! | `thread-pool` (default) | A default pool for asynchronous calls. |
//! | `stream` | `futures_core::Stream` for an event's raises. |
//! | `view-model` | The derive that gives a plain struct its observable twin. |
//! | `gc-arena` | Listeners that live in a gc-arena `Arena`. It needs Rust 1.95. |
//! | `heapsnapshot` | Heap snapshots that Chrome DevTools opens. |
//! | `tracing` | A span for each pause, and an event for each leak that a watcher finds. |
//! | `hashbrown`, `indexmap`, `slotmap`, `smallvec` | `Trace` for those crates' containers. |

#![forbid(unsafe_code)]

// The derive names this path.
extern crate self as ephemeron;

pub mod adapter;
pub mod bridge;
pub mod delegate;
pub mod dotnet;
pub mod event;
pub mod heap;
pub mod model;
pub mod prelude;
pub mod reactive;
pub mod sync;
pub mod task;
pub mod testing;
pub mod threads;
pub mod trace;

pub use ephemeron_gc::{
    Delegate, Gc, GcCell, GcRefCell, Heap, Mutation, Root, Trace, WeakRoot, closure,
};
pub use ephemeron_weak::{
    ConditionalWeakTable, Event, Subscribe, Subscription, WeakEventManager, adopt, close,
    is_closed, on_close,
};

// Short paths to the items that programs name often. Each is documented in its topic's module.
#[doc(hidden)]
pub use {
    delegate::{
        Action, AnyDelegate, EventHandler, Func, HandlerPanic, MAX_DELIVERY_DEPTH,
        MAX_INVOCATION_LIST, Method, MethodKind, NativeCallback, OptionalDelegate, Predicate,
    },
    dotnet::{DependentHandle, ObservableProperty, PropertyChangedEvent, binding},
    event::{EventView, ListenerList, MAX_ENTRIES, SubscriptionId, WeakEventListener, disconnect},
    heap::{
        AnyGc, AtomicGc, CastError, Collection, Downcast, Finalize, Fits, GcMap, GcRef, GcRefMut,
        GcVec, GcWeak, HeapBuilder, HeapDropped, HeapFull, HeapRef, Local, MAX_GENERATION,
        MemoryPressure, Mode, Object, Pacing, Shared, Stats, unsize,
    },
    reactive::{ListChange, ListSpan, ObservableList},
    trace::{
        DynTrace, Leaf, Measured, Rebrand, Rootable, Storable, Tracer, rootable_dyn, traceable_dyn,
    },
};

/// Compiles and runs the code in the manual.
#[cfg(doctest)]
mod manual {
    #[doc = include_str!("../README.md")]
    mod readme {}
    #[doc = include_str!("../docs/tutorial.md")]
    mod tutorial {}
    #[doc = include_str!("../docs/errors.md")]
    mod errors {}
    #[doc = include_str!("../docs/bridges.md")]
    mod bridges {}
    #[doc = include_str!("../docs/from-dotnet.md")]
    mod from_dotnet {}
    #[doc = include_str!("../docs/guide.md")]
    mod guide {}
    #[doc = include_str!("../docs/testing-lifetimes.md")]
    mod testing_lifetimes {}
    #[doc = include_str!("../docs/threads.md")]
    mod threads {}
    #[doc = include_str!("../docs/view-models.md")]
    mod view_models {}
    #[doc = include_str!("../docs/lists.md")]
    mod lists {}
    #[doc = include_str!("../docs/closing.md")]
    mod closing {}
    #[doc = include_str!("../docs/tasks.md")]
    mod tasks {}
    #[doc = include_str!("../docs/adapters.md")]
    mod adapters {}
}
