//! The memory of an ephemeron array: a header, the entries, and optional hash indexes.
//!
//! One writer appends and stamps; any number of readers take no lock. An entry never changes but
//! for its stamp and its chain link, and becomes visible when the counts are published.

use std::alloc::Layout;
use std::marker::PhantomData;
use std::ptr::NonNull;

use crate::sys::Allocation;
use crate::sys::mode::primitives::Atomic;
use crate::sys::sync::Ordering::{Acquire, Relaxed, Release};
use crate::{Gc, Mode};

/// The stamp of an entry that is in the array. A removed one has its place in the order of removal.
pub(super) const PRESENT: u32 = 0;
/// The stamp of an entry that was copied to a newer buffer, where it may since have been removed.
pub(super) const MOVED: u32 = u32::MAX;
/// Ends a hash chain.
pub(super) const END: u32 = u32::MAX;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Counts {
    pub(super) appended: u32,
    pub(super) removed: u32,
}

impl Counts {
    #[inline]
    pub(super) fn present(self) -> u32 {
        self.appended - self.removed
    }

    /// Whether an entry with `stamp` was still present when these counts were published.
    #[inline]
    pub(super) fn includes(self, stamp: u32) -> bool {
        stamp.wrapping_sub(1) >= self.removed
    }
}

pub(crate) struct Entry<'gc, K: ?Sized, V, M: Mode> {
    /// Both dangle once the entry is removed and a pause has passed.
    pub(super) key: Option<Gc<'gc, K>>,
    pub(crate) value: V,
    pub(super) stamp: M::U32,
    pub(super) next: M::U32,
}

impl<K: ?Sized, V, M: Mode> Entry<'_, K, V, M> {
    #[inline]
    pub(crate) fn is_present(&self) -> bool {
        self.stamp.load(Relaxed) == PRESENT
    }

    #[inline]
    pub(super) fn address(&self) -> usize {
        address(self.key)
    }
}

#[inline]
pub(super) fn address<K: ?Sized>(key: Option<Gc<'_, K>>) -> usize {
    key.map_or(0, |key| Gc::as_ptr(key).addr())
}

/// What a buffer can be searched by, other than by reading it all.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Index {
    None,
    ByKey,
    /// Also has the links that `crowd.rs` uses.
    ByKeyAndValue,
}

/// A bit that no capacity has. A field of its own would make every buffer larger.
const HAS_VALUE_LINKS: u32 = 1 << 31;

struct Header<M: Mode> {
    counts: M::U64,
    /// The capacity, and `HAS_VALUE_LINKS`.
    capacity: u32,
    buckets: u32,
}

/// A buffer that stays allocated for `'a` (I13).
pub(super) struct Buffer<'a, 'gc, K: ?Sized, V, M: Mode> {
    start: NonNull<u8>,
    entries: PhantomData<&'a Entry<'gc, K, V, M>>,
}

impl<'a, 'gc, K: ?Sized, V, M: Mode> Buffer<'a, 'gc, K, V, M> {
    const ENTRIES_AT: usize =
        size_of::<Header<M>>().next_multiple_of(align_of::<Entry<'gc, K, V, M>>());

    /// The bytes that [`Self::allocate`] would take, or `usize::MAX` if they cannot be counted.
    pub(super) fn size(capacity: u32, index: Index) -> usize {
        Self::layout(capacity, index).map_or(usize::MAX, |layout| layout.size())
    }

    fn layout(capacity: u32, index: Index) -> Option<Layout> {
        let entries = Layout::array::<Entry<'gc, K, V, M>>(capacity as usize).ok()?;
        let buckets = bucket_count(capacity, index) as usize;
        let links = buckets.checked_add(value_link_count(capacity, index))?;
        let links = Layout::array::<M::U32>(links).ok()?;
        Some(Layout::new::<Header<M>>().extend(entries).ok()?.0.extend(links).ok()?.0)
    }

    pub(super) fn allocate(capacity: u32, index: Index) -> Option<Self> {
        assert!(capacity < HAS_VALUE_LINKS, "the top bit of a capacity is a flag");
        let start = Allocation::try_new(Self::layout(capacity, index)?)?.leak();
        let buckets = bucket_count(capacity, index);
        let links = buckets as usize + value_link_count(capacity, index);
        let capacity = capacity | if index == Index::ByKeyAndValue { HAS_VALUE_LINKS } else { 0 };
        let buffer = Self { start, entries: PhantomData };
        // SAFETY: I13. The layout has room for the header and for this many links.
        unsafe {
            start.cast().write(Header::<M> { counts: Atomic::new(0), capacity, buckets });
            (0..links).for_each(|i| buffer.buckets().add(i).write(Atomic::new(END)));
        }
        Some(buffer)
    }

    /// # Safety
    ///
    /// `start` is null, or came from [`Self::start`] and stays allocated for `'a`.
    #[inline]
    pub(super) unsafe fn at(start: *mut u8) -> Option<Self> {
        NonNull::new(start).map(|start| Self { start, entries: PhantomData })
    }

    pub(super) fn start(self) -> *mut u8 {
        self.start.as_ptr()
    }

    /// # Safety
    ///
    /// No array points to the buffer any more, and this is called once.
    pub(super) unsafe fn into_allocation(self) -> Allocation {
        let layout = Self::layout(self.capacity(), self.index()).expect("it was allocated");
        // SAFETY: I13. `allocate` leaked it with this layout.
        unsafe { Allocation::reclaim(self.start, layout) }
    }

    #[inline]
    fn header(self) -> &'a Header<M> {
        // SAFETY: I13. `allocate` wrote it.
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
    pub(super) fn counts(self) -> Counts {
        let word = self.header().counts.load(Acquire);
        Counts { appended: word as u32, removed: (word >> 32) as u32 }
    }

    /// # Safety
    ///
    /// `counts.appended` entries have been written.
    #[inline]
    pub(super) unsafe fn publish(self, counts: Counts) {
        self.header()
            .counts
            .store(u64::from(counts.removed) << 32 | u64::from(counts.appended), Release);
    }

    #[inline]
    fn first_entry(self) -> NonNull<Entry<'gc, K, V, M>> {
        // SAFETY: I13. The offset is inside the allocation.
        unsafe { self.start.add(Self::ENTRIES_AT).cast() }
    }

    #[inline]
    fn buckets(self) -> NonNull<M::U32> {
        // SAFETY: I13. They follow the entries, which are at least as aligned.
        unsafe { self.first_entry().add(self.capacity() as usize).cast() }
    }

    /// Words for the writer alone, all `END` at first: two for each entry, and one more.
    pub(super) fn value_links(self) -> &'a [M::U32] {
        let count = value_link_count(self.capacity(), self.index());
        // SAFETY: I13. `allocate` wrote that many after the buckets.
        unsafe {
            let first = self.buckets().add(self.header().buckets as usize);
            NonNull::slice_from_raw_parts(first, count).as_ref()
        }
    }

    /// The published entries, and the counts that go with them.
    #[inline]
    pub(super) fn read(self) -> (&'a [Entry<'gc, K, V, M>], Counts) {
        let counts = self.counts();
        // SAFETY: I13. They were written before these counts were published.
        (unsafe { self.entries(counts.appended) }, counts)
    }

    /// # Safety
    ///
    /// This thread has seen `count` entries written.
    #[inline]
    pub(super) unsafe fn entries(self, count: u32) -> &'a [Entry<'gc, K, V, M>] {
        // SAFETY: I13. Passed on from the caller.
        unsafe { NonNull::slice_from_raw_parts(self.first_entry(), count as usize).as_ref() }
    }

    /// The head of the chain for a key, if there is an index.
    #[inline]
    pub(super) fn bucket(self, address: usize) -> Option<&'a M::U32> {
        let index = hash(address).checked_rem(self.header().buckets)?;
        // SAFETY: I13. The index is below the number of buckets.
        Some(unsafe { self.buckets().add(index as usize).as_ref() })
    }

    /// The entry that `link` leads to, and its index.
    ///
    /// # Safety
    ///
    /// `link` is a bucket of this buffer, or the `next` of one of its entries.
    #[inline]
    pub(super) unsafe fn follow(self, link: &M::U32) -> Option<(u32, &'a Entry<'gc, K, V, M>)> {
        let index = link.load(Acquire);
        // SAFETY: I13. An entry is written before a link to it is released.
        (index != END).then(|| (index, unsafe { self.first_entry().add(index as usize).as_ref() }))
    }

    /// Writes entry `index` and puts it at the head of its chain.
    ///
    /// # Safety
    ///
    /// This is the only writer, and `index` is the first unwritten entry and below the capacity.
    #[inline]
    pub(super) unsafe fn append(self, index: u32, key: Option<Gc<'gc, K>>, value: V) {
        let bucket = self.bucket(address(key));
        let mut link = bucket;
        // Dropping removed entries from the head keeps a key that is set again and again cheap.
        // SAFETY: I13. The links are this buffer's.
        while let Some((_, entry)) = link.and_then(|link| unsafe { self.follow(link) })
            && !entry.is_present()
        {
            link = Some(&entry.next);
        }
        let next = Atomic::new(link.map_or(END, |link| link.load(Relaxed)));
        let entry = Entry { key, value, stamp: Atomic::new(PRESENT), next };
        // SAFETY: I13. Passed on from the caller. No reader can reach this slot yet.
        unsafe { self.first_entry().add(index as usize).write(entry) };
        if let Some(bucket) = bucket {
            bucket.store(index, Release);
        }
    }
}

/// A prime, so that no stride between keys makes them collide.
fn bucket_count(capacity: u32, index: Index) -> u32 {
    let is_prime = |n: &u32| (2..=n.isqrt()).all(|divisor| !n.is_multiple_of(divisor));
    match index {
        Index::None => 0,
        _ => (2 * capacity + 1..).find(is_prime).expect("primes go on"),
    }
}

fn value_link_count(capacity: u32, index: Index) -> usize {
    if index == Index::ByKeyAndValue { 2 * capacity as usize + 1 } else { 0 }
}

/// Keeps addresses in order, unlike a scattering hash. Objects made together then never collide,
/// and a run of new keys touches few cache lines.
#[inline]
fn hash(address: usize) -> u32 {
    (address / 16) as u32
}

impl<K: ?Sized, V, M: Mode> Clone for Buffer<'_, '_, K, V, M> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<K: ?Sized, V, M: Mode> Copy for Buffer<'_, '_, K, V, M> {}
