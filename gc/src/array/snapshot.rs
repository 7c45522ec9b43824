//! Reading all of an ephemeron array, as it was at one moment, without a lock.

use std::ptr;
use std::slice;

use rustc_hash::FxHashSet;

use super::Item;
use super::buffer::{Buffer, Counts, Entry, PRESENT};
use super::storage::Storage;
use crate::heap::or_panic;
use crate::mode::primitives::Atomic;
use crate::space::VTable;
use crate::sync::Ordering::Acquire;
use crate::trace::leaves;
use crate::{Mode, Mutation};

/// A stamp that no entry has, which sends them all down the careful path.
const NO_STAMP: u32 = u32::MAX - 1;

/// The entries that were present when it was taken, in order, whatever has happened since.
#[expect(missing_debug_implementations, reason = "it lives inside one call")]
pub struct Snapshot<'a, 'gc, K: ?Sized + 'gc, V, M: Mode> {
    entries: slice::Iter<'a, Entry<'gc, K, V, M>>,
    /// The stamp of an entry that needs no further check.
    plain: u32,
    counts: Counts,
    storage: Option<&'a Storage<'gc, K, V, M>>,
}

/// Whether an entry of a snapshot is known to be in its array still.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    /// It is.
    Present,
    /// It may have been removed since.
    Doubtful,
}

impl<'a, 'gc, K: ?Sized, V: Copy, M: Mode> Snapshot<'a, 'gc, K, V, M> {
    #[inline]
    pub(super) fn of(storage: Option<&'a Storage<'gc, K, V, M>>) -> Self {
        let (entries, counts) =
            storage.and_then(Storage::buffer).map(Buffer::read).unwrap_or_default();
        let plain = if storage.is_some_and(|s| s.is_enrolled.get()) { NO_STAMP } else { PRESENT };
        Self { entries: entries.iter(), plain, counts, storage }
    }

    /// Whether it was taken of an empty array.
    #[inline]
    pub fn was_empty(&self) -> bool {
        self.counts.present() == 0
    }
}

impl<'gc, K: ?Sized, V: Copy, M: Mode> Iterator for Snapshot<'_, 'gc, K, V, M> {
    type Item = (Item<'gc, K, V>, Standing);

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        loop {
            let entry = self.entries.next()?;
            let stamp = entry.stamp.load(Acquire);
            if stamp == self.plain {
                return Some((Item { key: entry.key, value: entry.value }, Standing::Present));
            }
            if self.counts.includes(stamp)
                && let Some(item) = self.storage?.item(entry)
            {
                return Some((item, Standing::Doubtful));
            }
        }
    }
}

/// Watches for tokens that [`cancel`] announces, so that a delivery can drop doubtful entries.
///
/// A removal alone does not reach a snapshot. To take effect at once, a writer removes and then
/// cancels; a reader starts watching and then takes its snapshot.
#[derive(Debug)]
pub struct Cancellations<'a, 'gc, M: Mode> {
    mc: &'a Mutation<'gc, M>,
    newest_seen: *mut u8,
    tokens: Option<Box<FxHashSet<u64>>>,
}

/// The log is a list of unreachable objects, which last until the next pause empties it.
struct Cancellation {
    token: u64,
    earlier: *mut u8,
}

leaves!(Cancellation);

/// Tells the deliveries in progress, on every thread, about `token`.
pub fn cancel<M: Mode>(mc: &Mutation<'_, M>, token: u64) {
    let log = &mc.core().cancellations;
    let mut earlier = log.load(Acquire);
    loop {
        let vtable = const { &VTable::of::<Cancellation>() };
        // SAFETY: I5, I10. It is the vtable of a `Cancellation`, which never changes.
        let node = mc.without_limit(|| {
            or_panic(unsafe { mc.place(Cancellation { token, earlier }, vtable) })
        });
        match log.replace_if(earlier, node.pointer().as_ptr().cast()) {
            Ok(_) => return,
            Err(newer) => earlier = newer,
        }
    }
}

impl<'a, 'gc, M: Mode> Cancellations<'a, 'gc, M> {
    /// Starts watching.
    #[inline]
    pub fn watch(mc: &'a Mutation<'gc, M>) -> Self {
        Self { mc, newest_seen: mc.core().cancellations.load(Acquire), tokens: None }
    }

    /// Whether any of `tokens` has been cancelled since watching began.
    #[cold]
    pub fn include(&mut self, tokens: [u64; 2]) -> bool {
        let newest = self.mc.core().cancellations.load(Acquire);
        let mut node = newest;
        while !ptr::eq(node, self.newest_seen) {
            // SAFETY: I3. The log only grows during a scope, and its nodes outlast the scope.
            let Cancellation { token, earlier } = unsafe { node.cast::<Cancellation>().read() };
            self.tokens.get_or_insert_default().insert(token);
            node = earlier;
        }
        self.newest_seen = newest;
        self.tokens.as_ref().is_some_and(|seen| tokens.iter().any(|token| seen.contains(token)))
    }
}
