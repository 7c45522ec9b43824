//! The interpreter on a local heap.

#[path = "interpreter/mod.rs"]
mod interpreter;

pub use interpreter::run;

type M = ephemeron::Local;
