//! Pointers whose type is checked at run time.

use std::any::{TypeId, type_name};
use std::error::Error;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::marker::PhantomData;
use std::ptr::{self, NonNull};

use crate::space::ObjectPtr;
use crate::{Gc, Mode, Mutation, Rebrand, Rootable};

/// A pointer to an object of any type: .NET's `object`. [`Gc::erase`] makes one.
///
/// It is an ordinary [`Gc`], so it can be rooted, watched and used as a key. It compares and hashes
/// by identity.
///
/// ```
/// use ephemeron::prelude::*;
///
/// Heap::new().mutate(|mc| {
///     let any = Gc::erase(mc.alloc(7_u32));
///     assert_eq!(*any.downcast::<u32>(mc).unwrap(), 7);
///     let error = any.downcast::<bool>(mc).unwrap_err();
///     assert_eq!(error.to_string(), "cannot cast `u32` to `bool`");
/// });
/// ```
pub type AnyGc<'gc> = Gc<'gc, Object>;

/// What an [`AnyGc`] points to. It shows nothing of the object but its type.
#[repr(transparent)]
pub struct Object(dyn Tag);

/// The type travels in the pointer's vtable, so a cast never reads the object or its header.
trait Tag: Send + Sync {
    fn id(&self) -> TypeId;
    fn name(&self) -> &'static str;
}

struct TagOf<T: ?Sized>(PhantomData<fn(&T)>);

impl<T: ?Sized + 'static> Tag for TagOf<T> {
    fn id(&self) -> TypeId {
        TypeId::of::<T>()
    }

    fn name(&self) -> &'static str {
        type_name::<T>()
    }
}

impl Object {
    /// The name of the type that was erased, for messages.
    pub fn type_name(&self) -> &'static str {
        self.0.name()
    }
}

impl<'gc, T: Rootable<'gc> + ?Sized> Gc<'gc, T> {
    /// Forgets the type, until [`downcast`](Gc::downcast) asks for it back.
    #[inline]
    pub fn erase(this: Self) -> AnyGc<'gc> {
        if TypeId::of::<T::Static>() == TypeId::of::<Object>() {
            // SAFETY: I7. `Object` rebrands to itself alone, so this already is an `AnyGc`.
            return unsafe { ptr::from_ref(&this).cast::<AnyGc<'gc>>().read() };
        }
        // SAFETY: I7. `Rootable` makes `T` the one type that rebrands from `T::Static`.
        unsafe { AnyGc::tagged::<T::Static>(this.object()) }
    }
}

impl<'gc> AnyGc<'gc> {
    /// # Safety
    ///
    /// `object` is alive in the heap of `'gc`. If `S` has a sized rebrand, the object is one.
    #[inline]
    pub(crate) unsafe fn tagged<S: ?Sized + 'static>(object: ObjectPtr) -> Self {
        let tag: *mut dyn Tag = object.payload::<TagOf<S>>().as_ptr();
        // SAFETY: I1. A tag has no size, so any payload is a valid one.
        unsafe { Gc::from_pointer(NonNull::new_unchecked(tag as *mut Object)) }
    }

    /// Whether the object was a `T` when it was erased.
    pub fn is<T: Rootable<'gc> + ?Sized>(self) -> bool {
        self.0.id() == TypeId::of::<T::Static>()
    }

    /// The pointer with its type back.
    ///
    /// # Errors
    ///
    /// If it was not a `Gc<T>` when it was erased. The error names both types.
    pub fn downcast<T: Rootable<'gc>>(
        self,
        _: &Mutation<'gc, impl Mode>,
    ) -> Result<Gc<'gc, T>, CastError> {
        if !self.is::<T>() {
            return Err(CastError { found: self.type_name(), wanted: type_name::<T::Static>() });
        }
        // SAFETY: I7, I10. The tags agree, and the scope shows that the object may be used here.
        Ok(unsafe { Gc::from_pointer(self.object().payload()) })
    }
}

/// A supertrait that lets a `Gc<dyn Trait>` be cast back to its concrete type, with [`Gc::cast`].
///
/// Every sized type that derives `Trace` has it. A trait with no lifetime of its own asks for
/// `for<'gc> Downcast<'gc>`.
///
/// ```
/// use ephemeron::{Downcast, prelude::*, unsize};
///
/// trait Widget<'gc>: Downcast<'gc> {}
///
/// #[derive(Trace)]
/// struct Button<'gc> { label: Gc<'gc, str> }
/// impl<'gc> Widget<'gc> for Button<'gc> {}
///
/// Heap::new().mutate(|mc| {
///     let widget = unsize!(mc.alloc(Button { label: mc.alloc_str("OK") }) => dyn Widget);
///     assert_eq!(&*Gc::cast::<Button>(widget).unwrap().label, "OK");
///     assert!(Gc::cast::<u32>(widget).is_err());
/// });
/// ```
pub trait Downcast<'gc>: concrete::Sealed<'gc> {}

impl<'gc, T: Rootable<'gc>> Downcast<'gc> for T {}

mod concrete {
    use super::{Rootable, TypeId, type_name};

    pub trait Sealed<'gc> {
        /// The id and name of the concrete type under the brand `'static`.
        fn __concrete_type(&self) -> (TypeId, &'static str);
    }

    impl<'gc, T: Rootable<'gc>> Sealed<'gc> for T {
        fn __concrete_type(&self) -> (TypeId, &'static str) {
            (TypeId::of::<T::Static>(), type_name::<T::Static>())
        }
    }
}

impl<'gc, T: Downcast<'gc> + ?Sized> Gc<'gc, T> {
    /// A pointer to a trait object with its concrete type back. See [`Downcast`].
    ///
    /// # Errors
    ///
    /// If the object is not a `U`. The error names both types.
    pub fn cast<U: Rootable<'gc>>(this: Self) -> Result<Gc<'gc, U>, CastError> {
        let (id, found) = <T as concrete::Sealed<'gc>>::__concrete_type(&this);
        if id != TypeId::of::<U::Static>() {
            return Err(CastError { found, wanted: type_name::<U::Static>() });
        }
        // SAFETY: I7, I10. Only sized types implement `Sealed`, so the id is that of the whole
        // object, which is `Rootable` under this brand and so is a `U`. A pointer that may be on
        // this thread as a `T` may be as a `U`, since an auto trait of `T` is one of the object's.
        Ok(unsafe { Gc::from_pointer(this.object().payload()) })
    }
}

impl Rebrand<'_> for Object {
    type At = Self;
}

impl PartialEq for Object {
    fn eq(&self, other: &Self) -> bool {
        ptr::addr_eq(self, other)
    }
}

impl Eq for Object {}

impl Hash for Object {
    fn hash<H: Hasher>(&self, state: &mut H) {
        ptr::from_ref(self).addr().hash(state);
    }
}

impl fmt::Debug for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}@{:#x}", self.type_name(), ptr::from_ref(self).addr())
    }
}

/// An erased object or delegate is not of the type asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CastError {
    pub(crate) found: &'static str,
    pub(crate) wanted: &'static str,
}

impl CastError {
    /// The name of the type that it has.
    pub fn found(&self) -> &'static str {
        self.found
    }

    /// The name of the type asked for.
    pub fn wanted(&self) -> &'static str {
        self.wanted
    }
}

impl fmt::Display for CastError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "cannot cast `{}` to `{}`", self.found, self.wanted)
    }
}

impl Error for CastError {}
