//! Checks on what is alive: one watched object, or everything that is new since a checkpoint.

mod checkpoint;
mod duplicates;
mod object;

pub use checkpoint::{Checkpoint, TypeDiff};
pub(crate) use object::locate;
pub use object::{assert_alive, assert_collected, check_alive, check_collected, retention_path};
