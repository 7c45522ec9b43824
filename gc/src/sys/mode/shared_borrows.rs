//! A shared cell's borrows: a read-write lock that never makes a thread wait for itself.
//!
//! One word says who holds the lock and who waits, and alone keeps readers and writers apart. Each
//! thread also lists the locks that it holds. That list only chooses between waiting and going on:
//!
//! - A reader lets a waiting writer go first only if it holds no borrow, since the writer may be
//!   waiting for that one.
//! - A thread that would wait for a lock that it holds gets an error.
//!
//! So a forgotten guard, which stays in the list, cannot break exclusion. The list has ids, which are
//! never used again, so it cannot be taken for a guard of a later lock at the same address either.

use std::cell::{Cell, RefCell};
use std::marker::PhantomData;
use std::mem::ManuallyDrop;

use super::primitives::Borrows;
use crate::sys::sync::Ordering::{Acquire, Relaxed, Release};
use crate::sys::sync::{self, AtomicU32, Condvar, Mutex, MutexGuard};

const WRITER: u32 = 1 << 31;
/// The collector is reading. That is brief, so even a writer that would not wait does.
const COLLECTOR: u32 = 1 << 30;
const WRITER_WAITS: u32 = 1 << 29;
const SOMEONE_SLEEPS: u32 = 1 << 28;
const READERS: u32 = SOMEONE_SLEEPS - 1;

#[derive(Debug)]
pub struct BorrowLock {
    id: u64,
    state: AtomicU32,
    sleepers: Mutex<()>,
    released: Condvar,
}

impl Default for BorrowLock {
    #[inline]
    fn default() -> Self {
        let (state, sleepers, released) = Default::default();
        Self { id: new_id(), state, sleepers, released }
    }
}

/// Each thread takes ids a batch at a time. These are not loom's primitives: ids order nothing.
#[inline]
fn new_id() -> u64 {
    const BATCH: u64 = 1 << 16;
    static NEXT_BATCH: std::sync::atomic::AtomicU64 = std::sync::atomic::AtomicU64::new(0);
    std::thread_local!(static NEXT: Cell<u64> = const { Cell::new(0) });
    let id = match NEXT.get() {
        id if id.is_multiple_of(BATCH) => NEXT_BATCH.fetch_add(BATCH, Relaxed),
        id => id,
    };
    NEXT.set(id + 1);
    id
}

/// A borrow, which like a lock's guard stays on its thread.
#[derive(Debug)]
pub struct Held<'a> {
    _share: Share<'a>,
    on_one_thread: PhantomData<MutexGuard<'a, ()>>,
}

/// Takes its part out of the state when it is dropped.
#[derive(Debug)]
struct Share<'a>(&'a BorrowLock, u32);

impl Borrows for BorrowLock {
    type Read<'a> = Held<'a>;
    type Write<'a> = Held<'a>;

    fn read(&self, wait: bool) -> Option<Held<'_>> {
        loop {
            let state = self.state.load(Relaxed);
            assert!(state & READERS < READERS, "too many borrows of a cell have been forgotten");
            let gives_way = wait && state & WRITER_WAITS != 0 && held(|held| held.count == 0);
            if state & WRITER == 0 && !gives_way {
                if self.change(state, state + 1) {
                    return Some(self.hold(1));
                }
            } else if wait && !self.is_ours() {
                self.sleep(state, 0);
            } else {
                return None;
            }
        }
    }

    fn write(&self, wait: bool) -> Option<Held<'_>> {
        loop {
            let state = self.state.load(Relaxed);
            if state & (WRITER | COLLECTOR | READERS) == 0 {
                if self.change(state, state & !WRITER_WAITS | WRITER) {
                    return Some(self.hold(WRITER));
                }
            } else if state & (WRITER | READERS) == 0 {
                self.sleep(state, 0);
            } else if wait && !self.is_ours() {
                self.sleep(state, WRITER_WAITS);
            } else {
                return None;
            }
        }
    }

    fn peek(&self, look: impl FnOnce()) -> bool {
        let join = |state| (state & (WRITER | COLLECTOR) == 0).then_some(state | COLLECTOR);
        let share = self.state.fetch_update(Acquire, Relaxed, join).map(|_| Share(self, COLLECTOR));
        share.map(|_share| look()).is_ok()
    }
}

impl BorrowLock {
    fn change(&self, from: u32, to: u32) -> bool {
        self.state.compare_exchange(from, to, Acquire, Relaxed).is_ok()
    }

    fn is_ours(&self) -> bool {
        held(|held| held.position(self.id).is_some())
    }

    fn hold(&self, part: u32) -> Held<'_> {
        held(|held| held.push(self.id));
        Held { _share: Share(self, part), on_one_thread: PhantomData }
    }

    /// Sleeps until a release, unless the state is no longer `seen`.
    #[cold]
    fn sleep(&self, seen: u32, flag: u32) {
        let sleepers = sync::lock(&self.sleepers);
        if self.change(seen, seen | SOMEONE_SLEEPS | flag) {
            drop(sync::wait(&self.released, sleepers));
        }
    }
}

impl Drop for Share<'_> {
    fn drop(&mut self) {
        let Self(lock, part) = *self;
        let state = lock.state.fetch_sub(part, Release) - part;
        if state & SOMEONE_SLEEPS != 0 && (part == COLLECTOR || state & READERS == 0) {
            let _sleepers = sync::lock(&lock.sleepers);
            lock.state.fetch_and(!SOMEONE_SLEEPS, Relaxed);
            lock.released.notify_all();
        }
    }
}

impl Drop for Held<'_> {
    fn drop(&mut self) {
        sync::before_lock();
        held(|held| held.remove(self._share.0.id));
    }
}

/// The ids of the locks that a thread holds. It owns memory only while it is long.
#[derive(Default)]
struct HeldLocks {
    count: usize,
    first: [u64; 8],
    rest: Vec<u64>,
}

fn held<R: Default>(access: impl FnOnce(&mut HeldLocks) -> R) -> R {
    sync::thread_local! {
        // With no destructor, it is still there for other thread-locals' destructors.
        static HELD: ManuallyDrop<RefCell<HeldLocks>> = ManuallyDrop::default();
    }
    HELD.try_with(|held| access(&mut held.borrow_mut())).unwrap_or_default()
}

impl HeldLocks {
    fn slot(&mut self, index: usize) -> &mut u64 {
        match index.checked_sub(self.first.len()) {
            None => &mut self.first[index],
            Some(index) => &mut self.rest[index],
        }
    }

    fn position(&mut self, lock: u64) -> Option<usize> {
        (0..self.count).rfind(|&index| *self.slot(index) == lock)
    }

    fn push(&mut self, lock: u64) {
        match self.first.get_mut(self.count) {
            Some(slot) => *slot = lock,
            None => self.rest.push(lock),
        }
        self.count += 1;
    }

    fn remove(&mut self, lock: u64) {
        let Some(index) = self.position(lock) else { return };
        self.count -= 1;
        *self.slot(index) = *self.slot(self.count);
        if self.rest.pop().is_some() && self.rest.is_empty() {
            self.rest = Vec::new();
        }
    }
}
