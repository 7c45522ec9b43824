//! A delegate's entries, in a form that can be rooted whatever the types of its signature.

#![forbid(unsafe_code)]

use crate::array::{EphemeronArray, Retention};
use crate::delegate::{Callee, deliver};
use crate::heap::Identity;
use crate::sys::mode::Admitted;
use crate::{Gc, Mode, Mutation, Trace};

/// Entries that live as long as both this and their owner, if they have one.
#[derive(Debug, Trace)]
#[trace(crate = crate, role = Callback)]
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
    pub fn invoke(&self, mc: &Mutation<'gc, M>, args: &A) -> Option<R> {
        let entries = self.0.snapshot(mc);
        deliver(mc, None, || entries.fold(None, |_, (item, _)| Some(item.value.call(mc, args))))
    }
}
