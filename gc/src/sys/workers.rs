//! Waiting for the work that other threads have begun, however much more they begin meanwhile.
//!
//! Each piece of work is counted in one of two phases. A thread that waits sends new work to the
//! other phase, so the count that it watches only falls. It then does the same for the other phase.
//!
//! These are not loom's primitives, which would multiply the states of every model, so a model does
//! not wait.

#![forbid(unsafe_code)]

use std::cell::Cell;
use std::marker::PhantomData;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use super::sync::Deadline;

/// How often a waiting thread looks again. Workers wake nobody, which keeps their side cheap.
const POLL: Duration = Duration::from_micros(50);

std::thread_local! {
    /// This thread's work in each phase. It must not wait for itself.
    static OWN: [Cell<usize>; 2] = const { [Cell::new(0), Cell::new(0)] };
}

#[derive(Debug, Default)]
pub(crate) struct Workers {
    phase: AtomicUsize,
    counts: [AtomicUsize; 2],
    /// Held while waiting, so that no second waiter turns the phase back.
    waiter: Mutex<()>,
}

/// A piece of work, which ends when this is dropped.
#[derive(Debug)]
#[must_use = "the work ends when this is dropped"]
pub struct Working<'a> {
    workers: &'a Workers,
    phase: usize,
    stays_on_its_thread: PhantomData<*const ()>,
}

impl Workers {
    #[inline]
    pub(crate) fn begin(&self) -> Working<'_> {
        let phase = self.phase.load(SeqCst);
        self.counts[phase].fetch_add(1, SeqCst);
        OWN.with(|own| own[phase].set(own[phase].get() + 1));
        Working { workers: self, phase, stays_on_its_thread: PhantomData }
    }

    /// Whether another thread is at work.
    pub(crate) fn are_busy(&self) -> bool {
        self.is_busy(0) || self.is_busy(1)
    }

    /// Waits until all that other threads had begun has ended, or for `deadline`.
    pub(crate) fn wait(&self, deadline: Deadline) {
        let _waiter = self.waiter.lock().unwrap_or_else(PoisonError::into_inner);
        for _ in 0..2 {
            let phase = self.phase.fetch_xor(1, SeqCst);
            while self.is_busy(phase) && !deadline.has_passed() {
                std::thread::sleep(POLL);
            }
        }
    }

    fn is_busy(&self, phase: usize) -> bool {
        self.counts[phase].load(SeqCst) > OWN.with(|own| own[phase].get())
    }
}

impl Drop for Working<'_> {
    #[inline]
    fn drop(&mut self) {
        OWN.with(|own| own[self.phase].set(own[self.phase].get() - 1));
        self.workers.counts[self.phase].fetch_sub(1, SeqCst);
    }
}
