//! Cells: the only way to change the pointers in an object, and so the home of the write barrier.

mod copy_cell;
mod owner;
mod ref_cell;

pub use copy_cell::GcCell;
pub use owner::Owner;
pub use ref_cell::{BorrowError, GcRef, GcRefCell, GcRefMut};
