//! A pointer that threads change without a lock.

use std::fmt;
use std::marker::PhantomData;
use std::ptr::{self, NonNull};

use crate::collector::Barrier;
use crate::collector::trace::visit::nested;
use crate::sys::mode::primitives::Atomic;
use crate::sys::sync::Ordering::{Acquire, Release};
use crate::{Gc, Local, Mode, Mutation, Rebrand, Trace, Tracer};

/// An `Option<Gc<T>>` that is loaded, stored, swapped and exchanged atomically, with no lock.
///
/// Nothing is freed while a scope is open, so an address that a thread has loaded cannot come back
/// as another object. A lock-free structure built on this has no ABA problem, and needs no hazard
/// pointers and no `unsafe`. Loads acquire and writes release, so a thread that loads a pointer sees
/// all that was done before it was stored.
///
/// ```
/// use ephemeron::sync::{AtomicGc, prelude::*};
///
/// #[derive(Trace)]
/// struct Node<'gc> { value: u32, next: Option<Gc<'gc, Node<'gc>>> }
///
/// fn push<'gc>(top: &AtomicGc<'gc, Node<'gc>>, mc: &Mutation<'gc>, value: u32) {
///     let mut next = top.load();
///     while let Err(found) = top.compare_exchange(mc, next, Some(mc.alloc(Node { value, next }))) {
///         next = found;
///     }
/// }
///
/// Heap::shared().mutate(|mc| {
///     let top = AtomicGc::default();
///     push(&top, mc, 7);
///     assert_eq!(top.load().unwrap().value, 7);
/// });
/// ```
pub struct AtomicGc<'gc, T: 'gc, M: Mode = Local> {
    pointer: M::Pointer,
    barrier: Barrier<M>,
    target: PhantomData<Gc<'gc, T>>,
}

impl<'gc, T, M: Mode> AtomicGc<'gc, T, M> {
    /// A cell that holds `value`.
    #[inline]
    pub fn new(value: Option<Gc<'gc, T>>) -> Self {
        Self {
            pointer: Atomic::new(Self::raw(value)),
            barrier: Barrier::new(),
            target: PhantomData,
        }
    }

    /// The pointer.
    #[inline]
    pub fn load(&self) -> Option<Gc<'gc, T>> {
        Self::typed(self.pointer.load(Acquire))
    }

    /// Replaces the pointer.
    #[inline]
    pub fn store(&self, mc: &Mutation<'gc, M>, value: Option<Gc<'gc, T>>) {
        self.pointer.store(Self::raw(value), Release);
        mc.after_atomic_write(&self.barrier);
    }

    /// Replaces the pointer and returns the old one.
    #[inline]
    pub fn swap(&self, mc: &Mutation<'gc, M>, value: Option<Gc<'gc, T>>) -> Option<Gc<'gc, T>> {
        let old = self.pointer.swap(Self::raw(value));
        mc.after_atomic_write(&self.barrier);
        Self::typed(old)
    }

    /// Stores `new` if the pointer is `current`, by identity, and returns the old one.
    ///
    /// # Errors
    ///
    /// If it is not `current`. The error is the pointer that was found.
    #[inline]
    pub fn compare_exchange(
        &self,
        mc: &Mutation<'gc, M>,
        current: Option<Gc<'gc, T>>,
        new: Option<Gc<'gc, T>>,
    ) -> Result<Option<Gc<'gc, T>>, Option<Gc<'gc, T>>> {
        self.pointer.replace_if(Self::raw(current), Self::raw(new)).map_err(Self::typed)?;
        mc.after_atomic_write(&self.barrier);
        Ok(current)
    }

    #[inline]
    fn raw(value: Option<Gc<'gc, T>>) -> *mut u8 {
        value.map_or(ptr::null_mut(), |gc| gc.pointer().as_ptr().cast())
    }

    /// `raw` was read from a cell.
    #[inline]
    fn typed(raw: *mut u8) -> Option<Gc<'gc, T>> {
        // SAFETY: I1. Only such a pointer is stored, and tracing keeps its object alive.
        NonNull::new(raw).map(|pointer| unsafe { Gc::from_pointer(pointer.cast()) })
    }
}

// SAFETY: I2, I4, I15. It reports itself and then its pointer, and every write passes the barrier.
unsafe impl<'gc, T, M: Mode> Trace<'gc> for AtomicGc<'gc, T, M> {
    #[doc(hidden)]
    const __IS_BUILT_IN: bool = true;

    #[inline]
    fn trace<V: Tracer<'gc>>(&self, tracer: &mut V) {
        tracer.cell(&self.barrier);
        nested(tracer, &self.load());
    }
}

impl<'g, T: Rebrand<'g, At: Sized>, M: Mode> Rebrand<'g> for AtomicGc<'_, T, M> {
    type At = AtomicGc<'g, T::At, M>;
}

impl<T, M: Mode> Default for AtomicGc<'_, T, M> {
    #[inline]
    fn default() -> Self {
        Self::new(None)
    }
}

impl<'gc, T, M: Mode> From<Gc<'gc, T>> for AtomicGc<'gc, T, M> {
    fn from(value: Gc<'gc, T>) -> Self {
        Self::new(Some(value))
    }
}

impl<T, M: Mode> fmt::Debug for AtomicGc<'_, T, M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("AtomicGc").field(&Self::raw(self.load())).finish()
    }
}
