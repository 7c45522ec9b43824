//! What a mode supplies. Users cannot name these traits, which seals [`Mode`](super::Mode).

use std::ops::Deref;

use crate::sys::sync::{Deadline, Ordering};

pub trait Primitives: Sized + 'static {
    const SHARED: bool;

    type U32: Atomic<u32>;
    type U64: Atomic<u64> + Counter;
    type Pointer: Atomic<*mut u8>;
    type Latch: Latch;
    type Borrows: Borrows;
    type Counted<T>: Deref<Target = T> + Clone;

    fn counted<T>(value: T) -> Self::Counted<T>;
    fn thread_token() -> usize;
}

pub trait Atomic<T: Copy> {
    fn new(value: T) -> Self;
    fn load(&self, order: Ordering) -> T;
    fn store(&self, value: T, order: Ordering);
    /// Stores `value`, with sequential consistency.
    fn swap(&self, value: T) -> T;
    /// Stores `new` if the value is `current`, with sequential consistency.
    fn replace_if(&self, current: T, new: T) -> Result<T, T>;
}

pub trait Counter {
    /// Adds with wrapping and returns the earlier value. It orders nothing.
    fn add(&self, amount: u64) -> u64;
}

/// Mutual exclusion without data.
pub trait Latch: Default {
    type Guard<'a>
    where
        Self: 'a;
    type Signal: Default;

    fn acquire(&self) -> Self::Guard<'_>;
    fn wait<'a>(
        &'a self,
        guard: Self::Guard<'a>,
        signal: &Self::Signal,
        deadline: Option<Deadline>,
    ) -> Self::Guard<'a>;
    fn notify(signal: &Self::Signal);
}

/// Many readers or one writer, without data. `None` means that the borrow conflicts.
pub trait Borrows: Default {
    type Read<'a>
    where
        Self: 'a;
    type Write<'a>
    where
        Self: 'a;

    fn read(&self, wait: bool) -> Option<Self::Read<'_>>;
    fn write(&self, wait: bool) -> Option<Self::Write<'_>>;
    /// Runs `look` under a read borrow that no other borrow fails for, unless there is a writer.
    fn peek(&self, look: impl FnOnce()) -> bool;
}
