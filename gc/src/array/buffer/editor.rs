//! Appending to a buffer, and stamping its entries.

use std::ptr::NonNull;

use super::{Buffer, CompactionSlot, Index};
use crate::array::entry::{Counts, END, Entry, MOVED, PRESENT, address};
use crate::sys::mode::primitives::Atomic;
use crate::sys::sync::Ordering::{Relaxed, Release};
use crate::{Gc, Mode};

/// The one writer of a buffer, or of an array that has none.
pub(in crate::array) struct Editor<'a, 'gc, K: ?Sized, V, M: Mode> {
    buffer: Option<Buffer<'a, 'gc, K, V, M>>,
    counts: Counts,
}

impl<'a, 'gc, K: ?Sized, V, M: Mode> Editor<'a, 'gc, K, V, M> {
    /// # Safety
    ///
    /// The buffer has no other editor while this one is used, and the last has published.
    #[inline]
    pub(in crate::array) unsafe fn new(buffer: Option<Buffer<'a, 'gc, K, V, M>>) -> Self {
        Self { buffer, counts: buffer.map(Buffer::counts).unwrap_or_default() }
    }

    #[inline]
    pub(in crate::array) fn buffer(&self) -> Option<Buffer<'a, 'gc, K, V, M>> {
        self.buffer
    }

    /// The counts, with the changes that are not yet published.
    #[inline]
    pub(in crate::array) fn counts(&self) -> Counts {
        self.counts
    }

    #[inline]
    pub(in crate::array) fn room(&self) -> u32 {
        self.buffer.map_or(0, Buffer::capacity) - self.counts.appended()
    }

    #[inline]
    pub(in crate::array) fn entries(&self) -> &'a [Entry<'gc, K, V, M>] {
        let Some(buffer) = self.buffer else { return &[] };
        let count = self.counts.appended() as usize;
        // SAFETY: I13. Earlier editors published theirs, and the rest are this one's.
        unsafe { NonNull::slice_from_raw_parts(buffer.first_entry(), count).as_ref() }
    }

    /// Where a long buffer keeps the compaction that the collector has begun.
    pub(in crate::array) fn compaction(&self) -> Option<&CompactionSlot<'gc, K, V, M>> {
        self.buffer?.compaction()
    }

    /// Writes an entry and puts it at the head of its chain.
    #[inline(always)]
    pub(in crate::array) fn append(&mut self, key: Option<Gc<'gc, K>>, value: V) {
        let index = self.counts.appended();
        let buffer = self.buffer.filter(|it| index < it.capacity()).expect("room was reserved");
        let chain = buffer.chain(address(key));
        let head = chain.as_ref().map(|chain| chain.link);
        // Dropping removed entries from the head keeps a key that is set again and again cheap.
        let next = chain.and_then(|mut chain| {
            std::iter::from_fn(|| chain.next()).find(|(_, entry)| entry.is_present())
        });
        let next = Atomic::new(next.map_or(END, |(index, _)| index as u32));
        let entry = Entry { key, value, stamp: Atomic::new(PRESENT), next };
        // SAFETY: I13. The slot is below the capacity, and no reader can reach it yet.
        unsafe { buffer.first_entry().add(index as usize).write(entry) };
        head.inspect(|head| head.store(index, Release));
        self.counts = self.counts.plus(1, 0);
    }

    /// Appends the present ones of another buffer's `entries`, and stamps them there as moved, since a
    /// snapshot of that buffer will not see later removals.
    pub(in crate::array) fn take_present(&mut self, entries: &[Entry<'gc, K, V, M>])
    where
        V: Copy,
    {
        let Some(buffer) = self.buffer else { return };
        let present = entries.iter().filter(|entry| entry.is_present());
        let present = present.inspect(|entry| entry.stamp.store(MOVED, Relaxed));
        if buffer.index() != Index::None {
            return present.for_each(|entry| self.append(entry.key, entry.value));
        }
        let (mut index, capacity) = (self.counts.appended(), buffer.capacity());
        for &Entry { key, value, .. } in present {
            assert!(index < capacity, "room was reserved");
            let entry = Entry { key, value, stamp: Atomic::new(PRESENT), next: Atomic::new(END) };
            // SAFETY: I13. As in `append`.
            unsafe { buffer.first_entry().add(index as usize).write(entry) };
            index += 1;
        }
        self.counts = self.counts.plus(index - self.counts.appended(), 0);
    }

    /// Takes back the entry at `index` if it is the last and neither a snapshot nor the collector has
    /// had it. Says whether it did. The caller has no reference to it, since its slot will be reused.
    #[inline(always)]
    pub(in crate::array) fn retract(&mut self, index: usize) -> bool {
        let is_last = !M::SHARED && index + 1 == self.counts.appended() as usize;
        let Some(buffer) = self.buffer.filter(|_| is_last) else { return false };
        let (header, entry) = (buffer.header(), &self.entries()[index]);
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
        let Some(entry) = self.entries().get(index).filter(|it| it.is_present()) else {
            return false;
        };
        self.counts = self.counts.plus(0, 1);
        entry.stamp.store(self.counts.removed(), Release);
        true
    }

    #[inline]
    pub(in crate::array) fn publish(&self) {
        self.buffer.inspect(|buffer| buffer.header().counts.store(self.counts.0, Release));
    }
}
