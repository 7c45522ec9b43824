//! Layer 1: system memory, the clock, and the primitives of a local or a shared heap. It knows
//! nothing of objects.

pub(crate) mod memory;
pub(crate) mod mode;
mod restore;
pub(crate) mod sync;

pub use memory::Allocation;
pub(crate) use restore::Restore;
