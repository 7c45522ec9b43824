//! C functions as delegates.

#![forbid(unsafe_code)]

use crate::delegate::{Callee, Delegate};
use crate::{Mode, Mutation};

/// An `extern "C" fn` pointer of up to eight parameters, whose delegate takes `&A` and returns `R`.
///
/// `A` is `()` for no parameters, the parameter's type for one, and a tuple for more.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a safe `extern \"C\" fn` pointer that takes `{A}`",
    note = "cast a function to a pointer, as in `abs as extern \"C\" fn(i32) -> i32`"
)]
pub trait NativeFn<A, R>: sealed::Call<A, R> + Copy + Send + Sync + 'static {}

mod sealed {
    pub trait Call<A, R> {
        fn call_with(self, args: &A) -> R;
    }
}

/// Calls `implement!` with each list of parameters.
macro_rules! for_each_arity {
    ($implement:ident) => {
        $implement!();
        $implement!(a: A);
        $implement!(a: A, b: B);
        $implement!(a: A, b: B, c: C);
        $implement!(a: A, b: B, c: C, d: D);
        $implement!(a: A, b: B, c: C, d: D, e: E);
        $implement!(a: A, b: B, c: C, d: D, e: E, f: F);
        $implement!(a: A, b: B, c: C, d: D, e: E, f: F, g: G);
        $implement!(a: A, b: B, c: C, d: D, e: E, f: F, g: G, h: H);
    };
}
pub(super) use for_each_arity;

macro_rules! native_fn {
    ($($arg:ident: $T:ident),*) => {
        #[allow(unused_parens, reason = "one parameter is not a tuple")]
        impl<$($T: Copy + 'static,)* R: 'static> NativeFn<($($T),*), R>
            for extern "C" fn($($T),*) -> R {}

        #[allow(unused_parens, reason = "one parameter is not a tuple")]
        impl<$($T: Copy,)* R> sealed::Call<($($T),*), R> for extern "C" fn($($T),*) -> R {
            fn call_with(self, &($($arg),*): &($($T),*)) -> R {
                self($($arg),*)
            }
        }
    };
}

for_each_arity!(native_fn);

impl<'gc, A, R, M: Mode> Delegate<'gc, A, R, M> {
    /// A delegate that calls a C function. It has no target, and equals another of the same address.
    ///
    /// The function must be safe to call with any arguments: declare it `safe` in its `extern`
    /// block, or wrap it.
    ///
    /// ```
    /// use ephemeron::prelude::*;
    ///
    /// extern "C" fn area(width: u32, height: u32) -> u32 { width * height }
    ///
    /// Heap::new().mutate(|mc| {
    ///     let area = Delegate::from_native(mc, area as extern "C" fn(u32, u32) -> u32);
    ///     assert_eq!(area.invoke(mc, &(3, 4)), 12);
    /// });
    /// ```
    #[track_caller]
    pub fn from_native<F: NativeFn<A, R>>(mc: &Mutation<'gc, M>, function: F) -> Self {
        Self::from_callees(mc, &[Callee::native(mc, function)])
    }
}
