//! The interpreter on a shared heap.

#[path = "interpreter/mod.rs"]
mod interpreter;

pub use interpreter::run;

type M = ephemeron::Shared;
