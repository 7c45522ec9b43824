//! The ephemeron array, the one mechanism behind tables and listener lists.
//!
//! It is an ordered list of `(key, value)` entries in which a value lives only as long as both the
//! array and its key. Entries are appended, stamped when removed, and squeezed out when most are
//! gone, by copying to a new buffer. So a reader needs no lock, and old entries never need a
//! second look from a young collection.

mod buffer;
mod cancellation;
mod closed;
mod collect;
mod crowd;
mod erased;
mod lazy;
mod numbered;
mod snapshot;
mod storage;
mod writer;

use std::fmt;

pub(crate) use buffer::Entry;
use buffer::{Buffer, address};
pub use cancellation::{Cancellations, Watch, cancel};
use closed::close_count;
pub use closed::{is_marked_closed, mark_closed};
pub use erased::{AnyList, AnyWriter};
pub use lazy::LazyArray;
pub use numbered::Numbered;
pub(crate) use snapshot::Unchanged;
pub use snapshot::{Snapshot, Standing};
use storage::Storage;
pub use writer::Writer;

use crate::delegate::Callee;
use crate::heap::or_panic;
use crate::space::Weakness;
use crate::sys::mode::Admitted;
use crate::sys::mode::primitives::{Atomic, Latch};
use crate::sys::sync::Ordering::Acquire;
use crate::{Gc, Mode, Mutation, Trace};

/// The most entries in one table or listener list.
pub const MAX_ENTRIES: usize = 1 << 30;

/// How an array holds its keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Retention {
    /// It keeps them alive.
    Strong,
    /// An entry goes when its key becomes unreachable, before any finalizer runs.
    UntilUnreachable,
    /// An entry goes when its key is freed.
    UntilFreed,
}

impl Retention {
    #[inline]
    fn weakness(self) -> Option<Weakness> {
        match self {
            Self::Strong => None,
            Self::UntilUnreachable => Some(Weakness::Short),
            Self::UntilFreed => Some(Weakness::Long),
        }
    }
}

/// A copy of an entry.
#[expect(missing_debug_implementations, reason = "keys need not be `Debug`")]
pub struct Item<'gc, K: ?Sized + 'gc, V> {
    /// What the entry's life depends on.
    pub key: Option<Gc<'gc, K>>,
    /// What it holds.
    pub value: V,
}

/// A pointer to an ephemeron array. Values are `Copy`, so they have no cells and no destructors.
#[derive(Trace)]
#[trace(crate = crate)]
pub struct EphemeronArray<'gc, K: ?Sized + 'gc, V: 'gc, M: Mode>(Gc<'gc, Storage<'gc, K, V, M>>);

// SAFETY: I10. Every use takes a `Mutation`, and the values were admitted to its mode.
unsafe impl<K: ?Sized, V, M: Mode> Send for EphemeronArray<'_, K, V, M> {}
// SAFETY: I10. As for `Send`.
unsafe impl<K: ?Sized, V, M: Mode> Sync for EphemeronArray<'_, K, V, M> {}

impl<'gc, K: ?Sized, V: Trace<'gc> + Copy, M: Mode> EphemeronArray<'gc, K, V, M> {
    /// An empty array. `on_emptied` runs after a collection that removed its last entry.
    #[track_caller]
    pub fn new(
        mc: &Mutation<'gc, M>,
        retention: Retention,
        _: Admitted<V, M>,
        on_emptied: Option<Callee<'gc, (), (), M>>,
    ) -> Self {
        let on_emptied = on_emptied.map(|hook| mc.alloc_admitted(hook, Admitted::thread_safe()));
        let vtable = const { &Storage::<K, V, M>::VTABLE };
        // SAFETY: I5, I10. It is the vtable of this storage, whose values are admitted.
        Self(or_panic(unsafe {
            mc.place(Storage::new(retention, on_emptied, close_count(mc)), vtable)
        }))
    }
}

impl<'gc, K: ?Sized, V: Copy, M: Mode> EphemeronArray<'gc, K, V, M> {
    /// The number of entries, including dead ones that the collector has not reached.
    #[inline]
    pub fn len(self, _: &Mutation<'gc, M>) -> usize {
        self.0.buffer().map_or(0, |buffer| buffer.counts().present() as usize)
    }

    /// Where it is, as reports know it.
    pub fn address(self) -> usize {
        self.0.object().addr()
    }

    /// How it holds its keys.
    pub fn retention(self, _: &Mutation<'gc, M>) -> Retention {
        self.0.retention
    }

    /// A word that the array's user may [set](Writer::set_tag).
    #[inline]
    pub fn tag(self, _: &Mutation<'gc, M>) -> u64 {
        self.0.tag.load(Acquire)
    }

    /// The newest value under `key`, without a lock. It is quick if writers [find](Writer::find)
    /// before they append, which keeps an index.
    #[inline]
    pub fn get(self, _: &Mutation<'gc, M>, key: Gc<'gc, K>) -> Option<V> {
        let wanted = address(Some(key));
        loop {
            let buffer = self.0.buffer()?;
            let (entries, counts) = buffer.read();
            // The caller holds the key, so an entry under its address is not waiting to be cleared.
            let is_match = |entry: &Entry<'gc, K, V, M>| {
                entry.address() == wanted && counts.includes(entry.stamp.load(Acquire))
            };
            let Some(mut link) = buffer.bucket(wanted) else {
                return entries.iter().rev().find(|entry| is_match(entry)).map(|entry| entry.value);
            };
            // SAFETY: I13. The links are this buffer's.
            while let Some((_, entry)) = unsafe { buffer.follow(link) } {
                if is_match(entry) {
                    return Some(entry.value);
                }
                link = &entry.next;
            }
            // A writer may have unlinked the entry under us, after adding its replacement.
            if !M::SHARED || Buffer::counts(buffer) == counts {
                return None;
            }
        }
    }

    /// The entries as they are now.
    #[inline]
    pub fn snapshot<'a>(self, mc: &'a Mutation<'gc, M>) -> Snapshot<'a, 'gc, K, V, M> {
        Snapshot::of(mc, Some(Gc::get_ref(self.0)))
    }

    /// Whether anything has been closed since [`Writer::remove_closed`] last ran.
    #[inline]
    pub fn may_have_closed_keys(self, mc: &Mutation<'gc, M>) -> bool {
        self.0.closes_seen.load(Acquire) != close_count(mc)
    }

    /// Runs the `on_emptied` hook, if there is one and no entry is left.
    #[inline]
    pub fn notify_if_empty(self, mc: &Mutation<'gc, M>) {
        if let Some(hook) = self.0.on_emptied.filter(|_| self.len(mc) == 0) {
            hook.call(mc, &());
        }
    }

    /// Runs `change` with the array locked against other writers. It must call no user code.
    #[inline]
    pub fn write<R>(
        self,
        mc: &Mutation<'gc, M>,
        change: impl FnOnce(&mut Writer<'_, 'gc, K, V, M>) -> R,
    ) -> R {
        let _held = self.0.latch.acquire();
        // SAFETY: I13. The writer is dropped before the latch, and cannot leave `change`.
        let mut writer = unsafe { Writer::new(mc, self.0) };
        change(&mut writer)
    }
}

impl<K: ?Sized, V, M: Mode> Clone for EphemeronArray<'_, K, V, M> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<K: ?Sized, V, M: Mode> Copy for EphemeronArray<'_, K, V, M> {}

impl<K: ?Sized, V, M: Mode> fmt::Debug for EphemeronArray<'_, K, V, M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "EphemeronArray({:p})", self.0)
    }
}
