//! Weak handles.

use std::fmt;
use std::panic::{Location, RefUnwindSafe, UnwindSafe};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::Root;
use super::stored::Stored;
use crate::collector::handles::Key;
use crate::collector::trace::{Meter, leaves};
use crate::space::Weakness;
use crate::{Gc, HeapRef, Local, Mode, Mutation, Rebrand, Rootable};

/// Watches an object from outside any scope, without keeping it alive: .NET's `WeakReference`.
///
/// It is cleared by the collection that finds the object unreachable, not when the last pointer to
/// the object goes.
///
/// ```
/// use ephemeron::prelude::*;
///
/// let heap = Heap::new();
/// let root = heap.mutate(|mc| mc.root(mc.alloc(7)));
/// let weak = root.downgrade();
/// assert_eq!(weak.with(|_, number| *number), Some(7));
/// drop(root);
/// heap.collect();
/// assert!(!weak.is_alive());
/// ```
pub struct WeakRoot<T: ?Sized + 'static, M: Mode = Local> {
    pub(super) heap: HeapRef<M>,
    key: Key,
    pub(super) stored: Stored<T>,
    /// The heap's count of pauses when a scope last found the object. Only a pause can clear the
    /// handle, so that answer holds until the count changes. Not loom's: it orders nothing.
    found_at: AtomicU64,
}

const NEVER: u64 = u64::MAX;

impl<'gc, M: Mode> Mutation<'gc, M> {
    /// A weak handle that is cleared when `gc` becomes unreachable, before any finalizer runs.
    #[inline]
    #[track_caller]
    pub fn weak_root<T: Rootable<'gc> + ?Sized>(&self, gc: Gc<'gc, T>) -> WeakRoot<T::Static, M> {
        self.weak_handle(gc, Weakness::Short)
    }

    /// A weak handle that follows `gc` through finalization and resurrection, until it is freed.
    #[inline]
    #[track_caller]
    pub fn weak_root_long<T>(&self, gc: Gc<'gc, T>) -> WeakRoot<T::Static, M>
    where
        T: Rootable<'gc> + ?Sized,
    {
        self.weak_handle(gc, Weakness::Long)
    }

    #[inline]
    #[track_caller]
    fn weak_handle<T>(&self, gc: Gc<'gc, T>, weakness: Weakness) -> WeakRoot<T::Static, M>
    where
        T: Rootable<'gc> + ?Sized,
    {
        let handle = WeakRoot::new(self.heap(), Stored::new(gc), weakness);
        // It stays set until the next pause, so one that is soon dropped is never looked up.
        handle.found_at.store(self.core().gate.pauses(), Relaxed);
        handle
    }
}

impl<T: ?Sized, M: Mode> WeakRoot<T, M> {
    /// The caller keeps the object alive during the call, unless the heap is gone.
    #[inline]
    #[track_caller]
    pub(super) fn new(heap: HeapRef<M>, stored: Stored<T>, weakness: Weakness) -> Self {
        let site = Some(Location::caller());
        let key = heap.core().handles.lock().add_weak_at(Ok(stored.object), weakness, site);
        Self { heap, key, stored, found_at: AtomicU64::new(NEVER) }
    }

    /// Whether the handle has its object. Only in a scope of its heap.
    #[inline]
    pub(super) fn is_set(&self) -> bool {
        self.found_at.load(Relaxed) == self.heap.core().gate.pauses() || self.look_up()
    }

    #[inline(never)]
    fn look_up(&self) -> bool {
        let is_set = self.cleared_in().is_none();
        if is_set {
            self.found_at.store(self.heap.core().gate.pauses(), Relaxed);
        }
        is_set
    }

    /// Whether the handle still has its object. The answer is `false` once the heap is dropped.
    pub fn is_alive(&self) -> bool {
        self.heap.is_alive() && self.cleared_in().is_none()
    }

    /// Which collection cleared the handle, counting as [`Stats::collections`] does for generation 0.
    ///
    /// [`Stats::collections`]: crate::Stats::collections
    pub fn cleared_in(&self) -> Option<u64> {
        self.heap.core().handles.lock().weak(self.key).0.err()
    }

    /// The object, in a scope that is already open.
    ///
    /// # Panics
    ///
    /// If `mc` belongs to another heap.
    #[inline]
    #[track_caller]
    pub fn get<'gc>(&self, mc: &Mutation<'gc, M>) -> Option<Gc<'gc, T::At>>
    where
        T: Rebrand<'gc>,
    {
        self.object_in(mc)
    }

    /// Opens a scope and passes it the object, unless the object or its heap is gone.
    #[cfg_attr(loom, track_caller)]
    #[inline]
    pub fn with<R>(
        &self,
        body: impl for<'gc> FnOnce(&Mutation<'gc, M>, Gc<'gc, <T as Rebrand<'gc>>::At>) -> R,
    ) -> Option<R>
    where
        T: for<'gc> Rebrand<'gc>,
    {
        self.heap.try_mutate(|mc| self.get(mc).map(|gc| body(mc, gc))).ok().flatten()
    }

    /// A root for the object, unless the object or its heap is gone.
    #[track_caller]
    pub fn upgrade(&self) -> Option<Root<T, M>> {
        if !self.heap.is_alive() {
            return None;
        }
        // One hold of the lock, so that marking cannot end between the check and the new root.
        let mut handles = self.heap.core().handles.lock();
        let object = handles.weak(self.key).0.ok()?;
        let origin = handles.made_at(Location::caller());
        let key = handles.add_root(object, origin);
        Some(Root::in_slot(self.heap.clone(), key, self.stored))
    }

    /// The heap that holds or held the object.
    pub fn heap(&self) -> &HeapRef<M> {
        &self.heap
    }
}

impl<T: ?Sized, M: Mode> Clone for WeakRoot<T, M> {
    #[track_caller]
    fn clone(&self) -> Self {
        let mut handles = self.heap.core().handles.lock();
        let (target, weakness) = handles.weak(self.key);
        let key = handles.add_weak_at(target, weakness, Some(Location::caller()));
        Self { heap: self.heap.clone(), key, stored: self.stored, found_at: AtomicU64::new(NEVER) }
    }
}

impl<T: ?Sized, M: Mode> Drop for WeakRoot<T, M> {
    fn drop(&mut self) {
        self.heap.core().handles.lock().remove_weak(self.key);
    }
}

impl<T: ?Sized, M: Mode> fmt::Debug for WeakRoot<T, M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let state = if self.is_alive() { "alive" } else { "cleared" };
        write!(f, "WeakRoot<{}>({state})", std::any::type_name::<T>())
    }
}

impl<T: ?Sized, M: Mode> UnwindSafe for WeakRoot<T, M> {}
impl<T: ?Sized, M: Mode> RefUnwindSafe for WeakRoot<T, M> {}

leaves!(with { #[doc(hidden)] fn __measure(&self, _: &mut Meter) {} } [T: ?Sized, M: Mode] WeakRoot<T, M>);
