//! Layer 5: the ephemeron array, an ordered list of `(key, value)` entries in which a value lives
//! only as long as both the array and its key. Every weak collection of the library is one.
//!
//! # Readers take no lock
//!
//! An entry is never overwritten. It is *appended*, later *stamped* with its place in the order of
//! removal, and in the end left behind when the rest move to a new buffer:
//!
//! ```text
//! append ──▶ present ──▶ removed (stamp 1, 2, ...)       by a writer, by closing or by a collection
//!               └──────▶ moved                           its copy in the new buffer is present
//! ```
//!
//! One word counts the entries appended and the entries removed, and a writer publishes it once.
//! So whoever loads that word has a [`Snapshot`]: the entries before the first count whose stamps
//! are not within the second. A replaced buffer lasts until the scopes that could read it end.
//!
//! A local heap knows which entries its snapshots have had. It takes back a last entry that none has,
//! and grows in place a buffer that none has.
//!
//! # Collections skip old entries
//!
//! Since entries are only appended, age is a position. Each is kept in step when entries move:
//!
//! ```text
//! 0 ───────── old ───────── survived ───────── scanned ───────── appended
//!   generation 2   generation 1     being collected     added since
//! ```
//!
//! The first push after a trace logs the array, and a collection scans it from the first entry that
//! is young enough. An entry that closing has ended is removed there and then. Once marking has ended,
//! the same range is cleared of lost keys, and a mostly empty array is compacted. All three go a
//! chunk at a time, with scopes in between.
//!
//! The invariant (I8): no entry is handed out that clearing will remove. Until an array is cleared,
//! readers ask the fate of the keys before `scanned`. They do not ask about later ones, which a
//! scope had in its hands: a key that was kept for its finalizer loses its old entries, and keeps
//! the new.

mod buffer;
mod collect;
mod compaction;
mod ended;
mod entry;
mod hook;
mod lazy;
mod numbered;
mod snapshot;
mod storage;
mod typed;
mod writer;

use std::fmt;

use ended::ended_count;
pub(crate) use ended::note_ending;
pub use ended::{is_marked_closed, mark_closed, mark_disconnected};
pub(crate) use entry::Entry;
pub use entry::Item;
use entry::address;
pub(crate) use hook::Hook;
pub use lazy::LazyArray;
pub use numbered::{Numbered, Serial, Serials, Site};
pub(crate) use snapshot::Unchanged;
pub use snapshot::{Presence, Snapshot};
pub use typed::AnyList;
use typed::Typed;
pub use writer::{AnyWriter, Writer};

use crate::space::Weakness;
use crate::sys::mode::primitives::Atomic;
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

/// A pointer to an ephemeron array. Values are `Copy`, so they have no cells and no destructors.
#[derive(Trace)]
#[trace(crate = crate)]
pub struct EphemeronArray<'gc, K: ?Sized + 'gc, V: 'gc, M: Mode>(Gc<'gc, Typed<'gc, K, V, M>>);

impl<'gc, K: ?Sized, V: Copy, M: Mode> EphemeronArray<'gc, K, V, M> {
    /// The number of entries, including dead ones that the collector has not reached.
    #[inline]
    pub fn len(self, mc: &Mutation<'gc, M>) -> usize {
        self.0.any().buffer(mc).map_or(0, |buffer| buffer.counts().present() as usize)
    }

    /// Where it is, as reports know it.
    pub fn address(self) -> usize {
        self.0.object().addr()
    }

    /// How it holds its keys.
    pub fn retention(self, _: &Mutation<'gc, M>) -> Retention {
        self.0.storage.retention
    }

    /// The first number that it was [given](Writer::push_numbered) after it was last empty. An array
    /// with a hook does not keep this.
    #[inline]
    pub fn in_use_since(self, _: &Mutation<'gc, M>) -> Option<Serial> {
        self.0.storage.in_use_since()
    }

    /// The newest value under `key`, without a lock. It is quick if writers [find](Writer::find)
    /// before they append, which keeps an index.
    #[inline]
    pub fn get(self, mc: &Mutation<'gc, M>, key: Gc<'gc, K>) -> Option<V> {
        self.0.get(mc, address(Some(key)))
    }

    /// A `part` of the value of its one entry, where that is quicker to tell than to take a snapshot.
    /// The caller is about to call it.
    #[inline(always)]
    pub fn sole<R>(self, mc: &Mutation<'gc, M>, part: impl FnOnce(V) -> R) -> Option<R> {
        Snapshot::sole(mc, Gc::get_ref(self.0)).map(|&value| part(value))
    }

    /// The entries as they are now.
    #[inline]
    pub fn snapshot<'a>(self, mc: &'a Mutation<'gc, M>) -> Snapshot<'a, 'gc, K, V, M> {
        Snapshot::of(mc, Some(Gc::get_ref(self.0)))
    }

    /// Whether anything has been closed or disconnected since [`Writer::remove_ended`] last ran.
    #[inline]
    pub fn may_have_ended_entries(self, mc: &Mutation<'gc, M>) -> bool {
        self.0.storage.ended_seen.load(Acquire) != ended_count(mc)
    }

    /// Runs the `on_emptied` hook, if there is one and no entry is left.
    #[inline]
    pub fn notify_if_empty(self, mc: &Mutation<'gc, M>) {
        if let Some(hook) = self.0.storage.on_emptied().filter(|_| self.len(mc) == 0) {
            hook.call(mc);
        }
    }

    /// Runs `change` with the array locked against other writers. It must call no user code.
    #[inline(always)]
    pub fn write<R>(
        self,
        mc: &Mutation<'gc, M>,
        change: impl FnOnce(&mut Writer<'_, 'gc, K, V, M>) -> R,
    ) -> R {
        change(&mut Writer::new(mc, self.0))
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
