//! Taking a pointer's brand off and putting it back: all that handles do that is `unsafe`.

use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ptr::NonNull;

use super::{Finalize, Root, WeakRoot};
use crate::collector::trace::visit::Note;
use crate::space::ObjectPtr;
use crate::{Gc, Invariant, Mode, Mutation, Rebrand, Rootable, Shared, Trace, Tracer};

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
    unsafe fn restore<'gc>(self) -> Gc<'gc, T::At>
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

impl<T: ?Sized, M: Mode> Root<T, M> {
    #[inline]
    #[track_caller]
    pub(super) fn object_in<'gc>(&self, mc: &Mutation<'gc, M>) -> Gc<'gc, T::At>
    where
        T: Rebrand<'gc>,
    {
        mc.assert_owns(&self.heap);
        // SAFETY: I7. The slot keeps the object alive, and this is a scope of its heap.
        unsafe { self.stored.restore() }
    }
}

impl<T: ?Sized, M: Mode> WeakRoot<T, M> {
    #[inline]
    #[track_caller]
    pub(super) fn object_in<'gc>(&self, mc: &Mutation<'gc, M>) -> Option<Gc<'gc, T::At>>
    where
        T: Rebrand<'gc>,
    {
        mc.assert_owns(&self.heap);
        // SAFETY: I7, I8. The slot has asked for the object's fate, and no pause begins in a scope.
        self.is_set().then(|| unsafe { self.stored.restore() })
    }
}

// SAFETY: I10. A shared heap holds only `Send + Sync` objects, and locks its handle table.
unsafe impl<T: ?Sized> Send for Root<T, Shared> {}
// SAFETY: I10. As for `Send`.
unsafe impl<T: ?Sized> Sync for Root<T, Shared> {}

// SAFETY: I2. It is `'static`: its object is kept by the handle table, not by tracing.
unsafe impl<'gc, T: ?Sized, M: Mode> Trace<'gc> for Root<T, M> {
    #[doc(hidden)]
    const __IS_BUILT_IN: bool = true;

    #[inline]
    fn trace<V: Tracer<'gc>>(&self, tracer: &mut V) {
        tracer.note(Note::Root(self.id()));
    }
}

// SAFETY: I10. A shared heap holds only `Send + Sync` objects, and locks its handle table.
unsafe impl<T: ?Sized> Send for WeakRoot<T, Shared> {}
// SAFETY: I10. As for `Send`.
unsafe impl<T: ?Sized> Sync for WeakRoot<T, Shared> {}

/// # Safety
///
/// `object` is a live `T`, and `mc` is a scope of its heap.
pub(super) unsafe fn finalize<'gc, T: Finalize<'gc, M>, M: Mode>(
    object: ObjectPtr,
    mc: NonNull<()>,
) {
    // SAFETY: I1. Passed on from the caller.
    unsafe { T::finalize(Gc::from_pointer(object.payload()), mc.cast().as_ref()) }
}
