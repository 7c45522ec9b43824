//! What a type needs to be stored in the heap, beyond deriving [`Trace`](macro@crate::Trace): foreign
//! values, trait objects, generic code and hand-written impls.

pub use ephemeron_gc::{
    DynTrace, Leaf, Measured, Rebrand, Rootable, Storable, Tracer, rootable_dyn, traceable_dyn,
};
