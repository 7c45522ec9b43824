//! Closed objects, which an array treats as dead keys unless it holds them until they are freed.
//!
//! Closing sets a bit beside the object and adds one to a count in the heap. Each array remembers
//! the count at which it last had no closed key, so it looks at its keys' bits only when something
//! has been closed since. Nothing has to know which arrays hold a given key.

#![forbid(unsafe_code)]

use crate::sys::mode::primitives::Atomic;
use crate::sys::sync::Ordering::Acquire;
use crate::{Gc, Mode, Mutation};

/// Closes `object` for the rest of its life, and says whether it was open.
pub fn mark_closed<'gc, T: ?Sized>(mc: &Mutation<'gc, impl Mode>, object: Gc<'gc, T>) -> bool {
    let was_open = object.object().close();
    if was_open {
        count_one(&mc.core().closes);
        note_ending(mc);
        mc.note_garbage();
    }
    was_open
}

/// Makes the snapshots in use, on every thread, look closely at each entry that they have left.
pub(crate) fn note_ending(mc: &Mutation<'_, impl Mode>) {
    count_one(&mc.core().endings);
}

/// An exchange, since it has to release what was done to whoever reads the new count.
fn count_one(counter: &impl Atomic<u64>) {
    let mut count = counter.load(Acquire);
    while let Err(newer) = counter.replace_if(count, count + 1) {
        count = newer;
    }
}

/// Whether [`mark_closed`] has been called on `object`.
#[inline]
pub fn is_marked_closed<'gc, T: ?Sized>(mc: &Mutation<'gc, impl Mode>, object: Gc<'gc, T>) -> bool {
    close_count(mc) != 0 && object.object().is_closed()
}

/// How many objects have ever been closed in this heap.
#[inline]
pub(super) fn close_count(mc: &Mutation<'_, impl Mode>) -> u64 {
    mc.core().closes.load(Acquire)
}
