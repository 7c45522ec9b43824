//! The strong pointer.

use std::any::TypeId;
use std::borrow::Borrow;
use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::marker::PhantomData;
use std::mem::transmute_copy;
use std::ops::Deref;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::ptr::NonNull;

use crate::collector::trace::visit::Key;
use crate::space::ObjectPtr;
use crate::{Brand, Invariant, Rebrand, Trace, Tracer};

/// A pointer to an object in the heap: `Copy`, one word, and free to follow.
///
/// The brand `'gc` keeps it inside its scope or inside another object. To hold an object between
/// scopes, make a [`Root`](crate::Root). As with `Rc`, comparison and hashing go by value, and
/// the pointer's own functions are called as `Gc::ptr_eq(a, b)`.
///
/// ```
/// use ephemeron::prelude::*;
///
/// Heap::new().mutate(|mc| {
///     let (a, b) = (mc.alloc(1), mc.alloc(1));
///     assert_eq!(a, b);
///     assert!(!Gc::ptr_eq(a, b));
/// });
/// ```
#[repr(transparent)]
pub struct Gc<'gc, T: ?Sized + 'gc> {
    pointer: NonNull<T>,
    brand: Brand<'gc>,
    kind: Invariant<T>,
}

// SAFETY: I10. It acts as a `&'gc T`. Anything that touches the heap takes a `Mutation`.
unsafe impl<T: ?Sized + Send + Sync> Send for Gc<'_, T> {}
// SAFETY: I10. As for `Send`.
unsafe impl<T: ?Sized + Send + Sync> Sync for Gc<'_, T> {}

impl<'gc, T: ?Sized> Gc<'gc, T> {
    /// Whether two pointers lead to the same object, whatever their types.
    #[inline]
    pub fn ptr_eq<U: ?Sized>(this: Self, other: Gc<'gc, U>) -> bool {
        this.object() == other.object()
    }

    /// The object's address. Objects never move, but a new one may reuse a dead one's address.
    #[inline]
    pub fn as_ptr(this: Self) -> *const T {
        this.pointer.as_ptr()
    }

    /// A reference that lasts for the whole scope, where `Deref` would borrow the pointer.
    #[inline]
    pub fn get_ref(this: Self) -> &'gc T {
        #[cfg(loom)]
        crate::space::liveness::check(this.object());
        // SAFETY: I1. Nothing is freed while a scope of this brand is open.
        unsafe { this.pointer.as_ref() }
    }

    /// # Safety
    ///
    /// `convert` only coerces its argument.
    #[doc(hidden)]
    #[inline]
    pub unsafe fn __unsize<U: ?Sized>(
        this: Self,
        _: PhantomData<U>,
        convert: fn(*const T) -> *const U,
    ) -> Gc<'gc, U> {
        // SAFETY: I1. A coercion keeps the address, and gives a valid view of the same object.
        unsafe { Gc::from_pointer(NonNull::new_unchecked(convert(Self::as_ptr(this)).cast_mut())) }
    }

    /// # Safety
    ///
    /// `pointer` is the payload of a live object in the heap of `'gc`, valid as a `T`.
    #[inline]
    pub(crate) unsafe fn from_pointer(pointer: NonNull<T>) -> Self {
        Self { pointer, brand: PhantomData, kind: PhantomData }
    }

    #[inline]
    pub(crate) fn pointer(self) -> NonNull<T> {
        self.pointer
    }

    #[inline]
    pub(crate) fn object(self) -> ObjectPtr {
        // SAFETY: I5. A `Gc` points to a payload, and was never narrowed through a reference.
        unsafe { ObjectPtr::from_payload(self.pointer.as_ptr().cast()) }
    }
}

/// An object seen only as an identity: a one-word key for any pointer.
#[derive(Debug, Trace)]
#[trace(crate = crate)]
#[non_exhaustive]
#[doc(hidden)]
pub struct Identity;

/// The identity of `gc`.
#[inline]
pub fn identity<'gc, T: ?Sized>(gc: Gc<'gc, T>) -> Gc<'gc, Identity> {
    // SAFETY: I1. An `Identity` has no size, so any payload is a valid one.
    unsafe { Gc::from_pointer(gc.pointer().cast()) }
}

/// Turns a [`Gc`] into one to a trait object or slice, which stable Rust does not do by itself.
///
/// ```
/// use ephemeron::{prelude::*, unsize};
/// use std::fmt::Display;
///
/// Heap::new().mutate(|mc| {
///     let shown: Gc<dyn Display> = unsize!(mc.alloc(7) => dyn Display);
///     assert_eq!(shown.to_string(), "7");
/// });
/// ```
#[macro_export]
macro_rules! unsize {
    ($gc:expr => $target:ty) => {{
        let (gc, target) = ($gc, ::core::marker::PhantomData::<$target>);
        // SAFETY: I1. The closure only coerces. The caller's code is all outside this block.
        unsafe { $crate::Gc::__unsize(gc, target, |pointer| pointer) }
    }};
}

impl<T: ?Sized> Deref for Gc<'_, T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        Self::get_ref(*self)
    }
}

// SAFETY: I2. It reports its one pointer, under its own brand alone.
unsafe impl<'gc, T: ?Sized> Trace<'gc> for Gc<'gc, T> {
    #[doc(hidden)]
    const __IS_BUILT_IN: bool = true;

    #[inline]
    fn trace<V: Tracer<'gc>>(&self, tracer: &mut V) {
        tracer.pointer(self.object());
    }

    #[doc(hidden)]
    fn __as_key(&self) -> Option<Key<'_>> {
        let (id, value): (_, &T) = (typeid::of::<T>(), self);
        // SAFETY: I7. Neither type has a lifetime for its id to erase, so `T` is that very type.
        let text = unsafe {
            match id {
                _ if id == TypeId::of::<str>() => transmute_copy::<&T, &str>(&value),
                _ if id == TypeId::of::<String>() => transmute_copy::<&T, &String>(&value),
                _ => return None,
            }
        };
        Some(Key::Text(text.as_ref()))
    }
}

impl<'g, T: Rebrand<'g> + ?Sized> Rebrand<'g> for Gc<'_, T> {
    type At = Gc<'g, T::At>;
}

impl<T: ?Sized> Clone for Gc<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: ?Sized> Copy for Gc<'_, T> {}
impl<T: ?Sized> UnwindSafe for Gc<'_, T> {}
impl<T: ?Sized> RefUnwindSafe for Gc<'_, T> {}

impl<T: ?Sized> AsRef<T> for Gc<'_, T> {
    fn as_ref(&self) -> &T {
        self
    }
}

impl<T: ?Sized> Borrow<T> for Gc<'_, T> {
    fn borrow(&self) -> &T {
        self
    }
}

impl<T: ?Sized + PartialEq> PartialEq for Gc<'_, T> {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl<T: ?Sized + Eq> Eq for Gc<'_, T> {}

impl<T: ?Sized + PartialOrd> PartialOrd for Gc<'_, T> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        (**self).partial_cmp(other)
    }
}

impl<T: ?Sized + Ord> Ord for Gc<'_, T> {
    fn cmp(&self, other: &Self) -> Ordering {
        (**self).cmp(other)
    }
}

impl<T: ?Sized + Hash> Hash for Gc<'_, T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (**self).hash(state);
    }
}

impl<T: ?Sized + fmt::Debug> fmt::Debug for Gc<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}

impl<T: ?Sized + fmt::Display> fmt::Display for Gc<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}

impl<T: ?Sized> fmt::Pointer for Gc<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Pointer::fmt(&self.pointer.cast::<()>(), f)
    }
}
