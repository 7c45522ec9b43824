//! A cell whose value is borrowed.

use std::cell::UnsafeCell;
use std::error::Error;
use std::fmt;
use std::marker::PhantomData;
use std::mem::needs_drop;
use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;

use super::Barrier;
use crate::collector::trace::Meter;
use crate::collector::trace::measure::containers::{cell, owners};
use crate::collector::trace::measure::plan::{Plan, Traced};
use crate::collector::trace::visit::nested;
use crate::sys::SKIPS_DESTRUCTORS;
use crate::sys::mode::primitives::Borrows;
use crate::{Brand, Local, Mode, Mutation, Rebrand, Shared, Trace, Tracer};

/// A `RefCell` that may hold heap pointers. Borrowing mutably takes the [`Mutation`].
///
/// On a shared heap it is a read-write lock without poisoning. A borrow waits for other threads,
/// and panics where it would wait for its own. A thread that holds a borrow never waits for a writer
/// that is itself waiting.
///
/// ```
/// use ephemeron::prelude::*;
///
/// Heap::new().mutate(|mc| {
///     let list = mc.alloc(GcRefCell::new(Vec::new()));
///     list.borrow_mut(mc).push(mc.alloc(7));
///     assert_eq!(*list.borrow()[0], 7);
/// });
/// ```
pub struct GcRefCell<'gc, T, M: Mode = Local> {
    value: UnsafeCell<T>,
    borrows: M::Borrows,
    barrier: Barrier<M>,
    brand: Brand<'gc>,
}

// SAFETY: I11. It is a read-write lock, with that type's bounds.
unsafe impl<T: Send + Sync> Sync for GcRefCell<'_, T, Shared> {}

/// A shared borrow of a [`GcRefCell`].
pub struct GcRef<'a, T, M: Mode = Local> {
    // A reference would claim to be valid until the guard's `Drop` returns, after the unlock.
    value: NonNull<T>,
    _held: <M::Borrows as Borrows>::Read<'a>,
    access: PhantomData<&'a T>,
}

/// A mutable borrow of a [`GcRefCell`].
pub struct GcRefMut<'a, T, M: Mode = Local> {
    value: NonNull<T>,
    _held: <M::Borrows as Borrows>::Write<'a>,
    access: PhantomData<&'a mut T>,
}

/// A [`GcRefCell`] is already borrowed in a way that conflicts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct BorrowError;

impl<'gc, T, M: Mode> GcRefCell<'gc, T, M> {
    /// A cell that holds `value`.
    #[inline]
    pub fn new(value: T) -> Self {
        let (borrows, barrier) = (M::Borrows::default(), Barrier::new());
        Self { value: UnsafeCell::new(value), borrows, barrier, brand: PhantomData }
    }

    /// Borrows the value.
    ///
    /// # Panics
    ///
    /// If this thread has borrowed it mutably.
    #[inline]
    #[track_caller]
    pub fn borrow(&self) -> GcRef<'_, T, M> {
        let Ok(guard) = self.read(true) else { panic!("{BorrowError}") };
        guard
    }

    /// Borrows the value mutably.
    ///
    /// # Panics
    ///
    /// If this thread has borrowed it.
    #[inline]
    #[track_caller]
    pub fn borrow_mut(&self, mc: &Mutation<'gc, M>) -> GcRefMut<'_, T, M> {
        let Ok(guard) = self.write(mc, true) else { panic!("{BorrowError}") };
        guard
    }

    /// Borrows the value without waiting or panicking.
    ///
    /// # Errors
    ///
    /// If it is borrowed mutably.
    pub fn try_borrow(&self) -> Result<GcRef<'_, T, M>, BorrowError> {
        self.read(false)
    }

    /// Borrows the value mutably without waiting or panicking.
    ///
    /// # Errors
    ///
    /// If it is borrowed.
    pub fn try_borrow_mut(&self, mc: &Mutation<'gc, M>) -> Result<GcRefMut<'_, T, M>, BorrowError> {
        self.write(mc, false)
    }

    /// Replaces the value and returns the old one.
    ///
    /// # Panics
    ///
    /// If this thread has borrowed it.
    #[track_caller]
    pub fn replace(&self, mc: &Mutation<'gc, M>, value: T) -> T {
        std::mem::replace(&mut self.borrow_mut(mc), value)
    }

    /// The value of a cell that is not in the heap.
    pub fn into_inner(self) -> T {
        assert!(!self.is_lost(), "{BorrowError}");
        self.value.into_inner()
    }

    /// Whether, outside any borrow that can end, its value may have been left half changed (I19).
    #[inline(always)]
    fn is_lost(&self) -> bool {
        SKIPS_DESTRUCTORS && needs_drop::<T>() && !self.peek(|_| ())
    }

    /// Lets `visit` show the cell to `tracer`, unless it has to wait for a pause.
    #[inline(always)]
    pub(crate) fn trace_with<V: Tracer<'gc>>(
        &self,
        tracer: &mut V,
        visit: impl Fn(&mut V, &Barrier<M>, &T),
    ) {
        if !((M::SHARED || V::RUNS_IN_SCOPE) && tracer.is_concurrent()) {
            if self.is_lost() {
                return;
            }
            // SAFETY: I3. No scope is open, so a guard that still counts was forgotten.
            visit(tracer, &self.barrier, unsafe { &*self.value.get() });
        } else if !self.peek(|value| visit(tracer, &self.barrier, value)) {
            tracer.postpone();
        }
    }

    /// Shows `look` the value, unless it is borrowed mutably. No other borrow fails meanwhile.
    #[inline]
    pub(crate) fn peek(&self, look: impl FnOnce(&T)) -> bool {
        // SAFETY: I11, I15. `peek` holds a read borrow.
        self.borrows.peek(|| look(unsafe { &*self.value.get() }))
    }

    fn measure_with<A: Plan<T>>(&self, meter: &mut Meter) {
        if needs_drop::<T>() && !self.peek(|value| cell::<T, A>(Some(value), meter)) {
            meter.note_lent_value();
        }
    }

    #[inline]
    fn read(&self, wait: bool) -> Result<GcRef<'_, T, M>, BorrowError> {
        let held = self.borrows.read(wait).ok_or(BorrowError)?;
        Ok(GcRef { value: NonNull::from(&self.value).cast(), _held: held, access: PhantomData })
    }

    #[inline]
    fn write(&self, mc: &Mutation<'gc, M>, wait: bool) -> Result<GcRefMut<'_, T, M>, BorrowError> {
        let held = self.borrows.write(wait).ok_or(BorrowError)?;
        mc.before_write(&self.barrier);
        Ok(GcRefMut { value: NonNull::from(&self.value).cast(), _held: held, access: PhantomData })
    }
}

// SAFETY: I2, I4. It reports itself and its value, and every mutable borrow passes the barrier.
unsafe impl<'gc, T: Trace<'gc>, M: Mode> Trace<'gc> for GcRefCell<'gc, T, M> {
    const NEEDS_TRACE: bool = T::NEEDS_TRACE;
    #[doc(hidden)]
    const __IS_BUILT_IN: bool = true;

    #[inline]
    fn trace<V: Tracer<'gc>>(&self, tracer: &mut V) {
        if T::NEEDS_TRACE {
            self.trace_with(tracer, |tracer, barrier, value| {
                tracer.cell_with(barrier, |tracer| nested(tracer, value));
            });
        }
    }

    #[doc(hidden)]
    #[inline]
    fn __measure(&self, meter: &mut Meter) {
        self.measure_with::<Traced<'gc>>(meter);
    }
}

owners! {
    [T, M: Mode] GcRefCell<'_, T, M>: (T, ()), |it, meter| it.measure_with::<A>(meter);
}

impl<'g, T: Rebrand<'g, At: Sized>, M: Mode> Rebrand<'g> for GcRefCell<'_, T, M> {
    type At = GcRefCell<'g, T::At, M>;
}

impl<T: Default, M: Mode> Default for GcRefCell<'_, T, M> {
    fn default() -> Self {
        Self::new(T::default())
    }
}

impl<T, M: Mode> From<T> for GcRefCell<'_, T, M> {
    fn from(value: T) -> Self {
        Self::new(value)
    }
}

impl<T: fmt::Debug, M: Mode> fmt::Debug for GcRefCell<'_, T, M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.try_borrow() {
            Ok(value) => f.debug_tuple("GcRefCell").field(&*value).finish(),
            Err(_) => f.write_str("GcRefCell(<borrowed>)"),
        }
    }
}

impl<'a, T, M: Mode> GcRef<'a, T, M> {
    /// A borrow of a part of the value, as from [`Ref::map`](std::cell::Ref::map).
    pub fn map<U>(this: Self, part: impl FnOnce(&T) -> &U) -> GcRef<'a, U, M> {
        GcRef { value: NonNull::from(part(&this)), _held: this._held, access: PhantomData }
    }
}

impl<'a, T, M: Mode> GcRefMut<'a, T, M> {
    /// A borrow of a part of the value, as from [`RefMut::map`](std::cell::RefMut::map).
    pub fn map<U>(mut this: Self, part: impl FnOnce(&mut T) -> &mut U) -> GcRefMut<'a, U, M> {
        GcRefMut { value: NonNull::from(part(&mut this)), _held: this._held, access: PhantomData }
    }
}

impl<T, M: Mode> Deref for GcRef<'_, T, M> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: I11. A read borrow is held.
        unsafe { self.value.as_ref() }
    }
}

impl<T, M: Mode> Deref for GcRefMut<'_, T, M> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: I11. The write borrow is held.
        unsafe { self.value.as_ref() }
    }
}

impl<T, M: Mode> DerefMut for GcRefMut<'_, T, M> {
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: I4, I11. The write borrow is held, and the barrier has run.
        unsafe { self.value.as_mut() }
    }
}

impl<T: fmt::Debug, M: Mode> fmt::Debug for GcRef<'_, T, M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}

impl<T: fmt::Debug, M: Mode> fmt::Debug for GcRefMut<'_, T, M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}

impl fmt::Display for BorrowError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(
            "the `GcRefCell` is already borrowed: end that borrow first, before any raise. Lists, maps and \
             observable properties have one inside, which `borrow` and the closure of a change both hold",
        )
    }
}

impl Error for BorrowError {}
