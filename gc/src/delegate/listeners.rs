//! Ephemeron arrays as lists of listeners, and a pointer to a list of any signature.

use std::marker::PhantomData;
use std::ptr::NonNull;

use super::Callee;
use crate::array::{EphemeronArray, Numbered, Retention, Serials};
use crate::heap::Identity;
use crate::space::ObjectPtr;
use crate::sys::mode::Admitted;
use crate::{Gc, Mode, Mutation, Rebrand, Trace};

type List<'gc, T, M> = EphemeronArray<'gc, Identity, Numbered<T>, M>;

impl<'gc, K: ?Sized, V: Trace<'gc> + Copy, M: Mode> EphemeronArray<'gc, K, V, M> {
    /// An empty array. `on_emptied` runs after a collection that finds its last entry dead or ended.
    #[track_caller]
    pub fn new(
        mc: &Mutation<'gc, M>,
        retention: Retention,
        proof: Admitted<V, M>,
        on_emptied: Option<Callee<'gc, (), (), M>>,
    ) -> Self {
        Self::of_values(mc, retention, proof, on_emptied.map(Callee::into_hook))
    }
}

impl<'gc, A: ?Sized, M: Mode> List<'gc, Callee<'gc, A, (), M>, M> {
    /// As [`new`](Self::new), for subscriptions, which also end when their key is disconnected.
    #[inline]
    #[track_caller]
    pub fn for_listeners(
        mc: &Mutation<'gc, M>,
        retention: Retention,
        on_emptied: Option<Callee<'gc, (), (), M>>,
    ) -> Self {
        let on_emptied = on_emptied.map(Callee::into_hook);
        Self::of_subscriptions(mc, retention, Admitted::thread_safe(), on_emptied)
    }
}

/// What a `Gc` from [`EphemeronArray::erase`] points to. As with [`Object`](crate::Object), the
/// type travels in the pointer.
#[repr(transparent)]
#[expect(missing_debug_implementations, reason = "it shows nothing")]
pub struct AnyList<'gc, M: Mode>(dyn Tag<'gc, M> + 'gc);

/// Each method takes the object that the tag was made for.
trait Tag<'gc, M: Mode>: Send + Sync {
    unsafe fn has_any(&self, list: ObjectPtr, mc: &Mutation<'gc, M>, serials: Serials) -> bool;
    unsafe fn remove(&self, list: ObjectPtr, mc: &Mutation<'gc, M>, serials: Serials) -> Removal;
    unsafe fn notify_if_empty(&self, list: ObjectPtr, mc: &Mutation<'gc, M>);
}

/// What [`AnyList::remove`] did.
#[derive(Clone, Copy, Debug)]
pub struct Removal {
    /// Whether any of the entries was present.
    pub was_present: bool,
    /// As [`Writer::has_companions`](crate::array::Writer::has_companions).
    pub has_companions: bool,
    /// Whether the list has an `on_emptied` hook, which the caller has yet to consider.
    pub has_hook: bool,
}

struct TagOf<T>(PhantomData<fn(T)>);

impl<'gc, T: Copy + 'gc, M: Mode> Tag<'gc, M> for TagOf<T> {
    unsafe fn has_any(&self, list: ObjectPtr, mc: &Mutation<'gc, M>, serials: Serials) -> bool {
        // SAFETY: I1. Passed on from the caller.
        unsafe { List::<T, M>::from_object(list) }.write(mc, |entries| entries.has_any(serials))
    }

    unsafe fn remove(&self, list: ObjectPtr, mc: &Mutation<'gc, M>, serials: Serials) -> Removal {
        // SAFETY: I1. Passed on from the caller.
        let list = unsafe { List::<T, M>::from_object(list) };
        let (was_present, has_companions) =
            list.write(mc, |entries| (entries.remove_serials(serials), entries.has_companions()));
        Removal { was_present, has_companions, has_hook: list.has_hook() }
    }

    unsafe fn notify_if_empty(&self, list: ObjectPtr, mc: &Mutation<'gc, M>) {
        // SAFETY: I1. Passed on from the caller.
        unsafe { List::<T, M>::from_object(list) }.notify_if_empty(mc);
    }
}

impl<'gc, T: Copy + 'gc, M: Mode> List<'gc, T, M> {
    /// A pointer to the same object that forgets `T`.
    #[inline]
    pub fn erase(self) -> Gc<'gc, AnyList<'gc, M>> {
        let tag: *mut (dyn Tag<'gc, M> + 'gc) = self.object().payload::<TagOf<T>>().as_ptr();
        // SAFETY: I1. A tag has no size, so any payload is a valid one.
        unsafe { Gc::from_pointer(NonNull::new_unchecked(tag as *mut AnyList<'gc, M>)) }
    }
}

impl<'gc, M: Mode> AnyList<'gc, M> {
    /// Whether any of `serials` is present.
    pub fn has_any(this: Gc<'gc, Self>, mc: &Mutation<'gc, M>, serials: Serials) -> bool {
        // SAFETY: I1. Only `erase` makes such a pointer, with the tag of its object.
        unsafe { this.0.has_any(this.object(), mc, serials) }
    }

    /// Removes what is left of `serials`.
    #[inline]
    pub fn remove(this: Gc<'gc, Self>, mc: &Mutation<'gc, M>, serials: Serials) -> Removal {
        // SAFETY: I1. As in `has_any`.
        unsafe { this.0.remove(this.object(), mc, serials) }
    }

    /// As [`EphemeronArray::notify_if_empty`].
    pub fn notify_if_empty(this: Gc<'gc, Self>, mc: &Mutation<'gc, M>) {
        // SAFETY: I1. As in `has_any`.
        unsafe { this.0.notify_if_empty(this.object(), mc) }
    }
}

impl<'g, M: Mode> Rebrand<'g> for AnyList<'_, M> {
    type At = AnyList<'g, M>;
}
