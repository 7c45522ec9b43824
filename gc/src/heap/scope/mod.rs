//! What happens while the program runs: opening and ending scopes, the thread's context, and allocation.

pub(super) mod alloc;
pub(super) mod context;
mod entry;
pub(super) mod gate;
pub(super) mod moment;
pub(super) mod mutation;
mod singletons;
mod slice;
