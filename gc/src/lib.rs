//! The collector behind [`ephemeron`](https://docs.rs/ephemeron). Depend on that crate instead.
//!
//! All of the project's `unsafe` code is here. Its `SAFETY` comments cite the invariants `I1` to
//! `I14` of `docs/safety.md`.

mod array;
mod bridge;
mod cell;
mod collector;
mod delegate;
mod graph;
mod handle;
mod heap;
#[doc(hidden)]
pub mod internal;
mod mode;
mod pointer;
mod space;
mod sync;
mod trace;

use std::marker::PhantomData;

pub use array::MAX_ENTRIES;
pub use cell::{BorrowError, GcCell, GcRef, GcRefCell, GcRefMut};
pub use delegate::{
    Action, AnyDelegate, CallbackFn, Delegate, EventHandler, Func, HandlerPanic,
    MAX_DELIVERY_DEPTH, MAX_INVOCATION_LIST, Method, MethodKind, NativeCallback, NativeFn,
    OptionalDelegate, Predicate, UserDataFirst, UserDataLast,
};
pub use ephemeron_derive::Trace;
pub use handle::{Finalize, Root, WeakRoot};
pub use heap::{
    BackgroundCollector, Collection, Heap, HeapBuilder, HeapDropped, HeapFull, HeapRef,
    MemoryPressure, Mutation, Pacing, PauseStats, Stats,
};
pub use mode::{Fits, Local, Mode, Shared};
pub use pointer::{AnyGc, CastError, Gc, GcWeak, Object};
pub use trace::{Leaf, Rebrand, Rootable, Trace, Tracer};

/// The oldest generation. New objects are in generation 0.
pub const MAX_GENERATION: usize = 2;

/// Forbids subtyping in `T`, and claims nothing else about it.
type Invariant<T> = PhantomData<fn(PhantomData<T>) -> PhantomData<T>>;

/// Ties a value to one scope.
type Brand<'gc> = Invariant<&'gc ()>;
