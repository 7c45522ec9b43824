//! Where an array's type meets the code that does not know it.
//!
//! Growing, compacting, clearing and most of scanning need only the [`Format`] of an entry. They are
//! compiled once for each mode, and not again for each event's argument type.

use std::marker::PhantomData;
use std::ops::Range;

use super::buffer::{Buffer, Format};
use super::entry::{Counts, Entry};
use super::numbered::{Opaque, is_like_a_handler};
use super::storage::{AnyArray, Storage};
use super::{EphemeronArray, Hook, Numbered, Retention, Serials};
use crate::collector::trace::{Meter, Role};
use crate::collector::walker::Walker;
use crate::collector::{Clearing, Marker, Scan, VTable};
use crate::heap::{Identity, or_panic};
use crate::sys::Allocation;
use crate::sys::mode::Admitted;
use crate::{Gc, Invariant, Mode, Mutation, Rebrand, Trace};

/// The heap object behind an array.
#[repr(transparent)]
pub(super) struct Typed<'gc, K: ?Sized + 'gc, V, M: Mode> {
    pub(super) storage: Storage<'gc, M>,
    entries: Invariant<(V, K)>,
}

impl<'gc, K: ?Sized, V, M: Mode> Typed<'gc, K, V, M> {
    #[inline(always)]
    pub(super) fn any(&self) -> AnyArray<'_, 'gc, M> {
        // SAFETY: I13. This is the one way to the buffer, so it has entries of no other format.
        unsafe { AnyArray::new(&self.storage, Format::of::<K, V, M>()) }
    }

    /// The current buffer, with its published entries and their counts.
    #[inline(always)]
    pub(super) fn read(&self, mc: &Mutation<'gc, M>) -> Option<Reading<'_, 'gc, K, V, M>> {
        mc.pin();
        self.read_protected()
    }

    /// As [`AnyArray::protected_buffer`].
    #[inline(always)]
    fn read_protected(&self) -> Option<Reading<'_, 'gc, K, V, M>> {
        let buffer = self.any().protected_buffer()?;
        let (slots, counts) = buffer.read();
        // SAFETY: I13. They are this array's.
        Some((buffer, unsafe { slots.typed() }, counts))
    }

    /// The newest value under the key at `address`, without a lock.
    #[inline(always)]
    pub(super) fn get(&self, mc: &Mutation<'gc, M>, address: usize) -> Option<V>
    where
        V: Copy,
    {
        loop {
            let (buffer, entries, counts) = self.read(mc)?;
            // The caller holds the key, so an entry under its address is not waiting to be cleared.
            let is_match = |entry: &&Entry<'gc, K, V, M>| entry.has(address, counts);
            let Some(chain) = buffer.chain(address) else {
                return entries.iter().rev().find(is_match).map(|entry| entry.value);
            };
            // SAFETY: I13. It is this array's.
            let found = chain.find_map(|_, slot| Some(unsafe { slot.typed() }).filter(is_match));
            if let Some(entry) = found {
                return Some(entry.value);
            }
            // A writer may have unlinked the entry under us, after adding its replacement.
            if !M::SHARED || buffer.counts() == counts {
                return None;
            }
        }
    }
}

pub(super) type Reading<'a, 'gc, K, V, M> = (Buffer<'a, M>, &'a [Entry<'gc, K, V, M>], Counts);

impl<'gc, K: ?Sized, V: Trace<'gc> + Copy, M: Mode> Scan for Typed<'gc, K, V, M> {
    const ROLE: Role = Role::Storage("{entries}");

    fn type_name() -> &'static str {
        std::any::type_name::<EphemeronArray<'gc, K, V, M>>()
    }

    fn trace(&self, marker: &mut Marker) {
        self.any().enrol(marker);
    }

    fn resume(&self, _: Range<usize>, marker: &mut Marker) {
        let Some((_, entries, _)) = self.read_protected() else { return };
        self.any().scan_some(marker, &|marker, weak_key, index| {
            marker.ephemeron(weak_key, &entries[index].value);
        });
    }

    fn settle(&self, clearing: Option<&mut Clearing<'_>>) -> bool {
        self.any().settle(clearing)
    }

    fn walk(&self, walker: &mut Walker<'_>) {
        let entries = self.read_protected().map_or(&[][..], |(_, entries, _)| entries);
        self.any().walk(walker, &|walker, index| entries[index].value.trace(walker));
    }

    fn measure(&self, meter: &mut Meter) {
        self.any().measure(meter);
    }

    fn take_external(&mut self) -> Option<Allocation> {
        // SAFETY: I13. As in `any`.
        unsafe { self.storage.take_buffer(Format::of::<K, V, M>()) }
    }
}

impl<'gc, K: ?Sized, T: Trace<'gc> + Copy, M: Mode> EphemeronArray<'gc, K, Numbered<T>, M> {
    #[inline]
    #[track_caller]
    pub(crate) fn of_subscriptions(
        mc: &Mutation<'gc, M>,
        retention: Retention,
        proof: Admitted<Numbered<T>, M>,
        on_emptied: Option<Hook<'gc, M>>,
    ) -> Self {
        const { assert!(is_like_a_handler::<T>()) };
        // SAFETY: I13. Its values have that layout, as asserted.
        Self::place(mc, unsafe { Storage::new(mc, retention, on_emptied, true) }, proof)
    }
}

impl<'gc, K: ?Sized, V: Trace<'gc> + Copy, M: Mode> EphemeronArray<'gc, K, V, M> {
    #[track_caller]
    pub(crate) fn of_values(
        mc: &Mutation<'gc, M>,
        retention: Retention,
        proof: Admitted<V, M>,
        on_emptied: Option<Hook<'gc, M>>,
    ) -> Self {
        // SAFETY: I13. It promises nothing.
        Self::place(mc, unsafe { Storage::new(mc, retention, on_emptied, false) }, proof)
    }

    #[inline]
    #[track_caller]
    fn place(mc: &Mutation<'gc, M>, storage: Storage<'gc, M>, _: Admitted<V, M>) -> Self {
        let vtable = const { &VTable::of_scanned::<Typed<'gc, K, V, M>>() };
        // SAFETY: I5, I10. It is the vtable of this object, whose values are admitted.
        Self(or_panic(unsafe { mc.place(Typed { storage, entries: PhantomData }, vtable) }))
    }
}

/// A list of subscriptions or hooks whose handlers' type is forgotten. Its entries can be found by
/// number and removed, which moves them about as plain bytes.
#[repr(transparent)]
#[expect(missing_debug_implementations, reason = "it shows nothing")]
pub struct AnyList<'gc, M: Mode>(Typed<'gc, Identity, Numbered<Opaque>, M>);

impl<'gc, T, M: Mode> EphemeronArray<'gc, Identity, Numbered<T>, M> {
    /// A pointer to the same object that forgets `T`.
    #[inline]
    pub fn erase(self) -> Gc<'gc, AnyList<'gc, M>> {
        const { assert!(is_like_a_handler::<T>()) };
        // SAFETY: I1, I13. Both are a `Storage`. Entries are `repr(C)`, so the two formats are equal,
        // and an `AnyList` never appends.
        unsafe { Gc::from_pointer(self.0.pointer().cast()) }
    }
}

/// What [`AnyList::remove`] did.
#[derive(Clone, Copy, Debug)]
pub struct Removal {
    /// Whether any of the entries was present.
    pub was_present: bool,
    /// As [`AnyWriter::has_companions`](super::AnyWriter::has_companions).
    pub has_companions: bool,
}

impl<'gc, M: Mode> AnyList<'gc, M> {
    #[inline(always)]
    fn array(this: Gc<'gc, Self>) -> EphemeronArray<'gc, Identity, Numbered<Opaque>, M> {
        // SAFETY: I1. It is transparent.
        EphemeronArray(unsafe { Gc::from_pointer(this.pointer().cast()) })
    }

    /// Whether any of `serials` is present.
    pub fn has_any(this: Gc<'gc, Self>, mc: &Mutation<'gc, M>, serials: Serials) -> bool {
        Self::array(this).write(mc, |entries| entries.has_any(serials))
    }

    /// Removes what is left of `serials`.
    #[inline(always)]
    pub fn remove(this: Gc<'gc, Self>, mc: &Mutation<'gc, M>, serials: Serials) -> Removal {
        Self::array(this).write(
            mc,
            #[inline(always)]
            |entries| Removal {
                was_present: entries.remove_serials(serials),
                has_companions: entries.has_companions(),
            },
        )
    }

    /// As [`EphemeronArray::notify_if_empty`].
    #[inline]
    pub fn notify_if_empty(this: Gc<'gc, Self>, mc: &Mutation<'gc, M>) {
        Self::array(this).notify_if_empty(mc);
    }
}

impl<'g, M: Mode> Rebrand<'g> for AnyList<'_, M> {
    type At = AnyList<'g, M>;
}
