//! A cell whose value is copied in and out.

use std::fmt;
use std::marker::PhantomData;

use super::Barrier;
use crate::collector::trace::Meter;
use crate::collector::trace::measure::containers::{Container, cell, owners};
use crate::collector::trace::measure::plan::Traced;
use crate::collector::trace::visit::nested;
use crate::sys::mode::Lock;
use crate::{Brand, Local, Mode, Mutation, Rebrand, Trace, Tracer};

/// A `Cell` that may hold heap pointers. Writing takes the [`Mutation`].
///
/// On a shared heap each access is atomic. Plain data needs no such cell: use `Cell` or an atomic.
///
/// ```
/// use ephemeron::prelude::*;
///
/// #[derive(Trace, Default)]
/// struct Node<'gc> { next: GcCell<'gc, Option<Gc<'gc, Node<'gc>>>> }
///
/// Heap::new().mutate(|mc| {
///     let node = mc.alloc(Node::default());
///     node.next.set(mc, Some(node));
///     assert!(Gc::ptr_eq(node.next.get().unwrap(), node));
/// });
/// ```
pub struct GcCell<'gc, T, M: Mode = Local> {
    value: Lock<T, M>,
    barrier: Barrier<M>,
    brand: Brand<'gc>,
}

impl<'gc, T, M: Mode> GcCell<'gc, T, M> {
    /// A cell that holds `value`.
    #[inline]
    pub fn new(value: T) -> Self {
        Self { value: Lock::new(value), barrier: Barrier::new(), brand: PhantomData }
    }

    /// A copy of the value.
    #[inline]
    pub fn get(&self) -> T
    where
        T: Copy,
    {
        *self.value.lock()
    }

    /// Replaces the value.
    #[inline]
    pub fn set(&self, mc: &Mutation<'gc, M>, value: T) {
        drop(self.replace(mc, value));
    }

    /// Replaces the value and returns the old one.
    #[inline]
    pub fn replace(&self, mc: &Mutation<'gc, M>, value: T) -> T {
        let mut current = self.value.lock();
        mc.before_write(&self.barrier);
        std::mem::replace(&mut current, value)
    }

    /// Takes the value, leaving the default.
    pub fn take(&self, mc: &Mutation<'gc, M>) -> T
    where
        T: Default,
    {
        self.replace(mc, T::default())
    }

    /// The value of a cell that is not in the heap.
    pub fn into_inner(self) -> T {
        self.value.into_inner()
    }
}

// SAFETY: I2, I4. It reports itself and its value, and every write passes the barrier.
unsafe impl<'gc, T: Trace<'gc>, M: Mode> Trace<'gc> for GcCell<'gc, T, M> {
    const NEEDS_TRACE: bool = T::NEEDS_TRACE;
    #[doc(hidden)]
    const __IS_BUILT_IN: bool = true;

    #[inline]
    fn trace<V: Tracer<'gc>>(&self, tracer: &mut V) {
        if T::NEEDS_TRACE {
            // No user code runs under this lock, so waiting for it is safe.
            let _held = (M::SHARED && tracer.is_concurrent()).then(|| self.value.lock());
            // SAFETY: I3, I15. No scope is open or the lock is held, so nobody is writing.
            let value = unsafe { &*self.value.as_ptr() };
            tracer.cell_with(&self.barrier, |tracer| nested(tracer, value));
        }
    }

    #[doc(hidden)]
    #[inline]
    fn __measure(&self, meter: &mut Meter) {
        Container::measure::<Traced<'gc>, Traced<'gc>>(self, meter);
    }
}

owners! {
    [T, M: Mode] GcCell<'_, T, M>: (T, ()), |it, meter| if !meter.may_meet_again() {
        cell::<T, A>(Some(&it.value.lock()), meter);
    };
}

impl<'g, T: Rebrand<'g, At: Sized>, M: Mode> Rebrand<'g> for GcCell<'_, T, M> {
    type At = GcCell<'g, T::At, M>;
}

impl<T: Default, M: Mode> Default for GcCell<'_, T, M> {
    fn default() -> Self {
        Self::new(T::default())
    }
}

impl<T, M: Mode> From<T> for GcCell<'_, T, M> {
    fn from(value: T) -> Self {
        Self::new(value)
    }
}

impl<T: Copy, M: Mode> Clone for GcCell<'_, T, M> {
    fn clone(&self) -> Self {
        Self::new(self.get())
    }
}

impl<T: Copy + fmt::Debug, M: Mode> fmt::Debug for GcCell<'_, T, M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("GcCell").field(&self.get()).finish()
    }
}
