//! Exact, repeatable tests of lifetimes: why is this alive, and why did my handler stop?
//!
//! | To learn | Use |
//! |---|---|
//! | why an object is alive | [`assert_collected`], [`retention_path`] |
//! | what some code leaked | [`assert_no_leaks`], [`Checkpoint`], [`LeakCheck`] |
//! | what grows each time that some code runs | [`assert_steady`] |
//! | whether a whole test is clean | [`with_checked_heap`] |
//! | whether closed views die, in a running program | [`LeakWatcher`] |
//! | who listens to what | [`listeners_of`], [`subscriptions_of`] |
//! | why a handler stopped | [`SubscriptionLog`] |
//! | whether a dropped listener is still called | [`ZombieDetector`] |
//! | whether a result depends on when the heap collects | [`Explorer`] |
//! | what the heap looks like | [`HeapSnapshot`], [`RetentionPath::to_dot`] |
//!
//! Nothing is freed inside a scope, so make these checks between scopes.
//!
//! ```
//! use ephemeron::prelude::*;
//! use ephemeron::testing::{StepKind, assert_collected, retention_path};
//!
//! #[derive(Trace)]
//! struct Page;
//!
//! impl Page {
//!     fn on_tick(&self, _: &Mutation<'_>, _: &()) {}
//! }
//!
//! let heap = Heap::new();
//! let tick: Root<Event<()>> = heap.mutate(|mc| mc.root(mc.alloc(Event::new())));
//! let page = tick.with(|mc, tick| {
//!     let page = mc.alloc(Page);
//!     tick.add_strong(mc, page, Page::on_tick);
//!     mc.weak_root(page)
//! });
//! let path = retention_path(&page)?.expect("the event keeps the page");
//! assert_eq!(path.culprit().kind(), StepKind::StrongSubscription);
//!
//! page.with(|mc, page| ephemeron::close(mc, page));
//! assert_collected(&page);
//! # Ok::<(), ephemeron::testing::LifetimeError>(())
//! ```

// Optimising this module takes a third of the crate's build, and most programs never call it. So each
// function that does real work is generic, or is `inline` in a release build, which leaves compiling it
// to a program that calls it. A debug build compiles it once, here, and not again for each test.

mod check;
mod error;
mod explore;
mod export;
mod graph;
mod growth;
mod leaks;
mod live;
mod path;
mod report;

pub use check::{
    LeakCheck, assert_no_leaks, assert_steady, check_no_leaks, check_steady, with_checked_heap,
};
pub use ephemeron_weak::Ending;
pub use error::LifetimeError;
pub use explore::{Divergence, Exploration, Explorer, ParseScheduleError, Schedule};
pub use export::HeapSnapshot;
pub use graph::{LeakKind, SubscriptionInfo};
pub use leaks::{
    Checkpoint, TypeDiff, assert_alive, assert_collected, check_alive, check_collected,
    retention_path,
};
pub use live::{LeakWatcher, SubscriptionLog, ZombieDetector, listeners_of, subscriptions_of};
pub use path::{RetentionPath, Step, StepKind};
pub use report::{LeakCause, LeakReport};

/// The kit's locks are not loom's, since they would only multiply a model's states.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
