//! Reading an entry without knowing its type.

use std::marker::PhantomData;
use std::mem::offset_of;
use std::ops::Deref;
use std::ptr::NonNull;

use crate::array::entry::{Entry, Head};
use crate::array::numbered::{Numbered, Opaque, Serial};
use crate::space::ObjectPtr;
use crate::{Gc, Mode};

/// The layout of one type of entry.
pub(in crate::array) struct Format {
    pub(super) size: usize,
    pub(super) align: usize,
    key_at: usize,
    value_at: usize,
    /// Reads a key of two words, whose order Rust does not define.
    wide_key: Option<unsafe fn(NonNull<u8>) -> Option<ObjectPtr>>,
}

impl Format {
    #[inline(always)]
    pub(in crate::array) const fn of<'gc, K: ?Sized + 'gc, V, M: Mode>() -> &'static Self {
        const {
            &Self {
                size: size_of::<Entry<'gc, K, V, M>>(),
                align: align_of::<Entry<'gc, K, V, M>>(),
                key_at: offset_of!(Entry<'gc, K, V, M>, key),
                value_at: offset_of!(Entry<'gc, K, V, M>, value),
                wide_key: if size_of::<Gc<'gc, K>>() == size_of::<ObjectPtr>() {
                    None
                } else {
                    // SAFETY: I13. It is given the key of an entry of this type.
                    Some(|key| unsafe { key.cast::<Option<Gc<'gc, K>>>().read() }.map(Gc::object))
                },
            }
        }
    }

    /// Whether a buffer has the same layout with either.
    #[inline(always)]
    pub(super) fn fits(&self, other: &Self) -> bool {
        (self.size, self.align) == (other.size, other.align)
    }
}

/// An entry that has been written, in a buffer that stays allocated for `'a`.
#[derive(Clone, Copy)]
pub(in crate::array) struct Slot<'a, M: Mode> {
    pub(super) start: NonNull<u8>,
    pub(super) format: &'static Format,
    pub(super) head: PhantomData<&'a Head<M>>,
}

impl<'a, M: Mode> Slot<'a, M> {
    #[inline(always)]
    pub(in crate::array) fn of<'gc, K: ?Sized, V>(entry: &'a Entry<'gc, K, V, M>) -> Self {
        let (start, format) = (NonNull::from(entry).cast(), Format::of::<K, V, M>());
        Self { start, format, head: PhantomData }
    }

    #[inline(always)]
    pub(super) fn head(self) -> &'a Head<M> {
        // SAFETY: I13. An entry is `repr(C)`, and starts with its head.
        unsafe { self.start.cast().as_ref() }
    }

    #[inline(always)]
    pub(in crate::array) fn key(self) -> Option<ObjectPtr> {
        // SAFETY: I13. The format is the entry's. A `Gc` of one word is a transparent pointer to a
        // payload, as an `ObjectPtr` is.
        unsafe {
            let key = self.start.add(self.format.key_at);
            match self.format.wide_key {
                Some(read) => read(key),
                None => key.cast().read(),
            }
        }
    }

    #[inline(always)]
    pub(in crate::array) fn address(self) -> usize {
        self.key().map_or(0, ObjectPtr::addr)
    }

    /// # Safety
    ///
    /// The value has the layout of a `Numbered<Opaque>`.
    #[inline]
    pub(in crate::array) unsafe fn serial(self) -> Serial {
        // SAFETY: I13. Passed on from the caller.
        unsafe {
            self.start
                .add(self.format.value_at)
                .add(offset_of!(Numbered<Opaque>, serial))
                .cast()
                .read()
        }
    }

    /// # Safety
    ///
    /// The entry has this type.
    #[inline(always)]
    pub(in crate::array) unsafe fn typed<'gc, K: ?Sized, V>(self) -> &'a Entry<'gc, K, V, M> {
        // SAFETY: I13. Passed on from the caller.
        unsafe { self.start.cast().as_ref() }
    }
}

impl<M: Mode> Deref for Slot<'_, M> {
    type Target = Head<M>;

    #[inline(always)]
    fn deref(&self) -> &Head<M> {
        self.head()
    }
}

/// Entries that lie side by side.
#[derive(Clone, Copy)]
pub(in crate::array) struct Slots<'a, M: Mode> {
    /// It may be read only if `len` is not zero.
    pub(super) first: Slot<'a, M>,
    pub(super) len: u32,
}

impl<'a, M: Mode> Slots<'a, M> {
    #[inline(always)]
    pub(in crate::array) fn get(self, index: usize) -> Option<Slot<'a, M>> {
        let Slot { start, format, .. } = self.first;
        // SAFETY: I13. It is one of the entries.
        let start =
            (index < self.len as usize).then(|| unsafe { start.add(index * format.size) })?;
        Some(Slot { start, ..self.first })
    }

    /// Those of the entries in `range` that are present, with their indices.
    #[inline(always)]
    pub(in crate::array) fn present_in(
        self,
        range: std::ops::Range<u32>,
    ) -> impl Iterator<Item = (usize, Slot<'a, M>)> {
        let all = range.map_while(move |index| Some((index as usize, self.get(index as usize)?)));
        all.filter(|(_, slot)| slot.is_present())
    }

    /// # Safety
    ///
    /// The entries have this type.
    #[inline(always)]
    pub(in crate::array) unsafe fn typed<'gc, K: ?Sized, V>(self) -> &'a [Entry<'gc, K, V, M>] {
        let first = self.first.start.cast::<Entry<'gc, K, V, M>>();
        // SAFETY: I13. Passed on from the caller.
        unsafe { NonNull::slice_from_raw_parts(first, self.len as usize).as_ref() }
    }
}
