//! Taking back what a toolkit was given, when its owner is closed.

use ephemeron_gc::internal::Callee;
use ephemeron_weak::internal::CleanUp;

use crate::{Gc, Mutation};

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
