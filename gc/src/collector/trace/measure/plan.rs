//! How the derive measures a field of any type.
//!
//! `Rc<T>` implements `Trace` for every `'static` `T`, so its impl cannot look inside, and a
//! skipped field need not implement `Trace` at all. But the derive sees each field's concrete type,
//! where method lookup can choose among three ways: as a [`Container`], through `Trace`, or not at
//! all. A [`Probe`] offers the first and dereferences to the others, and lookup takes the first
//! whose bounds hold. Repeated for a container's parts, this spells out a [`Plan`], as a type.
//!
//! A user's trait could capture those method calls. So they stand in a closure that never runs, and
//! all that leaves it is the plan's type. Every plan is ours, and is sound wherever it compiles.

#![forbid(unsafe_code)]
#![expect(missing_debug_implementations, reason = "these are only ever types")]

use std::marker::PhantomData;
use std::mem::needs_drop;
use std::ops::Deref;

use super::Meter;
use super::containers::Container;
use crate::collector::trace::{Rebrand, Trace};

/// A way to measure a `T`.
pub trait Plan<T: ?Sized> {
    fn measure(value: &T, meter: &mut Meter);
}

/// Counts no bytes, and only notes that the value is there.
pub struct Opaque;

/// Asks the type's `Trace` impl.
pub struct Traced<'gc>(PhantomData<&'gc ()>);

/// Counts a container's own buffers, and its parts by plans of their own.
pub struct Opened;

impl<T: ?Sized> Plan<T> for Opaque {
    #[inline]
    fn measure(value: &T, meter: &mut Meter) {
        meter.note_opaque(value);
    }
}

impl<'gc, T: Trace<'gc> + ?Sized> Plan<T> for Traced<'gc> {
    #[inline]
    fn measure(value: &T, meter: &mut Meter) {
        meter.measure(value);
    }
}

impl<T: Container + ?Sized, A: Plan<T::First>, B: Plan<T::Second>> Plan<T> for (Opened, A, B) {
    #[inline]
    fn measure(value: &T, meter: &mut Meter) {
        if needs_drop::<T>() {
            value.measure::<A, B>(meter);
        }
    }
}

/// What is not a container has no parts to plan for.
impl<T: ?Sized, P: Plan<T>, A, B> Plan<T> for ((P,), A, B) {
    #[inline]
    fn measure(value: &T, meter: &mut Meter) {
        P::measure(value, meter);
    }
}

impl Meter {
    /// Counts what a field owns, by the plan that `_choose` would return.
    #[doc(hidden)]
    #[inline]
    pub fn __field<T, P>(&mut self, name: &'static str, field: &T, _choose: fn(Probe<T>) -> P)
    where
        T: ?Sized,
        P: Plan<T>,
    {
        let entered =
            if needs_drop::<T>() && self.is_exact() { self.enter_field(name) } else { None };
        P::measure(field, self);
        if let Some(in_use_before) = entered {
            self.leave_field(in_use_before);
        }
    }
}

/// The derive's name for `Meter`. A path given as `crate = ..` need export only the three traits.
#[doc(hidden)]
impl Rebrand<'_> for *mut [(); 0] {
    type At = Meter;
}

/// Chooses a plan for `T`: `__open` if its parts are to be probed in turn, and `__whole` if not.
pub struct Probe<T: ?Sized>(TraceProbe<T>);
pub struct TraceProbe<T: ?Sized>(OpaqueProbe<T>);
pub struct OpaqueProbe<T: ?Sized>(PhantomData<T>);

fn probe<T: ?Sized>() -> Probe<T> {
    Probe(TraceProbe(OpaqueProbe(PhantomData)))
}

impl<T: Container + ?Sized> Probe<T> {
    pub fn __open(&self) -> (Opened, Probe<T::First>, Probe<T::Second>) {
        (Opened, probe(), probe())
    }
}

impl<'gc, T: Trace<'gc> + ?Sized> TraceProbe<T> {
    pub fn __open(&self) -> ((Traced<'gc>,), Probe<()>, Probe<()>) {
        ((Traced(PhantomData),), probe(), probe())
    }

    pub fn __whole(&self) -> Traced<'gc> {
        Traced(PhantomData)
    }
}

impl<T: ?Sized> OpaqueProbe<T> {
    pub fn __open(&self) -> ((Opaque,), Probe<()>, Probe<()>) {
        ((Opaque,), probe(), probe())
    }

    pub fn __whole(&self) -> Opaque {
        Opaque
    }
}

impl<T: ?Sized> Deref for Probe<T> {
    type Target = TraceProbe<T>;

    fn deref(&self) -> &TraceProbe<T> {
        &self.0
    }
}

impl<T: ?Sized> Deref for TraceProbe<T> {
    type Target = OpaqueProbe<T>;

    fn deref(&self) -> &OpaqueProbe<T> {
        &self.0
    }
}
