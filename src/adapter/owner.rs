//! Taking back what a toolkit was given, when its owner is closed.

use ephemeron_gc::internal::{Callee, note_made};
use ephemeron_weak::internal::CleanUp;

use crate::{Gc, Mutation, adopt, close};

/// Has `part`, which stands for a handler or a binding, end as a subscription of `owner` does: when
/// `owner` is closed, or before the next run of the effect of `owner` that is making it.
#[track_caller]
pub fn adopt_part<'gc, O: ?Sized, P: 'static>(
    mc: &Mutation<'gc>,
    owner: Gc<'gc, O>,
    part: Gc<'gc, P>,
) {
    adopt(mc, owner, part);
    note_made(mc, owner, |mc| Callee::once(mc, part, |part, mc| close(mc, part)));
}

/// Calls `stop` when `owner` is [closed](crate::close), or now if it has been.
///
/// It runs when the owner's effects and tasks are stopped, which is before any of the program's
/// [clean-ups](crate::on_close). If `owner` is collected instead, `stop` is only dropped.
#[track_caller]
pub fn on_stop<'gc, O: ?Sized>(
    mc: &Mutation<'gc>,
    owner: Gc<'gc, O>,
    stop: impl FnOnce(Gc<'gc, O>, &Mutation<'gc>) + 'static,
) {
    CleanUp::register(mc, owner, Callee::once(mc, owner, stop));
}
