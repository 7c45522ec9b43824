//! The memory of an ephemeron array.
//!
//! ```text
//! padding | header | entries | buckets, if indexed | value links, if indexed by value | compaction, if long
//! ```
//!
//! One [`Editor`] appends and stamps, and any number of readers take no lock. An entry never
//! changes but for its stamp and its chain link, and becomes visible when the counts are published.
//! A buffer is known by the address of its header, which the padding puts just before the entries.

mod draft;
mod editor;
mod slot;

use std::alloc::Layout;
use std::cell::Cell;
use std::marker::PhantomData;
use std::ptr::NonNull;

pub(super) use draft::Draft;
pub(super) use editor::Editor;
pub(super) use slot::{Format, Slot, Slots};

use super::compaction::Compaction;
use super::entry::{Counts, END};
use crate::Mode;
use crate::sys::Allocation;
use crate::sys::mode::primitives::Atomic;
use crate::sys::sync::Ordering::{Acquire, Relaxed, Release};

/// The entries that the collector takes at a time. A buffer with room for more is *long*.
pub(super) const CHUNK: u32 = if cfg!(any(miri, fuzzing)) { 2 } else { 128 };

/// What a buffer can be searched by, other than by reading it all.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Index {
    None,
    ByKey,
    /// Also has the links that `value_index.rs` uses.
    ByKeyAndValue,
}

/// A bit that no capacity has. A field of its own would make every buffer larger.
const HAS_VALUE_LINKS: u32 = 1 << 31;

/// On a shared heap, the cells are written only in a pause or before any reader has the buffer.
pub(super) struct Header<M: Mode> {
    counts: M::U64,
    /// The capacity, and `HAS_VALUE_LINKS`.
    capacity: u32,
    buckets: u32,
    /// The collection in progress has scanned the entries before this, and judges no others.
    pub(super) scanned: Cell<u32>,
    /// No snapshot has had the entries from this one on. Only a local heap keeps it.
    pub(super) shown: Cell<u32>,
}

/// Written under the array's latch.
type CompactionSlot<M> = Cell<Option<Box<Compaction<M>>>>;

/// The size of a buffer's parts.
#[derive(Clone, Copy)]
pub(super) struct Shape {
    format: &'static Format,
    capacity: u32,
    buckets: u32,
    value_links: usize,
}

impl Shape {
    #[inline]
    pub(super) fn new(format: &'static Format, capacity: u32, index: Index) -> Self {
        assert!(capacity < HAS_VALUE_LINKS, "the top bit of a capacity is a flag");
        let buckets = if index == Index::None { 0 } else { buckets_for(capacity) };
        Self::with_buckets(format, capacity, buckets, index)
    }

    #[inline]
    fn with_buckets(format: &'static Format, capacity: u32, buckets: u32, index: Index) -> Self {
        let value_links = if index == Index::ByKeyAndValue { 2 * capacity as usize + 1 } else { 0 };
        Self { format, capacity, buckets, value_links }
    }

    #[inline]
    fn links(self) -> usize {
        (self.buckets as usize).saturating_add(self.value_links)
    }

    /// The layout, and how far from its start a long buffer has its compaction slot.
    #[inline]
    fn layout<M: Mode>(self) -> Option<(Layout, Option<usize>)> {
        let size = (self.format.size.checked_mul(self.capacity as usize)?)
            .checked_add(size_of::<M::U32>().checked_mul(self.links())?)?
            .checked_add(padding::<M>(self.format) + size_of::<Header<M>>())?;
        let align = self.format.align.max(align_of::<Header<M>>());
        let short = Layout::from_size_align(size, align).ok()?;
        if self.capacity <= CHUNK {
            return Some((short, None));
        }
        let (long, slot) = short.extend(Layout::new::<CompactionSlot<M>>()).ok()?;
        Some((long, Some(slot)))
    }

    /// Its bytes, or `usize::MAX` if they cannot be counted.
    #[inline]
    pub(super) fn size<M: Mode>(self) -> usize {
        self.layout::<M>().map_or(usize::MAX, |(layout, _)| layout.size())
    }
}

/// The bytes before the header. Alignments are powers of two, so this keeps the header's too.
#[inline]
fn padding<M: Mode>(format: &Format) -> usize {
    size_of::<Header<M>>().wrapping_neg() & (format.align - 1)
}

/// A prime, so that no stride between keys makes them collide.
fn buckets_for(capacity: u32) -> u32 {
    let is_prime = |n: &u32| (2..=n.isqrt()).all(|divisor| !n.is_multiple_of(divisor));
    (2 * capacity + 1..).find(is_prime).expect("primes go on")
}

/// A buffer that stays allocated for `'a` (I13).
#[derive(Clone, Copy)]
pub(super) struct Buffer<'a, M: Mode> {
    start: NonNull<u8>,
    format: &'static Format,
    header: PhantomData<&'a Header<M>>,
}

impl<'a, M: Mode> Buffer<'a, M> {
    /// # Safety
    ///
    /// `start` is null, or came from [`Draft::leak`] with this format and stays allocated for `'a`.
    #[inline]
    pub(super) unsafe fn at(start: *mut u8, format: &'static Format) -> Option<Self> {
        NonNull::new(start).map(|start| Self { start, format, header: PhantomData })
    }

    /// # Safety
    ///
    /// No array points to the buffer any more, none is editing it, and this is called once.
    #[inline]
    pub(super) unsafe fn into_allocation(self) -> Allocation {
        if self.capacity() > CHUNK {
            drop(self.compaction().map(Cell::take));
        }
        let (layout, _) = self.shape().layout::<M>().expect("it was allocated");
        // SAFETY: I13. It was leaked with this layout, which starts with the padding.
        unsafe { Allocation::reclaim(self.start.sub(padding::<M>(self.format)), layout) }
    }

    #[inline]
    pub(super) fn header(self) -> &'a Header<M> {
        // SAFETY: I13. `Draft::new` wrote it.
        unsafe { self.start.cast().as_ref() }
    }

    #[inline]
    pub(super) fn capacity(self) -> u32 {
        self.header().capacity & !HAS_VALUE_LINKS
    }

    #[inline]
    pub(super) fn index(self) -> Index {
        match (self.header().buckets, self.header().capacity & HAS_VALUE_LINKS) {
            (0, _) => Index::None,
            (_, 0) => Index::ByKey,
            _ => Index::ByKeyAndValue,
        }
    }

    #[inline]
    pub(super) fn shape(self) -> Shape {
        Shape::with_buckets(self.format, self.capacity(), self.header().buckets, self.index())
    }

    #[inline]
    pub(super) fn counts(self) -> Counts {
        Counts(self.header().counts.load(Acquire))
    }

    /// The first `len` entries.
    ///
    /// # Safety
    ///
    /// They have been written.
    #[inline(always)]
    unsafe fn slots(self, len: u32) -> Slots<'a, M> {
        let first = Slot { start: self.place_of(0), format: self.format, head: PhantomData };
        Slots { first, len }
    }

    /// Where the entry at `index` is or will be. The links start at the index of the capacity.
    #[inline(always)]
    fn place_of(self, index: u32) -> NonNull<u8> {
        debug_assert!(index <= self.capacity());
        // SAFETY: I13. This module passes no index above the capacity.
        unsafe { self.start.add(size_of::<Header<M>>() + index as usize * self.format.size) }
    }

    /// They follow the entries, which are at least as aligned.
    #[inline]
    fn first_link(self) -> NonNull<M::U32> {
        self.place_of(self.capacity()).cast()
    }

    /// Words for the writer alone, all `END` at first: two for each entry, and one more.
    pub(super) fn value_links(self) -> &'a [M::U32] {
        let Shape { buckets, value_links, .. } = self.shape();
        // SAFETY: I13. The draft wrote that many after the buckets.
        unsafe {
            let first = self.first_link().add(buckets as usize);
            NonNull::slice_from_raw_parts(first, value_links).as_ref()
        }
    }

    fn compaction(self) -> Option<&'a CompactionSlot<M>> {
        let offset = self.shape().layout::<M>()?.1? - padding::<M>(self.format);
        // SAFETY: I13. `Draft::new` wrote it there.
        Some(unsafe { self.start.add(offset).cast().as_ref() })
    }

    /// The published entries, and the counts that go with them.
    #[inline]
    pub(super) fn read(self) -> (Slots<'a, M>, Counts) {
        let counts = self.counts();
        // SAFETY: I13. They were written before these counts were published.
        (unsafe { self.slots(counts.appended()) }, counts)
    }

    /// Whether `entry`, which is one of this buffer's, is before [`Header::scanned`].
    #[inline]
    pub(super) fn has_scanned(self, entry: Slot<'_, M>) -> bool {
        entry.start < self.place_of(self.header().scanned.get().min(self.capacity()))
    }

    /// The entries whose keys hash as `address` does, if there is an index.
    #[inline]
    pub(super) fn chain(self, address: usize) -> Option<Chain<'a, M>> {
        // This keeps addresses in order, unlike a scattering hash. Objects made together then never
        // collide, and a run of new keys touches few cache lines.
        // In a model, which keys collide must not depend on where the allocator puts their blocks.
        let address = if cfg!(loom) { address % crate::space::BLOCK_BYTES } else { address };
        let bucket = ((address / 16) as u32).checked_rem(self.header().buckets)?;
        // SAFETY: I13. It is below the number of buckets.
        let link = unsafe { self.first_link().add(bucket as usize).as_ref() };
        Some(Chain { buffer: self, link })
    }
}

/// A place in a hash chain, which goes from newer entries to older ones.
pub(super) struct Chain<'a, M: Mode> {
    buffer: Buffer<'a, M>,
    link: &'a M::U32,
}

impl<'a, M: Mode> Chain<'a, M> {
    /// The next entry and its index, after unlinking those whose removal is `published`. Readers still
    /// need the others. Only the writer calls this.
    #[inline]
    pub(super) fn next_in(&mut self, published: Counts) -> Option<(usize, Slot<'a, M>)> {
        loop {
            let index = Some(self.link.load(Acquire)).filter(|&index| index != END)?;
            let entry = self.entry(index);
            if published.includes(entry.stamp.load(Relaxed)) {
                self.link = &entry.head().next;
                return Some((index as usize, entry));
            }
            self.link.store(entry.next.load(Relaxed), Release);
        }
    }

    /// The first result of `look`, which is given each entry and its index.
    #[inline(always)]
    pub(super) fn find_map<R>(
        self,
        mut look: impl FnMut(u32, Slot<'a, M>) -> Option<R>,
    ) -> Option<R> {
        let mut index = self.link.load(Acquire);
        while index != END {
            let entry = self.entry(index);
            if let Some(found) = look(index, entry) {
                return Some(found);
            }
            index = entry.next.load(Acquire);
        }
        None
    }

    /// `index` comes from a link, and an entry is written before a link to it (I13).
    #[inline(always)]
    fn entry(&self, index: u32) -> Slot<'a, M> {
        Slot { start: self.buffer.place_of(index), format: self.buffer.format, head: PhantomData }
    }
}
