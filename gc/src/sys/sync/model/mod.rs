//! What a loom build adds: atomics whose races loom cannot overlook, and the places at which the loom
//! kit steers and records a run.
//!
//! All the threads of a model take turns on one real thread. So the standard library's thread-locals
//! are shared by them, and loom sees nothing of what is kept there.

mod atomic;
mod event;
mod locks;
mod readers;

use std::cell::Cell;
use std::panic::Location;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

pub use atomic::{Atomic, Word};
pub use event::{Event, Returned, Value};
pub use locks::{Mutex, RwLock};

/// What a thread of a model is about to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Point {
    /// Use an atomic or take a lock of the code under test.
    Step,
    /// Open a scope.
    Scope,
    /// Use one of the library's own locks or atomics.
    Internal,
    /// Wait for another thread.
    Wait,
    /// Start a thread.
    Spawn,
}

/// The loom kit, as the library sees it.
pub trait Observer {
    /// May let other threads run.
    fn reach(&self, point: Point);
    /// Notes what the thread has just done.
    fn record(&self, event: Event, site: &'static Location<'static>);
    /// Whether a load that could return an outdated value is to return the latest one.
    fn wants_latest(&self) -> bool;
}

std::thread_local! {
    static OBSERVER: Cell<Option<&'static dyn Observer>> = const { Cell::new(None) };
    /// Set from an observed [`Point::Step`] until its operation begins.
    static HAS_STEPPED: Cell<bool> = const { Cell::new(false) };
    /// It stays set if loom panics meanwhile, as loom then stays in the same state.
    static HAS_STOPPED_EXPLORING: Cell<bool> = const { Cell::new(false) };
}

/// Has `observer` watch the models that run on this real thread.
pub fn observe(observer: Option<&'static dyn Observer>) {
    OBSERVER.set(observer);
    HAS_STOPPED_EXPLORING.set(false);
}

/// A number above 0 that no other thread of any model has, unless the thread has lost its thread-locals.
pub(super) fn thread_number() -> Option<usize> {
    static NEXT: AtomicUsize = AtomicUsize::new(1);
    loom::thread_local!(static NUMBER: usize = NEXT.fetch_add(1, Relaxed));
    NUMBER.try_with(|&number| number).ok()
}

pub(crate) fn reach(point: Point) {
    if let Some(observer) = OBSERVER.get() {
        observer.reach(point);
    }
}

#[track_caller]
pub(crate) fn record(event: Event) {
    if let Some(observer) = OBSERVER.get() {
        observer.record(event, Location::caller());
    }
}

/// Under the kit, has loom preempt at the thread's last operation wherever it would have preempted in
/// `operation`. Plain loom may have been told to stop exploring already, and is left alone.
fn without_preemption<R>(operation: impl FnOnce() -> R) -> R {
    if OBSERVER.get().is_none() || HAS_STOPPED_EXPLORING.replace(true) {
        return operation();
    }
    loom::stop_exploring();
    let result = operation();
    loom::explore();
    HAS_STOPPED_EXPLORING.set(false);
    result
}

/// Runs `operation`, which uses the [`Atomic`] in `cell` once, as a step of the code under test.
#[track_caller]
pub(crate) fn step<T: Word, R: Returned>(
    cell: &impl Sized,
    method: &'static str,
    arguments: &[T],
    operation: impl FnOnce() -> R,
) -> R {
    reach(Point::Step);
    HAS_STEPPED.set(OBSERVER.get().is_some());
    let returned = operation();
    record(Event::Step {
        cell: std::ptr::from_ref(cell).addr(),
        method,
        arguments: [0, 1].map(|index| arguments.get(index).map(|it| it.value())),
        result: returned.result(),
    });
    returned
}
