//! An object of unknown type: a payload behind a one-word header.

use std::ptr::NonNull;
use std::sync::atomic::Ordering::Relaxed;

use super::block::BlockPtr;
use super::block::marks::{Fate, Marks};
use super::class::{Class, HEADER_BYTES, Kind};
use crate::sys::memory;

/// The payload address of an allocated object.
///
/// Whoever stores one answers for the object staying allocated (I1, I8), so the methods are safe.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct ObjectPtr(NonNull<u8>);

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

    /// The header word, whose meaning is the collector's.
    #[inline]
    pub(crate) fn header(self) -> NonNull<*const ()> {
        // SAFETY: I5. The header is just before the payload.
        unsafe { self.0.sub(HEADER_BYTES).cast() }
    }

    /// Starts loading the object and its marks into the cache.
    #[inline(always)]
    pub(crate) fn prefetch(self) {
        memory::prefetch(self.header().as_ptr().cast());
        BlockPtr::prefetch_marks(self.0.as_ptr());
    }

    /// Starts loading what marking is likely to come to soon. Parts are allocated before their whole,
    /// and taken off the stack last first, so marking mostly runs down through memory.
    #[inline(always)]
    pub(crate) fn prefetch_neighbour(self) {
        let neighbour = self.0.as_ptr().wrapping_sub(1536);
        memory::prefetch(neighbour);
        BlockPtr::prefetch_marks(neighbour);
    }

    #[inline(always)]
    fn with_marks<R>(self, access: impl FnOnce(&Marks, usize) -> R) -> R {
        let (block, index) = BlockPtr::containing(self);
        access(&block.marks, index)
    }

    /// A number that changes when a marking of its heap ends, and that no other heap ever has.
    #[inline]
    pub(crate) fn epoch(self) -> u64 {
        BlockPtr::containing(self).0.marks.epoch()
    }

    /// Marks the object, and says whether it was unmarked. Only for the collector (I3).
    #[inline]
    pub(crate) fn mark(self) -> bool {
        self.with_marks(Marks::mark)
    }

    #[inline]
    pub(crate) fn is_marked(self) -> bool {
        self.with_marks(Marks::is_marked)
    }

    /// Whether it is marked only for a finalizer's sake. Only for the collector (I3).
    #[inline]
    pub(crate) fn is_revived(self) -> bool {
        self.with_marks(Marks::is_revived)
    }

    pub(crate) fn set_revived(self, is_revived: bool) {
        self.with_marks(|marks, index| marks.set_revived(index, is_revived));
    }

    #[inline]
    pub(crate) fn fate(self) -> Fate {
        self.with_marks(Marks::fate)
    }

    /// Whether the collection in progress has judged it, and has yet to sweep it.
    #[inline]
    pub(crate) fn is_condemned(self) -> bool {
        self.with_marks(|marks, _| marks.is_condemned())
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
        block.notes.close(index)
    }

    #[inline]
    pub(crate) fn is_closed(self) -> bool {
        let (block, index) = BlockPtr::containing(self);
        block.notes.is_closed(index)
    }

    /// Records that the object's subscriptions with numbers below `serial` have ended.
    pub(crate) fn disconnect(self, serial: u64) {
        let (block, index) = BlockPtr::containing(self);
        block.notes.disconnect(index, block.cells.into(), serial);
    }

    /// The object's subscriptions with numbers below this have ended.
    #[inline]
    pub(crate) fn disconnected_at(self) -> u64 {
        let (block, index) = BlockPtr::containing(self);
        block.notes.disconnected_at(index)
    }

    /// The byte that the finalizers' table keeps for the object. Only under that table's lock.
    #[inline]
    pub(crate) fn finalizing(self) -> u8 {
        let (block, index) = BlockPtr::containing(self);
        block.notes.finalizing(index)
    }

    /// Changes that byte, and returns what it was.
    #[inline]
    pub(crate) fn update_finalizing(self, change: impl FnOnce(u8) -> u8) -> u8 {
        let (block, index) = BlockPtr::containing(self);
        let byte = block.notes.finalizing_byte(index, block.cells.into());
        let old = byte.load(Relaxed);
        byte.store(change(old), Relaxed);
        old
    }

    #[inline]
    pub(crate) fn generation(self) -> usize {
        self.with_marks(Marks::generation)
    }

    #[inline]
    pub(crate) fn is_leaf(self) -> bool {
        BlockPtr::containing(self).0.kind == Kind::Leaf
    }

    /// The size of its cell, header included.
    #[inline]
    pub(crate) fn size(self) -> usize {
        let (block, index) = BlockPtr::containing(self);
        block.extent(index).len()
    }

    /// Where a slice keeps its length: the end of the cell, so that all payloads start alike.
    ///
    /// # Safety
    ///
    /// The object was allocated in `class`, if that is given.
    #[inline]
    pub(crate) unsafe fn length(self, class: Option<Class>) -> NonNull<usize> {
        let size = class.map_or_else(|| self.size(), Class::cell_bytes);
        debug_assert_eq!(size, self.size());
        // SAFETY: I5. A cell has at least one word after its header.
        unsafe { self.0.add(size - HEADER_BYTES - size_of::<usize>()).cast() }
    }
}
