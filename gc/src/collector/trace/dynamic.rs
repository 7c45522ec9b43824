//! Tracing through a trait object.
//!
//! `trace` is generic over its visitor, and so cannot be in a vtable. But there are only four
//! visitors, so the one call through the vtable takes any of them and goes on to the generic code.

#![forbid(unsafe_code)]

use super::pointers::Pointers;
use super::visit::nested;
use super::{Meter, Trace, Tracer};
use crate::collector::Marker;
use crate::collector::parking::Parker;
use crate::collector::walker::Walker;

/// A supertrait that lets a `Box<dyn Trait>` be stored in the heap, once
/// [`traceable_dyn!`](crate::traceable_dyn) has been applied to the trait.
///
/// Every sized type that implements [`Trace`] has it. A trait with no lifetime of its own asks for
/// `for<'gc> DynTrace<'gc>`. A `Gc<dyn Trait>` needs none of this.
pub trait DynTrace<'gc>: Sealed<'gc> + 'gc {}

impl<'gc, T: Trace<'gc>> DynTrace<'gc> for T {}

pub trait Sealed<'gc> {
    fn __trace_erased(&self, visitor: AnyVisitor<'_, '_>);
    fn __measure_erased(&self, meter: &mut Meter);
}

impl<'gc, T: Trace<'gc>> Sealed<'gc> for T {
    fn __trace_erased(&self, visitor: AnyVisitor<'_, '_>) {
        match visitor.0 {
            Visitor::Marker(marker) => nested(marker, self),
            Visitor::Parker(parker) => nested(parker, self),
            Visitor::Walker(walker) => nested(walker, self),
            Visitor::Pointers(pointers) => nested(pointers, self),
        }
    }

    fn __measure_erased(&self, meter: &mut Meter) {
        meter.measure(self);
    }
}

#[expect(missing_debug_implementations, reason = "it cannot be named")]
pub struct AnyVisitor<'a, 'b>(Visitor<'a, 'b>);

enum Visitor<'a, 'b> {
    Marker(&'a mut Marker),
    Parker(&'a mut Parker<'b>),
    Walker(&'a mut Walker<'b>),
    Pointers(&'a mut Pointers),
}

/// What every visitor can do.
pub trait VisitErased {
    fn visit_erased<'gc, T: DynTrace<'gc> + ?Sized>(&mut self, value: &T);
}

impl VisitErased for Marker {
    fn visit_erased<'gc, T: DynTrace<'gc> + ?Sized>(&mut self, value: &T) {
        value.__trace_erased(AnyVisitor(Visitor::Marker(self)));
    }
}

impl VisitErased for Parker<'_> {
    fn visit_erased<'gc, T: DynTrace<'gc> + ?Sized>(&mut self, value: &T) {
        value.__trace_erased(AnyVisitor(Visitor::Parker(self)));
    }
}

impl VisitErased for Walker<'_> {
    fn visit_erased<'gc, T: DynTrace<'gc> + ?Sized>(&mut self, value: &T) {
        value.__trace_erased(AnyVisitor(Visitor::Walker(self)));
    }
}

impl VisitErased for Pointers {
    fn visit_erased<'gc, T: DynTrace<'gc> + ?Sized>(&mut self, value: &T) {
        value.__trace_erased(AnyVisitor(Visitor::Pointers(self)));
    }
}

/// The `trace` of a trait object.
pub fn trace_erased<'gc, T: DynTrace<'gc> + ?Sized, V: Tracer<'gc>>(value: &T, tracer: &mut V) {
    tracer.visit_erased(value);
}

/// The `__measure` of a trait object.
pub fn measure_erased<'gc, T: DynTrace<'gc> + ?Sized>(value: &T, meter: &mut Meter) {
    value.__measure_erased(meter);
}
