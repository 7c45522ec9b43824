//! A pointer with its brand taken off.

use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ptr::NonNull;

use crate::space::ObjectPtr;
use crate::{Gc, Invariant, Rebrand, Rootable};

/// A `Gc` to `T::At`. It is kept as bytes since a lying `Rebrand` could make `*const T` narrower.
pub(super) struct Stored<T: ?Sized> {
    bytes: MaybeUninit<[*const (); 2]>,
    pub(super) object: ObjectPtr,
    kind: Invariant<T>,
}

impl<T: ?Sized> Stored<T> {
    pub(super) fn new<'gc, U: Rootable<'gc, Static = T> + ?Sized>(gc: Gc<'gc, U>) -> Self {
        const { assert!(size_of::<NonNull<U>>() <= size_of::<[*const (); 2]>()) };
        let mut bytes = MaybeUninit::<[*const (); 2]>::uninit();
        // SAFETY: I7. It fits, as asserted.
        unsafe { bytes.as_mut_ptr().cast::<NonNull<U>>().write(gc.pointer()) };
        Self { bytes, object: gc.object(), kind: PhantomData }
    }

    /// # Safety
    ///
    /// The object is alive, and `'gc` is the brand of an open scope of its heap.
    pub(super) unsafe fn restore<'gc>(self) -> Gc<'gc, T::At>
    where
        T: Rebrand<'gc>,
    {
        // SAFETY: I7. `Rootable` showed that `T::At` is the stored type, but for its brand.
        unsafe { Gc::from_pointer(self.bytes.as_ptr().cast::<NonNull<T::At>>().read()) }
    }
}

impl<T: ?Sized> Clone for Stored<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: ?Sized> Copy for Stored<T> {}
