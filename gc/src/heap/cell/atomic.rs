//! A pointer that threads change without a lock.

use std::fmt;
use std::marker::PhantomData;
use std::ptr::{self, NonNull};

use crate::collector::Barrier;
use crate::collector::trace::visit::nested;
use crate::sys::mode::primitives::Atomic;
use crate::sys::sync::Ordering::{Acquire, Release, SeqCst};
#[cfg(loom)]
use crate::sys::sync::model;
use crate::{Gc, Local, Mode, Mutation, Rebrand, Tagged, Trace, Tracer};

/// An `Option<Gc<T>>` that is loaded, stored, swapped and exchanged atomically, with no lock.
///
/// Nothing is freed while a scope is open, so an address that a thread has loaded cannot come back
/// as another object. A lock-free structure built on this has no ABA problem, and needs no hazard
/// pointers and no `unsafe`.
///
/// The operations are sequentially consistent, unless their names say otherwise: all threads see
/// them happen in one order, as published algorithms assume. The cell also holds a tag from 0 to 7,
/// which the methods that take a [`Tagged`] read and write together with the pointer.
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
        Tagged::from(value).into()
    }

    /// The pointer, without its tag.
    #[inline]
    #[cfg_attr(loom, track_caller)]
    pub fn load(&self) -> Option<Gc<'gc, T>> {
        self.load_tagged().pointer()
    }

    /// Replaces the pointer, and sets the tag to 0.
    #[inline]
    #[cfg_attr(loom, track_caller)]
    pub fn store(&self, mc: &Mutation<'gc, M>, value: Option<Gc<'gc, T>>) {
        self.store_tagged(mc, value.into());
    }

    /// Replaces the pointer, sets the tag to 0, and returns the old pointer.
    #[inline]
    #[cfg_attr(loom, track_caller)]
    pub fn swap(&self, mc: &Mutation<'gc, M>, value: Option<Gc<'gc, T>>) -> Option<Gc<'gc, T>> {
        self.swap_tagged(mc, value.into()).pointer()
    }

    /// Stores `new` if the pointer is `current`, by identity, and its tag is 0. Returns the old pointer.
    ///
    /// # Errors
    ///
    /// If the pointer is another one, or has a tag. The error is the pointer that was found.
    #[inline]
    #[cfg_attr(loom, track_caller)]
    pub fn compare_exchange(
        &self,
        mc: &Mutation<'gc, M>,
        current: Option<Gc<'gc, T>>,
        new: Option<Gc<'gc, T>>,
    ) -> Result<Option<Gc<'gc, T>>, Option<Gc<'gc, T>>> {
        self.compare_exchange_tagged(mc, current.into(), new.into()).map_err(Tagged::pointer)?;
        Ok(current)
    }

    /// The pointer and its tag.
    #[inline]
    #[cfg_attr(loom, track_caller)]
    pub fn load_tagged(&self) -> Tagged<'gc, T> {
        Self::typed(self.step("load", &[], || self.pointer.load(SeqCst)))
    }

    /// Replaces the pointer and its tag.
    #[inline]
    #[cfg_attr(loom, track_caller)]
    pub fn store_tagged(&self, mc: &Mutation<'gc, M>, value: Tagged<'gc, T>) {
        self.step("store", &[Self::raw(value)], || self.pointer.store(Self::raw(value), SeqCst));
        mc.after_atomic_write(&self.barrier);
    }

    /// Replaces the pointer and its tag, and returns the old ones.
    #[inline]
    #[cfg_attr(loom, track_caller)]
    pub fn swap_tagged(&self, mc: &Mutation<'gc, M>, value: Tagged<'gc, T>) -> Tagged<'gc, T> {
        let old = self.step("swap", &[Self::raw(value)], || self.pointer.swap(Self::raw(value)));
        mc.after_atomic_write(&self.barrier);
        Self::typed(old)
    }

    /// Stores `new` if the pointer and its tag are `current`, and returns the old ones.
    ///
    /// # Errors
    ///
    /// If either differs. The error is what was found.
    #[inline]
    #[cfg_attr(loom, track_caller)]
    pub fn compare_exchange_tagged(
        &self,
        mc: &Mutation<'gc, M>,
        current: Tagged<'gc, T>,
        new: Tagged<'gc, T>,
    ) -> Result<Tagged<'gc, T>, Tagged<'gc, T>> {
        self.exchange(current, new)?;
        mc.after_atomic_write(&self.barrier);
        Ok(current)
    }

    /// Sets `bits` in the tag, whatever the pointer is. Returns the pointer with the tag that it had.
    ///
    /// # Panics
    ///
    /// If `bits` is more than [`Tagged::MAX_TAG`].
    #[inline]
    #[track_caller]
    pub fn fetch_or_tag(&self, bits: usize) -> Tagged<'gc, T> {
        // The pointer stays as it is, so the collector need not hear of this write.
        let mut old = self.load_tagged();
        while let Err(found) = self.exchange(old, old.with_tag(old.tag() | bits)) {
            old = found;
        }
        old
    }

    /// As [`load`](Self::load), with only acquire ordering. The thread sees all that was done before
    /// the pointer was stored, but the pointer may be an outdated one.
    #[inline]
    #[cfg_attr(loom, track_caller)]
    pub fn load_acquire(&self) -> Option<Gc<'gc, T>> {
        Self::typed(self.step("load_acquire", &[], || self.pointer.load(Acquire))).pointer()
    }

    /// As [`store`](Self::store), with only release ordering, which is cheaper. It is enough for an
    /// object that no other thread can reach yet.
    #[inline]
    #[cfg_attr(loom, track_caller)]
    pub fn store_release(&self, mc: &Mutation<'gc, M>, value: Option<Gc<'gc, T>>) {
        let raw = Self::raw(value.into());
        self.step("store_release", &[raw], || self.pointer.store(raw, Release));
        mc.after_atomic_write(&self.barrier);
    }

    /// If the pointer changes, the caller passes the barrier.
    #[inline]
    #[cfg_attr(loom, track_caller)]
    fn exchange(&self, current: Tagged<'gc, T>, new: Tagged<'gc, T>) -> Result<(), Tagged<'gc, T>> {
        let (current, new) = (Self::raw(current), Self::raw(new));
        let exchange = || self.pointer.replace_if(current, new);
        self.step("compare_exchange", &[current, new], exchange).map(drop).map_err(Self::typed)
    }

    #[cfg(not(loom))]
    #[inline(always)]
    fn step<R>(&self, _: &str, _: &[*mut u8], operation: impl FnOnce() -> R) -> R {
        operation()
    }

    /// Makes `operation` a step of the model, which the loom kit reorders and shows.
    #[cfg(loom)]
    #[track_caller]
    fn step<R: model::Returned>(
        &self,
        method: &'static str,
        arguments: &[*mut u8],
        operation: impl FnOnce() -> R,
    ) -> R {
        if M::SHARED { model::step(self, method, arguments, operation) } else { operation() }
    }

    /// A payload is aligned to 8 bytes, which leaves the low bits of its address for the tag.
    #[inline]
    fn raw(value: Tagged<'gc, T>) -> *mut u8 {
        let payload =
            value.pointer().map_or(ptr::null_mut(), |gc| gc.pointer().as_ptr().cast::<u8>());
        debug_assert_eq!(payload.addr() & Tagged::<T>::MAX_TAG, 0);
        payload.map_addr(|address| address | value.tag())
    }

    /// `raw` was read from a cell.
    #[inline]
    fn typed(raw: *mut u8) -> Tagged<'gc, T> {
        let payload = NonNull::new(raw.map_addr(|address| address & !Tagged::<T>::MAX_TAG));
        // SAFETY: I1. Only such a pointer is stored, and tracing keeps its object alive.
        let pointer = payload.map(|payload| unsafe { Gc::from_pointer(payload.cast()) });
        Tagged::new(pointer, raw.addr() & Tagged::<T>::MAX_TAG)
    }
}

// SAFETY: I2, I4, I15. It reports itself and then its pointer, and every write passes the barrier.
unsafe impl<'gc, T, M: Mode> Trace<'gc> for AtomicGc<'gc, T, M> {
    #[doc(hidden)]
    const __IS_BUILT_IN: bool = true;

    #[inline]
    fn trace<V: Tracer<'gc>>(&self, tracer: &mut V) {
        tracer.atomic_cell_with(&self.barrier, |tracer| {
            nested(tracer, &Self::typed(self.pointer.load(Acquire)).pointer());
        });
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

impl<'gc, T, M: Mode> From<Tagged<'gc, T>> for AtomicGc<'gc, T, M> {
    #[inline]
    fn from(value: Tagged<'gc, T>) -> Self {
        Self {
            pointer: Atomic::new(Self::raw(value)),
            barrier: Barrier::new(),
            target: PhantomData,
        }
    }
}

impl<T, M: Mode> fmt::Debug for AtomicGc<'_, T, M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("AtomicGc").field(&Self::typed(self.pointer.load(Acquire))).finish()
    }
}
