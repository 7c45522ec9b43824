//! Catching a panic, and putting it off until the heap is in order again.

use std::any::Any;
use std::thread;

pub(crate) use backend::has_skipped_destructors;
pub use backend::{catch, resume};

#[cfg(all(target_arch = "wasm32", target_os = "unknown", panic = "abort"))]
use super::javascript as backend;

#[cfg(not(all(target_arch = "wasm32", target_os = "unknown", panic = "abort")))]
mod backend {
    use std::any::Any;
    use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

    /// Runs `code`, and catches its panic. On the web it also catches JavaScript's exceptions, but
    /// no destructor runs there in the frames that a panic or an exception leaves.
    ///
    /// # Errors
    ///
    /// The panic's payload, which on the web is a [`Thrown`](super::Thrown).
    #[inline]
    pub fn catch<R>(code: impl FnOnce() -> R) -> std::thread::Result<R> {
        catch_unwind(AssertUnwindSafe(code))
    }

    /// Passes on what [`catch`] caught.
    pub fn resume(payload: Box<dyn Any + Send>) -> ! {
        resume_unwind(payload)
    }

    /// Whether this thread has caught a panic or an exception that ran no destructors.
    #[inline(always)]
    pub(crate) fn has_skipped_destructors() -> bool {
        false
    }
}

/// Whether a panic leaves frames without running their destructors, and can still be caught.
pub const SKIPS_DESTRUCTORS: bool =
    cfg!(all(target_arch = "wasm32", target_os = "unknown", panic = "abort"));

/// Runs `code` and then `afterwards`, whether `code` returns or panics.
#[inline(always)]
pub fn finally<R>(code: impl FnOnce() -> R, afterwards: impl FnOnce()) -> R {
    struct Guard<F: FnOnce()>(Option<F>);
    impl<F: FnOnce()> Drop for Guard<F> {
        #[inline(always)]
        fn drop(&mut self) {
            if let Some(afterwards) = self.0.take() {
                afterwards();
            }
        }
    }

    if SKIPS_DESTRUCTORS {
        let result = catch(code);
        afterwards();
        return result.unwrap_or_else(|payload| resume(payload));
    }
    let _guard = Guard(Some(afterwards));
    code()
}

/// The payload of a JavaScript exception. On the web a panic is one too, once its hook has run.
#[derive(Debug)]
pub struct Thrown {
    pub(super) text: String,
    /// Finds the thrown value, which cannot leave its thread.
    #[allow(dead_code, reason = "only the web has such values")]
    pub(super) id: u64,
}

impl std::fmt::Display for Thrown {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.text)
    }
}

/// Whether a panic is on its way up this thread's stack. WebAssembly does not unwind, but can be
/// called again after a panic, and std then reports that panic for ever.
#[inline]
pub fn is_unwinding() -> bool {
    cfg!(panic = "unwind") && thread::panicking()
}

/// The first of several panics.
#[derive(Debug, Default)]
#[must_use]
pub struct FirstPanic(Option<Box<dyn Any + Send>>);

impl FirstPanic {
    /// Runs `code`, and keeps its panic if that is the first.
    #[inline]
    pub fn catch<R>(&mut self, code: impl FnOnce() -> R) -> Option<R> {
        self.keep(catch(code))
    }

    /// Keeps the panic in `result`, if it has one and that is the first.
    #[inline]
    pub fn keep<R>(&mut self, result: thread::Result<R>) -> Option<R> {
        result.map_err(|payload| self.merge(Self(Some(payload)))).ok()
    }

    /// Takes the panic of `later`, unless it has one already.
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

    /// The panic's payload.
    #[inline]
    pub fn into_payload(self) -> Option<Box<dyn Any + Send>> {
        self.0
    }

    /// Passes the panic on, unless the thread is unwinding already and that would abort.
    #[inline]
    pub fn resume(self) {
        if let Some(payload) = self.0 {
            Self::resume_or_discard(payload);
        }
    }

    #[cold]
    fn resume_or_discard(payload: Box<dyn Any + Send>) {
        if is_unwinding() { Self(Some(payload)).discard() } else { resume(payload) }
    }

    /// A payload's own `Drop` may panic too.
    fn discard(self) {
        if let Err(another) = catch(|| drop(self)) {
            std::mem::forget(another);
        }
    }
}
