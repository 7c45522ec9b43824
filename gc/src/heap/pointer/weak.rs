//! Weak pointers inside the heap.
//!
//! Copies of a [`GcWeak`] share one small object, which the collector clears. That object is never
//! older than its target, so every collection that can free the target traces it.

use std::cell::Cell;
use std::fmt;

use crate::collector::trace::Role;
use crate::collector::trace::visit::{Visit, nested};
use crate::collector::walker::{Strength, Walker};
use crate::collector::{Clearing, Marker, Scan, VTable};
use crate::heap::or_panic;
use crate::space::{ObjectPtr, Weakness};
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

impl Scan for WeakLink {
    const ROLE: Role = Role::Storage("GcWeak");
    const IS_CONCURRENT: bool = true;

    fn type_name() -> &'static str {
        "ephemeron::GcWeak"
    }

    fn trace(&self, marker: &mut Marker) {
        if self.target.get().is_some_and(|target| !marker.has_reached(target)) {
            marker.hold();
        }
    }

    fn settle(&self, clearing: Option<&mut Clearing<'_>>) -> bool {
        if clearing.is_some() {
            self.target.update(|target| target.filter(|it| !it.is_lost_to(self.weakness)));
        }
        true
    }

    fn walk(&self, walker: &mut Walker<'_>) {
        if let Some(target) = self.target.get() {
            walker.with_strength(Strength::Weak, |walker| walker.pointer(target));
        }
    }
}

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
        let link = unsafe { self.place(link, const { &VTable::of_scanned::<WeakLink>() }) };
        GcWeak { target: gc, link: or_panic(link) }
    }
}

impl<'gc, T: ?Sized> GcWeak<'gc, T> {
    /// The object, unless it has been collected.
    #[inline]
    pub fn upgrade(self, _: &Mutation<'gc, impl Mode>) -> Option<Gc<'gc, T>> {
        // Marking may have ended with this link yet to be cleared, so it asks (I8). A link that was
        // made since is not condemned, and keeps a target that was revived.
        let is_judged = || self.link.object().is_condemned();
        let is_lost = |target: &ObjectPtr| target.is_lost_to(self.link.weakness) && is_judged();
        self.link.target.get().filter(|target| !is_lost(target)).map(|_| self.target)
    }
}

// SAFETY: I2, I8. It reports the link, which answers for the target.
unsafe impl<'gc, T: ?Sized> Trace<'gc> for GcWeak<'gc, T> {
    #[doc(hidden)]
    const __IS_BUILT_IN: bool = true;

    #[inline]
    fn trace<V: Tracer<'gc>>(&self, tracer: &mut V) {
        nested(tracer, &self.link);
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
