//! Strong handles.

use std::fmt;
use std::panic::{Location, RefUnwindSafe, UnwindSafe};

use super::WeakRoot;
use super::stored::Stored;
use crate::collector::handles::{Key, RootId};
use crate::heap::pause::garbage;
use crate::space::Weakness;
use crate::{Gc, HeapDropped, HeapRef, Local, Mode, Mutation, Rebrand, Rootable};

/// Keeps an object alive from outside any scope. [`Mutation::root`] makes one.
///
/// `T` is the object's type under the brand `'static`, as in `Root<Theme<'static>>`. A root does
/// not keep its heap alive.
///
/// A root stored *in* the heap is still a root, so a cycle through one is never collected. Between
/// objects, use [`Gc`].
///
/// ```
/// use ephemeron::prelude::*;
///
/// let heap = Heap::new();
/// let name = heap.mutate(|mc| mc.root(mc.alloc(String::from("main"))));
/// heap.collect();
/// assert_eq!(name.with(|_, name| name.len()), 4);
/// ```
pub struct Root<T: ?Sized + 'static, M: Mode = Local> {
    pub(super) heap: HeapRef<M>,
    key: Key,
    pub(super) stored: Stored<T>,
    /// By this, reports find a root inside a closure or a future.
    _fingerprint: u64,
}

impl<'gc, M: Mode> Mutation<'gc, M> {
    /// Keeps `gc` alive after the scope ends. Leak reports name the caller's file and line.
    #[inline]
    #[track_caller]
    pub fn root<T: Rootable<'gc> + ?Sized>(&self, gc: Gc<'gc, T>) -> Root<T::Static, M> {
        Root::new(self.heap(), Stored::new(gc))
    }
}

impl<T: ?Sized, M: Mode> Root<T, M> {
    #[inline]
    #[track_caller]
    fn new(heap: HeapRef<M>, stored: Stored<T>) -> Self {
        let mut handles = heap.core().handles.lock();
        let origin = handles.made_at(Location::caller());
        let key = handles.add_root(stored.object, origin);
        drop(handles);
        Self::in_slot(heap, key, stored)
    }

    #[inline]
    pub(super) fn in_slot(heap: HeapRef<M>, key: Key, stored: Stored<T>) -> Self {
        let _fingerprint = RootId { heap: heap.core().id, key }.fingerprint();
        Self { heap, key, stored, _fingerprint }
    }

    pub(super) fn id(&self) -> RootId {
        RootId { heap: self.heap.core().id, key: self.key }
    }

    /// The object, in a scope that is already open.
    ///
    /// # Panics
    ///
    /// If `mc` belongs to another heap.
    #[inline]
    #[track_caller]
    pub fn get<'gc>(&self, mc: &Mutation<'gc, M>) -> Gc<'gc, T::At>
    where
        T: Rebrand<'gc>,
    {
        self.object_in(mc)
    }

    /// Opens a scope and passes it the object.
    ///
    /// # Panics
    ///
    /// If the heap has been dropped.
    #[inline]
    #[track_caller]
    pub fn with<R>(
        &self,
        body: impl for<'gc> FnOnce(&Mutation<'gc, M>, Gc<'gc, <T as Rebrand<'gc>>::At>) -> R,
    ) -> R
    where
        T: for<'gc> Rebrand<'gc>,
    {
        match self.try_with(body) {
            Ok(result) => result,
            Err(dropped) => panic!("{dropped}, or use `try_with`"),
        }
    }

    /// Like [`with`](Self::with), for code that may outlive the heap.
    ///
    /// # Errors
    ///
    /// If the heap has been dropped.
    #[cfg_attr(loom, track_caller)]
    #[inline]
    pub fn try_with<R>(
        &self,
        body: impl for<'gc> FnOnce(&Mutation<'gc, M>, Gc<'gc, <T as Rebrand<'gc>>::At>) -> R,
    ) -> Result<R, HeapDropped>
    where
        T: for<'gc> Rebrand<'gc>,
    {
        self.heap.try_mutate(|mc| body(mc, self.object_in(mc)))
    }

    /// A handle that does not keep the object alive. See [`Mutation::weak_root`].
    #[track_caller]
    pub fn downgrade(&self) -> WeakRoot<T, M> {
        WeakRoot::new(self.heap.clone(), self.stored, Weakness::Short)
    }

    /// The heap that holds the object.
    pub fn heap(&self) -> &HeapRef<M> {
        &self.heap
    }

    /// Whether two roots hold the same object.
    pub fn ptr_eq<U: ?Sized>(&self, other: &Root<U, M>) -> bool {
        self.heap == other.heap && self.stored.object == other.stored.object
    }
}

impl<T: ?Sized, M: Mode> Clone for Root<T, M> {
    #[track_caller]
    fn clone(&self) -> Self {
        Self::new(self.heap.clone(), self.stored)
    }
}

impl<T: ?Sized, M: Mode> Drop for Root<T, M> {
    #[inline]
    fn drop(&mut self) {
        self.heap.remove_root(self.key);
    }
}

impl<M: Mode> HeapRef<M> {
    #[inline]
    fn remove_root(&self, key: Key) {
        let core = self.core();
        let mut handles = core.handles.lock();
        let Some(is_recent) = handles.remove_root(key) else { return };
        core.garbage.note(garbage::bit_for_pointer(is_recent));
        drop(handles);
        self.call_garbage_hooks_if_due();
    }
}

impl<T: ?Sized, M: Mode> fmt::Debug for Root<T, M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Root<{}>({:#x})", std::any::type_name::<T>(), self.stored.object.addr())
    }
}

impl<T: ?Sized, M: Mode> UnwindSafe for Root<T, M> {}
impl<T: ?Sized, M: Mode> RefUnwindSafe for Root<T, M> {}

impl<T: ?Sized, M: Mode> Rebrand<'_> for Root<T, M> {
    type At = Self;
}
