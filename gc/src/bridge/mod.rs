//! The collector's side of listeners and callbacks that live outside the heap.

#[cfg(feature = "gc-arena")]
mod arena;
mod callees;
mod counted;

pub use crate::sys::mode::Holds;
pub use callees::{HeldCallees, handler_with_state};
pub use counted::{WeakCounted, counted_handler, counted_owner};
