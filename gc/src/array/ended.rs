//! Entries that end because their key is closed or disconnected.
//!
//! Closing sets a bit beside the object, and disconnecting records the next serial number there.
//! Both add one to a count in the heap, and visit no array. Each array remembers the count at which
//! it last had no such entry, so it looks for them only when the count has changed. A long array
//! that is a little behind looks up the few objects that ended since, and any other reads its keys.
//!
//! An array that holds its keys until they are freed ignores both.

#![forbid(unsafe_code)]

use super::buffer::Index;
use super::storage::{OWES_HOOK, WAS_SEARCHED};
use super::{AnyWriter, Serial};
use crate::space::ObjectPtr;
use crate::sys::mode::primitives::Atomic;
use crate::sys::sync::Ordering::{Acquire, Relaxed, Release};
use crate::{Gc, Mode, Mutation};

/// How many of the latest objects to end the heap remembers.
const RECENT: usize = if cfg!(any(miri, fuzzing)) { 4 } else { 256 };
/// Looking up one key costs about as much as reading this many.
const LOOKUP_COST: u64 = if cfg!(any(miri, fuzzing)) { 2 } else { 32 };

/// Closes `object` for the rest of its life, and says whether it was open.
pub fn mark_closed<'gc, T: ?Sized>(mc: &Mutation<'gc, impl Mode>, object: Gc<'gc, T>) -> bool {
    let was_open = object.object().close();
    if was_open {
        count_ended(mc, object.object());
    }
    was_open
}

/// Ends the entries that `object` has now in listener lists.
pub fn mark_disconnected<'gc, T: ?Sized>(mc: &Mutation<'gc, impl Mode>, object: Gc<'gc, T>) {
    object.object().disconnect(Serial::next(mc).0);
    count_ended(mc, object.object());
}

fn count_ended(mc: &Mutation<'_, impl Mode>, object: ObjectPtr) {
    let mut recent = mc.core().owners.recent.lock();
    if recent.len() == RECENT {
        recent.pop_back();
    }
    recent.push_front(object.addr());
    mc.core().closes.store(mc.core().closes.load(Relaxed) + 1, Release);
    drop(recent);
    note_ending(mc);
    // Its entries are no older than it is.
    mc.note_lost_object(object);
}

/// Makes the snapshots in use, on every thread, look closely at each entry that they have left.
pub(crate) fn note_ending(mc: &Mutation<'_, impl Mode>) {
    // An exchange, since it has to release what was done to whoever reads the new count.
    let endings = &mc.core().endings;
    let mut count = endings.load(Acquire);
    while let Err(newer) = endings.replace_if(count, count + 1) {
        count = newer;
    }
}

/// Whether [`mark_closed`] has been called on `object`.
#[inline]
pub fn is_marked_closed<'gc, T: ?Sized>(mc: &Mutation<'gc, impl Mode>, object: Gc<'gc, T>) -> bool {
    ended_count(mc) != 0 && object.object().is_closed()
}

/// How often an object has been closed or disconnected in this heap.
#[inline]
pub(super) fn ended_count(mc: &Mutation<'_, impl Mode>) -> u64 {
    mc.core().closes.load(Acquire)
}

impl<M: Mode> AnyWriter<'_, '_, M> {
    #[inline]
    pub(super) fn remove_ended(&mut self) {
        let (seen, count) = (self.array.storage.ended_seen.load(Relaxed), ended_count(self.mc));
        if seen != count {
            self.catch_up(seen, count);
        }
    }

    pub(super) fn close_gaps(&mut self) {
        // With one more removal before each reading, the entries skipped so far are half this square.
        let (removed, present) = (self.array.counts().removed(), self.array.counts().present());
        if u64::from(removed).pow(2) > 64 * u64::from(present.max(8)) {
            self.compact();
        }
    }

    #[inline(never)]
    fn catch_up(&mut self, seen: u64, count: u64) {
        let is_few = (count - seen).saturating_mul(LOOKUP_COST) < self.end() as u64;
        if !(is_few && self.remove_recently_ended(seen)) {
            self.mc.count_entry_steps(self.end());
            (0..self.end()).for_each(|index| self.remove_if_ended(index));
        }
        // A reader that sees the new count must find none of them, in any buffer that it can get.
        self.array.publish();
        self.array.storage.ended_seen.store(count, Release);
    }

    /// Looks up each object that has ended since the count was `seen`. Says whether it could.
    fn remove_recently_ended(&mut self, seen: u64) -> bool {
        let (mc, storage) = (self.mc, self.array.storage);
        if self.array.buffer().is_some_and(|buffer| buffer.index() == Index::None) {
            // An index costs several readings of the keys, so it waits until closing is repeated.
            if !storage.take(WAS_SEARCHED) {
                storage.set(WAS_SEARCHED);
                return false;
            }
            self.add_index(Index::ByKey);
        }
        let recent = mc.core().owners.recent.lock();
        let behind = ended_count(mc) - seen;
        let Some(buffer) = self.array.buffer().filter(|_| behind <= recent.len() as u64) else {
            return false;
        };
        let published = buffer.counts();
        for mut chain in recent.iter().take(behind as usize).filter_map(|&key| buffer.chain(key)) {
            while let Some((index, _)) = chain.next_in(published) {
                mc.count_entry_steps(1);
                self.remove_if_ended(index);
            }
        }
        true
    }

    #[inline]
    fn remove_if_ended(&mut self, index: usize) {
        let entry = self.array.slot(index).filter(|entry| entry.is_present());
        if entry.is_some_and(|entry| self.array.storage.has_ended(entry)) {
            self.has_removed |= self.array.remove(index);
            self.array.storage.set(OWES_HOOK);
        }
    }
}
