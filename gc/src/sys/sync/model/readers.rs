//! Showing loom that a write races with every thread's last load, and not only with the last of all.

use std::sync::OnceLock;

use loom::sync::Condvar;

use super::{OBSERVER, thread_number, without_preemption};

/// An object for each thread that has loaded an atomic. A load touches its own thread's and a write
/// touches them all, so loads still do not conflict with each other.
///
/// Nothing waits on the objects. Notifying one is a conflict to loom, and orders no memory. The spare
/// place is for threads that have lost their thread-locals.
#[derive(Default)]
pub(super) struct Readers([OnceLock<(Option<usize>, Condvar)>; loom::MAX_THREADS + 1]);

impl Readers {
    pub(super) fn load<T>(&self, load: impl FnOnce() -> T) -> T {
        let own = thread_number();
        let mut readers = self.0.iter().map(|place| place.get_or_init(|| (own, Condvar::new())));
        let (_, object) = readers.find(|it| it.0 == own).expect("each thread has a place");
        // The race has to preempt the thread before its load. Under the kit, the load's own place serves.
        if OBSERVER.get().is_none() {
            object.notify_one();
            return load();
        }
        let value = load();
        without_preemption(|| object.notify_one());
        value
    }

    pub(super) fn after_write(&self) {
        let readers = self.0.iter().map_while(OnceLock::get);
        without_preemption(|| readers.for_each(|(_, object)| object.notify_one()));
    }
}
