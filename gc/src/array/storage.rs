//! The state of an ephemeron array of any type, its lock, and the one way that it changes buffers.

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::ops::{Deref, DerefMut};

use super::buffer::{Buffer, Draft, Editor, Format, Index, Slot};
use super::{Hook, Retention, Serial, ended_count};
use crate::space::ObjectPtr;
use crate::sys::Allocation;
use crate::sys::mode::Admitted;
use crate::sys::mode::primitives::{Atomic, Latch};
use crate::sys::sync::Ordering::{Acquire, Release};
use crate::{Gc, Mode, Mutation};

/// What the collection in progress has yet to do with an array.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Phase {
    Idle,
    /// It has reached the array, and will clear it.
    Enrolled,
    /// It has begun to clear or compact the array.
    Clearing,
}

/// Nothing has been appended since the marker saw the array: its write barrier.
pub(super) const IS_TRACED: u8 = 1;
/// Closing has removed entries, and `on_emptied` has not been considered since.
pub(super) const OWES_HOOK: u8 = 2;
/// All its keys have been read, to find the entries of a few objects that had ended.
pub(super) const WAS_SEARCHED: u8 = 4;
/// Its user keeps records elsewhere that have to go with its entries.
pub(super) const HAS_COMPANIONS: u8 = 8;
/// A collection has removed entries with lost keys since the array last grew.
pub(super) const LOST_KEYS: u8 = 16;
/// The marking in progress has scanned a weak key that it had not reached, so clearing has work.
pub(super) const HAS_DOUBTFUL_KEYS: u8 = 32;

/// No array needs both, and a word for each would put every event in a larger size class.
union Extra<'gc, M: Mode> {
    on_emptied: Gc<'gc, Hook<'gc, M>>,
    in_use_since: ManuallyDrop<M::U64>,
}

/// The cells are written under the latch or in a pause, and `phase` only in a pause.
pub(super) struct Storage<'gc, M: Mode> {
    buffer: M::Pointer,
    /// The heap's count of ended objects when the array was last known to have none of their entries.
    pub(super) ended_seen: M::U64,
    extra: Extra<'gc, M>,
    /// Which field `extra` has.
    has_hook: bool,
    /// Whether the values are [`Numbered`](super::Numbered) subscriptions, which disconnecting ends.
    has_subscriptions: bool,
    /// Entries before this have survived a collection, and so have their keys and values. During
    /// clearing, it is how far that has got.
    pub(super) survived: Cell<u32>,
    /// Entries before this are in generation 2.
    pub(super) old: Cell<u32>,
    flags: Cell<u8>,
    pub(super) phase: Cell<Phase>,
    pub(super) retention: Retention,
    latch: M::Latch,
}

// SAFETY: I10. Every use takes a `Mutation`, and the values were admitted to its mode.
unsafe impl<M: Mode> Send for Storage<'_, M> {}
// SAFETY: I10. As for `Send`.
unsafe impl<M: Mode> Sync for Storage<'_, M> {}

impl<'gc, M: Mode> Storage<'gc, M> {
    /// # Safety
    ///
    /// With `has_subscriptions`, its values will have the layout of a `Numbered<Opaque>`.
    #[inline]
    #[track_caller]
    pub(super) unsafe fn new(
        mc: &Mutation<'gc, M>,
        retention: Retention,
        on_emptied: Option<Hook<'gc, M>>,
        has_subscriptions: bool,
    ) -> Self {
        Self {
            buffer: Atomic::new(std::ptr::null_mut()),
            ended_seen: Atomic::new(ended_count(mc)),
            has_hook: on_emptied.is_some(),
            extra: match on_emptied {
                Some(hook) => {
                    Extra { on_emptied: mc.alloc_admitted(hook, Admitted::thread_safe()) }
                }
                None => Extra { in_use_since: ManuallyDrop::new(Atomic::new(0)) },
            },
            has_subscriptions,
            survived: Cell::new(0),
            old: Cell::new(0),
            flags: Cell::new(0),
            phase: Cell::new(Phase::Idle),
            retention,
            latch: M::Latch::default(),
        }
    }

    #[inline]
    pub(super) fn set(&self, flag: u8) {
        self.flags.update(|flags| flags | flag);
    }

    #[inline]
    pub(super) fn has(&self, flag: u8) -> bool {
        self.flags.get() & flag != 0
    }

    /// Clears `flag`, and says whether it was set.
    #[inline]
    pub(super) fn take(&self, flag: u8) -> bool {
        let was_set = self.has(flag);
        if was_set {
            self.flags.update(|flags| flags & !flag);
        }
        was_set
    }

    /// Whether the entry at `index` is not in generation 2, nor about to be.
    #[inline]
    pub(super) fn is_recent(&self, index: usize) -> bool {
        let end = if self.phase.get() == Phase::Enrolled { &self.survived } else { &self.old };
        index >= end.get() as usize
    }

    /// Whether no entry that is read from here on is waiting to be cleared, as dead or as ended.
    #[inline(always)]
    pub(super) fn is_settled(&self, mc: &Mutation<'gc, M>) -> bool {
        self.phase.get() == Phase::Idle && self.ended_seen.load(Acquire) == ended_count(mc)
    }

    /// Whether an entry of `buffer` that was present in this scope has not ended, and has a key that is
    /// not lost (I8).
    #[inline(never)]
    pub(super) fn can_hand_out(&self, buffer: Buffer<'_, M>, entry: Slot<'_, M>) -> bool {
        let is_lost = self.phase.get() != Phase::Idle
            && buffer.has_scanned(entry)
            && self.is_lost(entry.key());
        !is_lost && !self.has_ended(entry)
    }

    /// Whether the collection in progress has decided to remove the entries that it saw under `key`.
    #[inline]
    pub(super) fn is_lost(&self, key: Option<ObjectPtr>) -> bool {
        key.zip(self.retention.weakness()).is_some_and(|(key, weakness)| key.is_lost_to(weakness))
    }

    /// Whether closing has ended the entries under `key`.
    #[inline]
    pub(super) fn is_closed(&self, key: Option<ObjectPtr>) -> bool {
        self.retention != Retention::UntilFreed && key.is_some_and(ObjectPtr::is_closed)
    }

    /// Whether closing or disconnecting has ended `entry`, which is this array's and was present in
    /// this scope or pause.
    #[inline]
    pub(super) fn has_ended(&self, entry: Slot<'_, M>) -> bool {
        let is_disconnected = |key: ObjectPtr| {
            // SAFETY: I13. Whoever set the flag promised that layout.
            self.has_subscriptions && unsafe { entry.serial() }.0 < key.disconnected_at()
        };
        let key = entry.key();
        self.is_closed(key) || key.is_some_and(is_disconnected)
    }

    #[inline]
    pub(super) fn on_emptied(&self) -> Option<Gc<'gc, Hook<'gc, M>>> {
        // SAFETY: I13. The flag says which field was written, and neither changes afterwards.
        if self.has_hook { Some(unsafe { self.extra.on_emptied }) } else { None }
    }

    #[inline]
    fn first_serial(&self) -> Option<&M::U64> {
        // SAFETY: I13. As in `on_emptied`.
        (!self.has_hook).then(|| unsafe { &*self.extra.in_use_since })
    }

    #[inline]
    pub(super) fn in_use_since(&self) -> Option<Serial> {
        self.first_serial().map(|serial| Serial(serial.load(Acquire)))
    }

    #[inline]
    pub(super) fn set_in_use_since(&self, first: Serial) {
        self.first_serial().inspect(|serial| serial.store(first.0, Release));
    }

    /// Takes the buffer of an array that is being dropped.
    ///
    /// # Safety
    ///
    /// Its entries have `format`.
    #[inline(never)]
    pub(super) unsafe fn take_buffer(&mut self, format: &'static Format) -> Option<Allocation> {
        let start = self.buffer.load(Acquire);
        self.buffer = Atomic::new(std::ptr::null_mut());
        // SAFETY: I13. The array is borrowed mutably, and no longer points to it.
        unsafe { Buffer::<M>::at(start, format).map(|buffer| buffer.into_allocation()) }
    }
}

/// The collector frees the buffer, to count it. This puts the object among those with destructors.
impl<M: Mode> Drop for Storage<'_, M> {
    fn drop(&mut self) {}
}

/// An array with the format of its entries, which is all that most of its code needs of their type.
#[derive(Clone, Copy)]
pub(super) struct AnyArray<'a, 'gc, M: Mode> {
    pub(super) storage: &'a Storage<'gc, M>,
    format: &'static Format,
}

impl<'a, 'gc, M: Mode> AnyArray<'a, 'gc, M> {
    /// # Safety
    ///
    /// The entries of `storage` have `format`.
    #[inline(always)]
    pub(super) unsafe fn new(storage: &'a Storage<'gc, M>, format: &'static Format) -> Self {
        Self { storage, format }
    }

    /// The current buffer, which stays readable until the scope ends.
    #[inline]
    pub(super) fn buffer(self, mc: &Mutation<'gc, M>) -> Option<Buffer<'a, M>> {
        mc.pin();
        self.protected_buffer()
    }

    /// The same, for a pause or for a scope that has [pinned](Mutation::pin) itself. Only those have a
    /// `&Storage`, and it outlasts neither (I13).
    #[inline]
    pub(super) fn protected_buffer(self) -> Option<Buffer<'a, M>> {
        // SAFETY: I13. A replaced buffer is freed only after the pinned scopes that could read it.
        unsafe { Buffer::at(self.storage.buffer.load(Acquire), self.format) }
    }

    #[inline]
    pub(super) fn lock(self) -> Locked<'a, 'gc, M> {
        let _held = self.storage.latch.acquire();
        // SAFETY: I13. The editor goes with the latch, and publishes before releasing it.
        let editor = unsafe { Editor::new(self.protected_buffer(), self.format) };
        Locked { editor, storage: self.storage, _held }
    }
}

/// An array whose latch is held. Dropping it publishes the changes.
pub(super) struct Locked<'a, 'gc, M: Mode> {
    editor: Editor<'a, M>,
    pub(super) storage: &'a Storage<'gc, M>,
    _held: <M::Latch as Latch>::Guard<'a>,
}

impl<M: Mode> Locked<'_, '_, M> {
    /// Points the array and the editor to `new`. The caller sees to the old buffer.
    #[inline(always)]
    fn switch_to(&mut self, new: Option<Draft<M>>) {
        let format = self.format();
        let start = new.map_or(std::ptr::null_mut(), |new| new.leak(format));
        self.storage.buffer.store(start, Release);
        // SAFETY: I13. The latch is held, and the buffer is new and has this format.
        self.editor = unsafe { Editor::new(Buffer::at(start, format), format) };
    }

    /// Gives the array its first buffer, or its first since it was emptied.
    #[inline(always)]
    pub(super) fn install_first(&mut self, new: Draft<M>) {
        assert!(self.buffer().is_none());
        self.switch_to(Some(new));
    }

    /// Grows the buffer without copying its entries one by one, where no reader can have it and it has
    /// no index to rebuild. Says whether it did.
    pub(super) fn enlarge(&mut self, capacity: u32) -> bool {
        let is_private = self.buffer().is_some_and(|it| !M::SHARED && it.header().shown.get() == 0);
        let Some(old) = self.buffer().filter(|it| is_private && it.index() == Index::None) else {
            return false;
        };
        self.publish();
        // SAFETY: I13. On one thread, only a snapshot holds on to a buffer, and none has had this one.
        // The latch is held, and nothing uses the array or the editor until both have the new buffer.
        self.switch_to(Some(unsafe { Draft::enlarged(old, capacity) }));
        self.buffer().is_some_and(|buffer| buffer.capacity() == capacity)
    }

    /// Gives the array `new`, which has the present entries. `moved` maps an old position to a new.
    ///
    /// Returns the old buffer, which a scope has to retire and a pause may free.
    pub(super) fn install(
        &mut self,
        mut new: Option<Draft<M>>,
        moved: &dyn Fn(u32) -> u32,
    ) -> Option<Allocation> {
        let (storage, old) = (self.storage, self.buffer());
        for position in [&storage.survived, &storage.old] {
            position.update(moved);
        }
        if let Some((old, new)) = old.map(Buffer::header).zip(new.as_mut()) {
            new.edit(|new| {
                let new = new.buffer().expect("a draft is a buffer").header();
                new.scanned.set(moved(old.scanned.get()));
            });
        }
        self.publish();
        self.switch_to(new);
        // SAFETY: I13. The latch is held, and the old buffer has just been replaced.
        old.map(|old| unsafe { old.into_allocation() })
    }
}

impl<'a, M: Mode> Deref for Locked<'a, '_, M> {
    type Target = Editor<'a, M>;

    #[inline]
    fn deref(&self) -> &Self::Target {
        &self.editor
    }
}

impl<M: Mode> DerefMut for Locked<'_, '_, M> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.editor
    }
}

impl<M: Mode> Drop for Locked<'_, '_, M> {
    #[inline]
    fn drop(&mut self) {
        // A store would take the line from every thread that reads it.
        if !M::SHARED || self.buffer().is_some_and(|buffer| buffer.counts() != self.counts()) {
            self.publish();
        }
    }
}
