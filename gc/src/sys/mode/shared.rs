//! The shared mode's primitives: atomics and locks.

use super::Shared;
use super::primitives::{Atomic, Counter, Latch, Primitives};
use super::shared_borrows::BorrowLock;
use crate::sys::sync::{
    self, Arc, AtomicPtr, AtomicU32, AtomicU64, Condvar, Deadline, Mutex, MutexGuard, Ordering,
};

impl Primitives for Shared {
    const SHARED: bool = true;

    type U32 = AtomicU32;
    type U64 = AtomicU64;
    type Pointer = AtomicPtr<u8>;
    type Latch = Mutex<()>;
    type Borrows = BorrowLock;
    type Counted<T> = Arc<T>;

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
            fn swap(&self, value: $value) -> $value {
                <$atomic>::swap(self, value, Ordering::SeqCst)
            }

            #[inline]
            fn replace_if(&self, current: $value, new: $value) -> Result<$value, $value> {
                self.compare_exchange(current, new, Ordering::SeqCst, Ordering::SeqCst)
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
