//! The collector's side of listeners and callbacks that live outside the heap.

#[cfg(feature = "gc-arena")]
mod arena;
mod callees;
mod counted;
mod mailbox;

pub use callees::HeldCallees;
pub use counted::{WeakCounted, counted_handler, counted_owner};
pub use mailbox::{Backlog, Mailbox};
