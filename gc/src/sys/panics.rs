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

/// The first of several panics.
#[derive(Default)]
#[must_use]
pub(crate) struct FirstPanic(Option<Box<dyn Any + Send>>);

impl FirstPanic {
    /// Runs `code`, and keeps its panic if that is the first.
    #[inline]
    pub(crate) fn catch<R>(&mut self, code: impl FnOnce() -> R) -> Option<R> {
        self.keep(catch_unwind(AssertUnwindSafe(code)))
    }

    #[inline]
    pub(crate) fn keep<R>(&mut self, result: thread::Result<R>) -> Option<R> {
        result.map_err(|payload| self.merge(Self(Some(payload)))).ok()
    }

    pub(crate) fn merge(&mut self, later: Self) {
        if self.0.is_none() {
            *self = later;
        } else {
            later.discard();
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    pub(crate) fn into_payload(self) -> Option<Box<dyn Any + Send>> {
        self.0
    }

    /// Passes the panic on, unless the thread is unwinding already and that would abort.
    pub(crate) fn resume(self) {
        match self.0 {
            None => {}
            Some(payload) if !is_unwinding() => resume_unwind(payload),
            Some(_) => self.discard(),
        }
    }

    /// A payload's own `Drop` may panic too.
    fn discard(self) {
        if let Err(another) = catch_unwind(AssertUnwindSafe(|| drop(self))) {
            std::mem::forget(another);
        }
    }
}
