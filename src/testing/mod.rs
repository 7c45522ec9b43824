//! Exact, repeatable tests of lifetimes: why is this alive, and why did my handler stop?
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
//! page.with(|mc, page| disconnect(mc, page));
//! assert_collected(&page);
//! # Ok::<(), ephemeron::testing::LifetimeError>(())
//! ```

mod checkpoint;
mod error;
mod leaks;
mod model;
mod names;
mod path;
mod step;
mod watched;

pub use checkpoint::{Checkpoint, TypeChange, TypeDiff, assert_no_leaks, check_no_leaks};
pub use error::LifetimeError;
pub use leaks::{LeakCause, LeakReport};
pub use path::RetentionPath;
pub use step::{Step, StepKind};
pub use watched::{assert_alive, assert_collected, check_alive, check_collected, retention_path};
