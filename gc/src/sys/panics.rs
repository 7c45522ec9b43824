//! Putting a panic off until the heap is in order again.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::thread;

/// Whether a panic is on its way up this thread's stack. WebAssembly does not unwind, but can be
/// called again after a panic, and std then reports that panic for ever.
#[inline]
pub(crate) fn is_unwinding() -> bool {
    cfg!(panic = "unwind") && thread::panicking()
}

/// The first of several panics, kept so that the remaining handlers or clean-ups can still run.
#[derive(Debug, Default)]
#[must_use]
pub struct FirstPanic(Option<Box<dyn Any + Send>>);

impl FirstPanic {
    /// Runs `code`, and keeps its panic if that is the first.
    #[inline]
    pub fn catch<R>(&mut self, code: impl FnOnce() -> R) -> Option<R> {
        self.keep(catch_unwind(AssertUnwindSafe(code)))
    }

    /// Keeps the panic in `result` if that is the first.
    #[inline]
    pub fn keep<R>(&mut self, result: thread::Result<R>) -> Option<R> {
        result.map_err(|payload| self.merge(Self(Some(payload)))).ok()
    }

    /// Keeps the panic of `later` if there has been none.
    pub fn merge(&mut self, later: Self) {
        if self.0.is_none() {
            *self = later;
        } else {
            later.discard();
        }
    }

    /// Whether nothing has panicked.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    /// What the first panic carried.
    pub fn into_payload(self) -> Option<Box<dyn Any + Send>> {
        self.0
    }

    /// Passes the panic on, unless the thread is unwinding already and that would abort.
    #[inline]
    pub fn resume(self) {
        if let Some(payload) = self.0 {
            Self::pass_on(payload);
        }
    }

    #[cold]
    fn pass_on(payload: Box<dyn Any + Send>) {
        if !is_unwinding() {
            resume_unwind(payload);
        }
        Self(Some(payload)).discard();
    }

    /// A payload's own `Drop` may panic too.
    fn discard(self) {
        if let Err(another) = catch_unwind(AssertUnwindSafe(|| drop(self))) {
            std::mem::forget(another);
        }
    }
}
