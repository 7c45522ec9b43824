//! Asking whether an object was made during a call.

#![forbid(unsafe_code)]

use crate::space::{Cursors, Moment};
use crate::{Gc, Mode, Mutation};

/// Gives `body` the present moment, which it can ask [`is_allocated_since`] about until it returns.
/// Calls may nest.
#[inline]
pub fn with_moment<R>(mc: &Mutation<'_, impl Mode>, body: impl FnOnce(Moment) -> R) -> R {
    let moment = mc.context.cursors.begin_moment();
    let _in_use = InUse(&mc.context.cursors);
    body(moment)
}

/// Whether this thread has allocated `gc` since `moment`.
pub fn is_allocated_since<'gc, T: ?Sized>(
    mc: &Mutation<'gc, impl Mode>,
    gc: Gc<'gc, T>,
    moment: Moment,
) -> bool {
    mc.context.cursors.has_allocated_since(moment, gc.object())
}

struct InUse<'a>(&'a Cursors);

impl Drop for InUse<'_> {
    #[inline]
    fn drop(&mut self) {
        self.0.end_moment();
    }
}
