//! The heap and what lives in it: scopes, pointers, cells, containers and handles, and when to collect.
//!
//! [`Heap`], [`Mutation`], [`Gc`], [`Root`], [`WeakRoot`], [`GcCell`] and [`GcRefCell`] are at the
//! crate's root.
//!
//! [`Heap`]: crate::Heap
//! [`Mutation`]: crate::Mutation
//! [`Gc`]: crate::Gc
//! [`Root`]: crate::Root
//! [`WeakRoot`]: crate::WeakRoot
//! [`GcCell`]: crate::GcCell
//! [`GcRefCell`]: crate::GcRefCell

pub use ephemeron_gc::{
    AnyGc, AtomicGc, BackgroundCollector, BorrowError, CastError, Collection, Downcast, Finalize,
    Fits, GcMap, GcRef, GcRefMut, GcVec, GcWeak, HeapBuilder, HeapDropped, HeapFull, HeapRef,
    Local, MAX_GENERATION, MemoryPressure, Mode, Object, Pacing, PauseStats, Shared, Stats, unsize,
};
