//! Ephemeron arrays as lists of listeners: their entries, and a pointer to a list of any signature.

use std::hash::Hash;
use std::marker::PhantomData;
use std::panic::Location;
use std::ptr::NonNull;

use super::{AnyWriter, Callee};
use crate::array::{EphemeronArray, Retention, Snapshot, Writer};
use crate::collector::trace::visit::{Note, nested};
use crate::heap::Identity;
use crate::space::ObjectPtr;
use crate::sys::mode::Admitted;
use crate::{Gc, Mode, Mutation, Rebrand, Trace, Tracer};

/// A value that an array can find again by number, and that reports can trace to its line.
#[derive(Clone, Copy, Debug)]
pub struct Numbered<T> {
    /// The value.
    pub value: T,
    /// Above that of every earlier entry.
    pub serial: u64,
    /// Where it was added.
    pub site: &'static Location<'static>,
}

// SAFETY: I2. It reports its value, and the rest is `'static`.
unsafe impl<'gc, T: Trace<'gc>> Trace<'gc> for Numbered<T> {
    const NEEDS_TRACE: bool = T::NEEDS_TRACE;
    const __IS_BUILT_IN: bool = true;

    #[inline]
    fn trace<V: Tracer<'gc>>(&self, tracer: &mut V) {
        tracer.note(Note::Site(self.site));
        nested(tracer, &self.value);
    }
}

impl<'g, T: Rebrand<'g, At: Sized>> Rebrand<'g> for Numbered<T> {
    type At = Numbered<T::At>;
}

impl<'gc, K: ?Sized, V: Trace<'gc> + Copy, M: Mode> EphemeronArray<'gc, K, V, M> {
    /// An empty array. `on_emptied` runs after a collection that finds its last entry dead or closed.
    #[track_caller]
    pub fn new(
        mc: &Mutation<'gc, M>,
        retention: Retention,
        proof: Admitted<V, M>,
        on_emptied: Option<Callee<'gc, (), (), M>>,
    ) -> Self {
        Self::with_hook(mc, retention, proof, on_emptied.map(Callee::into_hook))
    }
}

impl<'gc, K: ?Sized, T: Copy, M: Mode> Writer<'_, 'gc, K, Numbered<T>, M> {
    /// The index of the present entry with `serial`, if entries were appended as they were numbered.
    #[inline]
    pub fn find_serial(&self, serial: u64) -> Option<usize> {
        self.find_sorted(serial, |entry| entry.serial)
    }

    /// The newest entry under `key` that holds `wanted` and that `accept` takes. Expected, amortised
    /// constant time for each that it is offered, which may be one entry twice, under two indices.
    #[inline]
    pub fn find_equal(
        &mut self,
        key: Option<Gc<'gc, K>>,
        wanted: T,
        accept: impl FnMut(&Self, usize, Numbered<T>) -> bool,
    ) -> Option<usize>
    where
        T: Eq + Hash,
    {
        self.find_by_part(key, wanted, |entry| entry.value, accept)
    }
}

impl<'gc, T: Copy, M: Mode> Snapshot<'_, 'gc, Identity, Numbered<T>, M> {
    /// Tells the pacer that these are about to be called. Those that no full collection has looked
    /// at may be dead, and a source that is raised should pay for finding out.
    #[inline]
    pub fn note_calls(&self, mc: &Mutation<'gc, M>) {
        let unchecked = self.unchecked();
        if unchecked > 0 {
            mc.note_calls(unchecked);
        }
    }
}

type List<'gc, T, M> = EphemeronArray<'gc, Identity, Numbered<T>, M>;

/// What a `Gc` from [`EphemeronArray::erase`] points to. As with [`Object`](crate::Object), the
/// type travels in the pointer.
#[repr(transparent)]
#[expect(missing_debug_implementations, reason = "it shows nothing")]
pub struct AnyList<'gc, M: Mode>(dyn Tag<'gc, M> + 'gc);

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
        let list = unsafe { List::<T, M>::from_object(list) };
        list.write(mc, |writer| change(writer));
    }

    unsafe fn notify_if_empty(&self, list: ObjectPtr, mc: &Mutation<'gc, M>) {
        // SAFETY: I1. Passed on from the caller.
        let list = unsafe { List::<T, M>::from_object(list) };
        list.notify_if_empty(mc);
    }
}

impl<'gc, T: Copy + 'gc, M: Mode> List<'gc, T, M> {
    /// A pointer to the same object that forgets `T`.
    pub fn erase(self) -> Gc<'gc, AnyList<'gc, M>> {
        let tag: *mut (dyn Tag<'gc, M> + 'gc) = self.object().payload::<TagOf<T>>().as_ptr();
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
