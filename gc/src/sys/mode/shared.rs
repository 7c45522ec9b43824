//! The shared mode's primitives: atomics, locks and epochs.

use super::Shared;
use super::primitives::{Atomic, Counter, Latch, Pin, Primitives};
use crate::sys::Allocation;
use crate::sys::sync::{
    self, Arc, AtomicPtr, AtomicU32, AtomicU64, Condvar, Deadline, Mutex, MutexGuard, Ordering,
    RwLock,
};

impl Primitives for Shared {
    const SHARED: bool = true;

    type U32 = AtomicU32;
    type U64 = AtomicU64;
    type Pointer = AtomicPtr<u8>;
    type Latch = Mutex<()>;
    type Borrows = RwLock<()>;
    type Counted<T> = Arc<T>;
    type Pin = crossbeam_epoch::Guard;

    fn counted<T>(value: T) -> Arc<T> {
        Arc::new(value)
    }

    #[inline]
    fn thread_token() -> usize {
        sync::thread_token()
    }
}

macro_rules! atomics {
    ($($atomic:ty: $value:ty),*) => {$(
        impl Atomic<$value> for $atomic {
            #[inline]
            fn new(value: $value) -> Self {
                <$atomic>::new(value)
            }

            #[inline]
            fn load(&self, order: Ordering) -> $value {
                <$atomic>::load(self, order)
            }

            #[inline]
            fn store(&self, value: $value, order: Ordering) {
                <$atomic>::store(self, value, order);
            }

            #[inline]
            fn replace_if(&self, current: $value, new: $value) -> Result<$value, $value> {
                self.compare_exchange(current, new, Ordering::AcqRel, Ordering::Acquire)
            }
        }
    )*};
}
atomics!(AtomicU32: u32, AtomicU64: u64, AtomicPtr<u8>: *mut u8);

impl Counter for AtomicU64 {
    #[inline]
    fn add(&self, amount: u64) -> u64 {
        self.fetch_add(amount, Ordering::Relaxed)
    }
}

impl Latch for Mutex<()> {
    type Guard<'a> = MutexGuard<'a, ()>;
    type Signal = Condvar;

    #[inline]
    fn acquire(&self) -> MutexGuard<'_, ()> {
        sync::lock(self)
    }

    fn wait<'a>(
        &'a self,
        guard: MutexGuard<'a, ()>,
        signal: &Condvar,
        deadline: Option<Deadline>,
    ) -> MutexGuard<'a, ()> {
        match deadline {
            Some(deadline) => sync::wait_until(signal, self, guard, deadline),
            None => sync::wait(signal, guard),
        }
    }

    fn notify(signal: &Condvar) {
        signal.notify_all();
    }
}

impl Pin for crossbeam_epoch::Guard {
    #[inline]
    fn new() -> Self {
        crossbeam_epoch::pin()
    }

    fn retire(&mut self, allocation: Allocation) {
        /// Small buffers can wait for the thread's bag of garbage to fill.
        const FLUSH_BYTES: usize = 4096;
        let is_big = allocation.size() >= FLUSH_BYTES;
        self.defer(move || drop(allocation));
        if is_big {
            self.flush();
        }
    }
}
