//! The static half of a delegate entry: one record for each method.

use std::any::TypeId;
use std::mem::needs_drop;
use std::ptr::{self, NonNull};

use super::{Callee, MethodKind};
use crate::array::{Entry, Numbered, Unchanged};
use crate::heap::Identity;
use crate::space::ObjectPtr;
use crate::{AnyGc, Mode, Mutation};

pub(super) type Receiver = Option<ObjectPtr>;

/// The entries of a listener list, from some point on.
pub(crate) type Listeners<'gc, A, R, M> =
    [Entry<'gc, Identity, Numbered<Callee<'gc, A, R, M>>, M>];

/// Each function takes the receiver that the record was made for.
pub(super) struct Code<'gc, A: ?Sized + 'gc, R: 'gc, M: Mode> {
    pub(super) calls: Calls<'gc, A, R, M>,
    pub(super) target: unsafe fn(ObjectPtr) -> AnyGc<'gc>,
    pub(super) id: fn() -> TypeId,
    pub(super) name: fn() -> &'static str,
    pub(super) kind: MethodKind,
    /// Whether two entries with the same method and target can still behave differently.
    pub(super) has_state: bool,
}

pub(super) struct Calls<'gc, A: ?Sized + 'gc, R: 'gc, M: Mode> {
    pub(super) one: unsafe fn(Receiver, &Mutation<'gc, M>, &A) -> R,
    /// Calls the first listener and those after it that have the same method, and returns the rest.
    /// Neighbours usually do, and one loop with the method inlined beats an indirect call for each.
    run: Run<'gc, A, R, M>,
}

type Run<'gc, A, R, M> = for<'a> unsafe fn(
    &'a Listeners<'gc, A, R, M>,
    Unchanged<'_, M>,
    &Mutation<'gc, M>,
    &A,
) -> &'a Listeners<'gc, A, R, M>;

impl<'gc, A: ?Sized, R, M: Mode> Calls<'gc, A, R, M> {
    pub(super) const fn of<F: Fn(Receiver, &Mutation<'gc, M>, &A) -> R + Copy>(_: F) -> Self {
        assert!(is_stateless::<F>());
        Self {
            // SAFETY: I12. It is stateless, as asserted.
            one: |receiver, mc, args| (unsafe { conjure::<F>() })(receiver, mc, args),
            run: |mut listeners, unchanged, mc, args| {
                // SAFETY: I12. `call_present` passes a first listener, and `F` is stateless.
                let (first, call) = unsafe { (listeners.get_unchecked(0), conjure::<F>()) };
                let Callee { code, mut receiver, .. } = first.value.value;
                loop {
                    drop(call(receiver, mc, args));
                    // SAFETY: I12. The listener just called was the first.
                    listeners = unsafe { listeners.get_unchecked(1..) };
                    match listeners.first().filter(|next| unchanged.holds_for(next)) {
                        Some(next) if ptr::eq(next.value.value.code, code) => {
                            receiver = next.value.value.receiver;
                        }
                        _ => return listeners,
                    }
                }
            },
        }
    }
}

/// Calls `listeners` up to the first that is not present when its turn comes, and returns the rest.
///
/// # Safety
///
/// `unchanged` was made for their array.
#[inline(always)]
pub(crate) unsafe fn call_present<'a, 'gc, A: ?Sized, R, M: Mode>(
    mut listeners: &'a Listeners<'gc, A, R, M>,
    unchanged: Unchanged<'_, M>,
    mc: &Mutation<'gc, M>,
    args: &A,
) -> &'a Listeners<'gc, A, R, M> {
    // One listener is the usual case, and needs neither loop.
    if let [only] = listeners
        && unchanged.holds_for(only)
    {
        drop(only.value.value.call(mc, args));
        return &[];
    }
    while let Some(first) = listeners.first().filter(|first| unchanged.holds_for(first)) {
        // SAFETY: I8, I12. The first is alive, and this is its own code.
        listeners = unsafe { (first.value.value.code.calls.run)(listeners, unchanged, mc, args) };
    }
    listeners
}

pub(super) const fn is_stateless<F>() -> bool {
    size_of::<F>() == 0 && !needs_drop::<F>()
}

/// # Safety
///
/// `F` is stateless, and a value of it has been given up.
#[inline(always)]
pub(super) unsafe fn conjure<'a, F>() -> &'a F {
    // SAFETY: I12. All values of a zero-sized type are alike, and any aligned address holds one.
    unsafe { NonNull::dangling().as_ref() }
}
