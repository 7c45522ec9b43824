//! An object of unknown type: a payload behind a one-word header.

use std::ptr::NonNull;

use super::block::BlockPtr;
use super::class::HEADER_BYTES;
use super::vtable::VTable;

/// The payload address of an allocated object.
///
/// Whoever stores one answers for the object staying allocated (I1, I8), so the methods are safe.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ObjectPtr(NonNull<u8>);

/// What the collection in progress has decided about an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fate {
    /// Also the answer for every object while nothing has been decided.
    Reachable,
    /// Kept only for a finalizer.
    Revived,
    Dead,
}

/// How long a weak reference holds on to an object that is kept only for a finalizer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Weakness {
    /// It lets go when the object is queued for finalization.
    Short,
    /// It lets go when the object is freed.
    Long,
}

impl ObjectPtr {
    /// # Safety
    ///
    /// `payload` is the payload of an allocated object, with the provenance of its whole block.
    #[inline]
    pub(crate) unsafe fn from_payload(payload: *mut u8) -> Self {
        // SAFETY: I5. No payload is at address zero.
        Self(unsafe { NonNull::new_unchecked(payload) })
    }

    #[inline]
    pub(crate) fn payload<T>(self) -> NonNull<T> {
        self.0.cast()
    }

    #[inline]
    pub(crate) fn addr(self) -> usize {
        self.0.addr().get()
    }

    /// The header word: a vtable, except while the marker has parked ephemerons in it.
    #[inline]
    pub(crate) fn header(self) -> NonNull<*const VTable> {
        // SAFETY: I5. The header is just before the payload.
        unsafe { self.0.sub(HEADER_BYTES).cast() }
    }

    /// # Safety
    ///
    /// Nothing is parked in the header, and no other thread is marking this object.
    #[inline]
    pub(crate) unsafe fn vtable(self) -> &'static VTable {
        // SAFETY: I5. Allocation wrote a `&'static VTable` there.
        unsafe { &*self.header().read() }
    }

    /// Marks the object, and says whether it was unmarked. Only for a pause (I3).
    #[inline]
    pub(crate) fn mark(self) -> bool {
        let (block, index) = BlockPtr::containing(self);
        block.mark(index)
    }

    #[inline]
    pub(crate) fn is_marked(self) -> bool {
        let (block, index) = BlockPtr::containing(self);
        block.is_marked(index)
    }

    #[inline]
    pub(crate) fn fate(self) -> Fate {
        let (block, index) = BlockPtr::containing(self);
        block.fate(index)
    }

    /// Whether a weak reference to the object has to be cleared.
    #[inline]
    pub(crate) fn is_lost_to(self, weakness: Weakness) -> bool {
        match self.fate() {
            Fate::Reachable => false,
            Fate::Revived => weakness == Weakness::Short,
            Fate::Dead => true,
        }
    }

    /// Flags the object as closed for the rest of its life, and says whether it was open.
    pub(crate) fn close(self) -> bool {
        let (block, index) = BlockPtr::containing(self);
        block.close(index)
    }

    #[inline]
    pub(crate) fn is_closed(self) -> bool {
        let (block, index) = BlockPtr::containing(self);
        block.is_closed(index)
    }

    pub(crate) fn generation(self) -> usize {
        let (block, index) = BlockPtr::containing(self);
        block.generation_of(index)
    }

    /// The size of its cell, header included.
    #[inline]
    pub(crate) fn size(self) -> usize {
        BlockPtr::containing(self).0.cell_bytes
    }

    /// Where a slice keeps its length: the end of the cell, so that all payloads start alike.
    #[inline]
    pub(crate) fn length(self) -> NonNull<usize> {
        // SAFETY: I5. A cell has at least one word after its header.
        unsafe { self.0.add(self.size() - HEADER_BYTES - size_of::<usize>()).cast() }
    }
}
