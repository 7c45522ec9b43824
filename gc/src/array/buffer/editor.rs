//! Appending to a buffer, and stamping its entries.

use std::marker::PhantomData;
use std::ops::Range;
use std::ptr::NonNull;

use super::{Buffer, Chain, CompactionSlot, Format, Index, Shape, Slot, Slots};
use crate::array::entry::{Counts, END, Entry, Head, MOVED, PRESENT, address};
use crate::sys::mode::primitives::Atomic;
use crate::sys::sync::Ordering::{Relaxed, Release};
use crate::{Gc, Mode};

/// The one writer of a buffer, or of an array that has none.
pub(in crate::array) struct Editor<'a, M: Mode> {
    start: Option<NonNull<u8>>,
    format: &'static Format,
    counts: Counts,
    buffer: PhantomData<Buffer<'a, M>>,
}

impl<'a, M: Mode> Editor<'a, M> {
    /// # Safety
    ///
    /// The buffer has `format`, and no other editor while this one is used. The last has published.
    #[inline]
    pub(in crate::array) unsafe fn new(
        buffer: Option<Buffer<'a, M>>,
        format: &'static Format,
    ) -> Self {
        let counts = buffer.map(Buffer::counts).unwrap_or_default();
        Self { start: buffer.map(|buffer| buffer.start), format, counts, buffer: PhantomData }
    }

    #[inline]
    pub(in crate::array) fn buffer(&self) -> Option<Buffer<'a, M>> {
        self.start.map(|start| Buffer { start, format: self.format, header: PhantomData })
    }

    #[inline]
    pub(in crate::array) fn format(&self) -> &'static Format {
        self.format
    }

    /// The shape of another buffer for entries like these.
    #[inline]
    pub(in crate::array) fn shape(&self, capacity: u32, index: Index) -> Shape {
        Shape::new(self.format, capacity, index)
    }

    /// The counts, with the changes that are not yet published.
    #[inline]
    pub(in crate::array) fn counts(&self) -> Counts {
        self.counts
    }

    #[inline]
    pub(in crate::array) fn room(&self) -> u32 {
        self.buffer().map_or(0, Buffer::capacity) - self.counts.appended()
    }

    #[inline]
    pub(in crate::array) fn slots(&self) -> Option<Slots<'a, M>> {
        // SAFETY: I13. Earlier editors published theirs, and the rest are this one's.
        self.buffer().map(|buffer| unsafe { buffer.slots(self.counts.appended()) })
    }

    #[inline]
    pub(in crate::array) fn slot(&self, index: usize) -> Option<Slot<'a, M>> {
        self.slots()?.get(index)
    }

    /// Where a long buffer keeps the compaction that the collector has begun.
    pub(in crate::array) fn compaction(&self) -> Option<&CompactionSlot<M>> {
        self.buffer()?.compaction()
    }

    /// # Safety
    ///
    /// The buffer's entries have this type.
    #[inline(always)]
    pub(in crate::array) unsafe fn append<'gc, K: ?Sized, V>(
        &mut self,
        key: Option<Gc<'gc, K>>,
        value: V,
    ) {
        let index = self.counts.appended();
        let buffer = self.buffer().filter(|it| index < it.capacity()).expect("room was reserved");
        // A constant, where the editor's would have to be loaded.
        let buffer = Buffer { format: Format::of::<K, V, M>(), ..buffer };
        // SAFETY: I13. The slot is below the capacity, and no reader can reach it yet.
        let write =
            |head| unsafe { buffer.place_of(index).cast().write(Entry { head, key, value }) };
        // Dropping removed entries from the head keeps a key that is set again and again cheap.
        let first_present = |chain: Chain<'a, M>| {
            chain.find_map(|index, entry| entry.is_present().then_some(index)).unwrap_or(END)
        };
        Self::link(buffer.chain(address(key)), index, first_present, write);
        self.counts = self.counts.plus(1, 0);
    }

    /// Has `write` finish the entry at `index`, and then puts that at the head of `chain`, before `next`.
    #[inline(always)]
    fn link(
        chain: Option<Chain<'a, M>>,
        index: u32,
        next: impl FnOnce(Chain<'a, M>) -> u32,
        write: impl FnOnce(Head<M>),
    ) {
        let first = chain.as_ref().map(|chain| chain.link);
        write(Head { stamp: Atomic::new(PRESENT), next: Atomic::new(chain.map_or(END, next)) });
        first.inspect(|first| first.store(index, Release));
    }

    /// Appends a copy of another buffer's entry.
    #[inline(always)]
    pub(in crate::array) fn append_copy(&mut self, source: Slot<'_, M>) {
        let index = self.counts.appended();
        let buffer = self.buffer().filter(|it| index < it.capacity()).expect("room was reserved");
        assert!(source.format.fits(self.format));
        let copy = buffer.place_of(index);
        // SAFETY: I13. The entries are alike, and `Copy` but for the head, which is written anew. The
        // slot is below the capacity, and no reader can reach it yet.
        let write = |head| unsafe {
            // A copy of a constant size needs no call, and these are the sizes of tables and lists.
            match self.format.size {
                24 => copy.copy_from_nonoverlapping(source.start, 24),
                48 => copy.copy_from_nonoverlapping(source.start, 48),
                size => copy.copy_from_nonoverlapping(source.start, size),
            }
            copy.cast().write(head);
        };
        Self::link(buffer.chain(source.address()), index, |it| it.link.load(Relaxed), write);
        self.counts = self.counts.plus(1, 0);
    }

    /// Appends the present entries in `range` of another buffer, and stamps them there as moved, since
    /// a snapshot of that buffer will not see later removals.
    pub(in crate::array) fn take_present(&mut self, from: Slots<'_, M>, range: Range<u32>) {
        // A local copy stays in registers, where the stores below could be taken to change `self`.
        let mut editor = Self { ..*self };
        for (_, entry) in from.present_in(range) {
            editor.append_copy(entry);
            entry.stamp.store(MOVED, Relaxed);
        }
        self.counts = editor.counts;
    }

    /// Takes back the entry at `index` if it is the last and neither a snapshot nor the collector has
    /// had it. Says whether it did. The caller has no reference to it, since its slot will be reused.
    #[inline(always)]
    pub(in crate::array) fn retract(&mut self, index: usize) -> bool {
        let is_last = !M::SHARED && index + 1 == self.counts.appended() as usize;
        let last = self.buffer().zip(self.slot(index)).filter(|_| is_last);
        let Some((buffer, entry)) = last else { return false };
        let header = buffer.header();
        let is_unseen = index >= header.shown.get().max(header.scanned.get()) as usize;
        if !(is_unseen && entry.is_present() && buffer.index() != Index::ByKeyAndValue) {
            return false;
        }
        // Being the newest, it is at the head of its chain.
        if let Some(chain) = buffer.chain(entry.address()) {
            chain.link.store(entry.next.load(Relaxed), Relaxed);
        }
        self.counts = Counts(self.counts.0 - 1);
        // A snapshot that is taken before this editor ends must not cover the slot.
        self.publish();
        true
    }

    /// Stamps the entry at `index` as removed, and says whether it was present.
    #[inline]
    pub(in crate::array) fn stamp(&mut self, index: usize) -> bool {
        let Some(entry) = self.slot(index).filter(|it| it.is_present()) else {
            return false;
        };
        self.counts = self.counts.plus(0, 1);
        entry.stamp.store(self.counts.removed(), Release);
        true
    }

    #[inline]
    pub(in crate::array) fn publish(&self) {
        self.buffer().inspect(|buffer| buffer.header().counts.store(self.counts.0, Release));
    }
}
