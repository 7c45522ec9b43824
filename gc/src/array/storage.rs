//! The heap object behind an ephemeron array, its lock, and the one way that it changes buffers.

use std::cell::Cell;
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;

use super::buffer::{Buffer, Draft, Editor, Index};
use super::entry::Entry;
use super::numbered::serial_of;
use super::{EphemeronArray, Numbered, Retention, Serial, ended_count};
use crate::collector::trace::Role;
use crate::collector::trace::visit::Note;
use crate::collector::{Clearing, VTable};
use crate::heap::or_panic;
use crate::space::ObjectPtr;
use crate::sys::Allocation;
use crate::sys::mode::Admitted;
use crate::sys::mode::primitives::{Atomic, Latch};
use crate::sys::sync::Ordering::{Acquire, Release};
use crate::{Gc, Invariant, Mode, Mutation, Trace, Tracer};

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

/// No array needs both, and a word for each would put every event in a larger size class.
union Extra<'gc, M: Mode> {
    on_emptied: Gc<'gc, Hook<'gc, M>>,
    in_use_since: ManuallyDrop<M::U64>,
}

/// The cells are written under the latch or in a pause, and `phase` only in a pause.
pub(super) struct Storage<'gc, K: ?Sized + 'gc, V, M: Mode> {
    buffer: M::Pointer,
    /// The heap's count of ended objects when the array was last known to have none of their entries.
    pub(super) ended_seen: M::U64,
    extra: Extra<'gc, M>,
    /// Which field `extra` has.
    has_hook: bool,
    /// Whether the values are [`Numbered`] subscriptions, which disconnecting ends.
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
    entries: Invariant<(V, K)>,
}

// SAFETY: I10. Every use takes a `Mutation`, and the values were admitted to its mode.
unsafe impl<K: ?Sized, V, M: Mode> Send for Storage<'_, K, V, M> {}
// SAFETY: I10. As for `Send`.
unsafe impl<K: ?Sized, V, M: Mode> Sync for Storage<'_, K, V, M> {}

impl<'gc, K: ?Sized, T: Trace<'gc> + Copy, M: Mode> EphemeronArray<'gc, K, Numbered<T>, M> {
    #[inline]
    #[track_caller]
    pub(crate) fn of_subscriptions(
        mc: &Mutation<'gc, M>,
        retention: Retention,
        _: Admitted<Numbered<T>, M>,
        on_emptied: Option<Hook<'gc, M>>,
    ) -> Self {
        Self::place(mc, retention, on_emptied, true)
    }
}

impl<'gc, K: ?Sized, V: Trace<'gc> + Copy, M: Mode> EphemeronArray<'gc, K, V, M> {
    #[track_caller]
    pub(crate) fn of_values(
        mc: &Mutation<'gc, M>,
        retention: Retention,
        _: Admitted<V, M>,
        on_emptied: Option<Hook<'gc, M>>,
    ) -> Self {
        Self::place(mc, retention, on_emptied, false)
    }

    #[inline]
    #[track_caller]
    fn place(
        mc: &Mutation<'gc, M>,
        retention: Retention,
        on_emptied: Option<Hook<'gc, M>>,
        has_subscriptions: bool,
    ) -> Self {
        let storage = Storage {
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
            entries: PhantomData,
        };
        let vtable = const { &VTable::of_scanned::<Storage<'gc, K, V, M>>() };
        // SAFETY: I5, I10. It is the vtable of this storage, whose values are admitted.
        Self(or_panic(unsafe { mc.place(storage, vtable) }))
    }
}

impl<'gc, K: ?Sized, V, M: Mode> EphemeronArray<'gc, K, V, M> {
    pub(crate) fn object(self) -> ObjectPtr {
        self.0.object()
    }

    /// # Safety
    ///
    /// `object` is that of an array of this type, which is alive in the heap of `'gc`.
    pub(crate) unsafe fn from_object(object: ObjectPtr) -> Self {
        // SAFETY: I1. Passed on from the caller.
        Self(unsafe { Gc::from_pointer(object.payload()) })
    }
}

impl<'gc, K: ?Sized, V: Copy, M: Mode> Storage<'gc, K, V, M> {
    /// The current buffer, which stays readable until the scope ends.
    #[inline]
    pub(super) fn buffer(&self, mc: &Mutation<'gc, M>) -> Option<Buffer<'_, 'gc, K, V, M>> {
        mc.pin();
        self.protected_buffer()
    }

    /// The same, for a pause or for a scope that has [pinned](Mutation::pin) itself. Only those have a
    /// `&Storage`, and it outlasts neither (I13).
    #[inline]
    pub(super) fn protected_buffer(&self) -> Option<Buffer<'_, 'gc, K, V, M>> {
        // SAFETY: I13. A replaced buffer is freed only after the pinned scopes that could read it.
        unsafe { Buffer::at(self.buffer.load(Acquire)) }
    }

    #[inline]
    pub(super) fn lock(&self) -> Locked<'_, 'gc, K, V, M> {
        let _held = self.latch.acquire();
        // SAFETY: I13. The editor goes with the latch, and publishes before releasing it.
        Locked { editor: unsafe { Editor::new(self.protected_buffer()) }, storage: self, _held }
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

    /// Whether no entry that is read from here on is waiting to be cleared, as dead or as ended.
    #[inline(always)]
    pub(super) fn is_settled(&self, mc: &Mutation<'gc, M>) -> bool {
        self.phase.get() == Phase::Idle && self.ended_seen.load(Acquire) == ended_count(mc)
    }

    /// Whether an entry of `buffer` that was present in this scope has not ended, and has a key that is
    /// not lost (I8).
    #[inline(never)]
    pub(super) fn can_hand_out(
        &self,
        buffer: Buffer<'_, 'gc, K, V, M>,
        entry: &Entry<'gc, K, V, M>,
    ) -> bool {
        let is_lost =
            self.phase.get() != Phase::Idle && buffer.has_scanned(entry) && self.is_lost(entry.key);
        !is_lost && !self.has_ended(entry)
    }

    /// Whether the collection in progress has decided to remove the entries that it saw under `key`.
    #[inline]
    pub(super) fn is_lost(&self, key: Option<Gc<'gc, K>>) -> bool {
        let weak_key = key.zip(self.retention.weakness());
        weak_key.is_some_and(|(key, weakness)| key.object().is_lost_to(weakness))
    }

    /// Whether closing has ended the entries under `key`.
    #[inline]
    pub(super) fn is_closed(&self, key: Option<Gc<'gc, K>>) -> bool {
        self.retention != Retention::UntilFreed && key.is_some_and(|key| key.object().is_closed())
    }

    /// Whether closing or disconnecting has ended `entry`, which was present in this scope or pause.
    #[inline]
    pub(super) fn has_ended(&self, entry: &Entry<'gc, K, V, M>) -> bool {
        let is_disconnected = |key: Gc<'gc, K>| {
            // SAFETY: I13. Only `of_subscriptions` sets the flag, and its values are `Numbered`.
            self.has_subscriptions
                && unsafe { serial_of(&entry.value) }.0 < key.object().disconnected_at()
        };
        self.is_closed(entry.key) || entry.key.is_some_and(is_disconnected)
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
    #[inline]
    pub(super) fn take_buffer(&mut self) -> Option<Allocation> {
        let start = self.buffer.load(Acquire);
        self.buffer = Atomic::new(std::ptr::null_mut());
        // SAFETY: I13. The array is borrowed mutably, and no longer points to it.
        unsafe { Buffer::<K, V, M>::at(start).map(|buffer| buffer.into_allocation()) }
    }
}

/// The collector frees the buffer, to count it. This puts the object among those with destructors.
impl<K: ?Sized, V, M: Mode> Drop for Storage<'_, K, V, M> {
    fn drop(&mut self) {}
}

/// An array whose latch is held. Dropping it publishes the changes.
pub(super) struct Locked<'a, 'gc, K: ?Sized + 'gc, V: Copy, M: Mode> {
    editor: Editor<'a, 'gc, K, V, M>,
    pub(super) storage: &'a Storage<'gc, K, V, M>,
    _held: <M::Latch as Latch>::Guard<'a>,
}

impl<'gc, K: ?Sized, V: Copy, M: Mode> Locked<'_, 'gc, K, V, M> {
    /// Gives the array its first buffer, or its first since it was emptied.
    #[inline(always)]
    pub(super) fn install_first(&mut self, new: Draft<'gc, K, V, M>) {
        assert!(self.buffer().is_none());
        self.storage.buffer.store(new.leak(), Release);
        // SAFETY: I13. The latch is held, and the buffer is new.
        self.editor = unsafe { Editor::new(self.storage.protected_buffer()) };
    }

    /// Grows the buffer without copying its entries one by one, where no reader can have it and it has
    /// no index to rebuild. Says whether it did.
    pub(super) fn enlarge(&mut self, capacity: u32) -> bool {
        let storage = self.storage;
        let is_private = self.buffer().is_some_and(|it| !M::SHARED && it.header().shown.get() == 0);
        let Some(old) = self.buffer().filter(|it| is_private && it.index() == Index::None) else {
            return false;
        };
        self.publish();
        // SAFETY: I13. On one thread, only a snapshot holds on to a buffer, and none has had this one.
        // The latch is held, and nothing uses the array or the editor until both have the new buffer.
        unsafe {
            storage.buffer.store(Draft::enlarged(old, capacity).leak(), Release);
            self.editor = Editor::new(storage.protected_buffer());
        }
        self.buffer().is_some_and(|buffer| buffer.capacity() == capacity)
    }

    /// Gives the array `new`, which has the present entries. `moved` maps an old position to a new.
    ///
    /// Returns the old buffer, which a scope has to retire and a pause may free.
    pub(super) fn install(
        &mut self,
        mut new: Option<Draft<'gc, K, V, M>>,
        moved: impl Fn(u32) -> u32,
    ) -> Option<Allocation> {
        let (storage, old) = (self.storage, self.buffer());
        for position in [&storage.survived, &storage.old] {
            position.update(&moved);
        }
        if let Some((old, new)) = old.map(Buffer::header).zip(new.as_mut()) {
            new.edit(|new| {
                let new = new.buffer().expect("a draft is a buffer").header();
                new.scanned.set(moved(old.scanned.get()));
            });
        }
        self.publish();
        storage.buffer.store(new.map_or(std::ptr::null_mut(), Draft::leak), Release);
        // SAFETY: I13. The latch is held, and the old buffer has just been replaced.
        unsafe {
            self.editor = Editor::new(storage.protected_buffer());
            old.map(|old| old.into_allocation())
        }
    }
}

impl<'a, 'gc, K: ?Sized, V: Copy, M: Mode> Deref for Locked<'a, 'gc, K, V, M> {
    type Target = Editor<'a, 'gc, K, V, M>;

    #[inline]
    fn deref(&self) -> &Self::Target {
        &self.editor
    }
}

impl<K: ?Sized, V: Copy, M: Mode> DerefMut for Locked<'_, '_, K, V, M> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.editor
    }
}

impl<K: ?Sized, V: Copy, M: Mode> Drop for Locked<'_, '_, K, V, M> {
    #[inline]
    fn drop(&mut self) {
        // A store would take the line from every thread that reads it.
        if !M::SHARED || self.buffer().is_some_and(|buffer| buffer.counts() != self.counts()) {
            self.publish();
        }
    }
}

/// Code of a higher layer, for an array to call when it has lost its last entry.
pub(crate) struct Hook<'gc, M: Mode> {
    receiver: Option<ObjectPtr>,
    call: unsafe fn(Option<ObjectPtr>, &Mutation<'gc, M>, &()),
    name: fn() -> &'static str,
}

// SAFETY: I10. Without a `Mutation` it does nothing.
unsafe impl<M: Mode> Send for Hook<'_, M> {}
// SAFETY: I10. As for `Send`.
unsafe impl<M: Mode> Sync for Hook<'_, M> {}

impl<'gc, M: Mode> Hook<'gc, M> {
    /// # Safety
    ///
    /// `receiver` is alive in the heap of `'gc`, and is what `call` expects.
    pub(crate) unsafe fn new(
        receiver: Option<ObjectPtr>,
        call: unsafe fn(Option<ObjectPtr>, &Mutation<'gc, M>, &()),
        name: fn() -> &'static str,
    ) -> Self {
        Self { receiver, call, name }
    }

    pub(super) fn call(&self, mc: &Mutation<'gc, M>) {
        // SAFETY: I12. The code and the receiver were made for each other.
        unsafe { (self.call)(self.receiver, mc, &()) }
    }

    pub(super) fn call_after_pause(this: Gc<'gc, Self>, clearing: &mut Clearing<'_>) {
        clearing.queue_hook(this.object(), |hook, mc: NonNull<()>| {
            // SAFETY: I1. A job keeps its object alive, and is given a scope of its heap.
            unsafe { hook.payload::<Self>().as_ref().call(mc.cast().as_ref()) }
        });
    }
}

// SAFETY: I2. It reports its one pointer.
unsafe impl<'gc, M: Mode> Trace<'gc> for Hook<'gc, M> {
    const __ROLE: Role = Role::Delegate;
    const __IS_BUILT_IN: bool = true;

    fn trace<V: Tracer<'gc>>(&self, tracer: &mut V) {
        tracer.note(Note::Method(self.name));
        self.receiver.into_iter().for_each(|receiver| tracer.pointer(receiver));
    }
}
