//! A listener list of any signature, for code that removes entries and never calls them.

use std::marker::PhantomData;
use std::ptr::NonNull;

use super::{EphemeronArray, Numbered, Writer};
use crate::heap::Identity;
use crate::space::ObjectPtr;
use crate::{Gc, Mode, Mutation, Rebrand};

type List<'gc, T, M> = EphemeronArray<'gc, Identity, Numbered<T>, M>;

/// What a `Gc` from [`EphemeronArray::erase`] points to. As with [`Object`](crate::Object), the
/// type travels in the pointer.
#[repr(transparent)]
#[expect(missing_debug_implementations, reason = "it shows nothing")]
pub struct AnyList<'gc, M: Mode>(dyn Tag<'gc, M> + 'gc);

/// A [`Writer`] whose values are of no concern.
pub trait AnyWriter<'gc> {
    /// As [`EphemeronArray::tag`].
    fn tag(&self) -> u64;
    /// Visits the keys of the entries appended since the last call.
    fn take_unseen_keys(&mut self, visit: &mut dyn FnMut(Gc<'gc, Identity>));
    /// Removes every entry under `key`, and returns their serials.
    fn remove_key(&mut self, key: Gc<'gc, Identity>) -> Vec<u64>;
    /// Whether the entry with `serial` is present.
    fn has_serial(&mut self, serial: u64) -> bool;
    /// Removes the entry with `serial`, and says whether it was present.
    fn remove_serial(&mut self, serial: u64) -> bool;
}

/// Each method takes the object that the tag was made for.
trait Tag<'gc, M: Mode>: Send + Sync {
    unsafe fn write(
        &self,
        list: ObjectPtr,
        mc: &Mutation<'gc, M>,
        change: &mut dyn FnMut(&mut dyn AnyWriter<'gc>),
    );
    unsafe fn notify_if_empty(&self, list: ObjectPtr, mc: &Mutation<'gc, M>);
}

struct TagOf<T>(PhantomData<fn(T)>);

impl<'gc, T: Copy + 'gc, M: Mode> Tag<'gc, M> for TagOf<T> {
    unsafe fn write(
        &self,
        list: ObjectPtr,
        mc: &Mutation<'gc, M>,
        change: &mut dyn FnMut(&mut dyn AnyWriter<'gc>),
    ) {
        // SAFETY: I1. Passed on from the caller.
        let list: List<'gc, T, M> = EphemeronArray(unsafe { Gc::from_pointer(list.payload()) });
        list.write(mc, |writer| change(writer));
    }

    unsafe fn notify_if_empty(&self, list: ObjectPtr, mc: &Mutation<'gc, M>) {
        // SAFETY: I1. Passed on from the caller.
        let list: List<'gc, T, M> = EphemeronArray(unsafe { Gc::from_pointer(list.payload()) });
        list.notify_if_empty(mc);
    }
}

impl<'gc, T: Copy + 'gc, M: Mode> List<'gc, T, M> {
    /// A pointer to the same object that forgets `T`.
    pub fn erase(self) -> Gc<'gc, AnyList<'gc, M>> {
        let tag: *mut (dyn Tag<'gc, M> + 'gc) = self.0.pointer().cast::<TagOf<T>>().as_ptr();
        // SAFETY: I1. A tag has no size, so any payload is a valid one.
        unsafe { Gc::from_pointer(NonNull::new_unchecked(tag as *mut AnyList<'gc, M>)) }
    }
}

impl<'gc, M: Mode> AnyList<'gc, M> {
    /// As [`EphemeronArray::write`].
    pub fn write(
        this: Gc<'gc, Self>,
        mc: &Mutation<'gc, M>,
        mut change: impl FnMut(&mut dyn AnyWriter<'gc>),
    ) {
        // SAFETY: I1. Only `erase` makes such a pointer, with the tag of its object.
        unsafe { this.0.write(this.object(), mc, &mut change) }
    }

    /// As [`EphemeronArray::notify_if_empty`].
    pub fn notify_if_empty(this: Gc<'gc, Self>, mc: &Mutation<'gc, M>) {
        // SAFETY: I1. As in `write`.
        unsafe { this.0.notify_if_empty(this.object(), mc) }
    }
}

impl<'g, M: Mode> Rebrand<'g> for AnyList<'_, M> {
    type At = AnyList<'g, M>;
}

impl<'gc, T: Copy, M: Mode> AnyWriter<'gc> for Writer<'_, 'gc, Identity, Numbered<T>, M> {
    #[inline]
    fn tag(&self) -> u64 {
        Writer::tag(self)
    }

    fn take_unseen_keys(&mut self, visit: &mut dyn FnMut(Gc<'gc, Identity>)) {
        self.take_unseen(|item| item.key.into_iter().for_each(&mut *visit));
    }

    fn remove_key(&mut self, key: Gc<'gc, Identity>) -> Vec<u64> {
        // One search: each new one would step over the removals that are not yet published.
        let (mut indices, mut serials) = (Vec::new(), Vec::new());
        self.find(Some(key), |_, index, value| {
            indices.push(index);
            serials.push(value.serial);
            false
        });
        indices.into_iter().for_each(|index| self.remove(index));
        serials
    }

    fn has_serial(&mut self, serial: u64) -> bool {
        self.find_serial(serial).is_some()
    }

    #[inline]
    fn remove_serial(&mut self, serial: u64) -> bool {
        self.find_serial(serial).map(|index| self.remove(index)).is_some()
    }
}
