//! The token of an open scope.

use std::fmt;
use std::marker::PhantomData;
use std::panic::RefUnwindSafe;

use super::context::{Context, News};
use crate::collector::{Barrier, Word, Written};
use crate::heap::HeapRef;
use crate::heap::core::Core;
use crate::heap::pause::garbage;
use crate::space::ObjectPtr;
use crate::sys::Allocation;
use crate::sys::mode::Admitted;
use crate::sys::mode::primitives::Counter;
use crate::sys::sync::{Ordering, fence};
use crate::{Brand, Fits, Gc, Local, Mode, Rootable, Trace};

/// Proof that a scope is open, by convention named `mc`. It allocates, writes and makes handles.
///
/// No collection runs while it exists, so every [`Gc<'gc, _>`](Gc) is valid. It stays on its
/// thread: on a shared heap, each thread opens a scope of its own.
#[repr(transparent)]
pub struct Mutation<'gc, M: Mode = Local> {
    pub(crate) context: Context<M>,
    brand: Brand<'gc>,
    on_one_thread: PhantomData<*mut ()>,
}

impl<'gc, M: Mode> Mutation<'gc, M> {
    /// A reference to the heap that can outlive the scope.
    pub fn heap(&self) -> HeapRef<M> {
        self.heap_ref().clone()
    }

    /// The generation of `gc`, from 0 for a new object to [`MAX_GENERATION`](crate::MAX_GENERATION).
    pub fn generation_of<T: ?Sized>(&self, gc: Gc<'gc, T>) -> usize {
        gc.object().generation()
    }

    /// The heap's one `T`, made on first use and alive as long as the heap: .NET's static fields.
    ///
    /// ```
    /// use ephemeron::prelude::*;
    ///
    /// #[derive(Trace, Default)]
    /// struct App<'gc> { exiting: Event<'gc, ()> }
    ///
    /// Heap::new().mutate(|mc| {
    ///     assert!(Gc::ptr_eq(mc.singleton::<App>(), mc.singleton::<App>()));
    /// });
    /// ```
    #[inline]
    pub fn singleton<T>(&self) -> Gc<'gc, T>
    where
        T: Default + Trace<'gc> + Rootable<'gc> + Fits<M>,
    {
        self.singleton_with(0, T::default, Admitted::checked())
    }

    #[inline]
    #[track_caller]
    pub(crate) fn assert_owns(&self, heap: &HeapRef<M>) {
        assert!(
            std::ptr::eq(self.core(), heap.core()),
            "this handle belongs to another heap: use it in a scope of the heap that made it",
        );
    }

    #[inline]
    pub(crate) fn heap_ref(&self) -> &HeapRef<M> {
        &self.context.heap
    }

    #[inline]
    pub(crate) fn core(&self) -> &Core<M> {
        self.heap_ref().core()
    }

    /// What the outermost scope will tell the heap as it ends.
    #[inline]
    pub(in crate::heap) fn news(&self) -> &News {
        self.context.has_news.set(true);
        &self.context.news
    }

    /// The write barrier, for a writer that holds the cell's lock.
    #[inline]
    pub(crate) fn before_write(&self, barrier: &Barrier<M>) {
        if let Some(word) = barrier.disarm() {
            self.log_write(word, barrier.address());
        }
    }

    /// The write barrier of a cell with no lock. See the marker's side of it (I15).
    #[inline]
    pub(crate) fn after_atomic_write(&self, barrier: &Barrier<M>) {
        if !(M::SHARED && self.core().settings.concurrent_marking) {
            return self.before_write(barrier);
        }
        fence(Ordering::SeqCst);
        if let Some(word) = barrier.disarm_atomically() {
            self.log_write(word, barrier.address());
        }
    }

    /// As [`Self::after_atomic_write`], for a cell that held no pointer, so that nothing has died.
    pub(crate) fn after_first_write(&self, barrier: &Barrier<M>) {
        let garbage = self.context.news.garbage.get();
        self.after_atomic_write(barrier);
        self.context.news.garbage.set(garbage);
    }

    #[inline(never)]
    fn log_write(&self, word: Word, address: usize) {
        if let Some(owner) = word.owner() {
            self.remember(owner, address);
            if word.held_pointers() {
                self.note_lost_pointer(word.is_due());
            }
        }
    }

    /// Has the collector trace `owner` again, or just its part at `address`. With no address, the
    /// owner has only gained pointers.
    #[inline]
    pub(crate) fn remember(&self, owner: ObjectPtr, address: usize) {
        self.context.written.borrow_mut().push(Written { owner, address });
        self.news().writes.update(|writes| writes + 1);
    }

    /// Keeps the buffers that this scope reads from now on allocated, until the outermost scope ends.
    /// Most scopes read none, so opening one does not do this.
    #[inline(always)]
    pub(crate) fn pin(&self) {
        self.core().reclaimer.pin(&self.context.epoch);
    }

    /// Frees `allocation`, which counted as external, once no scope can be reading it.
    pub(crate) fn retire(&self, allocation: Allocation) {
        self.news();
        self.core().remove_external(allocation.size());
        self.core().reclaimer.retire(&self.context.epoch, allocation);
    }

    /// Notes that an object of any age may have become unreachable.
    #[inline]
    pub(crate) fn note_garbage(&self) {
        self.news().garbage.update(|bits| bits | garbage::OLD);
    }

    /// Notes that a pointer has gone, and whether it was a recent one.
    #[inline]
    pub(crate) fn note_lost_pointer(&self, is_recent: bool) {
        self.news().garbage.update(|bits| bits | garbage::bit_for_pointer(is_recent));
    }

    /// Notes that some pointers have gone which are recent for as long as `object` is not old.
    #[inline]
    pub(crate) fn note_lost_object(&self, object: ObjectPtr) {
        let bit = self.core().garbage.bit_for(object);
        self.news().garbage.update(|bits| bits | bit);
    }

    #[inline]
    pub(crate) fn count_entry_steps(&self, steps: usize) {
        self.context.entry_steps.add(steps as u64);
    }

    /// The first of `count` new serial numbers. At one a nanosecond, they last for centuries.
    #[inline]
    pub(crate) fn take_serials(&self, count: u32) -> u64 {
        self.core().serial.add(count.into()) + 1
    }
}

impl<M: Mode> RefUnwindSafe for Mutation<'_, M> {}

impl<M: Mode> fmt::Debug for Mutation<'_, M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Mutation").field("heap", self.heap_ref()).finish_non_exhaustive()
    }
}
