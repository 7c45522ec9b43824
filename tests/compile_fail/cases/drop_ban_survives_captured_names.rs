use ephemeron::prelude::*;

trait DropCouldFollowAFreedPointerSoMoveItToAStaticField {}
impl<T> DropCouldFollowAFreedPointerSoMoveItToAStaticField for T {}
#[derive(Trace)] struct Bounded<'gc>(Gc<'gc, u8>) where for<'a> Bounded<'a>: DropCouldFollowAFreedPointerSoMoveItToAStaticField; impl Drop for Bounded<'_> { fn drop(&mut self) {} } //~ ERROR: cannot implement `Drop`

// The probe's method, answering with the harmless verdict.
trait ByValue: std::ops::Deref<Target: Sized> + Sized { fn __verdict(self) -> Self::Target { unreachable!() } }
impl<T: std::ops::Deref<Target: Sized>> ByValue for T {}
#[derive(Trace)] struct Captured<'gc>(Gc<'gc, u8>); impl Drop for Captured<'_> { fn drop(&mut self) {} } //~ ERROR: cannot implement `Drop`

// The trait's hidden method, as an inherent one.
#[derive(Trace)] struct Inherent<'gc>(Gc<'gc, u8>); impl Drop for Inherent<'_> { fn drop(&mut self) {} } //~ ERROR: cannot implement `Drop`
impl Inherent<'_> { fn __refuse_drop<F>(_: F) {} }

mod shadowed {
    trait Drop {}
    mod core { pub mod ops { pub trait Drop {} } }
    mod std { pub mod ops { pub trait Drop {} } }
    mod ephemeron { pub trait Trace<'gc> {} }
    #[derive(::ephemeron::Trace)] struct Nosy<'gc>(::ephemeron::Gc<'gc, u8>); impl ::std::ops::Drop for Nosy<'_> { fn drop(&mut self) {} } //~ ERROR: cannot implement `Drop`
}

// A pointer that only a parameter brings, with a bound that exempts it from `Trace`.
#[derive(Trace)] struct Outlives<'gc, T: 'gc>(Gc<'gc, T>); impl<T> Drop for Outlives<'_, T> { fn drop(&mut self) {} } //~ ERROR: cannot implement `Drop`
#[derive(Trace)] struct Unsized<T: ?Sized>(Box<T>); impl<T: ?Sized> Drop for Unsized<T> { fn drop(&mut self) {} } //~ ERROR: cannot implement `Drop`
