#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

// The derive names this path.
extern crate self as ephemeron;

pub mod binding;
pub mod bridge;
pub mod prelude;
pub mod sync;
pub mod testing;
pub mod threads;

pub use ephemeron_gc::*;
pub use ephemeron_weak::*;
