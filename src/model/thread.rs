//! Threads that are loom's under `--cfg loom`, and otherwise the standard library's.

#[cfg(not(loom))]
#[doc(no_inline)]
pub use std::thread::{JoinHandle, yield_now};

use ephemeron_gc::internal::sync::thread_builder;

#[cfg(loom)]
use super::explore::steering;

/// Starts a thread. In a model it has more stack than loom's default, on which a debug build cannot
/// collect.
///
/// # Panics
///
/// If the system refuses a thread, or a model starts more than two.
#[track_caller]
pub fn spawn<R: Send + 'static>(body: impl FnOnce() -> R + Send + 'static) -> JoinHandle<R> {
    #[cfg(loom)]
    return spawn_as(None, body);
    #[cfg(not(loom))]
    thread_builder().spawn(body).expect("the system refused to start a thread")
}

/// Starts a thread whose column has the heading `name`.
#[cfg(loom)]
#[track_caller]
pub(super) fn spawn_as<R: Send + 'static>(
    name: Option<&'static str>,
    body: impl FnOnce() -> R + Send + 'static,
) -> JoinHandle<R> {
    let builder = thread_builder();
    let number = steering::add_thread(name);
    // If the run fails before this thread starts, loom drops it where no lock works.
    let body = std::mem::ManuallyDrop::new(body);
    let body = move || steering::as_thread(number, std::mem::ManuallyDrop::into_inner(body));
    JoinHandle { inner: builder.spawn(body).expect("loom starts a thread or panics"), number }
}

/// A thread of a model.
#[cfg(loom)]
#[derive(Debug)]
pub struct JoinHandle<R> {
    inner: loom::thread::JoinHandle<R>,
    number: usize,
}

#[cfg(loom)]
impl<R> JoinHandle<R> {
    /// Waits for the thread to end.
    ///
    /// # Errors
    ///
    /// Never: a thread that panics fails the whole model.
    #[track_caller]
    pub fn join(self) -> std::thread::Result<R> {
        steering::before_wait(Some(self.number));
        let result = self.inner.join();
        steering::after_wait();
        result
    }

    /// The thread, to unpark it.
    pub fn thread(&self) -> &loom::thread::Thread {
        self.inner.thread()
    }
}

/// Lets the other threads run. A loop that waits for one of them must call this.
#[cfg(loom)]
pub fn yield_now() {
    steering::before_wait(None);
    loom::thread::yield_now();
    steering::after_wait();
}
