//! The collector behind [`ephemeron`](https://docs.rs/ephemeron). Depend on that crate instead.
//!
//! All of the project's `unsafe` code is here. Its `SAFETY` comments cite the invariants `I1` to
//! `I18` of `docs/safety.md`.

// The derive names this path, for roles.
extern crate self as ephemeron_gc;

mod array;
mod bridge;
mod collector;
mod containers;
mod delegate;
mod heap;
mod inspect;
#[doc(hidden)]
pub mod internal;
mod space;
mod sys;
#[cfg(feature = "test-hooks")]
#[doc(hidden)]
pub mod test_hooks;

use std::marker::PhantomData;

pub use array::MAX_ENTRIES;
pub use collector::trace::{DynTrace, Leaf, Measured, Rebrand, Rootable, Storable, Trace, Tracer};
pub use containers::{GcMap, GcVec};
pub use delegate::{
    Action, AnyDelegate, CallbackFn, Delegate, EventHandler, Func, HandlerPanic,
    MAX_DELIVERY_DEPTH, MAX_INVOCATION_LIST, Method, MethodKind, NativeCallback, NativeFn,
    OptionalDelegate, Predicate, UserDataFirst, UserDataLast,
};
pub use ephemeron_derive::Trace;
pub use heap::pointer::{AnyGc, CastError, Downcast, Gc, GcWeak, Object, Tagged};
pub use heap::{
    AtomicGc, BackgroundCollector, BorrowError, Collection, Finalize, GcCell, GcRef, GcRefCell,
    GcRefMut, Heap, HeapBuilder, HeapDropped, HeapFull, HeapRef, MemoryPressure, Mutation, Pacing,
    PauseStats, Root, Stats, WeakRoot,
};
pub use sys::mode::{Fits, Local, Mode, Shared};

/// The oldest generation. New objects are in generation 0.
pub const MAX_GENERATION: usize = 2;

/// Forbids subtyping in `T`, and claims nothing else about it.
type Invariant<T> = PhantomData<fn(PhantomData<T>) -> PhantomData<T>>;

/// Ties a value to one scope.
type Brand<'gc> = Invariant<&'gc ()>;
