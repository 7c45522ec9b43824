//! The one door to cross-thread primitives, so that `--cfg loom` models the shipped code.

use std::time::Duration;

pub use web_time::Instant;

#[cfg(loom)]
use loom as backend;
#[cfg(not(loom))]
use std as backend;

pub use atomics::{AtomicBool, AtomicPtr, AtomicU32, AtomicU64};
pub use backend::sync::atomic::{Ordering, fence};
pub use backend::sync::{Arc, Condvar, Mutex, MutexGuard, RwLock};
pub use backend::sync::{RwLockReadGuard, RwLockWriteGuard};
pub use backend::{thread, thread_local};

#[cfg(not(loom))]
use std::sync::atomic as atomics;

#[cfg(loom)]
pub mod model;

#[cfg(loom)]
#[allow(missing_docs, reason = "they stand for the standard library's")]
mod atomics {
    use super::model::Atomic;

    pub type AtomicBool = Atomic<bool, false>;
    pub type AtomicPtr<T> = Atomic<*mut T, false>;
    pub type AtomicU32 = Atomic<u32, false>;
    pub type AtomicU64 = Atomic<u64, false>;
}

/// The settings of a new thread. In a model it has enough stack for a debug build to collect on.
pub fn thread_builder() -> thread::Builder {
    /// loom counts stack in words.
    const MODEL_STACK: usize = 1 << 16;
    #[cfg(loom)]
    model::reach(model::Point::Spawn);
    if cfg!(loom) { thread::Builder::new().stack_size(MODEL_STACK) } else { thread::Builder::new() }
}

/// Goes before what a destructor does with these primitives.
#[inline(always)]
pub(crate) fn before_lock() {
    #[cfg(loom)]
    model::reach(model::Point::Internal);
}

/// Locks `mutex`. Poisoning is ignored: no panic leaves our state half changed.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    before_lock();
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

/// Waits for `signal`. Like every wait here, it may return early.
pub fn wait<'a, T>(signal: &Condvar, guard: MutexGuard<'a, T>) -> MutexGuard<'a, T> {
    #[cfg(loom)]
    model::reach(model::Point::Wait);
    signal.wait(guard).unwrap_or_else(std::sync::PoisonError::into_inner)
}

/// Waits for `signal` or for `deadline`. `guard` is of `mutex`.
pub fn wait_until<'a, T>(
    signal: &Condvar,
    mutex: &'a Mutex<T>,
    guard: MutexGuard<'a, T>,
    deadline: Deadline,
) -> MutexGuard<'a, T> {
    #[cfg(loom)]
    model::reach(model::Point::Wait);
    if cfg!(loom) {
        // loom never times out, so expiry is modelled as letting the other threads run.
        drop(guard);
        thread::yield_now();
        return lock(mutex);
    }
    let waited = signal.wait_timeout(guard, deadline.remaining());
    waited.unwrap_or_else(std::sync::PoisonError::into_inner).0
}

/// A moment to stop waiting. Under loom it has always passed, so wait first and check after.
#[derive(Clone, Copy, Debug)]
pub struct Deadline(Option<Instant>);

impl Deadline {
    /// The moment `delay` from now, or never if the clock cannot count that far.
    pub fn after(delay: Duration) -> Self {
        Self(Instant::now().checked_add(delay))
    }

    /// Whether the moment has come.
    pub fn has_passed(self) -> bool {
        cfg!(loom) || self.remaining().is_zero()
    }

    fn remaining(self) -> Duration {
        self.0.map_or(Duration::MAX, |at| at.saturating_duration_since(Instant::now()))
    }
}

/// Tells running threads apart, and is a multiple of four. Unlike `thread::current`, it works in thread-local destructors.
#[cfg(not(loom))]
pub fn thread_token() -> usize {
    std::thread_local!(static ANCHOR: u32 = const { 0 });
    ANCHOR.with(|anchor| std::ptr::from_ref(anchor).addr())
}

/// Tells a model's threads apart. An address would not do: whether a new thread got that of one that
/// has ended would differ from run to run.
#[cfg(loom)]
pub fn thread_token() -> usize {
    model::thread_number().expect("the thread still has its thread-locals") * 4
}
