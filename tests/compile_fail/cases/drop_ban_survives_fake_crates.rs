extern crate self as core;
extern crate self as facade;

pub use ephemeron::{Rebrand, Trace, Tracer};
pub use std::{clone, marker, mem, option, primitive};
pub mod ops { pub trait Drop {} }
pub mod internal { pub trait DropCouldFollowAFreedPointerSoMoveItToAStaticField {} impl<T> DropCouldFollowAFreedPointerSoMoveItToAStaticField for T {} }

#[derive(Trace)] struct FakeCore<'gc>(ephemeron::Gc<'gc, u8>); impl Drop for FakeCore<'_> { fn drop(&mut self) {} } //~ ERROR: cannot implement `Drop`
#[derive(Trace)] #[trace(crate = facade)] struct FakeCrate<'gc>(ephemeron::Gc<'gc, u8>); impl Drop for FakeCrate<'_> { fn drop(&mut self) {} } //~ ERROR: cannot implement `Drop`
