//! Layer 1: system memory, the clock, and the primitives of a local or a shared heap. It knows
//! nothing of objects.

pub(crate) mod clock;
mod epoch;
#[cfg(all(target_arch = "wasm32", target_os = "unknown", panic = "abort"))]
mod javascript;
pub(crate) mod memory;
pub(crate) mod mode;
mod panics;
mod restore;
mod segmented;
pub(crate) mod sync;
pub(crate) mod workers;

pub(crate) use epoch::{Participant, Reclaimer};
pub use memory::Allocation;
pub(crate) use panics::has_skipped_destructors;
pub use panics::{FirstPanic, SKIPS_DESTRUCTORS, Thrown, catch, finally, is_unwinding, resume};
pub(crate) use restore::Restore;
pub(crate) use segmented::Segmented;
