//! Layer 1: system memory, the clock, and the primitives of a local or a shared heap. It knows
//! nothing of objects.

pub(crate) mod clock;
mod epoch;
pub(crate) mod memory;
pub(crate) mod mode;
mod panics;
mod restore;
mod segmented;
pub(crate) mod sync;

pub(crate) use epoch::{Participant, Reclaimer};
pub use memory::Allocation;
pub use panics::FirstPanic;
pub(crate) use panics::is_unwinding;
pub(crate) use restore::Restore;
pub(crate) use segmented::Segmented;
