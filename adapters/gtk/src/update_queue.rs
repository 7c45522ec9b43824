//! When a list model may tell GTK of a change.
//!
//! GTK's lists cannot take an `items-changed` while they handle another, or while they call a row
//! factory. Program code runs in both, and may change a list or close its owner. So every announcement
//! is a job in one queue, which waits while GTK is known to be busy. The queue is shared by all the
//! models of a thread, since one widget can show several.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::mem::ManuallyDrop;

use gtk::glib::Priority;

use crate::main_loop;

#[derive(Default)]
struct Queue {
    jobs: RefCell<VecDeque<Box<dyn FnOnce()>>>,
    is_held: Cell<bool>,
    is_scheduled: Cell<bool>,
}

thread_local! {
    /// Never dropped, since widgets may be freed while the thread ends.
    static QUEUE: ManuallyDrop<Queue> = ManuallyDrop::default();
}

/// Runs `job` now, or as soon as GTK has finished with its lists.
pub(crate) fn run(job: impl FnOnce() + 'static) {
    QUEUE.with(|queue| queue.jobs.borrow_mut().push_back(Box::new(job)));
    drain();
}

/// Calls `work`, and has the jobs that it causes wait until the main loop runs again.
pub(crate) fn hold<R>(work: impl FnOnce() -> R) -> R {
    let _release = Release(QUEUE.with(|queue| queue.is_held.replace(true)));
    work()
}

fn drain() {
    if !QUEUE.with(|queue| queue.is_held.get()) {
        hold(|| {
            while let Some(job) = QUEUE.with(|queue| queue.jobs.borrow_mut().pop_front()) {
                job();
            }
        });
    }
}

/// Ends a hold. It remembers whether that was inside another.
struct Release(bool);

impl Drop for Release {
    fn drop(&mut self) {
        QUEUE.with(|queue| {
            queue.is_held.set(self.0);
            if !self.0 && !queue.jobs.borrow().is_empty() && !queue.is_scheduled.replace(true) {
                // Ahead of input, so that no click meets a list that is out of date.
                main_loop::idle(Priority::HIGH, || {
                    QUEUE.with(|queue| queue.is_scheduled.set(false));
                    drain();
                });
            }
        });
    }
}
