//! Weak pointers inside the heap.
//!
//! Copies of a [`GcWeak`] share one small object, which the collector clears. That object is never
//! older than its target, so every collection that can free the target traces it.

use std::cell::Cell;
use std::fmt;

use crate::collector::trace::visit::Visit;
use crate::collector::{Clearing, Holder, Marker};
use crate::heap::or_panic;
use crate::inspect::{Strength, Walker};
use crate::space::{ObjectPtr, VTable, Weakness};
use crate::{Gc, Mode, Mutation, Rebrand, Trace, Tracer};

/// A pointer that does not keep its object alive. [`Mutation::downgrade`] makes one.
///
/// Cycles need no weak pointers here. Use one for a cache or an observer.
///
/// ```
/// use ephemeron::{GcWeak, prelude::*};
///
/// let heap = Heap::new();
/// let cache: Root<GcWeak<u32>> = heap.mutate(|mc| mc.root(mc.alloc(mc.downgrade(mc.alloc(7)))));
/// heap.collect();
/// cache.with(|mc, cache| assert!(cache.upgrade(mc).is_none()));
/// ```
pub struct GcWeak<'gc, T: ?Sized + 'gc> {
    /// Dangles once the link is cleared, and is then never handed out.
    target: Gc<'gc, T>,
    link: Gc<'gc, WeakLink>,
}

// SAFETY: I10. Every use takes a `Mutation`, which for a local heap is on its one thread.
unsafe impl<T: ?Sized> Send for GcWeak<'_, T> {}
// SAFETY: I10. As for `Send`.
unsafe impl<T: ?Sized> Sync for GcWeak<'_, T> {}

/// It changes only in a pause (I3), so threads may share it.
struct WeakLink {
    target: Cell<Option<ObjectPtr>>,
    weakness: Weakness,
}

impl WeakLink {
    /// # Safety
    ///
    /// `object` is a link that stays allocated for `'a`.
    unsafe fn at<'a>(object: ObjectPtr) -> &'a Self {
        // SAFETY: I5. Passed on from the caller.
        unsafe { object.payload().as_ref() }
    }

    /// Marking may have ended with this link yet to be cleared, so it asks (I8).
    #[inline]
    fn live_target(&self) -> Option<ObjectPtr> {
        self.target.get().filter(|target| !target.is_lost_to(self.weakness))
    }
}

const VTABLE: VTable = VTable {
    trace,
    trace_around: |_, _, _| false,
    walk,
    drop: None,
    type_name: || "ephemeron::GcWeak",
};

impl<'gc, M: Mode> Mutation<'gc, M> {
    /// A weak pointer to `gc`, cleared when it becomes unreachable and before any finalizer runs.
    #[track_caller]
    pub fn downgrade<T: ?Sized>(&self, gc: Gc<'gc, T>) -> GcWeak<'gc, T> {
        self.link_to(gc, Weakness::Short)
    }

    /// A weak pointer that follows `gc` through finalization and resurrection, until it is freed.
    #[track_caller]
    pub fn downgrade_long<T: ?Sized>(&self, gc: Gc<'gc, T>) -> GcWeak<'gc, T> {
        self.link_to(gc, Weakness::Long)
    }

    #[track_caller]
    fn link_to<T: ?Sized>(&self, gc: Gc<'gc, T>, weakness: Weakness) -> GcWeak<'gc, T> {
        let link = WeakLink { target: Cell::new(Some(gc.object())), weakness };
        // SAFETY: I5, I10. It is the vtable of a link, which fits every mode.
        GcWeak { target: gc, link: or_panic(unsafe { self.place(link, &VTABLE) }) }
    }
}

impl<'gc, T: ?Sized> GcWeak<'gc, T> {
    /// The object, unless it has been collected.
    #[inline]
    pub fn upgrade(self, _: &Mutation<'gc, impl Mode>) -> Option<Gc<'gc, T>> {
        // Links to revived objects are cleared as marking ends, so any that remain are newer.
        let target = self.link.target.get();
        target.filter(|target| !target.is_lost_to(Weakness::Long)).map(|_| self.target)
    }
}

unsafe fn trace(object: ObjectPtr, marker: &mut Marker) {
    // SAFETY: I5. The vtable is a link's.
    let link = unsafe { WeakLink::at(object) };
    // A marked target may be lost all the same, if it was marked only for a finalizer.
    if link.target.get().is_some_and(|target| !target.is_marked() || link.live_target().is_none()) {
        marker.hold(Holder { object, settle });
    }
}

unsafe fn settle(object: ObjectPtr, clearing: Option<&mut Clearing<'_>>) -> bool {
    // SAFETY: I5. The holder was made for a link.
    let link = unsafe { WeakLink::at(object) };
    if clearing.is_some() {
        link.target.set(link.live_target());
    }
    true
}

unsafe fn walk(object: ObjectPtr, walker: &mut Walker<'_>) {
    // SAFETY: I5. The vtable is a link's.
    if let Some(target) = unsafe { WeakLink::at(object) }.target.get() {
        walker.with_strength(Strength::Weak, |walker| walker.pointer(target));
    }
}

// SAFETY: I2, I8. It reports the link, which answers for the target.
unsafe impl<'gc, T: ?Sized> Trace<'gc> for GcWeak<'gc, T> {
    #[inline]
    fn trace<V: Tracer<'gc>>(&self, tracer: &mut V) {
        self.link.trace(tracer);
    }
}

impl<'g, T: Rebrand<'g> + ?Sized> Rebrand<'g> for GcWeak<'_, T> {
    type At = GcWeak<'g, T::At>;
}

impl<T: ?Sized> Clone for GcWeak<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: ?Sized> Copy for GcWeak<'_, T> {}

impl<T: ?Sized> fmt::Debug for GcWeak<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("(GcWeak)")
    }
}
