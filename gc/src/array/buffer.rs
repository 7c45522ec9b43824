//! The memory of an ephemeron array.
//!
//! ```text
//! header | entries | buckets, if indexed | value links, if indexed by value | compaction, if long
//! ```
//!
//! One [`Editor`] appends and stamps, and any number of readers take no lock. An entry never
//! changes but for its stamp and its chain link, and becomes visible when the counts are published.

use std::alloc::Layout;
use std::cell::Cell;
use std::marker::PhantomData;
use std::ptr::NonNull;

use super::compaction::Compaction;
use super::entry::{Counts, END, Entry, MOVED, PRESENT, address};
use crate::sys::Allocation;
use crate::sys::mode::primitives::Atomic;
use crate::sys::sync::Ordering::{Acquire, Relaxed, Release};
use crate::{Gc, Mode};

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

/// The cell is written only in a pause, or before any reader has the buffer.
pub(super) struct Header<M: Mode> {
    counts: M::U64,
    /// The capacity, and `HAS_VALUE_LINKS`.
    capacity: u32,
    buckets: u32,
    /// The collection in progress has scanned the entries before this, and judges no others.
    pub(super) scanned: Cell<u32>,
}

/// Written under the array's latch.
type CompactionSlot<'gc, K, V, M> = Cell<Option<Box<Compaction<'gc, K, V, M>>>>;

/// The size of a buffer's parts.
#[derive(Clone, Copy)]
pub(super) struct Shape {
    capacity: u32,
    buckets: u32,
    value_links: usize,
}

impl Shape {
    pub(super) fn new(capacity: u32, index: Index) -> Self {
        assert!(capacity < HAS_VALUE_LINKS, "the top bit of a capacity is a flag");
        // A prime, so that no stride between keys makes them collide.
        let is_prime = |n: &u32| (2..=n.isqrt()).all(|divisor| !n.is_multiple_of(divisor));
        let buckets = match index {
            Index::None => 0,
            _ => (2 * capacity + 1..).find(is_prime).expect("primes go on"),
        };
        Self::with_buckets(capacity, buckets, index)
    }

    fn with_buckets(capacity: u32, buckets: u32, index: Index) -> Self {
        let value_links = if index == Index::ByKeyAndValue { 2 * capacity as usize + 1 } else { 0 };
        Self { capacity, buckets, value_links }
    }

    fn links(self) -> usize {
        (self.buckets as usize).saturating_add(self.value_links)
    }

    /// The layout, and where a long buffer has its compaction slot.
    fn layout<K: ?Sized, V, M: Mode>(self) -> Option<(Layout, Option<usize>)> {
        let entries = Layout::array::<Entry<'_, K, V, M>>(self.capacity as usize).ok()?;
        let links = Layout::array::<M::U32>(self.links()).ok()?;
        let short = Layout::new::<Header<M>>().extend(entries).ok()?.0.extend(links).ok()?.0;
        if self.capacity <= CHUNK {
            return Some((short, None));
        }
        let (long, slot) = short.extend(Layout::new::<CompactionSlot<'_, K, V, M>>()).ok()?;
        Some((long, Some(slot)))
    }

    /// Its bytes, or `usize::MAX` if they cannot be counted.
    pub(super) fn size<K: ?Sized, V, M: Mode>(self) -> usize {
        self.layout::<K, V, M>().map_or(usize::MAX, |(layout, _)| layout.size())
    }
}

/// A buffer that stays allocated for `'a` (I13).
pub(super) struct Buffer<'a, 'gc, K: ?Sized, V, M: Mode> {
    start: NonNull<u8>,
    entries: PhantomData<&'a Entry<'gc, K, V, M>>,
}

impl<'a, 'gc, K: ?Sized, V, M: Mode> Buffer<'a, 'gc, K, V, M> {
    const ENTRIES_AT: usize =
        size_of::<Header<M>>().next_multiple_of(align_of::<Entry<'gc, K, V, M>>());

    /// # Safety
    ///
    /// `start` is null, or came from [`Draft::leak`] and stays allocated for `'a`.
    #[inline]
    pub(super) unsafe fn at(start: *mut u8) -> Option<Self> {
        NonNull::new(start).map(|start| Self { start, entries: PhantomData })
    }

    /// # Safety
    ///
    /// No array points to the buffer any more, none is editing it, and this is called once.
    pub(super) unsafe fn into_allocation(self) -> Allocation {
        drop(self.compaction().map(Cell::take));
        let (layout, _) = self.shape().layout::<K, V, M>().expect("it was allocated");
        // SAFETY: I13. It was leaked with this layout.
        unsafe { Allocation::reclaim(self.start, layout) }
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

    pub(super) fn shape(self) -> Shape {
        Shape::with_buckets(self.capacity(), self.header().buckets, self.index())
    }

    #[inline]
    pub(super) fn counts(self) -> Counts {
        Counts::from_word(self.header().counts.load(Acquire))
    }

    #[inline]
    fn first_entry(self) -> NonNull<Entry<'gc, K, V, M>> {
        // SAFETY: I13. The offset is inside the allocation.
        unsafe { self.start.add(Self::ENTRIES_AT).cast() }
    }

    #[inline]
    fn first_link(self) -> NonNull<M::U32> {
        // SAFETY: I13. They follow the entries, which are at least as aligned.
        unsafe { self.first_entry().add(self.capacity() as usize).cast() }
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

    fn compaction(self) -> Option<&'a CompactionSlot<'gc, K, V, M>> {
        let (_, offset) = self.shape().layout::<K, V, M>()?;
        // SAFETY: I13. `Draft::new` wrote it there.
        Some(unsafe { self.start.add(offset?).cast().as_ref() })
    }

    /// The published entries, and the counts that go with them.
    #[inline]
    pub(super) fn read(self) -> (&'a [Entry<'gc, K, V, M>], Counts) {
        let counts = self.counts();
        let entries = NonNull::slice_from_raw_parts(self.first_entry(), counts.appended as usize);
        // SAFETY: I13. They were written before these counts were published.
        (unsafe { entries.as_ref() }, counts)
    }

    /// Whether `entry`, which is one of this buffer's, is before [`Header::scanned`].
    #[inline]
    pub(super) fn has_scanned(self, entry: &Entry<'gc, K, V, M>) -> bool {
        let end = self.first_entry().as_ptr().wrapping_add(self.header().scanned.get() as usize);
        std::ptr::from_ref(entry) < end.cast_const()
    }

    /// The entries whose keys hash as `address` does, if there is an index.
    #[inline]
    pub(super) fn chain(self, address: usize) -> Option<Chain<'a, 'gc, K, V, M>> {
        // This keeps addresses in order, unlike a scattering hash. Objects made together then never
        // collide, and a run of new keys touches few cache lines.
        let bucket = ((address / 16) as u32).checked_rem(self.header().buckets)?;
        // SAFETY: I13. It is below the number of buckets.
        let link = unsafe { self.first_link().add(bucket as usize).as_ref() };
        Some(Chain { buffer: self, link })
    }
}

impl<K: ?Sized, V, M: Mode> Clone for Buffer<'_, '_, K, V, M> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<K: ?Sized, V, M: Mode> Copy for Buffer<'_, '_, K, V, M> {}

/// A place in a hash chain, which goes from newer entries to older ones.
pub(super) struct Chain<'a, 'gc, K: ?Sized, V, M: Mode> {
    buffer: Buffer<'a, 'gc, K, V, M>,
    link: &'a M::U32,
}

impl<'a, 'gc, K: ?Sized, V, M: Mode> Chain<'a, 'gc, K, V, M> {
    /// The next entry and its index, after unlinking those whose removal is `published`. Readers still
    /// need the others. Only the writer calls this.
    #[inline]
    pub(super) fn next_in(
        &mut self,
        published: Counts,
    ) -> Option<(usize, &'a Entry<'gc, K, V, M>)> {
        self.next_unlinking(|entry| !published.includes(entry.stamp.load(Relaxed)))
    }

    #[inline]
    fn next_unlinking(
        &mut self,
        is_gone: impl Fn(&Entry<'gc, K, V, M>) -> bool,
    ) -> Option<(usize, &'a Entry<'gc, K, V, M>)> {
        loop {
            let index = Some(self.link.load(Acquire)).filter(|&index| index != END)? as usize;
            // SAFETY: I13. The link is this buffer's, and an entry is written before a link to it.
            let entry = unsafe { self.buffer.first_entry().add(index).as_ref() };
            if !is_gone(entry) {
                self.link = &entry.next;
                return Some((index, entry));
            }
            self.link.store(entry.next.load(Relaxed), Release);
        }
    }

    #[inline]
    pub(super) fn next(&mut self) -> Option<(usize, &'a Entry<'gc, K, V, M>)> {
        self.next_unlinking(|_| false)
    }
}

/// The one writer of a buffer, or of an array that has none.
pub(super) struct Editor<'a, 'gc, K: ?Sized, V, M: Mode> {
    buffer: Option<Buffer<'a, 'gc, K, V, M>>,
    counts: Counts,
}

impl<'a, 'gc, K: ?Sized, V, M: Mode> Editor<'a, 'gc, K, V, M> {
    /// # Safety
    ///
    /// The buffer has no other editor while this one is used, and the last has published.
    #[inline]
    pub(super) unsafe fn new(buffer: Option<Buffer<'a, 'gc, K, V, M>>) -> Self {
        Self { buffer, counts: buffer.map(Buffer::counts).unwrap_or_default() }
    }

    #[inline]
    pub(super) fn buffer(&self) -> Option<Buffer<'a, 'gc, K, V, M>> {
        self.buffer
    }

    /// The counts, with the changes that are not yet published.
    #[inline]
    pub(super) fn counts(&self) -> Counts {
        self.counts
    }

    #[inline]
    pub(super) fn room(&self) -> u32 {
        self.buffer.map_or(0, Buffer::capacity) - self.counts.appended
    }

    #[inline]
    pub(super) fn entries(&self) -> &'a [Entry<'gc, K, V, M>] {
        let Some(buffer) = self.buffer else { return &[] };
        let count = self.counts.appended as usize;
        // SAFETY: I13. Earlier editors published theirs, and the rest are this one's.
        unsafe { NonNull::slice_from_raw_parts(buffer.first_entry(), count).as_ref() }
    }

    /// Where a long buffer keeps the compaction that the collector has begun.
    pub(super) fn compaction(&self) -> Option<&CompactionSlot<'gc, K, V, M>> {
        self.buffer?.compaction()
    }

    /// Writes an entry and puts it at the head of its chain.
    #[inline(always)]
    pub(super) fn append(&mut self, key: Option<Gc<'gc, K>>, value: V) {
        let index = self.counts.appended;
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
        self.counts.appended += 1;
    }

    /// Appends the present ones of another buffer's `entries`, and stamps them there as moved, since a
    /// snapshot of that buffer will not see later removals.
    pub(super) fn take_present(&mut self, entries: &[Entry<'gc, K, V, M>])
    where
        V: Copy,
    {
        let Some(buffer) = self.buffer else { return };
        let present = entries.iter().filter(|entry| entry.is_present());
        let present = present.inspect(|entry| entry.stamp.store(MOVED, Relaxed));
        if buffer.index() != Index::None {
            return present.for_each(|entry| self.append(entry.key, entry.value));
        }
        let (mut index, capacity) = (self.counts.appended, buffer.capacity());
        for &Entry { key, value, .. } in present {
            assert!(index < capacity, "room was reserved");
            let entry = Entry { key, value, stamp: Atomic::new(PRESENT), next: Atomic::new(END) };
            // SAFETY: I13. As in `append`.
            unsafe { buffer.first_entry().add(index as usize).write(entry) };
            index += 1;
        }
        self.counts.appended = index;
    }

    /// Stamps the entry at `index` as removed, and says whether it was present.
    #[inline]
    pub(super) fn stamp(&mut self, index: usize) -> bool {
        let Some(entry) = self.entries().get(index).filter(|it| it.is_present()) else {
            return false;
        };
        self.counts.removed += 1;
        entry.stamp.store(self.counts.removed, Release);
        true
    }

    #[inline]
    pub(super) fn publish(&self) {
        self.buffer.inspect(|buffer| buffer.header().counts.store(self.counts.word(), Release));
    }
}

/// A buffer that no array has yet. It takes entries once its links are written.
pub(super) struct Draft<'gc, K: ?Sized, V, M: Mode> {
    allocation: Allocation,
    unwritten_links: usize,
    entries: PhantomData<Entry<'gc, K, V, M>>,
}

impl<'gc, K: ?Sized, V, M: Mode> Draft<'gc, K, V, M> {
    pub(super) fn new(shape: Shape) -> Option<Self> {
        let (layout, slot) = shape.layout::<K, V, M>()?;
        let allocation = Allocation::try_new(layout)?;
        let header = Header::<M> {
            counts: Atomic::new(0),
            capacity: shape.capacity | if shape.value_links > 0 { HAS_VALUE_LINKS } else { 0 },
            buckets: shape.buckets,
            scanned: Cell::new(0),
        };
        // SAFETY: I13. The layout has room for both.
        unsafe {
            allocation.start().cast().write(header);
            if let Some(offset) = slot {
                let empty: CompactionSlot<'gc, K, V, M> = Cell::new(None);
                allocation.start().add(offset).cast().write(empty);
            }
        }
        Some(Self { allocation, unwritten_links: shape.links(), entries: PhantomData })
    }

    fn buffer(&self) -> Buffer<'_, 'gc, K, V, M> {
        Buffer { start: self.allocation.start(), entries: PhantomData }
    }

    /// Writes up to `most` links, and returns how many it wrote.
    pub(super) fn write_links(&mut self, most: usize) -> usize {
        let (buffer, count) = (self.buffer(), most.min(self.unwritten_links));
        let start = buffer.shape().links() - self.unwritten_links;
        for index in start..start + count {
            // SAFETY: I13. The layout has room for this many.
            unsafe { buffer.first_link().add(index).write(Atomic::new(END)) };
        }
        self.unwritten_links -= count;
        count
    }

    /// Writes the links that are left, and lets `change` edit the entries.
    #[inline]
    pub(super) fn edit<R>(&mut self, change: impl FnOnce(&mut Editor<'_, 'gc, K, V, M>) -> R) -> R {
        self.write_links(usize::MAX);
        // SAFETY: I13. The draft is borrowed mutably, and each edit is published below.
        let mut editor = unsafe { Editor::new(Some(self.buffer())) };
        let result = change(&mut editor);
        editor.publish();
        result
    }

    pub(super) fn size(&self) -> usize {
        self.allocation.size()
    }

    pub(super) fn leak(mut self) -> *mut u8 {
        self.write_links(usize::MAX);
        self.allocation.leak().as_ptr()
    }

    pub(super) fn into_allocation(self) -> Allocation {
        self.allocation
    }
}
