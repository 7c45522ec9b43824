//! The static half of a delegate entry: one record for each method.

use std::any::TypeId;
use std::mem::needs_drop;
use std::ptr::{self, NonNull};

use super::{Callee, MethodKind};
use crate::array::{Entry, Hook, Numbered, Snapshot, Unchanged};
use crate::heap::Identity;
use crate::space::ObjectPtr;
use crate::{AnyGc, Mode, Mutation};

pub(super) type Receiver = Option<ObjectPtr>;

/// The entries of a listener list, from some point on.
type Listeners<'gc, A, R, M> = [Entry<'gc, Identity, Numbered<Callee<'gc, A, R, M>>, M>];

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
    /// Calls a receiver and the next listeners that have the same method, and counts the rest.
    /// Neighbours usually do, and one loop with the method inlined beats an indirect call for each.
    run: Run<'gc, A, R, M>,
}

type Run<'gc, A, R, M> = unsafe fn(
    Callee<'gc, A, R, M>,
    &Listeners<'gc, A, R, M>,
    Unchanged<'_, M>,
    &Mutation<'gc, M>,
    &A,
) -> usize;

impl<'gc, A: ?Sized, R, M: Mode> Calls<'gc, A, R, M> {
    pub(super) const fn of<F: Fn(Receiver, &Mutation<'gc, M>, &A) -> R + Copy>(_: F) -> Self {
        assert!(is_stateless::<F>());
        Self {
            // SAFETY: I12. It is stateless, as asserted.
            one: |receiver, mc, args| (unsafe { conjure::<F>() })(receiver, mc, args),
            run: |Callee { code, mut receiver, .. }, mut listeners, unchanged, mc, args| loop {
                // SAFETY: I12. As above.
                drop((unsafe { conjure::<F>() })(receiver, mc, args));
                match listeners {
                    [next, rest @ ..]
                        if unchanged.holds() && ptr::eq(next.value.value.code, code) =>
                    {
                        (receiver, listeners) = (next.value.value.receiver, rest);
                    }
                    _ => return listeners.len(),
                }
            },
        }
    }
}

impl<'gc, A: ?Sized, M: Mode> Callee<'gc, A, (), M> {
    /// As [`call`](Self::call). It may go on to take from `rest`, and call, listeners that have the
    /// same method and are certainly present.
    #[inline(always)]
    pub fn call_run(
        self,
        rest: &mut Snapshot<'_, 'gc, Identity, Numbered<Self>, M>,
        mc: &Mutation<'gc, M>,
        args: &A,
    ) {
        let difference =
            |other: Self| ptr::from_ref(other.code).addr() ^ ptr::from_ref(self.code).addr();
        // Two samples and one branch, which a list of mixed methods then hardly ever takes.
        match rest.entries {
            [first, _, third, ..]
                if difference(first.value.value) | difference(third.value.value) == 0 =>
            {
                let run = rest.without_gaps(|next| difference(next.value) == 0);
                // SAFETY: I8, I12. It is this entry's code, and the entries and test are one snapshot's.
                let left = unsafe { (self.code.calls.run)(self, run, rest.unchanged, mc, args) };
                rest.entries = &rest.entries[run.len() - left..];
            }
            _ => self.call(mc, args),
        }
    }
}

impl<'gc, M: Mode> Callee<'gc, (), (), M> {
    pub(super) fn into_hook(self) -> Hook<'gc, M> {
        // SAFETY: I12. The code and the receiver were made for each other.
        unsafe { Hook::new(self.receiver, self.code.calls.one, self.code.name) }
    }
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
