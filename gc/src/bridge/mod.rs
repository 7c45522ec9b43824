//! The collector's side of listeners and callbacks that live outside the heap.

#[cfg(feature = "gc-arena")]
mod arena;
mod callees;
mod counted;
mod mailbox;

pub use callees::HeldCallees;
pub use counted::{WeakCounted, counted_handler, counted_owner};
pub use mailbox::{Backlog, Mailbox};

use crate::collector::VTable;
use crate::collector::trace::Role;
use crate::delegate::Callee;
use crate::heap::or_panic;
use crate::{Delegate, Gc, Leaf, Mode, Mutation};

/// A handler that owns `state`, which is dropped when the handler is collected.
///
/// # Safety
///
/// `state` fits the mode.
#[track_caller]
unsafe fn handler_owning<'gc, S: 'static, A: ?Sized, M: Mode>(
    mc: &Mutation<'gc, M>,
    state: S,
    call: impl Fn(Gc<'gc, Leaf<S>>, &Mutation<'gc, M>, &A) + Copy + Send + Sync + 'gc,
) -> Delegate<'gc, A, (), M> {
    let vtable = const { &VTable::of::<Leaf<S>>().shown_as(|| "{closure}", Role::Closure) };
    // SAFETY: I5, I10. It is this type's vtable, and the caller vouches for the mode.
    let state = or_panic(unsafe { mc.place(Leaf(state), vtable) });
    Delegate::from_callees(mc, &[Callee::opaque::<S, _, _>(state, call)])
}
