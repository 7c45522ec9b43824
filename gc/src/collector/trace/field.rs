//! How the derive traces a field whose type spells no lifetime.
//!
//! `RefCell<Foreign>` does not implement `Trace`, since its content cannot be measured. It holds no
//! pointer either, so as a field it needs no `#[trace(skip)]`. Method lookup on a [`Probe`] chooses
//! how to treat the field, in a closure that never runs, as it does for a
//! [`Plan`](super::measure::plan::Plan). Each treatment is sound wherever it compiles.

#![forbid(unsafe_code)]
#![expect(missing_debug_implementations, reason = "these are only ever types")]

use std::marker::PhantomData;
use std::ops::Deref;

use super::measure::containers::Container;
use super::{Trace, Tracer};

/// A way to trace a field of type `T`.
pub trait Treatment<'gc, T: ?Sized> {
    fn trace(name: &'static str, field: &T, tracer: &mut impl Tracer<'gc>);
}

/// Asks the field's `Trace` impl.
pub struct Traced;

/// Passes over a field that cannot hold a pointer.
pub struct Skipped;

impl<'gc, T: Trace<'gc> + ?Sized> Treatment<'gc, T> for Traced {
    #[inline]
    fn trace(name: &'static str, field: &T, tracer: &mut impl Tracer<'gc>) {
        tracer.field(name, field);
    }
}

impl<'gc, T: ?Sized + 'static> Treatment<'gc, T> for Skipped {
    #[inline]
    fn trace(_: &'static str, _: &T, _: &mut impl Tracer<'gc>) {}
}

/// Lookup tries each `RANK` in turn, and takes the first whose bounds hold.
pub struct Probe<T: ?Sized, const RANK: u8 = 0>(PhantomData<T>);

impl<'gc, T: Trace<'gc> + ?Sized> Probe<T> {
    pub fn __treatment(&self) -> Traced {
        Traced
    }
}

impl<T: Container + ?Sized> Probe<T, 1> {
    pub fn __treatment(&self) -> Skipped {
        Skipped
    }
}

/// This choice does not compile, and its error says that the type lacks `Trace`.
impl<T: ?Sized> Probe<T, 2> {
    pub fn __treatment(&self) -> Traced {
        Traced
    }
}

impl<T: ?Sized> Deref for Probe<T> {
    type Target = Probe<T, 1>;

    fn deref(&self) -> &Self::Target {
        &Probe(PhantomData)
    }
}

impl<T: ?Sized> Deref for Probe<T, 1> {
    type Target = Probe<T, 2>;

    fn deref(&self) -> &Self::Target {
        &Probe(PhantomData)
    }
}
