//! How the derive refuses `Drop` on a type that could hold a pointer (I2).
//!
//! Generated code stands among the user's names, any of which may be shadowed: `core`, `std`, even
//! this crate. So it names nothing but the trait that it implements, and calls
//! `Trace::__refuse_drop(|probe| probe.__verdict())`. If the type has a `Drop`, the probe has an
//! inherent method that takes it by value, which method lookup prefers to anything that a user can
//! declare, and whose result is refused. Otherwise lookup goes on to [`NoDrop`]. A user's trait
//! can capture the call only in that harmless case, and the closure never runs.

#![forbid(unsafe_code)]
#![expect(missing_debug_implementations, reason = "these are only ever types")]

use std::marker::PhantomData;
use std::ops::Deref;

pub struct DropProbe<T: ?Sized>(PhantomData<T>);
pub struct HasDrop;
pub struct NoDrop;

#[expect(drop_bounds, reason = "the question is about the impl, not about drop glue")]
impl<T: Drop + ?Sized> DropProbe<T> {
    pub fn __verdict(self) -> HasDrop {
        HasDrop
    }
}

impl<T: ?Sized> Deref for DropProbe<T> {
    type Target = NoDrop;

    fn deref(&self) -> &NoDrop {
        &NoDrop
    }
}

impl NoDrop {
    pub fn __verdict(&self) -> Self {
        Self
    }
}

#[diagnostic::on_unimplemented(
    message = "`{T}` cannot implement `Drop`, because it can hold heap pointers",
    label = "dead objects are dropped in no order, so `drop` could follow a freed pointer",
    note = "move the resource and its `Drop` into a `'static` field, or use a finalizer"
)]
pub trait DropCouldFollowAFreedPointerSoMoveItToAStaticField<T: ?Sized> {}

impl<T: ?Sized> DropCouldFollowAFreedPointerSoMoveItToAStaticField<T> for NoDrop {}
