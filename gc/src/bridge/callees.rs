//! Delegates for code outside the heap: entries that can be rooted whatever the types of their
//! signature, and handlers whose state is shared with that code.

use crate::array::{EphemeronArray, Retention};
use crate::collector::trace::Role;
use crate::collector::trace::visit::nested;
use crate::delegate::{Callee, deliver, handler_owning};
use crate::heap::Identity;
use crate::heap::graph::detached;
use crate::sys::mode::Admitted;
use crate::{Delegate, Gc, Leaf, Mode, Mutation, Rebrand, Trace, Tracer};

/// Entries that live as long as both this and their owner, if they have one.
#[derive(Debug)]
pub struct HeldCallees<'gc, A: ?Sized + 'static, R: 'static, M: Mode>(
    EphemeronArray<'gc, Identity, Callee<'gc, A, R, M>, M>,
);

impl<'gc, A: ?Sized, R, M: Mode> HeldCallees<'gc, A, R, M> {
    /// Copies `callees` into a new object.
    #[track_caller]
    pub fn alloc(
        mc: &Mutation<'gc, M>,
        owner: Option<Gc<'gc, Identity>>,
        callees: &[Callee<'gc, A, R, M>],
    ) -> Gc<'gc, Self> {
        let retention = owner.map_or(Retention::Strong, |_| Retention::UntilUnreachable);
        let array = EphemeronArray::new(mc, retention, Admitted::thread_safe(), None);
        array.write(mc, |entries| {
            entries.reserve(callees.len());
            for &callee in callees {
                entries.push(owner, callee);
            }
        });
        mc.alloc_admitted(Self(array), Admitted::thread_safe())
    }

    /// Whether the owner has not been found unreachable.
    pub fn is_alive(&self, mc: &Mutation<'gc, M>) -> bool {
        self.0.snapshot(mc).next().is_some()
    }

    /// Calls each entry and returns what the last returned, or `None` if the owner is gone.
    #[inline]
    pub fn invoke(&self, mc: &Mutation<'gc, M>, args: &A) -> Option<R> {
        let call_all = || match self.0.sole(mc, |callee| callee) {
            Some(callee) => Some(callee.call(mc, args)),
            None => self.call_many(mc, args),
        };
        deliver(mc, None, || detached(mc, call_all))
    }

    #[inline(never)]
    fn call_many(&self, mc: &Mutation<'gc, M>, args: &A) -> Option<R> {
        let entries = self.0.snapshot(mc);
        entries.note_calls(mc);
        entries.fold(None, |_, (item, _)| Some(item.value.call(mc, args)))
    }
}

// SAFETY: I2. It reports its one field.
unsafe impl<'gc, A: ?Sized, R, M: Mode> Trace<'gc> for HeldCallees<'gc, A, R, M> {
    const __IS_BUILT_IN: bool = true;
    const __ROLE: Role = Role::Callback;

    fn trace<V: Tracer<'gc>>(&self, tracer: &mut V) {
        nested(tracer, &self.0);
    }
}

impl<'g, A: ?Sized, R, M: Mode> Rebrand<'g> for HeldCallees<'_, A, R, M> {
    type At = HeldCallees<'g, A, R, M>;
}

/// A handler that owns `state`, which is dropped when it is collected. It has the name of `Named`.
#[track_caller]
pub fn handler_with_state<'gc, Named, S: 'static, A: ?Sized, M: Mode>(
    mc: &Mutation<'gc, M>,
    state: S,
    _fits: Admitted<S, M>,
    call: impl Fn(Gc<'gc, Leaf<S>>, &Mutation<'gc, M>, &A) + Copy + Send + Sync + 'gc,
) -> Delegate<'gc, A, (), M> {
    // SAFETY: I10. `_fits` is the proof.
    unsafe { handler_owning::<Named, S, A, M>(mc, state, call) }
}
