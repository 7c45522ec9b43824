//! An array that is allocated on first use, so that its holder can be made outside a scope.

use std::fmt;
use std::marker::PhantomData;
use std::ptr::{self, NonNull};

use super::{EphemeronArray, Snapshot};
use crate::collector::Barrier;
use crate::sys::mode::primitives::Atomic;
use crate::sys::sync::Ordering::Acquire;
use crate::{Gc, Mode, Mutation, Rebrand, Trace, Tracer};

/// A cell that is set to an [`EphemeronArray`] once, and read without a lock.
pub struct LazyArray<'gc, K: ?Sized + 'gc, V: 'gc, M: Mode> {
    storage: M::Pointer,
    barrier: Barrier<M>,
    array: PhantomData<EphemeronArray<'gc, K, V, M>>,
}

// SAFETY: I10. Every use takes a `Mutation`, which for a local heap is on its one thread.
unsafe impl<K: ?Sized, V, M: Mode> Send for LazyArray<'_, K, V, M> {}
// SAFETY: I10. As for `Send`.
unsafe impl<K: ?Sized, V, M: Mode> Sync for LazyArray<'_, K, V, M> {}

impl<'gc, K: ?Sized, V, M: Mode> LazyArray<'gc, K, V, M> {
    /// The array, if it has been made.
    #[inline]
    pub fn get(&self, _: &Mutation<'gc, M>) -> Option<EphemeronArray<'gc, K, V, M>> {
        self.load()
    }

    /// The array. Threads that race to make it all get the same one.
    #[inline]
    pub fn get_or_init(
        &self,
        mc: &Mutation<'gc, M>,
        make: impl FnOnce() -> EphemeronArray<'gc, K, V, M>,
    ) -> EphemeronArray<'gc, K, V, M> {
        match self.load() {
            Some(array) => array,
            None => self.init(mc, make()),
        }
    }

    /// A snapshot of the array, or an empty one.
    #[inline(always)]
    pub fn snapshot<'a>(&self, mc: &'a Mutation<'gc, M>) -> Snapshot<'a, 'gc, K, V, M>
    where
        V: Copy,
    {
        Snapshot::of(mc, self.load().map(|array| Gc::get_ref(array.0)))
    }

    /// The same, if the array exists and has no entry that is removed or may be waiting to be.
    #[inline(always)]
    pub fn dense_snapshot<'a>(&self, mc: &'a Mutation<'gc, M>) -> Option<Snapshot<'a, 'gc, K, V, M>>
    where
        V: Copy,
    {
        Snapshot::dense(mc, Gc::get_ref(self.load()?.0))
    }

    /// As [`EphemeronArray::sole`].
    #[inline(always)]
    pub fn sole<R>(&self, mc: &Mutation<'gc, M>, part: impl FnOnce(V) -> R) -> Option<R>
    where
        V: Copy,
    {
        self.load()?.sole(mc, part)
    }

    #[cold]
    fn init(
        &self,
        mc: &Mutation<'gc, M>,
        array: EphemeronArray<'gc, K, V, M>,
    ) -> EphemeronArray<'gc, K, V, M> {
        let outcome = self.storage.replace_if(ptr::null_mut(), array.0.pointer().as_ptr().cast());
        mc.after_first_write(&self.barrier);
        match outcome {
            Ok(_) => array,
            Err(_) => self.load().expect("another thread has set it"),
        }
    }

    #[inline]
    fn load(&self) -> Option<EphemeronArray<'gc, K, V, M>> {
        let storage = NonNull::new(self.storage.load(Acquire))?;
        // SAFETY: I1. Only `init` stores here, and tracing keeps the array alive.
        Some(EphemeronArray(unsafe { Gc::from_pointer(storage.cast()) }))
    }
}

// SAFETY: I2, I4. It reports itself and its array, and its one write passes the barrier.
unsafe impl<'gc, K: ?Sized, V, M: Mode> Trace<'gc> for LazyArray<'gc, K, V, M> {
    const __IS_BUILT_IN: bool = true;

    #[inline]
    fn trace<T: Tracer<'gc>>(&self, tracer: &mut T) {
        tracer.cell(&self.barrier);
        self.load().trace(tracer);
    }
}

impl<'g, K: Rebrand<'g> + ?Sized, V: Rebrand<'g, At: Sized>, M: Mode> Rebrand<'g>
    for LazyArray<'_, K, V, M>
{
    type At = LazyArray<'g, K::At, V::At, M>;
}

impl<K: ?Sized, V, M: Mode> Default for LazyArray<'_, K, V, M> {
    #[inline]
    fn default() -> Self {
        Self { storage: Atomic::new(ptr::null_mut()), barrier: Barrier::new(), array: PhantomData }
    }
}

impl<K: ?Sized, V, M: Mode> fmt::Debug for LazyArray<'_, K, V, M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("LazyArray")
    }
}
