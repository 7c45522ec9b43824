//! Arrays whose entries have serial numbers, as subscriptions and clean-ups do.
//!
//! Numbers are taken under the array's lock, so entries are in the order of their numbers.

use std::mem::MaybeUninit;
use std::ops::Range;

use super::{Snapshot, Writer};
use crate::collector::trace::leaves;
use crate::collector::trace::visit::{Note, nested};
use crate::{Gc, Mode, Mutation, Rebrand, Trace, Tracer};

/// The place in a user's source where something was made.
pub type Site = &'static std::panic::Location<'static>;

/// A number that a heap gives out once. Later ones are higher, and the default is below them all.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Serial(pub(super) u64);

impl Serial {
    /// Above every other.
    pub const MAX: Self = Self(u64::MAX);

    /// Above all that have been given out, and no higher than any that will be.
    #[inline]
    pub fn next(mc: &Mutation<'_, impl Mode>) -> Self {
        Self(mc.take_serials(0))
    }

    /// A new number.
    #[inline]
    pub fn take(mc: &Mutation<'_, impl Mode>) -> Self {
        Self(mc.take_serials(1))
    }
}

/// The numbers of entries that were appended together. The default has none.
#[derive(Clone, Copy, Debug, Default)]
pub struct Serials {
    first: Serial,
    count: u32,
    /// Where the first was appended, which spares a search until the array is compacted.
    position: u32,
}

leaves!(Serial, Serials);

impl Serials {
    /// Whether there are none.
    #[inline]
    pub fn is_empty(self) -> bool {
        self.count == 0
    }

    /// From the first to just past the last.
    #[inline]
    pub fn range(self) -> Range<Serial> {
        self.first..Serial(self.first.0 + u64::from(self.count))
    }

    /// The one that is `offset` after the first, alone.
    pub fn nth(self, offset: u32) -> Self {
        let first = Serial(self.first.0 + u64::from(offset));
        Self { first, count: u32::from(offset < self.count), position: self.position + offset }
    }

    /// Each number, in order.
    #[inline]
    pub fn iter(self) -> impl Iterator<Item = Serial> {
        (0..self.count).map(move |offset| Serial(self.first.0 + u64::from(offset)))
    }
}

/// A handler of any signature, as plain bytes.
pub(super) type Opaque = MaybeUninit<[*const (); 2]>;

/// Whether an entry of a `Numbered<T>` has the layout of one of a `Numbered<Opaque>`.
pub(super) const fn is_like_a_handler<T>() -> bool {
    size_of::<T>() == size_of::<Opaque>() && align_of::<T>() == align_of::<Opaque>()
}

/// A value that an array can find again by number, and that reports can trace to its line.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Numbered<T> {
    /// The value. It comes first, so that a lone handler often shares a cache line with its buffer's header.
    pub value: T,
    /// Above that of every earlier entry.
    pub serial: Serial,
    /// Where it was added.
    pub site: Site,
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

impl<'gc, K: ?Sized, T: Copy, M: Mode> Writer<'_, 'gc, K, Numbered<T>, M> {
    /// Appends all of `values` under new numbers, or none if the heap is full.
    #[inline(always)]
    #[track_caller]
    pub fn push_numbered(
        &mut self,
        values: &[T],
        key_of: impl Fn(&T) -> Option<Gc<'gc, K>>,
        site: Site,
    ) -> Serials {
        self.reserve(values.len());
        // There is room for them, so their number fits.
        let (count, position) = (values.len() as u32, self.end() as u32);
        let serials = Serials { first: Serial(self.mc.take_serials(count)), count, position };
        if self.is_empty() {
            self.array.storage.set_in_use_since(serials.first);
        }
        for (serial, &value) in serials.iter().zip(values) {
            self.push_reserved(key_of(&value), Numbered { serial, value, site });
        }
        serials
    }

    /// The index of the present entry with `serial`.
    #[inline]
    pub fn find_serial(&self, serial: Serial) -> Option<usize> {
        self.mc.count_entry_steps(1);
        let index = self.search(serial, self.end());
        self.get(index).filter(|item| item.value.serial == serial).map(|_| index)
    }

    /// Where the entries with `serials` are, present or not.
    #[inline(always)]
    pub fn positions_of(&self, serials: Serials) -> Range<usize> {
        self.mc.count_entry_steps(1);
        let (entries, Range { start, end }) = (self.entries(), serials.range());
        let position = serials.position as usize;
        if serials.count == 1 && entries.get(position).is_some_and(|it| it.value.serial == start) {
            return position..position + 1;
        }
        // Entries only ever move towards the front.
        let limit = position + serials.count as usize;
        self.search(start, limit)..self.search(end, limit)
    }

    /// Whether any of `serials` is present.
    #[inline]
    pub fn has_any(&self, serials: Serials) -> bool {
        self.positions_of(serials).any(|index| self.get(index).is_some())
    }

    /// Removes what is left of `serials`, and says whether anything was.
    #[inline(always)]
    pub fn remove_serials(&mut self, serials: Serials) -> bool {
        let mut has_removed = false;
        for index in self.positions_of(serials) {
            if self.get(index).is_some() {
                self.remove(index);
                has_removed = true;
            }
        }
        has_removed
    }

    /// How many of the first `limit` entries, present or not, are numbered below `wanted`.
    #[inline(never)]
    fn search(&self, wanted: Serial, limit: usize) -> usize {
        let entries = &self.entries()[..limit.min(self.end())];
        let (Some(first), Some(last)) = (entries.first(), entries.last()) else { return 0 };
        // Each entry takes at least one number, which bounds the place from both ends.
        let at_most = |gap: u64| gap.min(entries.len() as u64) as usize;
        let high = at_most(wanted.0.saturating_sub(first.value.serial.0));
        let low = entries.len() - at_most((last.value.serial.0 + 1).saturating_sub(wanted.0));
        low + entries[low..high].partition_point(|entry| entry.value.serial < wanted)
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
        T: Eq + std::hash::Hash,
    {
        self.find_by_part(key, wanted, |entry| entry.value, accept)
    }
}

impl<K: ?Sized, T: Copy, M: Mode> Snapshot<'_, '_, K, Numbered<T>, M> {
    /// The entries numbered below `serial`, and the others.
    #[inline]
    pub fn split_at(self, serial: Serial) -> (Self, Self) {
        let count = self.entries.partition_point(|entry| entry.value.serial < serial);
        let (earlier, later) = self.entries.split_at(count);
        (self.with_entries(earlier), self.with_entries(later))
    }
}
