//! Functions that can be the method of a delegate.

#![forbid(unsafe_code)]

use crate::{Fits, Gc, Mode, Mutation};

/// A named function, such as `Panel::on_theme`, that takes a receiver, the [`Mutation`] and `&A`.
///
/// The receiver is `&self`, or `this: Gc<'gc, Self>` for a method that needs its own pointer. The
/// compiler infers `Receiver` from that. A method is identified by its type, so a function
/// *pointer* is not one.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a method of `{T}` that handles `{A}`",
    note = "a method looks like `fn(&self, mc: &Mutation<'gc>, args: &{A}) -> {R}`",
    note = "for a closure, use `listen` or `Delegate::bound`"
)]
pub trait Method<'gc, T: ?Sized + 'gc, A: ?Sized, R, M: Mode, Receiver>:
    sealed::Call<'gc, T, A, R, M, Receiver> + Copy + Fits<M> + 'gc
{
}

pub(super) mod sealed {
    use super::{Gc, Mode, Mutation};

    #[derive(Debug)]
    pub enum ByReference {}
    #[derive(Debug)]
    pub enum ByPointer {}

    pub trait Call<'gc, T: ?Sized, A: ?Sized, R, M: Mode, Receiver> {
        fn call_on(&self, this: Gc<'gc, T>, mc: &Mutation<'gc, M>, args: &A) -> R;
    }
}

use sealed::{ByPointer, ByReference, Call};

impl<'gc, T: ?Sized + 'gc, A: ?Sized, R, M: Mode, F> Method<'gc, T, A, R, M, ByReference> for F where
    F: Fn(&T, &Mutation<'gc, M>, &A) -> R + Copy + Fits<M> + 'gc
{
}

impl<'gc, T: ?Sized + 'gc, A: ?Sized, R, M: Mode, F> Method<'gc, T, A, R, M, ByPointer> for F where
    F: Fn(Gc<'gc, T>, &Mutation<'gc, M>, &A) -> R + Copy + Fits<M> + 'gc
{
}

impl<'gc, T: ?Sized, A: ?Sized, R, M: Mode, F> Call<'gc, T, A, R, M, ByReference> for F
where
    F: Fn(&T, &Mutation<'gc, M>, &A) -> R,
{
    #[inline]
    fn call_on(&self, this: Gc<'gc, T>, mc: &Mutation<'gc, M>, args: &A) -> R {
        self(&this, mc, args)
    }
}

impl<'gc, T: ?Sized + 'gc, A: ?Sized, R, M: Mode, F> Call<'gc, T, A, R, M, ByPointer> for F
where
    F: Fn(Gc<'gc, T>, &Mutation<'gc, M>, &A) -> R,
{
    #[inline]
    fn call_on(&self, this: Gc<'gc, T>, mc: &Mutation<'gc, M>, args: &A) -> R {
        self(this, mc, args)
    }
}
