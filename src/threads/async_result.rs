//! The handle of an asynchronous call.

use std::error::Error;
use std::fmt;
use std::mem;
use std::pin::Pin;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use ephemeron_gc::internal::sync::{self, Arc, Condvar, Deadline, Mutex};
use rustc_hash::FxHashMap;

use super::HAS_THREADS;
use super::pool::{Task, contain};
use crate::{AnyGc, HandlerPanic, Object};
use crate::{Mutation, Root, Shared};

/// A call that runs on a pool and returns `R`, with the caller's state `S`: .NET's `IAsyncResult`.
///
/// Clones refer to the same call. Its result goes to the first that [ends](Self::end_invoke) or
/// awaits it, which may be the callback. The call completes before its callback starts, and goes on
/// if every handle is dropped.
pub struct AsyncResult<R, S = ()> {
    call: Arc<Call<R, S>>,
    /// This handle's place among the wakers, once it has been polled.
    waker_key: Option<u64>,
}

struct Call<R, S> {
    progress: Mutex<Progress<R>>,
    completed: Condvar,
    task: Arc<Task>,
    /// The delegate that is called, if it is one, until its callback has returned.
    invoked: Mutex<Option<Root<Object, Shared>>>,
    state: S,
}

struct Progress<R> {
    /// `None` while the call runs.
    outcome: Option<Result<R, InvokeError>>,
    wakers: FxHashMap<u64, Waker>,
    last_waker_key: u64,
    /// Whether a thread has blocked on the call. If none has, a signal's system call is saved.
    has_waiter: bool,
}

impl<R> Progress<R> {
    fn take_outcome(&mut self) -> Option<Result<R, InvokeError>> {
        self.outcome.as_mut().map(|outcome| mem::replace(outcome, Err(InvokeError::AlreadyEnded)))
    }
}

impl<R, S> AsyncResult<R, S> {
    pub(super) fn new(task: Arc<Task>, invoked: Option<Root<Object, Shared>>, state: S) -> Self {
        let progress = Progress {
            outcome: None,
            wakers: FxHashMap::default(),
            last_waker_key: 0,
            has_waiter: false,
        };
        let (progress, invoked) = (Mutex::new(progress), Mutex::new(invoked));
        let call = Call { progress, completed: Condvar::new(), task, invoked, state };
        Self { call: Arc::new(call), waker_key: None }
    }

    pub(super) fn complete(&self, outcome: Result<R, InvokeError>) {
        let mut progress = sync::lock(&self.call.progress);
        progress.outcome = Some(outcome);
        let (wakers, has_waiter) = (mem::take(&mut progress.wakers), progress.has_waiter);
        drop(progress);
        if has_waiter {
            self.call.completed.notify_all();
        }
        wakers.into_values().for_each(|waker| contain(|| waker.wake()));
    }

    /// Lets go of the delegate, so that a handle that is kept does not keep its targets alive.
    pub(super) fn release_delegate(&self) {
        let _invoked = sync::lock(&self.call.invoked).take();
    }

    /// The object that the call keeps alive until its callback has returned.
    #[track_caller]
    pub(crate) fn invoked<'gc>(&self, mc: &Mutation<'gc, Shared>) -> Option<AnyGc<'gc>> {
        Some(sync::lock(&self.call.invoked).as_ref()?.get(mc))
    }

    /// Whether the call has returned or failed.
    pub fn is_completed(&self) -> bool {
        sync::lock(&self.call.progress).outcome.is_some()
    }

    /// Blocks until the call completes, for `timeout` at most, and says whether it has.
    pub fn wait(&self, timeout: Duration) -> bool {
        let Call { progress: mutex, completed, .. } = &*self.call;
        let deadline = Deadline::after(timeout);
        let mut progress = sync::lock(mutex);
        while HAS_THREADS && progress.outcome.is_none() {
            progress.has_waiter = true;
            progress = sync::wait_until(completed, mutex, progress, deadline);
            if deadline.has_passed() {
                break;
            }
        }
        progress.outcome.is_some()
    }

    /// The state that the call was begun with.
    pub fn state(&self) -> &S {
        &self.call.state
    }

    /// Blocks until the call completes, and takes its result.
    ///
    /// Inside another [`Job`](super::Job), it makes the call itself if no thread has started it.
    ///
    /// # Errors
    ///
    /// If the call panicked or could not be made, or its result has been taken.
    ///
    /// # Panics
    ///
    /// If it would have to wait on a target without threads.
    pub fn end_invoke(&self) -> Result<R, InvokeError> {
        self.call.task.help();
        let mut progress = sync::lock(&self.call.progress);
        loop {
            match progress.take_outcome() {
                Some(outcome) => return outcome,
                None if HAS_THREADS => {
                    progress.has_waiter = true;
                    progress = sync::wait(&self.call.completed, progress);
                }
                None => {
                    panic!("`end_invoke` cannot block on a target without threads: use `await`")
                }
            }
        }
    }
}

impl<R, S> Future for AsyncResult<R, S> {
    type Output = Result<R, InvokeError>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let (Self { call, waker_key }, waker) = (self.get_mut(), context.waker().clone());
        let mut progress = sync::lock(&call.progress);
        if let Some(outcome) = progress.take_outcome() {
            return Poll::Ready(outcome);
        }
        let key = *waker_key.get_or_insert_with(|| {
            progress.last_waker_key += 1;
            progress.last_waker_key
        });
        // Dropping a waker can drop its task, and with it another handle of this call.
        let _replaced = progress.wakers.insert(key, waker);
        drop(progress);
        Poll::Pending
    }
}

impl<R, S> Drop for AsyncResult<R, S> {
    fn drop(&mut self) {
        if let Some(key) = self.waker_key {
            let _waker = sync::lock(&self.call.progress).wakers.remove(&key);
        }
    }
}

impl<R, S> Unpin for AsyncResult<R, S> {}

impl<R, S> Clone for AsyncResult<R, S> {
    fn clone(&self) -> Self {
        Self { call: self.call.clone(), waker_key: None }
    }
}

impl<R, S: fmt::Debug> fmt::Debug for AsyncResult<R, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AsyncResult")
            .field("is_completed", &self.is_completed())
            .field("state", self.state())
            .finish_non_exhaustive()
    }
}

/// Why an asynchronous call has no result.
#[derive(Debug)]
#[non_exhaustive]
pub enum InvokeError {
    /// The handler or the work panicked.
    Panicked(HandlerPanic),
    /// The heap was dropped before the delegate could be called.
    HeapDropped,
    /// The pool dropped the job without running it.
    Abandoned,
    /// The result has been taken, by this handle, a clone or the callback.
    AlreadyEnded,
}

impl fmt::Display for InvokeError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Panicked(panic) => return panic.fmt(f),
            Self::HeapDropped => "the heap was dropped before the call: keep it until calls end",
            Self::Abandoned => "the pool dropped the call unmade: keep it until calls end",
            Self::AlreadyEnded => "the call's result has been taken: end each call in one place",
        })
    }
}

impl Error for InvokeError {}
