//! Cells: the only way to change the pointers in an object, and so the home of the write barrier.

mod copy_cell;
mod ref_cell;

use crate::collector::Barrier;
pub use copy_cell::GcCell;
pub use ref_cell::{BorrowError, GcRef, GcRefCell, GcRefMut};
