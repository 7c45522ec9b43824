//! What an array calls when it has lost its last entry.

use std::ptr::NonNull;

use crate::collector::Clearing;
use crate::collector::trace::Role;
use crate::collector::trace::visit::Note;
use crate::space::ObjectPtr;
use crate::{Gc, Mode, Mutation, Trace, Tracer};

/// Code of a higher layer, for an array to call when it has lost its last entry.
pub(crate) struct Hook<'gc, M: Mode> {
    receiver: Option<ObjectPtr>,
    call: unsafe fn(Option<ObjectPtr>, &Mutation<'gc, M>, &()),
    name: fn() -> &'static str,
}

// SAFETY: I10. Without a `Mutation` it does nothing.
unsafe impl<M: Mode> Send for Hook<'_, M> {}
// SAFETY: I10. As for `Send`.
unsafe impl<M: Mode> Sync for Hook<'_, M> {}

impl<'gc, M: Mode> Hook<'gc, M> {
    /// # Safety
    ///
    /// `receiver` is alive in the heap of `'gc`, and is what `call` expects.
    pub(crate) unsafe fn new(
        receiver: Option<ObjectPtr>,
        call: unsafe fn(Option<ObjectPtr>, &Mutation<'gc, M>, &()),
        name: fn() -> &'static str,
    ) -> Self {
        Self { receiver, call, name }
    }

    pub(super) fn call(&self, mc: &Mutation<'gc, M>) {
        // SAFETY: I12. The code and the receiver were made for each other.
        unsafe { (self.call)(self.receiver, mc, &()) }
    }

    pub(super) fn call_after_pause(this: Gc<'gc, Self>, clearing: &mut Clearing<'_>) {
        clearing.queue_hook(this.object(), |hook, mc: NonNull<()>| {
            // SAFETY: I1. A job keeps its object alive, and is given a scope of its heap.
            unsafe { hook.payload::<Self>().as_ref().call(mc.cast().as_ref()) }
        });
    }
}

// SAFETY: I2. It reports its one pointer.
unsafe impl<'gc, M: Mode> Trace<'gc> for Hook<'gc, M> {
    const __ROLE: Role = Role::Delegate;
    const __IS_BUILT_IN: bool = true;

    fn trace<V: Tracer<'gc>>(&self, tracer: &mut V) {
        tracer.note(Note::Method(self.name));
        self.receiver.into_iter().for_each(|receiver| tracer.pointer(receiver));
    }
}
