//! Checking your concurrent code, together with the heap's, in every interleaving.
//!
//! Built with `RUSTFLAGS="--cfg loom"`, the library runs on [loom](https://docs.rs/loom)'s locks and
//! atomics. [`check`] then runs a model once for each way in which its threads, and one that
//! collects, can interleave.
//!
//! ```no_run
//! use ephemeron::model::{self, sync::atomic::{AtomicU32, Ordering::Relaxed}, thread};
//!
//! let report = model::check(|heap| {
//!     let hits = heap.mutate(|mc| mc.root(mc.alloc(AtomicU32::new(0))));
//!     let theirs = hits.clone();
//!     let other = thread::spawn(move || theirs.with(|_, hits| hits.fetch_add(1, Relaxed)));
//!     let before = hits.with(|_, hits| hits.fetch_add(1, Relaxed));
//!     assert_ne!(before, other.join().unwrap());
//!     before
//! });
//! assert_eq!(report.outcomes(), [0, 1]);
//! assert!(report.collected_between_steps() > 0);
//! ```
//!
//! [`check_linearizable`] writes the models itself, from a list of a collection's operations. A failure
//! prints its run as a table, and a string for [`Checker::replay`].
//!
//! Write the code under test against [`sync`], [`cell`] and [`thread`]. They are loom's under the
//! flag and the standard library's without it, and the heap stores either as they are. The heap's own
//! cells and `AtomicGc` switch by themselves.

mod checker;
#[cfg(loom)]
mod explore;
#[cfg(loom)]
mod linearize;
mod report;
pub mod thread;

pub use checker::{Checker, check, check_linearizable};
pub use report::Report;

#[cfg(loom)]
use loom as backend;
#[cfg(not(loom))]
use std as backend;

/// Locks and atomics that are loom's under `--cfg loom`, and otherwise the standard library's.
pub mod sync {
    #[cfg(not(loom))]
    #[doc(no_inline)]
    pub use std::sync::{Mutex, RwLock, atomic};

    #[cfg(loom)]
    pub use ephemeron_gc::internal::sync::model::{Mutex, RwLock};

    #[doc(no_inline)]
    pub use super::backend::sync::{
        Arc, Condvar, MutexGuard, RwLockReadGuard, RwLockWriteGuard, mpsc,
    };

    /// loom's atomics, mended so that it runs all their races, and shown in the table of a failed run.
    #[cfg(loom)]
    #[allow(missing_docs, reason = "they stand for the standard library's")]
    pub mod atomic {
        use ephemeron_gc::internal::sync::model::Atomic;
        pub use loom::sync::atomic::{Ordering, fence};

        pub use crate::model::thread::yield_now as spin_loop_hint;

        pub type AtomicBool = Atomic<bool, true>;
        pub type AtomicPtr<T> = Atomic<*mut T, true>;
        pub type AtomicI8 = Atomic<i8, true>;
        pub type AtomicI16 = Atomic<i16, true>;
        pub type AtomicI32 = Atomic<i32, true>;
        pub type AtomicI64 = Atomic<i64, true>;
        pub type AtomicIsize = Atomic<isize, true>;
        pub type AtomicU8 = Atomic<u8, true>;
        pub type AtomicU16 = Atomic<u16, true>;
        pub type AtomicU32 = Atomic<u32, true>;
        pub type AtomicU64 = Atomic<u64, true>;
        pub type AtomicUsize = Atomic<usize, true>;
    }
}

/// Cells that are loom's under `--cfg loom`, which fails a model in which two accesses race.
pub mod cell {
    #[doc(no_inline)]
    pub use super::backend::cell::Cell;
    #[cfg(loom)]
    pub use super::backend::cell::UnsafeCell;

    /// [`std::cell::UnsafeCell`] with loom's interface, in which each access has a start and an end.
    #[cfg(not(loom))]
    #[derive(Debug, Default, crate::Trace)]
    pub struct UnsafeCell<T: 'static>(#[trace(skip)] std::cell::UnsafeCell<T>);

    #[cfg(not(loom))]
    impl<T> UnsafeCell<T> {
        /// A cell that holds `value`.
        pub fn new(value: T) -> Self {
            Self(std::cell::UnsafeCell::new(value))
        }

        /// Passes `read` a pointer to the value.
        #[inline]
        pub fn with<R>(&self, read: impl FnOnce(*const T) -> R) -> R {
            read(self.0.get())
        }

        /// Passes `write` a pointer through which it may change the value.
        #[inline]
        pub fn with_mut<R>(&self, write: impl FnOnce(*mut T) -> R) -> R {
            write(self.0.get())
        }

        /// The value.
        pub fn into_inner(self) -> T {
            self.0.into_inner()
        }
    }
}
