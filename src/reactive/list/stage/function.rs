//! The user's function of an item.

use std::marker::PhantomData;

use crate::{Func, Local, Mutation, Trace};
use ephemeron_gc::internal::{Callee, close_over};

#[derive(Trace)]
pub(crate) struct Function<'gc, T: 'gc, R: 'gc>(#[trace(flatten)] Callee<'gc, T, R, Local>);

impl<'gc, T, R> Function<'gc, T, R> {
    #[track_caller]
    pub fn of(mc: &Mutation<'gc>, delegate: Func<'gc, T, R>) -> Self {
        // Calling an entry skips the bookkeeping of a delivery, whose limit on depth is not the graph's.
        match delegate.callees(mc) {
            &[callee] => Self(callee),
            _ => Self::with(mc, delegate, |delegate, mc, item| delegate.invoke(mc, item)),
        }
    }

    #[track_caller]
    pub fn with<H: Trace<'gc> + Copy>(
        mc: &Mutation<'gc>,
        handles: H,
        closure: impl Fn(H, &Mutation<'gc>, &T) -> R + 'static,
    ) -> Self {
        Self(close_over(mc, PhantomData, handles, closure).callees(mc)[0])
    }

    #[inline]
    pub fn call(&self, mc: &Mutation<'gc>, item: &T) -> R {
        self.0.call(mc, item)
    }
}
