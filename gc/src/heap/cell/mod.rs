//! Cells: the only way to change the pointers in an object. Each write passes the barrier.

mod atomic;
mod copy_cell;
mod ref_cell;

use crate::collector::Barrier;
pub use atomic::AtomicGc;
pub use copy_cell::GcCell;
pub use ref_cell::{BorrowError, GcRef, GcRefCell, GcRefMut};
