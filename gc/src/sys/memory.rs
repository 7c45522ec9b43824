//! Memory from the global allocator, and what the system and sanitizers are told about it.

use std::alloc::{self, Layout};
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
    pub(crate) fn try_new(layout: Layout) -> Option<Self> {
        assert!(layout.size() > 0);
        // SAFETY: I5. The size is not zero.
        NonNull::new(unsafe { alloc::alloc(layout) }).map(|start| Self { start, layout })
    }

    pub(crate) fn start(&self) -> NonNull<u8> {
        self.start
    }

    pub(crate) fn size(&self) -> usize {
        self.layout.size()
    }

    pub(crate) fn leak(self) -> NonNull<u8> {
        std::mem::ManuallyDrop::new(self).start
    }

    /// # Safety
    ///
    /// `start` came from [`Self::leak`] with this layout, and is reclaimed once.
    pub(crate) unsafe fn reclaim(start: NonNull<u8>, layout: Layout) -> Self {
        Self { start, layout }
    }

    /// Frees the memory and hands its pages to the system, which `malloc` alone may never do.
    pub(crate) fn return_to_system(self) {
        #[cfg(all(target_os = "linux", not(miri)))]
        {
            // SAFETY: I5. `sysconf` reads a constant.
            let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
            let skip = self.start.align_offset(page).min(self.size());
            let length = (self.size() - skip) / page * page;
            // SAFETY: I5. These whole pages lie inside memory that we own and never read again.
            unsafe {
                libc::madvise(self.start.add(skip).as_ptr().cast(), length, libc::MADV_DONTNEED);
            }
        }
    }
}

impl Drop for Allocation {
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
