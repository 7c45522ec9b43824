//! Allocating a buffer.

use std::cell::Cell;
use std::marker::PhantomData;

use super::{
    Buffer, CompactionSlot, Editor, Format, HAS_VALUE_LINKS, Header, Index, Shape, padding,
};
use crate::Mode;
use crate::array::entry::END;
use crate::sys::Allocation;
use crate::sys::mode::primitives::Atomic;

/// A buffer that no array has yet. It takes entries once its links are written.
pub(in crate::array) struct Draft<M: Mode> {
    allocation: Allocation,
    unwritten_links: usize,
    format: &'static Format,
    mode: PhantomData<M>,
}

impl<M: Mode> Draft<M> {
    #[inline(always)]
    pub(in crate::array) fn new(shape: Shape) -> Option<Self> {
        let ((layout, slot), format) = (shape.layout::<M>()?, shape.format);
        let allocation = Allocation::try_new(layout)?;
        let header = Header::<M> {
            counts: Atomic::new(0),
            capacity: shape.capacity | if shape.value_links > 0 { HAS_VALUE_LINKS } else { 0 },
            buckets: shape.buckets,
            scanned: Cell::new(0),
            shown: Cell::new(0),
        };
        // SAFETY: I13. The layout has room for both.
        unsafe {
            allocation.start().add(padding::<M>(format)).cast().write(header);
            Self::write_slot(&allocation, slot);
        }
        Some(Self { allocation, unwritten_links: shape.links(), format, mode: PhantomData })
    }

    /// Gives a buffer with no index room for `capacity` entries, and keeps those that it has. With no
    /// memory for that, it comes back as it was.
    ///
    /// # Safety
    ///
    /// As for [`Buffer::into_allocation`], and nothing is reading the buffer.
    pub(in crate::array) unsafe fn enlarged(buffer: Buffer<'_, M>, capacity: u32) -> Self {
        assert!(buffer.index() == Index::None && capacity >= buffer.capacity());
        let format = buffer.format;
        let layout = Shape::new(format, capacity, Index::None).layout::<M>();
        // SAFETY: I13. Passed on from the caller. It leaves an empty compaction slot.
        let mut allocation = unsafe { buffer.into_allocation() };
        if let Some((_, slot)) = layout.filter(|(layout, _)| allocation.try_resize(layout.size())) {
            // SAFETY: I13. The header and the entries have been kept, and the new layout has the slot.
            unsafe {
                let header = allocation.start().add(padding::<M>(format));
                header.cast::<Header<M>>().as_mut().capacity = capacity;
                Self::write_slot(&allocation, slot);
            }
        }
        Self { allocation, unwritten_links: 0, format, mode: PhantomData }
    }

    /// # Safety
    ///
    /// `offset` is that of the layout of `allocation`.
    #[inline]
    unsafe fn write_slot(allocation: &Allocation, offset: Option<usize>) {
        if let Some(offset) = offset {
            let empty: CompactionSlot<M> = Cell::new(None);
            // SAFETY: I13. Passed on from the caller.
            unsafe { allocation.start().add(offset).cast().write(empty) };
        }
    }

    #[inline]
    fn buffer(&self) -> Buffer<'_, M> {
        // SAFETY: I13. The layout starts with the padding.
        let start = unsafe { self.allocation.start().add(padding::<M>(self.format)) };
        Buffer { start, format: self.format, header: PhantomData }
    }

    /// Writes up to `most` links, and returns how many it wrote.
    pub(in crate::array) fn write_links(&mut self, most: usize) -> usize {
        let (buffer, count) = (self.buffer(), most.min(self.unwritten_links));
        let (first, start) = (buffer.first_link(), buffer.shape().links() - self.unwritten_links);
        for index in start..start + count {
            // SAFETY: I13. The layout has room for this many.
            unsafe { first.add(index).write(Atomic::new(END)) };
        }
        self.unwritten_links -= count;
        count
    }

    /// Writes the links that are left, and lets `change` edit the entries.
    #[inline]
    pub(in crate::array) fn edit<R>(&mut self, change: impl FnOnce(&mut Editor<'_, M>) -> R) -> R {
        self.write_links(usize::MAX);
        // SAFETY: I13. The draft is borrowed mutably, and each edit is published below.
        let mut editor = unsafe { Editor::new(Some(self.buffer()), self.format) };
        let result = change(&mut editor);
        editor.publish();
        result
    }

    /// For a draft that is about to be filled at once. One that is filled in slices should not wait for
    /// the system to clear a huge page.
    pub(in crate::array) fn expect_lookups(&self) {
        if self.buffer().index() != Index::None {
            self.allocation.prefer_huge_pages();
        }
    }

    pub(in crate::array) fn size(&self) -> usize {
        self.allocation.size()
    }

    /// Gives the buffer up, to an array whose entries have `format`.
    #[inline]
    pub(in crate::array) fn leak(mut self, format: &'static Format) -> *mut u8 {
        assert!(self.format.fits(format));
        if self.unwritten_links > 0 {
            self.write_links(usize::MAX);
        }
        let start = self.buffer().start;
        self.allocation.leak();
        start.as_ptr()
    }

    pub(in crate::array) fn into_allocation(self) -> Allocation {
        self.allocation
    }
}
