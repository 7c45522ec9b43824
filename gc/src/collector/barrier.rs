//! The write barrier.
//!
//! A handler is a `&self` method and cannot name the object that holds a cell, so the marker writes
//! that object into every cell it traces. A write takes the word and, if it was set, remembers the
//! owner. A cell that was never traced is in an unmarked object and costs one test.

use std::ptr;

use crate::space::ObjectPtr;
use crate::sys::mode::primitives::Atomic;
use crate::sys::sync::Ordering::Relaxed;
use crate::{Mode, Mutation};

/// The object that a cell was last traced in, unless it has been written since.
#[expect(missing_debug_implementations, reason = "users cannot name it")]
pub struct Barrier<M: Mode>(M::Pointer);

impl<M: Mode> Barrier<M> {
    #[inline]
    pub(crate) fn new() -> Self {
        Self(Atomic::new(ptr::null_mut()))
    }

    #[inline]
    pub(crate) fn record(&self, owner: Option<ObjectPtr>) {
        self.0.store(owner.map_or(ptr::null_mut(), |owner| owner.payload().as_ptr()), Relaxed);
    }

    #[inline]
    pub(crate) fn recorded(&self) -> Option<ObjectPtr> {
        let owner = self.0.load(Relaxed);
        // SAFETY: I4. A cell that moves is traced in its new place before its old one is freed.
        (!owner.is_null()).then(|| unsafe { ObjectPtr::from_payload(owner) })
    }

    /// Racing writers may both remember the owner, or one may leave it to the other: a pause waits
    /// for both scopes.
    #[inline]
    pub(crate) fn barrier(&self, mc: &Mutation<'_, M>) {
        if let Some(owner) = self.recorded() {
            self.record(None);
            mc.remember(owner, ptr::from_ref(self).addr());
        }
    }
}
