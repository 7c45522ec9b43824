//! A mutex on a shared heap, and a re-entry check on a local one.

use std::cell::UnsafeCell;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use super::primitives::Latch;
use super::{Mode, Shared};
use crate::sys::sync::Deadline;

pub(crate) struct Lock<T, M: Mode> {
    latch: M::Latch,
    value: UnsafeCell<T>,
}

// SAFETY: I11. The latch is a mutex, so one thread at a time reaches the value.
unsafe impl<T: Send> Sync for Lock<T, Shared> {}

impl<T, M: Mode> Lock<T, M> {
    pub(crate) fn new(value: T) -> Self {
        Self { latch: M::Latch::default(), value: UnsafeCell::new(value) }
    }

    #[inline]
    pub(crate) fn lock(&self) -> Guard<'_, T, M> {
        Guard { held: self.latch.acquire(), lock: self, access: PhantomData }
    }

    /// The value, for the collector, which ignores locks because guards can be forgotten.
    pub(crate) fn as_ptr(&self) -> *mut T {
        self.value.get()
    }

    pub(crate) fn into_inner(self) -> T {
        self.value.into_inner()
    }
}

pub(crate) struct Guard<'a, T, M: Mode> {
    held: <M::Latch as Latch>::Guard<'a>,
    lock: &'a Lock<T, M>,
    access: PhantomData<&'a mut T>,
}

impl<T, M: Mode> Guard<'_, T, M> {
    /// Unlocks until `signal` or `deadline`. It may return early.
    pub(crate) fn wait(
        self,
        signal: &<M::Latch as Latch>::Signal,
        deadline: Option<Deadline>,
    ) -> Self {
        Self { held: self.lock.latch.wait(self.held, signal, deadline), ..self }
    }
}

impl<T, M: Mode> Deref for Guard<'_, T, M> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: I11. The latch is held.
        unsafe { &*self.lock.as_ptr() }
    }
}

impl<T, M: Mode> DerefMut for Guard<'_, T, M> {
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: I11. The latch is held, and this is its only guard.
        unsafe { &mut *self.lock.as_ptr() }
    }
}
