//! loom's atomics, with three of their faults mended.
//!
//! loom reverses the order of a write and an earlier access only if that is the atomic's *last* access.
//! So one thread's load hides another's, and the run in which that comes after the write is never
//! made. Here the [`Readers`] remember each thread's last load.
//!
//! loom also treats `SeqCst` much as it does `AcqRel`, and so fails correct code. Here a `SeqCst` store
//! is a swap, and a `SeqCst` load after a `SeqCst` write is an exchange that changes nothing. loom
//! gives both of those the latest value.
//!
//! loom does not order a plain store with a racing write, so a spin lock's release can be lost. Here a
//! store of the code under test first looks at the latest value, which puts the store after that one.

use std::fmt;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{self, Acquire, Relaxed, Release, SeqCst};

use loom::sync::atomic as backend;

use super::readers::Readers;
use super::{HAS_STEPPED, OBSERVER, Point, Returned, Value, reach, step, without_preemption};

/// A value that an [`Atomic`] can hold.
pub trait Word: Copy {
    /// loom's atomic for it.
    type Backend: fmt::Debug;

    /// The value, for the record of a run.
    fn value(self) -> Value;
}

/// An atomic of a model. With `IS_STEP` it belongs to the code under test, and not to the library.
pub struct Atomic<T: Word, const IS_STEP: bool> {
    backend: T::Backend,
    readers: Readers,
    is_last_write_seq_cst: AtomicBool,
    /// Whether it has had a store that loom may not have ordered, so that two values may be the latest.
    has_plain_store: AtomicBool,
}

impl<T: Word, const IS_STEP: bool> Atomic<T, IS_STEP> {
    #[track_caller]
    fn operate<R: Returned>(
        &self,
        method: &'static str,
        arguments: &[T],
        operation: impl FnOnce(bool) -> R,
    ) -> R {
        let operation = || {
            let has_stepped = HAS_STEPPED.take();
            if !has_stepped {
                reach(Point::Internal);
            }
            operation(has_stepped)
        };
        if IS_STEP { step(self, method, arguments, operation) } else { operation() }
    }

    /// Runs an operation that reads the latest value. If it follows a step and has only one value to
    /// read, a preemption here would repeat the run that preempts at the step.
    fn on_latest<R>(&self, has_stepped: bool, operation: impl FnOnce() -> R) -> R {
        if !has_stepped || self.has_plain_store.load(Relaxed) {
            return operation();
        }
        without_preemption(operation)
    }

    #[track_caller]
    fn modify(
        &self,
        method: &'static str,
        argument: T,
        order: Ordering,
        operation: impl FnOnce() -> T,
    ) -> T {
        self.operate(method, &[argument], |has_stepped| {
            let old = self.on_latest(has_stepped, operation);
            self.note_write(order);
            old
        })
    }

    fn note_write(&self, order: Ordering) {
        self.is_last_write_seq_cst.store(order == SeqCst, Relaxed);
        self.readers.after_write();
    }

    fn reads_latest(&self, order: Ordering) -> bool {
        (order == SeqCst && self.is_last_write_seq_cst.load(Relaxed))
            || OBSERVER.get().is_some_and(|observer| observer.wants_latest())
    }
}

impl<T: Word, const IS_STEP: bool> fmt::Debug for Atomic<T, IS_STEP> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.backend.fmt(f)
    }
}

/// `$rare` is a value that the atomic seldom holds, so that exchanging it for itself seldom writes.
macro_rules! atomic {
    ($(for $param:ident:)? [$word:ty], $backend:ty, $rare:expr, $value:expr, [$($fetch:ident),*]) => {
        impl<$($param)?> Word for $word {
            type Backend = $backend;

            fn value(self) -> Value {
                $value(self)
            }
        }

        #[allow(missing_docs, reason = "the methods are those of the standard library and loom")]
        impl<$($param,)? const IS_STEP: bool> Atomic<$word, IS_STEP> {
            #[track_caller]
            pub fn new(value: $word) -> Self {
                Self {
                    backend: <$backend>::new(value),
                    readers: Readers::default(),
                    is_last_write_seq_cst: true.into(),
                    has_plain_store: false.into(),
                }
            }

            #[track_caller]
            pub fn into_inner(self) -> $word {
                self.backend.into_inner()
            }

            #[track_caller]
            pub fn load(&self, order: Ordering) -> $word {
                self.operate::<$word>("load", &[], |has_stepped| {
                    if self.reads_latest(order) {
                        let order = if order == Relaxed { Relaxed } else { Acquire };
                        let read = || self.backend.compare_exchange($rare, $rare, order, order);
                        return self.on_latest(has_stepped, read).unwrap_or_else(|found| found);
                    }
                    // Steps conflict with each other already.
                    if IS_STEP && has_stepped {
                        return self.backend.load(order);
                    }
                    self.readers.load(|| self.backend.load(order))
                })
            }

            #[track_caller]
            pub fn store(&self, value: $word, order: Ordering) {
                self.operate("store", &[value], |has_stepped| {
                    if order == SeqCst {
                        self.on_latest(has_stepped, || self.backend.swap(value, Release));
                    } else if has_stepped {
                        self.on_latest(true, || {
                            _ = self.backend.compare_exchange($rare, $rare, Relaxed, Relaxed);
                            self.backend.store(value, order);
                        });
                    } else {
                        self.backend.store(value, order);
                        self.has_plain_store.store(true, Relaxed);
                    }
                    self.note_write(order);
                })
            }

            #[track_caller]
            pub fn compare_exchange(
                &self,
                current: $word,
                new: $word,
                success: Ordering,
                failure: Ordering,
            ) -> Result<$word, $word> {
                self.operate("compare_exchange", &[current, new], |has_stepped| {
                    let exchange = || self.backend.compare_exchange(current, new, success, failure);
                    self.on_latest(has_stepped, exchange).inspect(|_| self.note_write(success))
                })
            }

            #[track_caller]
            pub fn compare_exchange_weak(
                &self,
                current: $word,
                new: $word,
                success: Ordering,
                failure: Ordering,
            ) -> Result<$word, $word> {
                self.compare_exchange(current, new, success, failure)
            }

            #[track_caller]
            pub fn fetch_update(
                &self,
                set_order: Ordering,
                fetch_order: Ordering,
                mut update: impl FnMut($word) -> Option<$word>,
            ) -> Result<$word, $word> {
                let mut old = self.load(fetch_order);
                while let Some(new) = update(old) {
                    match self.compare_exchange(old, new, set_order, fetch_order) {
                        Ok(old) => return Ok(old),
                        Err(found) => old = found,
                    }
                }
                Err(old)
            }

            #[track_caller]
            pub fn try_update(
                &self,
                set_order: Ordering,
                fetch_order: Ordering,
                update: impl FnMut($word) -> Option<$word>,
            ) -> Result<$word, $word> {
                self.fetch_update(set_order, fetch_order, update)
            }

            #[track_caller]
            pub fn update(
                &self,
                set_order: Ordering,
                fetch_order: Ordering,
                mut update: impl FnMut($word) -> $word,
            ) -> $word {
                let (Ok(old) | Err(old)) =
                    self.fetch_update(set_order, fetch_order, |old| Some(update(old)));
                old
            }

            $(
                #[track_caller]
                pub fn $fetch(&self, value: $word, order: Ordering) -> $word {
                    self.modify(stringify!($fetch), value, order, || self.backend.$fetch(value, order))
                }
            )*
        }

        impl<$($param,)? const IS_STEP: bool> Default for Atomic<$word, IS_STEP> {
            #[track_caller]
            fn default() -> Self {
                Self::new(Default::default())
            }
        }

        impl<$($param,)? const IS_STEP: bool> From<$word> for Atomic<$word, IS_STEP> {
            #[track_caller]
            fn from(value: $word) -> Self {
                Self::new(value)
            }
        }
    };
}

macro_rules! with_mut {
    ($(for $param:ident:)? [$word:ty]) => {
        impl<$($param,)? const IS_STEP: bool> Atomic<$word, IS_STEP> {
            /// Passes `change` the value. loom has this in place of `get_mut`.
            #[track_caller]
            pub fn with_mut<R>(&mut self, change: impl FnOnce(&mut $word) -> R) -> R {
                self.backend.with_mut(change)
            }
        }
    };
}

macro_rules! integers {
    ($($word:ty: $backend:ident),*) => {$(
        atomic!([$word], backend::$backend, <$word>::MAX / 3, |it| Value::Number(it as i128), [
            swap, fetch_add, fetch_sub, fetch_and, fetch_nand, fetch_or, fetch_xor, fetch_max, fetch_min
        ]);
        with_mut!([$word]);
    )*};
}

integers!(u8: AtomicU8, u16: AtomicU16, u32: AtomicU32, u64: AtomicU64, usize: AtomicUsize);
integers!(i8: AtomicI8, i16: AtomicI16, i32: AtomicI32, i64: AtomicI64, isize: AtomicIsize);
atomic!(
    [bool],
    backend::AtomicBool,
    true,
    Value::Flag,
    [swap, fetch_and, fetch_nand, fetch_or, fetch_xor]
);
atomic!(
    for T: [*mut T],
    backend::AtomicPtr<T>,
    std::ptr::without_provenance_mut(usize::MAX),
    |it: *mut T| Value::Pointer(it.addr()),
    [swap]
);
with_mut!(for T: [*mut T]);
