//! Marking the objects that are probably not in the cache.
//!
//! In a graph whose pointers lead all over the heap, loading an object and its mark bit takes far
//! longer than tracing it. So a pointer that leads far from the previous one waits in a short queue
//! while the processor fetches both, and the misses of several objects overlap.

use super::Marker;
use crate::space::ObjectPtr;

/// About as many objects as a processor can fetch at once.
const QUEUE_LEN: usize = 16;
/// The range of addresses, around the last distant object, in which others are marked at once.
/// In a model the order of marking must not depend on where the allocator puts blocks.
const NEAR_BYTES: usize = if cfg!(loom) { usize::MAX } else { 256 * 1024 };

/// Objects that have been reached and are not yet marked.
#[derive(Default)]
pub(super) struct Distant {
    near_start: usize,
    near_bytes: usize,
    queue: [Option<ObjectPtr>; QUEUE_LEN],
    oldest: usize,
    is_in_use: bool,
}

impl Distant {
    #[inline(always)]
    pub(super) fn is_near(&self, object: ObjectPtr) -> bool {
        object.addr().wrapping_sub(self.near_start) < self.near_bytes
    }

    /// Sends every pointer to [`Marker::reach_distant`] from now on.
    pub(super) fn forget_place(&mut self) {
        self.near_bytes = 0;
    }
}

impl Marker {
    #[inline(never)]
    pub(super) fn reach_distant(&mut self, object: ObjectPtr) {
        if self.has_revived {
            return self.reach_among_revived(object);
        } else if self.recent.sees_every_pointer() {
            return self.reach_recent(object);
        }
        object.prefetch();
        let distant = &mut self.distant;
        distant.near_start = object.addr().wrapping_sub(NEAR_BYTES / 2);
        (distant.near_bytes, distant.is_in_use) = (NEAR_BYTES, true);
        let fetched = distant.queue[distant.oldest % QUEUE_LEN].replace(object);
        distant.oldest = distant.oldest.wrapping_add(1);
        if let Some(fetched) = fetched {
            self.reach(fetched);
        }
    }

    /// Marks the objects that are waiting, and says whether there were any.
    #[inline]
    pub(super) fn flush_distant(&mut self) -> bool {
        let is_in_use = std::mem::take(&mut self.distant.is_in_use);
        if is_in_use {
            for index in 0..QUEUE_LEN {
                if let Some(object) = self.distant.queue[index].take() {
                    self.reach(object);
                }
            }
        }
        is_in_use
    }
}
