//! Memory from the global allocator, and what the system and sanitizers are told about it.

use std::alloc::{self, Layout};
use std::ops::Range;
use std::ptr::NonNull;

/// Owned, untyped memory.
#[derive(Debug)]
pub struct Allocation {
    start: NonNull<u8>,
    layout: Layout,
}

// SAFETY: I10. It is only bytes: freeing it drops no value.
unsafe impl Send for Allocation {}

impl Allocation {
    #[inline]
    pub(crate) fn try_new(layout: Layout) -> Option<Self> {
        assert!(layout.size() > 0);
        // SAFETY: I5. The size is not zero.
        NonNull::new(unsafe { alloc::alloc(layout) }).map(|start| Self { start, layout })
    }

    #[inline]
    pub(crate) fn start(&self) -> NonNull<u8> {
        self.start
    }

    #[inline]
    pub(crate) fn size(&self) -> usize {
        self.layout.size()
    }

    #[inline]
    pub(crate) fn leak(self) -> NonNull<u8> {
        std::mem::ManuallyDrop::new(self).start
    }

    /// # Safety
    ///
    /// `start` came from [`Self::leak`] with this layout, and is reclaimed once.
    #[inline]
    pub(crate) unsafe fn reclaim(start: NonNull<u8>, layout: Layout) -> Self {
        Self { start, layout }
    }

    /// Changes the size and keeps the contents, or says that there is no memory. It may move.
    pub(crate) fn try_resize(&mut self, size: usize) -> bool {
        let layout = Layout::from_size_align(size, self.layout.align()).ok().filter(|_| size > 0);
        let Some(layout) = layout else { return false };
        // SAFETY: I5. We own this memory, which has this layout, and the new size makes a valid one.
        let start = unsafe { alloc::realloc(self.start.as_ptr(), self.layout, size) };
        NonNull::new(start).inspect(|&start| (self.start, self.layout) = (start, layout)).is_some()
    }

    /// Hands the whole pages in `range` to the system, which `free` alone may never do. What they
    /// held is lost.
    pub(crate) fn discard(&self, _range: Range<usize>) {
        #[cfg(all(target_os = "linux", not(miri)))]
        self.advise(_range, libc::MADV_DONTNEED);
    }

    /// Asks the system for the whole pages in `range` now, which is quicker than a fault for each.
    pub(crate) fn populate(&self, _range: Range<usize>) {
        #[cfg(all(target_os = "linux", not(miri)))]
        self.advise(_range, libc::MADV_POPULATE_WRITE);
    }

    /// Asks for huge pages, if it is large enough to fill some. In memory that is read at random, most
    /// of the time otherwise goes on translating addresses.
    pub(crate) fn prefer_huge_pages(&self) {
        #[cfg(all(target_os = "linux", not(miri)))]
        if self.size() >= 8 << 20 {
            self.advise(0..self.size(), libc::MADV_HUGEPAGE);
        }
    }

    /// It is only advice, so a refusal changes nothing.
    #[cfg(all(target_os = "linux", not(miri)))]
    fn advise(&self, range: Range<usize>, advice: libc::c_int) {
        assert!(range.start <= range.end && range.end <= self.size());
        let page = page_bytes();
        let start = self.start.as_ptr().wrapping_add(range.start);
        let skip = start.align_offset(page).min(range.len());
        let length = (range.len() - skip) / page * page;
        // SAFETY: I5. These whole pages lie inside untyped memory that we own.
        unsafe { libc::madvise(start.add(skip).cast(), length, advice) };
    }
}

/// The unit in which [`Allocation::discard`] works, which is a power of two.
pub(crate) fn page_bytes() -> usize {
    #[cfg(all(target_os = "linux", not(miri)))]
    // SAFETY: I5. `sysconf` reads a constant.
    return unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
    #[cfg(not(all(target_os = "linux", not(miri))))]
    1
}

/// Starts loading `_address` into the cache. It need not be valid.
#[inline(always)]
pub(crate) fn prefetch(_address: *const u8) {
    #[cfg(all(target_arch = "x86_64", not(miri)))]
    // SAFETY: I5. It is only a hint, which cannot fault, and every x86-64 has the instruction.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(_address.cast());
    }
}

/// Whether [`Allocation::discard`] does anything.
pub(crate) const CAN_DISCARD: bool = cfg!(all(target_os = "linux", not(miri)));

/// Has the C allocator give up its free pages. glibc keeps all that lie below its last allocation.
pub(crate) fn trim_allocator() {
    #[cfg(all(target_os = "linux", target_env = "gnu", not(miri)))]
    // SAFETY: I14. It touches only free memory, under the allocator's own locks.
    unsafe {
        libc::malloc_trim(0);
    }
}

impl Drop for Allocation {
    #[inline]
    fn drop(&mut self) {
        allow_access(self.start, self.size());
        // SAFETY: I5. We own this memory, which was allocated with this layout.
        unsafe { alloc::dealloc(self.start.as_ptr(), self.layout) }
    }
}

#[cfg(ephemeron_asan)]
// SAFETY: I5. Both only write the sanitizer's shadow memory.
unsafe extern "C" {
    safe fn __asan_poison_memory_region(start: *const u8, bytes: usize);
    safe fn __asan_unpoison_memory_region(start: *const u8, bytes: usize);
}

/// Makes AddressSanitizer report any use of these bytes.
#[inline]
pub(crate) fn forbid_access(_start: NonNull<u8>, _bytes: usize) {
    #[cfg(ephemeron_asan)]
    __asan_poison_memory_region(_start.as_ptr(), _bytes);
}

/// Undoes [`forbid_access`].
#[inline]
pub(crate) fn allow_access(_start: NonNull<u8>, _bytes: usize) {
    #[cfg(ephemeron_asan)]
    __asan_unpoison_memory_region(_start.as_ptr(), _bytes);
}
